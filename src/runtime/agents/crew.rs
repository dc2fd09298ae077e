//! Gives an agent its avatars and workers, with its own rights and no more.

use std::fs::{self, File};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;

use super::birth::{self, Birth};
use super::worktree::Worktree;
use super::{Life, act};
use crate::agent::{Approvals, Hook, Meter, Note};
use crate::capability::checkpoint::Checkpoints;
use crate::capability::mcp::Mcp;
use crate::capability::memory::Memory;
use crate::capability::network::{HUMAN, Keeper, LEAD, Manifest, check_spawn};
use crate::capability::shell::Shell;
use crate::capability::workers::{Launcher, Line};
use crate::platform::dirs::create_private;
use crate::platform::sandbox::Sandbox;
use crate::platform::{blocking, lock, random_id};
use crate::protocol::{Act, ModelInfo, SandboxMode, Spawn};
use crate::runtime::host::SESSION_ID_CHARS;
use crate::runtime::{Options, Resume, Session, Settings};

/// What an agent shares with its workers.
#[derive(Clone)]
pub struct Lent {
    pub sandbox: Arc<Sandbox>,
    pub shell: Arc<Shell>,
    pub approvals: Arc<Approvals>,
    pub meter: Arc<Meter>,
    pub checkpoints: Arc<Checkpoints>,
    pub mcp: Arc<Mcp>,
}

pub struct Crew {
    /// As they are now, with the model in use.
    pub settings: Mutex<Settings>,
    pub lent: Lent,
    pub memory: Arc<Memory>,
}

impl Crew {
    pub async fn hatch(&self, mut spawn: Spawn) -> anyhow::Result<String> {
        (spawn.name, spawn.mission) = (spawn.name.trim().into(), spawn.mission.trim().into());
        let settings = lock(&self.settings).clone();
        settings.redactor().mask(&mut spawn.mission);
        let mode = self.lent.sandbox.mode();
        check(&spawn, &settings, mode)?;
        let mut options = Options {
            sandbox: Some(mode),
            allow: self.lent.approvals.held().await.into_iter().map(|held| held.grant).collect(),
            resume: Resume::No,
            replay: false,
            output_schema: None,
            timeout: None,
            // A birth is stored, and these may hold secrets.
            mcp_servers: Default::default(),
            ..settings.portable_options()
        };
        if let Some(profile) = &spawn.provider {
            (options.provider, options.model, options.context) =
                (Some(profile.clone()), None, None);
        }
        options.provider.as_deref().map(|name| settings.profile(name)).transpose()?;
        options.model = spawn.model.clone().or(options.model);
        let birth = Birth {
            version: birth::VERSION,
            name: spawn.name.clone(),
            parent: settings.agent().into(),
            mission: spawn.mission.clone(),
            depth: settings.birth.as_ref().map_or(1, |parent| parent.depth + 1),
            session: random_id(SESSION_ID_CHARS),
            worktree: settings
                .birth
                .as_ref()
                .and_then(|parent| parent.worktree.as_ref())
                .map(Worktree::borrowed),
            options,
        };
        let (parent, memory, asked) = (settings.clone(), self.memory.clone(), spawn.clone());
        let birth = blocking(move || settle(birth, &asked, &parent, &memory)).await?;
        let started = act::start(&birth).await;
        let boot = started.as_ref().copied().map_err(|error| format!("{error:#}"));
        settings.network().record_spawn(&birth.parent, &spawn, boot)?;
        let name = &birth.name;
        started.with_context(|| {
            format!("{name} did not start; mend the cause, then revive or destroy it")
        })?;
        Ok(match birth.worktree.filter(|_| spawn.worktree) {
            Some(worktree) => format!(
                "Spawned {name} in {}, from the last commit",
                worktree.workspace().display()
            ),
            None => format!("Spawned {name}"),
        })
    }
}

fn check(spawn: &Spawn, settings: &Settings, mode: SandboxMode) -> anyhow::Result<()> {
    settings.recipe.ensure_plain()?;
    check_spawn(&spawn.name, &spawn.mission)?;
    let (depth, most) =
        (settings.birth.as_ref().map_or(0, |it| it.depth), settings.config.agents.max_depth);
    ensure!(
        depth < most,
        "avatars go at most {most} deep (max_depth under [agents] in the config), so this agent cannot spawn"
    );
    ensure!(
        !spawn.worktree || mode != SandboxMode::ReadOnly,
        "a worktree changes the repository, and the sandbox is read-only"
    );
    Ok(())
}

