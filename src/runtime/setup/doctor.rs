//! Checks each thing that a run depends on. A check that fails never hides the ones after it.

use std::fmt::Display;
use std::path::Path;

use super::{age_warning, launch, models, size};
use crate::agent::event_stream;
use crate::platform::dirs::{Dirs, create_private};
use crate::platform::machine;
use crate::protocol::{SandboxMode, SandboxRoute};
use crate::provider::ollama::Server;
use crate::provider::{Endpoint, ErrorKind, Kind};
use crate::runtime::equipment::equip;
use crate::runtime::trust::Trust;
use crate::runtime::{LEAD, Settings};

/// Below this, the history and the checkpoints will soon fail to be written.
const LEAST_FREE_BYTES: u64 = 100_000_000;
/// Below this, the prompt and one file fill the window.
const LEAST_USEFUL_WINDOW: u32 = 4_096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Good,
    /// troop works, with a limit that the user should know of.
    Limited,
    Broken,
}

pub struct Finding {
    pub health: Health,
    pub subject: &'static str,
    /// For anything broken, the cause and the fix.
    pub text: String,
}

struct Examination<'a>(&'a mut dyn FnMut(Finding));

/// Reports each finding as it is made, since a server may be slow to answer.
pub async fn examine(settings: anyhow::Result<Settings>, report: &mut dyn FnMut(Finding)) {
    let mut exam = Examination(report);
    exam.check("config", settings.as_ref().map(config).map_err(|error| format!("{error:#}")));
    if let Ok(dirs) = settings.as_ref().map(|it| it.dirs.clone()).or_else(|_| Dirs::find(None)) {
        exam.check("data", folder(&dirs.data));
        exam.check("cache", folder(&dirs.cache));
    }
    let Ok(settings) = settings else {
        return exam.note(
            "others",
            "the history, server, model and sandbox are checked once the config loads",
        );
    };
    if settings.wants_trust() || settings.trust == Trust::Declined {
        exam.note("config", "this workspace's own settings are ignored. `troop trust` shows them and lets you accept them");
    }
    for problem in settings.offer.problems.iter().chain(&settings.offer.key_problems) {
        exam.note("config", problem);
    }
    for problem in settings.mcp_entries().1 {
        exam.add(Health::Broken, "mcp", problem);
    }
    exam.check("history", settings.store.check().await.map(|()| "the database is sound"));
    match settings.endpoint() {
        Ok(endpoint) => exam.provider(&settings, endpoint).await,
        Err(error) => exam.add(Health::Broken, "profile", error),
    }
    exam.sandbox(&settings).await;
}

impl Examination<'_> {
    fn add(&mut self, health: Health, subject: &'static str, text: impl Display) {
        self.0(Finding { health, subject, text: format!("{text:#}") });
    }

    fn note(&mut self, subject: &'static str, text: impl Display) {
        self.add(Health::Limited, subject, text);
    }

    fn check(&mut self, subject: &'static str, result: Result<impl Display, impl Display>) {
        match result {
            Ok(text) => self.add(Health::Good, subject, text),
            Err(text) => self.add(Health::Broken, subject, text),
        }
    }

    async fn provider(&mut self, settings: &Settings, endpoint: Endpoint) {
        if endpoint.kind == Kind::Ollama && !self.ollama(settings, &endpoint).await {
            return;
        }
        let model = settings.connect_to(endpoint).await.map(|provider| provider.model().clone());
        self.check("model", model.as_ref().map(models::summary));
        if model.is_ok_and(|it| it.window.is_some_and(|tokens| tokens < LEAST_USEFUL_WINDOW)) {
            self.note(
                "model",
                "this window leaves little room to work. Raise --context, or choose another model",
            );
        }
    }

    /// Whether the server answers.
    async fn ollama(&mut self, settings: &Settings, endpoint: &Endpoint) -> bool {
        let server = match Server::new(endpoint) {
            Ok(server) => server,
            Err(error) => {
                self.add(Health::Broken, "server", error);
                return false;
            }
        };
        let version = server.version().await;
        let state = match &version {
            Ok(version) => match age_warning(version) {
                Some(warning) => Err(format!("{warning}. Update Ollama")),
                None => Ok(format!("Ollama {version} at {server}")),
            },
            Err(error)
                if error.kind == ErrorKind::Unreachable && server.listen_address().is_some() =>
            {
                Err(match launch::find(&settings.dirs) {
                    Some(_) => {
                        format!("Ollama is not running at {server}. `troop setup` starts it")
                    }
                    None => "Ollama is not installed. `troop setup` installs it".into(),
                })
            }
            Err(error) => Err(error.to_string()),
        };
        self.check("server", state);
        version.is_ok()
    }

    async fn sandbox(&mut self, settings: &Settings) {
        let status = match equip(settings, &event_stream(LEAD).0) {
            Ok((_, equipment)) => equipment.sandbox.status().await,
            Err(error) => return self.add(Health::Broken, "sandbox", error),
        };
        let mode = status.mode;
        let enforced = |by| (Health::Good, format!("{mode}, enforced by {by}"));
        let (health, text) = match status.route {
            SandboxRoute::Namespaces => enforced("Linux namespaces"),
            SandboxRoute::Landlock => enforced("Landlock"),
            SandboxRoute::Seatbelt => enforced("Seatbelt"),
            SandboxRoute::Unenforced if mode == SandboxMode::Off => (
                Health::Limited,
                "off, so commands have all your rights. `--sandbox workspace` confines them".into(),
            ),
            SandboxRoute::Unenforced => (
                Health::Limited,
                format!("{mode}, which this system cannot enforce, so commands ask first"),
            ),
        };
        self.add(health, "sandbox", text);
        status.gaps.iter().for_each(|gap| self.note("sandbox", gap));
    }
}

fn config(settings: &Settings) -> String {
    let file = settings.dirs.config_file();
    format!(
        "{}{}",
        file.display(),
        if file.exists() { "" } else { " is absent, so the defaults apply" }
    )
}

fn folder(path: &Path) -> Result<String, String> {
    let shown = path.display();
    create_private(path).and_then(|()| tempfile::tempfile_in(path)).map_err(|error| {
        format!("cannot write in {shown} ({error}). Correct its permissions, or set TROOP_HOME to another folder")
    })?;
    match machine::free_space(path) {
        Some(free) if free < LEAST_FREE_BYTES => Err(format!(
            "the disk that holds {shown} has only {} free. Free some space",
            size(free)
        )),
        Some(free) => Ok(format!("{shown}, {} free", size(free))),
        None => Ok(shown.to_string()),
    }
}
