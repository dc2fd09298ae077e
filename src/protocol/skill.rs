//! Skill commands and their answers. Every event here is live.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SkillCommand {
    /// Answered by [`SkillEvent::Skills`].
    ListSkills,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SkillEvent {
    /// The skills, command files and MCP prompts that a prompt can run with `/NAME`, sorted by name.
    Skills { skills: Vec<SkillSummary> },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkillSummary {
    /// Lower case, without the slash.
    pub name: String,
    /// One printable line.
    pub description: String,
}
