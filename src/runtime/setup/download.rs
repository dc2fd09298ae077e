//! Downloads that resume and are checked.
//!
//! A file is stored under its checksum, so bytes of two versions are never joined, and it is
//! handed over only once it matches.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::header::{HeaderMap, RANGE};
use reqwest::{RequestBuilder, Response, StatusCode, Url};
use ring::digest;
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{Progress, size};
use crate::platform::dirs::{Dirs, create_private, workspace_key};
use crate::platform::{blocking, machine};
use crate::provider::http;
use crate::provider::ollama::Persistence;

/// A mirror may fetch a large file whole before it sends the first byte.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
/// A smaller file is done before its progress could be read.
const WORTH_SHOWING_BYTES: u64 = 20_000_000;
const BUFFER_BYTES: usize = 1 << 20;

/// Lower-case hexadecimal of the right length, and so safe as a file's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Checksum {
    Sha256(String),
    /// Git's id for the content, which is all that a hub has for a small file.
    GitBlob(String),
}

impl Checksum {
    pub fn sha256(hex: &str) -> Option<Self> {
        checked_hex(hex, 64).map(Self::Sha256)
    }

    pub fn git_blob(hex: &str) -> Option<Self> {
        checked_hex(hex, 40).map(Self::GitBlob)
    }

    fn hex(&self) -> &str {
        let (Self::Sha256(hex) | Self::GitBlob(hex)) = self;
        hex
    }

    /// The file's SHA-256, if the file matches.
    fn verify(&self, path: &Path) -> io::Result<Option<String>> {
        let sha256 = sha256_of(File::open(path)?)?;
        let found = match self {
            Self::Sha256(_) => sha256.clone(),
            Self::GitBlob(_) => {
                let head = format!("blob {}\0", path.metadata()?.len());
                hash(&digest::SHA1_FOR_LEGACY_USE_ONLY, head.as_bytes().chain(File::open(path)?))?
            }
        };
        Ok((found == self.hex()).then_some(sha256))
    }
}

fn checked_hex(hex: &str, digits: usize) -> Option<String> {
    (hex.len() == digits && hex.bytes().all(|it| it.is_ascii_hexdigit()))
        .then(|| hex.to_lowercase())
}

pub fn sha256_of(content: impl Read) -> io::Result<String> {
    hash(&digest::SHA256, content)
}

fn hash(algorithm: &'static digest::Algorithm, mut content: impl Read) -> io::Result<String> {
    let (mut context, mut buffer) = (digest::Context::new(algorithm), vec![0; BUFFER_BYTES]);
    while let count @ 1.. = content.read(&mut buffer)? {
        context.update(&buffer[..count]);
    }
    Ok(context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// `progress` for a transfer of this size, or silence.
pub fn if_large(bytes: u64, progress: &Progress) -> Progress {
    if bytes < WORTH_SHOWING_BYTES { Arc::new(|_, _, _| {}) } else { progress.clone() }
}

pub fn ensure_room(folder: &Path, needed: u64) -> anyhow::Result<()> {
    let free = machine::free_space(folder).unwrap_or(u64::MAX);
    ensure!(
        free >= needed,
        "this needs {} on the disk that holds {}, which has {} free. Free some space, or choose \
         a smaller model",
        size(needed),
        folder.display(),
        size(free)
    );
    Ok(())
}

/// The downloads of one job, which one process at a time may work on.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn claim(dirs: &Dirs, job: &str) -> anyhow::Result<Self> {
        let path = dirs.cache.join("downloads").join(workspace_key(Path::new(job)));
        let lock = create_private(&path).and_then(|()| File::create(path.with_extension("lock")));
        let lock = lock.with_context(|| format!("cannot write in {}", path.display()))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another troop is already getting {job}. Let it finish");
        }
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How much of a file is here already.
    pub fn bytes_of(&self, checksum: &Checksum) -> u64 {
        self.path.join(checksum.hex()).metadata().map_or(0, |file| file.len())
    }

    pub async fn remove(self) {
        // What stays behind is only cache.
        let _ = blocking(move || fs::remove_dir_all(&self.path)).await;
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{host} answered {status}")]
    Refused { host: String, status: StatusCode, headers: Box<HeaderMap> },
    #[error(
        "cannot download from {host} ({cause}). Check the connection; running this again resumes"
    )]
    Lost { host: String, cause: String },
}

impl FetchError {
    fn may_pass(&self) -> bool {
        match self {
            Self::Refused { status, .. } => status.is_server_error() || status.as_u16() == 429,
            Self::Lost { .. } => true,
        }
    }
}

/// A site to download from. The token does not follow a redirect to another host.
pub struct Source {
    base: Url,
    client: reqwest::Client,
    token: Option<String>,
}

