//! Taking turns on a local model server, across processes.
//!
//! Each swap between two agents makes the server read a prompt again, so an agent in the
//! background keeps the server for a whole turn. One that the user is watching never waits, and
//! the others hold back their next request until it is done. The system frees the locks of a
//! process that dies.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::dirs::create_private;
use super::lock;

pub struct Floor {
    /// With none, nobody takes turns.
    folder: Option<PathBuf>,
    state: Mutex<State>,
    /// The waits that are over, and the start of one that is not.
    waits: Mutex<(Duration, Option<Instant>)>,
}

struct Wait<'a>(&'a Floor);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let waited = self.0.waited();
        *lock(&self.0.waits) = (waited, None);
    }
}

#[derive(Default)]
struct State {
    /// Names the server, if it is a local one.
    server: Option<String>,
    is_watched: bool,
    /// Shared among the agents that are watched.
    front: Option<File>,
    turn: Option<File>,
}

impl Floor {
    pub fn new(folder: Option<PathBuf>, is_watched: bool) -> Self {
        let state = Mutex::new(State { is_watched, ..State::default() });
        Self { folder, state, waits: Mutex::default() }
    }

    /// All the time that the agent has spent behind others.
    pub fn waited(&self) -> Duration {
        let (over, since) = *lock(&self.waits);
        over + since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn set_server(&self, address: Option<&str>) {
        let server = address.map(|it| blake3::hash(it.as_bytes()).to_hex()[..16].to_owned());
        let mut state = lock(&self.state);
        *state = State { server, is_watched: state.is_watched, ..State::default() };
    }

    pub fn set_watched(&self, is_watched: bool) {
        lock(&self.state).is_watched = is_watched;
    }

    /// Call before each request. Taking turns only saves time, so if the disk refuses, all go at
    /// once. Safe to cancel.
    pub async fn take(&self, on_wait: impl Fn()) {
        let (is_watched, has_front, has_turn) = {
            let mut state = lock(&self.state);
            let is_watched = state.is_watched;
            state.front.take_if(|_| !is_watched);
            (is_watched, state.front.is_some(), state.turn.is_some())
        };
        if is_watched {
            if !has_front {
                // The others hold this only for the instant of looking.
                lock(&self.state).front = self.open("front").filter(|it| it.lock_shared().is_ok());
            }
            return;
        }
        if !has_turn {
            let turn = self.wait_for("turn", |file| file, &on_wait).await;
            lock(&self.state).turn = turn;
        }
        // Let go at once: a watched agent on this very thread may be about to lock it.
        self.wait_for("front", drop, &on_wait).await;
    }

    pub fn leave(&self) {
        let mut state = lock(&self.state);
        (state.front, state.turn) = (None, None);
    }

    fn open(&self, kind: &str) -> Option<File> {
        let (folder, server) = (self.folder.as_ref()?, lock(&self.state).server.clone()?);
        let create = || File::create(folder.join(format!("{server}.{kind}")));
        create().or_else(|_| create_private(folder).and_then(|()| create())).ok()
    }

    async fn wait_for<T: Send + 'static>(
        &self,
        kind: &str,
        keep: fn(File) -> T,
        on_wait: &impl Fn(),
    ) -> Option<T> {
        let file = self.open(kind)?;
        if file.try_lock().is_ok() {
            return Some(keep(file));
        }
        on_wait();
        lock(&self.waits).1 = Some(Instant::now());
        let _wait = Wait(self);
        let (sender, locked) = tokio::sync::oneshot::channel();
        // A thread of its own, since a lock's wait cannot be called off and must not delay an exit.
        std::thread::Builder::new()
            .spawn(move || file.lock().map(|()| sender.send(keep(file))))
            .ok()?;
        locked.await.ok()
    }
}
