//! The gateway's port: `/health`, and `/ws`, which carries commands and events as JSON.

mod client;
mod keys;
mod sessions;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::handshake::machine::TryParse;
use tokio_tungstenite::tungstenite::handshake::server::{Request, create_response, write_response};
use tokio_tungstenite::tungstenite::http::{StatusCode, header};

use self::client::Visit;
use self::keys::Bearer;
pub use self::keys::Keys;
pub use self::sessions::tell_latest;
use super::hub::Hub;
use super::line::State;

const MAX_HEAD_BYTES: usize = 16 << 10;
const HEAD_TIME: Duration = Duration::from_secs(10);
/// Connections that have not said yet what they want. More wait in the system's queue.
const MOST_UNKNOWN: usize = 256;

struct Gate {
    hub: Arc<Hub>,
    keys: Keys,
    slots: Arc<Semaphore>,
}

/// An HTTP response with a JSON body, after which the connection is closed.
struct Reply(StatusCode, serde_json::Value);

fn refusal(status: StatusCode, error: impl ToString) -> Reply {
    Reply(status, json!({"error": error.to_string()}))
}

pub async fn accept(hub: Arc<Hub>, listener: TcpListener, keys: Keys) {
    let slots = Arc::new(Semaphore::new(hub.settings.config.serve.max_connections.get().into()));
    let (gate, unknown) =
        (Arc::new(Gate { hub, keys, slots }), Arc::new(Semaphore::new(MOST_UNKNOWN)));
    while let Ok(place) = unknown.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => drop(gate.hub.tasks.spawn(gate.clone().receive(stream, place))),
            // Such as too many open files, which may pass.
            Err(_) => sleep(Duration::from_millis(500)).await,
        }
    }
}

impl Gate {
    async fn receive(
        self: Arc<Self>,
        mut stream: TcpStream,
        place: OwnedSemaphorePermit,
    ) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let reading = timeout(HEAD_TIME, read_request(&mut stream));
        let Some(request) = self.hub.stopping.run_until_cancelled(reading).await else {
            return Ok(());
        };
        match request??.and_then(|request| self.admit(&request)) {
            Ok((handshake, visit, _slot)) => {
                stream.write_all(&handshake).await?;
                drop(place);
                client::serve(&self.hub, stream, visit).await;
            }
            Err(Reply(status, body)) => {
                let body = format!("{body}\n");
                let challenge = match status {
                    StatusCode::UNAUTHORIZED => "WWW-Authenticate: Bearer\r\n",
                    _ => "",
                };
                let response = format!(
                    "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\
                     {challenge}Connection: close\r\n\r\n{body}",
                    body.len()
                );
                stream.write_all(response.as_bytes()).await?;
                hang_up(&mut stream).await;
            }
        }
        Ok(())
    }

    /// Gives the handshake's response, or else the whole reply.
    fn admit(&self, request: &Request) -> Result<(Vec<u8>, Visit, OwnedSemaphorePermit), Reply> {
        let headers = request.headers();
        let origins = &self.hub.settings.config.serve.origins;
        if let Some(origin) = headers.get(header::ORIGIN)
            && !origins.iter().any(|allowed| {
                allowed
                    .trim()
                    .trim_end_matches('/')
                    .as_bytes()
                    .eq_ignore_ascii_case(origin.as_bytes())
            })
        {
            let advice =
                "web pages may not connect. Add this one's origin to `origins` under [serve]";
            return Err(refusal(StatusCode::FORBIDDEN, advice));
        }
        let url =
            reqwest::Url::parse(&format!("ws://troop/?{}", request.uri().query().unwrap_or("")));
        let mut query: BTreeMap<String, String> =
            url.iter().flat_map(|url| url.query_pairs().into_owned()).collect();
        let in_header = headers.get(header::AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
        });
        let bearer = in_header.or(query.remove("token")).and_then(|token| self.keys.bearer(&token));
        let tenant = match (request.uri().path(), bearer) {
            ("/health", bearer) => return Err(self.health(matches!(bearer, Some(Bearer::Owner)))),
            ("/ws", Some(Bearer::Owner)) => None,
            ("/ws", Some(Bearer::Tenant(name))) => Some(name),
            ("/ws", None) => {
                let advice = "the token is missing or wrong. `troop serve --token` prints it";
                return Err(refusal(StatusCode::UNAUTHORIZED, advice));
            }
            _ => return Err(refusal(StatusCode::NOT_FOUND, "the paths are /ws and /health")),
        };
        let bad = |error: &dyn std::fmt::Display| refusal(StatusCode::BAD_REQUEST, error);
        let after = query.remove("after").map(|text| text.parse::<u64>()).transpose();
        let after = after.map_err(|_| bad(&"`after` takes the seq of an event"))?;
        let visit = Visit { tenant, session: query.remove("session"), after };
        if let Some(name) = query.keys().next() {
            return Err(bad(&format!(
                "there is no parameter {name}, only token, session and after"
            )));
        }
        let mut handshake = Vec::new();
        create_response(request)
            .and_then(|response| write_response(&mut handshake, &response))
            .map_err(|error| bad(&error))?;
        let slot = self.slots.clone().try_acquire_owned().map_err(|_| {
            let advice = "too many connections. Close one, or raise max_connections under [serve]";
            refusal(StatusCode::SERVICE_UNAVAILABLE, advice)
        })?;
        Ok((handshake, visit, slot))
    }

    fn health(&self, is_for_owner: bool) -> Reply {
        let lines = self.hub.lines.iter();
        let channels: BTreeMap<_, _> = lines.map(|(name, line)| (name, line.state())).collect();
        let is_well = channels.values().all(|state| *state == State::Connected);
        let status = if is_well { "ok" } else { "degraded" };
        let most = usize::from(self.hub.settings.config.serve.max_connections.get());
        let body = match is_for_owner {
            false => json!({"status": status}),
            true => json!({
                "status": status,
                "version": env!("CARGO_PKG_VERSION"),
                "connections": most - self.slots.available_permits(),
                "channels": channels,
            }),
        };
        Reply(StatusCode::OK, body)
    }
}

async fn read_request(stream: &mut TcpStream) -> io::Result<Result<Request, Reply>> {
    let (mut head, mut chunk) = (Vec::new(), [0; 1024]);
    while head.len() < MAX_HEAD_BYTES {
        let room = chunk.len().min(MAX_HEAD_BYTES - head.len());
        match stream.read(&mut chunk[..room]).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => head.extend_from_slice(&chunk[..count]),
        }
        match Request::try_parse(&head) {
            Ok(None) => {}
            Ok(Some((_, request))) => return Ok(Ok(request)),
            Err(_) => return Ok(Err(refusal(StatusCode::BAD_REQUEST, "use GET and HTTP/1.1"))),
        }
    }
    Ok(Err(refusal(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the limit is 16 KiB")))
}

/// Closing with input unread would reset the connection, and the client could miss the reason.
async fn hang_up(stream: &mut TcpStream) {
    let _ = stream.shutdown().await;
    let _ = timeout(Duration::from_secs(2), tokio::io::copy(stream, &mut tokio::io::sink())).await;
}