impl Source {
    /// The environment's `variable` may name a mirror to use in place of `usual`.
    pub fn new(variable: &str, usual: &str, token: Option<String>) -> anyhow::Result<Self> {
        let base = std::env::var(variable).ok().filter(|value| !value.trim().is_empty());
        let base = Url::parse(base.as_deref().unwrap_or(usual)).ok();
        let base = base.filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.with_context(|| format!("{variable} must be a URL, such as {usual}"))?;
        let client = http::build(http::client_builder(&base)?.read_timeout(LONGEST_SILENCE))?;
        Ok(Self { base, client, token })
    }

    pub fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub async fn get(&self, url: Url) -> Result<Response, FetchError> {
        let mut persistence = Persistence::default();
        loop {
            match self.send(self.request(url.clone())).await {
                Err(error) if error.may_pass() && persistence.goes_on(0).await => {}
                answer => return answer,
            }
        }
    }

    /// Gives the file and its SHA-256. `bytes` is its size, if that is known.
    pub async fn download(
        &self,
        url: Url,
        bytes: Option<u64>,
        checksum: &Checksum,
        folder: &Folder,
        progress: &Progress,
    ) -> anyhow::Result<(PathBuf, String)> {
        let path = folder.path.join(checksum.hex());
        let name = url.path().rsplit('/').next().unwrap_or_default();
        let progress = if_large(bytes.unwrap_or(u64::MAX), progress);
        let mut persistence = Persistence::default();
        while !(path.exists() && bytes.is_some_and(|bytes| folder.bytes_of(checksum) >= bytes)) {
            let report = |done, total| progress(name, done, total);
            let Err(error) = self.append(url.clone(), &path, bytes, report).await else { break };
            if !error.downcast_ref().is_some_and(FetchError::may_pass)
                || !persistence.goes_on(folder.bytes_of(checksum)).await
            {
                return Err(error);
            }
        }
        progress(&format!("checking {name}"), 0, 0);
        let (file, checksum) = (path.clone(), checksum.clone());
        if let Some(sha256) = blocking(move || checksum.verify(&file)).await? {
            return Ok((path, sha256));
        }
        fs::remove_file(&path)?;
        bail!("{name} does not match its checksum, so it was thrown away. Run this again")
    }

    /// One try at the rest of the file.
    async fn append(
        &self,
        url: Url,
        path: &Path,
        bytes: Option<u64>,
        report: impl Fn(u64, u64),
    ) -> anyhow::Result<()> {
        let unwritable =
            || format!("cannot write {}. Check that its disk has room", path.display());
        let file = tokio::fs::File::options().create(true).append(true).open(path).await;
        let file = file.with_context(unwritable)?;
        let mut done = file.metadata().await?.len();
        let mut request = self.request(url);
        if done > 0 {
            request = request.header(RANGE, format!("bytes={done}-"));
        }
        let mut response = match self.send(request).await {
            Err(FetchError::Refused { status: StatusCode::RANGE_NOT_SATISFIABLE, .. }) => {
                return Ok(());
            }
            answer => answer?,
        };
        if done > 0 && response.status() != StatusCode::PARTIAL_CONTENT {
            File::create(path).with_context(unwritable)?;
            done = 0;
        }
        let total = bytes.or(response.content_length().map(|rest| rest.saturating_add(done)));
        ensure_room(path, total.unwrap_or(0).saturating_sub(done))?;

        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
        let ending = loop {
            report(done, total.unwrap_or(0));
            match response.chunk().await {
                // More than was promised fails the checksum, and need not fill the disk first.
                Ok(Some(_)) if total.is_some_and(|total| done > total) => break Ok(()),
                Ok(Some(chunk)) => {
                    file.write_all(&chunk).await.with_context(unwritable)?;
                    done += chunk.len() as u64;
                }
                Ok(None) if total.is_none_or(|total| done >= total) => break Ok(()),
                Ok(None) => break Err(self.lost("the file ended early".into())),
                Err(error) => break Err(self.lost(http::root_cause(&error))),
            }
        };
        file.flush().await.with_context(unwritable)?;
        Ok(ending?)
    }

    fn request(&self, url: Url) -> RequestBuilder {
        let token = self.token.as_ref().filter(|_| url.origin() == self.base.origin());
        token.into_iter().fold(self.client.get(url), RequestBuilder::bearer_auth)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, FetchError> {
        let response = request.send().await.map_err(|error| self.lost(http::root_cause(&error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(FetchError::Refused {
            host: self.host(),
            status,
            headers: response.headers().clone().into(),
        })
    }

    fn lost(&self, cause: String) -> FetchError {
        FetchError::Lost { host: self.host(), cause }
    }

    fn host(&self) -> String {
        self.base.host_str().unwrap_or_default().into()
    }
}
