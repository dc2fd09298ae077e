//! What the header and the status line know, folded from events.

use std::collections::VecDeque;

use crate::protocol::{Event, EventKind, Level, ModelInfo, Reply, SandboxStatus, Wait};

#[derive(Default)]
pub struct Status {
    pub workspace: String,
    pub session: Option<String>,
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
    is_in_turn: bool,
    /// `None` while the agent is idle.
    pub activity: Option<Activity>,
    /// The names of the calls that are running, in the order of their results.
    running: VecDeque<String>,
}

pub struct Activity {
    pub what: String,
    pub since: i64,
}

impl Status {
    pub fn new(workspace: String) -> Self {
        Self { workspace, ..Self::default() }
    }

    pub fn fold(&mut self, event: &Event) {
        let mut now = |what: &str| {
            if self.activity.as_ref().is_none_or(|activity| activity.what != what) {
                self.activity = Some(Activity { what: what.into(), since: event.at });
            }
        };
        match &event.kind {
            EventKind::TurnStart => {
                now("Finding the model");
                (self.is_in_turn, self.turn_needs_setup) = (true, false);
            }
            EventKind::Waiting { on: Wait::WarmUp } => now("Loading the model"),
            EventKind::StepStart { .. } | EventKind::Waiting { on: Wait::Model } => {
                now("Waiting for the model");
            }
            EventKind::Waiting { on: Wait::Handover } => now("Writing the handover"),
            EventKind::Think { .. } => now("Thinking"),
            EventKind::Text { .. } => now("Writing"),
            EventKind::Retry { .. } => now("Waiting to try again"),
            EventKind::ToolCall { name, .. } => {
                self.running.push_back(format!("Running {name}"));
                now(&self.running[0]);
            }
            EventKind::ToolResult { .. } => {
                self.running.pop_front();
                now(self.running.front().map_or("Saving the step", String::as_str));
            }
            EventKind::TurnEnd { .. } => {
                (self.is_in_turn, self.activity, self.running) = Default::default();
            }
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
            EventKind::SessionStart { session, .. } => self.session = Some(session.clone()),
            EventKind::SessionEnd { saved, .. } => self.is_saved = *saved,
            _ => {}
        }
    }

    /// The agent is busy between turns, as with a molt.
    pub fn is_on_errand(&self) -> bool {
        self.activity.is_some() && !self.is_in_turn
    }

    pub fn end_errand(&mut self) {
        self.activity.take_if(|_| !self.is_in_turn);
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
