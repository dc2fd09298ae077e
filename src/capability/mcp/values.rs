//! An entry's values: sealing its secrets, opening them again, and filling in its variables.

use std::cell::LazyCell;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use reqwest::Url;
use serde_json::Value;

use super::{Entry, Place};
use crate::platform::dirs::read_optional;
use crate::platform::secrets::{Vault, is_sealed};
use crate::protocol::text::MASK;
use crate::protocol::{McpServer, McpSource};

/// Stored secrets depend on these words.
const PURPOSE: &str = "secret of an MCP server";
/// How a word in a secret's name ends.
const SECRET_NAMES: &str = "KEY TOKEN SECRET PASS PASSWORD AUTH AUTHORIZATION COOKIE CREDENTIALS";
/// So many letters and digits in a row are taken for a key, whatever their name.
const KEY_RUN: usize = 20;
const UUID_BYTES: usize = 36;

/// A server as it is started.
#[derive(Clone)]
pub struct Opened {
    pub server: McpServer,
    pub folder: PathBuf,
    /// What must be masked in all that the server says.
    pub secrets: Vec<String>,
}

/// Seals each variable and header, the client's secret, and an address that may hold a key.
pub fn seal(json: &mut Value, vault: impl Fn() -> anyhow::Result<Vault>) -> anyhow::Result<()> {
    let mut secrets = Vec::new();
    for (key, value) in json.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            ("env" | "headers", Value::Object(values)) => secrets.extend(values.values_mut()),
            ("oauth", oauth) => secrets.extend(oauth.get_mut("clientSecret")),
            ("url" | "serverUrl" | "httpUrl", url) => {
                let may_hold_key = url
                    .as_str()
                    .is_some_and(|it| it.contains(['?', '@']) || !secrets_in("", it).is_empty());
                secrets.extend(may_hold_key.then_some(url));
            }
            _ => {}
        }
    }
    for value in secrets {
        if let Some(text) = value.as_str().filter(|text| !is_sealed(text)) {
            *value = vault()?.seal(PURPOSE, text)?.into();
        }
    }
    Ok(())
}

/// Waits on the disk.
pub fn open(entry: &Entry, place: &Place) -> anyhow::Result<Opened> {
    let mut server = entry.server.clone().map_err(|problem| anyhow!(problem))?;
    let (workspace, mut secrets) = (place.sandbox.workspace(), Vec::new());
    let vault = LazyCell::new(|| Vault::open(&place.dirs.data));
    let McpServer { command, args, env, env_file, cwd, url, headers, oauth, .. } = &mut server;
    let single = [command, env_file, cwd, url, &mut oauth.client_id, &mut oauth.client_secret];
    let texts = single.into_iter().flatten().chain(args).chain(env.values_mut());
    for text in texts.chain(headers.values_mut()).filter(|_| entry.source != McpSource::Session) {
        if is_sealed(text) {
            let vault = (*vault).as_ref().map_err(|error| anyhow!("{error:#}"))?;
            *text = vault.unseal(PURPOSE, text).ok().context(
                "its secrets were sealed under another master key. Remove it and add it again",
            )?;
        }
        *text = expand(text, |name| {
            let value = variable(name, place)?;
            secrets.extend(secrets_in(name, &value));
            Some(value)
        })?;
    }
    if let Some(file) = server.env_file.as_ref().map(|file| workspace.join(file)) {
        let text = read_optional(&file)?;
        let text = text.with_context(|| format!("its envFile {} is missing", file.display()))?;
        for (name, value) in dotenvy::from_read_iter(text.replace('\r', "\n").as_bytes()).flatten()
        {
            server.env.entry(name).or_insert(value);
        }
    }
    let named = server.env.iter().chain(&server.headers);
    secrets.extend(named.flat_map(|(name, value)| secrets_in(name, value)));
    secrets.extend(server.url.iter().chain(&server.args).flat_map(|word| secrets_in("", word)));
    // Programs such as npx run what they find in their folder, and a workspace may be a stranger's.
    let folder = match (&server.cwd, entry.source) {
        (Some(folder), _) => workspace.join(folder),
        (None, McpSource::Workspace | McpSource::Session) if place.is_trusted => workspace.into(),
        (None, _) => place.dirs.home.clone().unwrap_or(place.dirs.config.clone()),
    };
    Ok(Opened { server, folder, secrets })
}

fn variable(name: &str, place: &Place) -> Option<String> {
    let workspace = place.sandbox.workspace();
    match name {
        "workspaceFolder" | "CLAUDE_PROJECT_DIR" => Some(workspace.to_str()?.into()),
        "workspaceFolderBasename" => Some(workspace.file_name()?.to_str()?.into()),
        "userHome" => Some(place.dirs.home.as_ref()?.to_str()?.into()),
        "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR.into()),
        name => std::env::var(name).ok(),
    }
}

/// Fills `${NAME}`, `${env:NAME}` and `${NAME:-default}`. What is filled in is not searched again.
fn expand(mut text: &str, mut find: impl FnMut(&str) -> Option<String>) -> anyhow::Result<String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inner, after)) = rest.split_once('}')
    {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |it| (it.0, Some(it.1)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        let value = find(name).filter(|value| !value.is_empty() || default.is_none());
        let value = value.or(default.map(String::from)).with_context(|| {
            format!("it needs the variable {name}, which is not set. Set it, then start troop")
        })?;
        filled.extend([before, &value]);
        text = after;
    }
    Ok(filled + text)
}

/// Not every value is masked, since one such as a path would garble what the server says.
fn secrets_in(name: &str, value: &str) -> Vec<String> {
    if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
        let in_query = url.query_pairs().flat_map(|(name, value)| secrets_in(&name, &value));
        let is_uuid = |it: &str| {
            it.len() == UUID_BYTES && it.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
        };
        let in_path = url.path().split('/').filter(|it| is_key_like(it) || is_uuid(it));
        return in_query.chain(in_path.chain(url.password()).map(String::from)).collect();
    }
    let name = name.to_uppercase();
    let mut words = name.split(['_', '-']);
    let is_named = words.any(|word| SECRET_NAMES.split(' ').any(|end| word.ends_with(end)));
    // In `Bearer TOKEN` the secret is the last word.
    let last_word = value.rsplit(' ').next().filter(|_| name.ends_with("AUTHORIZATION"));
    let is_secret = is_named && !std::path::Path::new(value).exists() || is_key_like(value);
    Vec::from_iter(is_secret.then(|| last_word.unwrap_or(value).to_owned()))
}

fn is_key_like(value: &str) -> bool {
    let is_key = |run: &str| run.len() >= KEY_RUN && run.contains(|c: char| c.is_ascii_digit());
    !value.contains([' ', '/', '\\'])
        && value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_key)
}

/// The command or the address, as it may be shown.
pub fn target(server: &McpServer) -> String {
    let without_secrets = |word: &str| match Url::parse(word).ok().filter(Url::has_host) {
        _ if is_sealed(word) => "(a sealed address)".into(),
        Some(mut url) => {
            url.set_query(None);
            let _ = url.set_password(None);
            url.to_string()
        }
        None => word.to_owned(),
    };
    let words = server.url.iter().chain(&server.command).chain(&server.args);
    let masked = |word: &String| {
        secrets_in("", word).iter().fold(without_secrets(word), |shown, it| shown.replace(it, MASK))
    };
    words.map(masked).collect::<Vec<_>>().join(" ")
}
