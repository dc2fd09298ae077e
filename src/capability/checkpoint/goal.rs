//! The records of one goal: what they changed together, and moving the files between its rounds.
//!
//! Each move is a record of the goal too, so one undo still takes back all of it. A move touches
//! only what the agent's own turns changed, and never generated files, whose times a build trusts.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;

use super::apply::apply;
use super::ignored::Generated;
use super::node::{Change, Node, RelPath, shown};
use super::plan::Plan;
use super::records::{Part, Record, Role};
use super::scan::{Occasion, settle};
use super::store::{self, Store};
use super::tree::Tree;
use super::view::{diffs, settled_records, sides, total};
use super::{Checkpoints, Place, opening, unstored};
use crate::platform::lock;
use crate::protocol::{FileChange, FileDiff};

/// Ends the name of the goal's version of a file that it could not put back.
pub const BESIDE: &str = ".goal";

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

/// What a file is to hold while the goal's work is set aside.
pub enum Aside {
    AsNow,
    AsBefore,
    Content(Vec<u8>),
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

    /// Takes back the work of the rounds after `round`. Gives the paths that it could not.
    pub async fn retreat(&self, stage: Stage, round: u32) -> Result<Vec<String>> {
        self.shift(
            stage,
            Role::Work,
            move |part| part.role == Role::Work && part.round > round,
            None,
        )
        .await
    }

    /// Takes back the goal's work for the time being, as `choose` says for each path from its
    /// content before and now. Gives the paths that it could not.
    pub async fn set_aside(&self, stage: Stage, choose: Choose) -> Result<Vec<String>> {
        self.shift(stage, Role::Proof, |part| part.role == Role::Work, Some(choose)).await
    }

    /// Ends [`Self::set_aside`], also after a crash. Gives the paths that it could not put back.
    pub async fn put_back(&self, stage: Stage) -> Result<Vec<String>> {
        let round = stage.round;
        self.shift(stage, Role::Proof, move |it| it.role == Role::Proof && it.round == round, None)
            .await
    }

    async fn shift(
        &self,
        stage: Stage,
        role: Role,
        is_taken_back: impl Fn(Part) -> bool + Send + 'static,
        choose: Option<Choose>,
    ) -> Result<Vec<String>> {
        if !store::exists(&self.place.store) {
            return Ok(Vec::new());
        }
        self.with_store(move |place, store| {
            let (mut plan, mut generated) = (Plan::new(place, store), Generated::new(place));
            let mut oldest = BTreeMap::new();
            for record in stage.records(settled_records(place, store)?).iter().rev() {
                if record.part.is_some_and(&is_taken_back) {
                    let mut changes = store.changes(record.id)?;
                    changes.retain(|change| !generated.holds(change));
                    plan.take_back(&changes)?;
                    oldest.extend(changes.into_iter().map(|change| (change.path, change.before)));
                }
            }
            if role == Role::Proof && choose.is_none() {
                oldest
                    .into_iter()
                    .try_for_each(|(path, work)| plan.keep_beside(&path, work, BESIDE))?;
            }
            let steps = match choose {
                Some(choose) => chosen(place, store, plan.steps(), choose)?,
                None => plan.steps(),
            };
            let failures = carry_out(place, store, &stage, role, &steps)?;
            Ok(plan.conflicts.into_keys().chain(failures).collect())
        })
        .await
    }
}

type Choose = fn(&str, &[u8], &[u8]) -> Aside;

impl Stage {
    fn part(&self, role: Role) -> Part {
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

    /// A turn that is still running counts with what the last scan saw of it.
    fn records(&self, mut all: Vec<Record>) -> Vec<Record> {
        all.retain(|it| it.undone_by.is_none() && it.goal() == Some((&*self.session, self.goal)));
        all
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

/// New folders stay, since a file that stays may be in them.
fn chosen(place: &Place, store: &Store, steps: Vec<Change>, choose: Choose) -> Result<Vec<Change>> {
    let mut kept = Vec::new();
    for mut step in steps.into_iter().filter(|step| !step.before.is_some_and(Node::is_folder)) {
        let (now, before) = sides(place, store, &step).unwrap_or_default();
        match (choose(&shown(&step.path, false), &before, &now), step.before) {
            (Aside::AsNow, _) => continue,
            (Aside::Content(content), Some(Node::File { mode, .. })) => {
                step.after = Some(Node::File { mode, content: store.put(&content)? });
            }
            _ => {}
        }
        kept.extend((step.before != step.after).then_some(step));
    }
    Ok(kept)
}

/// Gives the paths where it failed.
fn carry_out(
    place: &Place,
    store: &Store,
    stage: &Stage,
    role: Role,
    steps: &[Change],
) -> Result<Vec<String>> {
    if steps.is_empty() {
        return Ok(Vec::new());
    }
    // Stored first, so that what a crash leaves half done can still be taken back.
    let record = store.add_record(&Record {
        is_turn: true,
        session: stage.session.clone(),
        seq: Some(stage.seq),
        title: stage.title.clone(),
        at: Timestamp::now().as_millisecond(),
        part: Some(stage.part(role)),
        ..Record::default()
    })?;
    store.add_changes(record, steps)?;
    store.commit()?;
    let applied = apply(place, store, steps);
    store.replace_changes(record, &applied.changes)?;
    store.commit()?;
    settle(place, store, Occasion::Known(&applied.changes))?;
    Ok(applied.failures.keys().map(|path| shown(path, false)).collect())
}
