//! The command line: the table of subcommands, and the start of the program.

mod agent;
mod channel;
mod cron;
mod doctor;
mod goal;
mod graph;
mod host;
mod mail;
mod mcp;
mod model;
mod options;
mod provider;
mod serve;
mod session;
mod skill;
mod tool;
mod trust;
mod undo;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use futures_util::future::LocalBoxFuture;

use super::print::{self, Output};
use super::{console, node, tui, wizard};
use crate::capability::web;
use crate::platform::dirs::read_optional;
use crate::platform::sandbox;
use crate::protocol::difference;
use crate::runtime::{self, ApprovalMode, Options, Resume, Settings};
use options::RunOptions;

const AFTER_HELP: &str =
    "Exit status: 0 done, 1 failed, 2 wrong usage, 3 stopped short, 130 interrupted.";

/// A terminal workbench for AI agents that run on your own machine.
#[derive(Parser)]
#[command(name = "troop", version, after_help = AFTER_HELP)]
#[command(override_usage = "troop [OPTIONS] [PROMPT]\n       troop [OPTIONS] <COMMAND>")]
struct Cli {
    /// The first message
    prompt: Vec<String>,

    /// Run one turn with no workbench. Piped stdin is added to the prompt
    #[arg(short, long)]
    print: bool,

    /// What --print writes to stdout
    #[arg(long, value_name = "FORM", requires = "print", ignore_case = true)]
    output: Option<Output>,

    /// Make the answer of --print match this JSON schema, or fail
    #[arg(long, value_name = "FILE", requires = "print")]
    output_schema: Option<PathBuf>,

    #[command(flatten)]
    options: RunOptions,

    #[command(subcommand)]
    command: Option<Subcommand>,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Subcommand {
    /// Get Ollama running with a model that can use tools
    Setup,
    /// Check the installation, and name what is wrong and the fix
    Doctor,
    /// Work until a check proves a goal done
    #[command(subcommand)]
    Goal(goal::Verb),
    /// Spawn avatars, see them and act on them
    #[command(subcommand)]
    Agent(agent::Verb),
    /// Send and read the network's mail
    #[command(subcommand)]
    Mail(mail::Verb),
    /// Have the agent act later, once or again and again
    #[command(subcommand)]
    Cron(cron::Verb),
    /// Serve MCP on stdio, so that another runtime can join the network
    Node(node::Args),
    /// Let an editor such as Zed drive troop, by the Agent Client Protocol on stdio
    Acp,
    /// Run with no terminal: chat channels, schedules and a WebSocket gateway
    Serve(serve::Args),
    /// Manage the chat channels of `troop serve`, and who is heard on them
    #[command(subcommand)]
    Channel(channel::Verb),
    /// Hosts a detached session, as told on stdin
    #[command(hide = true)]
    Host { label: Option<String> },
    /// List and download models
    #[command(subcommand)]
    Model(model::Verb),
    /// Manage profiles for other servers and remote providers
    #[command(subcommand)]
    Provider(Box<provider::Verb>),
    /// List, read, search, export and delete sessions
    #[command(subcommand)]
    Session(session::Verb),
    /// List, read and add skills
    #[command(subcommand)]
    Skill(skill::Verb),
    /// Add, list and try MCP servers
    #[command(subcommand)]
    Mcp(mcp::Verb),
    /// List the agent's tools, or run one yourself
    #[command(subcommand)]
    Tool(tool::Verb),
    /// Take back the file changes of the workspace's last turn
    Undo(undo::Args),
    /// Bring back what undo took
    Redo(undo::Args),
    /// Let this workspace's .troop/config.toml, .mcp.json and the keys in its .env take effect
    Trust(trust::Args),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    if let Some(status) = sandbox::run_as_helper().or_else(web::run_as_converter) {
        return status;
    }
    runtime::be_the_program();
    let cli = Cli::parse();
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
            let outcome = runtime.block_on(run(cli));
            // A read of stdin or a cancelled search may still hold a thread.
            runtime.shutdown_background();
            outcome
        });
    outcome.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| {
        let cause = error.root_cause().downcast_ref::<io::Error>().map(io::Error::kind);
        if cause == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        console::err(format_args!("troop: {error:#}"));
        if error.is::<wizard::Interrupted>() { ExitCode::from(130) } else { ExitCode::FAILURE }
    })
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let Cli { prompt, print, output, output_schema, options, command } = cli;
    let prompt = Some(prompt.join(" ")).filter(|prompt| !prompt.is_empty());
    let (yes, model) = (options.yes, options.model.clone());
    let output_schema = output_schema.as_deref().map(read_schema).transpose()?;
    let options = Options { output_schema, ..options.into() };
    let Some(command) = command else {
        return if print {
            headless(options, prompt, output).await
        } else {
            workbench(options, prompt).await
        };
    };
    if print || prompt.is_some() {
        wrong_usage(
            "give a prompt or a command, not both. Put the whole prompt in quotes, after --",
        );
    }
    apart(subcommand(command, options, yes, model)).await
}

