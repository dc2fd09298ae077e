//! Refuses `chmod`, `chown` and `touch` on files that a command may not write, which Landlock
//! leaves open. The kernel reads the path again after the check, so this stops mistakes, not a
//! program written to race it.

use std::ffi::{CStr, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use self::Target::{At, Descriptor, Link, Name};
use super::path_of;
use super::requests::Request;
use crate::platform::sandbox::plan::Plan;
use crate::platform::sandbox::policy::is_below;

/// How a call's first arguments name a file.
#[derive(Clone, Copy)]
pub enum Target {
    Descriptor,
    Name,
    /// A name whose last link is not followed.
    Link,
    /// A folder's descriptor and a name, with flags in this argument.
    At(Option<usize>),
}

const FCHMODAT2: libc::c_long = 452;

pub const CALLS: &[(libc::c_long, Target)] = &[
    (libc::SYS_fchmod, Descriptor),
    (libc::SYS_fchown, Descriptor),
    (libc::SYS_fsetxattr, Descriptor),
    (libc::SYS_fremovexattr, Descriptor),
    (libc::SYS_setxattr, Name),
    (libc::SYS_removexattr, Name),
    (libc::SYS_lsetxattr, Link),
    (libc::SYS_lremovexattr, Link),
    (libc::SYS_fchmodat, At(None)),
    (FCHMODAT2, At(Some(3))),
    (libc::SYS_fchownat, At(Some(4))),
    (libc::SYS_utimensat, At(Some(3))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Name),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Name),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Link),
];

pub fn judge(request: &Request, plan: &Plan) {
    // Pipes and files in memory have names too, but are in no folder.
    let file =
        file_of(request).filter(|file| file.is_absolute() && file.symlink_metadata().is_ok());
    let is_open = |file: &Path| {
        file.starts_with(&plan.workspace) && is_below(&plan.workspace, &plan.writable)
            || is_below(file, &plan.writable) && !is_below(file, &plan.hidden)
            || file.starts_with("/dev/shm")
            || file.starts_with("/dev/pts")
    };
    match file {
        Some(file) if !is_open(&file) => request.answer(Err(Errno::ACCESS.into())),
        _ => request.let_through(),
    }
}

fn file_of(request: &Request) -> Option<PathBuf> {
    let (_, target) = CALLS.iter().find(|(call, _)| *call == request.call)?;
    let [first, second, ..] = request.arguments;
    let opened = match first as i32 {
        libc::AT_FDCWD => request.caller.join("cwd"),
        descriptor => request.caller.join(format!("fd/{descriptor}")),
    };
    let (folder, address, follows) = match *target {
        Descriptor => (opened, 0, true),
        Name => (request.caller.join("cwd"), first, true),
        Link => (request.caller.join("cwd"), first, false),
        At(flags) => {
            let flags = flags.map_or(0, |at| request.arguments[at] as i32);
            (opened, second, flags & libc::AT_SYMLINK_NOFOLLOW == 0)
        }
    };
    let mut buffer = [0; libc::PATH_MAX as usize];
    if address != 0 {
        request.read(address, &mut buffer).ok()?;
    }
    let name = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(&buffer).ok()?.to_bytes()));
    let path = match name.strip_prefix("/proc/self") {
        Ok(own) => request.caller.join(own),
        Err(_) if name.as_os_str().is_empty() => return fs::read_link(folder).ok(),
        Err(_) => folder.join(name),
    };
    let last_link = if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC | last_link, Mode::empty());
    fs::read_link(path_of(&file.ok()?)).ok()
}
