//! One Ollama server, and the handling that all of its endpoints share. No error made here holds
//! a key, a header's value or a URL's password.

use std::fmt;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{address, failure};
use crate::provider::{Endpoint, ErrorKind, ProviderError, http};

/// For the endpoints that only describe things. A program that is not Ollama may never answer.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Server {
    url: Url,
    pub(super) access: http::Access,
}

impl Server {
    pub fn new(endpoint: &Endpoint) -> Result<Self, ProviderError> {
        let mut url = endpoint.url.clone().map_or_else(address::from_env, Ok)?;
        let path = url.path().trim_end_matches('/');
        let root =
            path.strip_suffix("/v1").or(path.strip_suffix("/api")).unwrap_or(path).to_owned();
        url.set_path(&root);

        let access =
            http::Access::new(endpoint, &url, (AUTHORIZATION, "Bearer "), endpoint.timeout)?;
        Ok(Self { url, access })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn is_local(&self) -> bool {
        http::is_loopback(&self.url)
    }

    /// Where a server that troop starts must listen, if it could be this one.
    pub fn listen_address(&self) -> Option<String> {
        let is_direct = self.is_local() && self.url.scheme() == "http" && self.url.path() == "/";
        let (host, port) = (self.url.host_str()?, self.url.port_or_known_default()?);
        is_direct.then(|| format!("{host}:{port}"))
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        self.access.client.request(method, url)
    }

    pub(super) fn post(&self, path: &str, json: impl Into<reqwest::Body>) -> RequestBuilder {
        self.request(Method::POST, path).header(CONTENT_TYPE, "application/json").body(json)
    }

    /// Any status but a success is an error.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, ProviderError> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }

        let response = request.send().await.map_err(|error| self.lost(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let wait =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let body = http::start_of(response, http::MAX_ERROR_BYTES).await;
        let mut error = match (serde_json::from_slice::<Refusal>(&body), status.as_u16()) {
            (Ok(refusal), status) => self.explain(status, &refusal.error),
            // A proxy in front of the server speaks for it.
            (Err(_), code @ (401 | 403 | 408 | 429 | 500..)) => {
                self.explain(code, &status.to_string())
            }
            (Err(_), _) => self.not_ollama(&status.to_string()),
        };
        if let ErrorKind::Passing { retry_after } = &mut error.kind {
            *retry_after = wait.map(Duration::from_secs);
        }
        Err(error)
    }

    /// Sends a request whose answer is one quick JSON object.
    pub(super) async fn describe<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, ProviderError> {
        let response = self.send(request.timeout(DESCRIBE_TIMEOUT)).await?;
        let body = response.bytes().await.map_err(|error| self.lost(&error))?;
        serde_json::from_slice(&body).map_err(|_| self.not_ollama("an answer of another form"))
    }

    pub(super) fn explain(&self, status: u16, text: &str) -> ProviderError {
        failure::explain(status, &self.access.quote(text))
    }

    pub(super) fn not_ollama(&self, sign: &str) -> ProviderError {
        ProviderError::fatal(format!(
            "the server at {self} does not answer like Ollama ({sign}). Correct OLLAMA_HOST or \
             the profile's URL, or stop the program that has that port"
        ))
    }

    fn lost(&self, error: &reqwest::Error) -> ProviderError {
        let cause = http::root_cause(error);
        if error.is_connect() {
            let advice = if self.is_local() {
                "Run `troop setup` to start or install it"
            } else {
                "Start it on that machine, or correct OLLAMA_HOST or the profile's URL"
            };
            let message = format!("cannot reach Ollama at {self} ({cause}). {advice}");
            ProviderError::new(ErrorKind::Unreachable, message)
        } else if error.is_timeout() {
            // Sending it again would start the reading of the prompt afresh.
            ProviderError::fatal(format!(
                "Ollama at {self} did not answer in time. Check it with `troop doctor`, or raise \
                 the profile's timeout"
            ))
        } else if cause.starts_with("invalid HTTP") {
            self.not_ollama(&cause)
        } else {
            ProviderError::passing(format!("Ollama at {self} closed the connection ({cause})"))
        }
    }
}

/// The address, with no password or query.
impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.url.path().trim_end_matches('/');
        write!(out, "{}{path}", self.url.origin().ascii_serialization())
    }
}
