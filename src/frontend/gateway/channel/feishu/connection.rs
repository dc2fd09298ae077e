//! One long connection. Feishu sends an event again unless it is acknowledged within three seconds.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use prost::Message;
use reqwest::Url;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::{Feishu, checked, event, for_good};
use crate::frontend::gateway::channel::{ChannelError, Intake, rest};
use crate::protocol::text::one_line;
use crate::provider::websocket::{Socket, SocketError};

const CONTROL: i32 = 0;
/// "System busy" and "internal error".
const PASSING_CODES: [i64; 2] = [1, 1_000_040_343];
const MAX_UNANSWERED_PINGS: u32 = 2;
const MAX_WAITING_BYTES: usize = 16 << 20;
/// An older mark only has more read again after an outage.
const MARK_EVERY: Duration = Duration::from_mins(5);

#[derive(Clone, PartialEq, Message)]
struct Frame {
    #[prost(uint64, required, tag = "1")]
    seq_id: u64,
    #[prost(uint64, required, tag = "2")]
    log_id: u64,
    #[prost(int32, required, tag = "3")]
    service: i32,
    #[prost(int32, required, tag = "4")]
    method: i32,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(string, optional, tag = "6")]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = "7")]
    payload_type: Option<String>,
    #[prost(bytes = "vec", tag = "8")]
    payload: Vec<u8>,
    #[prost(string, optional, tag = "9")]
    log_id_new: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(string, required, tag = "1")]
    key: String,
    #[prost(string, required, tag = "2")]
    value: String,
}

impl Frame {
    fn header(&self, key: &str) -> &str {
        self.headers.iter().find(|header| header.key == key).map_or("", |header| &header.value)
    }

    fn with_header(mut self, key: &str, value: impl ToString) -> Self {
        self.headers.push(Header { key: key.into(), value: value.to_string() });
        self
    }
}

#[derive(Deserialize)]
struct Endpoint {
    #[serde(rename = "URL")]
    url: String,
    #[serde(rename = "ClientConfig")]
    pace: Option<Pace>,
}

/// In seconds. Feishu sets it, and may change it with any pong.
#[derive(Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Pace {
    ping_interval: u16,
    /// The longest random wait before connecting again.
    reconnect_nonce: u16,
}

impl Default for Pace {
    fn default() -> Self {
        Self { ping_interval: 120, reconnect_nonce: 30 }
    }
}

/// The pieces of events that come in several frames, in any order.
#[derive(Default)]
struct Pieces {
    by_event: HashMap<String, BTreeMap<usize, Vec<u8>>>,
    bytes: usize,
}

impl Pieces {
    /// The whole event, once this frame completes it.
    fn join(&mut self, frame: &mut Frame) -> Option<Vec<u8>> {
        let payload = std::mem::take(&mut frame.payload);
        let Ok(count @ 2..) = frame.header("sum").parse::<usize>() else { return Some(payload) };
        let seq = frame.header("seq").parse().ok().filter(|seq| *seq < count)?;
        if self.by_event.is_empty() || self.bytes > MAX_WAITING_BYTES {
            *self = Self::default();
        }
        self.bytes += payload.len() + frame.encoded_len();
        let id = frame.header("message_id");
        let pieces = self.by_event.entry(id.into()).or_default();
        pieces.insert(seq, payload);
        if pieces.len() < count {
            return None;
        }
        Some(self.by_event.remove(id)?.into_values().flatten().collect())
    }
}

