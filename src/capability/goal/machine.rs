//! Decides a goal's next step from its state alone. Nothing that the model says takes part.

use std::cmp::Reverse;

use crate::protocol::text::{counted, one_line};
use crate::protocol::{CheckRun, Goal, GoalLimits, GoalOutcome, Outcome, Risk, RoundTurn};

/// How many rounds in a row may fail to beat the best one.
const PATIENCE: u32 = 3;
/// How many may change no file, before the fresh try that makes it [`PATIENCE`].
const IDLE_PATIENCE: usize = 2;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Run the checks before any work.
    Baseline,
    NewRound,
    /// Have the model work on the current round.
    Work,
    Check,
    /// Go back to the files after this round, and to an empty context.
    Retreat(u32),
    /// Run the goal's new tests on the files that it started with.
    Prove,
    End(GoalOutcome, String),
}

/// What came of [`Step::Prove`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Proof {
    NoNewTests,
    PassWithoutTheWork,
    FailWithoutTheWork,
    /// With the reason.
    Unknown(String),
}

/// `has_news` says that a message waits for the model.
pub fn next(goal: &Goal, has_news: bool) -> Step {
    let step = wanted(goal, has_news);
    let limits = [time_is_up(goal), tokens_are_spent(goal), rounds_are_spent(goal)];
    let that_apply = match step {
        // The wait for the user may be what used the time.
        Step::End(..) => usize::from(lacks_approval(goal)),
        Step::Baseline | Step::Check | Step::Prove => 1,
        Step::Work => 2,
        Step::NewRound | Step::Retreat(_) => 3,
    };
    match limits.into_iter().take(that_apply).flatten().next() {
        Some(limit) => Step::End(
            GoalOutcome::BudgetSpent,
            format!("The goal reached its limit of {limit}. Resume it to grant as much again."),
        ),
        None => step,
    }
}

pub fn lacks_approval(goal: &Goal) -> bool {
    goal.risk == Some(Risk::High) && !goal.approved
}

/// The limits of a goal that is resumed.
pub fn renewed_limits(goal: &Goal) -> GoalLimits {
    let (mut limits, more, spend) = (goal.limits, goal.allowance, goal.spend);
    if rounds_are_spent(goal).is_some() && goal.report.is_some() {
        limits.rounds = spend.rounds.saturating_add(more.rounds);
    }
    if time_is_up(goal).is_some() {
        limits.seconds = spend.elapsed_ms.div_ceil(1000).saturating_add(more.seconds);
    }
    if tokens_are_spent(goal).is_some() {
        limits.tokens = spend.tokens.saturating_add(more.tokens);
    }
    limits
}

pub fn after_proof(proof: Proof) -> (GoalOutcome, String) {
    let lack = match proof {
        Proof::FailWithoutTheWork => {
            let reason = "The checks pass, and the goal's new tests do not pass without its work.";
            return (GoalOutcome::Verified, reason.into());
        }
        Proof::NoNewTests => "The goal added no test".into(),
        Proof::PassWithoutTheWork => "The goal's new tests pass on the starting files too".into(),
        Proof::Unknown(why) => {
            format!("The new tests could not be tried on the starting files: {why}")
        }
    };
    let reason = format!(
        "The project's tests passed before any work, so they show only that nothing broke. {lack}. \
         Review the changes, or give a --check that fails until the goal is met."
    );
    (GoalOutcome::Unverified, reason)
}

fn wanted(goal: &Goal, has_news: bool) -> Step {
    let rounds = goal.spend.rounds;
    if lacks_approval(goal) {
        return Step::End(GoalOutcome::Blocked, UNAPPROVED.into());
    }
    if goal.runs.is_empty() && !goal.checks.is_empty() {
        return Step::Baseline;
    }
    let RoundTurn::Ended(outcome, reason) = &goal.turn else {
        return if rounds == 0 { Step::NewRound } else { Step::Work };
    };
    // The user has seen an outcome after this round, and wants another try.
    let is_revived = goal.revived_after == rounds;
    let cut_short = || match outcome {
        _ if is_revived => Step::NewRound,
        Outcome::TimedOut | Outcome::BudgetSpent => Step::NewRound,
        _ => {
            let reason = reason.as_deref().unwrap_or("the model did not finish");
            Step::End(GoalOutcome::Blocked, format!("The work stopped short: {reason}."))
        }
    };
    let Some(last) = goal.runs.last() else {
        return match outcome {
            Outcome::Done if has_news => Step::NewRound,
            Outcome::Done => Step::End(GoalOutcome::Unverified, NO_CHECK.into()),
            _ => cut_short(),
        };
    };
    if last.round < rounds || (goal.is_stale && (is_revived || last.failed.is_none())) {
        return Step::Check;
    }
    match &last.failed {
        Some(_) if *outcome == Outcome::Failed => cut_short(),
        Some(_) if has_news => Step::NewRound,
        Some(command) => after_failure(goal, command),
        None if last.flagged => Step::End(GoalOutcome::NeedsReview, FLAGGED.into()),
        // Checks that have always passed cannot say that unfinished work is done.
        None if *outcome != Outcome::Done && passed_from_the_start(goal) => match outcome {
            Outcome::StepLimit | Outcome::WindowFull if last.changed => Step::NewRound,
            _ => cut_short(),
        },
        None => after_success(goal, last, has_news),
    }
}

