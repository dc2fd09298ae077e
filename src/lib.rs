//! troop, a terminal workbench for AI agents that run on your own machine.
//!
//! A [`Builder`] starts an agent. It takes [`protocol::Command`]s and reports
//! [`protocol::Event`]s, and troop's own frontends use nothing else.
//!
//! ```no_run
#![doc = include_str!("../examples/stock.rs")]
//! ```

pub mod frontend;
pub mod protocol;
pub mod runtime;

mod agent;
mod capability;
mod platform;
mod provider;

pub use runtime::{Builder, Capability, Options, Session, Settings};

/// What it takes to write a tool.
pub mod tool {
    pub use async_trait::async_trait;

    pub use crate::agent::{Caller, Detour, Effect, Tool, ToolContext, ToolError, ToolOutput};
}
