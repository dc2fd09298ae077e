//! Goals from outside their sessions: listing them, and what a new one would start with.

use anyhow::{Context, Result};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::agent::{TurnInfo, event_stream, output_budget};
use crate::capability::goal::{Clues, context};
use crate::protocol::order::Order;
use crate::protocol::{Agenda, ChosenFile, EventKind, Goal, GoalEvent, Item, surviving};
use crate::runtime::equipment::equip;
use crate::runtime::{LEAD, Settings, is_running};

#[derive(Debug, Serialize)]
pub struct StoredGoal {
    pub session: String,
    /// The outcome, or else the phase, or "paused".
    pub state: String,
    #[serde(flatten)]
    pub goal: Goal,
    pub items: Vec<Item>,
}

impl StoredGoal {
    pub fn new(session: &str, Agenda { goal, items }: Agenda) -> Option<Self> {
        goal.map(|goal| Self { session: session.into(), state: goal.state(), goal, items })
    }

    pub fn report_text(self) -> String {
        Agenda { goal: Some(self.goal), items: self.items }.report_text().unwrap_or_default()
    }
}

/// Every goal of the workspace, newest first.
pub async fn list(settings: &Settings) -> Result<Vec<StoredGoal>> {
    let mut goals = Vec::new();
    for session in settings.store.sessions_with_goals(settings.workspace()).await? {
        goals.extend(of_session(settings, &session.id).await?);
    }
    goals.order_by_key(|it| std::cmp::Reverse(it.goal.started_at));
    Ok(goals)
}

/// The last goal of the session whose id starts with `id`, or else of the workspace.
pub async fn last(settings: &Settings, id: Option<&str>) -> Result<StoredGoal> {
    let Some(id) = id else {
        let newest = list(settings).await?.into_iter().next();
        return newest.context("this workspace has had no goal. Start one: troop goal run TEXT");
    };
    let id = settings.store.session(id).await?.id;
    of_session(settings, &id).await?.pop().with_context(|| format!("session {id} has no goal"))
}

/// The sessions of the workspace whose goal is running now.
pub async fn running(settings: &Settings) -> Result<Vec<String>> {
    let mut running = Vec::new();
    let sessions = settings.store.sessions_with_goals(settings.workspace()).await?;
    for session in sessions.into_iter().filter(|session| is_running(settings, &session.id)) {
        let last = of_session(settings, &session.id).await?.pop();
        running.extend(last.filter(|last| last.goal.running).map(|last| last.session));
    }
    Ok(running)
}

/// Oldest first.
async fn of_session(settings: &Settings, id: &str) -> Result<Vec<StoredGoal>> {
    let (mut goals, mut agenda) = (Vec::new(), Agenda::default());
    for event in surviving(settings.store.events(id).await?) {
        if matches!(event.kind, EventKind::Goal(GoalEvent::GoalStart { .. })) {
            goals.extend(StoredGoal::new(id, std::mem::take(&mut agenda)));
        }
        agenda.apply(&event);
    }
    if !is_running(settings, id) {
        agenda.goal.iter_mut().for_each(|goal| goal.running = false);
    }
    goals.extend(StoredGoal::new(id, agenda));
    Ok(goals)
}

/// The files that a goal with this text would start with, before any check has run.
pub async fn files_for(settings: &Settings, text: String) -> Result<Vec<ChosenFile>> {
    let (emitter, _events) = event_stream(LEAD);
    let (body, equipment) = equip(settings, &emitter)?;
    let (session, title, cancel) = (String::new(), String::new(), CancellationToken::new());
    let turn = TurnInfo { session, seq: 0, title, cancel, emitter };
    let window = settings.options.context.or(settings.config.context).map(Into::into);
    let cx = body.context(&turn, "context", output_budget(window) / 2);
    let clues = Clues { goal: text, ..Clues::default() };
    Ok(context::choose(&equipment.sandbox, &equipment.shell, clues, &cx).await?.files)
}
