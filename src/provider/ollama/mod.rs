//! Ollama's native API: chat, and managing the server's models.

mod chat;
mod server;

pub use chat::connect;
pub use server::Server;

pub async fn list_models(_endpoint: &super::Endpoint) -> Result<Vec<String>, super::ProviderError> {
    Ok(Vec::new())
}
