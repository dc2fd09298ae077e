//! From the path that a model wrote to one that the policy lets it use.

use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use super::{Files, suggest};
use crate::agent::{ToolContext, ToolError};
use crate::platform::blocking;
use crate::platform::fs::{self, Kind};
use crate::platform::sandbox::Access;
use crate::protocol::text::one_line;
use crate::protocol::{Grant, Question};

#[derive(Debug, Clone)]
pub struct Target {
    /// Absolute and free of links.
    pub real: PathBuf,
    /// What results call it.
    pub name: String,
    /// `None` if nothing is there.
    pub kind: Option<Kind>,
    /// The path as given names a link, not the file that it leads to.
    pub is_link: bool,
    /// The user had to say yes before it could be read.
    pub needed_approval: bool,
}

impl Target {
    pub fn cannot(&self, verb: &str, error: &io::Error) -> ToolError {
        cannot(verb, &self.name, error)
    }

    pub fn not_a_file(&self) -> ToolError {
        ToolError::failed(match self.kind {
            Some(Kind::Folder) => format!(
                "{} is a folder. Give the path of a file, or use shell to move or delete files.",
                self.name
            ),
            _ => format!("{} is a pipe, socket or device, not a file.", self.name),
        })
    }
}

fn cannot(verb: &str, name: &str, error: &io::Error) -> ToolError {
    let cause = match error.kind() {
        io::ErrorKind::NotADirectory => "a part of the path is a file, not a folder".into(),
        _ => error.to_string(),
    };
    ToolError::failed(format!("Cannot {verb} {}: {cause}.", one_line(name, 200)))
}

/// Relative to the workspace if inside it, and with `/` on every system.
pub fn name_in(workspace: &Path, path: &Path) -> String {
    match path.strip_prefix(workspace).unwrap_or(path).to_string_lossy() {
        name if name.is_empty() => ".".into(),
        name => name.replace(MAIN_SEPARATOR, "/"),
    }
}

fn deny(verb: &str, name: &str, reason: &str) -> ToolError {
    ToolError::refused(format!("Cannot {verb} {name}: {reason}."))
}

impl Files {
    /// Something that exists and may be read.
    pub(super) async fn readable(&self, path: &str, cx: &ToolContext) -> Result<Target, ToolError> {
        let mut target = self.resolve(path).await?;
        self.permit_reading(&mut target, cx).await?;
        if target.kind.is_none() {
            return Err(self.missing(&target, cx).await);
        }
        cx.touch(&target.real);
        Ok(target)
    }

    /// A file that may be read and that no rule forbids changing, or the place for a new one.
    pub(super) async fn changeable(
        &self,
        path: &str,
        cx: &ToolContext,
    ) -> Result<Target, ToolError> {
        let mut target = self.resolve(path).await?;
        self.write_needs_approval(&target)?;
        if path.ends_with(['/', MAIN_SEPARATOR]) && target.kind.is_none() {
            target.kind = Some(Kind::Folder);
        }
        match target.kind {
            None => {}
            Some(Kind::File) => self.permit_reading(&mut target, cx).await?,
            Some(_) => return Err(target.not_a_file()),
        }
        Ok(target)
    }

    /// The reason to ask the user first, if there is one.
    pub(super) fn write_needs_approval(
        &self,
        target: &Target,
    ) -> Result<Option<String>, ToolError> {
        match self.sandbox.write_access(&target.real) {
            Access::Allowed => Ok(None),
            Access::Ask(reason) => Ok(Some(reason)),
            Access::Denied(reason) => Err(deny("change", &target.name, &reason)),
        }
    }

    pub(super) async fn missing(&self, target: &Target, cx: &ToolContext) -> ToolError {
        let (sandbox, target, cancel) = (self.sandbox.clone(), target.clone(), cx.cancel.clone());
        ToolError::failed(blocking(move || suggest::for_missing(&target, sandbox, cancel)).await)
    }

    async fn permit_reading(&self, target: &mut Target, cx: &ToolContext) -> Result<(), ToolError> {
        match self.sandbox.read_access(&target.real) {
            Access::Denied(reason) => Err(deny("read", &target.name, &reason)),
            Access::Ask(reason) if target.kind.is_some() => {
                target.needed_approval = true;
                let grants = vec![Grant::Read(target.real.clone())];
                let action = format!("read {}", target.name);
                cx.ask(Question { action, reason, grants, diffs: Vec::new() }).await
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn resolve(&self, path: &str) -> Result<Target, ToolError> {
        let (workspace, path) = (self.sandbox.workspace().to_owned(), path.to_owned());
        blocking(move || find(&workspace, &path).map_err(|error| cannot("use", &path, &error)))
            .await
    }
}

fn find(workspace: &Path, path: &str) -> io::Result<Target> {
    // Stray blanks around a path are a slip, unless a file really has that name.
    let exact = path == path.trim() || workspace.join(path).exists();
    let path = Path::new(if exact { path } else { path.trim() });
    let given = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => workspace.join(path),
    };
    let real = fs::resolve(&given)?;
    let (name, kind) = (name_in(workspace, &real), fs::kind(&real)?);
    Ok(Target { real, name, kind, is_link: given.is_symlink(), needed_approval: false })
}
