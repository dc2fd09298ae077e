//! The fold of a session's events into its last goal and its list of items.

use serde::Serialize;

use super::{
    CheckRun, ChosenFile, GoalEvent, GoalLimits, GoalPhase, GoalReport, Item, Risk, Spend,
    TamperFlag,
};
use crate::protocol::{Event, EventKind, Grant, Molt, Outcome, Reply, Stop, Usage, calls_of};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Agenda {
    pub goal: Option<Goal>,
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Goal {
    /// The number of its `goal_start` event.
    #[serde(skip)]
    pub seq: u64,
    pub text: String,
    pub checks: Vec<String>,
    /// The checks are the project's own test command, not the user's choice.
    pub detected: bool,
    pub limits: GoalLimits,
    /// Unix time in milliseconds.
    pub started_at: i64,
    /// When the baseline was done.
    #[serde(skip)]
    pub work_began_at: i64,
    /// What it is doing, or did last.
    pub phase: GoalPhase,
    /// With neither this nor a report, the goal was cut off and can be resumed.
    pub running: bool,
    /// As of `spent_at`; see [`Goal::elapsed_ms`].
    pub spend: Spend,
    #[serde(skip)]
    pub spent_at: i64,
    pub context: Vec<ChosenFile>,
    /// `None` until there is a plan.
    pub risk: Option<Risk>,
    pub approved: bool,
    /// Oldest first, from the baseline on.
    pub runs: Vec<CheckRun>,
    /// The round whose files the goal went back to.
    pub retreated_to: Option<u32>,
    pub flags: Vec<TamperFlag>,
    pub report: Option<GoalReport>,
    #[serde(skip)]
    pub turn: RoundTurn,
    /// The limits that it started with.
    #[serde(skip)]
    pub allowance: GoalLimits,
    #[serde(skip)]
    pub grants: Vec<Grant>,
    /// How many rounds had begun when it went back.
    #[serde(skip)]
    pub retreated_after: Option<u32>,
    /// How many rounds had begun when the user last resumed it after an outcome.
    #[serde(skip)]
    pub revived_after: u32,
    /// It was resumed since the last run of the checks, so the files may have changed.
    #[serde(skip)]
    pub is_stale: bool,
}

/// How far the model has got with the current round.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RoundTurn {
    /// The round's request is not in the history yet.
    Unsent,
    Begun,
    /// With the reason, if there is one.
    Ended(Outcome, Option<String>),
}

impl Agenda {
    /// Takes every event of the session, since replies count towards the spend.
    pub fn apply(&mut self, event: &Event) {
        match (&event.kind, &mut self.goal) {
            (EventKind::Goal(step), _) => self.record(step, event),
            (EventKind::Rewound { .. }, _) => *self = Self::default(),
            (kind, Some(goal)) if goal.running => goal.follow(kind, event.at),
            _ => {}
        }
    }

    fn record(&mut self, step: &GoalEvent, &Event { seq, at, .. }: &Event) {
        match (step.clone(), &mut self.goal) {
            (GoalEvent::GoalStart { text, checks, detected, limits }, _) => {
                self.items.clear();
                self.goal = Some(Goal {
                    seq,
                    text,
                    checks,
                    detected,
                    limits,
                    started_at: at,
                    work_began_at: at,
                    phase: GoalPhase::Baseline,
                    running: true,
                    spend: Spend::default(),
                    spent_at: at,
                    context: Vec::new(),
                    risk: None,
                    approved: false,
                    runs: Vec::new(),
                    retreated_to: None,
                    flags: Vec::new(),
                    report: None,
                    turn: RoundTurn::Unsent,
                    allowance: limits,
                    grants: Vec::new(),
                    retreated_after: None,
                    revived_after: 0,
                    is_stale: false,
                });
            }
            (GoalEvent::Items { items }, _) => self.items = items,
            (GoalEvent::GoalResume { limits }, Some(goal)) => {
                (goal.limits, goal.running, goal.spent_at) = (limits, true, at);
                goal.is_stale = true;
                if goal.report.take().is_some() {
                    goal.revived_after = goal.spend.rounds;
                }
            }
            (GoalEvent::GoalPhase { phase, spend }, Some(goal)) => {
                if spend.rounds > goal.spend.rounds {
                    goal.turn = RoundTurn::Unsent;
                }
                (goal.phase, goal.spend, goal.spent_at) = (phase, spend, at);
            }
            (GoalEvent::GoalContext { files }, Some(goal)) => goal.context = files,
            (GoalEvent::GoalRisk { risk }, Some(goal)) => goal.risk = Some(risk),
            (GoalEvent::GoalApproved, Some(goal)) => {
                // A round that ended for want of this goes on.
                (goal.approved, goal.turn) = (true, RoundTurn::Begun);
            }
            (GoalEvent::GoalGrants { grants }, Some(goal)) => goal.grants = grants,
            (GoalEvent::GoalChecked(run), Some(goal)) => {
                if goal.runs.is_empty() {
                    goal.work_began_at = at;
                }
                goal.runs.push(run);
                goal.is_stale = false;
            }
            (GoalEvent::GoalRetreat { round }, Some(goal)) => {
                (goal.retreated_to, goal.retreated_after) = (Some(round), Some(goal.spend.rounds));
            }
            (GoalEvent::GoalFlags { flags }, Some(goal)) => goal.flags = flags,
            (GoalEvent::GoalEnd(report), Some(goal)) => {
                (goal.running, goal.spend, goal.report) = (false, report.spend, Some(report));
            }
            (GoalEvent::GoalPaused, Some(goal)) => goal.running = false,
            _ => {}
        }
    }
}

impl Goal {
    /// Takes an event of the model's turn.
    fn follow(&mut self, event: &EventKind, at: i64) {
        if let EventKind::Reply(Reply { usage, .. }) | EventKind::Molt(Molt { usage, .. }) = event {
            self.spend = Spend { elapsed_ms: self.elapsed_ms(at), ..self.spend.plus(*usage) };
            self.spent_at = at;
        }
        match event {
            EventKind::StepStart { .. } => self.turn = RoundTurn::Begun,
            EventKind::Reply(reply)
                if reply.stop == Stop::Done && calls_of(&reply.blocks).next().is_none() =>
            {
                self.turn = RoundTurn::Ended(Outcome::Done, None);
            }
            EventKind::TurnEnd { outcome, reason } if *outcome != Outcome::Interrupted => {
                self.turn = RoundTurn::Ended(*outcome, reason.clone());
            }
            _ => {}
        }
    }

    /// The time spent by Unix time `now`, in milliseconds.
    pub fn elapsed_ms(&self, now: i64) -> u64 {
        let since = if self.running { now.saturating_sub(self.spent_at) } else { 0 };
        self.spend.elapsed_ms.saturating_add(since.try_into().unwrap_or(0))
    }

    /// The outcome, or else the phase, or "paused".
    pub fn state(&self) -> String {
        match &self.report {
            Some(report) => report.outcome.to_string(),
            None if self.running => self.phase.to_string(),
            None => "paused".to_owned(),
        }
    }
}

impl Spend {
    pub fn plus(self, usage: Usage) -> Self {
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        let cost = self.cost.into_iter().chain(usage.cost).reduce(|a, b| a + b);
        Self { tokens: self.tokens.saturating_add(tokens), cost, ..self }
    }
}
