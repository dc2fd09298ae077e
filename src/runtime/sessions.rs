//! Stored sessions as wholes: finding, renaming, copying, deleting and exporting them.

use std::fmt::Write;

use anyhow::ensure;
use serde::Serialize;

use super::equipment::equip;
use super::{LEAD, Settings};
use crate::agent::event_stream;
use crate::platform::store::{SearchHit, SessionSummary};
use crate::protocol::text::{fenced, longest_backtick_run, one_line};
use crate::protocol::{
    Event, EventKind, GoalEvent, Notification, ToolStatus, Usage, surviving, text_of,
};

const MOST_SEARCHED: u32 = 200;
const MOST_PROMPTS: usize = 1000;

#[derive(Debug, Serialize)]
pub struct Transcript {
    #[serde(flatten)]
    pub summary: SessionSummary,
    /// These two count rewound turns too.
    pub steps: usize,
    pub usage: Usage,
    pub events: Vec<Event>,
}

pub async fn transcript(settings: &Settings, id: &str) -> anyhow::Result<Transcript> {
    let summary = settings.store.session(id).await?;
    let events = settings.store.events(&summary.id).await?;
    let (mut steps, mut usage) = (0, Usage::default());
    for event in &events {
        match &event.kind {
            EventKind::Reply(reply) => {
                steps += 1;
                usage += reply.usage;
            }
            EventKind::Molt(molt) => usage += molt.usage,
            _ => {}
        }
    }
    Ok(Transcript { summary, steps, usage, events: surviving(events) })
}

/// The user's own sessions in the workspace whose title or text has the words: those with them in
/// the title first, then the newest.
pub async fn find(settings: &Settings, words: &str) -> anyhow::Result<Vec<SearchHit>> {
    let Settings { store, workspace, .. } = settings;
    let lower = words.to_lowercase();
    let is_named = |session: &SessionSummary| {
        let name = format!("{} {}", session.title.to_lowercase(), session.id);
        lower.split_whitespace().all(|word| name.contains(word))
    };
    let named = store.sessions_of(workspace, LEAD, u32::MAX).await?.into_iter().filter(is_named);
    let named = named.map(|session| SearchHit { session, seq: 0, excerpt: String::new() });
    let others = store.search(Some(workspace), words, MOST_SEARCHED).await?.into_iter();
    let others = others.filter(|hit| hit.session.agent == LEAD && !is_named(&hit.session));
    Ok(named.chain(others).collect())
}

/// What the user wrote in the workspace, newest first.
pub async fn recent_prompts(settings: &Settings) -> anyhow::Result<Vec<String>> {
    Ok(settings.store.recent_prompts(&settings.workspace, LEAD, MOST_PROMPTS).await?)
}

/// Gives the title as it is kept: on one line, and not too long.
pub async fn rename(settings: &Settings, id: &str, title: &str) -> anyhow::Result<String> {
    ensure!(!one_line(title, 10).is_empty(), "the title is empty. Give a few words");
    let session = settings.store.session(id).await?;
    Ok(settings.store.rename(&session, title).await?)
}

/// Copies the conversation, or the part before event `before`, and gives the id of the copy.
pub async fn fork(settings: &Settings, id: &str, before: Option<u64>) -> anyhow::Result<String> {
    let session = settings.store.session(id).await?;
    Ok(settings.store.fork(&session, before).await?)
}

/// Removes a session from the history, and its words from memory and checkpoints.
pub async fn delete(settings: &Settings, id: &str) -> anyhow::Result<SessionSummary> {
    let session = settings.store.session(id).await?;
    settings.store.delete(&session).await?;
    let there = Settings { workspace: session.workspace.clone().into(), ..settings.clone() };
    let there = settings.of_avatar(&session.agent).unwrap_or(there);
    let (_, equipment) = equip(&there, &event_stream(LEAD).0)?;
    equipment.memory.join(&session.id);
    equipment.memory.forget_session()?;
    equipment.checkpoints.forget(session.id.clone()).await?;
    Ok(session)
}

impl Transcript {
    /// Without `results`, a tool call is one line.
    pub fn to_markdown(&self, results: bool) -> String {
        let SessionSummary { id, title, workspace, model, .. } = &self.summary;
        let Usage { input_tokens, output_tokens, cost, .. } = self.usage;
        let cost = cost.map(|dollars| format!(", ${dollars:.4}")).unwrap_or_default();
        let mut out = format!(
            "# {title}\n\nSession {id} in {workspace}, on {model}. \
             {input_tokens} tokens in, {output_tokens} out{cost}.\n"
        );
        // Calls that run side by side all start before the first result.
        let mut running: Vec<(&String, String)> = Vec::new();
        for event in &self.events {
            if let EventKind::ToolResult { result, .. } = &event.kind {
                out.extend(running.extract_if(.., |(id, _)| *id == &result.id).map(|it| it.1));
            }
            let _ = match &event.kind {
                EventKind::User { text, .. } => {
                    writeln!(out, "\n## User\n\n{text}\n\n## {}", event.agent)
                }
                EventKind::Notification(Notification { source, from, subject, text, .. }) => {
                    let head = one_line(&format!("{source} {from} {subject}"), 200);
                    write!(out, "\n> Received: {head}\n{}", fenced("text", text))
                }
                EventKind::Goal(GoalEvent::GoalStart { text, .. }) => {
                    writeln!(out, "\n## Goal\n\n{text}\n\n## {}", event.agent)
                }
                EventKind::Goal(GoalEvent::GoalEnd(report)) => {
                    writeln!(out, "\n> Goal {}: {}", report.outcome, report.reason)
                }
                EventKind::Reply(reply) => match text_of(&reply.blocks).trim() {
                    "" => Ok(()),
                    text => writeln!(out, "\n{text}"),
                },
                EventKind::ToolCall { id, name, title, .. } => {
                    let ticks = "`".repeat(longest_backtick_run(title) + 1);
                    running.push((id, format!("\n**{name}** {ticks} {title} {ticks}\n")));
                    Ok(())
                }
                EventKind::ToolResult { result, diffs, .. }
                    if results || result.status != ToolStatus::Ok =>
                {
                    let diffs = diffs.iter().map(|diff| fenced("diff", &diff.hunks));
                    write!(out, "{}{}", fenced("text", &result.text), diffs.collect::<String>())
                }
                EventKind::Molt(molt) => write!(
                    out,
                    "\n> Molted, with this handover:\n{}",
                    fenced("text", &molt.handover)
                ),
                EventKind::TurnEnd { reason: Some(reason), .. } => {
                    writeln!(out, "\n> Stopped: {reason}")
                }
                _ => Ok(()),
            };
        }
        out.extend(running.into_iter().map(|(_, call)| call));
        out
    }
}
