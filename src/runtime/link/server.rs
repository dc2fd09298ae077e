//! Lets other processes attach to a session.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{Hello, address, read, write};
use crate::agent::Emitter;
use crate::platform::floor::Floor;
use crate::platform::socket::{Listener, Stream};
use crate::platform::store::Store;
use crate::protocol::{Command, Level, surviving};
use crate::runtime::Settings;

/// How long a guest that has stopped reading can delay the session's end.
const FAREWELL: Duration = Duration::from_millis(500);

pub struct Server {
    shared: Arc<Shared>,
    accepting: AbortOnDropHandle<()>,
}

struct Shared {
    session: String,
    store: Store,
    emitter: Emitter,
    commands: mpsc::WeakUnboundedSender<Command>,
    /// Given if only a guest can make this the conversation on screen.
    floor: Option<Arc<Floor>>,
    guests: watch::Sender<usize>,
    visits: TaskTracker,
    closing: CancellationToken,
}

impl Server {
    /// The caller holds the session's lease.
    pub fn start(
        settings: &Settings,
        session: &str,
        emitter: &Emitter,
        commands: mpsc::WeakUnboundedSender<Command>,
        floor: &Arc<Floor>,
    ) -> io::Result<Self> {
        let mut listener = Listener::bind(&address(settings, session))?;
        let shared = Arc::new(Shared {
            session: session.into(),
            store: settings.store.clone(),
            emitter: emitter.clone(),
            commands,
            floor: (!settings.is_on_screen()).then(|| floor.clone()),
            guests: watch::Sender::default(),
            visits: TaskTracker::new(),
            closing: CancellationToken::new(),
        });
        let host = shared.clone();
        let accepting = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok(stream) => drop(host.visits.spawn(host.clone().receive(stream))),
                    // Such as too many open files, which may pass.
                    Err(_) => tokio::time::sleep(FAREWELL).await,
                }
            }
        });
        Ok(Self { shared, accepting: AbortOnDropHandle::new(accepting) })
    }

    /// Returns when nobody is attached.
    pub async fn deserted(&self) {
        let _ = self.shared.guests.subscribe().wait_for(|guests| *guests == 0).await;
    }

    /// Returns when nobody has been attached for this long.
    pub async fn deserted_for(&self, time: Duration) {
        let mut guests = self.shared.guests.subscribe();
        while guests.wait_for(|guests| *guests == 0).await.is_ok() {
            if tokio::time::timeout(time, guests.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Sends the guests what is left.
    pub async fn close(self) {
        self.accepting.abort();
        let _ = self.accepting.await;
        self.shared.closing.cancel();
        self.shared.visits.close();
        let _ = tokio::time::timeout(FAREWELL, self.shared.visits.wait()).await;
    }
}

impl Shared {
    async fn receive(self: Arc<Self>, stream: Stream) {
        let (from, to) = tokio::io::split(stream);
        let mut from = BufReader::new(from);
        let Some(hello) = read::<Hello>(&mut from).await else { return };
        self.count_guests(|guests| *guests += 1);
        let telling = async {
            let mut to = BufWriter::new(to);
            if self.tell(hello, &mut to).await.is_err() {
                // What the guest sent before it left is still to be read.
                self.closing.cancelled().await;
            }
        };
        let listening = async {
            while let Some(command) = read::<Command>(&mut from).await {
                if let Some(commands) = self.commands.upgrade() {
                    let _ = commands.send(command);
                }
            }
        };
        // In this order, so that no answer to a command comes before the guest has its queue.
        tokio::select! {
            biased;
            () = telling => {}
            () = listening => {}
        }
        self.count_guests(|guests| *guests -= 1);
    }

    fn count_guests(&self, change: impl FnOnce(&mut usize)) {
        self.guests.send_modify(change);
        self.floor.iter().for_each(|floor| floor.set_watched(*self.guests.borrow() > 0));
    }

    async fn tell(&self, hello: Hello, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (mut events, missed) = self.emitter.tap();
        let mut earlier = Vec::new();
        if hello.replay {
            earlier = self.store.events(&self.session).await.unwrap_or_else(|error| {
                self.emitter.notice(Level::Error, error.to_string());
                Vec::new()
            });
            earlier.retain(|event| event.seq <= missed.up_to);
            let last_saved = earlier.last().map_or(0, |event| event.seq);
            earlier.extend(missed.unsaved_after(last_saved));
        }
        for event in surviving(earlier).into_iter().chain(missed.standing) {
            write(to, &event).await?;
        }
        loop {
            while let Some(event) = events.ready() {
                write(to, &event).await?;
            }
            to.flush().await?;
            tokio::select! {
                biased;
                Some(event) = events.next() => write(to, &event).await?,
                () = self.closing.cancelled() => return Ok(()),
            }
        }
    }
}
