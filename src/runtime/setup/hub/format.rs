//! Chat formats for an imported model whose own template the server does not recognise.

use serde_json::json;

use crate::provider::ollama::Recipe;

/// Architectures whose format is built into the server, with its name there.
const BUILT_IN: [(&str, &str); 2] = [("qwen35", "qwen3.5"), ("qwen35moe", "qwen3.5")];

/// The marks before a role, after it, and at the end of a turn.
const TURNS: [[&str; 3]; 3] = [
    ["<|im_start|>", "<|im_sep|>", "<|im_end|>"],
    ["<|im_start|>", "\n", "<|im_end|>"],
    ["<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>"],
];

/// Adds the format that `own_template` shows the marks of. False if there is none.
pub fn supply(recipe: &mut Recipe, architecture: &str, own_template: &str) -> bool {
    if let Some((_, name)) = BUILT_IN.into_iter().find(|(known, _)| *known == architecture) {
        (recipe.renderer, recipe.parser) = (Some(name), Some(name));
        return true;
    }
    let is_used = |marks: &[&str; 3]| marks.iter().all(|mark| own_template.contains(mark.trim()));
    let Some([open, middle, close]) = TURNS.into_iter().find(is_used) else { return false };
    let gap = if middle == "\n" { middle } else { "" };
    let turn = [open, "{{ .Role }}", middle, "{{ .Content }}", close, gap].concat();
    let answer = [open, "assistant", middle].concat();
    recipe.template = Some(["{{ range .Messages }}", &turn, "{{ end }}", &answer].concat());
    recipe.parameters.entry("stop").or_insert(json!([open, close]));
    true
}
