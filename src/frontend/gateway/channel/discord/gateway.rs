//! One connection to Discord's gateway. The session is kept on disk, so that the next connection,
//! also after a restart, resumes it and is sent what it has missed.

use std::time::Duration;

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::message::{self, User};
use super::{Discord, VERSION, history, unknown_token};
use crate::frontend::gateway::channel::{ChannelError, Intake, rest};
use crate::provider::websocket::{Socket, SocketError};

const DISPATCH: u8 = 0;
const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;
const RECONNECT: u8 = 7;
const INVALID_SESSION: u8 = 9;
const HEARTBEAT_ACK: u8 = 11;
/// Messages in servers and direct ones. Those that are for the bot need no privileged intent.
const INTENTS: u32 = (1 << 9) | (1 << 12);
/// Discord resets the token of a bot that uses up the day's sessions.
const SPARE_SESSIONS: u32 = 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Place {
    /// The session's, while there is one to resume.
    id: Option<String>,
    url: String,
    bot: String,
    /// The last event that has been dealt with.
    seq: u64,
    /// The messages up to this id have been dealt with.
    last: Option<u64>,
    /// What came after this message, between two sessions, has not been read yet.
    gap: Option<u64>,
}

#[derive(Deserialize)]
struct Payload {
    op: u8,
    /// Parsed by itself, so that one of an unknown shape holds up no other.
    d: Option<Box<RawValue>>,
    s: Option<u64>,
    t: Option<String>,
}

impl Payload {
    fn data(&self) -> &RawValue {
        self.d.as_deref().unwrap_or(RawValue::NULL)
    }
}

#[derive(Deserialize)]
struct Hello {
    heartbeat_interval: u32,
}

#[derive(Deserialize)]
struct Entrance {
    url: String,
    session_start_limit: StartLimit,
}

#[derive(Deserialize)]
struct StartLimit {
    remaining: u32,
    reset_after: u64,
}

#[derive(Deserialize)]
struct Ready {
    session_id: String,
    resume_gateway_url: String,
    user: User,
}

struct Connection<'a> {
    discord: &'a Discord,
    socket: Socket,
    intake: &'a dyn Intake,
    place: Place,
    saved: Place,
}

pub async fn listen(discord: &Discord, intake: &dyn Intake) -> Result<(), ChannelError> {
    let saved: Place = rest::decode(intake.cursor().await?.unwrap_or_default()).unwrap_or_default();
    let resumed = match &saved.id {
        Some(_) => connect(&saved.url).await.ok(),
        None => None,
    };
    // While the network is down both ways fail, and the session is kept.
    let (socket, id) = match resumed {
        Some(socket) => (socket, saved.id.clone()),
        None => (connect(&entrance(discord).await?).await?, None),
    };
    let place = Place { id, ..saved.clone() };
    let mut connection = Connection { discord, socket, intake, place, saved };
    let outcome = connection.run().await;
    connection.save().await?;
    outcome
}

async fn entrance(discord: &Discord) -> Result<String, ChannelError> {
    let Entrance { url, session_start_limit: limit } =
        rest::decode(discord.call(Method::GET, "gateway/bot", Value::Null).await?)?;
    if limit.remaining <= SPARE_SESSIONS {
        return Err(rest::throttled(Some(limit.reset_after as f64 / 1000.0)));
    }
    Ok(url)
}

async fn connect(url: &str) -> Result<Socket, SocketError> {
    Socket::connect(&format!("{}/?v={VERSION}&encoding=json", url.trim_end_matches('/'))).await
}

