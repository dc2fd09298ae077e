//! A checkpoint around every turn that changes files, and the restores that use them.
//!
//! The store holds one tree, the workspace as last seen, and for each turn only what it changed.
//! The file tools tell what they change. Any other call that may change files waits for a scan,
//! and a second scan follows it. Nothing is ever deleted or overwritten on the word of a checkpoint
//! that did not hold it, and version control data is neither read nor written.

mod apply;
mod copies;
mod followed;
mod goal;
mod ignored;
mod intake;
mod limits;
mod merge;
mod node;
mod notes;
mod opening;
mod plan;
mod prune;
mod records;
mod restore;
mod scan;
mod shift;
mod stamp;
mod store;
mod tree;
mod turn;
mod unstored;
mod view;
mod walk;
mod writes;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::agent::{Hook, Note, ToolError, TurnInfo};
use crate::capability::files::{Recorder, Writing};
use crate::platform::dirs::Dirs;
use crate::platform::fs::{self, tree::below};
use crate::platform::sandbox::Sandbox;
use crate::platform::{blocking, lock};
use crate::protocol::{
    DiffSpan, EventKind, Level, ModelInfo, RestoreTarget, RewindScope, SandboxMode, SandboxRoute,
    UndoEvent,
};
pub use goal::{Edit, GoalChanges, Stage};
pub use ignored::is_cache;
use records::Part;
pub use records::Role;
pub use restore::{Asker, Restored};
pub use shift::{Aside, BESIDE};
pub use store::SetAside;
use store::Store;
use turn::{RunningTurn, Turn};

pub struct Checkpoints {
    place: Arc<Place>,
    opened: Timestamp,
    /// Set once the session may have turns that somebody could undo.
    session: OnceLock<String>,
    running: Arc<Mutex<Option<RunningTurn>>>,
    /// While a goal runs, the place of the next turn in it, and its title.
    part: Mutex<Option<(Part, String)>>,
}

/// A workspace, and where its checkpoints are.
struct Place {
    sandbox: Arc<Sandbox>,
    dirs: Dirs,
    store: PathBuf,
    /// Those of troop's own folders that are inside the workspace.
    own: OnceLock<Vec<PathBuf>>,
}

impl Place {
    fn workspace(&self) -> &Path {
        self.sandbox.workspace()
    }

    fn path(&self, path: &[u8]) -> PathBuf {
        below(self.workspace(), path)
    }

    fn is_own(&self, folder: &[u8], name: &[u8]) -> bool {
        let own = self.own.get_or_init(|| {
            let Dirs { config, data, cache, network, .. } = &self.dirs;
            let all = [config, data, cache, &self.store].into_iter().chain(network);
            let all = all.flat_map(|it| fs::resolve(it));
            all.filter(|own| own.starts_with(self.workspace())).collect()
        });
        !own.is_empty() && own.contains(&self.path(&node::join(folder, name)))
    }
}

impl Checkpoints {
    /// Touches no file.
    pub fn new(sandbox: &Arc<Sandbox>, dirs: &Dirs) -> Arc<Self> {
        let store = dirs.workspace_data(sandbox.workspace()).join("checkpoints");
        let place =
            Place { sandbox: sandbox.clone(), dirs: dirs.clone(), store, own: OnceLock::new() };
        let (session, running, part) = Default::default();
        Arc::new(Self { place: place.into(), opened: Timestamp::now(), session, running, part })
    }

    /// From now on, the model of this session is told of restores, whoever makes them.
    pub fn join(&self, session: &str) {
        self.session.get_or_init(|| session.into());
    }

    /// `last_turn` is the session's latest `turn_start` event.
    pub fn asker(&self, session: &str, last_turn: u64) -> Asker {
        Asker::Session { id: session.into(), opened: self.opened, last_turn }
    }

