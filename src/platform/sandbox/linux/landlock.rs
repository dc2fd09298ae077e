//! A plan as Landlock rules, for systems that allow no user namespaces.
//!
//! Landlock can only allow, and a rule holds for all below its path. So a path is hidden by
//! allowing everything beside it and beside each folder above it.

use std::collections::BTreeSet;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::checked;
use super::namespaces::is_harmless_device;
use crate::platform::sandbox::plan::{Plan, Stamp};

pub const REFER_ABI: i32 = 2;
/// Before this one, any file could be truncated.
pub const OLDEST_ABI: i32 = 3;
pub const PORTS_ABI: i32 = 4;
pub const SIGNALS_ABI: i32 = 6;

/// The kernel's version of Landlock, or the lower one that `TROOP_LANDLOCK_ABI` holds it to.
pub fn abi() -> i32 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let kernel = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, ASK_VERSION) };
    let limit = std::env::var("TROOP_LANDLOCK_ABI").ok().and_then(|it| it.parse().ok());
    (kernel as i32).min(limit.unwrap_or(i32::MAX))
}

pub fn gaps(is_tight: bool) -> Vec<&'static str> {
    let mut gaps = vec![
        "Git hooks, git config and .troop can be changed; troop restores them after the command.",
        "There is no private loopback: any network use needs a grant.",
    ];
    if !is_tight {
        gaps.push("This system does not let troop guard the permissions and times of your files, so commands ask before they run.");
    }
    if abi() < SIGNALS_ABI {
        gaps.push("A command that sets out to can still signal your other programs.");
    }
    gaps
}

/// Hidden paths that rules can leave out, and `/dev`, whose disks would show every file.
fn left_out(plan: &Plan) -> Vec<PathBuf> {
    let outside = plan.hidden.iter().filter(|path| !path.starts_with(&plan.workspace));
    let walled = plan.wall.iter().map(|wall| &wall.outer);
    outside.chain(walled).cloned().chain(["/dev".into()]).collect()
}

/// Rules name the entries that these folders held when the rules were made.
pub fn note_identities(plan: &mut Plan) {
    let left_out = left_out(plan);
    let folders: BTreeSet<_> = left_out.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let system = plan.wall.iter().flat_map(|wall| &wall.open).filter_map(|path| Stamp::of(path));
    plan.identities.extend(system.map(|stamp| stamp.file));
    plan.identities.extend(folders.into_iter().filter_map(Stamp::of).map(|stamp| stamp.changed));
}

pub fn rules(plan: &Plan) -> anyhow::Result<Option<OwnedFd>> {
    let all = AccessFs::from_all(ABI::V3);
    let read = AccessFs::ReadFile | AccessFs::Execute;
    let change = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut ruleset = Ruleset::default().handle_access(all)?;
    let limits_ports = !plan.net && abi() >= PORTS_ABI;
    if limits_ports {
        ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V4))?;
    }
    let mut ruleset = ruleset.create()?;
    for port in plan.ports.iter().filter(|_| limits_ports) {
        (&mut ruleset).add_rule(NetPort::new(*port, AccessNet::ConnectTcp))?;
    }

    let left_out = left_out(plan);
    let look = read | AccessFs::ReadDir;
    match &plan.wall {
        // The deputy narrows `/proc` down, whose entries come and go.
        Some(wall) => {
            for path in wall.open.iter().chain([&"/proc".into()]) {
                allow(&mut ruleset, path, look, &left_out)?;
            }
            allow(&mut ruleset, &wall.inner, look, &[])?;
        }
        None => {
            allow(&mut ruleset, Path::new("/"), look, &left_out)?;
            allow(&mut ruleset, Path::new("/"), AccessFs::ReadDir.into(), &[])?;
        }
    }
    for path in &plan.writable {
        allow(&mut ruleset, path, change, &left_out)?;
    }
    // No file can be created directly in a folder that has a part left out.
    if plan.writable.iter().any(|path| plan.workspace.starts_with(path)) {
        allow(&mut ruleset, &plan.workspace, change, &[])?;
    }
    for entry in fs::read_dir("/dev")?.flatten() {
        let rights = match entry.file_name().to_str().unwrap_or_default() {
            "shm" | "pts" | "ptmx" if plan.wall.is_some() => continue,
            "shm" => read,
            name if is_harmless_device(name) || ["pts", "ptmx"].contains(&name) => {
                AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate
            }
            _ => continue,
        };
        allow(&mut ruleset, &entry.path(), rights, &[])?;
    }
    Ok(ruleset.into())
}

fn allow(
    ruleset: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
    left_out: &[PathBuf],
) -> anyhow::Result<()> {
    if left_out.iter().any(|it| it == path) {
        return Ok(());
    }
    if left_out.iter().any(|it| it.starts_with(path)) {
        let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
        return entries.try_for_each(|entry| allow(ruleset, &entry.path(), rights, left_out));
    }
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
    let rights = match rustix::fs::fstat(&file).map(|it| FileType::from_raw_mode(it.st_mode)) {
        Ok(FileType::Directory) => rights,
        Ok(FileType::Symlink) | Err(_) => return Ok(()),
        Ok(_) => rights & AccessFs::from_file(ABI::V3),
    };
    ruleset.add_rule(PathBeneath::new(file, rights))?;
    Ok(())
}

/// Rules that forbid next to nothing. Being under rules of its own keeps a command from tracing
/// another, or from reaching through `/proc` into the view of one that has more grants.
pub fn separation() -> anyhow::Result<Option<OwnedFd>> {
    Ok(if abi() < REFER_ABI { None } else { with_all_files(Ruleset::default())?.into() })
}

/// Rules that forbid only to open a terminal, which leaves that to the deputy.
pub fn without_terminals() -> anyhow::Result<Option<OwnedFd>> {
    let opening = AccessFs::ReadFile | AccessFs::WriteFile;
    let mut ruleset = with_all_files(Ruleset::default().handle_access(opening)?)?;
    allow(&mut ruleset, Path::new("/"), opening, &["/dev".into()])?;
    for entry in fs::read_dir("/dev")?.flatten() {
        if entry.file_name().to_str().is_some_and(|it| is_harmless_device(it) || it == "shm") {
            allow(&mut ruleset, &entry.path(), opening, &[])?;
        }
    }
    Ok(ruleset.into())
}

/// Set on the helper, so that a command can still stop a server that an earlier one started.
pub fn keep_signals_inside() -> anyhow::Result<()> {
    if abi() >= SIGNALS_ABI {
        with_all_files(Ruleset::default().scope(Scope::Signal)?)?.restrict_self()?;
    }
    Ok(())
}

/// Any set of rules forbids moving files between folders unless it says otherwise.
fn with_all_files(ruleset: Ruleset) -> anyhow::Result<RulesetCreated> {
    let mut ruleset = ruleset.handle_access(AccessFs::Refer)?.create()?;
    allow(&mut ruleset, Path::new("/"), AccessFs::Refer.into(), &[])?;
    Ok(ruleset)
}

/// Holds the calling thread, and all it starts, to the rules.
pub fn enforce(rules: &OwnedFd) -> io::Result<()> {
    // SAFETY: the call takes a descriptor and flags, and reads no memory.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) })
        .map(drop)
}
