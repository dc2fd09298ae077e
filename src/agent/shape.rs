//! Holds a turn's final answer to a JSON schema.

use serde_json::Value;

use super::Note;
use crate::protocol::text::one_line;
use crate::protocol::{Block, Reply, text_of};

const PROBLEMS_SHOWN: usize = 5;

pub struct Shape {
    pub(super) schema: Value,
    validator: jsonschema::Validator,
}

impl Shape {
    /// The error says what is wrong with the schema. One that refers to a URL is refused.
    pub fn new(schema: Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(&schema).map_err(|error| error.to_string())?;
        Ok(Self { schema, validator })
    }

    pub(super) fn note(&self) -> Note {
        let text = format!(
            "Your final answer must be only JSON that matches this schema: {}",
            self.schema
        );
        Note { source: "output schema".into(), text }
    }

    /// Leaves only the JSON in the reply's text, or says why it does not match.
    pub(super) fn check(&self, reply: &mut Reply) -> Result<(), String> {
        let text = text_of(&reply.blocks);
        let bare = text.trim();
        let fenced =
            bare.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
        let json = fenced.unwrap_or(bare).trim();
        let value =
            serde_json::from_str(json).map_err(|error| format!("it is not JSON ({error})"))?;
        let describe = |error: jsonschema::ValidationError<'_>| {
            one_line(&format!("at `{}`: {error}", error.instance_path()), 200)
        };
        let problems: Vec<_> =
            self.validator.iter_errors(&value).take(PROBLEMS_SHOWN).map(describe).collect();
        if !problems.is_empty() {
            return Err(problems.join("; "));
        }
        if fenced.is_some() {
            reply.blocks.retain(|block| !matches!(block, Block::Text { .. }));
            reply.blocks.push(Block::text(json));
        }
        Ok(())
    }
}
