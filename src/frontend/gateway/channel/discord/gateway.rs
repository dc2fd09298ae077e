//! One connection to Discord's gateway. The session is kept on disk, so that the next connection,
//! also after a restart, resumes it and is sent what it has missed.

use std::time::Duration;

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::message::{Message, User};
use super::{Discord, VERSION, unknown_token};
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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Session {
    id: String,
    url: String,
    bot: String,
    /// The last event that has been dealt with.
    seq: u64,
}

#[derive(Deserialize)]
struct Payload {
    op: u8,
    #[serde(default)]
    d: Value,
    s: Option<u64>,
    t: Option<String>,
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
    socket: Socket,
    intake: &'a dyn Intake,
    session: Option<Session>,
    saved: Option<Session>,
}

pub async fn listen(discord: &Discord, intake: &dyn Intake) -> Result<(), ChannelError> {
    let saved = intake.cursor().await?.and_then(|it| serde_json::from_str::<Session>(&it).ok());
    let resumed = match &saved {
        Some(session) => connect(&session.url).await.ok(),
        None => None,
    };
    // While the network is down both ways fail, and the session is kept.
    let (socket, session) = match resumed {
        Some(socket) => (socket, saved.clone()),
        None => (connect(&entrance(discord).await?).await?, None),
    };
    let mut connection = Connection { socket, intake, session, saved };
    let outcome = connection.run(&discord.token).await;
    connection.save().await?;
    outcome
}

async fn entrance(discord: &Discord) -> Result<String, ChannelError> {
    let Entrance { url, session_start_limit: limit } =
        rest::parse(discord.call(Method::GET, "gateway/bot", Value::Null).await?)?;
    if limit.remaining <= SPARE_SESSIONS {
        return Err(rest::throttled(Some(limit.reset_after as f64 / 1000.0)));
    }
    Ok(url)
}

async fn connect(url: &str) -> Result<Socket, SocketError> {
    Socket::connect(&format!("{}/?v={VERSION}&encoding=json", url.trim_end_matches('/'))).await
}

fn parse(bytes: &[u8]) -> Result<Payload, ChannelError> {
    serde_json::from_slice(bytes).map_err(|_| rest::strange())
}

impl Connection<'_> {
    /// The socket is dropped with no close frame, which would end the session.
    async fn run(&mut self, token: &str) -> Result<(), ChannelError> {
        let hello = parse(&self.socket.receive_soon().await?)?;
        let period: u32 = rest::parse(hello.d["heartbeat_interval"].clone())?;
        let period = Duration::from_millis(period.into());
        self.socket.send_json(&self.greeting(token)).await?;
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
            let payload = parse(&received.map_err(|error| self.explain(error))?)?;
            match payload.op {
                DISPATCH => self.dispatch(payload).await?,
                HEARTBEAT => self.beat().await?,
                HEARTBEAT_ACK => is_answered = true,
                RECONNECT => return Ok(()),
                INVALID_SESSION if payload.d == true => return Ok(()),
                INVALID_SESSION => {
                    let refused = || ChannelError::Passing("Discord refuses a new session".into());
                    return self.session.take().map(drop).ok_or_else(refused);
                }
                _ => {}
            }
        }
    }

    fn greeting(&self, token: &str) -> Value {
        match &self.session {
            Some(Session { id, seq, .. }) => {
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
        let seq = self.session.as_ref().map(|session| session.seq);
        Ok(self.socket.send_json(&json!({"op": HEARTBEAT, "d": seq})).await?)
    }

    async fn dispatch(&mut self, Payload { d, s, t, .. }: Payload) -> Result<(), ChannelError> {
        match t.as_deref() {
            Some("READY") => {
                let Ready { session_id: id, resume_gateway_url: url, user } = rest::parse(d)?;
                self.session = Some(Session { id, url, bot: user.id, seq: s.unwrap_or_default() });
                self.save().await?;
                self.intake.connected();
            }
            Some("RESUMED") => self.intake.connected(),
            Some("MESSAGE_CREATE") => {
                let known = serde_json::from_value::<Message>(d).ok().zip(self.session.as_ref());
                if let Some(incoming) = known.and_then(|(it, session)| it.for_bot(&session.bot)) {
                    self.intake.accept(incoming).await?;
                }
            }
            _ => {}
        }
        if let Some((session, seq)) = self.session.as_mut().zip(s) {
            session.seq = seq;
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
                self.session = None;
                error.into()
            }
            _ => error.into(),
        }
    }

    async fn save(&mut self) -> Result<(), ChannelError> {
        if self.session != self.saved {
            self.intake.save_cursor(&json!(self.session).to_string()).await?;
            self.saved.clone_from(&self.session);
        }
        Ok(())
    }
}
