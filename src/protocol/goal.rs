//! Goals, which run until a check proves them done, and the list of work items.
//!
//! The events are small steps. [`Agenda`] folds them into the whole picture, for the runtime and
//! for every frontend alike.

mod agenda;
mod parse;
mod report;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::agenda::{Agenda, Goal, RoundTurn};
use super::{FileChange, FileDiff, Grant};

/// One that cannot be carried out is answered by [`GoalEvent::GoalRefused`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum GoalCommand {
    /// A high-risk plan is put to the user as an ordinary approval.
    StartGoal {
        text: String,
        /// With none, the project's own test command.
        #[serde(default)]
        checks: Vec<String>,
        #[serde(default)]
        limits: LimitChoices,
    },
    StopGoal,
    /// Goes on with the session's last goal. A limit that was reached is granted once more.
    ResumeGoal,
    /// Answered by [`GoalEvent::GoalDiff`].
    DiffGoal,
    /// This and the other changes to items are answered by [`GoalEvent::Items`].
    AddItem {
        text: String,
    },
    EditItem {
        id: u32,
        text: String,
    },
    /// `to` is the item's new place in the list, from 0.
    MoveItem {
        id: u32,
        to: usize,
    },
    /// Skips an item, or takes that back with [`ItemStatus::Pending`].
    MarkItem {
        id: u32,
        status: ItemStatus,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum GoalEvent {
    /// Empties the list of items.
    GoalStart {
        text: String,
        checks: Vec<String>,
        /// The checks are the project's own test command, not the user's choice.
        detected: bool,
        limits: GoalLimits,
    },
    GoalResume {
        limits: GoalLimits,
    },
    /// What the goal does from here on, and all that it has spent so far.
    GoalPhase {
        phase: GoalPhase,
        spend: Spend,
    },
    GoalContext {
        files: Vec<ChosenFile>,
    },
    GoalRisk {
        risk: Risk,
    },
    /// The user accepted a high-risk plan.
    GoalApproved,
    /// The rights that the session holds beyond the sandbox, for a resume in another process.
    GoalGrants {
        grants: Vec<Grant>,
    },
    GoalChecked(CheckRun),
    /// The files went back to what they were after `round`, and the context starts afresh.
    GoalRetreat {
        round: u32,
    },
    /// Every flag that stands now.
    GoalFlags {
        flags: Vec<TamperFlag>,
    },
    GoalEnd(GoalReport),
    /// The whole list, in order. It also exists outside a goal.
    Items {
        items: Vec<Item>,
    },
    /// The session was opened with a goal that has no outcome and is not running.
    GoalPaused,
    /// Live. Everything that the goal has changed so far.
    GoalDiff {
        files: Vec<FileChange>,
        diffs: Vec<FileDiff>,
    },
    /// Live.
    GoalRefused {
        reason: String,
    },
}

impl GoalEvent {
    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::GoalDiff { .. } | Self::GoalRefused { .. })
    }
}

/// The limits that the user named. The configuration has the rest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LimitChoices {
    pub rounds: Option<u32>,
    pub seconds: Option<u64>,
    pub tokens: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct GoalLimits {
    pub rounds: u32,
    pub seconds: u64,
    pub tokens: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Rounds begun, which is also the number of the current one.
    pub rounds: u32,
    pub elapsed_ms: u64,
    /// Read and written, by workers and for molts too.
    pub tokens: u64,
    /// US dollars, where prices are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalPhase {
    Baseline,
    Planning,
    /// A high-risk plan waits for the user.
    Approval,
    Working,
    Checking,
    /// The goal's new tests run on the files that it started with.
    Proving,
}

impl fmt::Display for GoalPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline => "baseline",
            Self::Planning => "planning",
            Self::Approval => "needs approval",
            Self::Working => "working",
            Self::Checking => "checking",
            Self::Proving => "proving",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    Low,
    Medium,
    High,
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// Stays the same when the item moves.
    pub id: u32,
    pub text: String,
    pub status: ItemStatus,
}

impl Item {
    pub fn is_open(&self) -> bool {
        matches!(self.status, ItemStatus::Pending | ItemStatus::Active)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemStatus {
    Pending,
    Active,
    Done,
    Skipped,
}

impl ItemStatus {
    pub fn mark(self) -> &'static str {
        match self {
            Self::Pending => "[ ]",
            Self::Active => "[>]",
            Self::Done => "[x]",
            Self::Skipped => "[-]",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChosenFile {
    pub path: String,
    /// Such as "named in the failing output; mentions total, tax".
    pub reason: String,
    /// The model got the text, not only the name.
    pub included: bool,
}

/// One run of the checks, in order, up to the first that fails.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckRun {
    /// 0 for the baseline.
    pub round: u32,
    /// How many of the checks passed.
    pub passed: usize,
    /// The command that failed, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// If the output said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCount>,
    /// How many lines of the failing output report an error.
    pub errors: u32,
    /// The part of the last command's output that matters.
    pub output: String,
    pub elapsed_ms: u64,
    /// The round changed files.
    pub changed: bool,
    /// A [`TamperFlag`] stood.
    pub flagged: bool,
    /// How many items were left to do.
    pub open_items: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCount {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl TestCount {
    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

/// A change that may have made the checks easier to pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TamperFlag {
    /// Such as "tests/total.rs: an assertion was removed or changed".
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<FileDiff>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalReport {
    pub outcome: GoalOutcome,
    /// Why, and the next step if there is one.
    pub reason: String,
    pub files: Vec<FileChange>,
    pub spend: Spend,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalOutcome {
    Verified,
    /// The checks pass, but there are [`TamperFlag`]s.
    NeedsReview,
    /// Nothing fails, and nothing proves the goal done.
    Unverified,
    Blocked,
    BudgetSpent,
    Stopped,
}

impl fmt::Display for GoalOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Verified => "verified",
            Self::NeedsReview => "needs review",
            Self::Unverified => "unverified",
            Self::Blocked => "blocked",
            Self::BudgetSpent => "budget spent",
            Self::Stopped => "stopped",
        })
    }
}
