//! The MCP client.

mod calls;
mod config;
pub mod fake;
mod guarded;
mod lifecycle;
mod prompts;
mod real;
mod remote;
mod scripts;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::kit::{Rig, Run, Say};
use fake::Fake;

fn configure(rig: &Rig, servers: Value) {
    rig.write(rig.troop_home.join("config/mcp.json"), json!({"mcpServers": servers}).to_string());
}

/// A rig with one server, `fake`.
fn rig() -> (Rig, Arc<Fake>) {
    let (rig, fake) = (Rig::new(), Fake::start());
    configure(&rig, json!({"fake": fake.entry()}));
    (rig, fake)
}

fn call(name: &str, arguments: Value) -> Say {
    Say::call("use_tool", json!({"name": name, "arguments": arguments}))
}

/// Has the model make these calls, and gives the run and their results.
fn results(rig: &Rig, flags: &[&str], calls: impl IntoIterator<Item = Say>) -> (Run, Vec<String>) {
    rig.model.say(calls.into_iter().chain([Say::text("Done.")]));
    (rig.run(&[&["-p", "go"], flags].concat()), rig.model.tool_results())
}

fn show(rig: &Rig, name: &str) -> Run {
    rig.run(&["mcp", "show", name])
}
