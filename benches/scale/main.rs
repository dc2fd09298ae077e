//! Times every subcommand, tool, pane and server on a small input and on a very large one:
//! `cargo bench --bench scale [-- small]`. Needs git, rg, 12 GB of disk and half an hour. With `KEEP`
//! set to an absolute folder, the large inputs are made there only once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../../tests/troop/acp/editor.rs"]
#[allow(unused, reason = "a benchmark needs little of it")]
mod editor;
mod inputs;
mod interfaces;
#[path = "../../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
mod lines;
#[path = "../../tests/troop/mcp"]
#[allow(unused, reason = "a benchmark needs little of it")]
mod mcp {
    pub mod fake;
    pub mod guarded;
}
#[path = "../support/network.rs"]
mod network;
#[path = "../../tests/troop/mail/client.rs"]
#[allow(unused, reason = "a benchmark needs little of it")]
mod node;
#[path = "../../tests/troop/ollama/mocks.rs"]
#[allow(unused, reason = "a benchmark needs little of it")]
mod ollama;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use kit::Rig;

const SMALL_SHARE: usize = 1_000;
const ROUNDS: usize = 3;
const GREP_OVER_RG: f64 = 1.3;

struct Bench {
    rig: Rig,
    /// The inputs are the large ones divided by this.
    share: usize,
    network: &'static str,
    figures: Vec<(String, Vec<Duration>)>,
    faults: Vec<String>,
}

fn main() -> ExitCode {
    let kept = std::env::var_os("KEEP").map(PathBuf::from);
    let mut benches = vec![Bench::measure(SMALL_SHARE, None)];
    if !std::env::args().any(|argument| argument == "small") {
        let mut large = Bench::measure(1, kept.as_deref());
        large.compare_with_rg();
        benches.push(large);
    }
    println!("| Figure | Small, ms | Large, ms |\n|---|--:|--:|");
    for (at, (name, _)) in benches[0].figures.iter().enumerate() {
        let times: String = benches.iter().map(|it| format!(" {:.0} |", it.median(at))).collect();
        println!("| {name} |{times}");
    }
    let faults: Vec<_> = benches.iter().flat_map(|it| &it.faults).collect();
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    ExitCode::from(u8::from(!faults.is_empty()))
}

impl Bench {
    fn measure(share: usize, folder: Option<&Path>) -> Self {
        let rig = inputs::rig(share, folder);
        let network = rig.root.join("network").to_str().unwrap().to_owned().leak();
        let mut bench = Self { rig, share, network, figures: Vec::new(), faults: Vec::new() };
        lines::measure(&mut bench);
        interfaces::measure(&mut bench);
        for line in lines::offered(&bench.rig) {
            let starts = [format!("`{line}"), line.replace("tool run", "`--print 'Call")];
            if !bench.figures.iter().any(|it| starts.iter().any(|start| it.0.starts_with(start))) {
                bench.faults.push(format!("`{line}` is not timed"));
            }
        }
        bench
    }

    fn flags(&self) -> [&'static str; 2] {
        ["--network", self.network]
    }

    /// The id of the oldest session that has this word.
    fn find(&self, word: &str) -> String {
        let hits =
            self.rig.run(&["session", "search", word, "--json", "--limit", "999"]).ok().json();
        let oldest = hits.as_array().unwrap().iter().min_by_key(|it| it["created_at"].as_i64());
        oldest.unwrap()["id"].as_str().unwrap().into()
    }

    fn repeat(&mut self, mut round: impl FnMut(&mut Self)) {
        (0..ROUNDS).for_each(|_| round(self));
    }

    fn note(&mut self, name: &str, time: Duration) {
        eprintln!("{name}: {time:.1?}");
        match self.figures.iter_mut().find(|it| it.0 == name) {
            Some((_, times)) => times.push(time),
            None => self.figures.push((name.into(), vec![time])),
        }
    }

    /// In milliseconds.
    fn median(&self, figure: usize) -> f64 {
        let mut times = self.figures[figure].1.clone();
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    }

    /// Each search with rg follows the same one with grep.
    fn compare_with_rg(&mut self) {
        for (at, (name, _)) in self.figures.iter().enumerate() {
            if name.starts_with("`rg") && self.median(at - 1) > self.median(at) * GREP_OVER_RG {
                self.faults.push(format!("grep takes over {GREP_OVER_RG} times as long as {name}"));
            }
        }
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}
