//! Plain data that every layer shares. Nothing here does I/O.
//!
//! A frontend sends [`Command`]s and receives [`Event`]s. Both are JSON objects with a `type`.

mod approval;
mod command;
mod context;
mod decode;
pub(crate) mod difference;
mod event;
mod goal;
mod image;
mod mail;
mod mcp;
mod memory;
mod message;
mod model;
pub(crate) mod near_miss;
mod network;
pub(crate) mod order;
mod profile;
pub(crate) mod schedule;
mod skill;
pub mod text;
mod tool;
mod undo;

pub use approval::*;
pub use command::*;
pub use context::*;
pub use event::*;
pub use goal::*;
pub use mail::*;
pub use mcp::*;
pub use memory::*;
pub use message::*;
pub use model::*;
pub use network::*;
pub use profile::*;
pub use schedule::*;
pub use skill::*;
pub use tool::*;
pub use undo::*;
