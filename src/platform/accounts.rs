//! The user's accounts on chat services: `channels.toml`, with each secret sealed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::config;
use super::dirs::Dirs;
use super::secrets::{Vault, is_sealed};

/// One channel's settings. It has no `Debug`, so that the secret cannot slip into a message.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    #[serde(skip)]
    pub name: String,
    pub kind: String,
    /// The service's address, with no slash at its end.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// Sealed in the file, and in clear after [`Account::unsealed`].
    pub secret: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenants: Option<bool>,
    /// The senders who are heard.
    #[serde(default)]
    pub allow: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
}

type File = BTreeMap<String, Account>;

pub fn file(dirs: &Dirs) -> PathBuf {
    dirs.config.join("channels.toml")
}

/// By name, with the secrets still sealed.
pub fn load(dirs: &Dirs) -> anyhow::Result<Vec<Account>> {
    let accounts = config::load::<File>(&file(dirs))?.into_iter();
    Ok(accounts.map(|(name, account)| Account { name, ..account }).collect())
}

/// Seals the secret and stores the account, in place of any of its name.
pub fn save(dirs: &Dirs, account: &Account) -> anyhow::Result<()> {
    let secret = Vault::open_or_create(&dirs.data)?.seal(&account.purpose(), &account.secret)?;
    let table = toml_edit::ser::to_document(&Account { secret, ..account.clone() })?.into_table();
    config::edit(&file(dirs), |_: File, document| {
        document.insert(&account.name, table.into());
        Ok(())
    })
}

pub fn remove(dirs: &Dirs, name: &str) -> anyhow::Result<()> {
    config::edit(&file(dirs), |_: File, document| {
        document.remove(name).map(drop).with_context(|| unknown(name))
    })
}

/// Puts a sender on a channel's allow list, or takes one off. Says whether that changed it.
pub fn set_allowed(dirs: &Dirs, name: &str, sender: &str, allowed: bool) -> anyhow::Result<bool> {
    let mut changed = false;
    config::edit(&file(dirs), |mut now: File, document| {
        let mut account = now.remove(name).with_context(|| unknown(name))?;
        changed = account.allows(sender) != allowed;
        account.allow.retain(|it| !is_same_sender(it, sender));
        account.allow.extend(allowed.then(|| sender.trim().to_owned()));
        document[name]["allow"] = toml_edit::value(toml_edit::Array::from_iter(account.allow));
        Ok(())
    })?;
    Ok(changed)
}

pub fn unknown(name: &str) -> String {
    format!("there is no channel named {name}. `troop channel list` shows them")
}

/// People write mail addresses in any letter case, and no service's ids differ by case alone.
fn is_same_sender(one: &str, other: &str) -> bool {
    one.trim().eq_ignore_ascii_case(other.trim())
}

impl Account {
    pub fn unsealed(self, dirs: &Dirs) -> anyhow::Result<Self> {
        let name = &self.name;
        let advice =
            || format!("Run `troop channel add {} --name {name}` to add it again", self.kind);
        ensure!(is_sealed(&self.secret), "the secret of {name} is not sealed. {}", advice());
        let secret = Vault::open(&dirs.data)?.unseal(&self.purpose(), &self.secret).ok();
        let secret = secret.with_context(|| {
            format!(
                "the secret of {name} was sealed under another master key, or for another name or \
                 address. {}",
                advice()
            )
        })?;
        Ok(Self { secret, ..self })
    }

    pub fn allows(&self, sender: &str) -> bool {
        self.allow.iter().any(|it| is_same_sender(it, sender))
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    fn purpose(&self) -> String {
        format!("secret of channel {} at {}", self.name, self.url)
    }
}