/// Makes the avatar's files. The lock keeps the count and the name true across processes.
fn settle(
    mut birth: Birth,
    spawn: &Spawn,
    settings: &Settings,
    memory: &Memory,
) -> anyhow::Result<Birth> {
    let (network, folder, name) = (settings.network(), birth::folder(settings), &spawn.name);
    let turn = create_private(&folder).and_then(|()| File::create(folder.join("lock")));
    let turn = turn.with_context(|| format!("cannot write in {}", folder.display()))?;
    turn.lock()?;
    let dir = network.dir(name)?;
    let mut taken = network.names().into_iter().chain([HUMAN, LEAD].map(String::from));
    ensure!(
        !dir.exists() && !taken.any(|known| known.to_lowercase() == name.to_lowercase()),
        "there is already an agent {name}. Choose another name, or mail that one"
    );
    let most = settings.config.agents.max_avatars;
    ensure!(
        Birth::count(settings) < most,
        "the network has its {most} avatars. Destroy one, or raise max_avatars under [agents] in the config"
    );
    if spawn.worktree {
        birth.worktree = Some(Worktree::add(settings, name)?);
    }
    let manifest = Manifest {
        spawned_by: Some(birth.parent.clone()),
        mission: Some(birth.mission.clone()),
        worktree: birth.worktree.as_ref().filter(|_| spawn.worktree).map(Worktree::workspace),
        ..Manifest::new(name)
    };
    let write = || {
        network.enrol(&birth.parent)?;
        network.enrol_as(&manifest)?;
        if spawn.deep {
            memory.bequeath(dir.clone(), &birth.session)?;
        }
        birth.save(settings)
    };
    write().inspect_err(|_| drop(fs::remove_dir_all(&dir)))?;
    Ok(birth)
}

/// The crew as the `avatar` tool has it: a parent must be listening when its avatar reports.
#[async_trait]
impl Keeper for (Arc<Crew>, Arc<Life>) {
    async fn spawn(&self, spawn: Spawn) -> anyhow::Result<String> {
        self.1.begin().await;
        self.0.hatch(spawn).await
    }

    async fn act(&self, agent: &str, act: Act) -> anyhow::Result<String> {
        let settings = lock(&self.0.settings).clone();
        ensure!(
            !agent.trim().eq_ignore_ascii_case(settings.agent()),
            "that is you. Use the system tool"
        );
        super::act(&settings, agent, act).await
    }
}

impl Launcher for Crew {
    fn check_mcp(&self, server: &str) -> anyhow::Result<()> {
        self.lent.mcp.server(server).map(drop)
    }

    fn launch(&self, name: &str, own_mcp: &[String]) -> Line {
        let lent = Lent { mcp: self.lent.mcp.for_worker(own_mcp), ..self.lent.clone() };
        let mut settings = lock(&self.settings).clone();
        let (options, limits) = (&mut settings.options, &settings.config.agents);
        (options.resume, options.replay, options.output_schema) = (Resume::No, false, None);
        options.max_steps = Some(limits.worker_steps);
        options.timeout = Some(Duration::from_secs(limits.worker_seconds.get().into()));
        settings.linger = None;
        (settings.worker, settings.is_detached) = (Some((name.into(), lent)), false);
        let Session { commands, events } = crate::runtime::start(settings);
        (Box::new(move |command| commands.send(command)), events)
    }
}

/// Tells an avatar or a worker what it is.
pub struct Role(Option<String>);

impl Role {
    pub fn of(settings: &Settings) -> Self {
        Self(match (&settings.worker, settings.birth.as_deref()) {
            (Some(_), _) => Some(
                "You are a worker with one task. End with a short answer that holds the result."
                    .into(),
            ),
            (None, Some(Birth { name, parent, mission, .. })) => Some(format!(
                "You are {name}, an avatar of the agent {parent}, to whom your final answers are mailed. Your mission: {}",
                crate::protocol::text::one_line(mission, 400)
            )),
            (None, None) => None,
        })
    }
}

impl Hook for Role {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        self.0.iter().map(|text| Note { source: "role".into(), text: text.clone() }).collect()
    }
}
