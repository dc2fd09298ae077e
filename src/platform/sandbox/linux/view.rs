//! A plan as a set of mounts: the host's files read-only, with the writable paths laid over them
//! and the protected and hidden ones over those. Nothing is created on the host for it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Context;
use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
use rustix::mount::{
    MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount, mount_bind, move_mount,
    open_tree, unmount,
};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::namespaces::Stage;
use super::{checked, path_of};
use crate::platform::sandbox::env_files::COVER;
use crate::platform::sandbox::plan::Plan;
use crate::platform::sandbox::policy::is_below;
use crate::platform::sandbox::sentry::Guarded;
use crate::platform::sandbox::wall::{PROC_ENTRIES, Wall};
use crate::protocol::order::Order;

/// A device works on a read-only mount too, unless devices are ruled out.
const SEALED: u64 = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV;

/// Moves this process into a new view. Commands in an earlier one keep theirs.
pub fn show(stage: &mut Stage, plan: &Plan) -> anyhow::Result<()> {
    stage.leave_view()?;
    let mut sources = Vec::new();
    let temp = (Path::new("/tmp"), None);
    let caches = plan.layers.iter().map(|(cache, store)| (cache.as_path(), Some(store.as_path())));
    for (folder, store) in caches.chain([temp]) {
        if !is_below(folder, &plan.writable) && !folder.starts_with(&plan.workspace) {
            sources.extend(stage.layer(folder, store).map(|shown| (folder, shown, 0)));
        }
    }
    // SAFETY: this leaves the table of descriptors alone.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?;

    // Everything is taken from the host's view before any of it is covered.
    let is_all_writable = is_below(Path::new("/"), &plan.writable);
    let kernel_files = ["/proc", "/sys"].map(PathBuf::from);
    let read_only = plan.shared_temp.iter().chain([&plan.workspace]);
    let read_only = read_only.filter(|path| !is_below(path, &plan.writable));
    let read_only = read_only.chain(kernel_files.iter().filter(|_| is_all_writable));
    sources.push((Path::new("/dev"), Stage::devices(), 0));
    sources.extend(read_only.map(|path| (path.as_path(), path.clone(), SEALED)));
    sources.extend(plan.writable.iter().map(|it| (it.as_path(), it.clone(), MOUNT_ATTR_NODEV)));
    sources.retain(|(target, ..)| target.parent().is_some());
    sources.order_by_key(|(target, ..)| target.components().count());
    let mut trees = Vec::new();
    for (target, source, limits) in sources {
        trees.push((target, copy(&source, limits).with_context(|| failure(target))?));
    }
    let mut covers = Vec::new();
    for (path, text) in &plan.covers {
        let part = stage.new_part();
        fs::write(&part, text)?;
        covers.push((path, copy(&part, SEALED)?));
    }
    if !is_all_writable {
        pin_holders(stage, plan)?;
        restrict(&File::open("/")?, SEALED)?;
    }

    for (target, tree) in trees {
        if target.starts_with("/dev/shm") {
            let _ = fs::create_dir_all(target);
        }
        attach(&tree, target).with_context(|| failure(target))?;
    }
    for path in &plan.protected {
        unless_gone(protect(path), path)?;
    }
    for (path, cover) in covers {
        unless_gone(attach(&cover, path), path)?;
    }
    if let Some(wall) = &plan.wall {
        raise(wall).context("cannot wall in the tenant")?;
    }
    plan.hidden.iter().try_for_each(|path| unless_gone(hide(path), path))
}

/// Moves to a new root that has only what the wall leaves open, with the mounts made so far.
fn raise(Wall { inner, outer, open, links }: &Wall) -> io::Result<()> {
    let kernels = ["/dev", "/proc"].map(PathBuf::from);
    let mut kept = Vec::new();
    for path in open.iter().chain(&kernels).chain([inner]).filter(|path| path.exists()) {
        kept.push((path, path.is_dir(), copy(path, 0)?));
    }
    let empty = |folder: &Path| -> io::Result<File> {
        mount("tmpfs", folder, "tmpfs", MountFlags::empty(), c"mode=755")?;
        File::open(folder)
    };
    // Any folder would do to make it on.
    let mut frames = vec![empty(&kernels[0])?];
    std::env::set_current_dir(&kernels[0])?;
    rustix::process::pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")?;
    for (path, is_folder, tree) in kept {
        if path == inner && outer.exists() {
            frames.push(empty(outer)?);
        }
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        if is_folder { fs::create_dir_all(path) } else { fs::write(path, "") }?;
        attach(&tree, path)?;
    }
    for (name, target) in links {
        // One in an open folder is there already.
        let _ = fs::create_dir_all(name.parent().unwrap_or(name));
        let _ = std::os::unix::fs::symlink(target, name);
    }
    for entry in fs::read_dir("/proc")?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_needed = name.parse::<u32>().is_ok() || PROC_ENTRIES.contains(&&*name);
        if !is_needed && !entry.file_type()?.is_symlink() {
            hide(&entry.path())?;
        }
    }
    frames.iter().try_for_each(|frame| set_limits(frame, SEALED, 0))
}