const UNAPPROVED: &str = "The plan is of high risk, and is not approved. Resume the goal in the \
                          workbench to be asked, or with `troop goal resume --yes`.";
const NO_CHECK: &str = "The model says that it is done, but no check proves it: none was given, \
                        and no test command was found. Review the changes, or give a --check.";
const FLAGGED: &str = "The checks pass, but the goal changed the tests or what the checks run. \
                       Review the flags, and undo the goal if they are not what you wanted.";

fn after_success(goal: &Goal, last: &CheckRun, has_news: bool) -> Step {
    let earlier = goal.runs.iter().rfind(|run| run.round < last.round && run.round > 0);
    let was_reminded =
        earlier.is_some_and(|run| run.failed.is_none() && run.open_items <= last.open_items);
    let has_more = has_news || (last.open_items > 0 && !was_reminded);
    if has_more && tokens_are_spent(goal).or(rounds_are_spent(goal)).is_none() {
        return Step::NewRound;
    }
    let mut reason = match (passed_from_the_start(goal), goal.detected) {
        (true, true) => return Step::Prove,
        (true, false) => "Your checks pass, as they did before any work.".to_owned(),
        (false, _) => "The checks failed at the start, and pass now.".to_owned(),
    };
    if last.open_items > 0 {
        reason += &format!(" The agent left {} open.", counted(last.open_items, "item"));
    }
    Step::End(GoalOutcome::Verified, reason)
}

fn after_failure(goal: &Goal, command: &str) -> Step {
    let best = goal.runs.iter().rev().max_by_key(|run| merit(run)).map_or(0, |run| run.round);
    let since = best.max(goal.revived_after).max(goal.retreated_after.unwrap_or(0));
    let stalled = goal.spend.rounds.saturating_sub(since);
    let idle = goal.runs.iter().rev().take_while(|run| run.round > since && !run.changed).count();
    match goal.retreated_after {
        None if stalled >= PATIENCE || idle >= IDLE_PATIENCE => Step::Retreat(best),
        Some(retreat) if stalled >= PATIENCE || (stalled > 0 && since == retreat) => {
            let reason = format!(
                "`{}` still fails, and repairs made no progress, even from a fresh start. Send its \
                 session a hint as a message and then resume the goal, or undo it.",
                one_line(command, 200)
            );
            Step::End(GoalOutcome::Blocked, reason)
        }
        _ => Step::NewRound,
    }
}

/// Higher is better. A baseline that passes is where the work began, not a mark for it to beat.
fn merit(run: &CheckRun) -> impl Ord + use<> {
    let counts = run.round > 0 || run.failed.is_some();
    let tests = run.tests.map(|tests| (tests.passed, Reverse(tests.failed)));
    (!run.flagged, counts, run.passed, tests, Reverse(run.errors.max(1)))
}

pub(super) fn passed_from_the_start(goal: &Goal) -> bool {
    goal.runs.first().is_some_and(|run| run.failed.is_none())
}

fn time_is_up(goal: &Goal) -> Option<String> {
    let seconds = goal.limits.seconds;
    (goal.spend.elapsed_ms / 1000 >= seconds).then(|| match seconds % 60 {
        0 => counted((seconds / 60) as usize, "minute"),
        _ => counted(seconds as usize, "second"),
    })
}

fn tokens_are_spent(goal: &Goal) -> Option<String> {
    (goal.spend.tokens >= goal.limits.tokens).then(|| format!("{} tokens", goal.limits.tokens))
}

fn rounds_are_spent(goal: &Goal) -> Option<String> {
    (goal.spend.rounds >= goal.limits.rounds).then(|| counted(goal.limits.rounds as usize, "round"))
}
