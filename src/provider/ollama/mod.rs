//! Ollama's native API: chat, and managing the server's models.

mod address;
mod chat;
mod facts;
mod failure;
mod installed;
mod manage;
mod reply;
mod server;
mod wire;

pub use address::PORT;
pub use chat::connect;
pub use facts::Facts;
pub use installed::{DRAFT_TAG, best, list_models};
pub use manage::{Persistence, Progress, PullError, Recipe, Version};
pub use server::Server;

/// The one spelling of a model's name. `hf:ORG/REPO` is what importing it makes.
pub fn model_name(given: &str) -> String {
    let name = given.trim();
    let name = name.strip_suffix(":latest").unwrap_or(name);
    match name.split_once(':') {
        Some((scheme, repo)) if scheme.eq_ignore_ascii_case("hf") && repo.contains('/') => {
            format!("hf.co/{repo}")
        }
        _ => name.into(),
    }
}
