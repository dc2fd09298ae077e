//! Files in the `mcpServers` form, as Claude and Cursor write them.

use std::path::Path;

use anyhow::{Context, anyhow};
use serde_json::{Map, Value};

use crate::protocol::text::one_line;
use crate::protocol::{McpServer, McpSource};

pub const SERVERS_KEY: &str = "mcpServers";
/// VS Code's word for the same list.
const OTHER_KEY: &str = "servers";
pub const MAX_NAME_BYTES: usize = 32;

#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub source: McpSource,
    /// The error says what is wrong with this entry. The others work all the same.
    pub server: Result<McpServer, String>,
}

impl Entry {
    pub fn new(name: &str, source: McpSource, server: Result<McpServer, String>) -> Self {
        let is_given = |field: &Option<String>| field.as_deref().is_some_and(|it| !it.is_empty());
        let server = server.and_then(|it| match (is_given(&it.command), is_given(&it.url)) {
            (true, false) => Ok(McpServer { url: None, ..it }),
            (false, true) => Ok(McpServer { command: None, ..it }),
            _ => Err("it needs either a `command` or a `url`".into()),
        });
        Self { name: plain_name(name), source, server }
    }

    pub fn of_json(name: &str, source: McpSource, mut json: Value) -> Self {
        tidy(&mut json);
        // serde quotes a string that stands where something else should, and it may be a secret.
        let field = json.as_object().into_iter().flatten().find(|(key, value)| {
            let alone = Map::from_iter([((*key).clone(), (*value).clone())]);
            serde_json::from_value::<McpServer>(alone.into()).is_err()
        });
        let problem = match field {
            Some((key, _)) => format!("its `{}` has the wrong form", one_line(key, 40)),
            None => "it must be an object with a `command` or a `url`".into(),
        };
        Self::new(name, source, serde_json::from_value(json).map_err(|_| problem))
    }

    pub fn is_disabled(&self) -> bool {
        self.server.as_ref().is_ok_and(|server| server.disabled)
    }
}

/// A name that can start a tool's, and in which the separator does not occur.
pub fn plain_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let mut plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    plain.truncate(MAX_NAME_BYTES);
    match plain.trim_matches(['_', '-']) {
        "" => format!("server-{}", &blake3::hash(name.as_bytes()).to_hex()[..4]),
        plain => plain.into(),
    }
}

/// The whole file, with its list under [`SERVERS_KEY`].
pub fn document(file: &Path, text: &str) -> anyhow::Result<Map<String, Value>> {
    let shown = file.display();
    let text = if text.trim().is_empty() { "{}" } else { text };
    let json: Value = serde_json::from_str(text).map_err(|error| {
        anyhow!("{shown} is not JSON: {error}. Correct it; JSON has no comments and no last comma")
    })?;
    let wrong_form = || format!("{shown} must have the form {{\"{SERVERS_KEY}\": {{NAME: ...}}}}");
    let mut document = json.as_object().with_context(wrong_form)?.clone();
    if !document.contains_key(SERVERS_KEY) {
        let none = document.is_empty().then(|| Map::new().into());
        let list = document.shift_remove(OTHER_KEY).or(none).with_context(wrong_form)?;
        document.insert(SERVERS_KEY.into(), list);
    }
    document[SERVERS_KEY].as_object().with_context(wrong_form)?;
    Ok(document)
}

/// Each server's name and description, as the file has them.
pub fn servers(file: &Path, text: &str) -> anyhow::Result<Map<String, Value>> {
    Ok(document(file, text)?[SERVERS_KEY].as_object().cloned().unwrap_or_default())
}

/// People write `"PORT": 8080` and `"env": null`, and other programs take that.
pub fn tidy(json: &mut Value) {
    let Some(fields) = json.as_object_mut() else { return };
    fields.retain(|key, value| !(value.is_null() || key == "oauth" && value.is_boolean()));
    for (_, list) in fields.iter_mut().filter(|it| matches!(&**it.0, "args" | "env" | "headers")) {
        let values: Vec<_> = match list {
            Value::Array(values) => values.iter_mut().collect(),
            Value::Object(values) => values.values_mut().collect(),
            _ => Vec::new(),
        };
        for value in values.into_iter().filter(|it| it.is_number() || it.is_boolean()) {
            *value = value.to_string().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn a_damaged_file_is_read_or_named_and_quotes_no_secret(
            edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, r#"[\[\]{}",:1é]|null|"args"|"env":|"#), 0..3),
        ) {
            let mut text: Vec<char> = r#"{"mcpServers": {"a b": {"command": "c", "args": ["SECRET", 1],
                "env": {"K": "SECRET"}}, "w": {"url": "u", "oauth": true, "headers": null}}}"#.chars().collect();
            for (at, gone, new) in edits {
                let at = at.index(text.len());
                text.splice(at..text.len().min(at + gone), new.chars());
            }
            match servers(Path::new("mcp.json"), &String::from_iter(text)) {
                Err(error) => prop_assert!(error.to_string().starts_with("mcp.json ")),
                Ok(servers) => for (name, json) in servers {
                    let Entry { name, server, .. } = Entry::of_json(&name, McpSource::User, json);
                    prop_assert!(plain_name(&name) == name && !name.contains("__"));
                    match server {
                        Ok(server) => prop_assert!(server.command.is_some() != server.url.is_some()),
                        Err(problem) => prop_assert!(!problem.contains("\"SECRET")),
                    }
                },
            }
        }
    }
}
