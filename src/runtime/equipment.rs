//! The table of capabilities: what an agent's body is made of.

use std::sync::Arc;

use super::Settings;
use crate::agent::{Approvals, Body, Emitter, Toolbox};
use crate::capability::briefing::Briefing;
use crate::capability::checkpoint::Checkpoints;
use crate::capability::memory::Memory;
use crate::capability::shell::Shell;
use crate::capability::skills::Skills;
use crate::capability::{files, git, memory, molt, shell, skills};
use crate::platform::sandbox::Sandbox;

/// The parts of a body that the user's commands reach too.
pub struct Equipment {
    pub sandbox: Arc<Sandbox>,
    pub approvals: Arc<Approvals>,
    pub checkpoints: Arc<Checkpoints>,
    pub memory: Arc<Memory>,
    pub skills: Arc<Skills>,
}

pub fn equip(settings: &Settings, emitter: &Emitter) -> anyhow::Result<(Body, Equipment)> {
    let Settings { options, config, dirs, store, workspace, .. } = settings;
    let sandbox =
        Arc::new(Sandbox::new(workspace, dirs, &config.sandbox, settings.key_variables())?);
    let approvals = Arc::new(Approvals::new(
        options.approvals,
        &options.allow,
        workspace.clone(),
        store.clone(),
        emitter.clone(),
    ));
    let shell = Shell::new(&sandbox, &config.sandbox)?;
    let checkpoints = Checkpoints::new(&sandbox, dirs);
    let memory = Memory::new(settings.agent_dir(), &sandbox, dirs, &config.memory, emitter);
    let skills = Skills::new(settings.agent_dir(), &sandbox, dirs, emitter);
    let tools = [
        files::tools(&sandbox),
        shell::tools(&shell),
        git::tools(&shell),
        molt::tools(store),
        memory::tools(&memory),
        skills::tools(&skills),
    ];
    let body = Body {
        toolbox: Toolbox::new(tools.into_iter().flatten()),
        hooks: vec![
            Arc::new(Briefing::new(&sandbox, dirs, emitter)),
            memory.clone(),
            skills.clone(),
            checkpoints.clone(),
        ],
        approvals: approvals.clone(),
        redactor: settings.redactor(),
    };
    Ok((body, Equipment { sandbox, approvals, checkpoints, memory, skills }))
}
