//! Moving the files between the rounds of a goal.
//!
//! Each move is a record of the goal too, so one undo still takes back all of it. A move touches
//! only what the agent's own turns changed, and never generated files, whose times a build trusts.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::apply::apply;
use super::ignored::Generated;
use super::node::{Change, Node, shown};
use super::plan::Plan;
use super::records::{Part, Record, Role};
use super::scan::{Occasion, settle};
use super::store::{self, Store};
use super::view::{settled_records, sides};
use super::{Checkpoints, Place, Stage};

/// Ends the name of the goal's version of a file that it could not put back.
pub const BESIDE: &str = ".goal";

/// What a file is to hold while the goal's work is set aside.
pub enum Aside {
    AsNow,
    AsBefore,
    Content(Vec<u8>),
}

impl Checkpoints {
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
    /// A turn that is still running counts with what the last scan saw of it.
    fn records(&self, mut all: Vec<Record>) -> Vec<Record> {
        all.retain(|it| it.undone_by.is_none() && it.goal() == Some((&*self.session, self.goal)));
        all
    }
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
