//! The runtime's part of a goal: running the checks, and seeing whether they still mean anything.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::pursuit::Pursuit;
use crate::agent::Hook;
use crate::capability::checkpoint::{BESIDE, Role};
use crate::capability::goal::machine::Proof;
use crate::capability::goal::{checks, tamper};
use crate::protocol::{
    CheckRun, Goal, GoalEvent, GoalPhase, Level, Outcome, RoundTurn, ToolStatus,
};

/// A job may be a server, which never ends.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

impl Pursuit<'_> {
    /// Records nothing if it is cut short.
    pub async fn check(&mut self, goal: &Goal) -> Result<()> {
        let (round, began) = (goal.spend.rounds, jiff::Timestamp::now().as_millisecond());
        self.goals.enter(if round == 0 { GoalPhase::Baseline } else { GoalPhase::Checking });
        let Some(mut run) = self.run_checks(goal).await? else { return Ok(()) };
        run.round = round;
        if let Some(baseline) = goal.runs.first() {
            let (own, sandbox) = (goal.clone(), self.host.desk.equipment.sandbox.clone());
            let looked = self.checkpoints.goal_changes(self.host.desk.stage(goal), move |all| {
                (all.in_this_round, tamper::inspect(all, &own, began, &sandbox))
            });
            let (changed, mut flags) = looked.await?;
            if run.failed.is_some() && !changed && self.await_jobs(goal).await {
                return Ok(());
            }
            flags.extend(tamper::fallen_count(baseline, &run));
            let diffs = flags.iter_mut().filter_map(|flag| flag.diff.as_mut());
            diffs.for_each(|diff| self.host.agent.body.redactor.mask(&mut diff.hunks));
            (run.changed, run.flagged) = (changed, !flags.is_empty());
            if flags != goal.flags {
                self.goals.record(GoalEvent::GoalFlags { flags });
            }
            let is_finished = matches!(goal.turn, RoundTurn::Ended(Outcome::Done, _));
            if run.failed.is_none() && !run.flagged && (is_finished || baseline.failed.is_some()) {
                run.open_items = self.goals.credit_item(goal, self.model.small);
            }
        }
        self.goals.record(GoalEvent::GoalChecked(run));
        Ok(())
    }

    /// `None` if they were cut short. What they change is part of the goal's checkpoints.
    async fn run_checks(&mut self, goal: &Goal) -> Result<Option<CheckRun>> {
        self.host.agent.journal.save().await?;
        let (checkpoints, shell) = (self.checkpoints.clone(), self.shell.clone());
        let limit = self.host.desk.settings.config.goal.check_limit();
        let occasion = self.occasion(goal, "check", 0);
        checkpoints.enter(Some((&self.host.desk.stage(goal), Role::Check)));
        let work = async {
            checkpoints.before_change(&occasion.turn).await?;
            let run = checks::run(&shell, &goal.checks, limit, &occasion.cx).await;
            checkpoints.after_turn(&occasion.turn).await;
            run
        };
        let run = self.attend(&occasion, work).await;
        // A refusal that a check met is not the next turn's.
        self.host.agent.body.approvals.take_unattended_refusal(occasion.turn.emitter.agent());
        match run {
            _ if occasion.cx.cancel.is_cancelled() => Ok(None),
            Ok(run) => Ok(Some(run)),
            Err(error) if error.status == ToolStatus::Refused => {
                bail!("A check is not allowed to run. Permit it and resume the goal. {error}")
            }
            Err(error) => bail!("A check could not run. {error}"),
        }
    }

    /// Sleeps while a job runs that the model may be waiting for. Says whether there was one.
    async fn await_jobs(&mut self, goal: &Goal) -> bool {
        let after = std::mem::replace(&mut self.awaited_job, self.shell.last_job());
        let (shell, inbox) = (self.shell.clone(), self.host.desk.inbox.clone());
        if !shell.has_jobs_after(after) {
            return false;
        }
        let occasion = self.occasion(goal, "check", 0);
        occasion.turn.emitter.notice(Level::Info, "waiting for the agent's background job to end");
        let waiting = async {
            tokio::select! {
                () = shell.await_jobs_after(after) => {}
                () = inbox.arrival() => {}
                () = occasion.cx.cancel.cancelled() => {}
                () = tokio::time::sleep(LONGEST_WAIT) => {}
            }
        };
        self.attend(&occasion, waiting).await;
        true
    }

    /// Runs the checks with the goal's tests and none of its other work. `None` if cut short.
    pub async fn prove(&mut self, goal: &Goal) -> Result<Option<Proof>> {
        let stage = self.host.desk.stage(goal);
        if !self.checkpoints.goal_changes(stage, tamper::adds_tests).await? {
            return Ok(Some(Proof::NoNewTests));
        }
        self.goals.enter(GoalPhase::Proving);
        self.host.agent.journal.save().await?;
        let proof = self.try_without_the_work(goal).await;
        self.put_back(goal).await?;
        proof
    }

    async fn try_without_the_work(&mut self, goal: &Goal) -> Result<Option<Proof>> {
        let stage = self.host.desk.stage(goal);
        let stuck = self.checkpoints.set_aside(stage, tamper::keep_only_tests).await?;
        if !stuck.is_empty() {
            return Ok(Some(Proof::Unknown(format!("{} changed since", stuck.join(", ")))));
        }
        let passed = |run: &CheckRun| run.tests.map(|tests| tests.passed);
        let with_the_work = goal.runs.last().and_then(passed);
        // A test inside a new source file cannot even exist without it.
        let fails = |run: CheckRun| run.failed.is_some() || passed(&run) < with_the_work;
        Ok(self.run_checks(goal).await?.map(|run| match fails(run) {
            true => Proof::FailWithoutTheWork,
            false => Proof::PassWithoutTheWork,
        }))
    }

    pub async fn put_back(&mut self, goal: &Goal) -> Result<()> {
        let stuck = self.checkpoints.put_back(self.host.desk.stage(goal)).await?;
        self.goals.enter(GoalPhase::Checking);
        ensure!(
            stuck.is_empty(),
            "The goal's work on {} could not be put back, as it changed while the new tests ran on \
             the starting files. Its version is beside yours, ending in {BESIDE}. Merge the two, and \
             resume the goal.",
            stuck.join(", ")
        );
        Ok(())
    }
}
