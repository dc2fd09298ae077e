//! Sessions for the gateway. Each client is a guest of its session, as a workbench would be, so the
//! agent neither waits for it nor ends with it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use crate::frontend::gateway::hub::Hub;
use crate::frontend::gateway::log;
use crate::protocol::{Command, Event, EventKind, Level};
use crate::runtime::{self, ApprovalMode, Events, Resume, Session, Settings, serve};

const LINGER: Duration = Duration::from_secs(60);

/// Attaches to a session, a new one with no `id`. Also gives its events up to `session_start`.
pub async fn join(
    hub: &Hub,
    settings: Settings,
    id: Option<String>,
) -> Result<(Session, Vec<Event>)> {
    let is_tenants = settings.dirs.tenant.is_some();
    // A tenant does not learn whether a session exists, or whose it is.
    let unknown = id.as_ref().filter(|_| is_tenants).map(|id| anyhow!("you have no session {id}"));
    let joined = async {
        let id = ensure_running(hub, settings.clone(), id).await?;
        let mut guest = guest(settings.clone(), id, true);
        let (id, past) = start_of(&mut guest.events).await?;
        let is_here = past.last().is_some_and(|start| {
            matches!(&start.kind, EventKind::SessionStart { workspace, .. } if *workspace == settings.workspace)
        });
        match is_here {
            true => hub.ledger.set_bookmark(latest(&settings), id).await?,
            false if is_tenants => bail!("it is somebody else's"),
            false => {}
        }
        Ok((guest, past))
    };
    joined.await.map_err(|error: anyhow::Error| unknown.unwrap_or(error))
}

/// Sends a command to the session that a client joined last in this workspace, or to a new one.
pub async fn tell_latest(hub: &Hub, mut settings: Settings, command: Command) -> Result<()> {
    if settings.options.approvals == ApprovalMode::Ask {
        settings.options.approvals = ApprovalMode::Refuse;
    }
    let last = hub.ledger.bookmark(latest(&settings)).await?;
    let id = match ensure_running(hub, settings.clone(), last).await {
        Ok(id) => id,
        Err(_) => ensure_running(hub, settings.clone(), None).await?,
    };
    log(format_args!("a job is due in session {id}"));
    hub.ledger.set_bookmark(latest(&settings), id.clone()).await?;
    guest(settings, id, false).commands.send(command);
    Ok(())
}

/// No channel's name has a colon.
fn latest(settings: &Settings) -> String {
    format!("gateway:{}", settings.workspace.display())
}

fn guest(mut settings: Settings, id: String, replay: bool) -> Session {
    (settings.options.resume, settings.options.replay) = (Resume::Id(id), replay);
    runtime::start(settings)
}

/// Gives the session's whole id.
async fn ensure_running(hub: &Hub, mut settings: Settings, id: Option<String>) -> Result<String> {
    let mut _alone = None;
    if let Some(id) = id {
        _alone = Some(hub.resuming.lock().await);
        if runtime::is_running(&settings, &id) {
            return Ok(id);
        }
        settings.options.resume = Resume::Id(id);
    }
    let slot = hub.session_slots.clone().try_acquire_owned().ok();
    let slot = slot.context("too many sessions are open. Try again in a minute")?;
    let Session { commands, mut events } = serve::host(settings, LINGER);
    let (id, _) = start_of(&mut events).await?;
    let (stopping, name) = (hub.stopping.clone(), id.clone());
    hub.tasks.spawn(async move {
        let mut to_its_end = std::pin::pin!(log_faults(name, events));
        if stopping.run_until_cancelled(&mut to_its_end).await.is_none() {
            commands.send(Command::Quit);
            to_its_end.await;
        }
        drop(slot);
    });
    Ok(id)
}

/// A job may run with no client there to see it fail.
async fn log_faults(session: String, mut events: Events) {
    while let Some(event) = events.next().await {
        if let EventKind::Notice { level: Level::Error | Level::Warning, text }
        | EventKind::TurnEnd { reason: Some(text), .. } = event.kind
        {
            log(format_args!("session {session}: {text}"));
        }
    }
}

async fn start_of(events: &mut Events) -> Result<(String, Vec<Event>)> {
    let mut past = Vec::new();
    while let Some(event) = events.next().await {
        past.push(event);
        match past.last().map(|event| &event.kind) {
            Some(EventKind::SessionStart { session, .. }) => return Ok((session.clone(), past)),
            Some(EventKind::SessionEnd { error: Some(error), .. }) => bail!("{error}"),
            _ => {}
        }
    }
    bail!("the session has just ended. Connect again")
}
