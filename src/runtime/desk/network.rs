//! The user's commands about other agents. Each is carried out in the background.

use super::Desk;
use crate::capability::network::view::View;
use crate::protocol::{EventKind, Level, NetworkCommand, NetworkEvent, Spawn};
use crate::runtime::agents;
use crate::runtime::link::Server;

impl Desk {
    /// Lets other processes attach. Only this process can have the session's id or its lease.
    pub fn listen(&mut self) {
        if self.server.is_none() {
            let (Self { settings, emitter, .. }, tenant) = (&*self, &self.tenant);
            match Server::start(
                settings,
                &tenant.session,
                emitter,
                tenant.commands.clone(),
                &self.equipment.floor,
            ) {
                Ok(server) => self.server = Some(server),
                Err(error) => {
                    let folder = settings.dirs.run();
                    emitter.notice(Level::Warning, format!("no other terminal can reach this session, as there is no socket in {}: {error}", folder.display()));
                }
            }
        }
    }

    pub(super) fn view(&mut self) -> &View {
        let Self { settings, emitter, view, .. } = self;
        view.get_or_insert_with(|| View::start(&settings.network(), &settings.config.mail, emitter))
    }

    pub(super) fn spawn(&self, spawn: Spawn) {
        let (crew, emitter) = (self.equipment.crew.clone(), self.emitter.clone());
        tokio::spawn(
            async move { emitter.emit(acted(spawn.name.clone(), crew.hatch(spawn).await)) },
        );
    }

    pub(super) fn serve_network(&mut self, command: NetworkCommand) {
        let (settings, emitter) = (self.settings.clone(), self.emitter.clone());
        let life = self.equipment.life.clone();
        if command == NetworkCommand::WatchNetwork {
            self.listen();
            self.view.iter().for_each(View::refresh);
            self.view();
        }
        if command == NetworkCommand::HearMail {
            life.house(self.tenant.clone());
        }
        tokio::spawn(async move {
            let served = match command {
                NetworkCommand::WatchNetwork | NetworkCommand::HearMail => {
                    life.begin().await;
                    return;
                }
                NetworkCommand::Act { agent, act } => {
                    let outcome = agents::act(&settings, &agent, act).await;
                    return emitter.emit(acted(agent, outcome));
                }
                NetworkCommand::AnswerFor { agent, id, answer } => {
                    agents::answer_for(&settings, &agent, id, answer).await
                }
                NetworkCommand::ReviewWorktree { agent } => {
                    agents::review(&settings, &agent).await.map(|diffs| {
                        emitter.emit(EventKind::Network(NetworkEvent::Worktree {
                            name: agent,
                            diffs,
                        }));
                    })
                }
            };
            if let Err(error) = served {
                emitter.notice(Level::Error, format!("{error:#}"));
            }
        });
    }
}

fn acted(name: String, outcome: anyhow::Result<String>) -> EventKind {
    let succeeded = outcome.is_ok();
    let text = outcome.unwrap_or_else(|error| format!("{error:#}"));
    EventKind::Network(NetworkEvent::Acted { name, succeeded, text })
}
