//! The gateway's tokens. A tenant's is derived from the owner's, so none of them is stored.

use anyhow::{Context, ensure};

use crate::platform::dirs::{Dirs, read_optional};
use crate::platform::secrets::{random_word, write_once};

const TOKEN_CHARS: usize = 52;
const NAME_CHARS: usize = 64;

pub struct Keys {
    owners: String,
}

pub enum Bearer {
    Owner,
    /// By the name of its folder.
    Tenant(String),
}

impl Keys {
    /// Makes the owner's token if there is none.
    pub fn open(dirs: &Dirs) -> anyhow::Result<Self> {
        let file = dirs.data.join("gateway.token");
        let shown = file.display();
        write_once(&file, || random_word(TOKEN_CHARS))?;
        let owners = read_optional(&file)?.with_context(|| format!("{shown} is gone"))?;
        let owners = owners.trim().to_owned();
        ensure!(
            owners.len() >= TOKEN_CHARS / 2,
            "{shown} is too short. Delete it to get a new one"
        );
        Ok(Self { owners })
    }

    pub fn token(&self, tenant: Option<&str>) -> anyhow::Result<String> {
        let Some(name) = tenant.map(str::to_ascii_lowercase) else {
            return Ok(self.owners.clone());
        };
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            is_plain && (1..=NAME_CHARS).contains(&name.len()),
            "a tenant's name is 1 to {NAME_CHARS} ASCII letters, digits, _ or -, such as ann"
        );
        let key = blake3::derive_key("troop gateway tenant token", self.owners.as_bytes());
        Ok(format!("{name}.{}", blake3::keyed_hash(&key, name.as_bytes()).to_hex()))
    }

    pub fn bearer(&self, token: &str) -> Option<Bearer> {
        // These hashes compare in constant time.
        let is = |real: &str| blake3::hash(real.as_bytes()) == blake3::hash(token.as_bytes());
        if is(&self.owners) {
            return Some(Bearer::Owner);
        }
        let (name, _) = token.split_once('.')?;
        // The dot keeps it apart from the tenants of channels.
        is(&self.token(Some(name)).ok()?).then(|| Bearer::Tenant(format!("gateway.{name}")))
    }
}
