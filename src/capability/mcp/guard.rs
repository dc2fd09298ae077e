//! Keeps a running server from loading code that the user has not approved.
//!
//! Its code is checked before each request. A server that lives in a workspace could also load
//! some by itself, as a file watcher does. So it is paused between requests, and no agent changes
//! anything during one.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Place;
use super::code::Code;
use super::scripts::{self, Marks, Script};
use crate::platform::process::{Process, Remote};
use crate::platform::sandbox::{Hold, Truce};
use crate::platform::{blocking, lock};
use crate::protocol::SandboxMode;

/// Why a server may not run now.
#[derive(Debug, Clone, Default)]
pub struct Doubt {
    pub files: BTreeSet<Script>,
    has_commands: bool,
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commands = "a command still runs, and could change its code during a call";
        if self.files.is_empty() {
            return write!(out, "it has no sandbox, and {commands}");
        }
        let files = scripts::names(&self.files);
        write!(out, "it could run {files}, new or changed, outside the sandbox")?;
        if self.has_commands { write!(out, "; also, {commands}") } else { Ok(()) }
    }
}

pub struct Guard {
    place: Arc<Place>,
    /// That of the latest start.
    code: Mutex<Arc<Code>>,
    /// What the user has allowed for this session alone.
    allowed: Mutex<Arc<Marks>>,
    bears_commands: AtomicBool,
    remote: Mutex<Option<Remote>>,
    visits: Mutex<usize>,
}

/// A server that lives in a workspace runs only while one of these lasts.
pub struct Visit {
    guard: Option<Arc<Guard>>,
    _hold: Hold,
}

impl Guard {
    pub fn new(place: &Arc<Place>) -> Arc<Self> {
        Arc::new(Self {
            place: place.clone(),
            code: Mutex::default(),
            allowed: Mutex::default(),
            bears_commands: AtomicBool::default(),
            remote: Mutex::default(),
            visits: Mutex::default(),
        })
    }

    pub fn set_code(&self, code: &Arc<Code>) {
        *lock(&self.code) = code.clone();
    }

    pub fn set_process(&self, process: Option<&Process>) {
        *lock(&self.remote) = process.filter(|_| self.pauses()).and_then(Process::remote);
    }

    pub fn pauses(&self) -> bool {
        lock(&self.code).is_the_servers()
    }

    /// Lets the server run, if all of its code is approved.
    pub async fn admit(self: &Arc<Self>) -> Result<Visit, Doubt> {
        let code = lock(&self.code).clone();
        let truce = Truce::over(&code.workspaces, &self.place.dirs);
        let guard = self.pauses().then(|| self.clone());
        let visit = Visit { guard, _hold: truce.call() };
        if visit.guard.is_some() {
            *lock(&self.visits) += 1;
            self.place.visits.send_modify(|count| *count += 1);
        }
        let has_commands = self.has_commands(&truce).await;
        let files = self.unapproved().await;
        if has_commands || !files.is_empty() {
            return Err(Doubt { files, has_commands });
        }
        lock(&self.remote).iter().for_each(|server| server.pause(false));
        Ok(visit)
    }

    pub fn allow(&self, Doubt { files, has_commands }: &Doubt) {
        Arc::make_mut(&mut *lock(&self.allowed)).add(files);
        self.bears_commands.fetch_or(*has_commands, Relaxed);
    }

    /// What a server writes as it starts, such as its own build, comes from approved code.
    pub async fn allow_what_it_wrote(&self, _during: &Visit) {
        if self.pauses() {
            self.allow(&Doubt { files: self.unapproved().await, has_commands: false });
        }
    }

    async fn unapproved(&self) -> BTreeSet<Script> {
        let (code, allowed) = (lock(&self.code).clone(), lock(&self.allowed).clone());
        if !code.is_the_servers() && code.named.is_empty() {
            return BTreeSet::new();
        }
        let place = self.place.clone();
        blocking(move || scripts::unapproved(&code, &allowed, &place)).await
    }

    async fn has_commands(&self, truce: &Truce) -> bool {
        self.place.sandbox.mode() != SandboxMode::Off
            && !self.bears_commands.load(Relaxed)
            && !truce.is_kept().await
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let Some(guard) = &self.guard else { return };
        let mut visits = lock(&guard.visits);
        *visits -= 1;
        if *visits == 0 {
            lock(&guard.remote).iter().for_each(|server| server.pause(true));
        }
        guard.place.visits.send_modify(|count| *count -= 1);
    }
}
