//! The kernel: a brain that asks the model, a body that runs tools, and the turn that joins them.
//!
//! It knows no capability. Those reach it as [`Tool`]s and [`Hook`]s. Every decision (`next`,
//! `guard`, `history`, `handover`, `window`) is free of I/O.

mod approvals;
mod body;
mod brain;
mod errand;
mod guard;
mod handover;
mod history;
mod hook;
mod inbox;
mod journal;
mod meter;
mod molt;
mod next;
mod redactor;
mod report;
pub mod schema;
mod shape;
mod step;
mod stream;
mod tool;
mod toolbox;
mod turn;
mod window;

pub use approvals::{ApprovalMode, Approvals};
pub use body::Body;
pub use brain::{Brain, Connector};
pub use errand::request_at;
pub use hook::{Attachment, Hook, Note, TurnInfo};
pub use inbox::{Errand, Inbox};
pub use journal::Journal;
pub use meter::Meter;
pub use redactor::Redactor;
pub use shape::Shape;
pub use stream::{Emitter, Events, event_stream};
pub use tool::{
    AnyTool, Caller, Detour, Effect, PreparedCall, Tool, ToolContext, ToolError, ToolOutput,
};
pub use toolbox::Toolbox;
pub use turn::{Agent, Limits};
pub use window::{output_budget, tokens_in};
