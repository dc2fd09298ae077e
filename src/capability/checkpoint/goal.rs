//! The records of one goal, and what they changed together.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Result;

use super::ignored::Generated;
use super::node::{Change, Node, RelPath};
use super::records::{Part, Record, Role};
use super::scan::{Occasion, settle};
use super::store::{self, Store};
use super::tree::Tree;
use super::view::{diffs, settled_records, sides, total};
use super::{Checkpoints, Place, opening, unstored};
use crate::platform::lock;
use crate::protocol::{FileChange, FileDiff};

/// Where a goal stands.
#[derive(Debug, Clone)]
pub struct Stage {
    pub session: String,
    /// The number of its `goal_start` event.
    pub goal: i64,
    /// Unix time in milliseconds.
    pub started_at: i64,
    pub round: u32,
    /// The session's latest event, by which a rewind finds the record.
    pub seq: u64,
    pub title: String,
}

/// A file that differs from what it was after the goal's baseline.
pub struct Edit {
    pub file: FileChange,
    /// A turn of the model changed it, not only a check.
    pub by_agent: bool,
    /// The checks changed it before any work, so it is probably their output.
    pub by_baseline: bool,
    /// It is in an ignored folder or a cache.
    pub is_generated: bool,
    change: Change,
}

pub struct GoalChanges<'a> {
    pub edits: Vec<Edit>,
    /// The agent changed files in the current round.
    pub in_this_round: bool,
    place: &'a Place,
    store: &'a Store,
}

impl GoalChanges<'_> {
    /// The content before and now; empty where there is no file. `None` if it cannot be shown.
    pub fn sides(&self, edit: &Edit) -> Option<(Vec<u8>, Vec<u8>)> {
        sides(self.place, self.store, &edit.change)
    }

    /// The files of installed packages that were last written in this span of Unix milliseconds,
    /// and not by an installer. `may_upgrade` says that the goal asked for other versions.
    pub fn altered_packages(&self, span: &Range<i64>, may_upgrade: bool) -> Result<Vec<String>> {
        let [start, end] = [span.start, span.end].map(|time| i128::from(time + 1) * 1_000_000);
        let tree = Tree::load(self.store)?;
        Ok(unstored::altered_packages(self.place, &tree, start..end, may_upgrade))
    }

    /// What the agent did, as the user would list it.
    pub fn files(&self) -> Vec<FileChange> {
        self.work().map(|edit| edit.file.clone()).collect()
    }

    pub fn diffs(&self) -> Vec<FileDiff> {
        let changes: Vec<_> = self.work().map(|edit| edit.change.clone()).collect();
        diffs(self.place, self.store, &changes)
    }

    pub fn work(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| edit.by_agent && !edit.is_generated)
    }
}

impl Checkpoints {
    /// The turns from here on are part of a goal, or with `None` of none.
    pub fn enter(&self, stage: Option<(&Stage, Role)>) {
        *lock(&self.part) = stage.map(|(stage, role)| (stage.part(role), stage.title.clone()));
    }

    /// Notes what the running turns of other agents have changed so far, which is not the goal's.
    pub async fn begin_goal(&self, stage: Stage) -> Result<()> {
        if !store::exists(&self.place.store) {
            return Ok(());
        }
        self.with_store(move |place, store| {
            settle(place, store, Occasion::Other)?;
            let mut others = store.running()?.into_iter().filter(|it| stage.is_others_work(it));
            others.try_for_each(|turn| opening::add(store, &stage, turn.id))
        })
        .await
    }

    /// Runs `look` away from the thread that serves the user.
    pub async fn goal_changes<T: Default + Send + 'static>(
        &self,
        stage: Stage,
        look: impl FnOnce(&GoalChanges<'_>) -> T + Send + 'static,
    ) -> Result<T> {
        if !store::exists(&self.place.store) {
            return Ok(T::default());
        }
        self.with_store(move |place, store| Ok(look(&changes(place, store, &stage)?))).await
    }
}

impl Stage {
    pub(super) fn part(&self, role: Role) -> Part {
        Part { goal: self.goal, round: self.round, role }
    }

    fn is_others_work(&self, record: &Record) -> bool {
        let is_work = record.part.is_none_or(|part| part.role == Role::Work);
        record.is_turn && is_work && record.session != self.session
    }

    /// The changes that count, oldest first, each with its place in the goal. What another agent
    /// does meanwhile, such as an avatar, counts as work of the current round.
    fn parts(&self, place: &Place, store: &Store) -> Result<Vec<(Part, Vec<Change>)>> {
        let (records, openings) = (settled_records(place, store)?, opening::of(store, self)?);
        let mut parts = Vec::new();
        for &opening::Opening { record, turn } in &openings {
            if !records.iter().any(|it| it.id == turn && it.undone_by.is_some()) {
                parts.push((
                    None,
                    total(store, vec![store.changes(record)?, store.changes(turn)?])?,
                ));
            }
        }
        let mut own_last = BTreeMap::new();
        for record in records.iter().filter(|it| it.undone_by.is_none()) {
            let is_new =
                record.at >= self.started_at && openings.iter().all(|it| it.turn != record.id);
            if record.goal() == Some((&*self.session, self.goal)) {
                let changes = store.changes(record.id)?;
                own_last.extend(changes.iter().map(|it| (it.path.clone(), it.after)));
                parts.push((record.part, changes));
            } else if is_new && self.is_others_work(record) {
                parts.push((None, store.changes(record.id)?));
            }
        }
        // A turn that began earlier may have changed a file later.
        let mut latest = Vec::new();
        for (_, changes) in parts.iter_mut().filter(|(part, _)| part.is_none()) {
            latest.extend(changes.extract_if(.., |it| own_last.get(&it.path) == Some(&it.before)));
        }
        parts.push((None, latest));
        let others = Part { round: self.round.max(1), ..self.part(Role::Work) };
        Ok(parts.into_iter().map(|(part, changes)| (part.unwrap_or(others), changes)).collect())
    }
}

fn changes<'a>(place: &'a Place, store: &'a Store, stage: &Stage) -> Result<GoalChanges<'a>> {
    let mut generated = Generated::new(place);
    let (mut by_agent, mut by_baseline) = (HashSet::<RelPath>::new(), HashSet::new());
    let (mut counted, mut in_this_round) = (Vec::new(), false);
    for (Part { round, role, .. }, changes) in stage.parts(place, store)? {
        if round == 0 {
            by_baseline.extend(changes.into_iter().map(|change| change.path));
            continue;
        }
        if role == Role::Work {
            in_this_round |= round == stage.round && changes.iter().any(|it| !generated.holds(it));
            by_agent.extend(changes.iter().map(|change| change.path.clone()));
        }
        counted.push(changes);
    }
    let is_file = |node: Option<Node>| node.is_some_and(|node| !node.is_folder());
    let files =
        total(store, counted)?.into_iter().filter(|it| is_file(it.before) || is_file(it.after));
    let edits = files.map(|change| Edit {
        file: change.described(),
        by_agent: by_agent.contains(&change.path),
        by_baseline: by_baseline.contains(&change.path),
        is_generated: generated.holds(&change),
        change,
    });
    Ok(GoalChanges { edits: edits.collect(), in_this_round, place, store })
}
