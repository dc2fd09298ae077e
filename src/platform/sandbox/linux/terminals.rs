//! Tells a command's own pseudo-terminals from the user's, which Landlock cannot: they share a folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::requests::Request;
use super::stat_field;

const FOLDER: &str = "/dev/pts";
const PARENT_FIELD: usize = 1;
const TERMINAL_FIELD: usize = 4;

/// What `/dev/tty` means to the caller. It can only be a terminal that the command has made.
pub fn controlling(request: &Request) -> Option<PathBuf> {
    let device = field(request, TERMINAL_FIELD).filter(|device| *device != 0)?;
    Some(Path::new(FOLDER).join(rustix::fs::minor(device).to_string()))
}

/// `None` if it is no terminal. One is the caller's if it or its parent holds the other end.
pub fn is_callers(request: &Request, path: &Path) -> Option<bool> {
    let number: u32 = path.strip_prefix(FOLDER).ok()?.to_str()?.parse().ok()?;
    let sign = format!("\ntty-index:\t{number}\n");
    let holds = |process: PathBuf| {
        let mut files = fs::read_dir(process.join("fdinfo")).into_iter().flatten().flatten();
        files.any(|file| fs::read_to_string(file.path()).is_ok_and(|it| it.contains(&sign)))
    };
    Some(
        controlling(request).is_some_and(|own| own == path)
            || holds(request.caller.clone())
            || field(request, PARENT_FIELD).is_some_and(|id| holds(format!("/proc/{id}").into())),
    )
}

fn field(request: &Request, index: usize) -> Option<u64> {
    stat_field(&fs::read(request.caller.join("stat")).ok()?, index)?.parse().ok()
}
