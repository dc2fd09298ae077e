//! Reads a call that is almost right, where only one reading is possible.

use serde_json::Value;

use super::Arguments;

/// What models learned from other agents, with case and punctuation removed.
const TOOL_ALIASES: &[(&str, &[&str])] = &[
    ("shell", &["bash", "sh", "run", "exec", "execute", "terminal", "runcommand", "execcommand"]),
    ("shell", &["executecommand", "executebash", "runshell", "runshellcommand", "shellcommand"]),
    (
        "read",
        &["readfile", "cat", "view", "viewfile", "openfile", "ls", "listdir", "listdirectory"],
    ),
    ("write", &["writefile", "createfile", "writetofile", "savefile"]),
    ("edit", &["editfile", "replace", "strreplace", "replaceinfile", "searchreplace"]),
    ("grep", &["search", "rg", "grepsearch", "searchfilecontent", "searchcode"]),
    ("web_read", &["webfetch", "fetch", "fetchurl", "readurl"]),
    ("glob", &["find", "findfiles", "filesearch"]),
];

const ARGUMENT_ALIASES: &[(&str, &[&str])] = &[
    ("path", &["file", "filepath", "filename", "targetfile", "absolutepath", "dir", "directory"]),
    ("path", &["dirpath", "folder"]),
    ("content", &["contents", "text", "filetext", "filecontent", "data"]),
    ("old_string", &["old", "oldstr", "oldtext", "search", "find"]),
    ("new_string", &["new", "newstr", "newtext", "replace", "replacement"]),
    ("command", &["cmd", "script", "commandline"]),
    ("background", &["runinbackground", "isbackground"]),
    ("pattern", &["query", "regex", "glob", "globpattern"]),
    ("glob", &["include", "filepattern"]),
    ("offset", &["startline"]),
    ("patch", &["input", "diff"]),
    ("body", &["message", "content", "text"]),
    ("to", &["recipient", "recipients"]),
    ("name", &["tool", "toolname"]),
    ("arguments", &["args", "parameters", "params", "input"]),
];

/// Arguments that only explain a call, and so can be dropped without changing it.
const COMMENTARY: &[&str] = &["description", "explanation", "reason", "reasoning", "justification"];

fn squash(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// The one name among `known` that `given` stands for.
fn only_match<'a>(
    given: &str,
    known: impl Iterator<Item = &'a str> + Clone,
    aliases: &[(&str, &[&str])],
) -> Option<&'a str> {
    let given = squash(given);
    let is_alias =
        |name: &&str| aliases.iter().any(|(of, all)| of == name && all.contains(&&*given));
    let mut found: Vec<_> = known.clone().filter(|name| squash(name) == given).collect();
    if found.is_empty() {
        found.extend(known.filter(is_alias));
    }
    found.pop().filter(|_| found.is_empty())
}

pub fn tool_name<'a>(given: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let exact = known.clone().find(|name| *name == given);
    exact.or_else(|| only_match(given.rsplit('.').next()?, known, TOOL_ALIASES))
}

/// Renames and retypes arguments to fit `schema`. The error names one that fits nowhere.
pub fn fit(given: Arguments, schema: &Value) -> Result<Arguments, String> {
    let Some(properties) = schema["properties"].as_object() else { return Ok(given) };
    let names = properties.keys().map(String::as_str);
    let mut fitted = Arguments::new();
    for (key, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
        let exact = names.clone().find(|name| *name == key);
        match exact.or_else(|| only_match(&key, names.clone(), ARGUMENT_ALIASES)) {
            Some(name) => {
                let value = retype(value, &properties[name]);
                if fitted.insert(name.into(), value.clone()).is_some_and(|first| first != value) {
                    return Err(format!("`{name}` was given twice"));
                }
            }
            None if COMMENTARY.contains(&squash(&key).as_str()) => {}
            None => return Err(format!("there is no argument `{key}`")),
        }
    }
    Ok(fitted)
}

fn retype(value: Value, schema: &Value) -> Value {
    let parsed =
        |text: &str, fits: fn(&Value) -> bool| serde_json::from_str(text).ok().filter(fits);
    let retyped = match (schema["type"].as_str().unwrap_or_default(), &value) {
        ("integer", Value::String(text)) => text.trim().parse::<i64>().ok().map(Value::from),
        ("integer", Value::Number(number)) if number.is_f64() => {
            number.to_string().strip_suffix(".0").and_then(|whole| parsed(whole, Value::is_i64))
        }
        ("number", Value::String(text)) => parsed(text, Value::is_number),
        ("boolean", Value::String(text)) => parsed(&text.to_lowercase(), Value::is_boolean),
        ("object", Value::String(text)) => parsed(text, Value::is_object),
        ("array", Value::String(text)) => parsed(text, Value::is_array).or(Some([&**text].into())),
        ("string", Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
        ("string", Value::String(text)) => schema["enum"].as_array().and_then(|choices| {
            only_match(text, choices.iter().filter_map(Value::as_str), &[]).map(Value::from)
        }),
        _ => None,
    };
    retyped.unwrap_or(value)
}
