//! Taking turns back: the files through the checkpoints, the conversation through the journal.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::equipment::equip;
use super::{LEAD, Settings};
use crate::agent::{Emitter, Journal, event_stream};
use crate::capability::checkpoint::{Asker, Checkpoints, Restored};
use crate::protocol::text::one_line;
use crate::protocol::{
    Event, EventKind, GoalEvent, GoalPhase, PastTurn, RestoreReport, RestoreTarget, UndoCommand,
    UndoEvent, surviving,
};

const TITLE_CHARS: usize = 80;

/// Answers one command of an idle session.
pub async fn serve(
    command: UndoCommand,
    checkpoints: &Arc<Checkpoints>,
    journal: &mut Journal,
    emitter: &Emitter,
) {
    let answer = answer(command, checkpoints, journal).await;
    let failed = |error| UndoEvent::UndoFailed { reason: format!("{error:#}") };
    emitter.emit(EventKind::Undo(answer.unwrap_or_else(failed)));
}

/// Undoes or redoes the files of the workspace's last turn, whichever session took it.
pub async fn in_workspace(
    settings: &Settings,
    target: RestoreTarget,
    preview: bool,
) -> Result<RestoreReport> {
    let (_, equipment) = equip(settings, &event_stream(LEAD).0)?;
    Ok(equipment.checkpoints.restore(Asker::Workspace, target, preview).await?.report)
}

async fn answer(
    command: UndoCommand,
    checkpoints: &Checkpoints,
    journal: &mut Journal,
) -> Result<UndoEvent> {
    let turns = turns(journal.stored().await?);
    let asker = checkpoints.asker(journal.session(), turns.last().map_or(0, |turn| turn.seq));
    let (target, preview) = match command {
        UndoCommand::Restore { target, preview } => (target, preview),
        UndoCommand::Diff { span } => return checkpoints.diff(asker, span).await,
        UndoCommand::ListTurns => {
            let counts = checkpoints.change_counts(asker).await?;
            let listed = turns.iter().map(|turn| PastTurn {
                seq: turn.seq,
                at: turn.at,
                title: match (&turn.prompt, turn.round) {
                    (_, Some(round)) => format!("goal, round {round}"),
                    (prompt, None) => {
                        let cause = prompt.as_ref().or(turn.news.as_ref());
                        one_line(cause.map_or("continue", String::as_str), TITLE_CHARS)
                    }
                },
                files: counts.get(&turn.seq).copied().unwrap_or(0),
            });
            return Ok(UndoEvent::Turns { turns: listed.collect() });
        }
    };
    let mut prompt = None;
    if let RestoreTarget::Rewind { turn: seq, .. } = target {
        let turn = turns.into_iter().find(|turn| turn.seq == seq);
        prompt = turn.context("this session has no such turn. List its turns again")?.prompt;
    }
    let Restored { mut report, record, rewind_to } =
        checkpoints.restore(asker, target, preview).await?;
    if let Some(to) = rewind_to {
        report.prompt = prompt;
        if !preview {
            let failed = "the files are as asked, but the conversation could not be rewound";
            let rewound = journal.rewind(to).await.context(failed)?;
            if let Some(record) = record {
                let failed = "the rewind is made, but its conversation cannot be redone";
                checkpoints.set_rewound(record, rewound).await.context(failed)?;
            }
        }
    }
    Ok(UndoEvent::Restore(report))
}

struct Turn {
    seq: u64,
    at: i64,
    /// None if it only went on with the turn before.
    prompt: Option<String>,
    /// The mail or job that it heard first.
    news: Option<String>,
    /// Of a goal.
    round: Option<u32>,
}

fn turns(stored: Vec<Event>) -> Vec<Turn> {
    let (mut turns, mut round) = (Vec::new(), None);
    for Event { kind, seq, at, .. } in surviving(stored) {
        match (kind, turns.last_mut()) {
            (EventKind::TurnStart, _) => {
                turns.push(Turn { seq, at, prompt: None, news: None, round })
            }
            (EventKind::Goal(GoalEvent::GoalPhase { phase, spend }), _) => {
                round = matches!(phase, GoalPhase::Planning | GoalPhase::Working)
                    .then_some(spend.rounds)
            }
            (EventKind::Goal(GoalEvent::GoalEnd(_) | GoalEvent::GoalPaused), _) => round = None,
            (EventKind::User { text, .. }, Some(turn)) => {
                turn.prompt = turn.prompt.take().or(Some(text))
            }
            (EventKind::Notification(news), Some(turn)) => {
                turn.news.get_or_insert_with(|| format!("{}: {}", news.source, news.subject));
            }
            _ => {}
        }
    }
    turns
}
