//! Builds the fixed start of a session's requests.

use serde::Deserialize;

use crate::agent::Note;
use crate::protocol::{
    Arguments, Block, Message, ModelInfo, Prefix, Role, ToolCall, ToolResult, ToolSpec, ToolStatus,
};

const SYSTEM: &str = include_str!("../../assets/prompts/system.md");
const EXAMPLES: &str = include_str!("../../assets/prompts/examples.json");

#[derive(Deserialize)]
struct Example {
    ask: String,
    calls: Vec<ExampleCall>,
    answer: String,
}

#[derive(Deserialize)]
struct ExampleCall {
    name: String,
    arguments: Arguments,
    result: String,
}

pub fn prefix(model: &ModelInfo, tools: Vec<ToolSpec>, notes: &[Note]) -> Prefix {
    let mut system = SYSTEM.trim_end().replace("{os}", std::env::consts::OS);
    for note in notes {
        system.push_str("\n\n");
        system.push_str(&note.text);
    }
    let notes = notes.iter().map(|note| (note.source.clone(), note.text.clone())).collect();
    let examples = if model.small { examples(&tools) } else { Vec::new() };
    Prefix { system, tools, examples, notes }
}

/// Only those that call no tool which the agent lacks.
fn examples(tools: &[ToolSpec]) -> Vec<Message> {
    let mut examples: Vec<Example> = serde_json::from_str(EXAMPLES).unwrap_or_default();
    let is_offered = |call: &ExampleCall| tools.iter().any(|tool| tool.name == call.name);
    examples.retain(|example| example.calls.iter().all(is_offered));
    let mut messages = Vec::new();
    let mut say = |role, block| messages.push(Message { role, blocks: vec![block] });
    let mut ids = (1..).map(|number| format!("example{number:02}"));
    for Example { ask, calls, answer } in examples {
        say(Role::User, Block::text(ask));
        for (ExampleCall { name, arguments, result: text }, id) in calls.into_iter().zip(&mut ids) {
            let call =
                ToolCall { id: id.clone(), name: name.clone(), arguments, ..ToolCall::default() };
            say(Role::Assistant, Block::ToolCall(call));
            let result = ToolResult { id, name, status: ToolStatus::Ok, text, images: Vec::new() };
            say(Role::Tool, Block::ToolResult(result));
        }
        say(Role::Assistant, Block::text(answer));
    }
    messages
}
