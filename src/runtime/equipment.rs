//! The table of capabilities: what an agent's body is made of.

use std::sync::{Arc, Mutex};

use super::agents::{Birth, Crew, Lent, Life, Parts, Role};
use super::senses::Senses;
use super::{Settings, link};
use crate::agent::{AnyTool, Approvals, Body, Emitter, Hook, Inbox, Toolbox};
use crate::capability::briefing::Briefing;
use crate::capability::checkpoint::{Checkpoints, OfParent};
use crate::capability::goal::Goals;
use crate::capability::memory::Memory;
use crate::capability::network::mail::{self, Post};
use crate::capability::network::{AvatarTool, SystemTool};
use crate::capability::schedule::{self, Schedule};
use crate::capability::shell::Shell;
use crate::capability::skills::Skills;
use crate::capability::workers::{WorkerTool, Workers};
use crate::capability::{self, files, git, media, memory, molt, shell, skills, web};
use crate::platform::floor::Floor;
use crate::platform::sandbox::{Sandbox, SandboxConfig};

/// The parts of a body that the user's commands reach too.
pub struct Equipment {
    pub inbox: Inbox,
    pub sandbox: Arc<Sandbox>,
    pub shell: Arc<Shell>,
    pub approvals: Arc<Approvals>,
    pub floor: Arc<Floor>,
    pub checkpoints: Arc<Checkpoints>,
    pub memory: Arc<Memory>,
    pub skills: Arc<Skills>,
    pub goals: Arc<Goals>,
    pub post: Arc<Post>,
    pub schedule: Arc<Schedule>,
    pub crew: Arc<Crew>,
    pub life: Arc<Life>,
}

pub fn equip(settings: &Settings, emitter: &Emitter) -> anyhow::Result<(Body, Equipment)> {
    let Settings { config, dirs, store, .. } = settings;
    let lent = match &settings.worker {
        Some((_, lent)) => lent.clone(),
        None => own(settings, emitter)?,
    };
    let Lent { sandbox, shell, approvals, meter, checkpoints } = lent.clone();
    let (inbox, network, name) = (Inbox::default(), settings.network(), settings.agent());
    let floor =
        Arc::new(Floor::new(config.agents.take_turns.then(|| dirs.run()), settings.is_on_screen()));
    let memory = Memory::new(settings.agent_dir(), &sandbox, dirs, &config.memory, emitter);
    let skills = Skills::new(settings.agent_dir(), &sandbox, dirs, emitter);
    let goals = Goals::new(emitter);
    let post = Post::new(&network, name, &sandbox, &config.mail, emitter);
    let chat = settings.options.chat.clone();
    let schedule = Schedule::new(settings.into(), chat, &sandbox, store, &inbox, emitter);
    let crew =
        Arc::new(Crew { settings: Mutex::new(settings.clone()), lent, memory: memory.clone() });
    let workers = Workers::new(name, crew.clone(), &inbox, config.agents.workers_at_once);
    let life = Life::new(Parts {
        network: network.clone(),
        parent: settings.birth.as_ref().map(|birth| birth.parent.clone()),
        is_detached: settings.is_detached,
        post: post.clone(),
        inbox: inbox.clone(),
        emitter: emitter.clone(),
        meter: meter.clone(),
        floor: floor.clone(),
        workers: workers.watch(),
    });

    let (file_tools, mentions) = files::equip(&sandbox);
    let mut tools = vec![file_tools, shell::tools(&shell), git::tools(&shell), molt::tools(store)];
    let mut hooks: Vec<Arc<dyn Hook>> = vec![
        Arc::new(Role::of(settings)),
        Arc::new(Briefing::new(&sandbox, dirs, emitter)),
        mentions,
    ];
    let senses = Arc::new(Senses(settings.clone()));
    hooks.push(media::sight(&config.media, senses.clone(), &meter, emitter));
    tools.push(media::tools(&config.media, senses, &sandbox));
    tools.push(web::tools(&config.web, link::program, |name| settings.key_variable(name)));
    if settings.worker.is_some() {
        hooks.extend([
            Arc::new(memory::Covenant(memory.clone())) as _,
            skills.clone() as _,
            Arc::new(OfParent::new(&checkpoints)) as _,
        ]);
    } else {
        let (own, working) = (settings.clone(), workers.watch());
        shell.set_company(move || {
            working.borrow().iter().any(|it| it.outcome.is_none()) || Birth::count(&own) > 0
        });
        let keeper = Arc::new((crew.clone(), life.clone()));
        let troop: Vec<Box<dyn AnyTool>> = vec![
            Box::new(AvatarTool { network, keeper }),
            Box::new(WorkerTool(workers.clone())),
            Box::new(SystemTool(life.clone())),
        ];
        tools.extend([
            memory::tools(&memory),
            skills::tools(&skills),
            capability::goal::tools(&goals),
            mail::tools(&post),
            troop,
            schedule::tools(&schedule, settings.birth.is_none()),
        ]);
        hooks.extend([
            memory.clone() as _,
            skills.clone() as _,
            workers as _,
            checkpoints.clone() as _,
            goals.clone() as _,
            post.clone() as _,
            schedule.clone() as _,
            life.clone() as _,
        ]);
    }
    let body = Body {
        toolbox: Toolbox::new(tools.into_iter().flatten()),
        hooks,
        approvals: approvals.clone(),
        redactor: settings.redactor(),
        meter,
        floor: floor.clone(),
    };
    let equipment = Equipment {
        inbox,
        sandbox,
        shell,
        approvals,
        floor,
        checkpoints,
        memory,
        skills,
        goals,
        post,
        schedule,
        crew,
        life,
    };
    Ok((body, equipment))
}

fn own(settings: &Settings, emitter: &Emitter) -> anyhow::Result<Lent> {
    let Settings { options, config, dirs, store, workspace, .. } = settings;
    let origin = Some(settings.origin().to_owned()).filter(|origin| origin != workspace);
    let rules = SandboxConfig { origin, ..config.sandbox.clone() };
    let sandbox = Arc::new(Sandbox::new(workspace, dirs, &rules, settings.key_variables())?);
    let approvals = Arc::new(Approvals::new(
        options.approvals,
        &options.allow,
        workspace.clone(),
        store.clone(),
        emitter.clone(),
    ));
    let shell = Shell::new(&sandbox, &config.sandbox)?;
    let checkpoints = Checkpoints::new(&sandbox, dirs);
    Ok(Lent { sandbox, shell, approvals, meter: Arc::default(), checkpoints })
}
