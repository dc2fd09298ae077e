//! An entry's values: sealing its secrets, opening them again, and filling in its variables.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use serde_json::Value;

use super::code::{Code, workspace_of};
use super::link::command_line;
use super::secrets::{in_arguments, in_value};
use super::{Entry, Place};
use crate::platform::dirs::read_optional;
use crate::platform::secrets::{Vault, is_sealed};
use crate::protocol::{McpServer, McpSource};

/// Stored secrets depend on these words.
const PURPOSE: &str = "secret of an MCP server";

/// A server as it is started.
pub struct Opened {
    pub server: McpServer,
    pub folder: PathBuf,
    pub code: Arc<Code>,
    /// What must be masked in all that the server says.
    pub secrets: Vec<String>,
}

/// Seals each variable and header, the client's secret, and an address or argument with a key.
pub fn seal(json: &mut Value, vault: impl Fn() -> anyhow::Result<Vault>) -> anyhow::Result<()> {
    let mut secrets = Vec::new();
    for (key, value) in json.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            ("env" | "headers", Value::Object(values)) => secrets.extend(values.values_mut()),
            ("args", Value::Array(args)) => {
                let words: Vec<_> =
                    args.iter().map(|it| it.as_str().unwrap_or("").into()).collect();
                let each = args.iter_mut().zip(in_arguments(&words));
                secrets.extend(each.filter(|(_, found)| !found.is_empty()).map(|(arg, _)| arg));
            }
            ("oauth", oauth) => secrets.extend(oauth.get_mut("clientSecret")),
            ("url" | "serverUrl" | "httpUrl", url) => {
                let may_hold_key = url
                    .as_str()
                    .is_some_and(|it| it.contains(['?', '@']) || !in_value("", it).is_empty());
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
            secrets.extend(in_value(name, &value));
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
    secrets.extend(named.flat_map(|(name, value)| in_value(name, value)));
    secrets.extend(server.url.iter().flat_map(|url| in_value("", url)));
    secrets.extend(in_arguments(&command_line(&server)).concat());
    // Programs such as npx run what they find in their folder, and a workspace may be a stranger's.
    let folder = match (&server.cwd, entry.source) {
        (Some(folder), _) => workspace.join(folder),
        (None, McpSource::Workspace | McpSource::Session) if place.is_trusted => workspace.into(),
        (None, _) => place.dirs.home.clone().unwrap_or(place.dirs.config.clone()),
    };
    let code = Arc::new(Code::of(&server, &folder, place));
    if code.is_the_servers() {
        // Python's cache counts as code, so each late import would need a new approval.
        let cache = place.dirs.data.join("mcp/python").display().to_string();
        server.env.insert("PYTHONPYCACHEPREFIX".into(), cache);
    } else if !server.unguarded
        && let Some(path) = path_without_workspaces(place)
    {
        server.env.entry("PATH".into()).or_insert(path);
    }
    Ok(Opened { server, folder, code, secrets })
}

/// `None` if it has none. With an active `.venv`, say, a model could supply the server's `git`.
fn path_without_workspaces(place: &Place) -> Option<String> {
    let (outside, inside): (Vec<_>, Vec<_>) = std::env::split_paths(&std::env::var_os("PATH")?)
        .partition(|folder| folder.is_absolute() && workspace_of(folder, place).is_none());
    std::env::join_paths(outside).ok()?.into_string().ok().filter(|_| !inside.is_empty())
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn variables_are_filled_once(
            parts in prop::collection::vec(("[a}:é-]{0,3}", 0..4_usize), 0..6),
            value in "[${}Aé]{1,6}",
            noise in "[${}:Aé-]{0,12}",
        ) {
            let find = |name: &str| (name == "A").then(|| value.clone());
            let forms = ["${A}", "${env:A}", "${A:-no}", "${B:-d}"];
            let text: String = parts.iter().flat_map(|(plain, form)| [plain.as_str(), forms[*form]]).collect();
            let meant = parts.iter().flat_map(|(plain, form)| [plain.as_str(), if *form < 3 { &*value } else { "d" }]);
            prop_assert_eq!(expand(&text, find).unwrap(), meant.collect::<String>());
            if let Err(error) = expand(&(noise + &text), find) {
                prop_assert!(error.to_string().contains("needs the variable"));
            }
        }
    }
}
