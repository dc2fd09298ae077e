//! Builds an agent from settings and hosts it. The only layer that wires the others together.

mod ask;
mod builder;
mod config;
mod desk;
mod equipment;
mod host;
mod link;
mod models;
mod prompt;
mod senses;
mod settings;

pub(crate) mod agents;
pub(crate) mod goal;
pub(crate) mod mcp;
pub(crate) mod profiles;
pub(crate) mod schedule;
pub(crate) mod serve;
pub(crate) mod sessions;
pub(crate) mod setup;
pub(crate) mod tools;
pub(crate) mod trust;
pub(crate) mod undo;
pub(crate) mod workspace;

pub use crate::agent::{ApprovalMode, Events};
pub use agents::visit;
pub use builder::{Builder, Capability};
pub use host::{Commands, Session, start};
pub(crate) use link::{Launch, be_the_program, detached_session};
pub use link::{detach, is_running};
pub use settings::{Options, Resume, Settings};

use crate::capability::network::LEAD;