impl Connection<'_> {
    /// The socket is dropped with no close frame, which would end the session.
    async fn run(&mut self) -> Result<(), ChannelError> {
        let hello: Payload = rest::decode(self.socket.receive_soon().await?)?;
        let Hello { heartbeat_interval } = rest::decode(hello.data().get())?;
        let period = Duration::from_millis(heartbeat_interval.into());
        self.socket.send_json(&self.greeting()).await?;
        if self.place.id.is_some() {
            self.close_gap().await?;
        }
        let (mut next_beat, mut is_answered) = (Instant::now() + rest::jitter(period), true);
        loop {
            let received = tokio::select! {
                biased;
                received = self.socket.receive() => received,
                () = sleep_until(next_beat) => {
                    if !std::mem::take(&mut is_answered) {
                        return Err(ChannelError::Passing("Discord has stopped answering".into()));
                    }
                    next_beat = Instant::now() + period;
                    self.beat().await?;
                    continue;
                }
            };
            let payload: Payload = rest::decode(received.map_err(|error| self.explain(error))?)?;
            match payload.op {
                DISPATCH => self.dispatch(payload).await?,
                HEARTBEAT => self.beat().await?,
                HEARTBEAT_ACK => is_answered = true,
                RECONNECT => return Ok(()),
                INVALID_SESSION if payload.data().get() == "true" => return Ok(()),
                INVALID_SESSION => {
                    let refused = || ChannelError::Passing("Discord refuses a new session".into());
                    return self.place.id.take().map(drop).ok_or_else(refused);
                }
                _ => {}
            }
        }
    }

    fn greeting(&self) -> Value {
        let (token, seq) = (&self.discord.token, self.place.seq);
        match &self.place.id {
            Some(id) => {
                json!({"op": RESUME, "d": {"token": token, "session_id": id, "seq": seq}})
            }
            None => json!({"op": IDENTIFY, "d": {
                "token": token, "intents": INTENTS,
                "properties": {"os": std::env::consts::OS, "browser": "troop", "device": "troop"},
            }}),
        }
    }

    /// It tells Discord which events have arrived, so the disk must know that first.
    async fn beat(&mut self) -> Result<(), ChannelError> {
        self.save().await?;
        let seq = self.place.id.as_ref().map(|_| self.place.seq);
        Ok(self.socket.send_json(&json!({"op": HEARTBEAT, "d": seq})).await?)
    }

    async fn dispatch(&mut self, payload: Payload) -> Result<(), ChannelError> {
        let (place, data) = (&mut self.place, payload.data());
        match payload.t.as_deref() {
            Some("READY") => {
                let Ready { session_id, resume_gateway_url, user } = rest::decode(data.get())?;
                place.gap = place.gap.or(place.last).filter(|_| place.bot == user.id);
                place.last = place.last.max(Some(message::id_at(rest::a_while_ago())));
                (place.id, place.url, place.bot) = (Some(session_id), resume_gateway_url, user.id);
                place.seq = payload.s.unwrap_or_default();
                self.save().await?;
                self.close_gap().await?;
                self.intake.connected();
            }
            Some("RESUMED") => self.intake.connected(),
            Some("MESSAGE_CREATE") => {
                self.intake.accept(data.get().into(), message::reader(&place.bot, false)).await?;
                // Saving waits for a beat, as an older mark only has more read again.
                place.last = place.last.max(message::id(data.get().as_bytes()));
            }
            _ => {}
        }
        self.place.seq = payload.s.unwrap_or(self.place.seq);
        Ok(())
    }

    /// Comes before any event of the session, which keeps each chat in order.
    async fn close_gap(&mut self) -> Result<(), ChannelError> {
        if let Some(last) = self.place.gap {
            history::catch_up(self.discord, self.intake, &self.place.bot, last).await?;
            self.place.gap = None;
        }
        Ok(())
    }

    fn explain(&mut self, error: SocketError) -> ChannelError {
        match error {
            SocketError::Closed(4004, _) => unknown_token(),
            SocketError::Closed(4010..=4014, reason) => ChannelError::Fatal(format!(
                "Discord will not serve this bot ({reason}). Update troop, or use a bot that is in \
                 fewer than 2,500 servers"
            )),
            SocketError::Closed(4003 | 4007 | 4009, _) => {
                self.place.id = None;
                error.into()
            }
            _ => error.into(),
        }
    }

    async fn save(&mut self) -> Result<(), ChannelError> {
        if self.place != self.saved {
            self.intake.save_cursor(&json!(self.place).to_string()).await?;
            self.saved.clone_from(&self.place);
        }
        Ok(())
    }
}
