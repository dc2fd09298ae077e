//! The table of capabilities: what an agent's body is made of.

use std::sync::{Arc, Mutex};

use super::agents::{Birth, Crew, Lent, Life, Parts, Role};
use super::senses::Senses;
use super::{Capability, Settings};
use crate::agent::{AnyTool, Approvals, Body, Emitter, Hook, Inbox, Toolbox};
use crate::capability::briefing::Briefing;
use crate::capability::checkpoint::{Checkpoints, OfParent};
use crate::capability::goal::Goals;
use crate::capability::mcp::Mcp;
use crate::capability::memory::Memory;
use crate::capability::network::mail::{self, Post};
use crate::capability::network::{AvatarTool, SystemTool};
use crate::capability::schedule::{self, Schedule};
use crate::capability::shell::Shell;
use crate::capability::skills::{Library, Skills};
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
    pub mcp: Arc<Mcp>,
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
    let Lent { sandbox, shell, approvals, meter, checkpoints, mcp } = lent.clone();
    let (inbox, network, name) = (Inbox::default(), settings.network(), settings.agent());
    let floor =
        Arc::new(Floor::new(config.agents.take_turns.then(|| dirs.run()), settings.is_on_screen()));
    let memory = Memory::new(settings.agent_dir(), &sandbox, dirs, &config.memory, emitter);
    let skills =
        Skills::new(Library::new(settings.agent_dir(), &sandbox, dirs, mcp.names()), emitter);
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

    let recipe = &settings.recipe;
    let of = |capability, tools: Vec<Box<dyn AnyTool>>| {
        if recipe.has(capability) { tools } else { Vec::new() }
    };
    let hook_of = |capability, hook: Arc<dyn Hook>| recipe.has(capability).then_some(hook);
    let of_parent = Arc::new(OfParent::new(&checkpoints));
    let recorder: Arc<dyn files::Recorder> =
        if settings.worker.is_some() { of_parent.clone() } else { checkpoints.clone() };
    let (file_tools, mentions) = files::equip(&sandbox, recorder);
    let mut tools = vec![
        of(Capability::Files, file_tools),
        of(Capability::Shell, shell::tools(&shell)),
        of(Capability::Git, git::tools(&shell)),
        of(Capability::Molt, molt::tools(store)),
    ];
    let mut hooks: Vec<Option<Arc<dyn Hook>>> = vec![
        Some(Arc::new(Role::of(settings))),
        Some(recipe.clone()),
        Some(Arc::new(Briefing::new(&sandbox, dirs, emitter))),
        hook_of(Capability::Files, mentions),
    ];
    let senses = Arc::new(Senses(settings.clone()));
    hooks.push(Some(media::sight(&config.media, senses.clone(), &meter, emitter)));
    tools.push(of(Capability::Media, media::tools(&config.media, senses, &sandbox, &meter)));
    let web = web::tools(&config.web, |name| settings.key_variable(name));
    tools.push(of(Capability::Web, web));
    if settings.worker.is_some() {
        hooks.extend([
            hook_of(Capability::Memory, Arc::new(memory::Covenant(memory.clone()))),
            hook_of(Capability::Skills, skills.clone()),
            Some(of_parent as _),
        ]);
    } else {
        let (own, working) = (settings.clone(), workers.watch());
        shell.set_company(move || {
            working.borrow().iter().any(|it| it.outcome.is_none()) || Birth::count(&own) > 0
        });
        let keeper = Arc::new((crew.clone(), life.clone()));
        let avatar = recipe.is_plain().then(|| Box::new(AvatarTool { network, keeper }) as _);
        tools.extend([
            of(Capability::Memory, memory::tools(&memory)),
            of(Capability::Skills, skills::tools(&skills)),
            of(Capability::Plan, capability::goal::tools(&goals)),
            of(Capability::Mail, mail::tools(&post, dirs)),
            Vec::from_iter(avatar),
            of(Capability::Workers, vec![Box::new(WorkerTool(workers.clone())) as _]),
            of(Capability::Mail, vec![Box::new(SystemTool(life.clone())) as _]),
            of(Capability::Schedule, schedule::tools(&schedule, settings.birth.is_none())),
            of(Capability::OpenClaw, capability::openclaw::tools(config.openclaw.as_ref(), dirs)),
        ]);
        hooks.extend([
            hook_of(Capability::Memory, memory.clone()),
            hook_of(Capability::Skills, skills.clone()),
            Some(workers as _),
            Some(checkpoints.clone() as _),
            Some(goals.clone() as _),
            hook_of(Capability::Mail, post.clone()),
            Some(schedule.clone() as _),
            Some(life.clone() as _),
        ]);
    }
    tools.push(capability::mcp::tools(&mcp));
    hooks.push(Some(mcp.clone()));
    let mut tools = tools.into_iter().flatten().collect();
    recipe.tailor(&mut tools, settings.worker.is_some())?;
    let body = Body {
        toolbox: Toolbox::new(tools),
        hooks: hooks.into_iter().flatten().collect(),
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
        mcp,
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
    let mcp = settings.mcp(&sandbox, emitter);
    Ok(Lent { sandbox, shell, approvals, meter: Arc::default(), checkpoints, mcp })
}
