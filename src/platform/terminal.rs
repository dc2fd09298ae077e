//! What a full-screen program needs from the terminal beyond drawing and keys.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::machine::find_program;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Colors {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "16")]
    Sixteen,
    #[serde(rename = "256")]
    Indexed,
    #[serde(rename = "truecolor")]
    True,
}

/// How images are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Images {
    None,
    Blocks,
    Kitty,
}

/// Its value, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// What the environment says. The terminal is never asked, since its answer may come late.
pub fn colors() -> Colors {
    const RICH: [&str; 6] = ["direct", "kitty", "alacritty", "ghostty", "wezterm", "foot"];
    let term = variable("TERM").unwrap_or_default();
    let says_true = matches!(variable("COLORTERM").as_deref(), Some("truecolor" | "24bit"));
    if variable("NO_COLOR").is_some() || term == "dumb" || term.starts_with("vt") {
        Colors::None
    } else if says_true || cfg!(windows) || RICH.iter().any(|name| term.contains(name)) {
        Colors::True
    } else if term.contains("256") {
        Colors::Indexed
    } else {
        Colors::Sixteen
    }
}

/// Only these two terminals have kitty's placeholders. Zellij keeps their `TERM` and lacks them.
pub fn images() -> Images {
    let has_them = match variable("TERM").as_deref() {
        // They came in 0.28, one release after `kitten`. Debian 12 and Ubuntu 22.04 have neither.
        Some("xterm-kitty") => find_program("kitten").is_some(),
        term => term == Some("xterm-ghostty"),
    };
    let is_inside_another = ["TMUX", "ZELLIJ"].into_iter().any(|name| variable(name).is_some());
    if has_them && !is_inside_another { Images::Kitty } else { Images::Blocks }
}

/// With no locale at all, as in most containers, the terminal is still likely to have UTF-8.
pub fn lacks_unicode() -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
    let is_narrow = |locale: &str| {
        let charset = locale.split_once('.').map(|(_, charset)| charset.to_lowercase());
        charset.map_or(matches!(locale, "C" | "POSIX"), |charset| !charset.starts_with("utf"))
    };
    locale.as_deref().is_some_and(is_narrow) || is_console()
}

/// crossterm reads the Windows console by its own interface, which marks no paste.
pub fn lacks_bracketed_paste() -> bool {
    cfg!(windows) || is_console()
}

fn is_console() -> bool {
    variable("TERM").is_some_and(|term| term == "linux" || term.starts_with("vt"))
}

/// The user's editor, ready to open `file`.
pub fn editor(file: &Path) -> io::Result<Command> {
    let usual = if cfg!(windows) { "notepad" } else { "vi" };
    let line = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or_else(|| usual.into());
    let words = if Path::new(&line).is_file() { Some(vec![line]) } else { shlex::split(&line) };
    let (program, arguments) = words
        .as_deref()
        .and_then(<[String]>::split_first)
        .ok_or_else(|| io::Error::other("it is not a command"))?;
    let mut command = Command::new(super::process::locate(program, Path::new("")));
    command.args(arguments).arg(file);
    Ok(command)
}

/// Gives text to the desktop's clipboard, and says whether that is known to have worked.
pub fn copy_to_desktop(text: &str) -> bool {
    let (program, arguments): (_, &[&str]) = match () {
        // That would be the clipboard of a machine at which nobody sits.
        () if variable("SSH_CONNECTION").is_some() => return false,
        () if cfg!(target_os = "macos") => ("pbcopy", &[]),
        () if variable("WAYLAND_DISPLAY").is_some() => ("wl-copy", &["--type", "text/plain"]),
        () if variable("DISPLAY").is_some() => ("xclip", &["-selection", "clipboard"]),
        () => return false,
    };
    feed(program, arguments, text)
}

/// By default tmux passes no copy request on from the programs inside it, but makes its own.
pub fn copy_to_tmux(text: &str) -> bool {
    variable("TMUX").is_some() && feed("tmux", &["load-buffer", "-w", "-"], text)
}

fn feed(program: &str, arguments: &[&str], text: &str) -> bool {
    let run = |program| {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().ok()?;
        let written = child.stdin.take()?.write_all(text.as_bytes());
        Some(child.wait().ok()?.success() && written.is_ok())
    };
    find_program(program).and_then(run).unwrap_or(false)
}

/// Stops the job as Ctrl+Z does in a shell, and returns when it is continued. Where there is no
/// job control it returns at once.
pub fn suspend() {
    #[cfg(unix)]
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
}

/// Returns when the terminal has gone. No signal says so if the session's leader ignores it.
pub async fn closed() {
    #[cfg(unix)]
    {
        use tokio::io::{Interest, unix::AsyncFd};
        // SAFETY: this process never closes or replaces its standard input.
        let input =
            unsafe { AsyncFd::register_with_interest(std::io::stdin(), Interest::READABLE) };
        while let Ok(input) = &input
            && let Ok(mut readiness) = input.readable().await
        {
            if readiness.ready().is_read_closed() {
                return;
            }
            readiness.clear_ready();
        }
    }
    std::future::pending().await
}
