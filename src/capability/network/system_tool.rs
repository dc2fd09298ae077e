//! The `system` tool: an agent's hold on its own life.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};

const USUAL_NAP: u64 = 60;
const LONGEST_NAP: u64 = 3_600;

/// The agent as its host knows it.
#[async_trait]
pub trait Itself: Send + Sync {
    fn show(&self) -> String;
    /// Returns when something has come for the agent. Meanwhile others may use its server.
    async fn nap(&self);
    /// Has the model's settings read again when the turn has ended.
    fn refresh(&self);
    fn sleep(&self);
}

pub struct SystemTool(pub Arc<dyn Itself>);

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Show,
    Nap,
    Refresh,
    Sleep,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    seconds: Option<u64>,
}

#[async_trait]
impl Tool for SystemTool {
    type Args = Args;

    const NAME: &'static str = "system";
    const DESCRIPTION: &'static str = "show: your name and spend. nap(seconds?): wait for mail. \
        refresh: read your model's settings again. sleep: end your turn and rest until mail comes.";
    const BRIEF: Option<&'static str> = Some("nap");

    fn title(&self, args: &Args) -> String {
        format!("{:?}", args.action).to_lowercase()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        if cx.session.is_empty() {
            return Err(ToolError::failed(
                "This needs a session. `troop agent list` shows the agents.",
            ));
        }
        Ok(ToolOutput::text(match args.action {
            Action::Show => self.0.show(),
            Action::Nap => {
                let seconds = args.seconds.unwrap_or(USUAL_NAP).min(LONGEST_NAP);
                let nap = tokio::time::timeout(Duration::from_secs(seconds), self.0.nap());
                match cx.cancel.run_until_cancelled(nap).await {
                    None => return Err(ToolError::interrupted("Interrupted.")),
                    Some(Ok(())) => "Something has come for you.".into(),
                    Some(Err(_)) => format!("Nothing came in {seconds} s."),
                }
            }
            Action::Refresh => {
                self.0.refresh();
                "Your settings are read again when this turn ends.".into()
            }
            Action::Sleep => {
                self.0.sleep();
                cx.end_turn();
                "You slept until this next message.".into()
            }
        }))
    }
}
