//! The two ends of a session that a frontend holds, wherever its agent runs.

use tokio::sync::mpsc;

use super::Host;
use super::open::find_session;
use crate::agent::{Emitter, Events, event_stream};
use crate::protocol::{Command, EventKind};
use crate::runtime::{Settings, link};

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
/// only event is a `session_end` that says why. Resuming a session that runs detached, or in a
/// workbench, attaches to it.
pub fn start(settings: Settings) -> Session {
    start_with(settings, Vec::new())
}

pub fn start_with(settings: Settings, first: Vec<Command>) -> Session {
    let agent = settings.agent().to_owned();
    session(&agent, first, |emitter, mut commands, sender| async move {
        let earlier = find_session(&settings).await?;
        let may_attach = !settings.is_detached && !settings.options.exclusive;
        match earlier.as_deref().filter(|_| may_attach).and_then(|id| link::connect(&settings, id))
        {
            Some(stream) => {
                link::relay(stream, settings.options.replay, None, &emitter, &mut commands).await;
                Ok(true)
            }
            None => Host::open(settings, earlier, emitter, commands, sender).await?.serve().await,
        }
    })
}

/// Runs `serve`, which says whether the session is in the history, and ends the stream after it.
pub fn session<F: Future<Output = anyhow::Result<bool>> + Send + 'static>(
    agent: &str,
    first: Vec<Command>,
    serve: impl FnOnce(
        Emitter,
        mpsc::UnboundedReceiver<Command>,
        mpsc::WeakUnboundedSender<Command>,
    ) -> F,
) -> Session {
    let (emitter, events) = event_stream(agent);
    let (sender, commands) = mpsc::unbounded_channel();
    let serving = Box::pin(serve(emitter.clone(), commands, sender.downgrade()));
    tokio::spawn(async move {
        let closing = CloseOnDrop(emitter);
        closing.0.emit(match serving.await {
            Ok(saved) => EventKind::SessionEnd { saved, error: None },
            Err(error) => EventKind::SessionEnd { saved: false, error: Some(format!("{error:#}")) },
        });
    });
    let commands = Commands(sender);
    first.into_iter().for_each(|command| commands.send(command));
    Session { commands, events }
}

/// A frontend must not wait for ever on an agent that panicked.
struct CloseOnDrop(Emitter);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}
