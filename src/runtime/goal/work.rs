//! The model's part of a goal: its rounds, their context, and the one fresh start.

use anyhow::Result;

use super::pursuit::Pursuit;
use crate::agent::output_budget;
use crate::capability::checkpoint::Role;
use crate::capability::goal::{Clues, brief, context};
use crate::protocol::{
    Event, EventKind, Goal, GoalEvent, GoalPhase, Level, Outcome, RoundTurn, Spend, surviving,
    text_of,
};

const RECENT_MESSAGES: usize = 6;

impl Pursuit<'_> {
    pub fn begin_round(&self, goal: &Goal) {
        let plans = goal.spend.rounds == 0 && !self.model.small;
        let phase = if plans { GoalPhase::Planning } else { GoalPhase::Working };
        let spend = Spend { rounds: goal.spend.rounds + 1, ..goal.spend };
        self.goals.record(GoalEvent::GoalPhase { phase, spend });
        if !plans {
            self.goals.settle_plan();
        }
    }

    pub async fn work(&mut self, goal: &Goal) -> Result<()> {
        let is_new = goal.turn == RoundTurn::Unsent;
        if is_new && brief::is_opening(goal) && !self.choose_files(goal).await? {
            return Ok(());
        }
        let (goal, items) = (self.goal()?, self.goals.items());
        let request = if self.model.small {
            // It would copy its own mistakes. The fresh start is made already.
            if is_new && !brief::is_opening(&goal) {
                self.start_afresh(String::new()).await?;
            }
            brief::plain_request(&goal, &items)
        } else if is_new {
            brief::request(&goal, &items, output_budget(self.model.window) / 2)
        } else {
            brief::go_on(&goal)
        };
        self.host.desk.tell_of_goal(request);

        let time_left = self.time_left();
        let timeout = self.usual_limits.timeout.map_or(time_left, |usual| usual.min(time_left));
        self.host.agent.limits.timeout = Some(timeout);
        self.checkpoints.enter(Some((&self.host.desk.stage(&goal), Role::Work)));
        self.goals.begin_turn();
        let outcome = self.host.take_turn().await;
        self.goals.end_turn(outcome, self.host.agent.journal.last_ending());
        self.was_cut |= outcome == Outcome::Interrupted;
        if !self.was_cut {
            self.goals.settle_plan();
        }
        Ok(())
    }

    /// False if it was cut short.
    async fn choose_files(&mut self, goal: &Goal) -> Result<bool> {
        let failure = brief::latest_run(goal).filter(|run| run.failed.is_some());
        let output = failure.map(|run| run.output.clone()).unwrap_or_default();
        let clues = Clues { goal: goal.text.clone(), output, ..clues_of(&self.events().await?) };
        // A small model does worse with files that it did not read itself.
        let budget = if self.model.small { 0 } else { output_budget(self.model.window) / 2 };
        let occasion = self.occasion(goal, "context", budget);
        let (sandbox, shell) = (self.host.desk.equipment.sandbox.clone(), self.shell.clone());
        let chosen =
            self.attend(&occasion, context::choose(&sandbox, &shell, clues, &occasion.cx)).await;
        if occasion.cx.cancel.is_cancelled() {
            return Ok(false);
        }
        let chosen = chosen?;
        self.goals.record(GoalEvent::GoalContext { files: chosen.files });
        self.goals.hand_over(chosen.text);
        Ok(true)
    }

    pub async fn retreat(&mut self, goal: &Goal, round: u32) -> Result<()> {
        let stage = self.host.desk.stage(goal);
        let diffs = self.checkpoints.goal_changes(stage.clone(), |all| all.diffs()).await?;
        let attempt: String = diffs.iter().map(|it| format!("{}\n{}", it.path, it.hunks)).collect();
        let stuck = self.checkpoints.retreat(stage, round).await?;
        if !stuck.is_empty() {
            let text = format!("these changed since, and stay as they are: {}", stuck.join(", "));
            self.host.desk.emitter.notice(Level::Warning, text);
        }
        let note =
            if self.model.small { String::new() } else { brief::what_failed(goal, &attempt) };
        self.start_afresh(note).await?;
        self.goals.record(GoalEvent::GoalRetreat { round });
        Ok(())
    }

    /// Sheds the context, but for what the user has said since the goal began.
    async fn start_afresh(&mut self, mut handover: String) -> Result<()> {
        let events = self.events().await?;
        let is_start = |it: &Event| matches!(it.kind, EventKind::Goal(GoalEvent::GoalStart { .. }));
        for event in &events[events.iter().rposition(is_start).unwrap_or(0)..] {
            if let EventKind::User { text, .. } = &event.kind {
                handover += &format!("\nThe user said: {text}");
            }
        }
        self.host.agent.body.redactor.mask(&mut handover);
        Ok(self.host.agent.start_afresh(handover.trim_start().into()).await?)
    }

    async fn events(&self) -> Result<Vec<Event>> {
        Ok(surviving(self.host.agent.journal.stored().await?))
    }
}

/// What a session's conversation says about where the work is.
fn clues_of(events: &[Event]) -> Clues {
    let messages = events.iter().rev().filter_map(|event| match &event.kind {
        EventKind::User { text, .. } => Some(text.clone()),
        EventKind::Reply(reply) => Some(text_of(&reply.blocks)).filter(|text| !text.is_empty()),
        _ => None,
    });
    let summary = events.iter().rev().find_map(|event| match &event.kind {
        EventKind::Molt(molt) => Some(molt.handover.clone()),
        EventKind::Goal(GoalEvent::GoalEnd(report)) => {
            Some(report.files.iter().map(|file| format!("{}\n", file.path)).collect())
        }
        _ => None,
    });
    Clues {
        messages: messages.take(RECENT_MESSAGES).collect::<Vec<_>>().join("\n"),
        summary: summary.unwrap_or_default(),
        ..Clues::default()
    }
}
