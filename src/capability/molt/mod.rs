//! The agent's own side of molting: choosing the moment, and looking up what was shed.

mod history;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::{AnyTool, Caller, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::store::Store;

pub fn tools(store: &Store) -> Vec<Box<dyn AnyTool>> {
    vec![Box::new(Molt), Box::new(history::History(store.clone()))]
}

struct Molt;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What is done, what you found out, and what to do next
    handover: String,
}

#[async_trait]
impl Tool for Molt {
    type Args = Args;

    const NAME: &'static str = "molt";
    const DESCRIPTION: &'static str =
        "Clear your context. You go on with the handover, your memory and the user's request.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        args.handover.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        if cx.caller == Caller::User {
            return Err(ToolError::failed(
                "There is no context to shed outside a session. Use /molt in the workbench.",
            ));
        }
        if args.handover.trim().is_empty() {
            return Err(ToolError::failed(
                "The handover is empty. Write what you need in order to go on.",
            ));
        }
        cx.molt(args.handover);
        Ok(ToolOutput::text("Handover received."))
    }
}
