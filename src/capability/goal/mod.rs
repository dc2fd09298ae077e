//! Goals: the list of work items, the choice of context, the checks, and what follows from them.
//!
//! All state is the fold of the session's stored events, so a goal resumes where it was cut off.
//! `machine`, `brief`, `output` and the rules of `tamper` decide without I/O.

pub mod brief;
pub mod checks;
mod config;
pub mod context;
mod items;
pub mod machine;
mod output;
mod plan;
mod rank;
pub mod tamper;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use async_trait::async_trait;
use jiff::Timestamp;

pub use self::config::GoalConfig;
pub use self::rank::{Clues, words};
use crate::agent::{AnyTool, Approvals, Emitter, Hook, Meter, Note, ToolError, TurnInfo};
use crate::platform::lock;
use crate::protocol::{
    Agenda, Event, EventKind, Goal, GoalEvent, GoalPhase, ModelInfo, Molt, Outcome, RoundTurn,
    Spend, Usage,
};

/// One session's goal and items.
pub struct Goals {
    emitter: Emitter,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    agenda: Agenda,
    /// The number of the latest event.
    seq: u64,
    run: Option<Run>,
    /// A goal has run in this process, so the session's grants are more recent than the goal's.
    has_run: bool,
    /// The items that the user wrote, which the model's next plan does not replace.
    users_items: HashSet<u32>,
    /// The chosen files, until the model gets them.
    files: Option<String>,
    /// The request that stated the goal has been shed.
    has_molted: bool,
}

/// A goal's time in this process, from its start or a resume.
struct Run {
    earlier: Spend,
    since: Instant,
    meter: Arc<Meter>,
    metered_before: Usage,
    approvals: Arc<Approvals>,
    /// The background jobs up to this one are not the goal's.
    last_job: u32,
    /// The model can follow a list of items.
    follows_items: bool,
    in_turn: bool,
    must_stop: bool,
}

pub fn tools(goals: &Arc<Goals>) -> Vec<Box<dyn AnyTool>> {
    vec![Box::new(plan::Plan(goals.clone()))]
}

impl Goals {
    pub fn new(emitter: &Emitter) -> Arc<Self> {
        Arc::new(Self { emitter: emitter.clone(), state: Mutex::default() })
    }

    /// Starts over from a session's events.
    pub fn load(&self, agenda: Agenda) {
        lock(&self.state).agenda = agenda;
    }

    /// With its spend as of now.
    pub fn goal(&self) -> Option<Goal> {
        let state = lock(&self.state);
        let mut goal = state.agenda.goal.clone()?;
        if let Some(run) = &state.run {
            goal.spend = Spend { rounds: goal.spend.rounds, ..run.spend() };
        }
        Some(goal)
    }

    pub fn is_running(&self) -> bool {
        lock(&self.state).run.is_some()
    }

    pub fn last_seq(&self) -> u64 {
        lock(&self.state).seq
    }

    /// The step is on disk after the journal's next save.
    pub fn record(&self, step: GoalEvent) {
        if matches!(step, GoalEvent::GoalStart { .. }) {
            lock(&self.state).users_items.clear();
        }
        let kind = EventKind::Goal(step);
        let (seq, agent) = (self.emitter.keep(kind.clone()), self.emitter.agent().clone());
        let mut state = lock(&self.state);
        state.agenda.apply(&Event { kind, seq, agent, at: Timestamp::now().as_millisecond() });
        state.seq = seq;
    }

    /// Starts the clock and the count of tokens, and brings back the grants of an earlier process.
    pub fn begin_run(
        &self,
        meter: &Arc<Meter>,
        approvals: &Arc<Approvals>,
        last_job: u32,
        follows_items: bool,
    ) {
        let mut state = lock(&self.state);
        let Some(goal) = &state.agenda.goal else { return };
        if !state.has_run {
            approvals.hold(&goal.grants);
        }
        let (meter, approvals) = (meter.clone(), approvals.clone());
        let (earlier, metered_before) = (goal.spend, meter.spent());
        state.run = Some(Run {
            earlier,
            since: Instant::now(),
            meter,
            metered_before,
            approvals,
            last_job,
            follows_items,
            in_turn: false,
            must_stop: false,
        });
        (state.has_run, state.has_molted) = (true, false);
    }

