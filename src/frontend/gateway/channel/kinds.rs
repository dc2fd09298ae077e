//! The table of chat services.

use std::sync::Arc;

use super::{Account, Channel, discord, email, feishu, telegram};
use crate::platform::dirs::Dirs;

pub const KINDS: &[Kind] = &[
    Kind {
        name: "telegram",
        secret: "bot token",
        url: Some("https://api.telegram.org"),
        fields: &[],
        has_tenants: false,
        open: telegram::open,
    },
    Kind {
        name: "discord",
        secret: "bot token",
        url: Some("https://discord.com"),
        fields: &[],
        has_tenants: false,
        open: discord::open,
    },
    Kind {
        name: "feishu",
        secret: "app secret",
        url: Some("https://open.feishu.cn"),
        fields: &[Field {
            name: "app_id",
            help: "the app's id, cli_...",
            is_required: true,
            is_identity: true,
        }],
        has_tenants: true,
        open: feishu::open,
    },
    Kind {
        name: crate::capability::email::KIND,
        secret: "password",
        url: None,
        fields: &[
            Field {
                name: "address",
                help: "the mailbox's own address",
                is_required: true,
                is_identity: true,
            },
            Field {
                name: "smtp",
                help: "smtps://HOST or smtp://HOST",
                is_required: true,
                is_identity: false,
            },
            Field {
                name: "user",
                help: "the login, if not the address",
                is_required: false,
                is_identity: false,
            },
            Field {
                name: "authserv",
                help: "the name that your mail server puts first in Authentication-Results",
                is_required: false,
                is_identity: false,
            },
        ],
        has_tenants: false,
        open: email::open,
    },
];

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
    pub open: fn(&Account, &Dirs) -> Opened,
}

pub(super) type Opened = anyhow::Result<Arc<dyn Channel>>;

pub struct Field {
    pub name: &'static str,
    pub help: &'static str,
    pub is_required: bool,
    /// With another value it is another account, to which the queues of this one mean nothing.
    pub is_identity: bool,
}
