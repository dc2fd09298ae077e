//! What the user, or an agent with the right, can do to an agent.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::birth::Birth;
use super::worktree::Worktree;
use crate::agent::{Hook, TurnInfo, event_stream};
use crate::capability::network::{HUMAN, LEAD, Network, Signal, tree_order};
use crate::platform::blocking;
use crate::protocol::text::counted;
use crate::protocol::{Act, AgentInfo, AgentState, Answer, Command, FileDiff, Runtime};
use crate::runtime::Settings;
use crate::runtime::equipment::equip;
use crate::runtime::link::{self, Launch};

const WAKE: &str = "You were woken. Look at your mail, and go on with any unfinished work.";
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Says what happened, in a sentence.
pub async fn act(settings: &Settings, agent: &str, act: Act) -> anyhow::Result<String> {
    let (network, agent) = (settings.network(), agent.to_owned());
    let family = blocking(move || family_of(&network, &agent)).await?;
    let (network, name) = (settings.network(), &family[0].name);
    ensure!(name != HUMAN, "{HUMAN} is you. Name an agent");
    let is_running = family[0].state != AgentState::Suspended;
    let verb = if name == LEAD { "run" } else { "revive" };
    let stopped = || format!("{name} is suspended. Start it with `troop agent {verb} {name}`");
    match act {
        Act::Sleep | Act::Interrupt | Act::Suspend if family[0].runtime == Runtime::Node => {
            bail!("{name} is another program, which takes no signals. Stop it where it runs")
        }
        Act::Sleep | Act::Wake if !is_running => bail!(stopped()),
        Act::Sleep => network.signal(name, Signal::Sleep).map(|()| format!("{name} goes to sleep")),
        Act::Wake => {
            network.signal(name, Signal::Prompt(WAKE.into())).map(|()| format!("Woke {name}"))
        }
        Act::Interrupt => {
            let reached = signal_running(&network, &family, &Signal::Interrupt)?;
            ensure!(!reached.is_empty(), stopped());
            Ok(format!("Interrupted {}", reached.join(", ")))
        }
        Act::Suspend => suspend(&network, &family).await,
        Act::Revive if is_running => Ok(format!("{name} is running already")),
        Act::Revive if name == LEAD => {
            bail!("{LEAD} runs in the workbench, or with `troop agent run {LEAD}`")
        }
        Act::Revive => {
            start(&Birth::load(settings, name)?).await.map(|_| format!("Revived {name}"))
        }
        Act::Destroy => {
            let (birth, settings) = (Birth::load(settings, name)?, settings.clone());
            suspend(&network, &family).await?;
            blocking(move || destroy(&birth, &settings)).await
        }
        Act::Merge => merge(settings, name).await,
    }
}

/// Gives the id of the avatar's new process.
pub(super) async fn start(birth: &Birth) -> anyhow::Result<u32> {
    let (options, agent) = (birth.options.clone(), Some(birth.name.clone()));
    Ok(link::launch(Launch { options, agent, commands: Vec::new() }).await?.0)
}

/// An agent, and then its descendants.
fn family_of(network: &Network, agent: &str) -> anyhow::Result<Vec<AgentInfo>> {
    let (name, agents) = (network.find(agent)?, network.describe_all());
    let mut from_it = tree_order(&agents).into_iter().skip_while(|(_, it)| it.name != name);
    let (own_depth, head) =
        from_it.next().with_context(|| format!("{name} has just been destroyed"))?;
    let below = from_it.take_while(|(depth, _)| *depth > own_depth).map(|(_, it)| it);
    Ok(std::iter::once(head).chain(below).cloned().collect())
}

fn signal_running<'a>(
    network: &Network,
    agents: &'a [AgentInfo],
    signal: &Signal,
) -> anyhow::Result<Vec<&'a str>> {
    let running = agents.iter().filter(|it| it.state != AgentState::Suspended);
    running.map(|it| network.signal(&it.name, signal.clone()).map(|()| it.name.as_str())).collect()
}

async fn suspend(network: &Network, family: &[AgentInfo]) -> anyhow::Result<String> {
    let reached = signal_running(network, family, &Signal::Suspend)?;
    let asked = Instant::now();
    // A lead in a workbench only goes to sleep, and other runtimes take their own time.
    for avatar in family.iter().filter(|it| it.runtime == Runtime::Troop && it.parent.is_some()) {
        while network.is_leased(&avatar.name) {
            ensure!(
                asked.elapsed() < STOP_PATIENCE,
                "{0} does not answer. End the process `troop host -- {0}`",
                avatar.name
            );
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    Ok(match reached[..] {
        [] => format!("{} is suspended already", family[0].name),
        _ => format!("Suspended {}", reached.join(", ")),
    })
}

fn destroy(birth: &Birth, settings: &Settings) -> anyhow::Result<String> {
    let kept =
        birth.worktree.as_ref().filter(|it| it.is_own).map(Worktree::remove).transpose()?.flatten();
    let dir = settings.network().dir(&birth.name)?;
    std::fs::remove_dir_all(&dir).with_context(|| format!("cannot remove {}", dir.display()))?;
    birth.erase(settings)?;
    let kept = kept.map(|kept| format!(". {kept}"));
    Ok(format!("Destroyed {}{}", birth.name, kept.unwrap_or_default()))
}

fn worktree_of(settings: &Settings, name: &str) -> anyhow::Result<Worktree> {
    let worktree = Birth::load(settings, name)?.worktree.filter(|it| it.is_own);
    worktree.with_context(|| {
        format!("{name} has no worktree of its own, so its changes are in place already")
    })
}

/// What a merge would change.
pub async fn review(settings: &Settings, agent: &str) -> anyhow::Result<Vec<FileDiff>> {
    let (settings, agent) = (settings.clone(), agent.to_owned());
    blocking(move || worktree_of(&settings, &settings.network().find(&agent)?)?.diffs()).await
}

/// The merge counts as a turn, so that undo can take it back.
async fn merge(settings: &Settings, name: &str) -> anyhow::Result<String> {
    let worktree = worktree_of(settings, name)?;
    let there = Settings { workspace: worktree.origin(), ..settings.clone() };
    let emitter = event_stream(name).0;
    let checkpoints = equip(&there, &emitter)?.1.checkpoints;
    let (title, cancel) = (format!("merge {name}"), CancellationToken::new());
    let turn = TurnInfo { session: String::new(), seq: 0, title, cancel, emitter };
    checkpoints.before_change(&turn).await?;
    let merged = blocking(move || worktree.merge()).await;
    checkpoints.after_turn(&turn).await;
    Ok(match merged? {
        0 => format!("{name} has no changes to merge"),
        files => {
            format!("Merged {} from {name}. `troop undo` takes that back", counted(files, "file"))
        }
    })
}

pub async fn answer_for(
    settings: &Settings,
    agent: &str,
    id: u64,
    answer: Answer,
) -> anyhow::Result<()> {
    let session = settings.network().status(agent).session.unwrap_or_default();
    let stream = link::connect(settings, &session)
        .with_context(|| format!("{agent} is no longer running"))?;
    let (emitter, mut nothing) = (event_stream(agent).0, tokio::sync::mpsc::unbounded_channel().1);
    link::relay(stream, false, Some(Command::Answer { id, answer }), &emitter, &mut nothing).await;
    Ok(())
}
