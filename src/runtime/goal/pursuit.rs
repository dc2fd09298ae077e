//! The loop that carries out what the goal's state machine decides.
//!
//! Every step is on disk before the next begins, and none begins after a stop.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use crate::agent::{Limits, ToolContext, TurnInfo};
use crate::capability::checkpoint::{Checkpoints, SetAside};
use crate::capability::goal::Goals;
use crate::capability::goal::machine::{self, Step};
use crate::capability::shell::Shell;
use crate::protocol::{Goal, GoalEvent, GoalOutcome, GoalPhase, GoalReport, Level, ModelInfo};
use crate::runtime::desk::Busy;
use crate::runtime::host::Host;

pub type Verdict = (GoalOutcome, String);

pub struct Pursuit<'a> {
    pub host: &'a mut Host,
    pub goals: Arc<Goals>,
    pub checkpoints: Arc<Checkpoints>,
    pub shell: Arc<Shell>,
    pub model: ModelInfo,
    /// Those of a turn outside a goal.
    pub usual_limits: Limits,
    /// The last background job that was waited for, or that is not the goal's.
    pub awaited_job: u32,
    /// The user cut a step short.
    pub was_cut: bool,
}

/// A step outside any turn of the model.
pub struct Occasion {
    pub turn: TurnInfo,
    pub cx: ToolContext,
    /// The user's. That of `cx` also fires when the goal's time is up.
    cancel: CancellationToken,
    time_left: Duration,
}

impl<'a> Pursuit<'a> {
    /// Runs the goal that has just been started or resumed.
    pub async fn run(host: &'a mut Host, model: ModelInfo) -> Result<()> {
        let (equipment, body) = (&host.desk.equipment, &host.agent.body);
        let (goals, shell) = (equipment.goals.clone(), equipment.shell.clone());
        let (checkpoints, meter) = (equipment.checkpoints.clone(), body.meter.clone());
        let goal = goals.goal().context("there is no goal")?;
        let last_job = shell.last_job();
        goals.begin_run(&meter, &body.approvals, last_job, !model.small);
        let tokens_left = goal.limits.tokens.saturating_sub(goal.spend.tokens);
        let outer_limit = meter.set_limit(None);
        let limit = meter.tokens().saturating_add(tokens_left);
        meter.set_limit(Some(outer_limit.map_or(limit, |outer| outer.min(limit))));

        let usual_limits = host.agent.limits;
        let (awaited_job, was_cut) = (last_job, false);
        let mut pursuit =
            Self { host, goals, checkpoints, shell, model, usual_limits, awaited_job, was_cut };
        let verdict = pursuit.pursue().await;
        let verdict = verdict.unwrap_or_else(|error| (GoalOutcome::Blocked, format!("{error:#}")));
        pursuit.host.agent.limits = usual_limits;
        meter.set_limit(outer_limit);
        pursuit.checkpoints.enter(None);
        pursuit.end(verdict, last_job).await
    }

    async fn pursue(&mut self) -> Result<Verdict> {
        self.take_up(self.goal()?).await?;
        loop {
            self.host.agent.journal.save().await?;
            let desk = &mut self.host.desk;
            if self.was_cut
                || self.goals.must_stop()
                || desk.was_interrupted()
                || desk.is_quitting()
            {
                return Ok((
                    GoalOutcome::Stopped,
                    "Stopped by the user. Resume it to go on.".into(),
                ));
            }
            let goal = self.goal()?;
            match machine::next(&goal, self.host.desk.inbox.has_prompts()) {
                Step::Baseline | Step::Check => self.check(&goal).await?,
                Step::NewRound => self.begin_round(&goal),
                Step::Work => self.work(&goal).await?,
                Step::Retreat(round) => self.retreat(&goal, round).await?,
                Step::Prove => {
                    if let Some(proof) = self.prove(&goal).await? {
                        return Ok(machine::after_proof(proof));
                    }
                }
                Step::End(outcome, reason) => return Ok((outcome, reason)),
            }
        }
    }

