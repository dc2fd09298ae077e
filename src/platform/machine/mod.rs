//! What the machine has: memory, disk space, a graphics card, programs.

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
