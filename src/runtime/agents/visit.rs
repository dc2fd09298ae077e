//! Stepping into another agent's session.

use anyhow::Context;
use tokio::sync::mpsc;

use crate::agent::Emitter;
use crate::protocol::{Act, Command, EventKind, Level, surviving};
use crate::runtime::{Session, Settings, host, link};

/// Attaches to an agent or a worker of the network: first its stored events, then live ones.
/// A prompt revives an avatar that is suspended. Quitting only leaves it.
pub fn visit(settings: &Settings, agent: &str) -> Session {
    let (settings, name) = (settings.clone(), agent.to_owned());
    host::session(agent, Vec::new(), |emitter, mut commands, _| async move {
        follow(&settings, &name, &emitter, &mut commands).await.map(|()| true)
    })
}

async fn follow(
    settings: &Settings,
    name: &str,
    emitter: &Emitter,
    commands: &mut mpsc::UnboundedReceiver<Command>,
) -> anyhow::Result<()> {
    let session = session_of(settings, name)?;
    if let Some(stream) = link::connect(settings, &session) {
        link::relay(stream, true, None, emitter, commands).await;
        return Ok(());
    }
    surviving(settings.store.events(&session).await?).into_iter().for_each(|it| emitter.send(it));
    let workspace = settings.workspace.clone();
    emitter.emit(EventKind::SessionStart { session: session.clone(), workspace, resumed: true });
    while let Some(command) = commands.recv().await.filter(|it| *it != Command::Quit) {
        let (Command::Prompt { text, .. } | Command::FollowUp { text }) = &command else {
            continue;
        };
        let revived = super::act(settings, name, Act::Revive).await;
        match revived
            .and_then(|_| link::connect(settings, &session).context("it has stopped again"))
        {
            Ok(stream) => {
                emitter.emit(EventKind::Rewound { to: 0 });
                link::relay(stream, true, Some(command), emitter, commands).await;
                break;
            }
            Err(error) => {
                emitter.notice(Level::Error, format!("{error:#}"));
                emitter.emit(EventKind::Returned { text: text.clone() });
            }
        }
    }
    Ok(())
}

fn session_of(settings: &Settings, name: &str) -> anyhow::Result<String> {
    let network = settings.network();
    let status = network.status(&network.find(name.split('/').next().unwrap_or(name))?);
    let worker = status.workers.into_iter().find(|worker| worker.name == name);
    let session = if name.contains('/') { worker.map(|it| it.session) } else { status.session };
    session
        .filter(|it| !it.is_empty())
        .with_context(|| format!("{name} has no session of troop's to show. Write to it by mail"))
}
