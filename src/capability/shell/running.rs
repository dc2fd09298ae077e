//! A started command: its process tree, and its output so far.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::AsyncReadExt;
use tokio::task::yield_now;
use tokio::time::{sleep_until, timeout};

use super::output::{Kept, Live, Transcript};
use crate::agent::ToolContext;
use crate::platform::process::{Output, POWERSHELL, Process};

const CHUNK_BYTES: usize = 64 * 1024;
/// No pipe holds more, so whatever follows was written after the foreground ended.
const PIPE_BYTES: usize = 1024 * 1024;
/// How long a dead tree's pipe may stay open. It must fit in the grace of a cancelled call,
/// but Windows reads a pipe on another thread, and no process there can leave the tree.
const CLOSING: Duration = Duration::from_millis(if POWERSHELL { 1000 } else { 20 });

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    TimedOut,
    Cancelled,
}

/// Dropping it ends the whole tree.
pub struct Running {
    process: Process,
    /// `None` once every writer has closed it.
    pipe: Option<Output>,
    chunk: Vec<u8>,
    transcript: Transcript,
    live: Option<Live>,
    status: Option<i32>,
}

impl Running {
    pub fn new((process, pipe): (Process, Output), transcript: Transcript) -> Self {
        Self {
            process,
            pipe: Some(pipe),
            chunk: Vec::with_capacity(CHUNK_BYTES),
            transcript,
            live: None,
            status: None,
        }
    }

    /// Shows the output to the user until the foreground ends. Any other end kills the tree.
    pub async fn watch(&mut self, limit: Duration, cx: &ToolContext) -> io::Result<End> {
        self.live = Some(Live::new());
        let mut deadline = std::pin::pin!(tokio::time::sleep(limit));
        let mut unshown = false;
        let end = loop {
            if let Some(status) = self.status {
                break End::Exited(status);
            }
            let due = self.live.as_ref().map_or(deadline.deadline(), |live| live.due);
            tokio::select! {
                biased;
                () = cx.cancel.cancelled() => break End::Cancelled,
                () = &mut deadline => break End::TimedOut,
                () = async { sleep_until(due).await }, if unshown => {
                    self.show(cx);
                    unshown = false;
                }
                advanced = self.advance() => {
                    advanced?;
                    unshown = true;
                }
            }
        };
        match end {
            End::Exited(_) => self.catch_up().await,
            End::TimedOut | End::Cancelled => self.kill().await,
        }
        self.show(cx);
        self.live = None;
        Ok(end)
    }

    /// Waits for one piece of news: output, its end, or the foreground's exit. Safe to cancel.
    pub async fn advance(&mut self) -> io::Result<()> {
        let Self { process, pipe, chunk, status, .. } = self;
        let is_open = pipe.is_some();
        tokio::select! {
            biased;
            exit = process.wait(), if status.is_none() => *status = Some(exit?),
            count = read(pipe, chunk), if is_open => {
                self.absorb();
                // A flood is always ready, and would keep the thread from everything else.
                if count > CHUNK_BYTES / 16 {
                    yield_now().await;
                }
            }
            else => {}
        }
        Ok(())
    }

    /// Whether [`Self::advance`] has nothing left to wait for.
    pub fn is_quiet(&self) -> bool {
        self.status.is_some() && self.pipe.is_none()
    }

    /// The foreground's exit status.
    pub fn status(&self) -> Option<i32> {
        self.status
    }

    pub fn is_alive(&self) -> bool {
        self.status.is_none() || self.process.is_alive()
    }

    /// Takes in what has been written by now, without waiting for what may still write.
    pub async fn catch_up(&mut self) {
        let (mut taken, mut polled) = (0, false);
        while self.pipe.is_some() && taken < PIPE_BYTES {
            if let Some(count) = read(&mut self.pipe, &mut self.chunk).now_or_never() {
                self.absorb();
                (taken, polled) = (taken + count, false);
            } else if !polled {
                // The runtime learns that a pipe is readable only between tasks.
                yield_now().await;
                polled = true;
            } else {
                break;
            }
        }
        if self.pipe.is_some() && !self.is_alive() {
            self.close().await;
        }
    }

    pub async fn kill(&mut self) {
        const KILLED: i32 = 128 + 9;
        self.process.kill();
        self.status.get_or_insert(KILLED);
        self.catch_up().await;
        self.close().await;
    }

    /// The output since the last call.
    pub fn take_output(&mut self) -> Kept {
        self.transcript.take()
    }

    async fn close(&mut self) {
        let to_end = async {
            while self.pipe.is_some() {
                read(&mut self.pipe, &mut self.chunk).await;
                self.absorb();
            }
        };
        let _ = timeout(CLOSING, to_end).await;
        self.pipe = None;
        self.absorb();
    }

    fn absorb(&mut self) {
        let mut text = self.transcript.push(&self.chunk);
        self.chunk.clear();
        if self.pipe.is_none() {
            text += &self.transcript.finish();
        }
        if let Some(live) = &mut self.live {
            live.push(&text);
        }
    }

    fn show(&mut self, cx: &ToolContext) {
        let text = self.live.as_mut().map(|live| live.take(&self.transcript.unfinished()));
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            cx.progress(text);
        }
    }
}

/// A pipe that fails has ended as surely as one that is closed.
async fn read(pipe: &mut Option<Output>, chunk: &mut Vec<u8>) -> usize {
    let Some(open) = pipe else { return 0 };
    let count = open.read_buf(chunk).await.unwrap_or(0);
    if count == 0 {
        *pipe = None;
    }
    count
}
