//! The table of chat services.

use std::sync::Arc;

use super::{Account, Channel};

pub const KINDS: &[Kind] = &[];

pub struct Kind {
    /// As typed after `troop channel add`.
    pub name: &'static str,
    /// What the service calls the account's one secret, such as "bot token".
    pub secret: &'static str,
    /// The service's own address, which `--url` replaces. With none, `--url` is required.
    pub url: Option<&'static str>,
    /// The other settings, each given as `--set NAME=VALUE`.
    pub fields: &'static [Field],
    /// Each user is a tenant, unless the owner chooses otherwise.
    pub has_tenants: bool,
    /// Checks the settings and builds the adapter, with no I/O. The account's `url` is filled in.
    pub open: fn(&Account) -> anyhow::Result<Arc<dyn Channel>>,
}

pub struct Field {
    pub name: &'static str,
    pub help: &'static str,
    pub is_required: bool,
}
