//! Adding, changing and removing profiles in the user's config file.

use anyhow::{Context, bail, ensure};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{completed, parse_header, parse_url, purpose, sealed_values};
use crate::platform::config;
use crate::platform::secrets::Vault;
use crate::protocol::Secret;
use crate::provider::{Kind, OLLAMA, Profile};
use crate::runtime::Settings;
use crate::runtime::config::Config;

const MAX_NAME_BYTES: usize = 64;

#[derive(Debug, Default)]
pub struct Change {
    /// The fields to set. Secrets come in clear, below.
    pub set: Profile,
    pub key: Option<Secret>,
    pub headers: Vec<(String, Secret)>,
    /// The fields to remove.
    pub unset: Vec<String>,
}

/// Whether the profile is expected to exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    New,
    Existing,
    Either,
}

impl Settings {
    /// Gives the name under which the profile is stored.
    pub(crate) fn save_profile(
        &self,
        name: &str,
        presence: Presence,
        mut change: Change,
    ) -> anyhow::Result<String> {
        let mut name = name.trim().to_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            !name.is_empty() && name.len() <= MAX_NAME_BYTES && name.chars().all(is_plain),
            "a profile's name is up to {MAX_NAME_BYTES} letters, digits, dots, hyphens and underscores"
        );
        change.set.url.as_deref().map(parse_url).transpose()?;
        ensure!(
            change.set.tuning.temperature.is_none_or(|it| (0.0..=2.0).contains(&it)),
            "a temperature is a number from 0 to 2, such as 0.7"
        );
        config::edit(&self.dirs.config_file(), |mut config: Config, document| {
            name = stored_name(&config, &name).unwrap_or(name.clone());
            let existing = config.providers.remove(&name);
            match (presence, &existing) {
                (Presence::New, Some(_)) => {
                    bail!("profile {name} exists. Change it with `troop provider edit {name}`")
                }
                (Presence::Existing, None) if name != OLLAMA => {
                    return Err(self.no_such_profile(&name));
                }
                (_, None) => start_from_preset(&name, &mut change.set)?,
                _ => {}
            }
            let table = child(child(document.as_table_mut(), "providers")?, &name)?;
            if let Some(old) = &existing {
                ensure_secrets_stay_put(&name, old, &change)?;
            }
            for field in &change.unset {
                ensure!(table.remove(field).is_some(), "profile {name} has no `{field}` to unset");
            }
            if change.set.key_env.is_some() {
                table.remove("key");
            }
            let fields = toml_edit::ser::to_document(&change.set.fields());
            for (field, value) in
                fields.context("config.toml cannot hold a null; leave it out")?.iter()
            {
                table.insert(field, value.clone());
            }
            if change.key.is_none() && change.headers.is_empty() {
                return Ok(());
            }
            let vault = self.vault_for(&config, &name, existing, &change)?;
            if let Some(Secret(key)) = &change.key {
                let key = key.trim_start_matches('\u{feff}').trim();
                ensure!(
                    !key.is_empty() && key.chars().all(|c| c.is_ascii_graphic()),
                    "a key is one word of plain characters, and this is not. Copy it again"
                );
                table.insert("key", toml_edit::value(vault.seal(&purpose(&name, None), key)?));
            }
            for (header, Secret(value)) in &change.headers {
                let header = parse_header(header, value)?.0;
                let sealed = vault.seal(&purpose(&name, Some(header.as_str())), value.trim())?;
                child(table, "headers")?.insert(header.as_str(), toml_edit::value(sealed));
            }
            Ok(())
        })?;
        Ok(name)
    }

    pub(in crate::runtime) fn vault(&self) -> anyhow::Result<Vault> {
        self.vault_for(&self.config, "", None, &Change::default())
    }

    /// The vault, once it is sure to be the one that sealed every secret that will stay. A new
    /// master key in place of a lost one would leave those beyond recovery without a word.
    fn vault_for(
        &self,
        others: &Config,
        name: &str,
        own: Option<Profile>,
        change: &Change,
    ) -> anyhow::Result<Vault> {
        let mut own = own.unwrap_or_default();
        own.key.take_if(|_| change.key.is_some());
        let profiles = others.providers.iter().map(|(name, profile)| (name.as_str(), profile));
        let staying: Vec<_> = profiles
            .chain([(name, &own)])
            .flat_map(|(name, profile)| sealed_values(name, profile))
            .collect();
        let Some((purpose, sealed)) = staying.first() else {
            return Vault::open_or_create(&self.dirs.data);
        };
        let vault = Vault::open(&self.dirs.data)?;
        if !staying.iter().any(|(purpose, sealed)| vault.unseal(purpose, sealed).is_ok()) {
            vault.unseal(purpose, sealed)?;
        }
        Ok(vault)
    }

    /// Makes a profile the default.
    pub(crate) fn use_profile(&self, name: &str) -> anyhow::Result<String> {
        let (name, _) = self.profile(name)?;
        config::edit(&self.dirs.config_file(), |config: Config, document| {
            ensure!(
                name == OLLAMA
                    || config.providers.contains_key(&name)
                    || Profile::of_preset(&name).is_some(),
                "profile {name} belongs to this workspace. Set `provider` in .troop/config.toml instead"
            );
            if config.provider.as_deref().unwrap_or(OLLAMA) != name {
                keep_model_with_its_profile(&config, document)?;
            }
            document.insert("provider", toml_edit::value(&name));
            Ok(())
        })?;
        Ok(name)
    }

    pub(crate) fn remove_profile(&self, name: &str) -> anyhow::Result<()> {
        config::edit(&self.dirs.config_file(), |config: Config, document| {
            ensure!(
                name != OLLAMA || config.providers.contains_key(name),
                "ollama is built in, and has no settings to remove"
            );
            let name = stored_name(&config, name).with_context(|| {
                format!("{} has no profile {name}", self.dirs.config_file().display())
            })?;
            child(document.as_table_mut(), "providers")?.remove(&name);
            if config.provider.is_some_and(|default| default.eq_ignore_ascii_case(&name)) {
                document.remove("provider");
                document.remove("model");
            }
            Ok(())
        })
    }
}

