//! One session of an editor's. A prompt is answered when its turn, or its goal, has ended.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{self as acp, SessionId, SessionUpdate, StopReason};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::choices::Choices;
use super::permission::Asking;
use super::updates::Updates;
use super::{Editor, answer, failure, input};
use crate::agent::output_budget;
use crate::protocol::{
    Command, Event, EventKind, GoalEvent, GoalOutcome, Level, McpEvent, Outcome, ProfileCommand,
    SkillCommand,
};
use crate::runtime::{self, Resume, Session, Settings};

/// The connection queues without end, so the past goes no further ahead of the editor than this.
const MOST_UNREAD: usize = 256;
const READING_PATIENCE: Duration = Duration::from_secs(5);

pub enum Request {
    Prompt(Vec<acp::ContentBlock>, Responder),
    Cancel,
    SetMode(String, Responder),
    SetOption(String, String, Responder),
}

pub struct Thread {
    pub id: SessionId,
    pub choices: Choices,
    editor: Editor,
    session: Session,
    workspace: PathBuf,
    updates: Updates,
    /// The first is running, and the others wait for it.
    prompts: VecDeque<Prompt>,
    asking: Option<Asking>,
}

struct Prompt {
    command: Command,
    responder: Responder,
    /// Until then, a turn that ends is one that mail began.
    is_taken_up: bool,
    is_cancelled: bool,
}

impl Thread {
    /// Sends no update but those of the past, since the editor does not know a new session's id yet.
    /// Those go only with `written`, the count of messages that the editor has taken.
    pub async fn open(
        settings: Settings,
        editor: Editor,
        shows_notices: bool,
        mut written: Option<watch::Receiver<usize>>,
    ) -> Result<Self, Error> {
        // The past comes before the event that has the id.
        let mut id = SessionId::new(match &settings.options.resume {
            Resume::Id(id) => id.clone(),
            _ => String::new(),
        });
        let (workspace, mut warnings) =
            (settings.workspace().to_owned(), settings.offer.problems.clone());
        if settings.wants_trust() {
            warnings.push(
                "This folder's own settings are ignored until you run `troop trust` in it".into(),
            );
        }
        let mut session = runtime::start(settings);
        session.commands.send(Command::WarmUp);
        let (mut updates, mut choices) = (Updates::new(&workspace, shows_notices), Choices::new());
        let shows_past = written.is_some();
        let mut sent = written.as_ref().map_or(0, |count| *count.borrow());
        loop {
            let event = session.events.next().await.ok_or_else(|| failure("the session ended"))?;
            choices.hear(&event.kind);
            match event.kind {
                EventKind::SessionEnd { error, .. } => {
                    return Err(failure(error.unwrap_or_default()));
                }
                EventKind::Sandbox(_) => break,
                EventKind::SessionStart { session, .. } => id = session.into(),
                _ => updates.fold(&event),
            }
            for update in updates.take().into_iter().filter(|_| shows_past) {
                let _ = editor.send_notification(acp::SessionNotification::new(id.clone(), update));
                sent += 1;
            }
            if let Some(count) = written.as_mut().filter(|it| *it.borrow() + MOST_UNREAD < sent)
                && timeout(READING_PATIENCE, count.wait_for(|count| *count >= sent)).await.is_err()
            {
                written = None;
            }
        }
        let mut thread = Self {
            id,
            choices,
            editor,
            session,
            workspace,
            updates,
            prompts: VecDeque::new(),
            asking: None,
        };
        thread.updates.go_live();
        warnings.iter().for_each(|text| thread.updates.notice(Level::Warning, text));
        Ok(thread)
    }

