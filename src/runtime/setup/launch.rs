//! Finding an installed Ollama and starting it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use super::{Guide, install};
use crate::platform::dirs::{Dirs, create_private, write_private};
use crate::platform::machine;
use crate::protocol::text::one_line;
use crate::provider::ErrorKind;
use crate::provider::ollama::{Server, Version};
use crate::runtime::Settings;

/// While this file is in troop's folder, what is installed there may lack parts.
pub const UNFINISHED: &str = "unfinished";

const START_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Holds what troop installs, the logs, and the id of the server that it started.
pub fn own_folder(dirs: &Dirs) -> PathBuf {
    dirs.data.join("ollama")
}

/// The user's own Ollama comes before troop's.
pub fn find(dirs: &Dirs) -> Option<PathBuf> {
    let folder = own_folder(dirs);
    let own = ["conda/bin", "conda/Library/bin", "release/bin", "release"];
    let own = own.map(|below| folder.join(below));
    let own = own.into_iter().filter(|_| !folder.join(UNFINISHED).exists());
    // The desktop apps, which a terminal opened before they were installed has no path to.
    let apps = [
        std::env::var_os("LOCALAPPDATA").map(|base| Path::new(&base).join("Programs/Ollama")),
        Some("/Applications/Ollama.app/Contents/Resources".into()),
    ];
    let mut folders = apps.into_iter().flatten().chain(own);
    machine::find_program("ollama")
        .or_else(|| folders.find_map(|folder| machine::program_in(&folder, "ollama")))
}

pub async fn ensure_running(
    settings: &Settings,
    server: &Server,
    guide: &dyn Guide,
) -> anyhow::Result<Version> {
    let address = match (server.version().await, server.listen_address()) {
        (Err(error), Some(address)) if error.kind == ErrorKind::Unreachable => address,
        (answer, _) => return Ok(answer?),
    };
    let program = match find(&settings.dirs) {
        Some(program) => program,
        None => install::install(&settings.dirs, guide).await?,
    };
    // Some installers start the server themselves.
    if let Ok(version) = server.version().await {
        return Ok(version);
    }

    let folder = own_folder(&settings.dirs);
    let log = folder.join("server.log");
    guide.tell(&format!("Starting {}. Its log is {}.", program.display(), log.display()));
    let mut command = logged(&program, &log)?;
    command.arg("serve").env("OLLAMA_HOST", address);
    machine::detach(&mut command);
    let mut child = tokio::process::Command::from(command)
        .spawn()
        .with_context(|| format!("cannot start {}. Install Ollama again", program.display()))?;
    if let Some(id) = child.id() {
        write_private(&folder.join("server.pid"), format!("{id}\n").as_bytes())?;
    }
    let started = Instant::now();
    loop {
        // In this order, so that losing the port to another troop's server counts as success.
        let has_ended = child.try_wait()?.is_some();
        match server.version().await {
            Ok(version) => return Ok(version),
            Err(_) if has_ended => bail!("Ollama stopped as it started: {}", last_words(&log)),
            Err(_) if started.elapsed() > START_TIMEOUT => {
                bail!("Ollama started but does not answer: {}", last_words(&log))
            }
            Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

/// A command that runs in the folder of `log`, away from the workspace, and writes only there.
pub fn logged(program: &Path, log: &Path) -> anyhow::Result<Command> {
    let folder = log.parent().unwrap_or(log);
    let file = create_private(folder).and_then(|()| File::create(log));
    let file = file.with_context(|| format!("cannot write {}", log.display()))?;
    let mut command = Command::new(program);
    command.current_dir(folder).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
    Ok(command)
}

/// The last line of a log, and where the rest is.
pub fn last_words(log: &Path) -> String {
    let bytes = std::fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let line = text.trim_end().lines().next_back().unwrap_or("it gave no reason");
    format!("{}. See {}", one_line(line, 300), log.display())
}
