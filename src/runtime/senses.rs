//! Supplies the profiles that see and hear for an agent.

use async_trait::async_trait;

use super::Settings;
use crate::capability::media::Profiles;
use crate::provider::{Endpoint, Provider, ProviderError};

pub struct Senses(pub Settings);

#[async_trait]
impl Profiles for Senses {
    fn open(&self, name: &str) -> anyhow::Result<Endpoint> {
        self.0.endpoint_of(name.trim())
    }

    async fn connect(&self, endpoint: Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
        self.0.connect_to(endpoint).await
    }
}
