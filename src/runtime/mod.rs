//! Builds an agent from settings and hosts it. The only layer that wires the others together.

mod config;
mod desk;
mod equipment;
mod host;
mod models;
mod prompt;
mod settings;

pub(crate) mod profiles;
pub(crate) mod sessions;
pub(crate) mod setup;
pub(crate) mod tools;
pub(crate) mod trust;
pub(crate) mod undo;

pub use crate::agent::{ApprovalMode, Events};
pub use host::{Commands, Session, start};
pub use settings::{Options, Resume, Settings};

/// The agent that the user talks to.
const LEAD: &str = "lead";
