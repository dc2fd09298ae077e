//! What the user can pick in the editor: the sandbox's mode, and the model.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectOption,
    SessionMode, SessionModeState,
};

use super::invalid;
use crate::protocol::{Command, EventKind, ModelInfo, ProfileEvent, SandboxMode};

const MODES: [(SandboxMode, &str, &str); 3] = [
    (SandboxMode::ReadOnly, "Read-only", "Look and plan, and change nothing"),
    (SandboxMode::Workspace, "Workspace", "Work in the project unasked, and ask for anything else"),
    (SandboxMode::Off, "No sandbox", "Ask before a command, and run it with all your rights"),
];

pub struct Choices {
    mode: SandboxMode,
    pub model: Option<ModelInfo>,
    /// Those of its provider.
    models: Vec<String>,
}

impl Choices {
    pub fn new() -> Self {
        Self { mode: SandboxMode::ReadOnly, model: None, models: Vec::new() }
    }

    /// Says whether the options may have changed.
    pub fn hear(&mut self, event: &EventKind) -> bool {
        match event {
            EventKind::Sandbox(status) => self.mode = status.mode,
            EventKind::Model(model) => self.model = Some(model.clone()),
            EventKind::Profile(ProfileEvent::Models { models, .. }) => {
                self.models.clone_from(models)
            }
            _ => return false,
        }
        true
    }

    /// For editors that know no options.
    pub fn modes(&self) -> SessionModeState {
        let modes = MODES
            .map(|(mode, name, help)| SessionMode::new(mode.to_string(), name).description(help));
        SessionModeState::new(self.mode.to_string(), modes.into())
    }

    pub fn options(&self) -> Vec<SessionConfigOption> {
        let modes = MODES.map(|(mode, name, help)| {
            SessionConfigSelectOption::new(mode.to_string(), name).description(help)
        });
        let mode =
            SessionConfigOption::select("mode", "Sandbox", self.mode.to_string(), Vec::from(modes));
        let model = self.model.as_ref().map(|ModelInfo { name, .. }| {
            let names = self.models.iter().chain((!self.models.contains(name)).then_some(name));
            let models: Vec<_> =
                names.map(|it| SessionConfigSelectOption::new(it.clone(), it)).collect();
            SessionConfigOption::select("model", "Model", name.clone(), models)
                .category(Category::Model)
        });
        [mode.category(Category::Mode)].into_iter().chain(model).collect()
    }

    pub fn set_mode(&mut self, mode: &str) -> Result<Command, Error> {
        self.mode = mode.parse().map_err(invalid)?;
        Ok(Command::SetSandbox { mode: self.mode })
    }

    pub fn set(&mut self, option: &str, value: &str) -> Result<Command, Error> {
        match (option, &mut self.model) {
            ("mode", _) => self.set_mode(value),
            ("model", Some(model))
                if model.name == value || self.models.iter().any(|it| it == value) =>
            {
                model.name = value.into();
                Ok(Command::SetModel {
                    provider: Some(model.provider.clone()),
                    model: Some(value.into()),
                })
            }
            _ => Err(invalid("there is no such option or value. Pick one that the session offers")),
        }
    }
}
