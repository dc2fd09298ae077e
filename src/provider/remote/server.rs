//! One server, and the sending of requests to it.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName};
use reqwest::{RequestBuilder, Response, Url};
use serde_json::Value;

use super::failure::{Failure, Refusal};
use crate::provider::http::{self, Access, MAX_ERROR_BYTES, start_of};
use crate::provider::{Endpoint, ErrorKind, Kind, ProviderError};

/// A model that reasons can be silent for minutes.
const REMOTE_SILENCE: Duration = Duration::from_secs(600);
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_LISTING_MIB: usize = 32;

pub struct Server {
    pub profile: String,
    pub kind: Kind,
    /// Ends in the API's version.
    pub base: Url,
    pub access: Access,
}

impl Server {
    pub fn new(endpoint: &Endpoint) -> Result<Self, ProviderError> {
        let (usual, key_header) = match endpoint.kind {
            Kind::Anthropic => {
                ("https://api.anthropic.com", (HeaderName::from_static("x-api-key"), ""))
            }
            Kind::Gemini => (
                "https://generativelanguage.googleapis.com",
                (HeaderName::from_static("x-goog-api-key"), ""),
            ),
            _ => ("https://api.openai.com", (AUTHORIZATION, "Bearer ")),
        };
        let url = endpoint.url.clone().map_or_else(|| Url::parse(usual), Ok);
        let mut base = url.map_err(|error| ProviderError::fatal(error.to_string()))?;
        base.set_path(&versioned(base.path(), endpoint.kind));
        let timeout = endpoint.timeout.or((!http::is_loopback(&base)).then_some(REMOTE_SILENCE));
        let access = Access::new(endpoint, &base, key_header, timeout)?;
        Ok(Self { profile: endpoint.profile.clone(), kind: endpoint.kind, base, access })
    }

    /// Segments are escaped, and `..` leaves the version's folder.
    pub fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            for segment in segments {
                if *segment == ".." {
                    path.pop()
                } else {
                    path.push(segment)
                };
            }
        }
        url
    }

    pub async fn post(&self, url: Url, json: Bytes) -> Result<Response, Failure> {
        let request = self.access.client.post(url).header(CONTENT_TYPE, "application/json");
        self.send(request.body(json)).await
    }

    /// Gets a description of the server or its models.
    pub async fn get(&self, url: Url) -> Result<Value, Failure> {
        let response = self.send(self.access.client.get(url).timeout(DESCRIBE_TIMEOUT)).await?;
        self.json(response, MAX_LISTING_MIB).await
    }

    pub async fn json(&self, response: Response, most_mib: usize) -> Result<Value, Failure> {
        let body = start_of(response, (most_mib << 20) + 1).await;
        if body.len() > most_mib << 20 {
            let message = format!("{self} sent more than {most_mib} MiB. Check the profile's URL");
            return Err(ProviderError::fatal(message).into());
        }
        Ok(serde_json::from_slice(&body)?)
    }

    pub async fn send(&self, mut request: RequestBuilder) -> Result<Response, Failure> {
        if self.kind == Kind::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let response = request.send().await.map_err(|error| self.lost(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = start_of(response, MAX_ERROR_BYTES).await;
        Err(Failure::Refused(Refusal::of_response(status, &headers, &body)))
    }

    fn lost(&self, error: &reqwest::Error) -> ProviderError {
        let cause = self.access.quote(&http::root_cause(error));
        if error.is_connect() {
            let advice = if cause.contains("certificate") {
                "If a private authority signed its certificate, name that one in SSL_CERT_FILE"
            } else if http::is_loopback(&self.base) {
                "Start the server, or correct the profile's URL"
            } else {
                "Check the network, HTTPS_PROXY and the profile's URL"
            };
            let message = format!("cannot reach {self} ({cause}). {advice}");
            ProviderError::new(ErrorKind::Unreachable, message)
        } else if error.is_timeout() {
            http::timed_out(&self.base)
        } else {
            ProviderError::passing(format!("{self} closed the connection ({cause})"))
        }
    }
}

/// The profile and its address, with no password or query.
impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.base.origin().ascii_serialization();
        write!(out, "{} at {origin}{}", self.profile, self.base.path())
    }
}

/// Adds the usual version to a path that has none, and drops an endpoint that was pasted with it.
fn versioned(path: &str, kind: Kind) -> String {
    let path = path.trim_end_matches('/');
    let mut endpoints = ["/chat/completions", "/responses", "/messages"].into_iter();
    let path = endpoints.find_map(|end| path.strip_suffix(end)).unwrap_or(path);
    let is_version = |segment: &str| {
        segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    match kind {
        // Anthropic's own clients add the version to any base, so gateways expect that.
        Kind::Anthropic if !path.rsplit('/').next().is_some_and(is_version) => format!("{path}/v1"),
        _ if path.split('/').any(is_version) || path.contains("/deployments/") => path.into(),
        Kind::Gemini => format!("{path}/v1beta"),
        _ => format!("{path}/v1"),
    }
}
