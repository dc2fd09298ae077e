//! Listing a profile's models, and downloading one.

use std::path::PathBuf;

use serde::Serialize;

use super::{Guide, hub, launch, ollama_of};
use crate::protocol::ModelInfo;
use crate::provider::ollama::{self, Server};
use crate::provider::{self, Kind};
use crate::runtime::Settings;

/// Ollama describes its own models; of any other, only the name is known.
#[derive(Debug, Default, Serialize)]
pub struct Listed {
    pub name: String,
    /// A run that names no model uses this one.
    pub default: bool,
    pub local: Option<bool>,
    pub chat: Option<bool>,
    /// It calls tools natively. Any other chat model is shown how in the prompt.
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub thinking: Option<bool>,
    /// The tokens of context that troop would use.
    pub window: Option<u32>,
    pub parameters: Option<u64>,
    pub bytes: Option<u64>,
}

pub async fn list(settings: &Settings) -> anyhow::Result<Vec<Listed>> {
    let endpoint = settings.endpoint()?;
    let last = settings.last_model(&endpoint.profile);
    if endpoint.kind != Kind::Ollama {
        let default = endpoint.model.clone().or(last);
        let listed = provider::list_models(&endpoint).await?.into_iter().map(|name| Listed {
            default: default.as_ref() == Some(&name),
            name,
            ..Listed::default()
        });
        return Ok(listed.collect());
    }
    let server = Server::new(&endpoint)?;
    let installed = server.installed().await?;
    let default = endpoint.model.as_deref().map(ollama::model_name);
    let default = default
        .or(last.filter(|last| installed.iter().any(|it| it.name.eq_ignore_ascii_case(last))))
        .or_else(|| Some(ollama::best(&server, &installed)?.name.clone()));
    let listed = installed.into_iter().map(|model| {
        let own = Some(&model.facts).filter(|facts| !facts.is_relayed());
        let can = |capability| own.map(|facts| facts.can(capability));
        Listed {
            default: default.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&model.name)),
            local: Some(own.is_some() && server.is_local()),
            chat: own.map(ollama::Facts::can_chat),
            tools: can("tools"),
            vision: can("vision"),
            thinking: can("thinking"),
            window: own.and_then(|facts| facts.window(&server, endpoint.tuning.window)),
            parameters: model.facts.parameter_count(),
            bytes: own.map(|_| model.bytes),
            name: model.name,
        }
    });
    Ok(listed.collect())
}

/// Downloads `name` to the run's server, and gives the name that it has there.
pub async fn pull(settings: &Settings, name: &str, guide: &dyn Guide) -> anyhow::Result<String> {
    let (_, server) = ollama_of(settings)?;
    launch::ensure_running(settings, &server, guide).await?;
    fetch(settings, &server, name, guide).await
}

pub(super) async fn fetch(
    settings: &Settings,
    server: &Server,
    name: &str,
    guide: &dyn Guide,
) -> anyhow::Result<String> {
    let installed_as = ollama::model_name(name);
    match name.trim().split_once(':') {
        Some((scheme, repo)) if scheme.eq_ignore_ascii_case("hf") => {
            hub::import(settings, server, repo, &installed_as, guide).await?;
        }
        _ => server.pull(&installed_as, &guide.progress()).await?,
    }
    Ok(installed_as)
}

/// Where a server on this machine keeps its models, if that can be told.
pub(super) fn folder(settings: &Settings, server: &Server) -> Option<PathBuf> {
    let named = std::env::var_os("OLLAMA_MODELS").map(PathBuf::from);
    let usual = || Some(settings.dirs.home.as_ref()?.join(".ollama/models"));
    named.or_else(usual).filter(|folder| server.is_local() && folder.is_dir())
}

pub(super) fn summary(model: &ModelInfo) -> String {
    let window =
        model.window.map_or("an unknown window".into(), |n| format!("a window of {n} tokens"));
    let tools = if model.native_tools { "native tool calls" } else { "tools through the prompt" };
    let place = if model.local { "" } else { ", not on this machine" };
    format!("{}, with {window} and {tools}{place}", model.name)
}
