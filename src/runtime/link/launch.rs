//! Starting a session in a process that outlives this one, and finding it again.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use tokio::io::BufReader;

use super::{is_running, read, write};
use crate::platform::dirs::create_private;
use crate::platform::machine;
use crate::protocol::{Command, Event, EventKind};
use crate::runtime::{LEAD, Options, Session, Settings, host};

static IS_THE_PROGRAM: AtomicBool = AtomicBool::new(false);

/// What `troop host` reads from its stdin. It answers with the session's first event.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub options: Options,
    /// The agent that the process is to be until it is suspended. With none, it ends when idle.
    pub agent: Option<String>,
    pub commands: Vec<Command>,
}

impl Launch {
    pub fn start(self) -> anyhow::Result<Session> {
        let mut settings = Settings::load(self.options)?;
        if let Some(name) = self.agent.as_deref().filter(|name| *name != LEAD) {
            settings = settings.of_avatar(name)?;
        }
        (settings.is_detached, settings.is_resident) = (true, self.agent.is_some());
        Ok(host::start_with(settings, self.commands))
    }
}

/// Says that this process is troop itself. One that only embeds it starts the `troop` on the path.
pub fn be_the_program() {
    IS_THE_PROGRAM.store(true, Relaxed);
}

fn program() -> Option<PathBuf> {
    let own = std::env::current_exe().ok().filter(|it| IS_THE_PROGRAM.load(Relaxed) && it.exists());
    own.or_else(|| machine::find_program("troop"))
}

/// Starts or resumes a session in a process of its own, and gives its id. That process ends when
/// it has carried out `commands` and nobody is attached.
pub async fn detach(settings: &Settings, commands: Vec<Command>) -> anyhow::Result<String> {
    settings.recipe.ensure_plain()?;
    let options = Options { replay: false, ..settings.portable_options() };
    Ok(launch(Launch { options, agent: None, commands }).await?.1)
}

/// Gives the ids of the process and of its session, once that can be attached to.
pub async fn launch(launch: Launch) -> anyhow::Result<(u32, String)> {
    let program =
        program().context("a detached agent needs the troop program. Put it on the PATH")?;
    let mut command = std::process::Command::new(&program);
    // The name is only for whoever lists the processes.
    command.args(["host", "--", launch.agent.as_deref().unwrap_or(LEAD)]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    machine::detach(&mut command);
    let started = tokio::process::Command::from(command).spawn();
    let mut child = started.with_context(|| format!("cannot start {}", program.display()))?;
    let (Some(id), Some(mut to), Some(from)) =
        (child.id(), child.stdin.take(), child.stdout.take())
    else {
        bail!("{} ended at once", program.display());
    };
    // A process that cannot read this says so, or says nothing.
    let _ = write(&mut to, &launch).await;
    drop(to);
    match read::<Event>(&mut BufReader::new(from)).await.map(|event| event.kind) {
        Some(EventKind::SessionStart { session, .. }) => Ok((id, session)),
        Some(EventKind::SessionEnd { error: Some(error), .. }) => bail!(error),
        _ => bail!("{} ended without starting the agent. Run `troop doctor`", program.display()),
    }
}

/// While this exists, opening the workbench in the workspace attaches to the session.
pub struct Mark(PathBuf);

impl Mark {
    pub fn set(settings: &Settings, session: &str) -> std::io::Result<Self> {
        let file = marks(settings).join(session);
        create_private(&marks(settings))?;
        fs::write(&file, "").map(|()| Self(file))
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn marks(settings: &Settings) -> PathBuf {
    settings.dirs.workspace_data(&settings.workspace).join("detached")
}

/// The latest of the workspace's sessions that run detached.
pub fn detached_session(settings: &Settings) -> Option<String> {
    let marks = fs::read_dir(marks(settings)).ok()?.flatten().filter_map(|mark| {
        Some((mark.metadata().ok()?.modified().ok()?, mark.file_name().into_string().ok()?))
    });
    marks.filter(|(_, session)| is_running(settings, session)).max().map(|(_, session)| session)
}
