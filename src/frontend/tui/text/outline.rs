//! JSON for people: a field a line, and text with its line ends in place.

use std::fmt::Write;

use serde_json::Value;

pub fn outline(value: &Value) -> String {
    let mut text = String::new();
    write_value(&mut text, value, 0);
    text.trim_start().to_owned()
}

/// Goes on from the name of its field.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    let start = format!("\n{:indent$}", "");
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                out.extend([start.as_str(), name, ":"]);
                write_value(out, value, indent + 2);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (at, item) in items.iter().enumerate() {
                let _ = write!(out, "{start}[{}]", at + 1);
                write_value(out, item, indent + 2);
            }
        }
        Value::String(text) if text.contains('\n') => {
            text.lines().for_each(|line| out.extend([start.as_str(), line]));
        }
        Value::String(text) => out.extend([" ", text]),
        other => _ = write!(out, " {other}"),
    }
}
