//! The wire formats, and the support for weak models.

mod anthropic;
mod chat;
mod errors;
mod gemini;
#[cfg(target_os = "linux")]
mod limits;
mod models;
mod network;
mod responses;
mod scaffold;
mod vendor;
