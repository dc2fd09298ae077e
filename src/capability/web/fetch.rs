//! One download, with each of its redirects admitted anew.

use std::io;
use std::net::{IpAddr, SocketAddr};

use async_trait::async_trait;
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Response, Url};

use super::WebConfig;
use super::admit::{Outside, admit, host_of};
use crate::agent::{ToolContext, ToolError};
use crate::protocol::text::one_line;
use crate::protocol::{Grant, Question};
use crate::provider::http;

const MAX_REDIRECTS: usize = 10;
const MAX_MIB: usize = 32;
/// The user has to be able to read an address that they are asked about.
const MAX_URL_BYTES: usize = 4096;

pub struct Download {
    /// Where the redirects ended.
    pub url: Url,
    /// In lower case, and empty if the server gave none.
    pub content_type: String,
    pub body: Vec<u8>,
}

pub async fn fetch(
    mut url: Url,
    config: &WebConfig,
    cx: &ToolContext,
) -> Result<Download, ToolError> {
    let mut outside = Caller { cx, granted: Vec::new() };
    for _ in 0..=MAX_REDIRECTS {
        check(&url)?;
        let has_proxy = config.proxy_for(&url).is_some();
        let admitted = admit(&url, has_proxy, &mut outside).await?;
        let mut client = config.client(&url).map_err(ToolError::explain)?;
        if !has_proxy {
            client = client.dns_resolver(Pinned(admitted));
        }
        let client = http::build(client).map_err(|error| ToolError::explain(error.into()))?;
        let request =
            client.get(url.clone()).header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8");
        let response = request.send().await.map_err(|error| lost(&url, &error))?;
        let (status, location) = (response.status(), header(&response, LOCATION));
        if status.is_success() {
            let content_type = header(&response, CONTENT_TYPE).to_lowercase();
            return Ok(Download { url, content_type, body: body(response, MAX_MIB).await? });
        }
        let next = url.join(&location).ok();
        url =
            next.filter(|_| status.is_redirection() && !location.is_empty()).ok_or_else(|| {
                let next = match status.as_u16() {
                    401 | 403 => "The site wants a login or a browser. Try another source",
                    408 | 429 | 500.. => "Try again later, or try another source",
                    _ => "Check the address, or find the page with web_search",
                };
                ToolError::failed(format!("{url} answered {status}. {next}."))
            })?;
    }
    Err(ToolError::failed(format!(
        "Gave up after {MAX_REDIRECTS} redirects. The site may need cookies; try another source."
    )))
}

fn check(url: &Url) -> Result<(), ToolError> {
    let problem = if !matches!(url.scheme(), "http" | "https") {
        "only http and https are read. For a file, use read".into()
    } else if !url.username().is_empty() || url.password().is_some() {
        "the address holds a login. Give it without one".into()
    } else if url.as_str().len() > MAX_URL_BYTES {
        format!("the address is longer than {MAX_URL_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(ToolError::failed(format!("Cannot read {}: {problem}.", one_line(url.as_str(), 200))))
}

fn header(response: &Response, name: HeaderName) -> String {
    let value = response.headers().get(name);
    value.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).unwrap_or_default()
}

/// The limit counts the bytes after decompression.
pub async fn body(mut response: Response, max_mib: usize) -> Result<Vec<u8>, ToolError> {
    let (url, most, mut body) = (response.url().clone(), max_mib << 20, Vec::new());
    let announced = response.content_length().unwrap_or_default();
    while announced <= most as u64 && body.len() <= most {
        match response.chunk().await.map_err(|error| lost(&url, &error))? {
            Some(chunk) => body.extend_from_slice(&chunk),
            None => return Ok(body),
        }
    }
    Err(ToolError::failed(format!("{url} is larger than the limit of {max_mib} MiB.")))
}

pub fn lost(url: &Url, error: &reqwest::Error) -> ToolError {
    let (host, cause) = (host_of(url), http::root_cause(error));
    ToolError::failed(if cause.contains("certificate") {
        format!(
            "Cannot trust {host}: {cause}. If a private authority signed its certificate, the user \
             can name that one in SSL_CERT_FILE."
        )
    } else if error.is_connect() {
        format!(
            "Cannot reach {host}: {cause}. Check the address. If this network needs a proxy, the \
             user can set `proxy` under [web]."
        )
    } else if error.is_timeout() {
        format!("{host} did not answer in time. The user can raise `timeout` under [web].")
    } else {
        format!("The answer from {host} broke off: {cause}. Try again.")
    })
}

/// Answers every name with the admitted addresses, so no second lookup can give another one.
struct Pinned(Vec<SocketAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: reqwest::dns::Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(async { Ok(addresses) })
    }
}

struct Caller<'a> {
    cx: &'a ToolContext,
    /// A yes that was given once holds for the rest of the call's redirects.
    granted: Vec<Grant>,
}

#[async_trait]
impl Outside for Caller<'_> {
    async fn holds(&self, grant: &Grant) -> bool {
        self.cx.grants().await.iter().chain(&self.granted).any(|held| held.covers(grant))
    }

    async fn ask(&mut self, url: &Url, reason: String, grant: Grant) -> Result<(), ToolError> {
        if !self.granted.contains(&grant) {
            let (action, grants) = (format!("web_read {url}"), vec![grant.clone()]);
            self.cx.ask(Question { action, reason, grants, diffs: Vec::new() }).await?;
            self.granted.push(grant);
        }
        Ok(())
    }

    async fn look_up(&mut self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
    }
}
