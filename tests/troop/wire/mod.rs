//! The wire formats, and the support for weak models.

mod anthropic;
mod chat;
mod errors;
mod gemini;
mod models;
mod network;
pub mod real;
mod responses;
mod scaffold;
mod vendor;
