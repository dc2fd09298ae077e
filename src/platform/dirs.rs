//! Where troop keeps its files.

use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;

#[derive(Debug, Clone)]
pub struct Dirs {
    pub config: PathBuf,
    pub data: PathBuf,
    pub cache: PathBuf,
    /// The user's home folder.
    pub home: Option<PathBuf>,
    /// A network that was joined in place of the workspace's own. Absolute, with no links in it.
    pub network: Option<PathBuf>,
    /// Set in a tenant's workspace. The cache is then the tenant's own, and there is no home.
    pub tenant: Option<Tenancy>,
}

#[derive(Debug, Clone)]
pub struct Tenancy {
    /// Holds the tenant's workspace, cache and temp folders. Absolute, with no links in it.
    pub folder: PathBuf,
    pub owners_home: Option<PathBuf>,
    /// More folders of which the tenant sees nothing but its own.
    pub closed: Vec<PathBuf>,
}

impl Dirs {
    /// The system's usual folders, or three below `root` or `TROOP_HOME`. Creates nothing.
    pub fn find(root: Option<PathBuf>) -> anyhow::Result<Self> {
        let home = std::env::home_dir();
        let root = root.or_else(|| std::env::var_os("TROOP_HOME").map(PathBuf::from));
        if let Some(root) = root.filter(|root| !root.as_os_str().is_empty()) {
            let root = std::path::absolute(root).context("TROOP_HOME is not a usable path")?;
            let [config, data, cache] = ["config", "data", "cache"].map(|name| root.join(name));
            return Ok(Self { config, data, cache, home, network: None, tenant: None });
        }
        let usual = directories::ProjectDirs::from("", "", "troop")
            .context("there is no home folder; set TROOP_HOME to a folder for troop's files")?;
        Ok(Self {
            config: usual.config_dir().into(),
            data: usual.data_local_dir().into(),
            cache: usual.cache_dir().into(),
            home,
            network: None,
            tenant: None,
        })
    }

    pub fn tenants(&self) -> PathBuf {
        self.data.join("tenants")
    }

    /// The place of a workspace makes it a tenant's, so no way of opening it can forget that.
    pub fn note_tenancy(&mut self, workspace: &Path) {
        let Ok(all) = dunce::canonicalize(self.tenants()) else { return };
        if let Some(folder) = workspace.ancestors().find(|it| it.parent() == Some(&all)) {
            let owners_cache = std::mem::replace(&mut self.cache, folder.join("cache"));
            // The owner's sessions keep their commands' output in the temp folder.
            let closed = vec![all, owners_cache, std::env::temp_dir()];
            self.tenant =
                Some(Tenancy { folder: folder.into(), owners_home: self.home.take(), closed });
        }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Sockets and locks of the processes that run now.
    pub fn run(&self) -> PathBuf {
        self.data.join("run")
    }

    /// What troop keeps about one workspace, out of that workspace's reach.
    pub fn workspace_data(&self, workspace: &Path) -> PathBuf {
        self.data.join("workspaces").join(workspace_key(workspace))
    }
}

/// A folder name that is readable and stands for one workspace only.
pub fn workspace_key(workspace: &Path) -> String {
    let name = workspace.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
    let hash = blake3::hash(workspace.as_os_str().as_encoded_bytes()).to_hex();
    format!("{name}-{}", &hash[..16])
}

/// Creates a folder and its parents so that only the user can enter the new ones.
pub fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Deletes the files in `folder` that were last written over 30 days ago, as far as it can.
pub fn remove_stale(folder: &Path) {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| is_stale(file)).for_each(|file| drop(std::fs::remove_file(file)));
}

pub fn is_stale(file: &Path) -> bool {
    let written = file.metadata().and_then(|facts| facts.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 30 * 24 * 3600))
}

/// Replaces one of troop's own files whole, readable by the user alone.
pub fn write_private(file: &Path, content: &[u8]) -> io::Result<()> {
    // A config file is often a link into a folder of dotfiles.
    let file = &std::fs::canonicalize(file).unwrap_or_else(|_| file.into());
    let folder = file.parent().unwrap_or(file);
    create_private(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    io::Write::write_all(&mut draft, content)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

/// Replaces a file whole with no wait for the disk, for what a crash of the machine may take.
pub fn publish(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    io::Write::write_all(&mut draft, content)?;
    draft.persist(file)?;
    Ok(())
}

/// Prose that a person wrote, with plain line feeds and no blank ends. `None` if there is no such
/// file; one with more than `max_bytes` is an error.
pub fn read_text(file: &Path, max_bytes: usize) -> io::Result<Option<String>> {
    let Some(facts) = file.metadata().ok().filter(|it| it.is_file()) else { return Ok(None) };
    if facts.len() > max_bytes as u64 {
        return Err(io::Error::other(format!(
            "it is longer than {} KiB. Shorten it",
            max_bytes >> 10
        )));
    }
    Ok(Some(
        encoding_rs::UTF_8.decode(&std::fs::read(file)?).0.replace("\r\n", "\n").trim().to_owned(),
    ))
}

/// A file's text without its byte-order mark, or `None` if there is no such file.
pub fn read_optional(file: &Path) -> anyhow::Result<Option<String>> {
    match std::fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            anyhow::bail!("{} is not UTF-8 text; save it as UTF-8", file.display())
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}
