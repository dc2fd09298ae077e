//! The one way that files are changed: show the diff, ask if the policy says so, then all or none.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use blake3::Hash;

use super::document::Document;
use super::gate::Target;
use super::seen::ALL_LINES;
use super::{
    Files, MAX_FILE_BYTES, MAX_FILE_LINES, Recorder, Version, Writing, Written, file_diff, suggest,
};
use crate::agent::{ToolContext, ToolError};
use crate::platform::blocking;
use crate::platform::fs::{self, Draft};
use crate::protocol::text::MASK;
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
                return Err(io::Error::other(too_large()));
            }
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            (&file).read_to_end(&mut bytes)?;
            if !fits(&bytes) {
                return Err(io::Error::other(too_large()));
            }
            Ok(Self { hash: blake3::hash(&bytes), bytes, mode: fs::mode(&metadata) })
        };
        match fs::open(&target.real).and_then(read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            loaded => loaded.map(Some).map_err(|error| target.cannot("change", &error)),
        }
    }
}

fn fits(bytes: &[u8]) -> bool {
    bytes.len() as u64 <= MAX_FILE_BYTES
        && memchr::memchr_iter(b'\n', bytes).count() <= MAX_FILE_LINES
}

pub fn too_large() -> String {
    let size = MAX_FILE_BYTES >> 20;
    format!("the limit is {size} MiB and {MAX_FILE_LINES} lines, before and after. Use shell")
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
    /// The agent wrote all of the new content, so it need not read it.
    pub is_authored: bool,
}

impl Change {
    pub fn new(target: Target, before: Option<Original>, after: Vec<u8>) -> Self {
        let is_authored = before.as_ref().is_none_or(|it| it.bytes.is_empty());
        Self { target, before, after: Some(after), mode: None, is_authored }
    }

    pub fn has_effect(&self) -> bool {
        let before = self.before.as_ref();
        before.map(|it| &it.bytes) != self.after.as_ref()
            || before.zip(self.mode).is_some_and(|(it, mode)| it.mode != mode)
    }

    fn diff(&self) -> FileDiff {
        let old = self.before.as_ref().map_or(&[][..], |it| &it.bytes);
        file_diff(&self.target.name, old, self.after.as_deref().unwrap_or_default())
    }

