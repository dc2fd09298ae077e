//! Hosts one agent: takes commands, runs turns, and ends the event stream.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::desk::{Busy, Desk};
use super::equipment::equip;
use super::{Events, LEAD, Resume, Settings, undo};
use crate::agent::{Agent, Emitter, Inbox, Journal, Shape, event_stream};
use crate::platform::dirs::create_private;
use crate::platform::random_id;
use crate::platform::store::{SessionKey, SessionLease};
use crate::protocol::{Command, EventKind, Level, Outcome};

const SESSION_ID_CHARS: usize = 10;

/// The two ends that a frontend holds.
pub struct Session {
    pub commands: Commands,
    pub events: Events,
}

/// Dropping every copy is the same as sending [`Command::Quit`].
#[derive(Clone)]
pub struct Commands(mpsc::UnboundedSender<Command>);

impl Commands {
    /// A session that has ended ignores it.
    pub fn send(&self, command: Command) {
        let _ = self.0.send(command);
    }
}

/// Starts a session on the current tokio runtime and returns at once. If it cannot start, its
/// only event is a `session_end` that says why.
pub fn start(settings: Settings) -> Session {
    let (emitter, events) = event_stream(LEAD);
    let (sender, commands) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let closing = CloseOnDrop(emitter);
        let end = match Host::open(settings, closing.0.clone(), commands).await {
            Ok(host) => EventKind::SessionEnd { saved: host.serve().await, error: None },
            Err(error) => EventKind::SessionEnd { saved: false, error: Some(format!("{error:#}")) },
        };
        closing.0.emit(end);
    });
    Session { commands: Commands(sender), events }
}

/// A frontend must not wait for ever on an agent that panicked.
struct CloseOnDrop(Emitter);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

struct Host {
    agent: Agent,
    desk: Desk,
    lease: Option<SessionLease>,
}

impl Host {
    async fn open(
        mut settings: Settings,
        emitter: Emitter,
        commands: mpsc::UnboundedReceiver<Command>,
    ) -> anyhow::Result<Self> {
        let (body, equipment) = equip(&settings, &emitter)?;
        let shape = settings.options.output_schema.clone().map(Shape::new).transpose();
        let shape =
            shape.map_err(|problem| anyhow!("the output schema is not valid: {problem}"))?;
        let earlier = find_session(&settings).await?;
        let lease = earlier.as_deref().map(|id| settings.store.lease(id)).transpose()?;
        let resumed = earlier.is_some();
        let session = earlier.unwrap_or_else(|| random_id(SESSION_ID_CHARS));
        let workspace = settings.workspace.clone();
        let key =
            SessionKey { id: session.clone(), workspace: workspace.clone(), agent: LEAD.into() };
        let mut journal = Journal::new(key, Some(settings.store.clone()), emitter.clone());
        equipment.memory.join(&session);
        if resumed {
            equipment.checkpoints.join(&session);
            journal.load(settings.options.replay).await?;
        }
        emitter.emit(EventKind::SessionStart { session, workspace, resumed });
        journal.close_crashed_turn();
        // A fallback served only for want of the first choice, which is tried again.
        if let Some((provider, model)) =
            journal.last_model().filter(|last| !settings.is_fallback(last.0))
        {
            let options = &mut settings.options;
            if options.provider.get_or_insert_with(|| provider.into()) == provider {
                options.model.get_or_insert_with(|| model.into());
            }
        }
        let inbox = Inbox::default();
        let desk = Desk {
            commands,
            later: VecDeque::new(),
            inbox: inbox.clone(),
            equipment,
            settings,
            emitter,
        };
        let (brain, limits) = (desk.brain(), desk.settings.limits());
        let agent = Agent { brain, body, journal, inbox, limits, shape: shape.map(Arc::new) };
        Ok(Self { agent, desk, lease })
    }

    /// Runs until told to quit. Says whether the session is in the history.
    async fn serve(mut self) -> bool {
        while let Some(command) = self.desk.next().await {
            match command {
                Command::Quit => break,
                Command::Prompt { text, images } => {
                    self.desk.inbox.push(text, images);
                    self.take_turn().await;
                }
                Command::WarmUp => self.warm_up().await,
                Command::SetModel { provider, model } => self.set_model(provider, model).await,
                Command::Undo(command) => {
                    let Desk { equipment, emitter, .. } = &self.desk;
                    undo::serve(command, &equipment.checkpoints, &mut self.agent.journal, emitter)
                        .await;
                }
                other => self.desk.handle(other).await,
            }
            while self.desk.inbox.has_errands() && !self.desk.is_quitting() {
                let cancel = CancellationToken::new();
                self.desk.attend(self.agent.run_errands(&cancel), &cancel, Busy::Errands).await;
            }
        }
        self.agent.finish().await
    }

    async fn take_turn(&mut self) {
        if self.lease.is_none() {
            // If the disk refuses these, saving the turn fails too and says why.
            self.lease = self.desk.settings.store.lease(self.agent.journal.session()).ok();
            let _ = create_private(&self.desk.settings.agent_dir());
        }
        let cancel = CancellationToken::new();
        let outcome = self.desk.attend(self.agent.turn(&cancel), &cancel, Busy::Turn).await;
        if let (Outcome::Done, Some((profile, model))) = (outcome, self.agent.journal.last_model())
        {
            // Forgetting the choice is not worth a message.
            let _ = self.desk.settings.remember_model(profile, model).await;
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
        self.agent.brain = desk.brain();
        self.agent.body.redactor = desk.settings.redactor();
        self.warm_up().await;
    }

    async fn warm_up(&mut self) {
        self.desk.report_sandbox().await;
        let cancel = CancellationToken::new();
        let work = cancel.run_until_cancelled(self.agent.warm_up());
        if let Some(Err(error)) = self.desk.attend(work, &cancel, Busy::WarmingUp).await
            && !self.desk.settings.needs_setup(&error)
        {
            self.desk.emitter.notice(Level::Error, error.to_string());
        }
    }
}

/// The id of the session to resume, if any.
async fn find_session(settings: &Settings) -> anyhow::Result<Option<String>> {
    let Settings { store, workspace, .. } = settings;
    let session = match &settings.options.resume {
        Resume::No => return Ok(None),
        Resume::Id(id) => store.session(id).await?,
        Resume::Latest => store.sessions(Some(workspace), 1).await?.pop().with_context(|| {
            format!(
                "there is no session in {} to continue. Leave out --continue",
                workspace.display()
            )
        })?,
    };
    ensure!(
        session.workspace == workspace.to_string_lossy(),
        "session {0} belongs to {1}. Resume it there: troop -C {2} --resume {0}",
        session.id,
        session.workspace,
        shlex::try_quote(&session.workspace).unwrap_or_default(),
    );
    Ok(Some(session.id))
}
