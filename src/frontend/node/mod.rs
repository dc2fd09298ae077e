//! `troop node`: an MCP server through which another runtime, such as Claude Code, is an agent of
//! a network. Its tools and their arguments are those of lingtai-node.
//!
//! The model is the client's, so nothing here wakes it: it looks at its mail when it chooses.

mod codex;
mod contract;
mod email;
mod own_files;
mod peers;
mod server;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::console;
use crate::agent::Redactor;
use crate::capability::memory::Shelf;
use crate::capability::network::mail::{Dispatcher, Mailbox};
use crate::capability::network::{HUMAN, LEAD, Manifest, Network};
use crate::platform::blocking;
use crate::platform::dirs::read_optional;
use crate::platform::signals::StopSignals;
use crate::protocol::{AgentState, AgentStatus, Runtime};
use crate::runtime::Settings;

const DEFAULT_RUNTIME: &str = "claude-code";
/// The process wakes this often for its heartbeat anyway.
const DISPATCH_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Its address on the network [default: the runtime's name]
    #[arg(long)]
    name: Option<String>,
    /// claude-code, openai-codex, lingtai, hermes or openclaw [default: claude-code]
    #[arg(long)]
    runtime: Option<String>,
    /// Its directory, whose parent is the network, in place of --network and --name
    #[arg(long, env = "LINGTAI_AGENT_DIR", value_name = "DIR")]
    agent_dir: Option<PathBuf>,
    /// A JSON file with agent_dir, runtime and agent_name, as lingtai-node reads it
    #[arg(long, env = "LINGTAI_NODE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct ConfigFile {
    agent_dir: Option<PathBuf>,
    runtime: Option<String>,
    agent_name: Option<String>,
}

struct Node {
    network: Network,
    /// Its address.
    name: String,
    display_name: String,
    runtime: String,
    dir: PathBuf,
    mailbox: Mailbox,
    redactor: Arc<Redactor>,
    settings: Settings,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<ExitCode> {
    let mut signals = StopSignals::listen()?;
    let node = Arc::new(Node::new(args, settings)?);
    let mut presence = node.network.join(&node.name).context("give this node another --name")?;
    presence.publish(AgentState::Idle, &AgentStatus::default());
    if let Err(error) = codex::import(&node) {
        console::err(format_args!("troop: {error:#}"));
    }
    tokio::select! {
        outcome = server::serve(node.clone()) => outcome?,
        () = keep_dispatching(Dispatcher::new(&node.network)) => {}
        _ = signals.next() => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn keep_dispatching(mut dispatcher: Dispatcher) {
    loop {
        dispatcher = blocking(move || {
            dispatcher.run();
            dispatcher.failures.drain(..).for_each(console::err);
            dispatcher
        })
        .await;
        tokio::time::sleep(DISPATCH_EVERY).await;
    }
}

impl Node {
    fn new(args: Args, settings: &Settings) -> anyhow::Result<Self> {
        let file = args.config.as_deref().map(read_config).transpose()?.unwrap_or_default();
        let runtime = args.runtime.or(file.runtime);
        let beside_config = args.config.map(|_| settings.workspace().to_owned());
        let (root, name) = match file.agent_dir.or(args.agent_dir).or(beside_config) {
            Some(dir) => split(&settings.workspace().join(dir))?,
            None => {
                let name = args.name.or_else(|| runtime.clone());
                (settings.network().root().into(), name.unwrap_or_else(|| DEFAULT_RUNTIME.into()))
            }
        };
        let network = Network::new(root, true);
        let earlier = network.manifest(&name).and_then(|manifest| manifest.runtime);
        let runtime = runtime.or(earlier).unwrap_or_else(|| DEFAULT_RUNTIME.into());
        let is_free = !network.has(&name) || network.describe(&name).runtime == Runtime::Node;
        ensure!(is_free, "{name} is an agent of another kind. Give this node another --name");
        found(&network, node_manifest(&name, &runtime)?)?;
        Ok(Self {
            dir: network.dir(&name)?,
            mailbox: Mailbox::of(&network, &name)?,
            display_name: file.agent_name.unwrap_or_else(|| name.clone()),
            redactor: settings.redactor(),
            settings: settings.clone(),
            network,
            name,
            runtime,
        })
    }

    /// The node's knowledge, and the user's covenant, as troop's own agents keep them.
    fn shelf(&self) -> Shelf {
        let user = self.settings.dirs.config.clone();
        Shelf { agent: self.dir.clone(), user, is_tenants: false, session: Default::default() }
    }
}

fn read_config(file: &Path) -> anyhow::Result<ConfigFile> {
    let shown = file.display();
    let text = read_optional(file)?.with_context(|| format!("there is no config file {shown}"))?;
    serde_json::from_str(&text).with_context(|| format!("{shown} must hold a JSON object"))
}

/// A network's folder and a name in it.
fn split(agent_dir: &Path) -> anyhow::Result<(PathBuf, String)> {
    let real = crate::platform::fs::resolve(agent_dir)?;
    let parts = real.parent().zip(real.file_name().and_then(|name| name.to_str()));
    let (root, name) = parts.with_context(|| format!("{} cannot be an agent", real.display()))?;
    Ok((root.into(), name.into()))
}

fn node_manifest(name: &str, runtime: &str) -> anyhow::Result<Manifest> {
    let is_reserved = [HUMAN, LEAD].iter().any(|it| it.eq_ignore_ascii_case(name));
    ensure!(!is_reserved, "the name {name} is taken. Choose another");
    let mut manifest = Manifest { runtime: Some(runtime.into()), ..Manifest::new(name) };
    ensure!(
        manifest.runtime() == Runtime::Node,
        "troop's own agents come from `troop agent spawn`"
    );
    manifest.other.insert("contract_version".into(), contract::VERSION.into());
    Ok(manifest)
}

/// Adds what a node's directory lacks to meet the contract, and changes nothing that is there.
fn found(network: &Network, manifest: Manifest) -> anyhow::Result<()> {
    let name = manifest.address.as_deref().unwrap_or_default();
    let (dir, is_new) = (network.dir(name)?, network.manifest(name).is_none());
    network.enrol_as(&manifest)?;
    if is_new {
        // With only a heartbeat, as lingtai-node leaves one, it counts as enrolled.
        manifest.write(&dir)?;
    }
    let identity =
        dir.join(contract::files_of(manifest.runtime.as_deref().unwrap_or_default()).identity);
    if !identity.exists() {
        own_files::write(&identity, &format!("You are {name}, an agent of a troop network.\n"))?;
    }
    Ok(())
}

/// An argument that this action cannot do without.
fn needed<'a>(value: &'a Option<String>, name: &str) -> anyhow::Result<&'a str> {
    let value = value.as_deref().filter(|text| !text.trim().is_empty());
    value.with_context(|| format!("{name} is required"))
}
