//! Keeps commands that are already running from the secrets that come later.
//!
//! A kernel guards the files that a plan named. It knows nothing of a new one, and a mount goes
//! with the file that an editor replaces.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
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
    secrets: Mutex<BTreeSet<PathBuf>>,
    protected: Vec<PathBuf>,
}

/// What to wait for before the next look.
pub struct Post {
    pub alarm: Option<Alarm>,
    /// Whether the alarm covers every folder that matters.
    pub is_whole: bool,
    /// Beside `.env` files and folders, the names whose changes matter.
    pub names: Arc<BTreeSet<OsString>>,
}

impl Ward {
    pub fn new(plan: &Plan, grants: &[Grant]) -> Self {
        Self {
            grants: grants.into(),
            line: OnceLock::new(),
            route: plan.route,
            secrets: Mutex::new(secrets_of(plan)),
            protected: plan.protected.clone(),
        }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        lock(&self.secrets).iter().chain(&self.protected).cloned().collect()
    }

    /// Keeps it from its secrets, as they are now, and from the plan's. Where that cannot be done it
    /// is ended, and this gives the cause.
    pub fn keep_from(&self, plan: &Plan) -> Option<PathBuf> {
        let (line, mut secrets) = (self.line.get()?, lock(&self.secrets));
        let mut new = secrets_of(plan).into_iter().filter(|it| secrets.insert(it.clone()));
        let first_new = new.next();
        new.for_each(drop);
        let hidden: Vec<&Path> = secrets.iter().map(AsRef::as_ref).collect();
        let is_kept = line.conceal(&hidden, &self.protected);
        first_new.filter(|_| !is_kept).inspect(|_| line.end())
    }
}

fn secrets_of(plan: &Plan) -> BTreeSet<PathBuf> {
    let covered = plan.covers.iter().filter(|(_, text)| text == COVER).map(|(path, _)| path);
    covered.chain(&plan.hidden).cloned().collect()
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
