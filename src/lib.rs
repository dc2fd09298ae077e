//! troop, a terminal workbench for AI agents that run on your own machine.
//!
//! [`runtime::start`] hosts an agent. It takes [`protocol::Command`]s and reports
//! [`protocol::Event`]s, and troop's own frontends use nothing else.

pub mod frontend;
pub mod protocol;
pub mod runtime;

mod agent;
mod capability;
mod platform;
mod provider;
