//! The process of an avatar or of a detached session.

use std::process::ExitCode;

use anyhow::{Context, bail};

use crate::frontend::{console, print};
use crate::platform::signals::StopSignals;
use crate::protocol::{Command, Event, EventKind};
use crate::runtime::{Launch, Session};

/// `troop host`: tells the process that launched it whether the session began, and then no more.
pub async fn run() -> anyhow::Result<ExitCode> {
    let launch = serde_json::from_reader::<_, Launch>(std::io::stdin().lock());
    match launch.context("only troop itself starts `troop host`").and_then(Launch::start) {
        Ok(session) => {
            serve(session, |event| {
                if matches!(
                    event.kind,
                    EventKind::SessionStart { .. } | EventKind::SessionEnd { .. }
                ) {
                    // After the start, nobody reads this.
                    let _ = console::json(event);
                }
            })
            .await
        }
        Err(error) => {
            let kind = EventKind::SessionEnd { saved: false, error: Some(format!("{error:#}")) };
            console::json(&Event { kind, seq: 0, agent: "".into(), at: 0 })?;
            Err(error)
        }
    }
}

/// `troop agent run`: the same in the foreground, with what it does on stderr.
pub async fn run_in_foreground(launch: Launch) -> anyhow::Result<ExitCode> {
    serve(launch.start()?, |event| {
        print::narrate(&event.kind);
        print::warn(&event.kind);
    })
    .await
}

async fn serve(
    Session { commands, mut events }: Session,
    show: impl Fn(&Event),
) -> anyhow::Result<ExitCode> {
    let mut signals = StopSignals::listen()?;
    loop {
        tokio::select! {
            event = events.next() => {
                let event = event.context("the agent stopped unexpectedly")?;
                show(&event);
                match event.kind {
                    EventKind::SessionEnd { error: Some(error), .. } => bail!(error),
                    EventKind::SessionEnd { .. } => return Ok(ExitCode::SUCCESS),
                    _ => {}
                }
            }
            _ = signals.next() => commands.send(Command::Quit),
        }
    }
}
