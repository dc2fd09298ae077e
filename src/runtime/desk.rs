//! Takes a session's commands, and answers those that need not wait for a busy agent.

use std::collections::VecDeque;
use std::pin::pin;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::equipment::Equipment;
use super::models::Models;
use super::{Settings, profiles};
use crate::agent::{Brain, Emitter, Errand, Inbox};
use crate::protocol::{Command, EventKind};

pub struct Desk {
    pub commands: mpsc::UnboundedReceiver<Command>,
    /// Commands that have to wait until the agent is idle.
    pub later: VecDeque<Command>,
    pub inbox: Inbox,
    pub equipment: Equipment,
    pub settings: Settings,
    pub emitter: Emitter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Busy {
    Turn,
    WarmingUp,
    Errands,
}

impl Desk {
    pub fn brain(&self) -> Brain {
        Brain::new(Box::new(Models {
            settings: self.settings.clone(),
            emitter: self.emitter.clone(),
        }))
    }

    pub fn is_quitting(&self) -> bool {
        self.later.front() == Some(&Command::Quit)
    }

    pub async fn next(&mut self) -> Option<Command> {
        if let Some(command) = self.later.pop_front() {
            return Some(command);
        }
        if self.inbox.has_prompts() {
            // They came too late for the last turn.
            return Some(Command::prompt(""));
        }
        tokio::select! {
            command = self.commands.recv() => command,
            reflect = self.equipment.memory.reflection() => Some(reflect),
        }
    }

    /// Answers commands until `work` is done.
    pub async fn attend<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
        busy: Busy,
    ) -> T {
        let mut work = pin!(work);
        loop {
            let command = tokio::select! {
                done = &mut work => return done,
                command = self.commands.recv() => command.unwrap_or(Command::Quit),
            };
            match command {
                Command::Quit => {
                    cancel.cancel();
                    self.later.push_front(Command::Quit);
                    return work.await;
                }
                Command::Interrupt => cancel.cancel(),
                Command::Prompt { text, images }
                    if busy == Busy::Turn && !cancel.is_cancelled() =>
                {
                    self.emitter.emit(EventKind::Queued { text: text.clone() });
                    self.inbox.push(text, images);
                }
                Command::Prompt { ref text, .. } if busy == Busy::Errands => {
                    self.emitter.emit(EventKind::Queued { text: text.clone() });
                    self.later.push_back(command);
                }
                Command::Prompt { .. } if busy == Busy::WarmingUp => {
                    // The turn connects by itself, and can then be interrupted like any other.
                    cancel.cancel();
                    self.later.push_back(command);
                    return work.await;
                }
                // The work may hold what this command needs, so it must go on meanwhile.
                other => {
                    let mut handling = pin!(self.handle(other));
                    tokio::select! {
                        biased;
                        () = &mut handling => {}
                        done = &mut work => return (handling.await, done).1,
                    }
                }
            }
        }
    }

    /// Carries out a command that does not need the agent, and puts off one that does.
    pub async fn handle(&mut self, command: Command) {
        let Equipment { sandbox, approvals, memory, skills, .. } = &self.equipment;
        match command {
            Command::Interrupt => {}
            Command::Molt => self.inbox.ask(Errand::Molt),
            Command::ShowContext => self.inbox.ask(Errand::ShowContext),
            Command::Answer { id, answer } => approvals.answer(id, answer),
            Command::SetSandbox { mode } => {
                sandbox.set_mode(mode);
                self.report_sandbox().await;
            }
            Command::Profile(command) => {
                tokio::spawn(profiles::serve(command, self.settings.clone(), self.emitter.clone()));
            }
            Command::Memory(command) => self.later.extend(memory.serve(command).await),
            Command::Skill(command) => skills.serve(command).await,
            Command::ListGrants => self.report_grants().await,
            Command::Revoke { grant } => {
                approvals.revoke(&grant).await;
                self.report_grants().await;
            }
            other => self.later.push_back(other),
        }
    }

    pub async fn report_sandbox(&self) {
        self.emitter.emit(EventKind::Sandbox(self.equipment.sandbox.status().await));
    }

    async fn report_grants(&self) {
        self.emitter.emit(EventKind::Grants { grants: self.equipment.approvals.held().await });
    }
}
