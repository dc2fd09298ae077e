//! The HTTP client. It reads the system's certificates only when a connection needs them.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{ClientBuilder, Response, Url, redirect};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;

use super::{Endpoint, ProviderError};
use crate::protocol::order::Order;
use crate::protocol::text::one_line;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A shorter value could be an ordinary word of a message.
const MIN_SECRET_BYTES: usize = 5;
pub const MAX_ERROR_BYTES: usize = 64 << 10;

/// A client that sends a profile's key and headers, and knows them so as to keep them out of errors.
#[derive(Clone)]
pub struct Access {
    pub client: reqwest::Client,
    secrets: Vec<String>,
}

impl Access {
    /// The key goes in `key_header` after `scheme`, unless the profile sets that header itself.
    pub fn new(
        endpoint: &Endpoint,
        url: &Url,
        (key_header, scheme): (HeaderName, &str),
        timeout: Option<Duration>,
    ) -> Result<Self, ProviderError> {
        let mut headers = endpoint.headers.clone();
        if let Some(key) = &endpoint.key {
            let value = HeaderValue::from_str(&format!("{scheme}{key}")).map_err(|_| {
                ProviderError::fatal("the key has a character that no key can have. Enter it again")
            })?;
            headers.entry(key_header).or_insert(value);
        }
        headers.values_mut().for_each(|value| value.set_sensitive(true));

        let values = headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let values = values.chain(url.query_pairs().map(|(_, value)| value));
        let mut secrets = Vec::from_iter(url.password().map(String::from));
        for value in values {
            secrets.extend(value.split_once(' ').map(|(_scheme, token)| token.to_owned()));
            secrets.push(value.into_owned());
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets.order_by_key(|secret| std::cmp::Reverse(secret.len()));

        // A redirect would carry the headers to another host.
        let mut builder =
            client_builder(url)?.default_headers(headers).redirect(redirect::Policy::none());
        if let Some(timeout) = timeout {
            builder = builder.read_timeout(timeout);
        }
        Ok(Self { client: build(builder)?, secrets })
    }

    /// What a server said, as one short line with no secret in it.
    pub fn quote(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, it| text.replace(it, "[key]"));
        one_line(&text, 400)
    }
}

/// A client for `url` and its like. It has no time limit once connected: a slow CPU can take
/// many minutes to send its first byte. A server on this machine is never reached by proxy.
pub fn client_builder(url: &Url) -> Result<ClientBuilder, ProviderError> {
    let mut tls = tls_config()?;
    tls.alpn_protocols = vec![b"http/1.1".to_vec()];
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("troop/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT);
    Ok(if is_loopback(url) { builder.no_proxy() } else { builder })
}

/// It trusts what the system trusts, and offers no application protocol.
pub fn tls_config() -> Result<rustls::ClientConfig, ProviderError> {
    #[expect(deprecated, reason = "the other provider needs cmake to build")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = LazyVerifier { crypto: crypto.clone(), system: OnceLock::new() };
    Ok(rustls::ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .map_err(|error| ProviderError::fatal(format!("cannot set up TLS: {error}")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

pub fn build(builder: ClientBuilder) -> Result<reqwest::Client, ProviderError> {
    builder.build().map_err(|error| {
        ProviderError::fatal(format!("cannot set up HTTP: {}", root_cause(&error)))
    })
}

pub fn parse_header(name: &str, value: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let header =
        name.trim().parse().context("a header's name may hold only letters, digits and hyphens")?;
    let mut value: HeaderValue = value
        .trim()
        .parse()
        .with_context(|| format!("header {header} must be one line of text"))?;
    value.set_sensitive(true);
    Ok((header, value))
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    // Servers print the address that they listen on, `0.0.0.0`, and people paste it.
    let is_here = |ip: std::net::IpAddr| ip.is_loopback() || ip.is_unspecified();
    host == "localhost" || host.parse().is_ok_and(is_here)
}

/// The server stayed silent for longer than the profile allows.
pub fn timed_out(url: &Url) -> ProviderError {
    let message =
        "the server did not answer in time. If it is only slow, raise the profile's timeout";
    // A local server would start reading the prompt afresh.
    if is_loopback(url) { ProviderError::fatal(message) } else { ProviderError::passing(message) }
}

/// As much of the body as arrives, up to about `limit`.
pub async fn start_of(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

/// The innermost message, which names the cause and holds no URL.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

#[derive(Debug)]
struct LazyVerifier {
    crypto: Arc<CryptoProvider>,
    system: OnceLock<Result<Verifier, rustls::Error>>,
}

impl LazyVerifier {
    fn system(&self) -> Result<&Verifier, rustls::Error> {
        self.system
            .get_or_init(|| Verifier::new(self.crypto.clone()))
            .as_ref()
            .map_err(Clone::clone)
    }
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.system()?.verify_server_cert(end_entity, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.system()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.system()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