    /// How many paths each turn in force has changed, by its `turn_start` event.
    pub async fn change_counts(&self, asker: Asker) -> Result<HashMap<u64, usize>> {
        if !store::exists(&self.place.store) {
            return Ok(HashMap::new());
        }
        self.with_store(move |place, store| {
            let records = view::settled_records(place, store)?.into_iter();
            let turns = records.filter(|turn| turn.is_in_force() && asker.owns(turn));
            turns.map(|turn| Ok((turn.seq.unwrap_or(0), store.count_changes(turn.id)?))).collect()
        })
        .await
    }

    pub async fn diff(&self, asker: Asker, span: DiffSpan) -> Result<UndoEvent> {
        ensure!(store::exists(&self.place.store), view::NO_CHANGES);
        self.with_store(move |place, store| view::diff(place, store, &asker, span)).await
    }

    /// Restores the files. Rewinding the conversation is up to the caller, who then reports it
    /// with [`Self::set_rewound`].
    pub async fn restore(
        &self,
        asker: Asker,
        target: RestoreTarget,
        preview: bool,
    ) -> Result<Restored> {
        let rewinds =
            matches!(target, RestoreTarget::Rewind { scope, .. } if scope != RewindScope::Files);
        ensure!(rewinds || store::exists(&self.place.store), restore::nothing_to_do(target));
        if let Asker::Session { id, .. } = &asker {
            self.join(id);
        }
        self.with_store(move |place, store| restore::restore(place, store, &asker, target, preview))
            .await
    }

    /// Drops what the session's prompts said. Its turns can still be undone.
    pub async fn forget(&self, session: String) -> Result<()> {
        if !store::exists(&self.place.store) {
            return Ok(());
        }
        notes::forget(&self.place.store, &session);
        self.with_store(move |_, store| store.forget_titles(&session)).await
    }

    /// Lets a redo of `record` take back the `rewound` event `seq` too.
    pub async fn set_rewound(&self, record: i64, seq: u64) -> Result<()> {
        self.with_store(move |_, store| store.set_seq(record, seq)).await
    }

    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Place, &Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let place = self.place.clone();
        blocking(move || {
            store::with(&place.store, &CancellationToken::new(), |it| work(&place, it))
        })
        .await
    }

    /// The turn under the title that undo gives it, and its place in a goal.
    fn begin(&self, turn: &TurnInfo) -> (TurnInfo, Option<Part>) {
        self.join(&turn.session);
        let (part, title) = lock(&self.part).clone().unzip();
        (TurnInfo { title: title.unwrap_or_else(|| turn.title.clone()), ..turn.clone() }, part)
    }

    async fn cannot_change_files(&self) -> bool {
        let sandbox = &self.place.sandbox;
        sandbox.mode() == SandboxMode::ReadOnly
            && sandbox.status().await.route != SandboxRoute::Unenforced
    }
}

#[async_trait]
impl Hook for Checkpoints {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        Vec::from_iter(self.session.get().and_then(|id| notes::read(&self.place.store, id)))
    }

    async fn before_change(&self, turn: &TurnInfo) -> Result<(), ToolError> {
        let has_claim = lock(&self.running).as_ref().is_some_and(|it| it.keep_claim(&self.place));
        if has_claim || self.cannot_change_files().await {
            return Ok(());
        }
        let (place, running, (info, part)) =
            (self.place.clone(), self.running.clone(), self.begin(turn));
        let claimed = blocking(move || {
            let own = Turn { place: &place, running: &running, info, part };
            own.with_store(&mut |store| own.claim(store))
        });
        claimed.await.map_err(|error| not_run(turn, &error))
    }

    fn after_change(&self) {
        let Some((patience, pausing)) =
            lock(&self.running).as_mut().and_then(RunningTurn::plan_pause)
        else {
            return;
        };
        let (place, running) = (self.place.clone(), self.running.clone());
        tokio::spawn(async move {
            let waited = pausing.run_until_cancelled(tokio::time::sleep(patience)).await;
            // What a background job changes cannot be told from what the user does.
            if waited.is_some() && !place.sandbox.has_processes() {
                // If this fails the turn keeps its claim, and its last scan reports the cause.
                let _ = blocking(move || turn::pause(&place, &running, &pausing)).await;
            }
        });
    }

    async fn after_turn(&self, turn: &TurnInfo) {
        let Some(running) = lock(&self.running).take() else { return };
        running.call_off_pause();
        let is_check = lock(&self.part).as_ref().is_some_and(|(part, _)| part.role == Role::Check);
        // Not even an interrupt skips this, or the user's next edits would count as the turn's.
        match self.with_store(move |place, store| running.end(place, store, is_check)).await {
            Ok(Some(event)) => turn.emitter.emit(EventKind::Undo(event)),
            Ok(None) => {}
            Err(error) => {
                let text = format!("the end of this turn could not be checkpointed: {error:#}");
                turn.emitter.notice(Level::Warning, text);
            }
        }
    }
}

