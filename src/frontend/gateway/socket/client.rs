//! One WebSocket: commands in, events out, and the limits on both.

use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{hang_up, sessions};
use crate::frontend::gateway::hub::Hub;
use crate::protocol::text::one_line;
use crate::protocol::{Command, Event, EventKind, Level, ScheduleCommand};
use crate::runtime::{Commands, Events, Session};

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 8 << 10;
/// A client may send `BURST` messages at once, and then one in each `PACE`.
const PACE: Duration = Duration::from_millis(50);
const BURST: u32 = 100;
const WRITE_TIME: Duration = Duration::from_secs(60);
/// Keeps proxies from closing a quiet connection, and finds one whose other end is gone.
const PING_AFTER: Duration = Duration::from_secs(30);

type Socket = WebSocketStream<TcpStream>;
type Sink = SplitSink<Socket, Message>;
type Ending = (CloseCode, &'static str);

/// What a client asked for in its request.
pub struct Visit {
    pub tenant: Option<String>,
    pub session: Option<String>,
    pub after: Option<u64>,
}

#[derive(Serialize)]
struct Frame<'a> {
    #[serde(flatten)]
    event: &'a Event,
    /// Its `seq` can be given as `after`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stored: bool,
}

pub async fn serve(hub: &Hub, stream: TcpStream, visit: Visit) {
    let config = WebSocketConfig::default()
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(BUFFER_BYTES)
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES));
    let (mut sink, mut source) =
        Socket::from_raw_socket(stream, Role::Server, Some(config)).await.split();
    let ending =
        hub.stopping.run_until_cancelled(converse(hub, visit, &mut sink, &mut source)).await;
    let (code, reason) = ending.unwrap_or((CloseCode::Away, "troop is stopping"));
    let Ok(mut socket) = sink.reunite(source) else { return };
    let farewell = async {
        // If the client closed first this fails, and the reply to that waits for the flush.
        let _ = socket.close(Some(CloseFrame { code, reason: reason.into() })).await;
        socket.flush().await
    };
    let _ = timeout(Duration::from_secs(2), farewell).await;
    hang_up(socket.get_mut()).await;
}

async fn converse(
    hub: &Hub,
    visit: Visit,
    sink: &mut Sink,
    source: &mut SplitStream<Socket>,
) -> Ending {
    let is_tenant = visit.tenant.is_some();
    let joining =
        async { sessions::join(hub, hub.settings_of(visit.tenant).await?, visit.session).await };
    let (Session { commands, events }, past) = match joining.await {
        Ok(joined) => joined,
        Err(error) => {
            let end = EventKind::SessionEnd { saved: false, error: Some(format!("{error:#}")) };
            let _ = write(sink, &own_event(end)).await;
            return (CloseCode::Policy, "the session cannot be opened");
        }
    };
    let (complain, complaints) = mpsc::channel(1);
    tokio::select! {
        biased;
        ending = listen(source, &commands, is_tenant, complain) => ending,
        ending = tell(sink, missed(past, visit.after), events, complaints) => ending.unwrap_or_else(|it| it),
    }
}

/// What follows event `after`. If that one is not in the history any more, the client starts over.
fn missed(mut past: Vec<Event>, after: Option<u64>) -> Vec<Event> {
    let Some(after) = after.filter(|after| *after > 0) else { return past };
    match past.iter().position(|event| event.seq == after && event.kind.is_stored()) {
        Some(last_seen) => drop(past.drain(..=last_seen)),
        None => past.insert(0, own_event(EventKind::Rewound { to: 0 })),
    }
    past
}

async fn tell(
    sink: &mut Sink,
    past: Vec<Event>,
    mut events: Events,
    mut complaints: mpsc::Receiver<String>,
) -> Result<Ending, Ending> {
    for event in past {
        write(sink, &event).await?;
    }
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            Some(text) = complaints.recv() => Some(own_event(EventKind::Notice { level: Level::Error, text })),
            () = sleep(PING_AFTER) => {
                send(sink, Message::Ping(Default::default())).await?;
                continue;
            }
        };
        if let Some(event) = &event {
            write(sink, event).await?;
        }
        if event.is_none_or(|event| matches!(event.kind, EventKind::SessionEnd { .. })) {
            return Ok((CloseCode::Normal, ""));
        }
    }
}

async fn listen(
    source: &mut SplitStream<Socket>,
    commands: &Commands,
    is_tenant: bool,
    complain: mpsc::Sender<String>,
) -> Ending {
    let mut paid_up_at = Instant::now();
    while let Some(message) = source.next().await {
        paid_up_at = paid_up_at.max(Instant::now()) + PACE;
        let text = match message {
            _ if paid_up_at > Instant::now() + PACE * BURST => {
                return (CloseCode::Policy, "too many messages; the limit is 20 a second");
            }
            Ok(Message::Text(text)) => text,
            Ok(Message::Binary(_)) => return (CloseCode::Unsupported, "send JSON in text frames"),
            Ok(Message::Close(_)) => break,
            Ok(_) => continue,
            Err(Error::Capacity(_)) => return (CloseCode::Size, "a message has at most 16 MiB"),
            Err(Error::Utf8(_)) => return (CloseCode::Invalid, "text must be UTF-8"),
            Err(_) => return (CloseCode::Protocol, ""),
        };
        let complaint = match serde_json::from_str::<Command>(&text) {
            Ok(command) if !is_tenant || is_for_tenants(&command) => {
                commands.send(command);
                continue;
            }
            Ok(_) => "that command needs the owner's token".to_owned(),
            Err(error) if error.is_data() => {
                format!("{} is no command. Check its type and its fields", one_line(&text, 100))
            }
            Err(error) => format!("that is not JSON: {error}"),
        };
        let _ = complain.send(complaint).await;
    }
    (CloseCode::Normal, "")
}

/// A list of what is allowed, so that a new command is the owner's until somebody decides.
fn is_for_tenants(command: &Command) -> bool {
    match command {
        Command::Schedule(command) => !matches!(command, ScheduleCommand::FireJobs { .. }),
        command => matches!(
            command,
            Command::Prompt { .. }
                | Command::FollowUp { .. }
                | Command::Shell { .. }
                | Command::Aside { .. }
                | Command::Interrupt
                | Command::Molt
                | Command::ShowContext
                | Command::Goal(_)
                | Command::Quit
        ),
    }
}

/// An event of the gateway's, which no session has numbered.
fn own_event(kind: EventKind) -> Event {
    Event { kind, seq: 0, agent: "".into(), at: jiff::Timestamp::now().as_millisecond() }
}

async fn write(sink: &mut Sink, event: &Event) -> Result<(), Ending> {
    let json = serde_json::to_string(&Frame { event, stored: event.kind.is_stored() });
    send(sink, Message::text(json.map_err(|_| (CloseCode::Error, "an event is not JSON"))?)).await
}

async fn send(sink: &mut Sink, message: Message) -> Result<(), Ending> {
    let sent = timeout(WRITE_TIME, sink.send(message)).await.ok().and_then(Result::ok);
    sent.ok_or((CloseCode::Policy, "the client does not read"))
}
