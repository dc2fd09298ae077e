//! The `memory` tool: the agent's pad, daily notes, identity and names, and the two global files.

use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Memory;
use super::shelf::Page;
use crate::agent::{Caller, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::{blocking, lock};
use crate::protocol::Question;
use crate::protocol::text::{clip_middle, one_line};

const NAME_CHARS: usize = 64;

pub struct MemoryTool(pub Arc<Memory>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Read,
    Append,
    Replace,
}

/// The covenant is not among these, so no call can name it.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum File {
    Pad,
    Daily,
    Identity,
    Name,
    Nickname,
    Soul,
    User,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    file: File,
    content: Option<String>,
}

impl File {
    fn page(self) -> Page {
        match self {
            Self::Pad => Page::Pad,
            Self::Daily => Page::today(),
            Self::Identity => Page::Identity,
            Self::Name => Page::Name,
            Self::Nickname => Page::Nickname,
            Self::Soul => Page::Soul,
            Self::User => Page::User,
        }
    }
}

#[async_trait]
impl Tool for MemoryTool {
    type Args = Args;

    const NAME: &'static str = "memory";
    const DESCRIPTION: &'static str = "Your own files. pad: working notes that survive a molt. \
        daily: today's log. identity: your role here. name: can be set once. nickname. soul (your \
        personality) and user (facts about the user) hold in every project, so a change asks first.";
    const BRIEF: Option<&'static str> = Some("your notes");

    fn title(&self, args: &Args) -> String {
        format!("{:?} {:?}", args.action, args.file).to_lowercase()
    }

    fn effect(&self, args: &Args) -> Effect {
        if args.action == Action::Read { Effect::Reads } else { Effect::Remembers }
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (memory, page) = (self.0.clone(), args.file.page());
        if page == Page::Pad && cx.session.is_empty() {
            return Err(ToolError::failed("A pad belongs to a session, and this call is in none."));
        }
        if args.action == Action::Read {
            let budget = cx.budget;
            return Ok(ToolOutput::text(
                blocking(move || memory.read_for_model(page, budget))
                    .await
                    .map_err(ToolError::explain)?,
            ));
        }
        let content =
            args.content.ok_or_else(|| ToolError::failed("Give the text as `content`."))?;
        if memory.shelf.is_global(&page) {
            let verb = if args.action == Action::Append { "add to" } else { "replace" };
            let action = format!("{verb} {}:\n{content}", memory.shelf.path(&page).display());
            let reason = "this file is part of the prompt in every project".into();
            cx.ask(Question { action, reason, ..Question::default() }).await?;
        } else if page != Page::Pad {
            memory.permit_change(format!("change {page}:\n{content}"), cx).await?;
        }
        let (done, must_have_seen) = (format!("Saved {page}"), cx.caller != Caller::User);
        blocking(move || memory.write_for_model(page, args.action, &content, must_have_seen))
            .await
            .map_err(ToolError::explain)?;
        Ok(ToolOutput::text(done))
    }
}

impl Memory {
    fn read_for_model(&self, page: Page, budget: usize) -> anyhow::Result<String> {
        let text = self.shelf.read(&page)?;
        let shown = if text.is_empty() {
            "It is empty.".into()
        } else {
            clip_middle(&text, budget).into_owned()
        };
        if text.len() <= budget {
            lock(&self.seen).insert(page, text);
        }
        Ok(shown)
    }

    fn write_for_model(
        &self,
        page: Page,
        action: Action,
        content: &str,
        must_have_seen: bool,
    ) -> anyhow::Result<()> {
        let mut known = lock(&self.seen).get(&page).cloned().unwrap_or_default();
        self.shelf.change(&page, |now| {
            ensure!(
                page != Page::Name || now.is_empty(),
                "your true name is {now}, for good. You can change your nickname"
            );
            let (is_name, is_known) =
                (matches!(page, Page::Name | Page::Nickname), now == known || now.is_empty());
            let after = match action {
                _ if is_name => one_line(content, NAME_CHARS),
                Action::Append => format!("{now}\n{}", content.trim()),
                _ => {
                    ensure!(
                        is_known || !must_have_seen,
                        "{page} has text that you have not seen. Read it first, or append"
                    );
                    content.to_owned()
                }
            };
            if is_known {
                known = after.trim().to_owned();
            }
            Ok(after)
        })?;
        lock(&self.seen).insert(page, known);
        Ok(())
    }
}
