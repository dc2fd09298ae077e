//! Finding a program, and starting one that outlives troop.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Relative entries of `PATH` are skipped: they would run a file from the workspace.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.find_map(|folder| program_in(&folder, name))
}

pub fn program_in(folder: &Path, name: &str) -> Option<PathBuf> {
    let file = folder.join(format!("{name}{EXE_SUFFIX}"));
    #[cfg(unix)]
    rustix::fs::access(&file, rustix::fs::Access::EXEC_OK).ok()?;
    file.is_file().then_some(file)
}

/// With `BROWSER`, or the system's own way. The caller shows the address too, as this may fail.
pub fn open_in_browser(address: &str) {
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        _ => "xdg-open",
    };
    let line = std::env::var("BROWSER").ok().filter(|it| !it.trim().is_empty());
    let words = shlex::split(line.as_deref().unwrap_or(usual)).unwrap_or_default();
    let Some((program, args)) = words.split_first() else { return };
    let mut command = Command::new(program);
    command
        .args(args)
        .arg(address)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    detach(&mut command);
    let _ = tokio::process::Command::from(command).spawn();
}

/// Keeps Ctrl+C and the closing of the terminal from reaching the command.
#[cfg(unix)]
pub fn detach(command: &mut Command) {
    let new_session = || Ok(rustix::process::setsid().map(drop)?);
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, new_session) };
}

#[cfg(windows)]
pub fn detach(command: &mut Command) {
    const NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    const NO_WINDOW: u32 = 0x0800_0000;
    std::os::windows::process::CommandExt::creation_flags(command, NEW_PROCESS_GROUP | NO_WINDOW);
}