pub async fn listen(feishu: &Feishu, me: &str, intake: &dyn Intake) -> Result<(), ChannelError> {
    let Endpoint { url, pace } = endpoint(feishu).await?;
    let query = Url::parse(&url).map_err(|_| rest::strange())?;
    let service = query.query_pairs().find(|(name, _)| name == "service_id");
    let service = service.and_then(|(_, id)| id.parse().ok()).ok_or_else(rest::strange)?;
    let ping = Frame { service, method: CONTROL, ..Frame::default() }.with_header("type", "ping");
    let mut socket = Socket::connect(&url).await.map_err(explain)?;
    intake.connected();

    let (mut pace, mut pieces) = (pace.unwrap_or_default(), Pieces::default());
    let (mut next_ping, mut marked, mut unanswered) = (Instant::now(), Instant::now(), 0);
    loop {
        let received = tokio::select! {
            biased;
            received = socket.receive() => received,
            () = sleep_until(next_ping) => {
                if unanswered == MAX_UNANSWERED_PINGS {
                    return Err(ChannelError::Passing("Feishu has stopped answering".into()));
                }
                unanswered += 1;
                next_ping = Instant::now() + Duration::from_secs(pace.ping_interval.max(1).into());
                socket.send_binary(ping.encode_to_vec()).await?;
                continue;
            }
        };
        let Ok(bytes) = received else {
            let longest = Duration::from_secs(pace.reconnect_nonce.into());
            return Err(ChannelError::Throttled(rest::jitter(longest)));
        };
        unanswered = 0;
        let Ok(mut frame) = Frame::decode(bytes) else { continue };
        if frame.header("type") == "pong" {
            pace = serde_json::from_slice(&frame.payload).unwrap_or(pace);
        } else if frame.header("type") == "event"
            && let Some(payload) = pieces.join(&mut frame)
        {
            let started = Instant::now();
            intake.accept(payload, event::reader(me)).await?;
            frame.payload = json!({"code": 200}).to_string().into();
            let receipt = frame.with_header("biz_rt", started.elapsed().as_millis());
            socket.send_binary(receipt.encode_to_vec()).await?;
            if marked.elapsed() > MARK_EVERY {
                intake.save_cursor(&rest::a_while_ago().to_string()).await?;
                marked = Instant::now();
            }
        }
    }
}

async fn endpoint(feishu: &Feishu) -> Result<Endpoint, ChannelError> {
    let request = feishu.client.post(format!("{}/callback/ws/endpoint", feishu.url));
    let login = json!({"AppID": feishu.app_id, "AppSecret": feishu.secret});
    let reply = rest::exchange(request.json(&login)).await?;
    if reply.json()["code"].as_i64().is_some_and(|code| PASSING_CODES.contains(&code)) {
        return Err(ChannelError::Passing(format!("Feishu is busy: {}", reply.complaint("msg"))));
    }
    let advice = "Have the app receive its events through a persistent connection";
    rest::parse(checked(&reply).map_err(|error| for_good(error, advice))?["data"].take())
}

fn explain(error: SocketError) -> ChannelError {
    let SocketError::Refused(_, headers) = &error else { return error.into() };
    let said = |name: &str| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let cause = format!("Feishu refuses the connection: {}", one_line(said("handshake-msg"), 200));
    match said("handshake-status") {
        "" => error.into(),
        "403" => ChannelError::Fatal(format!("{cause}. Check that the app is enabled")),
        _ => ChannelError::Passing(cause),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::seeded;

    fn piece(seq: usize, count: usize, payload: &[u8]) -> Frame {
        let frame = Frame { payload: payload.into(), ..Frame::default() };
        let frame = frame.with_header("seq", seq).with_header("sum", count);
        Frame::decode(&frame.encode_to_vec()[..]).unwrap()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_event_is_the_same_however_it_is_cut_and_ordered(
            event in prop::collection::vec(any::<u8>(), 20..60),
            size in 1..20usize,
            order in Just(Vec::from_iter(0..60usize)).prop_shuffle(),
        ) {
            let (chunks, mut pieces) = (Vec::from_iter(event.chunks(size)), Pieces::default());
            prop_assert_eq!(pieces.join(&mut piece(chunks.len(), chunks.len(), b"stray")), None);
            let frames = order.iter().filter_map(|&seq| Some(piece(seq, chunks.len(), chunks.get(seq)?)));
            let joined = Vec::from_iter(frames.filter_map(|mut frame| pieces.join(&mut frame)));
            prop_assert_eq!(joined, [event.clone()]);
        }
    }
}
