//! Provider profiles: finding one by name, and opening its secrets.

mod edit;
mod serve;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::Url;

pub use edit::{Change, Presence};
pub(super) use serve::serve;

use super::Settings;
use super::trust::Trust;
use crate::agent::Redactor;
use crate::platform::secrets::{Vault, is_sealed};
use crate::protocol::{KeySource, ProfileSummary};
use crate::provider::http::parse_header;
use crate::provider::ollama::PORT as OLLAMA_PORT;
use crate::provider::{Endpoint, Kind, OLLAMA, Profile, presets};

/// Every preset's variable ends so.
const KEY_SUFFIX: &str = "_API_KEY";

/// Their values are ordinary text, which masking would garble wherever it occurs.
const PUBLIC_HEADERS: [&str; 5] = ["accept", "http-referer", "referer", "user-agent", "x-title"];

/// The purpose that a secret is sealed for. Stored keys depend on these words.
fn purpose(profile: &str, header: Option<&str>) -> String {
    match header {
        None => format!("key of profile {profile}"),
        Some(name) => format!("header {} of profile {profile}", name.to_lowercase()),
    }
}

/// Each sealed value of a profile, with its purpose.
fn sealed_values<'a>(
    name: &'a str,
    profile: &'a Profile,
) -> impl Iterator<Item = (String, &'a str)> {
    let headers = profile.headers.iter().flatten().map(|(header, value)| (Some(&**header), value));
    let all = profile.key.iter().map(|key| (None, key)).chain(headers);
    all.filter(|(_, value)| is_sealed(value))
        .map(move |(header, value)| (purpose(name, header), &**value))
}

fn parse_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("the url must start with http:// or https:// and name a host")?;
    ensure!(
        url.password().is_none() && url.username().is_empty(),
        "the url holds a login, which would be stored in clear. Give it as an Authorization header"
    );
    Ok(url)
}

/// A profile with its preset and its kind filled in. `None` if there is no such preset.
fn completed(name: &str, profile: &Profile) -> Option<Profile> {
    let mut profile = profile.completed(name)?;
    // Ollama's OpenAI-style endpoint silently drops the start of a long conversation.
    let port = profile.url.as_deref().and_then(|url| parse_url(url).ok()?.port());
    let is_ollama = name.eq_ignore_ascii_case(OLLAMA) || port == Some(OLLAMA_PORT);
    profile.kind.get_or_insert(if is_ollama { Kind::Ollama } else { Kind::Openai });
    Some(profile)
}

impl Settings {
    /// The profile that this run uses.
    pub(crate) fn profile_name(&self) -> &str {
        self.options.provider.as_deref().unwrap_or(self.default_profile())
    }

    fn default_profile(&self) -> &str {
        self.config.provider.as_deref().unwrap_or(OLLAMA)
    }

    /// A profile's own spelling of its name, and its fields with its preset filled in. Naming a
    /// preset that was never added is as good as choosing it.
    pub(crate) fn profile(&self, name: &str) -> anyhow::Result<(String, Profile)> {
        let added =
            self.config.providers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (name, profile) = match added {
            Some((name, profile)) => (name.clone(), profile.clone()),
            None if name.eq_ignore_ascii_case(OLLAMA) => (OLLAMA.into(), Profile::default()),
            None => (
                name.to_lowercase(),
                Profile::of_preset(name).ok_or_else(|| self.no_such_profile(name))?,
            ),
        };
        let profile = completed(&name, &profile).with_context(|| {
            let known = presets().collect::<Vec<_>>().join(", ");
            format!("profile {name} names a preset that does not exist. Presets: {known}")
        })?;
        Ok((name, profile))
    }

    fn no_such_profile(&self, name: &str) -> anyhow::Error {
        let known = self.added_names().collect::<Vec<_>>().join(", ");
        anyhow!("there is no profile {name} (there are: {known}). Add it with `troop provider add`")
    }

    fn added_names(&self) -> impl Iterator<Item = &str> {
        let others = self.config.providers.keys().filter(|name| *name != OLLAMA);
        [OLLAMA].into_iter().chain(others.map(String::as_str))
    }

    /// The user's profiles with Ollama first, then the presets that they have not added.
    pub(crate) fn profiles(&self) -> anyhow::Result<Vec<ProfileSummary>> {
        let unused = presets().filter(|name| !self.config.providers.contains_key(*name));
        let mut names: Vec<_> = self.added_names().collect();
        unused.for_each(|name| names.push(name));
        names.into_iter().map(|name| self.summary(name)).collect()
    }

    pub(crate) fn summary(&self, name: &str) -> anyhow::Result<ProfileSummary> {
        let (name, profile) = self.profile(name)?;
        Ok(ProfileSummary {
            kind: profile.kind.unwrap_or_default().to_string(),
            key: self.key_source(&profile),
            url: profile.url,
            model: profile.model,
            added: self.added_names().any(|added| added == name),
            default: self.default_profile().eq_ignore_ascii_case(&name),
            fallback: profile.fallback.unwrap_or(false),
            name,
        })
    }

    /// The run's own profile, with the model and window that the user asked for.
    pub(crate) fn endpoint(&self) -> anyhow::Result<Endpoint> {
        let mut endpoint = self.endpoint_of(self.profile_name())?;
        let is_default = endpoint.profile.eq_ignore_ascii_case(self.default_profile());
        let configured = self.config.model.clone().filter(|_| is_default);
        endpoint.model = self.options.model.clone().or(configured).or(endpoint.model);
        let [asked, usual] =
            [self.options.context, self.config.context].map(|it| it.map(NonZeroU32::get));
        endpoint.tuning.window = asked.or(endpoint.tuning.window).or(usual);
        Ok(endpoint)
    }