    fn check_harmless(&self, cx: &ToolContext) -> Result<(), ToolError> {
        if self.after.as_ref().is_some_and(|after| !fits(after)) {
            return Err(unchanged(&self.target, &too_large()));
        }
        let (Some(before), Some(after)) = (&self.before, &self.after) else { return Ok(()) };
        if before.mode & 0o222 == 0 && self.mode.is_none() {
            return Err(unchanged(&self.target, "it is marked read-only"));
        }
        // The model was shown a mask where the file has a key.
        let count = |bytes: &[u8], text: &str| memchr::memmem::find_iter(bytes, text).count();
        let is_lost = |key: &String| count(after, key) < count(&before.bytes, key);
        if count(after, MASK) > count(&before.bytes, MASK) && cx.secrets().iter().any(is_lost) {
            return Err(unchanged(
                &self.target,
                &format!("{MASK} stands for a key that would be lost. Use edit on text without it"),
            ));
        }
        Ok(())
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

    fn written(&self, draft: Option<&Draft>) -> Written<'_> {
        let after = self.after.as_deref().zip(draft);
        Written {
            path: &self.target.real,
            before: self.before.as_ref().map(|it| Version { bytes: &it.bytes, mode: it.mode }),
            after: after.map(|(bytes, draft)| Version { bytes, mode: draft.mode }),
        }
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
        recorder: &Arc<dyn Recorder>,
        cx: &ToolContext,
    ) -> Result<Vec<FileDiff>, ToolError> {
        let context = cx.clone();
        let (diffs, changes) = blocking(move || {
            changes.iter().try_for_each(|change| change.check_harmless(&context))?;
            Ok::<_, ToolError>((changes.iter().map(Change::diff).collect::<Vec<_>>(), changes))
        })
        .await?;
        self.approve(verb, &changes, &diffs, cx).await?;
        for change in &changes {
            // The mode may have become read-only while the question was open.
            self.write_needs_approval(&change.target)?;
            cx.touch(&change.target.real);
        }
        let paths = changes.iter().map(|change| change.target.real.clone()).collect();
        let Some(hold) = cx.cancel.run_until_cancelled(self.sandbox.begin_change(paths)).await
        else {
            return Err(ToolError::interrupted("Interrupted; nothing was changed."));
        };
        let (seen, recorder, turn) = (self.seen.clone(), recorder.clone(), cx.turn.clone());
        blocking(move || {
            let _hold = hold;
            let (mut made, began) = (Vec::new(), jiff::Timestamp::now());
            let applied = draft_all(&changes, &mut made).and_then(|mut drafts| {
                let files =
                    changes.iter().zip(&drafts).map(|(it, draft)| it.written(draft.as_ref()));
                let writing = Writing { files: files.collect(), folders: &made, began };
                recorder
                    .record(&turn, &writing, &mut || replace(&changes, std::mem::take(&mut drafts)))
            });
            applied.inspect_err(|_| {
                made.iter().rev().for_each(|folder| drop(fs::remove_folder(folder)));
            })?;
            for Change { target, before, after, is_authored, .. } in &changes {
                match (before, after.as_deref().map(blake3::hash)) {
                    (_, Some(after)) if *is_authored => seen.record(&target.real, after, ALL_LINES),
                    (Some(before), Some(after)) => {
                        seen.carry_over(&target.real, before.hash, after)
                    }
                    _ => {}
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

/// Every draft is written before any file is replaced, so that a full disk changes nothing.
fn draft_all(changes: &[Change], made: &mut Vec<PathBuf>) -> Result<Vec<Option<Draft>>, ToolError> {
    // Each draft holds two files open, and macOS starts with 256.
    if changes.len() > 50 {
        crate::platform::machine::allow_many_open_files();
    }
    let drafts =
        changes.iter().map(|it| it.draft(made).map_err(|error| it.target.cannot("write", &error)));
    drafts.collect()
}

fn replace(changes: &[Change], drafts: Vec<Option<Draft>>) -> Result<(), ToolError> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_midway_puts_back_what_was_changed() {
        let folder = tempfile::tempdir().unwrap();
        let root = fs::resolve(folder.path()).unwrap();
        let change = |name: &str, after: Option<&str>| {
            let target = Target {
                real: root.join(name),
                name: name.into(),
                kind: None,
                is_link: false,
                needed_approval: false,
            };
            let before = Original::load(&target).unwrap();
            Change { target, before, after: after.map(Into::into), mode: None, is_authored: false }
        };
        std::fs::write(root.join("edited"), "old").unwrap();
        std::fs::write(root.join("deleted"), "old").unwrap();
        // The second deletion finds the file gone, after every check has passed.
        let changes = [
            change("edited", Some("new")),
            change("added", Some("new")),
            change("deleted", None),
            change("deleted", None),
            change("late", Some("new")),
        ];
        let apply = |all: &[Change]| replace(all, draft_all(all, &mut Vec::new()).unwrap());
        let error = apply(&changes).unwrap_err();
        assert!(error.text.starts_with("Cannot change deleted"), "{error}");
        assert_eq!(fs::list(&root).unwrap().len(), 2);
        assert_eq!(
            ["edited", "deleted"].map(|name| std::fs::read(root.join(name)).unwrap()),
            [b"old"; 2]
        );

        let planned = change("edited", Some("new"));
        std::fs::write(root.join("edited"), "saved meanwhile").unwrap();
        assert!(apply(&[planned]).unwrap_err().text.contains("somebody else"));
        assert_eq!(std::fs::read(root.join("edited")).unwrap(), b"saved meanwhile");
    }
}
