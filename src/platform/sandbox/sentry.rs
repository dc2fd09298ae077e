//! Keeps commands that are already running from the secrets that come later.
//!
//! A kernel guards the files that a plan named. It knows nothing of a new one, and a mount goes
//! with the file that an editor replaces.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::env_files::COVER;
use super::plan::Plan;
use super::system::{Alarm, Line};
use super::watch::Watch;
use crate::platform::{blocking, lock};
use crate::protocol::{Grant, SandboxRoute};

/// Most commands have ended by then, and cost no watch.
const FIRST_LOOK: Duration = Duration::from_millis(50);
/// Where the kernel does not report changes.
const BLIND_LOOK: Duration = Duration::from_secs(1);
/// A build that makes many folders must not keep a core busy here.
const RESTS_FOR_EACH_LOOK: u32 = 4;

/// A running command.
pub struct Ward {
    pub grants: Vec<Grant>,
    pub line: OnceLock<Line>,
    pub route: SandboxRoute,
    /// All that it has been kept from so far.
    guarded: Mutex<Vec<(PathBuf, Guarded)>>,
}

/// What to wait for before the next look.
pub struct Post {
    pub alarm: Option<Alarm>,
    /// Whether the alarm covers every folder that matters.
    pub is_whole: bool,
    /// Beside `.env` files and folders, the names whose changes matter.
    pub names: Arc<BTreeSet<OsString>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Guarded {
    Protected = 1,
    Covered,
    Hidden,
}

impl Ward {
    pub fn new(plan: &Plan, grants: &[Grant]) -> Self {
        let guarded = Mutex::new(guarded_by(plan).collect());
        Self { grants: grants.into(), line: OnceLock::new(), route: plan.route, guarded }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        lock(&self.guarded).iter().map(|(path, _)| path.clone()).collect()
    }

    /// Adds the plan's secrets, and gives one that is new.
    pub fn learn(&self, plan: &Plan) -> Option<PathBuf> {
        let mut guarded = lock(&self.guarded);
        let known: BTreeSet<_> = guarded.iter().map(|(path, _)| path).collect();
        let mut new = Vec::from_iter(guarded_by(plan).filter(|(path, _)| !known.contains(path)));
        let first = new.first().map(|(path, _)| path.clone());
        guarded.append(&mut new);
        first
    }

    /// Has each of its paths guarded as it is now. Says whether the system can do that.
    pub fn renew(&self) -> bool {
        self.line.get().is_some_and(|line| line.guard(&lock(&self.guarded)))
    }
}

fn guarded_by(plan: &Plan) -> impl Iterator<Item = (PathBuf, Guarded)> {
    let covered = plan.covers.iter().filter(|(_, text)| text == COVER);
    let hidden = plan.hidden.iter().map(|path| (path.clone(), Guarded::Hidden));
    let protected = plan.protected.iter().map(|path| (path.clone(), Guarded::Protected));
    covered.map(|(path, _)| (path.clone(), Guarded::Covered)).chain(hidden).chain(protected)
}

/// Returns when no command is left that needs it.
pub async fn stand(watch: Arc<Mutex<Watch>>, has_just_begun: bool) {
    if has_just_begun {
        sleep(FIRST_LOOK).await;
    }
    loop {
        let (looker, began) = (watch.clone(), Instant::now());
        let Some(post) = blocking(move || lock(&looker).guard_wards()).await else { return };
        sleep(began.elapsed() * RESTS_FOR_EACH_LOOK).await;
        let news = async {
            while post.alarm.as_ref()?.rings().await {
                let (listener, names) = (watch.clone(), post.names.clone());
                if blocking(move || lock(&listener).has_news(&names)).await {
                    return Some(());
                }
            }
            None
        };
        tokio::select! {
            Some(()) = news => {}
            () = sleep(BLIND_LOOK), if !post.is_whole => {}
            else => sleep(BLIND_LOOK).await,
        }
    }
}
