//! Seeing and hearing.
//!
//! Tools and frontends hand images on as they found them. `sight` is the one place where those are
//! checked, scaled, and described for a model that cannot see.

mod listen;
pub mod raster;
mod sight;

use std::num::NonZeroU32;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;

use crate::agent::{AnyTool, Emitter, Hook, Meter};
use crate::platform::sandbox::Sandbox;
use crate::provider::{Endpoint, Provider, ProviderError};

/// The `[media]` table of `config.toml`. The first three name profiles.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MediaConfig {
    /// Describes images for a model that cannot see.
    pub vision: Option<String>,
    pub transcription: Option<String>,
    /// Answers questions about sound.
    pub audio: Option<String>,
    /// The most pixels on an image's longer side.
    pub image_side: Option<NonZeroU32>,
}

/// How the runtime supplies the profiles that [`MediaConfig`] names.
#[async_trait]
pub trait Profiles: Send + Sync {
    fn open(&self, name: &str) -> anyhow::Result<Endpoint>;

    async fn connect(&self, endpoint: Endpoint) -> Result<Box<dyn Provider>, ProviderError>;
}

/// `listen`, if there is a profile for it.
pub fn tools(
    config: &MediaConfig,
    profiles: Arc<dyn Profiles>,
    sandbox: &Arc<Sandbox>,
    meter: &Arc<Meter>,
) -> Vec<Box<dyn AnyTool>> {
    if config.transcription.is_none() && config.audio.is_none() {
        return Vec::new();
    }
    let (config, sandbox, meter) = (config.clone(), sandbox.clone(), meter.clone());
    vec![Box::new(listen::Listen { config, profiles, sandbox, meter, kept: Default::default() })]
}

pub fn sight(
    config: &MediaConfig,
    profiles: Arc<dyn Profiles>,
    meter: &Arc<Meter>,
    emitter: &Emitter,
) -> Arc<dyn Hook> {
    Arc::new(sight::Sight {
        config: config.clone(),
        profiles,
        meter: meter.clone(),
        emitter: emitter.clone(),
        warning: std::sync::Once::new(),
    })
}
