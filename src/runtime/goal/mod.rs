//! Runs a session's goal, and answers the commands about it.

mod judge;
mod pursuit;
pub mod stored;
mod work;

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use self::pursuit::Pursuit;
use super::desk::{Busy, Desk};
use super::host::Host;
use crate::capability::checkpoint::Stage;
use crate::capability::goal::{brief, machine};
use crate::capability::shell::validation::test_commands;
use crate::platform::blocking;
use crate::protocol::text::one_line;
use crate::protocol::{
    Agenda, Command, EventKind, Goal, GoalCommand, GoalEvent, GoalOutcome, GoalPhase, Level,
    LimitChoices, ModelInfo, Notification, surviving,
};

const MOST_TEXT_BYTES: usize = 64 << 10;
const MOST_CHECKS: usize = 16;
const TITLE_CHARS: usize = 80;

impl Host {
    /// Takes up the goal and the items that the session's events leave. Starts nothing.
    pub(super) async fn restore_goal(&mut self) {
        let Desk { equipment, emitter, .. } = &self.desk;
        let mut agenda = Agenda::default();
        match self.agent.journal.stored().await {
            Ok(events) => surviving(events).iter().for_each(|event| agenda.apply(event)),
            Err(error) => return emitter.notice(Level::Error, error.to_string()),
        }
        equipment.goals.load(agenda);
        self.offer_goal();
    }

    /// Pauses a goal that the loaded events leave running, and says how to go on with it.
    pub(super) fn offer_goal(&self) {
        let Desk { equipment, emitter, .. } = &self.desk;
        let Some(goal) = equipment.goals.goal().filter(|goal| goal.running) else { return };
        equipment.goals.record(GoalEvent::GoalPaused);
        let aside = match goal.phase {
            GoalPhase::Proving => ", and puts back the work that it had set aside",
            _ => "",
        };
        let text = one_line(&goal.text, TITLE_CHARS);
        let offer = format!("the goal \"{text}\" was cut off. /goal resume goes on with it{aside}");
        emitter.notice(Level::Info, offer);
    }

    /// For a start or a resume, returns when the goal has ended.
    pub(super) async fn serve_goal(&mut self, command: GoalCommand) {
        let served = match command {
            GoalCommand::StartGoal { text, checks, limits } => {
                self.start_goal(text, checks, limits).await
            }
            GoalCommand::ResumeGoal => self.resume_goal().await,
            GoalCommand::StopGoal => Err(anyhow::anyhow!("no goal is running")),
            GoalCommand::DiffGoal => return self.desk.steer_goal(command).await,
            edit => {
                self.desk.steer_goal(edit).await;
                self.keep_items().await
            }
        };
        self.desk.answer_goal(served);
    }

    async fn keep_items(&mut self) -> Result<()> {
        if !self.desk.equipment.goals.items().is_empty() {
            self.claim();
            self.agent.journal.save().await?;
        }
        Ok(())
    }

    async fn start_goal(
        &mut self,
        text: String,
        mut checks: Vec<String>,
        limits: LimitChoices,
    ) -> Result<()> {
        let mut text = text.trim().to_owned();
        ensure!(!text.is_empty(), "say what the goal is");
        ensure!(
            text.len() <= MOST_TEXT_BYTES,
            "a goal has at most 64 KiB. Save the details in a file, and name the file"
        );
        ensure!(checks.len() <= MOST_CHECKS, "a goal has at most {MOST_CHECKS} checks");
        ensure!(checks.iter().all(|check| !check.trim().is_empty()), "--check needs a command");
        let detected = checks.is_empty();
        if detected {
            let workspace = self.desk.settings.workspace.clone();
            checks = blocking(move || test_commands(&workspace)).await;
            checks.truncate(1);
        }
        let model = self.find_model().await?;
        checks.iter_mut().chain([&mut text]).for_each(|it| self.agent.body.redactor.mask(it));
        let limits = self.desk.settings.config.goal.limits(limits);
        self.desk.equipment.goals.record(GoalEvent::GoalStart { text, checks, detected, limits });
        Pursuit::run(self, model).await
    }

