//! The tools that a reply may call.

use serde_json::Value;

use super::sloppy;
use crate::protocol::{MCP_SEPARATOR, MCP_TOOL, ToolSpec, USE_TOOL, near_miss};

#[derive(Clone, Copy)]
pub struct Offered<'a>(pub &'a [ToolSpec]);

impl<'a> Offered<'a> {
    pub fn has(self, name: &str) -> bool {
        self.meant_by(name).is_some()
            || name.contains(MCP_SEPARATOR) && self.meant_by(MCP_TOOL).is_some()
    }

    /// The value of an argument that was written with no quotes to show its type.
    pub fn typed(self, tool: &str, argument: &str, text: &str) -> Value {
        let meant = self.meant_by(tool);
        let spec = self.0.iter().find(|spec| Some(spec.name.as_str()) == meant);
        let kind = spec.and_then(|spec| spec.parameters["properties"][argument]["type"].as_str());
        let parsed = kind.filter(|kind| *kind != "string").and_then(|_| sloppy::whole(text));
        parsed.unwrap_or_else(|| text.into())
    }

    fn meant_by(self, name: &str) -> Option<&'a str> {
        let listed = self.0.iter().map(|spec| spec.name.as_str());
        near_miss::tool_name(name, listed.chain(self.behind_use_tool()))
    }

    /// Its description ends in a list such as `Tools: one (a few words, or none), two`.
    fn behind_use_tool(self) -> Vec<&'a str> {
        let use_tool = self.0.iter().find(|spec| spec.name == USE_TOOL);
        let list = use_tool.and_then(|spec| spec.description.split_once("Tools: "));
        let mut depth = 0;
        let entries = list.unwrap_or_default().1.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        entries.filter_map(|entry| entry.split_whitespace().next()).collect()
    }
}
