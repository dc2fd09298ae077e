//! The one way that files are changed: show the diff, ask if the policy says so, then all or none.

use std::io::{self, Read};
use std::path::PathBuf;

use blake3::Hash;

use super::document::Document;
use super::gate::Target;
use super::seen::ALL_LINES;
use super::{Files, MAX_FILE_BYTES, file_diff, suggest};
use crate::agent::{ToolContext, ToolError};
use crate::platform::blocking;
use crate::platform::fs::{self, Draft};
use crate::protocol::{FileDiff, Grant, Question, ToolStatus};

/// A file as it was when a change was worked out.
pub struct Original {
    pub bytes: Vec<u8>,
    pub hash: Hash,
    pub mode: u32,
}

impl Original {
    /// `None` if there is no such file.
    pub fn load(target: &Target) -> Result<Option<Self>, ToolError> {
        let read = |file: std::fs::File| {
            let metadata = file.metadata()?;
            if metadata.len() > MAX_FILE_BYTES {
                let limit = MAX_FILE_BYTES >> 20;
                return Err(io::Error::other(format!("it is larger than {limit} MB; use shell")));
            }
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            (&file).read_to_end(&mut bytes)?;
            Ok(Self { hash: blake3::hash(&bytes), bytes, mode: fs::mode(&metadata) })
        };
        match fs::open(&target.real).and_then(read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            loaded => loaded.map(Some).map_err(|error| target.cannot("change", &error)),
        }
    }
}

pub fn open_text(target: &Target, bytes: &[u8]) -> Result<Document, ToolError> {
    Document::open(bytes).ok_or_else(|| unchanged(target, "it is not a text file. Use shell"))
}

pub fn unchanged(target: &Target, reason: &str) -> ToolError {
    ToolError::failed(format!("{} was not changed: {reason}.", target.name))
}

pub struct Change {
    pub target: Target,
    pub before: Option<Original>,
    /// `None` deletes the file.
    pub after: Option<Vec<u8>>,
    /// `None` keeps the mode.
    pub mode: Option<u32>,
}

impl Change {
    pub fn new(target: Target, before: Option<Original>, after: Vec<u8>) -> Self {
        Self { target, before, after: Some(after), mode: None }
    }

    fn diff(&self) -> FileDiff {
        let old = self.before.as_ref().map_or(&[][..], |it| &it.bytes);
        file_diff(&self.target.name, old, self.after.as_deref().unwrap_or_default())
    }

    fn check_unchanged(&self) -> Result<(), ToolError> {
        let hash = |original: Option<&Original>| original.map(|it| it.hash);
        if hash(Original::load(&self.target)?.as_ref()) == hash(self.before.as_ref()) {
            return Ok(());
        }
        Err(unchanged(&self.target, "somebody else has just changed it. Read it again first"))
    }

    fn draft(&self, made: &mut Vec<PathBuf>) -> io::Result<Option<Draft>> {
        let Some(after) = &self.after else { return Ok(None) };
        if let Some(folder) = self.target.real.parent().filter(|_| self.before.is_none()) {
            made.extend(fs::create_folders(folder)?);
        }
        Draft::new(&self.target.real, &after[..], self.mode).map(Some)
    }

    fn take_back(&self) -> io::Result<()> {
        match &self.before {
            Some(before) => fs::replace(&self.target.real, &before.bytes[..], Some(before.mode)),
            None => fs::remove_file(&self.target.real),
        }
    }
}

impl Files {
    /// `verb` names the action in the question to the user.
    pub(super) async fn commit(
        &self,
        verb: &str,
        changes: Vec<Change>,
        cx: &ToolContext,
    ) -> Result<Vec<FileDiff>, ToolError> {
        let is_locked = |it: &&Change| {
            it.after.is_some() && it.before.as_ref().is_some_and(|it| it.mode & 0o222 == 0)
        };
        if let Some(change) = changes.iter().find(is_locked) {
            return Err(unchanged(&change.target, "it is marked read-only"));
        }
        let (diffs, changes) =
            blocking(|| (changes.iter().map(Change::diff).collect::<Vec<_>>(), changes)).await;
        self.approve(verb, &changes, &diffs, cx).await?;
        for change in &changes {
            // The mode may have become read-only while the question was open.
            self.write_needs_approval(&change.target)?;
            cx.touch(&change.target.real);
        }
        if cx.cancel.is_cancelled() {
            return Err(ToolError::interrupted("Interrupted; nothing was changed."));
        }
        let seen = self.seen.clone();
        blocking(move || {
            let mut made = Vec::new();
            apply(&changes, &mut made).inspect_err(|_| {
                made.iter().rev().for_each(|folder| drop(fs::remove_folder(folder)));
            })?;
            for Change { target, before, after, .. } in &changes {
                match (before, after.as_deref().map(blake3::hash)) {
                    (Some(before), Some(after)) if !before.bytes.is_empty() => {
                        seen.carry_over(&target.real, before.hash, after);
                    }
                    (_, Some(after)) => seen.record(&target.real, after, ALL_LINES),
                    (_, None) => {}
                }
            }
            Ok(diffs)
        })
        .await
    }

    async fn approve(
        &self,
        verb: &str,
        changes: &[Change],
        diffs: &[FileDiff],
        cx: &ToolContext,
    ) -> Result<(), ToolError> {
        let (mut crossing, mut reasons) = (Vec::new(), Vec::new());
        for Change { target, .. } in changes {
            if let Some(reason) = self.write_needs_approval(target)? {
                crossing.push(target);
                reasons.extend((!reasons.contains(&reason)).then_some(reason));
            }
        }
        let Some(first) = crossing.first() else { return Ok(()) };
        let names: Vec<_> = crossing.iter().map(|target| target.name.as_str()).collect();
        let question = Question {
            action: format!("{verb} {}", names.join(", ")),
            reason: reasons.join("; "),
            grants: crossing.iter().map(|target| Grant::Write(target.real.clone())).collect(),
            diffs: diffs.to_vec(),
        };
        let Err(mut error) = cx.ask(question).await else { return Ok(()) };
        if error.status == ToolStatus::Refused {
            error.text += &suggest::for_outside(first, self.sandbox.workspace());
        }
        Err(error)
    }
}

/// Writes every draft before it replaces any file, so that a full disk changes nothing.
fn apply(changes: &[Change], made: &mut Vec<PathBuf>) -> Result<(), ToolError> {
    let drafts =
        changes.iter().map(|it| it.draft(made).map_err(|error| it.target.cannot("write", &error)));
    let drafts = drafts.collect::<Result<Vec<_>, _>>()?;
    changes.iter().try_for_each(Change::check_unchanged)?;
    for (done, (change, draft)) in changes.iter().zip(drafts).enumerate() {
        let outcome = draft.map_or_else(|| fs::remove_file(&change.target.real), Draft::commit);
        let Err(cause) = outcome else { continue };
        let mut error = change.target.cannot("change", &cause);
        for change in changes[..done].iter().rev() {
            if let Err(cause) = change.take_back() {
                error.text += &format!(" {}", change.target.cannot("put back", &cause));
            }
        }
        return Err(error);
    }
    Ok(())
}
