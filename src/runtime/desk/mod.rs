//! Takes a session's commands, and answers those that need not wait for a busy agent.

mod network;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::agents::Tenant;
use super::equipment::Equipment;
use super::link::Server;
use super::models::Models;
use super::{Settings, profiles};
use crate::agent::{Brain, Connector, Emitter, Errand, Inbox, request_at};
use crate::capability::network::view::View;
use crate::protocol::{Command, EventKind, Level, MemoryCommand, ModelInfo};

pub struct Desk {
    commands: mpsc::UnboundedReceiver<Command>,
    /// Commands that have to wait until the agent is idle.
    pub later: VecDeque<Command>,
    pub inbox: Inbox,
    pub equipment: Equipment,
    pub settings: Settings,
    pub emitter: Emitter,
    /// When a stuck avatar tries again.
    pub retry_at: Option<Instant>,
    pub server: Option<Server>,
    tenant: Tenant,
    view: Option<View>,
    /// Cancels the work that is being attended.
    work: Option<CancellationToken>,
    was_interrupted: bool,
    is_detaching: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Busy {
    Turn,
    WarmingUp,
    Errands,
}

impl Desk {
    pub fn new(
        settings: Settings,
        equipment: Equipment,
        emitter: Emitter,
        commands: mpsc::UnboundedReceiver<Command>,
        tenant: Tenant,
    ) -> Self {
        let inbox = equipment.inbox.clone();
        let (later, retry_at, server, view, work, was_interrupted, is_detaching) =
            Default::default();
        Self {
            commands,
            later,
            inbox,
            equipment,
            settings,
            emitter,
            retry_at,
            server,
            tenant,
            view,
            work,
            was_interrupted,
            is_detaching,
        }
    }

    pub fn brain(&self) -> Brain {
        Brain::new(Box::new(Models {
            settings: self.settings.clone(),
            emitter: self.emitter.clone(),
            followers: Some((self.equipment.floor.clone(), self.equipment.crew.clone())),
        }))
    }

    pub fn session(&self) -> &str {
        &self.tenant.session
    }

    pub fn is_quitting(&self) -> bool {
        self.later.front() == Some(&Command::Quit)
    }

    /// The session quits here only to go on in another process.
    pub fn is_detaching(&self) -> bool {
        self.is_detaching
    }

    /// Whether the user has interrupted any work since this was last called.
    pub fn was_interrupted(&mut self) -> bool {
        std::mem::take(&mut self.was_interrupted)
    }

    pub fn cancel_work(&self) {
        self.work.iter().for_each(CancellationToken::cancel);
    }

    pub async fn next(&mut self) -> Option<Command> {
        self.was_interrupted = false;
        if let Some(command) = self.later.pop_front() {
            return Some(command);
        }
        let Equipment { life, memory, sandbox, .. } = &self.equipment;
        if !self.inbox.has_prompts() {
            life.set_busy(false);
        }
        // A detached goal's process has no reason to stay once it is idle and nobody looks.
        let lingering = self
            .server
            .as_ref()
            .filter(|_| self.settings.is_detached && !self.settings.is_resident);
        let deserted = async {
            lingering?.deserted().await;
            Some(())
        };
        // A served session stays while mail can wake it, or a job of its own runs.
        let forgotten = async {
            let (server, linger) = self.server.as_ref().zip(self.settings.linger)?;
            server.deserted_for(linger).await;
            while sandbox.has_processes() {
                server.deserted_for(linger).await;
            }
            (!life.has_begun()).then_some(())
        };
        let command = tokio::select! {
            biased;
            command = self.commands.recv() => return command,
            () = life.refresh_wanted() => Command::SetModel { provider: None, model: self.settings.options.model.clone() },
            // It came too late for the last turn, or it is mail.
            () = self.inbox.arrival() => Command::prompt(""),
            () = sleep_until(self.retry_at.unwrap_or_else(Instant::now)), if self.retry_at.is_some() => Command::prompt(""),
            Some(()) = deserted => Command::Quit,
            Some(()) = forgotten => Command::Quit,
            reflect = memory.reflection() => reflect,
        };
        Some(command)
    }

    /// Answers commands until `work` is done.
    pub async fn attend<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
        busy: Busy,
    ) -> T {
        if busy == Busy::Turn {
            self.equipment.life.set_busy(true);
            self.retry_at = None;
        }
        self.work = Some(cancel.clone());
        let done = self.answer_during(work, cancel, busy).await;
        self.work = None;
        done
    }

