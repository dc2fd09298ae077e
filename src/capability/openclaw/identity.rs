//! The key by which a gateway knows this machine.

use std::path::Path;

use anyhow::anyhow;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::platform::dirs::read_optional;
use crate::platform::secrets::write_once;

pub struct Identity(Ed25519KeyPair);

impl Identity {
    /// Makes one on first use.
    pub fn load(file: &Path) -> anyhow::Result<Self> {
        write_once(file, || {
            let key = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new());
            Ok(BASE64.encode(key.map_err(|_| anyhow!("the system gave no random bytes"))?))
        })?;
        let text = read_optional(file)?.unwrap_or_default();
        let key = Ed25519KeyPair::from_pkcs8(&BASE64.decode(text.trim()).unwrap_or_default());
        key.map(Self)
            .map_err(|_| anyhow!("{} is damaged. Delete it, and pair again", file.display()))
    }

    pub fn id(&self) -> String {
        let hash = digest(&SHA256, self.0.public_key().as_ref());
        hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.0.public_key())
    }

    pub fn sign(&self, text: &str) -> String {
        BASE64.encode(self.0.sign(text.as_bytes()))
    }
}
