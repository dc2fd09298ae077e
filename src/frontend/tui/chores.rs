//! Work on the disk that no session does for the workbench. Each chore is a task of its own.

use std::io::Write;

use anyhow::Context;

use super::theme::{Theme, Themes};
use super::widgets::{Choice, matches};
use crate::platform::store::{SearchHit, SessionSummary};
use crate::platform::{blocking, terminal};
use crate::protocol::text::counted;
use crate::protocol::{Event, surviving};
use crate::runtime::workspace::{self, Repository};
use crate::runtime::{Settings, sessions};

const PREVIEW_MESSAGES: u32 = 12;

#[derive(Debug, Clone, PartialEq)]
pub enum Chore {
    LoadHistory,
    /// Those that match this.
    ListFiles(String),
    ReadRepository,
    FindSessions(String),
    Preview(String),
    /// Reads what a pane has left out of a session.
    Recall {
        id: String,
        pane: &'static str,
        before: u64,
    },
    Rename {
        id: String,
        title: String,
    },
    /// With `from`, only up to that turn, whose prompt becomes the draft.
    Fork {
        id: String,
        from: Option<(u64, String)>,
    },
    Delete(String),
    Export {
        id: String,
        file: String,
    },
    Save {
        text: String,
        file: String,
    },
    Copy(String),
    ListThemes,
    SaveTheme(String),
}

/// A theme and a few words about it, or why it cannot be used.
type Loaded = Result<(Theme, String), String>;

#[derive(Debug)]
pub enum Done {
    /// The workspace's earlier prompts, newest first.
    History(Vec<String>),
    Files(String, Vec<Choice<String>>),
    Repository(Option<Repository>),
    Sessions {
        query: String,
        found: Vec<SearchHit>,
    },
    Preview {
        id: String,
        messages: Vec<Event>,
    },
    Recalled {
        id: String,
        pane: &'static str,
        before: u64,
        events: Vec<Event>,
    },
    Forked {
        id: String,
        draft: Option<String>,
    },
    Themes(Vec<(String, Loaded)>),
    /// The draft, back from the editor.
    Edited(String),
    /// A draft that an earlier run left.
    Recovered(String),
    /// The list of sessions is different now.
    Changed(String),
    Said(String),
    Failed(String),
}

impl Chore {
    pub async fn perform(self, settings: Settings, themes: Themes) -> Done {
        self.attempt(&settings, themes).await.unwrap_or_else(|it| Done::Failed(format!("{it:#}")))
    }

    async fn attempt(self, settings: &Settings, themes: Themes) -> anyhow::Result<Done> {
        Ok(match self {
            Self::LoadHistory => Done::History(sessions::recent_prompts(settings).await?),
            Self::ListFiles(query) => {
                let files = workspace::files(settings, matches(&query)).await?.into_iter();
                let choice = |path: String| Choice::new(path.clone(), &path, "");
                Done::Files(query, blocking(move || files.map(choice).collect()).await)
            }
            Self::ReadRepository => Done::Repository(workspace::repository(settings).await),
            Self::FindSessions(query) => {
                Done::Sessions { found: sessions::find(settings, &query).await?, query }
            }
            Self::Preview(id) => {
                let session = settings.store.session(&id).await?;
                let messages = settings.store.last_messages(&session, PREVIEW_MESSAGES).await?;
                Done::Preview { id, messages }
            }
            Self::Recall { id, pane, before } => {
                let mut events = surviving(settings.store.events(&id).await?);
                events.retain(|event| event.seq < before);
                Done::Recalled { id, pane, before, events }
            }
            Self::Rename { id, title } => Done::Changed(format!(
                "Renamed to: {}",
                sessions::rename(settings, &id, &title).await?
            )),
            Self::Fork { id, from } => {
                let (before, draft) = from.unzip();
                Done::Forked { id: sessions::fork(settings, &id, before).await?, draft }
            }
            Self::Delete(id) => {
                let SessionSummary { title, .. } = sessions::delete(settings, &id).await?;
                Done::Changed(format!("Deleted: {title}"))
            }
            Self::Export { id, file } => {
                let transcript = sessions::transcript(settings, &id).await?;
                write_new(settings, file, blocking(move || transcript.to_markdown(true)).await)
                    .await?
            }
            Self::Save { text, file } => write_new(settings, file, text).await?,
            Self::Copy(text) => Done::Said(blocking(move || copy(&text)).await),
            Self::ListThemes => {
                let load = move || {
                    let load = |name: &str| themes.load(name).map_err(|it| format!("{it:#}"));
                    themes.names().iter().map(|name| (name.clone(), load(name))).collect()
                };
                Done::Themes(blocking(load).await)
            }
            Self::SaveTheme(name) => {
                workspace::save_theme(settings, name.clone()).await?;
                Done::Said(format!("The theme is {name} from now on"))
            }
        })
    }
}

/// The terminal has been asked too, but never says whether it did.
fn copy(text: &str) -> String {
    let lines = counted(text.lines().count(), "line");
    if terminal::copy_to_desktop(text) {
        return format!("Copied {lines}");
    }
    let to = if terminal::copy_to_tmux(text) { "tmux" } else { "the terminal" };
    format!("Sent {lines} to {to} to copy. If nothing arrives: /save FILE")
}

async fn write_new(settings: &Settings, file: String, text: String) -> anyhow::Result<Done> {
    let file = file.trim_matches(['"', '\'']);
    let in_home = file.strip_prefix("~/").zip(settings.dirs.home.as_ref());
    let path =
        in_home.map_or_else(|| settings.workspace().join(file), |(rest, home)| home.join(rest));
    blocking(move || std::fs::File::create_new(path)?.write_all(text.as_bytes()))
        .await
        .with_context(|| format!("cannot write {file}. Name a new file in a folder that exists"))?;
    Ok(Done::Said(format!("Wrote {file}")))
}