impl Recorder for Checkpoints {
    fn record(
        &self,
        turn: &TurnInfo,
        writing: &Writing,
        replace: &mut dyn FnMut() -> Result<(), ToolError>,
    ) -> Result<(), ToolError> {
        if !writes::matters(&self.place, writing) {
            return replace();
        }
        let ((info, part), mut outcome) = (self.begin(turn), None);
        let own = Turn { place: &self.place, running: &self.running, info, part };
        let recorded = own.with_store(&mut |store| match outcome {
            // The store was found damaged afterwards.
            Some(_) => Ok(()),
            None => own.record(store, writing, &mut || outcome.insert(replace()).is_ok()),
        });
        match (recorded, outcome) {
            (Err(error), None) => Err(not_run(turn, &error)),
            (recorded, outcome) => {
                if let Err(error) = recorded {
                    let text = format!("this change could not be checkpointed in full: {error:#}");
                    turn.emitter.notice(Level::Warning, text);
                }
                outcome.unwrap_or(Ok(()))
            }
        }
    }
}

fn not_run(turn: &TurnInfo, error: &anyhow::Error) -> ToolError {
    if turn.cancel.is_cancelled() {
        return ToolError::interrupted("Interrupted; not run.");
    }
    let text = format!("no checkpoint could be taken: {error:#}");
    turn.emitter.notice(Level::Error, &text);
    ToolError::failed(format!("Not run, since {text}. Tell the user."))
}

/// A worker's hook. Its changes count as those of the parent's turn, which started it with a call
/// that may change files and stays open until it has ended.
pub struct OfParent {
    checkpoints: Arc<Checkpoints>,
    /// The user has talked to the worker while its parent was idle.
    has_own_turn: Mutex<bool>,
}

impl OfParent {
    pub fn new(checkpoints: &Arc<Checkpoints>) -> Self {
        Self { checkpoints: checkpoints.clone(), has_own_turn: Mutex::default() }
    }

    fn begin(&self) -> &Checkpoints {
        *lock(&self.has_own_turn) |= lock(&self.checkpoints.running).is_none();
        &self.checkpoints
    }
}

impl Recorder for OfParent {
    fn record(
        &self,
        turn: &TurnInfo,
        writing: &Writing,
        replace: &mut dyn FnMut() -> Result<(), ToolError>,
    ) -> Result<(), ToolError> {
        self.begin().record(turn, writing, replace)
    }
}

#[async_trait]
impl Hook for OfParent {
    async fn before_change(&self, turn: &TurnInfo) -> Result<(), ToolError> {
        self.begin().before_change(turn).await
    }

    fn after_change(&self) {
        self.checkpoints.after_change();
    }

    async fn after_turn(&self, turn: &TurnInfo) {
        if std::mem::take(&mut *lock(&self.has_own_turn)) {
            self.checkpoints.after_turn(turn).await;
        }
    }
}
