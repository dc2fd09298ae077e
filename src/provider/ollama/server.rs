//! An Ollama server's address, and the errors that all of its endpoints share.

use reqwest::{Response, Url};
use serde::Deserialize;

use crate::provider::{ErrorKind, ProviderError, http};

#[derive(Debug, Clone)]
pub struct Server {
    url: Url,
    client: reqwest::Client,
}

impl Server {
    pub fn from_env() -> Result<Self, ProviderError> {
        let host = std::env::var("OLLAMA_HOST").unwrap_or_else(|_| "http://127.0.0.1:11434".into());
        Self::at(host.parse().map_err(|error| ProviderError::fatal(format!("{error}")))?)
    }

    pub fn at(url: Url) -> Result<Self, ProviderError> {
        Ok(Self { client: http::build(http::client_builder(&url)?)?, url })
    }

    pub fn is_local(&self) -> bool {
        http::is_loopback(&self.url)
    }

    pub async fn post(&self, path: &str, body: Vec<u8>) -> Result<Response, ProviderError> {
        #[derive(Deserialize)]
        struct Failure {
            error: String,
        }

        let url = format!("{}{path}", self.url.as_str().trim_end_matches('/'));
        let response = self.client.post(url).body(body).send().await.map_err(|error| {
            let cause = http::root_cause(&error);
            if error.is_connect() {
                let message = format!("no Ollama at {} ({cause}). Run `troop setup`", self.url);
                return ProviderError::new(ErrorKind::Unreachable, message);
            }
            ProviderError::passing(format!("Ollama closed the connection ({cause})"))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let text = response.json::<Failure>().await.map_or(status.to_string(), |body| body.error);
        Err(match status.as_u16() {
            _ if text.contains("context length") => ProviderError::new(ErrorKind::Overflow, text),
            404 => ProviderError::new(
                ErrorKind::UnknownModel,
                format!("{text}. See `troop model list`"),
            ),
            429 | 500.. => ProviderError::passing(text),
            _ => ProviderError::fatal(text),
        })
    }
}
