//! What outlasts a run, and a crash: the layout, and the prompt and letters that were not sent.
//!
//! Each workbench keeps each in a file of its own and holds a lock on it, so a file with no lock
//! was left behind. Failing to keep one is not worth interrupting the user for.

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

/// The composer's text, and that of the Mail pane's drafts.
pub type Drafts = [String; 2];
const DRAFT_FOLDERS: [&str; 2] = ["drafts", "letters"];

pub struct Keeper {
    latest: watch::Sender<(Drafts, Layout)>,
    task: JoinHandle<()>,
}

struct Files {
    drafts: [DraftFile; 2],
    layout_file: PathBuf,
    layout: Layout,
}

struct DraftFile {
    folder: PathBuf,
    held: Option<(PathBuf, File)>,
    text: String,
}

impl Keeper {
    /// Gives the drafts that an earlier run left, which may be empty.
    pub fn start(settings: &Settings, layout: Layout) -> (Self, Drafts) {
        let data = settings.dirs.workspace_data(settings.workspace());
        let drafts = DRAFT_FOLDERS.map(|folder| DraftFile::left_in(data.join(folder)));
        let found = drafts.each_ref().map(|draft| draft.text.clone());
        let (latest, mut changes) = watch::channel((Drafts::default(), layout.clone()));
        let mut files = Files { drafts, layout_file: settings.dirs.data.join(LAYOUT_FILE), layout };
        let task = tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                let (drafts, layout) = changes.borrow_and_update().clone();
                if layout != files.layout || !files.drafts.iter().map(|it| &it.text).eq(&drafts) {
                    files = blocking(move || files.keeping(drafts, layout)).await;
                }
            }
        });
        (Self { latest, task }, found)
    }

    pub fn keep(&self, drafts: Drafts, layout: Layout) {
        self.latest.send_replace((drafts, layout));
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
    fn keeping(mut self, drafts: Drafts, layout: Layout) -> Self {
        for (file, text) in self.drafts.iter_mut().zip(drafts) {
            if text != file.text && file.write(&text).is_ok() {
                file.text = text;
            }
        }
        let write = |json: Vec<u8>| write_private(&self.layout_file, &json).is_ok();
        if layout != self.layout && serde_json::to_vec(&layout).is_ok_and(write) {
            self.layout = layout;
        }
        self
    }
}

impl DraftFile {
    fn left_in(folder: PathBuf) -> Self {
        let mut files = fs::read_dir(&folder).into_iter().flatten().flatten();
        let (held, text) = files.find_map(|it| adopt(&it.path())).unzip();
        Self { folder, held, text: text.unwrap_or_default() }
    }

    fn write(&mut self, draft: &str) -> io::Result<()> {
        let (path, mut file) = match self.held.take() {
            Some(held) => held,
            None => {
                create_private(&self.folder)?;
                let path = self.folder.join(format!("{}.txt", random_id(10)));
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
