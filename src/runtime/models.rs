//! Chooses the model and connects to it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use async_trait::async_trait;

use super::{Settings, prompt};
use crate::agent::{Connector, Note};
use crate::platform::dirs::write_private;
use crate::platform::{blocking, config};
use crate::protocol::{ModelInfo, Prefix, ToolSpec};
use crate::provider::{self, Endpoint, ErrorKind, Provider, ProviderError};

/// For each profile, the model that was last used with it.
type LastUsed = BTreeMap<String, String>;
const LAST_USED_FILE: &str = "last-models.toml";

impl Settings {
    /// The profile that the options, the environment or the config name, with its model.
    pub(crate) fn endpoint(&self) -> anyhow::Result<Endpoint> {
        let mut endpoint = Endpoint { profile: "ollama".into(), ..Endpoint::default() };
        endpoint.model = self.options.model.clone().or_else(|| self.config.model.clone());
        endpoint.tuning.window = self.options.context.or(self.config.context).map(NonZeroU32::get);
        Ok(endpoint)
    }

    /// The model that a run which names none starts with, if it is still there.
    pub(crate) fn last_model(&self, profile: &str) -> Option<String> {
        self.last_used().remove(profile)
    }

    pub(crate) async fn remember_model(&self, profile: &str, model: &str) -> anyhow::Result<()> {
        let mut used = self.last_used();
        if used.insert(profile.into(), model.into()).is_some_and(|before| before == model) {
            return Ok(());
        }
        let (file, text) = (self.dirs.data.join(LAST_USED_FILE), toml_edit::ser::to_string(&used)?);
        Ok(blocking(move || write_private(&file, text.as_bytes())).await?)
    }

    fn last_used(&self) -> LastUsed {
        config::load(&self.dirs.data.join(LAST_USED_FILE)).unwrap_or_default()
    }
}

#[async_trait]
impl Connector for Settings {
    async fn connect(&self) -> Result<Box<dyn Provider>, ProviderError> {
        let endpoint =
            self.endpoint().map_err(|error| ProviderError::fatal(format!("{error:#}")))?;
        let last = endpoint.model.is_none().then(|| self.last_model(&endpoint.profile)).flatten();
        let provider = match last {
            None => provider::connect(&endpoint).await?,
            model => match provider::connect(&Endpoint { model, ..endpoint.clone() }).await {
                Err(gone) if gone.kind == ErrorKind::UnknownModel => {
                    provider::connect(&endpoint).await?
                }
                other => other?,
            },
        };
        // Forgetting the choice is no reason to refuse the turn.
        let model = provider.model().name.clone();
        let _ = self.remember_model(&endpoint.profile, &model).await;
        Ok(provider)
    }

    fn prefix(&self, model: &ModelInfo, tools: Vec<ToolSpec>, notes: &[Note]) -> Prefix {
        prompt::prefix(model, tools, notes)
    }
}
