//! The models that a server has, and the choice among them.

use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde::Deserialize;

use super::facts::is_cloud_name;
use super::{Facts, Server, model_name};
use crate::platform::machine;
use crate::provider::{Endpoint, ErrorKind, ProviderError};

/// Marks a model whose import has not finished. It is never listed or chosen.
pub const DRAFT_TAG: &str = "importing";

const DESCRIBED_AT_ONCE: usize = 4;
const NAMES_IN_AN_ERROR: usize = 8;

#[derive(Debug, Clone)]
pub struct Installed {
    pub name: String,
    pub bytes: u64,
    pub facts: Facts,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    #[serde(default)]
    size: u64,
    #[serde(default)]
    remote_host: String,
}

impl Server {
    /// Newest first. A model whose files the server cannot read is left out.
    pub async fn installed(&self) -> Result<Vec<Installed>, ProviderError> {
        let described = stream::iter(self.tags().await?).map(|tag| async move {
            // Describing a relayed model would reach off the machine.
            let facts = if is_cloud_name(&tag.name) || !tag.remote_host.is_empty() {
                Facts::relayed()
            } else {
                self.facts(&tag.name).await.ok()?
            };
            Some(Installed { name: model_name(&tag.name), bytes: tag.size, facts })
        });
        let described: Vec<_> = described.buffered(DESCRIBED_AT_ONCE).collect().await;
        Ok(described.into_iter().flatten().collect())
    }

    /// The named model, or else the best one.
    pub(super) async fn find(&self, name: Option<&str>) -> Result<(String, Facts), ProviderError> {
        let Some(given) = name else {
            let models = self.installed().await?;
            let model = best(self, &models).ok_or_else(|| {
                let message = format!(
                    "Ollama at {self} has no chat model of its own. Run `troop setup` to get one"
                );
                ProviderError::new(ErrorKind::NoModel, message)
            })?;
            return Ok((model.name.clone(), model.facts.clone()));
        };
        let name = model_name(given);
        match self.facts(&name).await {
            Ok(facts) if facts.can_chat() => Ok((name, facts)),
            Ok(facts) => Err(ProviderError::fatal(format!(
                "{name} {}cannot chat. Choose another from `troop model list`",
                if facts.can("embedding") { "is an embedding model and " } else { "" }
            ))),
            Err(error) if error.kind == ErrorKind::UnknownModel => Err(self.unknown(given).await),
            Err(error) => Err(error),
        }
    }

    async fn unknown(&self, name: &str) -> ProviderError {
        let tags = match self.tags().await {
            Ok(tags) => tags,
            Err(error) if error.kind == ErrorKind::UnknownModel => {
                return self.not_ollama("it has no list of models");
            }
            Err(error) => return error,
        };
        let names = tags.iter().take(NAMES_IN_AN_ERROR).map(|tag| model_name(&tag.name));
        let others = match (names.collect::<Vec<_>>().join(", "), tags.len()) {
            (_, 0) => "run `troop setup`".into(),
            (names, ..=NAMES_IN_AN_ERROR) => format!("choose one that is installed: {names}"),
            (names, _) => format!("choose from `troop model list`: {names} and more"),
        };
        let message = format!(
            "the model {name} was not found. Get it with `troop model pull {name}`, or {others}"
        );
        ProviderError::new(ErrorKind::UnknownModel, message)
    }

    async fn tags(&self) -> Result<Vec<Tag>, ProviderError> {
        #[derive(Deserialize)]
        struct Tags {
            models: Option<Vec<Tag>>,
        }

        let tags: Tags = self.describe(self.request(Method::GET, "/api/tags")).await?;
        let is_draft = |tag: &Tag| tag.name.rsplit_once(':').is_some_and(|it| it.1 == DRAFT_TAG);
        Ok(tags.models.into_iter().flatten().filter(|tag| !is_draft(tag)).collect())
    }
}

/// One that calls tools if there is any; of those, the largest that fits in memory, or else the
/// one that comes closest. Never one that is relayed off the machine.
pub fn best<'a>(server: &Server, models: &'a [Installed]) -> Option<&'a Installed> {
    let memory = server.is_local().then(machine::total_memory).flatten();
    best_within(memory.map_or(u64::MAX, machine::memory_for_models), models)
}

fn best_within(room: u64, models: &[Installed]) -> Option<&Installed> {
    let usable = models.iter().filter(|it| it.facts.can_chat() && !it.facts.is_relayed());
    usable.rev().max_by_key(|it| {
        let excess = it.bytes.saturating_sub(room);
        (it.facts.can("tools"), std::cmp::Reverse(excess), it.facts.parameter_count())
    })
}

pub async fn list_models(endpoint: &Endpoint) -> Result<Vec<String>, ProviderError> {
    let models = Server::new(endpoint)?.installed().await?.into_iter();
    Ok(models.filter(|it| it.facts.can_chat()).map(|it| it.name).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_model_that_fits_beats_a_larger_one() {
        let models = [70, 8, 30].map(|size: u64| {
            let shown = json!({"details": {}, "model_info": {"general.parameter_count": size}});
            let facts = serde_json::from_value(shown).unwrap();
            Installed { name: size.to_string(), bytes: size, facts }
        });
        let chosen = [100, 40, 10, 4].map(|room| best_within(room, &models).unwrap().bytes);
        assert_eq!(chosen, [70, 30, 8, 8]);
    }
}