/// Keeps the folders that hold a protected or hidden path from being renamed, which would free it.
///
/// A folder cannot be renamed while anything is mounted on it, even out of sight. These mounts end
/// up beneath the writable ones, where they put no border between folders for files to cross.
fn pin_holders(stage: &mut Stage, plan: &Plan) -> anyhow::Result<()> {
    let pin = stage.new_part();
    fs::create_dir(&pin)?;
    let held = plan.protected.iter().chain(&plan.hidden).chain(plan.covers.iter().map(|it| &it.0));
    let is_inner = |path: &&Path| path.parent().is_some_and(|it| is_below(it, &plan.writable));
    let holders: BTreeSet<_> =
        held.flat_map(|it| it.ancestors().skip(1)).filter(is_inner).collect();
    let mut deepest_first = holders.into_iter().rev();
    deepest_first.try_for_each(|it| unless_gone(mount_bind(&pin, it).map_err(Into::into), it))
}

/// Guards a path of this process's view, unless a mount is on it already.
pub fn renew(path: &Path, kind: Guarded) -> anyhow::Result<()> {
    match statx(CWD, path, AtFlags::empty(), StatxFlags::TYPE) {
        Ok(found) if !found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) => {
            let outcome = match kind {
                Guarded::Protected => protect(path),
                Guarded::Covered => cover(path).or_else(|_| hide(path)),
                Guarded::Hidden => hide(path),
            };
            unless_gone(outcome, path)
        }
        _ => Ok(()),
    }
}

/// The stage is out of sight here, so the cover is made in the private `/dev/shm`.
fn cover(path: &Path) -> io::Result<()> {
    let part = Path::new("/dev/shm").join(crate::platform::random_id(10));
    let mut file = File::create_new(&part)?;
    let tree =
        file.write_all(COVER.as_bytes()).and_then(|()| copy(path_of(&file).as_ref(), SEALED));
    let attached = tree.and_then(|tree| attach(&tree, path));
    fs::remove_file(part).and(attached)
}

fn protect(path: &Path) -> io::Result<()> {
    attach(&copy(path, SEALED)?, path)
}

fn hide(path: &Path) -> io::Result<()> {
    if fs::metadata(path)?.is_dir() {
        Ok(mount("tmpfs", path, "tmpfs", MountFlags::RDONLY, c"mode=0")?)
    } else {
        // Not even root can open a device where devices are ruled out.
        attach(&copy(Path::new("/dev/null"), SEALED)?, path)
    }
}

/// A job may have removed the path since the plan was made, or a hidden folder may hold it.
fn unless_gone(outcome: io::Result<()>, path: &Path) -> anyhow::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| failure(path)),
    }
}

fn failure(path: &Path) -> String {
    format!("cannot mount {}", path.display())
}

/// The mounts at and below a path, not yet attached anywhere.
fn copy(path: &Path, limits: u64) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let tree = open_tree(CWD, path, flags | OpenTreeFlags::AT_RECURSIVE)?;
    restrict(&tree, limits)?;
    Ok(tree)
}

fn attach(tree: &OwnedFd, target: &Path) -> io::Result<()> {
    Ok(move_mount(tree, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Sets limits on a mount and all below it.
pub fn restrict(tree: &impl AsRawFd, limits: u64) -> io::Result<()> {
    set_limits(tree, limits, libc::AT_RECURSIVE)
}

fn set_limits(tree: &impl AsRawFd, limits: u64, reach: i32) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: limits, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | reach;
    let (fd, size) = (tree.as_raw_fd(), size_of_val(&change));
    // SAFETY: the call reads a C string and `size` bytes of `change`.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &change, size)
    })
    .map(drop)
}
