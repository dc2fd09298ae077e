//! What the machine has: memory, disk space, a graphics card, programs.

mod clock;
mod programs;

use std::path::Path;
use std::process::{Command, Stdio};

pub use clock::today;
pub use programs::{detach, find_program, open_in_browser, program_in};

/// Bytes of memory, or the container's limit if that is lower.
pub fn total_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let installed = Some(system.total_memory()).filter(|&bytes| bytes > 0)?;
    Some(system.cgroup_limits().map_or(installed, |limits| limits.total_memory.min(installed)))
}

/// How much of `total` a model may take, leaving room for the system, an editor and a build.
pub fn memory_for_models(total: u64) -> u64 {
    total - (total / 4).min(8 << 30)
}

/// The bytes of memory on all NVIDIA cards, if there is one. Runs a program, so it is slow.
pub fn graphics_memory() -> Option<u64> {
    let mut query = Command::new(find_program("nvidia-smi")?);
    query.args(["--query-gpu=memory.total", "--format=csv,noheader,nounits"]).stdin(Stdio::null());
    let listing = String::from_utf8(query.output().ok()?.stdout).ok()?;
    let mebibytes = listing.lines().filter_map(|line| line.trim().parse::<u32>().ok());
    mebibytes.map(|size| u64::from(size) << 20).reduce(|a, b| a + b)
}

/// Each session holds several files open, and systems start a process with as few as 256.
pub fn allow_many_open_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        // The most that macOS grants.
        const WANTED: u64 = 10_240;
        let now = getrlimit(Resource::Nofile);
        let wanted = now.maximum.map_or(WANTED, |most| most.min(WANTED));
        let current = now.current.map(|current| current.max(wanted));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..now });
    }
}

/// The bytes that can still be written on the disk that holds `path`, or would hold it.
#[cfg(unix)]
pub fn free_space(path: &Path) -> Option<u64> {
    let disk = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(not(unix))]
pub fn free_space(_path: &Path) -> Option<u64> {
    None
}