    pub(crate) fn endpoint_of(&self, name: &str) -> anyhow::Result<Endpoint> {
        let (name, profile) = self.profile(name)?;
        // Only a profile that asks for it by its kind goes to OpenAI.
        let names_kind = self.config.providers.get(&name).is_some_and(|own| own.kind.is_some());
        ensure!(
            profile.url.is_some() || names_kind || profile.kind == Some(Kind::Ollama),
            "profile {name} names no server. Give one with `troop provider edit {name} --url URL`"
        );
        let unseal = |header: Option<&str>, value: &str| {
            let (purpose, flag) = (
                purpose(&name, header),
                header.map_or("--key-stdin", |_| "--header 'NAME: VALUE'"),
            );
            ensure!(
                is_sealed(value),
                "the {purpose} is in the config in clear. Store it sealed: troop provider edit {name} {flag}"
            );
            Vault::open(&self.dirs.data)?.unseal(&purpose, value)
        };
        let key = match (&profile.key, &profile.key_env) {
            (Some(sealed), _) => Some(unseal(None, sealed)?),
            (None, None) => None,
            (None, Some(variable)) => match self.key_variable(variable) {
                Some(key) => Some(key),
                None if self.offer.keys.contains_key(variable) => {
                    bail!(
                        "{variable} is in this workspace's .env, which is not trusted. Run `troop trust`"
                    )
                }
                None => {
                    let verb =
                        if self.config.providers.contains_key(&name) { "edit" } else { "add" };
                    bail!(
                        "profile {name} has no key. Set {variable}, or run `troop provider {verb} {name} --key-stdin`"
                    )
                }
            },
        };
        let mut headers = reqwest::header::HeaderMap::new();
        for (header, sealed) in profile.headers.iter().flatten() {
            let (header, value) = parse_header(header, &unseal(Some(header), sealed)?)?;
            headers.insert(header, value);
        }
        let kind = profile.kind.unwrap_or_default();
        let url = profile
            .url
            .as_deref()
            .map(parse_url)
            .transpose()
            .with_context(|| format!("profile {name}"))?;
        let timeout = profile.timeout.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        Ok(Endpoint {
            profile: name,
            kind,
            url,
            model: profile.model,
            key,
            headers,
            timeout,
            tuning: profile.tuning,
        })
    }

    /// The first other profile that is marked as the fallback.
    pub(super) fn fallback_profile(&self) -> Option<&str> {
        self.added_names()
            .find(|name| self.is_fallback(name) && !name.eq_ignore_ascii_case(self.profile_name()))
    }

    pub(super) fn is_fallback(&self, name: &str) -> bool {
        self.config.providers.get(name).is_some_and(|profile| profile.fallback == Some(true))
    }

    fn key_source(&self, profile: &Profile) -> KeySource {
        match (&profile.key, &profile.key_env) {
            (Some(key), _) if is_sealed(key) => KeySource::Sealed,
            (None, None) => KeySource::None,
            (None, Some(name)) if self.key_variable(name).is_some() => {
                KeySource::Variable { name: name.clone() }
            }
            _ => KeySource::Missing,
        }
    }

    pub(super) fn key_variable(&self, name: &str) -> Option<String> {
        let from_file =
            || self.offer.keys.get(name).filter(|_| self.trust == Trust::Trusted).cloned();
        super::settings::variable(name).or_else(from_file)
    }

    /// Whether this run's profile or its fallback lacks a key that one of these variables holds.
    pub(super) fn lacks_key_among(&self, variables: &BTreeMap<String, String>) -> bool {
        let used = [self.profile_name()].into_iter().chain(self.fallback_profile());
        used.filter_map(|name| self.profile(name).ok()).any(|(_, profile)| {
            self.key_source(&profile) == KeySource::Missing
                && profile.key_env.is_some_and(|name| variables.contains_key(&name))
        })
    }

    pub(super) fn is_key_variable(&self, name: &str) -> bool {
        name.ends_with(KEY_SUFFIX)
            || self.config.providers.values().any(|it| it.key_env.as_deref() == Some(name))
    }

    /// The names of the variables in troop's environment that hold provider keys.
    pub(super) fn key_variables(&self) -> Vec<String> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.filter(|name| self.is_key_variable(name)).collect()
    }

    pub(crate) fn redactor(&self) -> Arc<Redactor> {
        let settings = self.clone();
        Arc::new(Redactor::new(move || settings.known_secrets()))
    }

    /// Every key and header value that troop can get at.
    fn known_secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> =
            self.key_variables().iter().filter_map(|name| self.key_variable(name)).collect();
        secrets.extend(self.offer.keys.values().cloned());
        let vault = std::cell::LazyCell::new(|| Vault::open(&self.dirs.data).ok());
        for (name, profile) in &self.config.providers {
            let public = PUBLIC_HEADERS.map(|header| purpose(name, Some(header)));
            let opened = sealed_values(name, profile)
                .filter(|(purpose, _)| !public.contains(purpose))
                .filter_map(|(purpose, sealed)| vault.as_ref()?.unseal(&purpose, sealed).ok());
            // In `Bearer TOKEN` the secret is the last word.
            secrets
                .extend(opened.filter_map(|value| Some(value.split(' ').next_back()?.to_owned())));
        }
        secrets
    }
}
