//! A stored session as a whole, for reading and export.

use std::fmt::Write;

use serde::Serialize;

use super::equipment::equip;
use super::{LEAD, Settings};
use crate::agent::event_stream;
use crate::platform::store::SessionSummary;
use crate::protocol::{Event, EventKind, ToolStatus, Usage, surviving, text_of};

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

/// Removes a session from the history, and its words from memory and checkpoints.
pub async fn delete(settings: &Settings, id: &str) -> anyhow::Result<SessionSummary> {
    let session = settings.store.session(id).await?;
    settings.store.delete(&session).await?;
    let there = Settings { workspace: session.workspace.clone().into(), ..settings.clone() };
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
        for event in &self.events {
            let _ = match &event.kind {
                EventKind::User { text, .. } => {
                    writeln!(out, "\n## User\n\n{text}\n\n## {}", event.agent)
                }
                EventKind::Reply(reply) => match text_of(&reply.blocks).trim() {
                    "" => Ok(()),
                    text => writeln!(out, "\n{text}"),
                },
                EventKind::ToolCall { name, title, .. } => {
                    let ticks = "`".repeat(longest_backtick_run(title) + 1);
                    writeln!(out, "\n**{name}** {ticks} {title} {ticks}")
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
        out
    }
}

/// The fence is longer than any inside the text, so the text cannot close it.
fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("\n{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
