//! Holds a call's arguments to the server's schema, mending what has only one reading.

use serde_json::Value;

use crate::protocol::{Arguments, near_miss};

/// With one of these, `properties` does not name every argument.
const OPENERS: [&str; 6] =
    ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];

/// The error says what is wrong. A schema that cannot be compiled leaves that to the server.
pub fn fit(given: Arguments, schema: &Value) -> Result<Arguments, String> {
    let validator = jsonschema::options().should_validate_formats(false).build(schema).ok();
    let check = |arguments: Arguments| {
        let whole = Value::Object(arguments.clone());
        match validator.as_ref().and_then(|it| it.validate(&whole).err()) {
            Some(error) => Err(format!("{} {error}", error.instance_path()).trim().to_owned()),
            None => Ok(arguments),
        }
    };
    let named = schema["properties"].as_object().filter(|named| !named.is_empty());
    let is_open = OPENERS.iter().any(|key| schema.get(key).is_some_and(|it| *it != false));
    // Most servers drop an argument that they do not know, and then do something else.
    let has_stranger =
        named.is_some_and(|named| !is_open && given.keys().any(|key| !named.contains_key(key)));
    match check(given.clone()) {
        Ok(given) if !has_stranger => Ok(given),
        Err(problem) if is_open => near_miss::fit(given, schema).and_then(check).or(Err(problem)),
        _ => check(near_miss::fit(given, schema)?),
    }
}
