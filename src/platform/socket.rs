//! Streams between the user's own processes: Unix sockets in a private folder, or named pipes.

use std::io;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncRead, AsyncWrite};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// Its file exists for as long as it does, on every system.
pub struct Listener {
    path: PathBuf,
    #[cfg(unix)]
    socket: tokio::net::UnixListener,
    #[cfg(windows)]
    pipe: tokio::net::windows::named_pipe::NamedPipeServer,
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// A socket's address holds about 100 bytes, so on Linux it goes by way of its open folder.
#[cfg(unix)]
fn with_short_path<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    use std::os::fd::AsRawFd;

    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if cfg!(target_os = "linux") && path.as_os_str().len() > 100 => {
            let folder = std::fs::File::open(folder)?;
            open(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
        }
        _ => open(path),
    }
}

#[cfg(unix)]
impl Listener {
    /// The caller must have the sole right to `path`: what is there is replaced.
    pub fn bind(path: &Path) -> io::Result<Self> {
        super::dirs::create_private(path.parent().unwrap_or(path))?;
        let _ = std::fs::remove_file(path);
        let socket = with_short_path(path, |path| tokio::net::UnixListener::bind(path))?;
        Ok(Self { path: path.into(), socket })
    }

    /// Safe to cancel.
    pub async fn accept(&mut self) -> io::Result<Stream> {
        loop {
            let (stream, _) = self.socket.accept().await?;
            if stream.peer_cred().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw()) {
                return Ok(Box::new(stream));
            }
        }
    }
}

#[cfg(unix)]
pub fn connect(path: &Path) -> io::Result<Stream> {
    let stream = with_short_path(path, |path| std::os::unix::net::UnixStream::connect(path))?;
    stream.set_nonblocking(true)?;
    Ok(Box::new(tokio::net::UnixStream::from_std(stream)?))
}

/// The name is random and is kept in the private file, so no other user can take it first.
#[cfg(windows)]
impl Listener {
    /// The caller must have the sole right to `path`: what is there is replaced.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let name = format!(r"\\.\pipe\troop-{}", super::random_id(24));
        let mut options = tokio::net::windows::named_pipe::ServerOptions::new();
        let pipe = options.first_pipe_instance(true).create(&name)?;
        super::dirs::write_private(path, name.as_bytes())?;
        Ok(Self { path: path.into(), pipe })
    }

    /// Safe to cancel.
    pub async fn accept(&mut self) -> io::Result<Stream> {
        self.pipe.connect().await?;
        let name = std::fs::read_to_string(&self.path)?;
        let next = tokio::net::windows::named_pipe::ServerOptions::new().create(name)?;
        Ok(Box::new(std::mem::replace(&mut self.pipe, next)))
    }
}

#[cfg(windows)]
pub fn connect(path: &Path) -> io::Result<Stream> {
    const BUSY: i32 = 231;
    let name = std::fs::read_to_string(path)?;
    let open = || tokio::net::windows::named_pipe::ClientOptions::new().open(&name);
    // The listener makes the next instance of a pipe just after a client has taken the last.
    for _ in 0..50 {
        match open() {
            Err(error) if error.raw_os_error() == Some(BUSY) => {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            opened => return Ok(Box::new(opened?)),
        }
    }
    Ok(Box::new(open()?))
}
