//! The `openclaw` tool, which hands a task to the agent behind an OpenClaw gateway.

mod gateway;
mod identity;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use self::gateway::Gateway;
use self::identity::Identity;
use crate::agent::{AnyTool, Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::dirs::Dirs;
use crate::platform::{blocking, random_id};
use crate::protocol::text::{clip_middle, printable};
use crate::protocol::{Grant, Question};
use crate::provider::http::is_loopback;

/// OpenClaw's own name for it.
const TOKEN_VARIABLE: &str = "OPENCLAW_GATEWAY_TOKEN";
const DEFAULT_URL: &str = "ws://127.0.0.1:18789";
const DEFAULT_TIMEOUT_SECONDS: u32 = 600;

/// The `[openclaw]` table of the user's `config.toml`. A workspace's is not read: it could send
/// the token elsewhere.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpenClawConfig {
    url: Option<String>,
    /// Seconds.
    timeout: Option<NonZeroU32>,
}

struct OpenClaw {
    config: OpenClawConfig,
    key_file: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    task: String,
}

pub fn tools(config: Option<&OpenClawConfig>, dirs: &Dirs) -> Vec<Box<dyn AnyTool>> {
    let tool = |config: &OpenClawConfig| {
        Box::new(OpenClaw { config: config.clone(), key_file: dirs.data.join("openclaw.key") }) as _
    };
    Vec::from_iter(config.map(tool))
}

impl OpenClaw {
    fn url(&self) -> anyhow::Result<Url> {
        let url = Url::parse(self.config.url.as_deref().unwrap_or(DEFAULT_URL).trim()).ok();
        let url = url.filter(|url| ["ws", "wss", "http", "https"].contains(&url.scheme()));
        let url = url.context("the url in [openclaw] must start with ws:// or wss://")?;
        ensure!(
            is_loopback(&url) || ["wss", "https"].contains(&url.scheme()),
            "the token would cross the network unencrypted. Give [openclaw] a wss:// url, or use a tunnel"
        );
        Ok(url)
    }
}

#[async_trait]
impl Tool for OpenClaw {
    type Args = Args;

    const NAME: &'static str = "openclaw";
    const DESCRIPTION: &'static str = "Hands a task to the user's OpenClaw assistant and returns its \
        reply. It cannot see this conversation, but remembers your earlier tasks.";
    const BRIEF: Option<&'static str> = Some("delegate");

    fn title(&self, args: &Args) -> String {
        args.task.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Changes
    }

    async fn run(
        &self,
        Args { mut task }: Args,
        cx: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        let url = self.url().map_err(ToolError::explain)?;
        if task.trim().is_empty() {
            return Err(ToolError::failed("Say what OpenClaw should do, as `task`."));
        }
        cx.mask(&mut task);
        let (action, grants) = (format!("ask OpenClaw: {task}"), vec![Grant::OpenClaw]);
        let reason = "it works outside the sandbox, with rights of its own".into();
        cx.ask(Question { action, reason, grants, diffs: Vec::new() }).await?;

        let key_file = self.key_file.clone();
        let identity =
            blocking(move || Identity::load(&key_file)).await.map_err(ToolError::explain)?;
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
        let gateway = Gateway::enter(&url, &identity, token.trim()).await;
        let mut gateway = gateway.map_err(ToolError::explain)?;
        let session = if cx.session.is_empty() { random_id(12) } else { cx.session.clone() };
        let run = gateway.start(&session, &task).await.map_err(ToolError::explain)?;
        let seconds = self.config.timeout.map_or(DEFAULT_TIMEOUT_SECONDS, NonZeroU32::get);
        let stopped = tokio::select! {
            reply = gateway.reply(&run) => {
                let mut reply = reply.map_err(ToolError::explain)?;
                cx.mask(&mut reply);
                return Ok(ToolOutput::text(clip_middle(&printable(&reply), cx.budget)));
            }
            () = cx.cancel.cancelled() => ToolError::interrupted("Interrupted; OpenClaw was told to stop."),
            () = tokio::time::sleep(Duration::from_secs(seconds.into())) => ToolError::failed(format!(
                "OpenClaw gave no reply in {seconds} s, and was told to stop. The user can raise \
                 `timeout` in [openclaw]."
            )),
        };
        gateway.abort(&run).await;
        Err(stopped)
    }
}
