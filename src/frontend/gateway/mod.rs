//! `troop serve`: agents with no terminal, behind a WebSocket and chat channels.

pub mod channel;