    async fn answer_during<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
        busy: Busy,
    ) -> T {
        let mut work = pin!(work);
        loop {
            // What is sent in answer to a turn's end is meant for the next turn.
            let next = poll_fn(|cx| match self.inbox.is_winding_up() {
                true => Poll::Pending,
                false => self.commands.poll_recv(cx),
            });
            let command = tokio::select! {
                biased;
                done = &mut work => return done,
                command = next => command.unwrap_or(Command::Quit),
            };
            match command {
                Command::Detach if busy != Busy::Turn => self.handle(command).await,
                Command::Quit | Command::Detach => {
                    self.inbox.close();
                    cancel.cancel();
                    self.is_detaching = command == Command::Detach;
                    self.later.push_front(Command::Quit);
                    return work.await;
                }
                Command::Interrupt => {
                    cancel.cancel();
                    self.was_interrupted = true;
                    self.return_waiting_prompts();
                }
                Command::Prompt { text, images }
                    if busy == Busy::Turn && !cancel.is_cancelled() =>
                {
                    self.emitter.emit(EventKind::Queued { text: text.clone() });
                    self.equipment.post.heard_from_human();
                    self.inbox.push(text, images);
                }
                Command::Prompt { .. }
                | Command::FollowUp { .. }
                | Command::Shell { .. }
                | Command::Goal(_)
                    if busy == Busy::WarmingUp =>
                {
                    // A turn connects by itself, and can then be interrupted like any other.
                    cancel.cancel();
                    self.later.push_back(command);
                    return work.await;
                }
                Command::FollowUp { ref text } if text.is_empty() => self.later.push_back(command),
                Command::Prompt { ref text, .. } | Command::FollowUp { ref text }
                    if !cancel.is_cancelled() =>
                {
                    self.emitter.emit(EventKind::Queued { text: text.clone() });
                    self.later.push_back(command);
                }
                // The work may hold what this command needs, so it must go on meanwhile.
                other => {
                    let mut handling = pin!(async {
                        match other {
                            Command::Goal(command) if busy == Busy::Turn => {
                                self.steer_goal(command).await
                            }
                            other => self.handle(other).await,
                        }
                    });
                    tokio::select! {
                        biased;
                        () = &mut handling => {}
                        done = &mut work => return (handling.await, done).1,
                    }
                }
            }
        }
    }

    fn return_waiting_prompts(&mut self) {
        let mut texts = self.inbox.withdraw();
        self.later.retain(|command| match command {
            Command::Prompt { images, .. } if !images.is_empty() => true,
            Command::Prompt { text, .. } | Command::FollowUp { text } => {
                texts.push(text.clone());
                false
            }
            _ => true,
        });
        texts.into_iter().for_each(|text| self.emitter.emit(EventKind::Returned { text }));
    }

    /// Carries out a command that does not need the agent, and puts off one that does.
    pub async fn handle(&mut self, command: Command) {
        let Equipment { sandbox, approvals, memory, skills, life, .. } = &self.equipment;
        match command {
            Command::Interrupt => {
                self.retry_at = None;
                life.unstick();
            }
            Command::Detach => self
                .emitter
                .notice(Level::Info, "nothing is running, so there is nothing to detach"),
            Command::Molt => self.inbox.ask(Errand::Molt),
            Command::ShowContext => self.inbox.ask(Errand::ShowContext),
            Command::Aside { question } => self.inbox.ask(Errand::Aside(question)),
            Command::ShowRequest { step } => self.show_request(step),
            Command::Answer { id, answer } => approvals.answer(id, answer),
            Command::SetSandbox { mode } => {
                sandbox.set_mode(mode);
                self.report_sandbox().await;
            }
            Command::Profile(command) => {
                tokio::spawn(profiles::serve(command, self.settings.clone(), self.emitter.clone()));
            }
            Command::Memory(mut command) => {
                if let MemoryCommand::Remember { text } = &mut command {
                    self.settings.redactor().mask(text);
                }
                self.later.extend(memory.serve(command).await);
            }
            Command::Skill(command) => skills.serve(command, self.equipment.mcp.prompts()).await,
            Command::Mcp(command) => {
                super::mcp::serve(command, &self.equipment.mcp, &self.settings, &self.emitter);
            }
            Command::Schedule(command) => {
                self.equipment.schedule.serve(command, self.session(), self.work.is_none()).await;
            }
            Command::ListGrants => self.report_grants().await,
            Command::Revoke { grant } => {
                approvals.revoke(&grant).await;
                self.report_grants().await;
            }
            Command::Spawn(spawn) => self.spawn(spawn),
            Command::Network(command) => self.serve_network(command),
            Command::Mail(command) => self.view().serve(command),
            other => self.later.push_back(other),
        }
    }

    fn show_request(&self, step: u64) {
        let (mut settings, emitter) = (self.settings.clone(), self.emitter.clone());
        let session = self.tenant.session.clone();
        tokio::spawn(async move {
            let body = async {
                let mut stored = settings.store.events(&session).await?;
                let saved_up_to = stored.last().map_or(0, |event| event.seq);
                stored.extend(emitter.tap().1.unsaved_after(saved_up_to));
                let connector = |model: &ModelInfo| -> Box<dyn Connector> {
                    let options = &mut settings.options;
                    (options.provider, options.model) =
                        (Some(model.provider.clone()), Some(model.name.clone()));
                    Box::new(Models { settings, emitter: emitter.clone(), followers: None })
                };
                anyhow::Ok(request_at(stored, step, connector).await?)
            };
            let body =
                body.await.inspect_err(|error| emitter.notice(Level::Error, format!("{error:#}")));
            emitter.emit(EventKind::Request { step, body: body.unwrap_or_default() });
        });
    }

    pub async fn report_sandbox(&self) {
        self.emitter.emit(EventKind::Sandbox(self.equipment.sandbox.status().await));
    }

    async fn report_grants(&self) {
        self.emitter.emit(EventKind::Grants { grants: self.equipment.approvals.held().await });
    }
}
