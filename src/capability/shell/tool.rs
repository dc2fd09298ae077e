//! The `shell` tool.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shell, rules};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::process::POWERSHELL;

const DEFAULT_SECONDS: u32 = 120;

pub struct ShellTool(pub Arc<Shell>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    /// Seconds, default 120
    timeout: Option<u32>,
    /// For servers
    background: Option<bool>,
}

#[async_trait]
impl Tool for ShellTool {
    type Args = Args;

    const NAME: &'static str = "shell";
    const DESCRIPTION: &'static str = if POWERSHELL {
        "Run a PowerShell command. Each starts afresh in the workspace."
    } else {
        "Run a bash command. Each starts afresh in the workspace."
    };

    fn title(&self, args: &Args) -> String {
        args.command.clone()
    }

    fn effect(&self, args: &Args) -> Effect {
        let only_reads = args.background != Some(true) && rules::changes_nothing(&args.command);
        if only_reads { Effect::Reads } else { Effect::Changes }
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        if args.background == Some(true) {
            return self.0.run_in_background(&args.command, cx).await;
        }
        self.0.run(&args.command, time_limit(args.timeout, DEFAULT_SECONDS), cx).await
    }
}

/// Models write 0 for an argument that they do not mean to set.
pub fn time_limit(seconds: Option<u32>, default: u32) -> Duration {
    Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(default).into())
}