    /// Until the session has ended, which it does when `requests` is closed.
    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        self.send(Command::Skill(SkillCommand::ListSkills));
        self.list_models();
        let mut is_closing = false;
        loop {
            self.flush();
            let running = self.prompts.front().filter(|prompt| !prompt.is_cancelled);
            let cancellation = running.map(|prompt| prompt.responder.cancellation());
            let withdrawn = async {
                cancellation?.cancelled().await;
                Some(())
            };
            let answered = async { Some(self.asking.as_mut()?.answer().await) };
            tokio::select! {
                biased;
                request = requests.recv(), if !is_closing => match request {
                    Some(request) => self.take(request),
                    None => {
                        is_closing = true;
                        self.cancel();
                        self.send(Command::Quit);
                    }
                },
                Some(()) = withdrawn => self.cancel(),
                Some(command) = answered => {
                    self.asking = None;
                    match command {
                        Some(command) => self.send(command),
                        None => self.cancel(),
                    }
                }
                event = self.session.events.next() => match event {
                    Some(event) => self.hear(&event),
                    None => break,
                },
            }
        }
        while !self.prompts.is_empty() {
            self.finish(Err(failure("the session has ended")));
        }
    }

    fn send(&self, command: Command) {
        self.session.commands.send(command);
    }

    fn flush(&mut self) {
        for update in self.updates.take() {
            let _ = self
                .editor
                .send_notification(acp::SessionNotification::new(self.id.clone(), update));
        }
    }

    fn list_models(&self) {
        if let Some(model) = &self.choices.model {
            let provider = model.provider.clone();
            self.send(Command::Profile(ProfileCommand::ListModels { provider }));
        }
    }

    fn take(&mut self, request: Request) {
        match request {
            Request::Prompt(blocks, responder) => {
                let budget = output_budget(self.choices.model.as_ref().and_then(|it| it.window));
                match input::command(blocks, &self.workspace, budget.saturating_mul(2)) {
                    Ok(command) => {
                        if self.prompts.is_empty() {
                            self.send(command.clone());
                        }
                        let (is_taken_up, is_cancelled) = (false, false);
                        self.prompts.push_back(Prompt {
                            command,
                            responder,
                            is_taken_up,
                            is_cancelled,
                        });
                    }
                    Err(error) => drop(responder.respond_with_error(error)),
                }
            }
            Request::Cancel => self.cancel(),
            Request::SetMode(mode, responder) => {
                let done = self.choices.set_mode(&mode).map(|command| self.send(command));
                answer(responder, done.map(|()| acp::SetSessionModeResponse::new()));
            }
            Request::SetOption(option, value, responder) => {
                let done = self.choices.set(&option, &value).map(|command| self.send(command));
                let options = self.choices.options();
                answer(responder, done.map(|()| acp::SetSessionConfigOptionResponse::new(options)));
            }
        }
    }

    fn cancel(&mut self) {
        self.prompts.iter_mut().for_each(|prompt| prompt.is_cancelled = true);
        // With no prompt and no turn, this would only cut the warm-up short.
        if !self.prompts.is_empty() || self.updates.is_in_turn {
            self.send(Command::Interrupt);
        }
    }

    fn hear(&mut self, event: &Event) {
        self.updates.fold(event);
        if self.choices.hear(&event.kind) {
            let options = acp::ConfigOptionUpdate::new(self.choices.options());
            self.updates.push(SessionUpdate::ConfigOptionUpdate(options));
        }
        match &event.kind {
            EventKind::Model(_) => self.list_models(),
            // A server's prompts are commands too.
            EventKind::Mcp(McpEvent::McpChanged { .. }) => {
                self.send(Command::Skill(SkillCommand::ListSkills));
            }
            EventKind::Sandbox(status) => {
                let mode = acp::CurrentModeUpdate::new(status.mode.to_string());
                self.updates.push(SessionUpdate::CurrentModeUpdate(mode));
            }
            EventKind::Approval { id, call, question } => {
                let call = self.updates.hold(call, &event.agent, question);
                self.flush();
                self.asking = Some(Asking::new(&self.editor, self.id.clone(), *id, call, question));
            }
            EventKind::Answered { .. } => self.asking = None,
            EventKind::SessionEnd { error: Some(error), .. } => self.finish(Err(failure(error))),
            kind => {
                if let Some(ending) = self.prompts.front_mut().and_then(|it| it.ending(kind)) {
                    self.finish(ending);
                }
            }
        }
    }

    fn finish(&mut self, ending: Result<StopReason, Error>) {
        self.flush();
        if let Some(prompt) = self.prompts.pop_front() {
            let ending = if prompt.is_cancelled { Ok(StopReason::Cancelled) } else { ending };
            answer(prompt.responder, ending.map(acp::PromptResponse::new));
        }
        while let Some(unsent) = self.prompts.pop_front_if(|prompt| prompt.is_cancelled) {
            answer(unsent.responder, Ok(acp::PromptResponse::new(StopReason::Cancelled)));
        }
        self.prompts.front().into_iter().for_each(|next| self.send(next.command.clone()));
    }
}

impl Prompt {
    fn ending(&mut self, event: &EventKind) -> Option<Result<StopReason, Error>> {
        let is_goal = matches!(self.command, Command::Goal(_));
        self.is_taken_up |= matches!(event, EventKind::User { .. } | EventKind::Returned { .. });
        Some(match event {
            EventKind::Goal(GoalEvent::GoalRefused { reason }) if is_goal => Err(failure(reason)),
            EventKind::Goal(GoalEvent::GoalEnd(report)) if is_goal => Ok(match report.outcome {
                GoalOutcome::BudgetSpent => StopReason::MaxTurnRequests,
                _ => StopReason::EndTurn,
            }),
            EventKind::TurnEnd { outcome, reason } if !is_goal && self.is_taken_up => match outcome
            {
                // The protocol's `refusal` would say that the prompt has left the history.
                Outcome::Done | Outcome::Refused | Outcome::Stuck | Outcome::TimedOut => {
                    Ok(StopReason::EndTurn)
                }
                Outcome::StepLimit => Ok(StopReason::MaxTurnRequests),
                Outcome::BudgetSpent | Outcome::WindowFull => Ok(StopReason::MaxTokens),
                Outcome::Interrupted => Ok(StopReason::Cancelled),
                Outcome::Failed => Err(failure(reason.as_deref().unwrap_or("the turn failed"))),
            },
            _ => return None,
        })
    }
}