/// Keeps the compiler from merging this code with its caller's, all of which would be in memory.
fn apart<'a, T>(work: impl Future<Output = T> + 'a) -> LocalBoxFuture<'a, T> {
    std::hint::black_box(Box::pin(work))
}

async fn subcommand(
    command: Subcommand,
    options: Options,
    yes: bool,
    model: Option<String>,
) -> anyhow::Result<ExitCode> {
    if let Subcommand::Mail(_)
    | Subcommand::Agent(agent::Verb::List { .. } | agent::Verb::Graph { .. }) = command
        && let Some(missing) = options.network.as_ref().filter(|folder| !folder.exists())
    {
        anyhow::bail!("there is no network {}. Check the path after --network", missing.display());
    }
    let settings = || Settings::load(options.clone());
    match command {
        Subcommand::Setup => wizard::run(&settings()?, yes).await.map(|_| ExitCode::SUCCESS),
        Subcommand::Doctor => doctor::run(settings()).await,
        Subcommand::Goal(verb) => goal::run(verb, &trust::warn(settings()?)).await,
        Subcommand::Agent(verb) => agent::run(verb, settings()?).await,
        Subcommand::Mail(verb) => mail::run(verb, &settings()?).await,
        Subcommand::Cron(verb) => cron::run(verb, &settings()?).await,
        Subcommand::Node(args) => node::run(args, &settings()?).await,
        Subcommand::Acp => super::acp::run(options).await,
        Subcommand::Serve(args) => apart(serve::run(args, trust::warn(settings()?))).await,
        Subcommand::Channel(verb) => channel::run(verb, &settings()?.dirs).await,
        Subcommand::Host { .. } => apart(host::run()).await,
        Subcommand::Model(verb) => model::run(verb, &settings()?).await,
        Subcommand::Provider(verb) => provider::run(*verb, model, &settings()?).await,
        Subcommand::Trust(args) => trust::run(&args, &settings()?),
        Subcommand::Session(verb) => session::run(verb, &settings()?).await,
        Subcommand::Skill(verb) => skill::run(verb, &settings()?).await,
        Subcommand::Mcp(verb) => mcp::run(verb, &trust::warn(settings()?)).await,
        Subcommand::Tool(verb) => tool::run(verb, &trust::warn(settings()?)).await,
        Subcommand::Undo(args) => undo::undo(args, &settings()?).await,
        Subcommand::Redo(args) => undo::redo(args, &settings()?).await,
        Subcommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "troop", &mut script);
            console::out(&String::from_utf8_lossy(&script))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

async fn headless(
    options: Options,
    prompt: Option<String>,
    output: Option<Output>,
) -> anyhow::Result<ExitCode> {
    let is_new = options.resume == Resume::No;
    let settings = trust::warn(Settings::load(Options { exclusive: true, ..options })?);
    let prompt = print::with_stdin(prompt.unwrap_or_default()).await?;
    if is_new && prompt.is_empty() {
        wrong_usage("--print needs a prompt, as an argument or on stdin");
    }
    print::run(settings, prompt, output.unwrap_or_default()).await
}

async fn workbench(options: Options, prompt: Option<String>) -> anyhow::Result<ExitCode> {
    if let Some(word) =
        prompt.as_deref().and_then(|text| text.split(' ').next()).filter(|word| word.len() > 4)
    {
        let cli = Cli::command();
        let names = cli.get_subcommands().map(clap::Command::get_name);
        let scored = names.map(|name| (difference::likeness(word, name), name));
        let nearest = scored.max_by(|one, other| one.0.total_cmp(&other.0));
        let is_brief = prompt.as_deref().is_some_and(|text| text.split(' ').count() <= 2);
        if let (true, Some((0.8.., meant))) = (is_brief, nearest) {
            wrong_usage(&format!(
                "did you mean `troop {meant}`? If not, type the message in the workbench"
            ));
        }
    }
    let mut settings = for_workbench(options)?;
    if settings.options.resume == Resume::No && prompt.is_none() {
        settings.options.resume =
            runtime::detached_session(&settings).map_or(Resume::No, Resume::Id);
    }
    tui::run(settings, prompt, None).await
}

fn for_workbench(mut options: Options) -> anyhow::Result<Settings> {
    if !is_interactive() {
        wrong_usage("the workbench needs a terminal. In a script or a pipe, use --print");
    }
    if options.approvals == ApprovalMode::Refuse {
        options.approvals = ApprovalMode::Ask;
    }
    trust::ask(Settings::load(Options { replay: true, ..options })?)
}

fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn read_schema(file: &Path) -> anyhow::Result<serde_json::Value> {
    let shown = file.display();
    let text = read_optional(file)?
        .with_context(|| format!("there is no file {shown} for --output-schema"))?;
    serde_json::from_str(&text)
        .with_context(|| format!("{shown} must hold a JSON schema, and is not JSON"))
}

fn wrong_usage(message: &str) -> ! {
    Cli::command().error(ErrorKind::InvalidValue, message).exit()
}
