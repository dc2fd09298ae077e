//! What outlasts a run, and a crash: the layout, and a draft that was not sent.
//!
//! Each workbench keeps its draft in a file of its own and holds a lock on it, so a file with no lock
//! was left behind. Failing to keep either is not worth interrupting the user for.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::layout::Layout;
use crate::platform::dirs::{create_private, write_private};
use crate::platform::{blocking, random_id};
use crate::runtime::Settings;

/// A change of format takes a new name.
const LAYOUT_FILE: &str = "layout-1.json";

pub fn layout(settings: &Settings) -> Layout {
    let bytes = fs::read(settings.dirs.data.join(LAYOUT_FILE)).ok();
    bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

pub struct Keeper {
    latest: watch::Sender<(String, Layout)>,
    task: JoinHandle<()>,
}

struct Files {
    drafts: PathBuf,
    held: Option<(PathBuf, File)>,
    draft: String,
    layout_file: PathBuf,
    layout: Layout,
}

impl Keeper {
    /// Gives the draft that an earlier run left, if there is one.
    pub fn start(settings: &Settings, layout: Layout) -> (Self, Option<String>) {
        let drafts = settings.dirs.workspace_data(settings.workspace()).join("drafts");
        let left =
            fs::read_dir(&drafts).into_iter().flatten().flatten().find_map(|it| adopt(&it.path()));
        let (held, found) = left.unzip();
        let (draft, layout_file) =
            (found.clone().unwrap_or_default(), settings.dirs.data.join(LAYOUT_FILE));
        let (latest, mut changes) = watch::channel((String::new(), layout.clone()));
        let mut files = Files { drafts, held, draft, layout_file, layout };
        let task = tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                let (draft, layout) = changes.borrow_and_update().clone();
                if (&draft, &layout) != (&files.draft, &files.layout) {
                    files = blocking(move || files.keeping(draft, layout)).await;
                }
            }
        });
        (Self { latest, task }, found)
    }

    pub fn keep(&self, draft: String, layout: Layout) {
        self.latest.send_replace((draft, layout));
    }

    /// Waits until the last of it is written.
    pub async fn finish(self) {
        drop(self.latest);
        let _ = self.task.await;
    }
}

fn adopt(path: &Path) -> Option<((PathBuf, File), String)> {
    let mut file = File::options().read(true).write(true).open(path).ok()?;
    file.try_lock().ok()?;
    let mut draft = String::new();
    file.read_to_string(&mut draft).ok().filter(|bytes| *bytes > 0)?;
    Some(((path.into(), file), draft))
}

impl Files {
    fn keeping(mut self, draft: String, layout: Layout) -> Self {
        if draft != self.draft && self.write_draft(&draft).is_ok() {
            self.draft = draft;
        }
        let write = |json: Vec<u8>| write_private(&self.layout_file, &json).is_ok();
        if layout != self.layout && serde_json::to_vec(&layout).is_ok_and(write) {
            self.layout = layout;
        }
        self
    }

    fn write_draft(&mut self, draft: &str) -> io::Result<()> {
        let (path, mut file) = match self.held.take() {
            Some(held) => held,
            None => {
                create_private(&self.drafts)?;
                let path = self.drafts.join(format!("{}.txt", random_id(10)));
                let file = File::create_new(&path)?;
                file.lock()?;
                (path, file)
            }
        };
        file.rewind()?;
        file.write_all(draft.as_bytes())?;
        file.set_len(draft.len() as u64)?;
        if draft.is_empty() {
            return fs::remove_file(path);
        }
        self.held = Some((path, file));
        Ok(())
    }
}
