//! Being the one process that is an agent: its lease, its heartbeats and what it publishes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::json;

use super::{KERNEL_HEARTBEAT, LOCK, Manifest, NODE_HEARTBEAT, Network, STATUS, unix_seconds};
use crate::platform::dirs::publish;
use crate::protocol::{AgentState, AgentStatus};

/// LingTai's kernel takes an agent for dead two seconds after its last beat.
const BEAT: Duration = Duration::from_millis(700);
/// Whoever looks whether an agent is alive holds its lock for an instant.
const LOCK_TRIES: u32 = 20;

pub struct Presence {
    network: Network,
    name: String,
    dir: PathBuf,
    state: AgentState,
    status: Option<AgentStatus>,
    heart: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    _lease: File,
}

impl Network {
    /// Takes an agent's lease, which the system frees if this process dies.
    pub fn join(&self, name: &str) -> anyhow::Result<Presence> {
        self.enrol(name)?;
        let dir = self.dir(name)?;
        let lease = File::create(dir.join(LOCK))
            .with_context(|| format!("cannot write in {}", dir.display()))?;
        let mut tries = 0;
        while lease.try_lock().is_err() {
            tries += 1;
            if tries == LOCK_TRIES {
                bail!("{name} is already running in another process");
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let heart = self.is_shared.then(|| {
            let runtime = self.manifest(name).and_then(|it| it.runtime).unwrap_or_default();
            let ((stop, stopped), dir) = (mpsc::channel(), dir.clone());
            beat(&dir, &runtime);
            let keep_beating = move || {
                while stopped.recv_timeout(BEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
                    beat(&dir, &runtime);
                }
            };
            std::thread::Builder::new().spawn(keep_beating).map(|thread| (stop, thread))
        });
        let (network, name, state) = (self.clone(), name.into(), AgentState::Suspended);
        Ok(Presence {
            network,
            name,
            dir,
            state,
            status: None,
            heart: heart.transpose()?,
            _lease: lease,
        })
    }

    /// Whether a process holds the agent's lease. Looking causes no file event.
    pub fn is_leased(&self, name: &str) -> bool {
        let file = self.dir(name).ok().and_then(|dir| File::open(dir.join(LOCK)).ok());
        file.is_some_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }
}

fn beat(dir: &Path, runtime: &str) {
    let timestamp = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string();
    let pulse = json!({"timestamp": timestamp, "runtime": runtime, "status": "alive", "pid": std::process::id()});
    // A beat that the disk refuses makes the agent look dead, which is all that could be said.
    let _ = publish(&dir.join(KERNEL_HEARTBEAT), unix_seconds().to_string().as_bytes());
    let _ = publish(&dir.join(NODE_HEARTBEAT), pulse.to_string().as_bytes());
}

impl Presence {
    /// Writes what has changed. Only onlookers read it, so a failure stops nothing.
    pub fn publish(&mut self, state: AgentState, status: &AgentStatus) {
        if self.status.as_ref() != Some(status) {
            let json = serde_json::to_vec(status).unwrap_or_default();
            let _ = publish(&self.dir.join(STATUS), &json);
            self.status = Some(status.clone());
        }
        self.set_state(state, status.reason.as_deref());
    }

    fn set_state(&mut self, state: AgentState, reason: Option<&str>) {
        let old = std::mem::replace(&mut self.state, state);
        if let Some(mut manifest) =
            (old != state).then(|| self.network.manifest(&self.name)).flatten()
        {
            if manifest == Manifest::default() {
                // It was damaged, and written back empty it would be a human's.
                manifest = Manifest::new(&self.name);
            }
            manifest.state = Some(state.to_string());
            let _ = manifest.write(&self.dir);
            let change = json!({"old": old, "new": state, "reason": reason.unwrap_or_default()});
            self.network.log(&self.name, "agent_state", change);
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.set_state(AgentState::Suspended, None);
        self.network.log(&self.name, "agent_stop", json!({}));
        if let Some((stop, thread)) = self.heart.take() {
            drop(stop);
            let _ = thread.join();
            [KERNEL_HEARTBEAT, NODE_HEARTBEAT]
                .iter()
                .for_each(|it| drop(fs::remove_file(self.dir.join(it))));
        }
    }
}
