//! Limits that a process puts on itself.

/// Past either limit the system ends this process, and leaves no core file. A limit that the
/// system does not have is left out: macOS has none on memory, and Windows neither.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn restrict_self(memory_bytes: u64, cpu_seconds: u64) {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};

        let limits =
            [(Resource::Data, memory_bytes), (Resource::Cpu, cpu_seconds), (Resource::Core, 0)];
        for (resource, most) in limits {
            // This fails if the limit is lower already.
            let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
    }
}
