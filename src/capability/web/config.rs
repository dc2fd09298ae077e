//! The `[web]` table of `config.toml`.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Context;
use reqwest::{ClientBuilder, Proxy, Url, redirect};
use serde::Deserialize;

use super::search::Engine;
use crate::provider::http;

const DEFAULT_SECONDS: u32 = 60;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    pub search: Option<Engine>,
    /// In place of the engine's usual address.
    pub search_url: Option<String>,
    pub proxy: Option<String>,
    /// Seconds for each request, and again for each conversion.
    pub timeout: Option<NonZeroU32>,
}

impl WebConfig {
    pub(super) fn time_limit(&self) -> Duration {
        Duration::from_secs(self.timeout.map_or(DEFAULT_SECONDS, NonZeroU32::get).into())
    }

    /// A client that follows no redirect. The environment's proxy is not used, since a proxy
    /// looks names up for itself, and so decides which address is reached.
    pub(super) fn client(&self, url: &Url) -> anyhow::Result<ClientBuilder> {
        let client = http::client_builder(url)?.no_proxy().redirect(redirect::Policy::none());
        let client = client.timeout(self.time_limit());
        Ok(match self.proxy_for(url) {
            Some(proxy) => client.proxy(Proxy::all(proxy).ok().context(
                "`proxy` under [web] is not an address. Give it a form like http://host:3128",
            )?),
            None => client,
        })
    }

    pub(super) fn proxy_for(&self, url: &Url) -> Option<&str> {
        self.proxy.as_deref().map(str::trim).filter(|_| !super::admit::names_private_address(url))
    }
}
