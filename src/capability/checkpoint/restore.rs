//! Undo, redo and rewind. Each takes back the changes of some records.
//!
//! An undo or rewind is itself recorded, as what it really did, and a redo takes that back.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::apply::apply;
use super::ignored::Generated;
use super::node::{Change, shown};
use super::plan::Plan;
use super::prune::has_pruned;
use super::records::{Record, Role};
use super::scan::{CUT_OFF, Occasion, settle};
use super::store::Store;
use super::tree::Tree;
use super::view::{all_left_out, diffs, settled_records};
use super::{Place, copies, notes};
use crate::protocol::{Conflict, RestoreReport, RestoreTarget, RewindScope};

/// Whose turns a command is about.
#[derive(Debug, Clone)]
pub enum Asker {
    /// Those of everybody who worked in the workspace.
    Workspace,
    Session {
        id: String,
        /// A session that has changed nothing can still undo what was done before this time.
        opened: Timestamp,
        /// Its latest `turn_start` event. A rewind from before that cannot be redone.
        last_turn: u64,
    },
}

pub struct Restored {
    pub report: RestoreReport,
    /// The record of an undo or rewind.
    pub record: Option<i64>,
    /// The event that the conversation is to be rewound to.
    pub rewind_to: Option<u64>,
}

impl Asker {
    pub(super) fn owns(&self, record: &Record) -> bool {
        self.session().is_none_or(|id| record.session == id)
    }

    fn session(&self) -> Option<&str> {
        match self {
            Self::Workspace => None,
            Self::Session { id, .. } => Some(id),
        }
    }

    /// The last turn that is not undone, or if that is part of a goal, all of the goal's.
    pub(super) fn last_turn(&self, mut records: Vec<Record>) -> Result<Vec<Record>> {
        records.retain(|record| record.is_turn);
        match self {
            Self::Session { opened, .. } if !records.iter().any(|turn| self.owns(turn)) => {
                records.retain(|turn| turn.at < opened.as_millisecond() && turn.claim.is_none());
            }
            _ => records.retain(|turn| self.owns(turn)),
        }
        records.retain(|turn| turn.undone_by.is_none());
        let Some(last) = records.pop() else { return Ok(records) };
        let title = &last.title;
        ensure!(
            last.claim.is_none(),
            "the turn \"{title}\" is still running. Let it end, or stop it"
        );
        records.retain(|turn| last.part.is_some() && turn.goal() == last.goal());
        records.push(last);
        Ok(records)
    }

    /// The `rewound` event of a rewind whose conversation can still be brought back.
    fn rewound(&self, restore: &Record) -> Option<u64> {
        let Self::Session { last_turn, .. } = self else { return None };
        restore.seq.filter(|seq| seq > last_turn)
    }
}

pub fn nothing_to_do(target: RestoreTarget) -> &'static str {
    match target {
        RestoreTarget::Undo => "nothing to undo: no turn has changed files, or all are undone",
        RestoreTarget::Redo => "nothing to redo: nothing was undone since the last turn",
        RestoreTarget::Rewind { .. } => {
            "nothing to restore: no file changes since then are in force"
        }
    }
}

/// The records to take back, oldest first, and where the conversation goes.
fn choose(
    store: &Store,
    mut records: Vec<Record>,
    asker: &Asker,
    target: RestoreTarget,
) -> Result<(Vec<Record>, Option<u64>)> {
    Ok(match target {
        RestoreTarget::Undo => (asker.last_turn(records)?, None),
        RestoreTarget::Redo => {
            let last = records.into_iter().rfind(|record| asker.owns(record));
            let Some(undo) = last.filter(|it| !it.is_turn) else { return Ok((Vec::new(), None)) };
            let rewound = asker.rewound(&undo);
            let has_effect =
                undo.seq.is_none() || rewound.is_some() || store.count_changes(undo.id)? > 0;
            (Vec::from_iter(has_effect.then_some(undo)), rewound)
        }
        RestoreTarget::Rewind { turn, scope: RewindScope::Conversation } => {
            (Vec::new(), Some(turn))
        }
        RestoreTarget::Rewind { turn, scope } => {
            ensure!(
                !has_pruned(store, asker.session().unwrap_or_default(), turn)?,
                "the checkpoints no longer reach back to that turn. Pick a later one, or rewind \
                 only the conversation"
            );
            records.retain(|it| it.is_in_force() && asker.owns(it) && it.seq >= Some(turn));
            (records, (scope == RewindScope::Both).then_some(turn))
        }
    })
}

