//! The `apply_patch` tool. The whole patch is worked out in memory before any file changes.

mod apply;
mod hunk;
mod parse;
mod places;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Change, Original, open_text, unchanged};
use super::edit::Evidence;
use super::gate::Target;
use super::seen::Knowledge;
use super::{Files, Recorder};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;
use crate::protocol::order::Order;
use hunk::Hunk;
use parse::{Action, Section};

/// The most that the files of one patch may hold together, since all are in memory at once.
const MAX_TOTAL_BYTES: usize = 256 << 20;

pub struct ApplyPatch(pub(super) Files, pub(super) Arc<dyn Recorder>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    patch: String,
}

#[async_trait]
impl Tool for ApplyPatch {
    type Args = Args;

    const NAME: &'static str = "apply_patch";
    const DESCRIPTION: &'static str = "Add, change, move and delete files with a unified diff or \
        a \"*** Begin Patch\" block. Changes all files or none.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        let sections = parse::parse(&args.patch).unwrap_or_default();
        sections.into_iter().map(|section| section.path).collect::<Vec<_>>().join(", ")
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Writes
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let outcome = self.plan(args.patch, cx).await.map_err(|mut error| {
            error.text.insert_str(0, "No file was changed. ");
            error
        });
        let Plan { mut changes, report } = outcome?;
        changes.retain(Change::has_effect);
        if changes.is_empty() {
            return Err(ToolError::failed("The patch changes nothing."));
        }
        // Deletions last, so that a move that is cut short leaves two copies rather than none.
        changes.order_by_key(|change| change.after.is_none());
        let diffs = self.0.commit("patch", changes, &self.1, cx).await?;
        Ok(ToolOutput { text: report.join("\n"), diffs, ..ToolOutput::default() })
    }
}

impl ApplyPatch {
    async fn plan(&self, patch: String, cx: &ToolContext) -> Result<Plan, ToolError> {
        let mut plan = Plan::default();
        for section in blocking(move || parse::parse(&patch)).await.map_err(ToolError::failed)? {
            let target = self.0.changeable(&section.path, cx).await?;
            let destination = match &section.action {
                Action::Move(to) => Some(self.0.changeable(to, cx).await?),
                _ => None,
            };
            let is_planned = plan.changes.iter().any(|it| it.target.real == target.real);
            if target.kind.is_none() && !is_planned && !section.can_create() {
                return Err(self.0.missing(&target, cx).await);
            }
            let (files, cx) = (self.0.clone(), cx.clone());
            plan = blocking(move || plan.with(&section, target, destination, &files, &cx)).await?;
        }
        Ok(plan)
    }
}

#[derive(Default)]
struct Plan {
    /// One for each file, however many sections name it.
    changes: Vec<Change>,
    report: Vec<String>,
}

impl Plan {
    fn with(
        mut self,
        section: &Section,
        target: Target,
        destination: Option<Target>,
        files: &Files,
        cx: &ToolContext,
    ) -> Result<Self, ToolError> {
        let destination = destination.filter(|it| it.real != target.real);
        if target.is_link && (destination.is_some() || section.action == Action::Delete) {
            return Err(ToolError::failed(format!(
                "{} is a link; move or delete it with shell.",
                section.path
            )));
        }
        let change = self.change_for(target)?;
        let name = change.target.name.clone();
        let verb = match (&section.action, &change.after) {
            (Action::Delete, _) => "Deleted",
            (_, None) => "Created",
            _ => "Edited",
        };
        revise(change, section, files, cx)?;
        let Some(destination) = destination else {
            self.report.push(format!("{verb} {name}"));
            return Ok(self);
        };
        let moved = (change.after.take(), change.mode.or(change.before.as_ref().map(|it| it.mode)));
        let arrival = self.change_for(destination)?;
        if arrival.after.is_some() {
            return Err(ToolError::failed(format!(
                "Cannot move {name}: {} exists.",
                arrival.target.name
            )));
        }
        (arrival.after, arrival.mode) = moved;
        let line = format!("Moved {name} to {}", arrival.target.name);
        self.report.push(line);
        Ok(self)
    }

    /// The file's change so far, which at first leaves it as it is.
    fn change_for(&mut self, target: Target) -> Result<&mut Change, ToolError> {
        let known = self.changes.iter().position(|it| it.target.real == target.real);
        let at = known.unwrap_or(self.changes.len());
        if known.is_none() {
            let before = Original::load(&target)?;
            let all = self.changes.iter().flat_map(|it| &it.before).chain(&before);
            if all.map(|it| it.bytes.len()).sum::<usize>() > MAX_TOTAL_BYTES {
                return Err(ToolError::failed(
                    "The files have over 256 MiB together; split the patch.",
                ));
            }
            let after = before.as_ref().map(|it| it.bytes.clone());
            self.changes.push(Change { target, before, after, mode: None, is_authored: false });
        }
        Ok(&mut self.changes[at])
    }
}

fn revise(
    change: &mut Change,
    section: &Section,
    files: &Files,
    cx: &ToolContext,
) -> Result<(), ToolError> {
    let (target, before) = (&change.target, change.before.as_ref());
    let is_stale =
        before.is_some_and(|it| files.seen.knowledge(&target.real, it.hash) == Knowledge::Stale);
    change.after = match (&section.action, &change.after) {
        (_, None) if section.can_create() => {
            change.is_authored = true;
            Some(section.added_text().into_bytes())
        }
        (_, None) => return Err(unchanged(target, "the patch has already removed it")),
        (Action::Add, Some(_)) => {
            Some(files.whole_content(target, before, section.added_text(), cx.caller)?)
        }
        (Action::Delete, _) if is_stale => {
            return Err(unchanged(target, "it has changed since you read it. Read it again first"));
        }
        (action, Some(bytes)) => {
            let patched = patched(change, bytes, &section.hunks, files, cx)?;
            (*action != Action::Delete).then_some(patched)
        }
    };
    if let Some(executable) = section.executable {
        let mode = change.before.as_ref().map_or(0o644, |it| it.mode) & !0o111;
        let wanted = if executable { mode | (mode & 0o444) >> 2 } else { mode };
        change.mode = (executable || change.before.is_some()).then_some(wanted);
    }
    Ok(())
}

fn patched(
    change: &Change,
    bytes: &[u8],
    hunks: &[Hunk],
    files: &Files,
    cx: &ToolContext,
) -> Result<Vec<u8>, ToolError> {
    if hunks.is_empty() {
        return Ok(bytes.to_vec());
    }
    let target = &change.target;
    let document = open_text(target, bytes)?;
    let text = apply::apply(&document.text, hunks).map_err(|failure| {
        let mut text = format!("Hunk {} for {} {}.", failure.hunk + 1, target.name, failure.cause);
        if let Some(original) = &change.before {
            let evidence = Evidence {
                target,
                original,
                document: &document,
                sought: failure.sought.as_deref(),
            };
            text += &files.show(&evidence, cx.budget.saturating_sub(text.len()), cx);
        }
        ToolError::failed(text)
    })?;
    document.save(&text).map_err(|why| unchanged(target, why))
}