    async fn resume_goal(&mut self) -> Result<()> {
        let goals = self.desk.equipment.goals.clone();
        let goal = goals.goal().context("this session has no goal to resume")?;
        ensure!(
            goal.report.as_ref().is_none_or(|report| report.outcome != GoalOutcome::Verified),
            "the goal is verified, so there is nothing to resume"
        );
        let model = self.find_model().await?;
        goals.record(GoalEvent::GoalResume { limits: machine::renewed_limits(&goal) });
        Pursuit::run(self, model).await
    }

    /// Comes first, so that no check runs for a goal that has no model.
    async fn find_model(&mut self) -> Result<ModelInfo> {
        self.claim();
        // An interrupt from before the goal is not meant for it.
        self.desk.was_interrupted();
        let cancel = CancellationToken::new();
        let waking = cancel.run_until_cancelled(self.agent.wake());
        let model = self.desk.attend(waking, &cancel, Busy::Turn).await;
        ensure!(!cancel.is_cancelled(), "stopped before the goal began");
        Ok(model.context("stopped before the goal began")??)
    }
}

impl Desk {
    /// Answers a command without the agent, which may be busy.
    pub(super) async fn steer_goal(&mut self, command: GoalCommand) {
        let goals = self.equipment.goals.clone();
        let answer = match command {
            GoalCommand::StartGoal { .. } | GoalCommand::ResumeGoal if goals.is_running() => {
                Err(anyhow::anyhow!("a goal is running. Stop it first, or steer it by typing"))
            }
            GoalCommand::StartGoal { .. } | GoalCommand::ResumeGoal => {
                return self.later.push_back(Command::Goal(command));
            }
            GoalCommand::StopGoal => return self.stop_goal().await,
            GoalCommand::DiffGoal => self.show_goal_diff(),
            edit => self.edit_items(edit),
        };
        self.answer_goal(answer);
    }

    async fn stop_goal(&mut self) {
        self.cancel_work();
        self.later.retain(|command| !matches!(command, Command::Goal(_)));
        if let Some(last_job) = self.equipment.goals.request_stop() {
            self.equipment.shell.kill_jobs_after(last_job).await;
        }
    }

    fn edit_items(&self, command: GoalCommand) -> Result<()> {
        let goals = &self.equipment.goals;
        goals.edit(command).map_err(anyhow::Error::msg)?;
        // At any other time, the next turn starts with the list.
        if goals.is_heeded() {
            self.tell_of_goal(brief::plan_changed(&goals.items()));
        }
        Ok(())
    }

    fn show_goal_diff(&self) -> Result<()> {
        let goal = self.equipment.goals.goal().context("this session has no goal")?;
        let (stage, emitter) = (self.stage(&goal), self.emitter.clone());
        let (checkpoints, redactor) =
            (self.equipment.checkpoints.clone(), self.settings.redactor());
        // It may wait for a scan, and a stop must not wait for it.
        tokio::spawn(async move {
            let found = checkpoints.goal_changes(stage, |all| (all.files(), all.diffs())).await;
            emitter.emit(EventKind::Goal(match found {
                Ok((files, mut diffs)) => {
                    diffs.iter_mut().for_each(|diff| redactor.mask(&mut diff.hunks));
                    GoalEvent::GoalDiff { files, diffs }
                }
                Err(error) => GoalEvent::GoalRefused { reason: format!("{error:#}") },
            }));
        });
        Ok(())
    }

    fn answer_goal(&self, answer: Result<()>) {
        if let Err(error) = answer {
            let reason = format!("{error:#}");
            self.emitter.emit(EventKind::Goal(GoalEvent::GoalRefused { reason }));
        }
    }

    fn tell_of_goal(&self, text: String) {
        let round = self.equipment.goals.goal().map_or(0, |goal| goal.spend.rounds);
        let (source, from, subject) = ("goal".into(), String::new(), format!("round {round}"));
        self.inbox.notify(Notification { id: String::new(), source, from, subject, text });
    }

    fn stage(&self, goal: &Goal) -> Stage {
        Stage {
            session: self.session().into(),
            goal: goal.seq.cast_signed(),
            started_at: goal.started_at,
            round: goal.spend.rounds,
            seq: self.equipment.goals.last_seq(),
            title: one_line(&format!("goal: {}", goal.text), TITLE_CHARS),
        }
    }
}
