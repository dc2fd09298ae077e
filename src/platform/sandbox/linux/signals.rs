//! Keeps `kill` and `pkill` to the session's own processes, where Landlock is too old to.

use std::path::Path;
use std::{fs, io};

use rustix::io::Errno;

use super::requests::Request;
use super::stat_field;

/// The calls that signal a whole process, whose id comes first.
const CALLS: [libc::c_long; 2] = [libc::SYS_kill, libc::SYS_rt_sigqueueinfo];
const PARENT_FIELD: usize = 1;
const GROUP_FIELD: usize = 2;

/// Every process of the session descends from `helper`. `None` if the call is of another kind.
pub fn serve(request: &Request, helper: i32) -> Option<io::Result<()>> {
    CALLS.contains(&request.call).then(|| judge(request, helper).map(|()| request.let_through()))
}

fn judge(request: &Request, helper: i32) -> io::Result<()> {
    let namespace = |process: &Path| process.join("ns/pid").read_link().ok();
    let (callers, own) = (namespace(&request.caller), namespace("/proc/self".as_ref()));
    let target = match request.arguments[0] as i32 {
        // In a namespace that it has made, each id means one of its own.
        _ if callers.is_some() && callers != own => return Ok(()),
        0 => return Ok(()),
        process @ 1.. => Some(process),
        // A group cannot span sessions, so any member speaks for all.
        group => member_of(group.wrapping_neg()),
    };
    let parent = target.and_then(|id| field(id, PARENT_FIELD)).ok_or(Errno::SRCH)?;
    let mut ancestors = std::iter::successors(Some(parent), |id| field(*id, PARENT_FIELD));
    if ancestors.any(|id| id == helper) { Ok(()) } else { Err(Errno::PERM.into()) }
}

fn member_of(group: i32) -> Option<i32> {
    let entries = fs::read_dir("/proc").ok()?.flatten();
    let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    [group].into_iter().chain(all).find(|id| field(*id, GROUP_FIELD) == Some(group))
}

fn field(process: i32, index: usize) -> Option<i32> {
    stat_field(&fs::read(format!("/proc/{process}/stat")).ok()?, index)?.parse().ok()
}
