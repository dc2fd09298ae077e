//! What the header and the status line know, folded from events.

use std::borrow::Cow;
use std::collections::VecDeque;

use crate::protocol::{
    Event, EventKind, GoalEvent, GoalPhase, Level, ModelInfo, Outcome, Reply, SandboxStatus, Wait,
};

#[derive(Default)]
pub struct Status {
    pub agent: String,
    pub session: Option<String>,
    /// Something has been said, which is stored by the end of its step.
    pub has_history: bool,
    pub is_saved: bool,
    /// Known before the model is, if the user named it.
    pub provider: Option<String>,
    pub model: Option<ModelInfo>,
    pub needs_setup: bool,
    /// The last turn failed for want of a model.
    pub turn_needs_setup: bool,
    pub sandbox: Option<SandboxStatus>,
    pub context_tokens: u64,
    pub tokens_per_second: Option<f64>,
    pub cost: Option<f64>,
    /// A rewind sends replies again, and they were paid for once.
    paid_up_to: u64,
    pub is_in_turn: bool,
    turn_start: i64,
    pub last_turn_ms: i64,
    pub is_in_goal: bool,
    /// A rewind sends events again, and they were news once.
    heard_up_to: u64,
    /// `None` while the agent is idle.
    pub activity: Option<Activity>,
    /// The names of the calls that are running, in the order of their results.
    running: VecDeque<String>,
}

pub struct Activity {
    pub what: Cow<'static, str>,
    pub since: i64,
}

impl Status {
    pub fn new(agent: &str) -> Self {
        Self { agent: agent.into(), ..Self::default() }
    }

    /// No event has come yet.
    pub fn is_blank(&self) -> bool {
        self.heard_up_to == 0
    }

    /// It has just happened, and is not from the store. Ask before folding it.
    pub fn is_news(&self, event: &Event) -> bool {
        self.session.is_some() && event.seq > self.heard_up_to
    }

    pub fn fold(&mut self, event: &Event) {
        self.heard_up_to = self.heard_up_to.max(event.seq);
        if let Some(what) = self.begun_by(&event.kind)
            && self.activity.as_ref().is_none_or(|activity| activity.what != what)
        {
            self.activity = Some(Activity { what, since: event.at });
        }
        self.has_history |= self.is_in_turn || self.is_in_goal;
        match &event.kind {
            EventKind::TurnStart => {
                (self.is_in_turn, self.turn_needs_setup) = (true, false);
                self.turn_start = event.at;
            }
            EventKind::TurnEnd { outcome, .. } => {
                // One that a crash cut short ends only when its session is next opened.
                let is_whole = *outcome != Outcome::Interrupted && !self.is_in_goal;
                self.last_turn_ms =
                    if is_whole { event.at.saturating_sub(self.turn_start) } else { 0 };
                (self.is_in_turn, self.running) = Default::default();
                self.end_errand();
            }
            EventKind::Goal(GoalEvent::GoalStart { .. } | GoalEvent::GoalResume { .. }) => {
                self.is_in_goal = true;
            }
            EventKind::Goal(GoalEvent::GoalEnd(_) | GoalEvent::GoalPaused) => {
                self.is_in_goal = false;
                self.end_errand();
            }
            EventKind::Aside { .. } => self.end_errand(),
            EventKind::Molt(molt) => {
                self.pay(molt.usage.cost, event.seq);
                self.context_tokens = 0;
                self.end_errand();
            }
            EventKind::Notice { level: Level::Error, .. } => self.end_errand(),
            EventKind::Context(report) => {
                self.context_tokens = report.parts.iter().map(|part| part.tokens).sum();
            }
            EventKind::Reply(reply) => self.count(reply, event.seq),
            EventKind::Rewound { .. } => self.context_tokens = 0,
            EventKind::Model(model) => {
                self.provider = Some(model.provider.clone());
                (self.model, self.needs_setup) = (Some(model.clone()), false);
            }
            EventKind::Sandbox(sandbox) => self.sandbox = Some(sandbox.clone()),
            EventKind::SetupNeeded { .. } => {
                self.needs_setup = true;
                self.turn_needs_setup |= self.is_in_turn;
            }
            EventKind::SessionStart { session, .. } => {
                (self.session, self.agent) = (Some(session.clone()), event.agent.to_string());
            }
            EventKind::SessionEnd { saved, .. } => self.is_saved = *saved,
            _ => {}
        }
    }

    /// What the agent does from this event on, if that changes.
    fn begun_by(&mut self, event: &EventKind) -> Option<Cow<'static, str>> {
        match event {
            EventKind::ToolCall { name, .. } => self.running.push_back(name.clone()),
            EventKind::ToolResult { .. } => _ = self.running.pop_front(),
            _ => {}
        }
        let is_local = self.model.as_ref().is_some_and(|model| model.local);
        Some(Cow::Borrowed(match event {
            EventKind::TurnStart if self.model.is_none() => "Finding the model",
            EventKind::TurnStart => "Starting the turn",
            EventKind::Waiting { on: Wait::WarmUp } => "Loading the model and its prompt",
            EventKind::StepStart { .. } | EventKind::Waiting { on: Wait::Model } => {
                if is_local {
                    "Reading the prompt"
                } else {
                    "Waiting for the model"
                }
            }
            EventKind::Waiting { on: Wait::Handover } => "Writing the handover",
            EventKind::Waiting { on: Wait::OtherAgent } => {
                "Waiting for another agent to finish with the model"
            }
            EventKind::Waiting { on: Wait::Workers } => "Waiting for the workers",
            EventKind::Waiting { on: Wait::Aside } => "Answering your side question",
            EventKind::Think { .. } => "Thinking",
            EventKind::Text { .. } => "Writing",
            EventKind::Retry { .. } => "Retrying",
            EventKind::ToolCall { .. } | EventKind::ToolResult { .. } => match self.running.front()
            {
                Some(name) => return Some(format!("Running {name}").into()),
                None => "Saving the step",
            },
            EventKind::Goal(GoalEvent::GoalPhase {
                phase: GoalPhase::Baseline | GoalPhase::Checking,
                ..
            }) => "Running the checks",
            EventKind::Goal(
                GoalEvent::GoalStart { .. }
                | GoalEvent::GoalResume { .. }
                | GoalEvent::GoalPhase { .. },
            ) if self.running.is_empty() => "Working on the goal",
            _ => return None,
        }))
    }

    /// Ends what the agent was busy with between turns, such as a molt.
    pub fn end_errand(&mut self) {
        self.activity.take_if(|_| !self.is_in_turn && !self.is_in_goal);
    }

    fn count(&mut self, Reply { usage, timing, .. }: &Reply, seq: u64) {
        self.needs_setup = false;
        if usage.input_tokens > 0 {
            self.context_tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        }
        if usage.output_tokens > 0 && timing.write_ms > 0 {
            self.tokens_per_second =
                Some(usage.output_tokens as f64 * 1e3 / timing.write_ms as f64);
        }
        self.pay(usage.cost, seq);
    }

    fn pay(&mut self, cost: Option<f64>, seq: u64) {
        if let Some(cost) = cost.filter(|_| seq > self.paid_up_to) {
            *self.cost.get_or_insert(0.0) += cost;
            self.paid_up_to = seq;
        }
    }
}
