//! The wire formats of OpenAI, Anthropic and Google.

use super::{Endpoint, Provider, ProviderError};

pub async fn connect(_endpoint: &Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
    Err(ProviderError::fatal("only Ollama is supported"))
}

/// The names of the models that the server offers.
pub async fn list_models(_endpoint: &Endpoint) -> Result<Vec<String>, ProviderError> {
    Err(ProviderError::fatal("only Ollama is supported"))
}
