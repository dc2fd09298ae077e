//! The tokens for one server's address, sealed in troop's data folder.

use std::fs::{self, File};
use std::path::PathBuf;

use async_trait::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};

use crate::capability::mcp::Place;
use crate::platform::blocking;
use crate::platform::dirs::{read_optional, write_private};
use crate::platform::secrets::Vault;

#[derive(Clone)]
pub struct Tokens {
    data: PathBuf,
    /// Stands for the address. Tokens open only for the one that they were given for.
    id: String,
    /// Saved with the tokens, since refreshing them needs it.
    pub client_secret: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub credentials: StoredCredentials,
    pub client_secret: Option<String>,
}

impl Tokens {
    pub fn of(url: &Url, place: &Place) -> Self {
        let id = blake3::hash(url.as_str().as_bytes()).to_hex()[..32].to_owned();
        Self { data: place.dirs.data.clone(), id, client_secret: None }
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.data.join("mcp").join(&self.id).with_extension(extension)
    }

    fn purpose(&self) -> String {
        format!("sign-in to MCP server {}", self.id)
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let tokens = self.clone();
        let done = blocking(move || work(&tokens)).await;
        done.map_err(|error| AuthError::CredentialStoreError(format!("{error:#}")))
    }

    /// Tokens that do not open count as none: signing in again mends that.
    pub async fn saved(&self) -> Option<Saved> {
        let read = |tokens: &Self| {
            let sealed = fs::read_to_string(tokens.file("sealed"))?;
            let json = Vault::open(&tokens.data)?.unseal(&tokens.purpose(), &sealed)?;
            Ok(serde_json::from_str(&json)?)
        };
        self.on_disk(read).await.ok()
    }

    /// The server's last demand, which names the scopes that the next sign-in must ask for.
    pub async fn challenge(&self) -> Option<String> {
        self.on_disk(|tokens| read_optional(&tokens.file("challenge"))).await.ok()?
    }

    pub async fn keep_challenge(&self, text: String) {
        let write = move |it: &Self| Ok(write_private(&it.file("challenge"), text.as_bytes())?);
        // Without it, a sign-in asks for the scopes that the server publishes.
        let _ = self.on_disk(write).await;
    }
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.saved().await.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let saved = Saved { credentials, client_secret: self.client_secret.clone() };
        self.on_disk(move |tokens| {
            let json = serde_json::to_string(&saved)?;
            let sealed = Vault::open(&tokens.data)?.seal(&tokens.purpose(), &json)?;
            Ok(write_private(&tokens.file("sealed"), sealed.as_bytes())?)
        })
        .await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.on_disk(|tokens| {
            let files = ["sealed", "challenge"].map(|it| tokens.file(it)).into_iter();
            Ok(files.filter(|file| file.exists()).try_for_each(fs::remove_file)?)
        })
        .await
    }

    /// A refresh token is often good for one use, and several troops may hold it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        self.on_disk(|tokens| {
            let lock = File::create(tokens.file("lock"))?;
            lock.lock()?;
            Ok(Some(CredentialRefreshGuard::new(lock)))
        })
        .await
    }
}
