//! Sends a goal's command to its session, here or in another process, and follows the events.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::frontend::{console, print};
use crate::platform::signals::StopSignals;
use crate::protocol::{Agenda, Command, EventKind, GoalCommand, GoalEvent, GoalPhase};
use crate::runtime::goal::stored::StoredGoal;
use crate::runtime::{self, Resume, Session, Settings};

/// A detached goal that has not failed by then is left to start by itself.
const START_PATIENCE: Duration = Duration::from_secs(10);
const STOP: Command = Command::Goal(GoalCommand::StopGoal);

pub fn in_session(settings: &Settings, session: &str) -> Settings {
    let mut settings = settings.clone();
    settings.options.resume = Resume::Id(session.into());
    settings
}

fn replayed(mut settings: Settings) -> Session {
    settings.options.replay = true;
    runtime::start(settings)
}

/// Gives the goal as it ended, and whether a signal stopped it.
pub async fn to_the_end(settings: Settings, command: GoalCommand) -> Result<(StoredGoal, bool)> {
    let mut signals = StopSignals::listen()?;
    let Session { commands, mut events } = replayed(settings);
    commands.send(Command::Goal(command));
    let (mut agenda, mut session, mut failure) = (Agenda::default(), None, None);
    let (mut was_signalled, mut has_begun, mut was_paused) = (false, false, false);
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            _ = signals.next() => {
                commands.send(if std::mem::replace(&mut was_signalled, true) { Command::Quit } else { STOP });
                continue;
            }
        };
        let Some(event) = event else { break };
        agenda.apply(&event);
        // The offer to resume, which follows a pause, is not for somebody who has just chosen.
        if !std::mem::replace(&mut was_paused, event.kind == EventKind::Goal(GoalEvent::GoalPaused))
        {
            print::warn(&event.kind);
        }
        match event.kind {
            EventKind::SessionStart { session: id, .. } => session = Some(id),
            EventKind::SessionEnd { error, .. } => failure = failure.or(error),
            _ if session.is_none() => {}
            EventKind::Goal(GoalEvent::GoalRefused { reason }) if !has_begun => {
                failure = failure.or(Some(reason));
                commands.send(Command::Quit);
            }
            EventKind::Goal(step) => {
                has_begun |= is_beginning(&step);
                narrate(&step, &agenda);
                if matches!(step, GoalEvent::GoalEnd(_)) {
                    commands.send(Command::Quit);
                }
            }
            other => print::narrate(&other),
        }
    }
    if let Some(failure) = failure {
        bail!(failure);
    }
    let goal = session.filter(|_| has_begun).and_then(|session| StoredGoal::new(&session, agenda));
    Ok((goal.context("the session ended before the goal began")?, was_signalled))
}

/// Gives the session's id once the goal has begun.
pub async fn detached(settings: &Settings, command: GoalCommand) -> Result<String> {
    const UNEXPLAINED: &str = "the goal did not start. Run it without --detach to see why";
    let asked_at = jiff::Timestamp::now().as_millisecond();
    let session = runtime::detach(settings, vec![Command::Goal(command)]).await?;
    let has_ended = !runtime::is_running(settings, &session);
    let Session { commands: _attached, mut events } = replayed(in_session(settings, &session));
    let beginning = async {
        loop {
            let event = events.next().await.context(UNEXPLAINED)?;
            match event.kind {
                EventKind::Goal(step) if is_beginning(&step) && event.at >= asked_at => {
                    return Ok(());
                }
                EventKind::Goal(GoalEvent::GoalRefused { reason }) => bail!(reason),
                EventKind::SessionStart { .. } if has_ended => bail!(UNEXPLAINED),
                _ => {}
            }
        }
    };
    tokio::time::timeout(START_PATIENCE, beginning).await.unwrap_or(Ok(()))?;
    Ok(session)
}

/// Gives the outcome, once that is on disk.
pub async fn stop(settings: &Settings, session: &str) -> Result<String> {
    let Session { commands, mut events } = runtime::start(in_session(settings, session));
    commands.send(STOP);
    let mut outcome = None;
    while let Some(event) = events.next().await {
        match event.kind {
            EventKind::Goal(GoalEvent::GoalEnd(report)) => {
                outcome = Some(report.outcome.to_string());
                // The host takes its next command only after it has saved.
                commands.send(Command::ListGrants);
            }
            EventKind::Grants { .. } if outcome.is_some() => break,
            EventKind::Goal(GoalEvent::GoalRefused { .. }) => break,
            EventKind::SessionEnd { error: Some(error), .. } => bail!(error),
            _ => {}
        }
    }
    Ok(outcome.unwrap_or_else(|| "it had just ended".into()))
}

fn is_beginning(step: &GoalEvent) -> bool {
    matches!(step, GoalEvent::GoalStart { .. } | GoalEvent::GoalResume { .. })
}

fn narrate(step: &GoalEvent, Agenda { goal, .. }: &Agenda) {
    let Some(goal) = goal else { return };
    let lines = match step {
        step if is_beginning(step) && goal.checks.is_empty() => {
            vec!["no check was given or found, so this goal cannot be verified".to_owned()]
        }
        step if is_beginning(step) => {
            let origin = if goal.detected { " (the project's tests)" } else { "" };
            goal.checks.iter().map(|check| format!("check: {check}{origin}")).collect()
        }
        GoalEvent::GoalContext { files } => {
            files.iter().map(|file| format!("context: {} ({})", file.path, file.reason)).collect()
        }
        GoalEvent::GoalChecked(run) => vec![run.to_string()],
        GoalEvent::GoalFlags { flags } => {
            flags.iter().map(|it| format!("flag: {}", it.reason)).collect()
        }
        GoalEvent::GoalRetreat { round: 0 } => {
            vec!["no progress: starting afresh from the first files".into()]
        }
        GoalEvent::GoalRetreat { round } => {
            vec![format!("no progress: starting afresh from round {round}")]
        }
        GoalEvent::GoalPhase { phase: GoalPhase::Proving, .. } => {
            vec!["trying the new tests on the starting files".into()]
        }
        GoalEvent::GoalRefused { reason } => vec![reason.clone()],
        _ => Vec::new(),
    };
    lines.iter().for_each(|line| console::err(format_args!("troop: {line}")));
}
