//! Tool schemas, derived from argument structs and cut down to what a model needs.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::protocol::ToolSpec;

/// Servers drop or refuse most other keywords, and each one costs tokens.
const KEPT: [&str; 6] = ["type", "description", "enum", "items", "properties", "required"];

pub fn of<T: JsonSchema>() -> Value {
    derived_by(T::json_schema)
}

/// Not generic, so that it is compiled once and not for each tool.
#[inline(never)]
fn derived_by(derive: fn(&mut SchemaGenerator) -> Schema) -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(trim));
    let mut generator = settings.into_generator();
    let mut schema = derive(&mut generator);
    generator.transforms_mut().for_each(|step| step.transform(&mut schema));
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

fn trim(schema: &mut Schema) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.retain(|key, _| KEPT.contains(&key.as_str()));
    // An optional argument is left out rather than null.
    if let Some(Value::Array(values)) = fields.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind) = fields.get("type").and_then(|kinds| kinds.get(0)).cloned() {
        fields.insert("type".into(), kind);
    }
}

/// The form of a call on one line: `read{path: string, offset?: integer}`.
pub fn signature(spec: &ToolSpec) -> String {
    let required = spec.parameters["required"].as_array().map_or(&[][..], Vec::as_slice);
    let properties = spec.parameters["properties"].as_object().into_iter().flatten();
    let parts = properties.map(|(name, schema)| {
        let mark = if required.iter().any(|needed| needed == name) { "" } else { "?" };
        format!("{name}{mark}: {}", schema["type"].as_str().unwrap_or("any"))
    });
    format!("{}{{{}}}", spec.name, parts.collect::<Vec<_>>().join(", "))
}
