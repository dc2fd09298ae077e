//! Chooses the model and connects to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::agents::Crew;
use super::settings::variable;
use super::{Settings, prompt};
use crate::agent::{Connector, Emitter, Note};
use crate::platform::dirs::write_private;
use crate::platform::floor::Floor;
use crate::platform::{blocking, config, lock};
use crate::protocol::text::one_line;
use crate::protocol::{Block, EventKind, Level, Message, ModelInfo, Prefix, Role, ToolSpec};
use crate::provider::{self, Endpoint, ErrorKind, Kind, Provider, ProviderError, Request};

/// For each profile, the model that was last used with it.
type LastUsed = BTreeMap<String, String>;
const LAST_USED_FILE: &str = "last-models.toml";

impl Settings {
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

    /// Connects to the endpoint's model, else to the one last used there, else to the best one.
    pub(crate) async fn connect_to(
        &self,
        mut endpoint: Endpoint,
    ) -> Result<Box<dyn Provider>, ProviderError> {
        if endpoint.model.is_none()
            && let Some(last) = self.last_model(&endpoint.profile)
        {
            match provider::connect(&Endpoint { model: Some(last), ..endpoint.clone() }).await {
                Err(gone) if gone.kind == ErrorKind::UnknownModel => {}
                other => return other,
            }
        }
        if endpoint.model.is_none() && endpoint.kind != Kind::Ollama {
            let models = provider::list_models(&endpoint).await?;
            let (name, profile) = self.profile(&endpoint.profile).map_err(refusal)?;
            endpoint.model = Some(profile.preferred(&models).cloned().ok_or_else(|| {
                ProviderError::fatal(format!(
                    "profile {name} names no model. Choose one with --model, or with \
                     `troop provider edit {name} --model M`. The server has: {}",
                    one_line(&models.join(", "), 300)
                ))
            })?);
        }
        provider::connect(&endpoint).await
    }

    /// Gets one short reply from a profile's model, or from `model` there.
    pub(crate) async fn try_profile(
        &self,
        name: Option<&str>,
        model: Option<String>,
    ) -> anyhow::Result<ModelInfo> {
        let mut endpoint = name.map_or_else(|| self.endpoint(), |name| self.endpoint_of(name))?;
        endpoint.model = model.or(endpoint.model);
        let mut provider = self.connect_to(endpoint).await?;
        let prefix = Prefix { system: "Answer in one word.".into(), ..Prefix::default() };
        let messages = [Message { role: Role::User, blocks: vec![Block::text("Say OK.")] }];
        let request = Request { prefix: &prefix, messages: &messages, epoch: 0, format: None };
        provider.reply(request, &mut |_| {}).await?;
        Ok(provider.model().clone())
    }

    /// Whether `troop setup` is the way to mend this.
    pub(super) fn needs_setup(&self, error: &ProviderError) -> bool {
        matches!(error.kind, ErrorKind::Unreachable | ErrorKind::NoModel)
            && self.profile(self.profile_name()).is_ok_and(|(_, it)| it.kind == Some(Kind::Ollama))
    }
}

fn refusal(error: anyhow::Error) -> ProviderError {
    ProviderError::fatal(format!("{error:#}"))
}

pub struct Models {
    pub settings: Settings,
    pub emitter: Emitter,
    /// Are told which server and which model the agent uses.
    pub followers: Option<(Arc<Floor>, Arc<Crew>)>,
}

impl Models {
    async fn connect_to(&self, endpoint: Endpoint) -> Result<Box<dyn Provider>, ProviderError> {
        let address = endpoint.url.as_ref().map(|url| url.origin().ascii_serialization());
        let address = address.or_else(|| variable("OLLAMA_HOST")).unwrap_or_default();
        let provider = self.settings.connect_to(endpoint).await?;
        if let Some((floor, _)) = &self.followers {
            floor.set_server(provider.model().local.then_some(&address));
        }
        Ok(provider)
    }
}

#[async_trait]
impl Connector for Models {
    async fn connect(&self) -> Result<Box<dyn Provider>, ProviderError> {
        let provider = self.connect_to(self.settings.endpoint().map_err(refusal)?).await?;
        if let Some((_, crew)) = &self.followers {
            let (options, model) = (&mut lock(&crew.settings).options, provider.model().clone());
            (options.provider, options.model) = (Some(model.provider), Some(model.name));
        }
        Ok(provider)
    }

    async fn fall_back(
        &self,
        mut error: ProviderError,
    ) -> Result<Box<dyn Provider>, ProviderError> {
        let Self { settings, emitter, .. } = self;
        if let Some(name) =
            settings.fallback_profile().filter(|_| error.kind == ErrorKind::Unreachable)
        {
            let first = settings.profile_name();
            match async { self.connect_to(settings.endpoint_of(name).map_err(refusal)?).await }
                .await
            {
                Ok(provider) => {
                    let model = &provider.model().name;
                    let text = format!(
                        "{first} cannot be reached, so its fallback {name} ({model}) takes over"
                    );
                    emitter.notice(Level::Warning, text);
                    return Ok(provider);
                }
                Err(too) => error.message += &format!(". The fallback {name} failed too: {too}"),
            }
        }
        if settings.needs_setup(&error) {
            emitter.emit(EventKind::SetupNeeded { reason: error.to_string() });
        }
        Err(error)
    }

    fn direct_tools(&self, model: &ModelInfo) -> Vec<String> {
        let profile = self.settings.config.providers.get(&model.provider);
        profile.and_then(|profile| profile.tools.clone()).unwrap_or_default()
    }

    fn prefix(&self, model: &ModelInfo, tools: Vec<ToolSpec>, notes: &[Note]) -> Prefix {
        prompt::prefix(model, tools, notes)
    }
}