pub fn restore(
    place: &Place,
    store: &Store,
    asker: &Asker,
    target: RestoreTarget,
    preview: bool,
) -> Result<Restored> {
    let records = settled_records(place, store)?;
    let (chosen, rewind_to) = choose(store, records.clone(), asker, target)?;
    ensure!(!chosen.is_empty() || rewind_to.is_some(), nothing_to_do(target));
    let is_concerned = |it: &Record| {
        it.is_turn && chosen.iter().any(|one| one.id == it.id || Some(one.id) == it.undone_by)
    };
    let mut turns: Vec<_> = records.into_iter().filter(is_concerned).collect();
    turns.dedup_by(|one, other| one.part.is_some() && one.goal() == other.goal());

    let (mut plan, mut left_out) = (Plan::new(place, store), Vec::new());
    if !chosen.is_empty() {
        let is_check = |record: &Record| record.part.is_some_and(|part| part.role == Role::Check);
        let (mut worked_on, mut generated) = (HashSet::new(), Generated::new(place));
        if chosen.iter().any(is_check) {
            for record in chosen.iter().filter(|record| !is_check(record)) {
                worked_on.extend(store.changes(record.id)?.into_iter().map(|change| change.path));
            }
        }
        for record in chosen.iter().rev() {
            let mut changes = store.changes(record.id)?;
            // Checks can run for long, and what else changes meanwhile may well be the user's.
            let is_others = |it: &mut Change| {
                is_check(record) && !worked_on.contains(&it.path) && !generated.holds(it)
            };
            plan.kept.extend(changes.extract_if(.., is_others).map(|it| it.described().path));
            plan.take_back(&changes)?;
        }
        left_out = all_left_out(std::mem::take(&mut plan.left_out), Some(&Tree::load(store)?));
    }
    let mut steps = plan.steps();
    let (mut record, mut copies) = (None, None);
    if !preview {
        let session = asker.session().or(chosen.first().map(|it| &*it.session)).unwrap_or_default();
        if target != RestoreTarget::Redo {
            copies = copies::keep(place, store, &steps)?;
            // Stored first, so that what a crash leaves half done can still be redone.
            let (session, at) = (session.into(), Timestamp::now().as_millisecond());
            let undo = Record { session, seq: rewind_to.map(|_| 0), at, ..Record::default() };
            store.add_changes(*record.insert(store.add_record(&undo)?), &steps)?;
        }
        store.commit()?;
        let applied = apply(place, store, &steps);
        for step in steps.extract_if(.., |step| applied.failures.contains_key(&step.path)) {
            plan.kept.remove(&step.described().path);
        }
        let failures = applied.failures.into_iter();
        plan.conflicts.extend(failures.map(|(path, why)| (shown(&path, false), why)));

        let finish = || {
            book(store, record, &chosen, &applied.changes)?;
            settle(place, store, Occasion::Known(&applied.changes))?;
            let mut sessions: Vec<_> =
                turns.iter().map(|it| &*it.session).chain([session]).collect();
            sessions.dedup();
            let redone = record.is_none() && rewind_to.is_none();
            sessions.into_iter().try_for_each(|session| notes::write(store, session, redone))
        };
        finish().context("files were restored, but that could not be recorded")?;
    }
    let may_matter =
        left_out.iter().any(|it| it.changed) || turns.iter().any(|it| it.title.ends_with(CUT_OFF));
    let report = RestoreReport {
        copies: copies.filter(|_| may_matter).map(|folder| folder.display().to_string()),
        target,
        preview,
        turns: turns.into_iter().map(|turn| turn.title).collect(),
        restored: steps.iter().map(Change::described).collect(),
        kept: plan.kept.into_iter().collect(),
        conflicts: plan
            .conflicts
            .into_iter()
            .map(|(path, reason)| Conflict { path, reason })
            .collect(),
        left_out,
        diffs: if preview { diffs(place, store, &steps) } else { Vec::new() },
        conversation: rewind_to.is_some(),
        prompt: None,
    };
    Ok(Restored { report, record, rewind_to })
}

/// Records what was done: by the undo `record`, or with none by a redo.
fn book(store: &Store, record: Option<i64>, chosen: &[Record], done: &[Change]) -> Result<()> {
    match record {
        Some(undo) => {
            store.replace_changes(undo, done)?;
            chosen.iter().try_for_each(|turn| store.set_undone(turn.id, undo))?;
        }
        None => chosen.iter().try_for_each(|undo| store.delete_record(undo.id))?,
    }
    store.commit()
}