/// Refuses a change that would send the stored key or headers to another server.
fn ensure_secrets_stay_put(name: &str, old: &Profile, change: &Change) -> anyhow::Result<()> {
    let mut fields = old.fields();
    fields.retain(|field, _| !change.unset.contains(field));
    fields.extend(change.set.fields());
    let new: Profile = serde_json::from_value(fields.into())?;
    let server = |profile: &Profile| {
        let Profile { url, kind, .. } = completed(name, profile)?;
        // With no address, the kind says whose server it is.
        Some(url.and_then(|url| parse_url(&url).ok()).map(|url| url.origin()).ok_or(kind))
    };
    if server(old) == server(&new) {
        return Ok(());
    }
    ensure!(
        new.key.is_none() || change.key.is_some() || change.set.key_env.is_some(),
        "the stored key is for the old server. Add --key-stdin to give the new one's, or --unset key"
    );
    for header in new.headers.iter().flat_map(|headers| headers.keys()) {
        ensure!(
            change.headers.iter().any(|(given, _)| given.trim().eq_ignore_ascii_case(header)),
            "the stored header {header} is for the old server. Give it again with --header, or add \
             --unset headers"
        );
    }
    Ok(())
}

fn stored_name(config: &Config, name: &str) -> Option<String> {
    config.providers.keys().find(|stored| stored.eq_ignore_ascii_case(name)).cloned()
}

fn start_from_preset(name: &str, profile: &mut Profile) -> anyhow::Result<()> {
    if let Some(preset) = Profile::of_preset(profile.preset.as_deref().unwrap_or(name)) {
        profile.preset = preset.preset;
        return Ok(());
    }
    let presets = crate::provider::presets().collect::<Vec<_>>().join(", ");
    ensure!(profile.preset.is_none(), "there is no such preset. Presets: {presets}");
    ensure!(
        name == OLLAMA
            || profile.url.is_some()
            || profile.kind.is_some_and(|kind| kind != Kind::Openai),
        "{name} is not a preset, so it needs a url. Presets: {presets}"
    );
    Ok(())
}

/// The top-level `model` belongs to the default profile, and would mean nothing to the next one.
fn keep_model_with_its_profile(config: &Config, document: &mut DocumentMut) -> anyhow::Result<()> {
    let Some(model) = document.remove("model") else { return Ok(()) };
    let owner = config.provider.as_deref().unwrap_or(OLLAMA);
    let table = child(child(document.as_table_mut(), "providers")?, owner)?;
    if !config.providers.contains_key(owner) && Profile::of_preset(owner).is_some() {
        table.insert("preset", toml_edit::value(owner));
    }
    table.insert("model", model);
    Ok(())
}

fn child<'a>(table: &'a mut dyn TableLike, key: &str) -> anyhow::Result<&'a mut dyn TableLike> {
    if !table.contains_key(key) {
        let mut new = Table::new();
        new.set_implicit(key == "providers");
        table.insert(key, Item::Table(new));
    }
    table
        .get_mut(key)
        .and_then(Item::as_table_like_mut)
        .with_context(|| format!("`{key}` is not a table"))
}
