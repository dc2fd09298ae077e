//! What processes use, as Linux reports it.

use std::fs;
use std::time::Duration;

pub struct Family(pub Vec<u32>);

impl Family {
    /// These processes, and all their descendants.
    pub fn of(heads: impl IntoIterator<Item = u32>) -> Self {
        let all = fs::read_dir("/proc").unwrap().flatten();
        let all = all.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        let parents: Vec<_> = all.map(|id| (field(id, "status", "PPid:") as u32, id)).collect();
        let (mut family, mut at) = (Vec::from_iter(heads), 0);
        while let Some(parent) = family.get(at).copied() {
            family.extend(parents.iter().filter(|it| it.0 == parent).map(|it| it.1));
            at += 1;
        }
        Self(family)
    }

    /// Memory that several share is split among them.
    pub fn pss_mib(&self) -> f64 {
        self.sum("smaps_rollup", "Pss:") / 1024.0
    }

    pub fn rss_mib(&self) -> f64 {
        self.sum("status", "VmRSS:") / 1024.0
    }

    pub fn peak_rss_mib(&self) -> f64 {
        self.sum("status", "VmHWM:") / 1024.0
    }

    /// Of the threads that live now.
    pub fn cpu(&self) -> Duration {
        Duration::from_nanos(self.threads().sum("schedstat", "") as u64)
    }

    pub fn wakeups(&self) -> f64 {
        self.threads().sum("status", "\nvoluntary_ctxt_switches:")
    }

    pub fn descriptors(&self) -> usize {
        self.entries("fd").count()
    }

    fn threads(&self) -> Self {
        Self(self.entries("task").collect())
    }

    fn entries(&self, folder: &str) -> impl Iterator<Item = u32> {
        let folders =
            self.0.iter().flat_map(move |id| fs::read_dir(format!("/proc/{id}/{folder}")));
        folders.flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
    }

    fn sum(&self, file: &str, label: &str) -> f64 {
        self.0.iter().map(|id| field(*id, file, label)).sum()
    }
}

/// The number after `label`, or 0 for a process that has gone.
fn field(id: u32, file: &str, label: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
    let rest = text.split_once(label).map_or("", |(_, rest)| rest);
    rest.split_whitespace().next().map_or(0.0, |number| number.parse().unwrap())
}

/// The value that this share of the values does not exceed.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}
