//! The `write` tool. It overwrites nothing that the agent has not seen.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Change, Original, unchanged};
use super::document::Document;
use super::gate::Target;
use super::seen::{ALL_LINES, Knowledge};
use super::{Files, Recorder};
use crate::agent::{Caller, Detour, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::blocking;

pub struct Write(pub(super) Files, pub(super) Arc<dyn Recorder>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    content: String,
}

#[async_trait]
impl Tool for Write {
    type Args = Args;

    const NAME: &'static str = "write";
    const DESCRIPTION: &'static str = "Create a file, or replace all of one that you have read.";

    fn title(&self, args: &Args) -> String {
        args.path.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Writes
    }

    async fn detour(&self, Args { path, content }: Args) -> Option<Detour> {
        let is_blind = move |it: &Document, is_news| (is_news && it.text != content).then_some(());
        self.0.peek(&path, is_blind).await.map(|()| super::read::read_first(path))
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let target = self.0.changeable(&args.path, cx).await?;
        let (files, caller, name) = (self.0.clone(), cx.caller, target.name.clone());
        let change = blocking(move || {
            let before = Original::load(&target)?;
            let after = files.whole_content(&target, before.as_ref(), args.content, caller)?;
            Ok(Change::new(target, before, after))
        });
        let change: Change = change.await?;
        let text = match &change.before {
            None => format!("Created {name}"),
            Some(before) if !change.has_effect() => {
                self.0.seen.record(&change.target.real, before.hash, ALL_LINES);
                return Ok(ToolOutput::text(format!("{name} already has this content.")));
            }
            Some(_) => format!("Wrote {name}"),
        };
        let diffs = self.0.commit(Self::NAME, vec![change], &self.1, cx).await?;
        Ok(ToolOutput { text, diffs, ..ToolOutput::default() })
    }
}

impl Files {
    /// The bytes that put `content` in place of all that a file has, if the caller may do that.
    pub(super) fn whole_content(
        &self,
        target: &Target,
        before: Option<&Original>,
        content: String,
        caller: Caller,
    ) -> Result<Vec<u8>, ToolError> {
        let Some(before) = before.filter(|it| !it.bytes.is_empty()) else {
            return Ok(content.into_bytes());
        };
        let document = Document::open(&before.bytes);
        let after = match &document {
            Some(document) => document.overwrite(&content).map_err(|why| unchanged(target, why))?,
            None => content.into_bytes(),
        };
        let obstacle = match self.seen.knowledge(&target.real, before.hash) {
            _ if caller == Caller::User || after == before.bytes => return Ok(after),
            Knowledge::Whole => return Ok(after),
            _ if document.is_none() => {
                "it is a binary file. Delete it first if you mean to replace it".into()
            }
            Knowledge::Unread => {
                "it exists and you have not read it. Read it first, then edit or write".into()
            }
            Knowledge::Stale => {
                "it has changed since you read it. Read it again, then edit or write".into()
            }
            Knowledge::UpTo(line) => {
                format!(
                    "you have read only a part of it. Use edit, or first read on with offset {line}"
                )
            }
        };
        Err(unchanged(target, &obstacle))
    }
}
