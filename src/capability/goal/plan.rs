//! The `plan` tool, and the approval of a high-risk plan.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Goals, items, machine};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::protocol::{GoalEvent, GoalPhase, ItemStatus, Question, Risk};

pub struct Plan(pub Arc<Goals>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// For set and add
    items: Option<Vec<String>>,
    /// For set. High if it deletes data, migrates, or is hard to take back
    risk: Option<Level>,
    /// For start and done
    id: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Set,
    Add,
    Start,
    Done,
    List,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    Low,
    Medium,
    High,
}

#[async_trait]
impl Tool for Plan {
    type Args = Args;

    const NAME: &'static str = "plan";
    const DESCRIPTION: &'static str = "Keep the list of work items that the user sees. Set \
                                       replaces the open items. Done also starts the next one.";
    const BRIEF: Option<&'static str> = Some("to-do list");

    fn title(&self, args: &Args) -> String {
        let verb = match args.action {
            Action::Set => "set",
            Action::Add => "add",
            Action::Start => "start",
            Action::Done => "done",
            Action::List => "list",
        };
        args.id.map_or(verb.into(), |id| format!("{verb} {id}"))
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Remembers
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let goals = &self.0;
        let texts = args.items.unwrap_or_default();
        let active = goals.items().into_iter().find(|item| item.status == ItemStatus::Active);
        let mark = |status| match args.id.or(active.as_ref().map(|item| item.id)) {
            Some(id) => goals.change(|list| items::mark(list, id, status)),
            None => Err("no item is open".to_owned()),
        };
        let changed = match args.action {
            Action::Set | Action::Add if texts.is_empty() => Err("give the items".to_owned()),
            Action::Set => goals.replan(&texts),
            Action::Add => {
                goals.change(|list| texts.iter().try_for_each(|it| items::add(list, it).map(drop)))
            }
            Action::Start => mark(ItemStatus::Active),
            Action::Done => mark(ItemStatus::Done),
            Action::List => Ok(()),
        };
        let list = || match items::listed(&goals.items()) {
            list if list.is_empty() => "There are no items.".to_owned(),
            list => list,
        };
        changed
            .map_err(|problem| ToolError::failed(format!("Not changed: {problem}.\n{}", list())))?;
        if let (Action::Set | Action::Add, Some(goal)) = (args.action, goals.running()) {
            let risk = match args.risk {
                // Calling it harmless must not get a refused plan past the user.
                _ if machine::lacks_approval(&goal) => None,
                Some(Level::Low) => Some(Risk::Low),
                Some(Level::Medium) => Some(Risk::Medium),
                Some(Level::High) => Some(Risk::High),
                None => None,
            };
            risk.into_iter().for_each(|risk| goals.record(GoalEvent::GoalRisk { risk }));
            goals.seek_approval(cx).await.map_err(|refusal| ToolError {
                text: format!("{} Change nothing until a plan is approved.", refusal.text),
                ..refusal
            })?;
            goals.settle_plan();
        }
        Ok(ToolOutput::text(list()))
    }
}

impl Goals {
    /// Puts the plan to the user, if it is of high risk and not approved yet.
    pub async fn seek_approval(&self, cx: &ToolContext) -> Result<(), ToolError> {
        if !self.running().is_some_and(|goal| machine::lacks_approval(&goal)) {
            return Ok(());
        }
        self.enter(GoalPhase::Approval);
        let action = items::listed(&self.items());
        let reason = "the agent rates this plan as high risk".into();
        let answer = cx.ask(Question { action, reason, ..Question::default() }).await;
        self.enter(GoalPhase::Working);
        answer.map(|()| self.record(GoalEvent::GoalApproved))
    }
}
