//! The options of any run, accepted before or after a subcommand.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use crate::protocol::{Grant, SandboxMode};
use crate::runtime::{ApprovalMode, Options, Resume};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of any run")]
pub struct RunOptions {
    /// The model [default: the last one used, else the best one installed]
    #[arg(short, long, global = true)]
    pub model: Option<String>,

    /// The provider profile [default: ollama]
    #[arg(long, global = true, value_name = "PROFILE")]
    provider: Option<String>,

    /// Go on with the latest session of this workspace
    #[arg(short = 'c', long = "continue", global = true, conflicts_with = "resume")]
    latest: bool,

    /// Go on with this session
    #[arg(long, global = true, value_name = "ID")]
    resume: Option<String>,

    /// Work in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    workspace: Option<PathBuf>,

    /// Join this folder of agents, such as LingTai's .lingtai, in place of the workspace's own
    #[arg(long, global = true, value_name = "DIR")]
    network: Option<PathBuf>,

    /// What the agent may change: read-only, workspace or off
    #[arg(long, global = true, value_name = "MODE")]
    sandbox: Option<SandboxMode>,

    /// Grant net, port:N, host:NAME, address:IP, write:PATH, read:PATH, command:WORDS, mcp:NAME, mail:ADDRESS, openclaw, agents or destroy; may be repeated
    #[arg(long, global = true, value_name = "GRANT")]
    allow: Vec<Grant>,

    /// Approve every request, and take the defaults in setup
    #[arg(short, long, global = true)]
    pub yes: bool,

    /// Stop a turn after this many requests to the model [default: 200]
    #[arg(long, global = true, value_name = "N")]
    max_steps: Option<NonZeroU32>,

    /// Stop a turn after this long, such as 90s or 1h30m
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,

    /// The model's window
    #[arg(long, global = true, value_name = "TOKENS")]
    context: Option<NonZeroU32>,
}

impl From<RunOptions> for Options {
    fn from(given: RunOptions) -> Self {
        let unnamed = if given.latest { Resume::Latest } else { Resume::No };
        Self {
            workspace: given.workspace,
            network: given.network,
            provider: given.provider,
            model: given.model,
            context: given.context,
            max_steps: given.max_steps,
            timeout: given.timeout,
            sandbox: given.sandbox,
            allow: given.allow,
            approvals: if given.yes { ApprovalMode::Accept } else { ApprovalMode::Refuse },
            resume: given.resume.map_or(unnamed, Resume::Id),
            ..Self::default()
        }
    }
}

/// A bare number means seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let unit =
        if text.ends_with(|c: char| c.is_ascii_digit()) && !text.contains(':') { "s" } else { "" };
    let parsed = format!("{}{unit}", text.to_lowercase()).parse::<jiff::SignedDuration>().ok();
    let positive = parsed.filter(jiff::SignedDuration::is_positive).map(|time| time.unsigned_abs());
    positive.ok_or_else(|| "expected a time such as 90s, 10m or 1h30m".into())
}
