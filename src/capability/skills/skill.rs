//! What is remembered of one skill or command file. Its instructions are read when they are used.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;

use super::document::{self, Document};
use super::invocation::first_number;
use super::shelf::{Form, Found, Origin, Shelf};
use crate::protocol::text::one_line;

/// The specification allows 1,024, and published skills go somewhat past that.
const MAX_DESCRIPTION_CHARS: usize = 2_048;

#[derive(Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub kind: Form,
    pub source: Origin,
    /// The model may list and load it, and a prompt may select it.
    #[serde(skip)]
    pub(super) for_model: bool,
    /// It is offered after `/`.
    #[serde(skip)]
    pub(super) for_user: bool,
    /// The `$N` of its first argument. With none, `$1` is part of a script or a price.
    #[serde(skip)]
    pub(super) first_number: Option<usize>,
    #[serde(skip)]
    pub(super) place: Place,
}

pub(super) enum Place {
    Disk { file: PathBuf, folder: PathBuf, shelf: Arc<Shelf> },
    BuiltIn { text: &'static str, openings: &'static [&'static str] },
}

impl Skill {
    pub(super) fn read(found: &Found, shelf: &Arc<Shelf>) -> anyhow::Result<Self> {
        let (file, folder) = (found.file.clone(), found.folder.clone());
        let place = Place::Disk { file, folder, shelf: shelf.clone() };
        Self::new(&document::read(&found.file)?, &found.title, place)
    }

    pub(super) fn new(text: &str, title: &str, place: Place) -> anyhow::Result<Self> {
        let (kind, source) = match &place {
            Place::Disk { shelf, .. } => (shelf.form, shelf.origin),
            Place::BuiltIn { .. } => (Form::Skill, Origin::BuiltIn),
        };
        let document = Document::parse(text)?;
        let is_command = kind == Form::Command;
        let title = document.field("name").filter(|_| !is_command).unwrap_or(title);
        let description = match document.field("description") {
            Some(description) => description,
            None if is_command => {
                document.body.lines().next().context("it is empty")?.trim_start_matches('#')
            }
            None => anyhow::bail!(
                "it has no description. Start it with the lines `---`, `description: ...`, `---`"
            ),
        };
        Ok(Self {
            name: document::name_from(title)?,
            description: one_line(description, MAX_DESCRIPTION_CHARS),
            kind,
            source,
            for_model: !is_command && document.flag("disable-model-invocation") != Some(true),
            for_user: document.flag("user-invocable") != Some(false),
            first_number: (is_command || document.has("argument-hint"))
                .then(|| first_number(document.body)),
            place,
        })
    }

    pub fn instructions(&self) -> anyhow::Result<String> {
        let body = |text: &str| Ok(Document::parse(text)?.body.to_owned());
        match &self.place {
            Place::Disk { file, .. } => document::read(file)
                .and_then(|text| body(&text))
                .with_context(|| format!("cannot read {}", file.display())),
            Place::BuiltIn { text, .. } => body(text),
        }
    }

    /// `None` for a built-in skill.
    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::Disk { file, .. } => Some(file),
            Place::BuiltIn { .. } => None,
        }
    }

    /// A shorter or older name: a skill's folder, or a command's file without its subfolders.
    pub(super) fn alias(&self) -> Option<String> {
        let Place::Disk { folder, .. } = &self.place else { return None };
        match self.kind {
            Form::Skill => document::name_from(&folder.file_name()?.to_string_lossy()).ok(),
            Form::Command => Some(self.name.rsplit_once(':')?.1.into()),
        }
    }
}

/// Windows allows no colon in a folder's name.
pub(super) fn folder_name(name: &str) -> String {
    name.replace(':', "-")
}
