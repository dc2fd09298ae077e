//! What the model is told about a goal.
//!
//! A small model gets one plain request, with the task last, and never hears of plans or rounds.

use super::machine::passed_from_the_start;
use super::{items, output};
use crate::protocol::text::{clip_middle, one_line};
use crate::protocol::{Agenda, CheckRun, Goal, GoalReport, Item, ItemStatus};

const SMALL_OUTPUT_BYTES: usize = 400;
const SUMMARY_FILES: usize = 12;
const LINE_CHARS: usize = 200;
/// How much of the failed attempt's diff a fresh context sees.
const ATTEMPT_BYTES: usize = 1_500;

const RULES: &str = "When you stop, troop runs the checks itself, and only they end the goal. Do \
                     not delete, skip or weaken tests, or change what the checks run.";
const PLAN_FIRST: &str = "Before you change anything, call use_tool plan {\"action\":\"set\",\
    \"items\":[a few short steps],\"risk\":\"low\"|\"medium\"|\"high\"}; high means hard to take \
    back. Then do the work, and after each step call plan {\"action\":\"done\",\"id\":N}.";

/// Whether the current round starts with nothing of the goal in the context.
pub fn is_opening(goal: &Goal) -> bool {
    goal.spend.rounds == 1 || goal.retreated_after == goal.spend.rounds.checked_sub(1)
}

/// The run that describes the files as the current round finds them.
pub fn latest_run(goal: &Goal) -> Option<&CheckRun> {
    let returned_to = goal.retreated_to.filter(|_| is_opening(goal));
    goal.runs.iter().rfind(|run| returned_to.is_none_or(|round| run.round == round))
}

/// The request that starts the current round.
pub fn request(goal: &Goal, list: &[Item], output_bytes: usize) -> String {
    let failure = latest_run(goal).and_then(|run| failure(run, output_bytes));
    if is_opening(goal) {
        let wants_test = goal.detected && passed_from_the_start(goal);
        let test = "The tests pass already, so add one that fails without your change.";
        let parts = [
            Some(standing(goal)),
            failure,
            wants_test.then(|| test.into()),
            (goal.spend.rounds == 1).then(|| PLAN_FIRST.into()),
        ];
        return parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    }
    let open: Vec<_> = list.iter().filter(|item| item.is_open()).cloned().collect();
    match failure {
        Some(failure) => {
            let flags = goal.flags.iter().map(|flag| format!("\nTake this back: {}.", flag.reason));
            let flags: String = flags.take(SUMMARY_FILES).collect();
            format!("The goal is not met. {failure}\n\nFind the cause and fix it.{flags}")
        }
        None if open.is_empty() => go_on(goal),
        None => format!(
            "The checks pass, but these items are open. Do them, and mark each done:\n{}",
            items::listed(&open)
        ),
    }
}

/// The same for a small model, which starts each round with an empty context.
pub fn plain_request(goal: &Goal, list: &[Item]) -> String {
    let active = list.iter().find(|item| item.status == ItemStatus::Active);
    if let Some(item) = active.filter(|item| !items::is_whole(item, goal)) {
        return item.text.clone();
    }
    let names_a_file = goal.context.iter().any(|file| goal.text.contains(&file.path));
    let failure = latest_run(goal).filter(|_| goal.spend.rounds > 1 || !names_a_file);
    let place = goal.context.iter().find(|file| !super::tamper::is_test(&file.path));
    let parts = [
        failure.and_then(|run| self::failure(run, SMALL_OUTPUT_BYTES)),
        place.filter(|_| !names_a_file).map(|file| format!("The code is in {}.", file.path)),
        Some(goal.text.clone()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub fn plan_changed(list: &[Item]) -> String {
    format!(
        "The user changed your plan. Follow it, and leave out [-] items:\n{}",
        items::listed(list)
    )
}

/// For a round that was cut short.
pub fn go_on(goal: &Goal) -> String {
    format!("Go on with this, and do not redo what is done: {}", goal.text)
}

/// The handover to the fresh try. `attempt` is the diff of the work that was given up.
pub fn what_failed(goal: &Goal, attempt: &str) -> String {
    let ending = goal.runs.last().and_then(|run| failure(run, SMALL_OUTPUT_BYTES));
    let tried = match attempt {
        "" => "An earlier attempt changed no file.".to_owned(),
        diff => format!("An earlier attempt got this far:\n{}", clip_middle(diff, ATTEMPT_BYTES)),
    };
    format!(
        "{tried}\nAfter it, {}\nThe files are back at their best state. Try another way.",
        ending.unwrap_or_default()
    )
}

/// The objective and the criteria, word for word.
pub(super) fn standing(goal: &Goal) -> String {
    let checks: String = goal.checks.iter().map(|check| format!("\n$ {check}")).collect();
    match checks.is_empty() {
        true => format!("Your goal: {}", goal.text),
        false => format!("Your goal: {}\n\nIts checks:{checks}\n{RULES}", goal.text),
    }
}

/// `None` if there is no list worth the tokens.
pub(super) fn plan(Agenda { goal, items }: &Agenda) -> Option<String> {
    let is_own = |item: &Item| goal.as_ref().is_none_or(|goal| !items::is_whole(item, goal));
    let is_approved = goal.as_ref().is_some_and(|goal| goal.approved && goal.running);
    let approved = if is_approved { ", which the user approved" } else { "" };
    let has_open = items.iter().any(|item| item.is_open() && is_own(item));
    has_open.then(|| format!("Your plan{approved}:\n{}", items::listed(items)))
}

/// What stays with the session when a goal has ended.
pub(super) fn summary(goal: &Goal, report: &GoalReport) -> String {
    let files = report.files.iter().take(SUMMARY_FILES).map(|it| one_line(&it.path, LINE_CHARS));
    let files = match files.collect::<Vec<_>>().join(", ") {
        files if files.is_empty() => "nothing".to_owned(),
        files => files,
    };
    let (text, outcome) = (one_line(&goal.text, LINE_CHARS), report.outcome);
    format!("The last goal, \"{text}\", ended as {outcome}. It changed {files}.")
}

fn failure(run: &CheckRun, bytes: usize) -> Option<String> {
    Some(format!("`{}` fails:\n{}", run.failed.as_ref()?, output::excerpt(&run.output, bytes)))
}
