//! A session's folder in the system's temp folder. A session that is killed cannot remove it, so
//! each keeps a locked note of it, and the next one removes those whose note is no longer locked.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::platform::dirs::{Dirs, create_private};
use crate::platform::fs::tree::path_from_bytes;

pub struct SessionFolder {
    folder: PathBuf,
    note: PathBuf,
    /// `None` if the note could not be written, which must not stop a command.
    _lock: Option<File>,
}

impl SessionFolder {
    pub fn claim(folder: &Path, dirs: &Dirs) -> Self {
        let notes = dirs.data.join("temp");
        for note in fs::read_dir(&notes).into_iter().flatten().flatten() {
            let _ = clear_if_abandoned(&note.path());
        }
        let note = notes.join(folder.file_name().unwrap_or_default());
        let write = || {
            create_private(&notes)?;
            let mut file = File::create(&note)?;
            // Locked first: a note that names no folder yet is left alone.
            file.lock()?;
            file.write_all(folder.as_os_str().as_encoded_bytes()).map(|()| file)
        };
        Self { _lock: write().ok(), folder: folder.into(), note }
    }
}

impl Drop for SessionFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
        let _ = fs::remove_file(&self.note);
    }
}

fn clear_if_abandoned(note: &Path) -> io::Result<()> {
    let (mut file, mut named) = (File::open(note)?, Vec::new());
    file.try_lock()?;
    file.read_to_end(&mut named)?;
    let folder = path_from_bytes(&named);
    if folder.file_name() == note.file_name() {
        let _ = fs::remove_dir_all(folder);
        fs::remove_file(note)?;
    }
    Ok(())
}
