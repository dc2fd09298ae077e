//! Changes to the list of work items, by the user, the model and the runtime.
//!
//! While any item is open, exactly one is active.

use super::Goals;
use crate::platform::lock;
use crate::protocol::text::one_line;
use crate::protocol::{Goal, GoalCommand, GoalEvent, GoalPhase, Item, ItemStatus};

const MOST_ITEMS: usize = 100;
const MOST_CHARS: usize = 1_000;
/// The item that stands for a whole goal shows this much of it.
const GOAL_CHARS: usize = 200;

/// Whether the item only stands for a goal that has no plan.
pub fn is_whole(item: &Item, goal: &Goal) -> bool {
    item.text == one_line(&goal.text, GOAL_CHARS)
}

pub fn listed(items: &[Item]) -> String {
    items.iter().map(Item::to_string).collect::<Vec<_>>().join("\n")
}

impl Goals {
    pub fn items(&self) -> Vec<Item> {
        lock(&self.state).agenda.items.clone()
    }

    /// Carries out a user's change to the items. Any other command changes nothing.
    pub fn edit(&self, command: GoalCommand) -> Result<(), String> {
        let mut written = None;
        self.change(|items| {
            match command {
                GoalCommand::AddItem { text } => written = Some(add(items, &text)?),
                GoalCommand::EditItem { id, text } => {
                    let at = position(items, id)?;
                    (items[at].text, written) = (checked(&text)?, Some(id));
                }
                GoalCommand::MoveItem { id, to } => {
                    let item = items.remove(position(items, id)?);
                    items.insert(to.min(items.len()), item);
                }
                GoalCommand::MarkItem { id, status } => mark(items, id, status)?,
                _ => {}
            }
            Ok(())
        })?;
        lock(&self.state).users_items.extend(written);
        Ok(())
    }

    /// Gives a goal that has no plan its one item, and ends the planning.
    pub fn settle_plan(&self) {
        let Some(goal) = self.running() else { return };
        if self.items().is_empty() {
            let text = one_line(&goal.text, GOAL_CHARS);
            self.record(GoalEvent::Items {
                items: vec![Item { id: 1, text, status: ItemStatus::Active }],
            });
        }
        if goal.phase == GoalPhase::Planning {
            self.enter(GoalPhase::Working);
        }
    }

    /// After checks that pass, ends the active item if no model will. Gives how many stay open.
    pub fn credit_item(&self, goal: &Goal, model_keeps_none: bool) -> usize {
        let is_met = |item: &Item| match item.status {
            ItemStatus::Active => model_keeps_none || is_whole(item, goal),
            ItemStatus::Pending => is_whole(item, goal),
            _ => false,
        };
        let mut items = self.items();
        items.iter_mut().filter(|item| is_met(item)).for_each(|it| it.status = ItemStatus::Done);
        self.set_items(items);
        self.items().iter().filter(|item| item.is_open()).count()
    }

    /// Puts a new plan in the place of the open items, but for those that the user wrote.
    pub(super) fn replan(&self, texts: &[String]) -> Result<(), String> {
        let users = lock(&self.state).users_items.clone();
        let in_goal = self.is_running();
        self.change(|items| {
            let is_kept = |item: &Item| match item.is_open() {
                true => users.contains(&item.id),
                false => in_goal,
            };
            items.retain(is_kept);
            // The id of an item that is gone may be given out again.
            lock(&self.state).users_items.retain(|id| items.iter().any(|it| it.id == *id));
            texts.iter().try_for_each(|text| match checked(text)? {
                text if items.iter().any(|item| item.text == text) => Ok(()),
                text => add(items, &text).map(drop),
            })
        })
    }

    pub(super) fn change(
        &self,
        change: impl FnOnce(&mut Vec<Item>) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut items = self.items();
        change(&mut items)?;
        self.set_items(items);
        Ok(())
    }

    fn set_items(&self, mut items: Vec<Item>) {
        if !items.iter().any(|item| item.status == ItemStatus::Active)
            && let Some(next) = items.iter_mut().find(|item| item.is_open())
        {
            next.status = ItemStatus::Active;
        }
        if items != self.items() {
            self.record(GoalEvent::Items { items });
        }
    }
}

/// Gives the new item's id.
pub fn add(items: &mut Vec<Item>, text: &str) -> Result<u32, String> {
    if items.len() >= MOST_ITEMS {
        return Err(format!("a list holds at most {MOST_ITEMS} items"));
    }
    let id = items.iter().map(|item| item.id).max().unwrap_or(0) + 1;
    items.push(Item { id, text: checked(text)?, status: ItemStatus::Pending });
    Ok(id)
}

pub fn mark(items: &mut [Item], id: u32, status: ItemStatus) -> Result<(), String> {
    let at = position(items, id)?;
    if status == ItemStatus::Active {
        let active = items.iter_mut().filter(|item| item.status == status);
        active.for_each(|item| item.status = ItemStatus::Pending);
    }
    items[at].status = status;
    Ok(())
}

fn position(items: &[Item], id: u32) -> Result<usize, String> {
    items.iter().position(|item| item.id == id).ok_or_else(|| format!("there is no item {id}"))
}

fn checked(text: &str) -> Result<String, String> {
    let line = one_line(text, MOST_CHARS);
    if line.is_empty() || text.chars().count() > MOST_CHARS {
        return Err(format!("an item has 1 to {MOST_CHARS} characters"));
    }
    Ok(line)
}