    pub fn end_run(&self) {
        let mut state = lock(&self.state);
        (state.run, state.files) = (None, None);
    }

    /// If a goal is running, gives the last background job from before it.
    pub fn request_stop(&self) -> Option<u32> {
        let mut state = lock(&self.state);
        let run = state.run.as_mut()?;
        run.must_stop = true;
        Some(run.last_job)
    }

    pub fn must_stop(&self) -> bool {
        lock(&self.state).run.as_ref().is_some_and(|run| run.must_stop)
    }

    /// Whether a model is at work that would follow a change to the items.
    pub fn is_heeded(&self) -> bool {
        lock(&self.state).run.as_ref().is_some_and(|run| run.in_turn && run.follows_items)
    }

    pub fn enter(&self, phase: GoalPhase) {
        self.keep_grants();
        if let Some(Goal { spend, .. }) = self.goal() {
            self.record(GoalEvent::GoalPhase { phase, spend });
        }
    }

    /// The model gets `text` just before its next request.
    pub fn hand_over(&self, text: Option<String>) {
        lock(&self.state).files = text;
    }

    pub fn begin_turn(&self) {
        lock(&self.state).run.iter_mut().for_each(|run| run.in_turn = true);
    }

    /// Follows the journal's own record of how the round's turn ended.
    pub fn end_turn(&self, outcome: Outcome, reason: Option<String>) {
        let mut state = lock(&self.state);
        state.run.iter_mut().for_each(|run| run.in_turn = false);
        if let Some(goal) = &mut state.agenda.goal {
            goal.turn = match outcome {
                Outcome::Interrupted => RoundTurn::Begun,
                outcome => RoundTurn::Ended(outcome, reason),
            };
        }
    }

    fn keep_grants(&self) {
        let state = lock(&self.state);
        let (Some(run), Some(goal)) = (&state.run, &state.agenda.goal) else { return };
        let grants = run.approvals.session_grants();
        if grants != goal.grants {
            drop(state);
            self.record(GoalEvent::GoalGrants { grants });
        }
    }

    /// The running goal, if there is one.
    fn running(&self) -> Option<Goal> {
        self.is_running().then(|| self.goal())?
    }
}

impl Run {
    fn spend(&self) -> Spend {
        let (now, before) = (self.meter.spent(), self.metered_before);
        let usage = Usage {
            input_tokens: now.input_tokens.saturating_sub(before.input_tokens),
            output_tokens: now.output_tokens.saturating_sub(before.output_tokens),
            cost: now.cost.map(|dollars| dollars - before.cost.unwrap_or(0.0)),
            ..now
        };
        let elapsed_ms = self.earlier.elapsed_ms + self.since.elapsed().as_millis() as u64;
        Spend { elapsed_ms, ..self.earlier.plus(usage) }
    }
}

#[async_trait]
impl Hook for Goals {
    /// A small model gets none: it takes whatever it is told for its task.
    fn notes(&self, model: &ModelInfo) -> Vec<Note> {
        if model.small {
            return Vec::new();
        }
        let state = lock(&self.state);
        let goal = state.agenda.goal.as_ref().and_then(|goal| match &goal.report {
            Some(report) => Some(brief::summary(goal, report)),
            None => (goal.running && state.has_molted).then(|| brief::standing(goal)),
        });
        let notes = [("goal state", goal), ("plan", brief::plan(&state.agenda))].into_iter();
        notes
            .filter_map(|(source, text)| Some(Note { source: source.into(), text: text? }))
            .collect()
    }

    fn is_gone(&self, source: &str) -> bool {
        source == "plan"
    }

    async fn notes_for(&self, _: &str, _: &ModelInfo) -> Vec<Note> {
        let files = lock(&self.state).files.take();
        Vec::from_iter(files.map(|text| Note { source: "files".into(), text }))
    }

    async fn permit_change(&self, _: &TurnInfo) -> Result<(), ToolError> {
        let Some(goal) = self.running() else { return Ok(()) };
        if machine::lacks_approval(&goal) {
            return Err(ToolError::refused("Not run: the user has not approved your plan."));
        }
        self.settle_plan();
        Ok(())
    }

    fn after_change(&self) {
        self.keep_grants();
    }

    async fn after_molt(&self, _: &Molt) {
        lock(&self.state).has_molted = true;
    }
}