    /// Marks where a new goal starts from, or finishes what an earlier run left half done.
    async fn take_up(&mut self, goal: Goal) -> Result<()> {
        if goal.runs.is_empty() && goal.spend.rounds == 0 {
            let (checkpoints, stage) = (self.checkpoints.clone(), self.host.desk.stage(&goal));
            let occasion = self.occasion(&goal, "check", 0);
            match self.attend(&occasion, checkpoints.begin_goal(stage)).await {
                Err(error) if error.is::<SetAside>() => {
                    occasion.turn.emitter.notice(Level::Warning, error.to_string());
                }
                begun => begun?,
            }
        }
        if goal.phase == GoalPhase::Proving {
            self.put_back(&goal).await?;
        }
        if machine::lacks_approval(&goal) {
            let (goals, occasion) = (self.goals.clone(), self.occasion(&goal, "plan", 0));
            // The state machine sees a refusal in the goal.
            let _ = self.attend(&occasion, goals.seek_approval(&occasion.cx)).await;
        }
        Ok(())
    }

    async fn end(&mut self, (outcome, reason): Verdict, last_job: u32) -> Result<()> {
        let goal = self.goal()?;
        if matches!(outcome, GoalOutcome::Stopped | GoalOutcome::BudgetSpent) {
            self.shell.kill_jobs_after(last_job).await;
        }
        if outcome == GoalOutcome::Stopped && self.host.desk.inbox.has_prompts() {
            // A turn that is cancelled keeps what waits for the model, and sends no request.
            let cancel = CancellationToken::new();
            cancel.cancel();
            self.host.agent.turn(&cancel).await;
        }
        if outcome == GoalOutcome::Stopped && self.host.desk.is_detaching() {
            self.goals.enter(goal.phase);
            self.goals.record(GoalEvent::GoalPaused);
        } else {
            let stage = self.host.desk.stage(&goal);
            let files = self.checkpoints.goal_changes(stage, |all| all.files()).await;
            let (files, reason) = match files {
                Ok(files) => (files, reason),
                Err(error) => {
                    (Vec::new(), format!("{reason} Its files cannot be listed: {error:#}"))
                }
            };
            self.goals.record(GoalEvent::GoalEnd(GoalReport {
                outcome,
                reason,
                files,
                spend: goal.spend,
            }));
        }
        self.goals.end_run();
        Ok(self.host.agent.journal.save().await?)
    }

    pub fn goal(&self) -> Result<Goal> {
        self.goals.goal().context("there is no goal")
    }

    /// `call` names the step in live output and in questions. `budget` is for its text.
    pub fn occasion(&self, goal: &Goal, call: &str, budget: usize) -> Occasion {
        let (stage, cancel) = (self.host.desk.stage(goal), CancellationToken::new());
        let turn = TurnInfo {
            session: stage.session,
            seq: stage.seq,
            title: stage.title,
            cancel: cancel.child_token(),
            emitter: self.host.desk.emitter.clone(),
        };
        let cx = self.host.agent.body.context(&turn, call, budget);
        Occasion { turn, cx, cancel, time_left: self.time_left() }
    }

    /// Answers commands until `work` is done.
    pub async fn attend<T>(&mut self, occasion: &Occasion, work: impl Future<Output = T>) -> T {
        let within_time = async {
            let mut work = pin!(work);
            if let Ok(done) = tokio::time::timeout(occasion.time_left, &mut work).await {
                return done;
            }
            occasion.turn.cancel.cancel();
            work.await
        };
        let done = self.host.desk.attend(within_time, &occasion.cancel, Busy::Turn).await;
        self.was_cut |= occasion.cancel.is_cancelled();
        done
    }

    pub fn time_left(&self) -> Duration {
        self.goals.goal().map_or(Duration::ZERO, |Goal { limits, spend, .. }| {
            Duration::from_secs(limits.seconds)
                .saturating_sub(Duration::from_millis(spend.elapsed_ms))
        })
    }
}
