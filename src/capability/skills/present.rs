//! A skill as the model reads it.

use serde_json::{Value, json};

use super::bundle::Bundle;
use super::skill::Skill;
use crate::protocol::text::one_line;

/// Room for the line that says how to read on.
const POINTER_BYTES: usize = 220;
const SUMMARY_CHARS: usize = 200;

/// The instructions, after what the model must know in order to follow them here.
pub fn full_text(skill: &Skill) -> anyhow::Result<String> {
    let mut body = skill.instructions()?;
    let mut preface = String::new();
    match Bundle::of(skill).map_or(Ok(None), |bundle| bundle.expose()) {
        Ok(Some(folder)) => {
            let folder = folder.display().to_string();
            preface += &format!("The skill's own files and scripts are in {folder}\n");
            body = body.replace("${CLAUDE_SKILL_DIR}", &folder).replace("{baseDir}", &folder);
        }
        Ok(None) => {}
        Err(error) => preface += &format!("The skill's own files are out of reach: {error:#}\n"),
    }
    if body.starts_with("!`") || body.contains(" !`") || body.contains("\n!`") {
        preface += "Commands written as !`command` have not run. Use shell if you need them.\n";
    }
    Ok(preface + &body)
}

/// The part of `text` from `offset` that fits `budget`, and then the call that gives the next.
pub fn page(text: &str, offset: usize, budget: usize, name: &str, file: Option<&str>) -> String {
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.len() <= budget {
        return rest.into();
    }
    let room = budget.saturating_sub(POINTER_BYTES + file.map_or(0, str::len)).max(POINTER_BYTES);
    let part = &rest[..rest.floor_char_boundary(room)];
    let end = part.rfind('\n').filter(|end| *end > room / 2).map_or(part.len(), |end| end + 1);
    let mut call = load_call(name);
    if let Some(file) = file {
        call["file"] = file.into();
    }
    call["offset"] = (start + end).into();
    format!("{}\n[{} more bytes: use_tool skill {call}]", &part[..end], rest.len() - end)
}

pub fn summary(skill: &Skill) -> String {
    format!("{}: {}", skill.name, one_line(&skill.description, SUMMARY_CHARS))
}

pub fn load_call(name: &str) -> Value {
    json!({"action": "load", "name": name})
}
