//! Hosts one agent: takes commands, runs turns, and ends the event stream.

mod avatar;
mod open;
mod session;

use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub(super) use self::open::SESSION_ID_CHARS;
pub use self::session::{Commands, Session, start};
pub(super) use self::session::{session, start_with};
use super::desk::{Busy, Desk};
use super::link::{self, Mark};
use super::{Capability, Options, Resume, Settings, undo};
use crate::agent::Agent;
use crate::platform::dirs::create_private;
use crate::platform::store::SessionLease;
use crate::platform::{lock, random_id};
use crate::protocol::{Command, GoalCommand, Level, Outcome, ToolCall, UndoCommand};

/// Trying the sandbox costs processes, which must not slow the first keys. A prompt ends the wait.
const WARM_UP_DELAY: Duration = Duration::from_millis(10);

pub(super) struct Host {
    pub agent: Agent,
    pub desk: Desk,
    lease: Option<SessionLease>,
    mark: Option<Mark>,
    /// An avatar's turns that have failed in a row.
    failures: usize,
}

impl Host {
    /// Runs until told to quit. Says whether the session is in the history.
    async fn serve(mut self) -> anyhow::Result<bool> {
        let mut going_on = Command::prompt("");
        while let Some(command) = self.desk.next().await {
            match command {
                Command::Quit => break,
                Command::Prompt { text, images } => self.prompt(text, images).await,
                Command::FollowUp { text } => self.prompt(text, Vec::new()).await,
                Command::Shell { command } => self.run_for_user(command).await,
                Command::Goal(command) => {
                    self.heard_from_user();
                    self.serve_goal(command).await;
                    if self.desk.is_detaching() {
                        going_on = Command::Goal(GoalCommand::ResumeGoal);
                    }
                }
                Command::WarmUp => self.warm_up().await,
                Command::SetModel { provider, model } => self.set_model(provider, model).await,
                Command::Undo(command) => self.undo(command).await,
                other => self.desk.handle(other).await,
            }
            while self.desk.inbox.has_errands() && !self.desk.is_quitting() {
                let cancel = CancellationToken::new();
                self.desk.attend(self.agent.run_errands(&cancel), &cancel, Busy::Errands).await;
            }
        }
        self.close(going_on).await
    }

    async fn close(self, going_on: Command) -> anyhow::Result<bool> {
        let Self { agent, mut desk, lease, mark, .. } = self;
        let session = agent.journal.session().to_owned();
        let is_saved = agent.finish().await;
        if let Some(server) = desk.server.take() {
            server.close().await;
        }
        if desk.settings.worker.is_none() {
            desk.equipment.mcp.close().await;
        }
        // The agent's lease goes last, since whoever sees it free may start the agent again.
        drop((lease, mark));
        desk.equipment.life.end().await;
        if desk.is_detaching() {
            let options = Options {
                resume: Resume::Id(session),
                sandbox: Some(desk.equipment.sandbox.mode()),
                allow: desk.equipment.approvals.session_grants(),
                ..desk.settings.options.clone()
            };
            let waiting = desk.later.drain(..).filter(|it| matches!(it, Command::FollowUp { .. }));
            let commands = [going_on].into_iter().chain(waiting).collect();
            link::detach(&Settings { options, ..desk.settings.clone() }, commands).await?;
        }
        Ok(is_saved)
    }

    async fn prompt(&mut self, text: String, images: Vec<crate::protocol::Image>) {
        if !text.is_empty() {
            self.heard_from_user();
        }
        self.desk.inbox.push(text, images);
        let outcome = self.take_turn().await;
        self.conclude_for_avatar(outcome).await;
    }

    pub(super) async fn take_turn(&mut self) -> Outcome {
        self.take_lease();
        let life = self.desk.equipment.life.clone();
        let Settings { worker, recipe, .. } = &self.desk.settings;
        if worker.is_none() && recipe.has(Capability::Mail) && life.has_mail() {
            life.begin().await;
        }
        let cancel = CancellationToken::new();
        let outcome = self.desk.attend(self.agent.turn(&cancel), &cancel, Busy::Turn).await;
        let last_model =
            self.agent.journal.last_model().filter(|_| self.desk.settings.is_on_screen());
        if let (Outcome::Done, Some((profile, model))) = (outcome, last_model) {
            // Forgetting the choice is not worth a message.
            let _ = self.desk.settings.remember_model(profile, model).await;
        }
        outcome
    }

    /// Takes the session's lease, and lets other processes attach.
    pub(super) fn claim(&mut self) {
        self.take_lease();
        self.desk.listen();
    }

    fn take_lease(&mut self) {
        if self.lease.is_none() {
            // If the disk refuses these, saving the turn fails too and says why.
            self.lease = self.desk.settings.store.lease(self.agent.journal.session()).ok();
            let _ = create_private(&self.desk.settings.agent_dir());
        }
    }

    async fn run_for_user(&mut self, command: String) {
        self.take_lease();
        let arguments = [("command".into(), command.clone().into())].into_iter().collect();
        let id = format!("user_{}", random_id(9));
        let call = ToolCall { id, name: "shell".into(), arguments, ..ToolCall::default() };
        let cancel = CancellationToken::new();
        self.desk
            .attend(self.agent.run_for_user(&command, call, &cancel), &cancel, Busy::Turn)
            .await;
    }

    async fn undo(&mut self, command: UndoCommand) {
        let may_rewind = matches!(command, UndoCommand::Restore { preview: false, .. });
        let Desk { equipment, emitter, .. } = &self.desk;
        undo::serve(command, &equipment.checkpoints, &mut self.agent.journal, emitter).await;
        if may_rewind {
            self.restore_goal().await;
        }
    }

    async fn set_model(&mut self, provider: Option<String>, model: Option<String>) {
        let desk = &mut self.desk;
        match desk.settings.reload() {
            Ok(now) => desk.settings = now,
            Err(error) => return desk.emitter.notice(Level::Error, format!("{error:#}")),
        }
        let options = &mut desk.settings.options;
        (options.provider, options.model) = (provider.or(options.provider.take()), model);
        *lock(&desk.equipment.crew.settings) = desk.settings.clone();
        self.agent.brain = desk.brain();
        self.agent.body.redactor = desk.settings.redactor();
        if desk.settings.is_on_screen() {
            self.warm_up().await;
        }
    }

    async fn warm_up(&mut self) {
        let cancel = CancellationToken::new();
        let pause = cancel.run_until_cancelled(tokio::time::sleep(WARM_UP_DELAY));
        self.desk.attend(pause, &cancel, Busy::WarmingUp).await;
        self.desk.report_sandbox().await;
        let work = cancel.run_until_cancelled(self.agent.warm_up());
        if let Some(Err(error)) = self.desk.attend(work, &cancel, Busy::WarmingUp).await
            && !self.desk.settings.needs_setup(&error)
        {
            self.desk.emitter.notice(Level::Error, error.to_string());
        }
        if !self.desk.is_quitting() {
            self.desk.equipment.mcp.start();
        }
    }
}
