//! What an agent can do. Each folder owns its tools, hooks and prompt text.

pub mod briefing;
pub mod checkpoint;
pub mod email;
pub mod files;
pub mod git;
pub mod goal;
pub mod mcp;
pub mod media;
pub mod memory;
pub mod molt;
pub mod network;
pub mod openclaw;
pub mod schedule;
pub mod shell;
pub mod skills;
pub mod web;
pub mod workers;
