//! Discord's HTTP API and gateway. Unlike Discord, it keeps what is written while there is no session.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use super::socket::{self, Line};
use super::{GROUP, PAUSE, SECRET, Sent, Shared, State, Written};
use crate::kit::{Response, Server};

/// Members, presences and message content.
const PRIVILEGED_INTENTS: u64 = (1 << 1) | (1 << 8) | (1 << 15);

fn bot() -> Value {
    json!({"id": "7", "username": "troop_bot", "bot": true})
}

pub fn start(shared: Arc<Shared>) -> Server {
    let gateway = socket::serve(&shared, talk);
    Server::start(move |request| {
        let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
        if let Some(id) = request.path.strip_prefix("/attachments/") {
            assert_eq!(header("authorization"), "", "the token went to the file host");
            return shared.image(id);
        }
        if !header("user-agent").starts_with("DiscordBot (") {
            return Response::bytes(403, "blocked");
        }
        if header("authorization") != format!("Bot {SECRET}") {
            return Response::json(401, &json!({"message": "401: Unauthorized", "code": 0}));
        }
        shared.state().file_host = header("host").into();
        match Vec::from_iter(request.path.trim_start_matches("/api/v10/").split('/'))[..] {
            ["users", "@me"] => Response::json(200, &bot()),
            ["gateway", "bot"] => {
                let limit = json!({"total": 1000, "remaining": 999, "reset_after": 14_400_000});
                Response::json(200, &json!({"url": gateway, "session_start_limit": limit}))
            }
            ["channels", _, "typing"] => {
                shared.state().typings += 1;
                Response::bytes(204, "").header("content-length", 0)
            }
            ["channels", chat, "messages"] => send(&shared, chat.parse().unwrap(), &request.json()),
            ["channels", chat, query] if query.starts_with("messages?after=") => {
                let after = query.split(['=', '&']).nth(1).unwrap().parse().unwrap();
                Response::json(200, &history(&shared.state(), chat.parse().unwrap(), after))
            }
            ["users", "@me", "channels"] => {
                let user = request.json()["recipient_id"].as_str().unwrap().parse().unwrap();
                Response::json(200, &channel(&shared.state(), user))
            }
            ["users", "@me", "guilds?after=0&limit=200"] => {
                Response::json(200, &json!([{"id": "5"}]))
            }
            ["guilds", "5", "channels"] => Response::json(200, &groups(&shared.state(), 0).into()),
            ["guilds", "5", "threads", "active"] => {
                Response::json(200, &json!({"threads": groups(&shared.state(), 1)}))
            }
            ["channels", chat, ref own @ .., "threads", "archived", query] => {
                let threads = groups(&shared.state(), if own.is_empty() { 2 } else { 3 });
                let threads = threads.into_iter().filter(|_| chat == GROUP.to_string());
                Response::json(200, &archived(threads.collect(), query))
            }
            _ => Response::json(404, &json!({"message": "404: Not Found", "code": 0})),
        }
    })
}

fn snowflake(at: i64) -> u64 {
    (at - 1_420_070_400_000).cast_unsigned() << 22
}

fn channel(state: &State, chat: u64) -> Value {
    let last = state.written.iter().rfind(|it| it.chat == chat);
    let archived = last.map(|it| jiff::Timestamp::from_millisecond(it.at).unwrap().to_string());
    json!({
        "id": chat.to_string(), "type": 0, "thread_metadata": {"archive_timestamp": archived},
        "last_message_id": last.map(|it| snowflake(it.at).to_string()),
    })
}

/// Groups are by turns channels, open threads, archived ones, and archived private ones.
fn groups(state: &State, kind: u64) -> Vec<Value> {
    let chats = BTreeSet::from_iter(state.written.iter().map(|it| it.chat));
    let chats = chats.range(GROUP..).filter(|chat| (*chat - GROUP) % 4 == kind);
    chats.map(|chat| channel(state, *chat)).collect()
}

/// A page of ten. The threads were archived in the order of their ids.
fn archived(threads: Vec<Value>, query: &str) -> Value {
    let key =
        if query.starts_with("public") { "/thread_metadata/archive_timestamp" } else { "/id" };
    let before = query.split_once("&before=").map(|(_, before)| before);
    let left = threads.iter().take_while(|it| it.pointer(key).unwrap().as_str() != before);
    let left = Vec::from_iter(left);
    json!({"threads": Vec::from_iter(left.iter().rev().take(10)), "has_more": left.len() > 10})
}

/// The 100 messages that follow `after`, newest first, and with no word of their server.
fn history(state: &State, chat: u64, after: u64) -> Value {
    let is_meant = |of: u64, at: i64| of == chat && snowflake(at) > after;
    let written = state.written.iter().filter(|it| is_meant(it.chat, it.at)).take(100);
    let written = written.map(|it| (it.at, created(it, &state.file_host)["d"].take()));
    let sent = state.sent.iter().filter(|it| is_meant(it.chat, it.at));
    let later = BTreeMap::from_iter(written.chain(sent.map(|it| (it.at, posted(it)))));
    let mut page = Vec::from_iter(later.into_values().take(100).rev());
    page.iter_mut().for_each(|it| drop(it.as_object_mut().unwrap().remove("guild_id")));
    page.into()
}

fn posted(it: &Sent) -> Value {
    json!({
        "id": snowflake(it.at).to_string(), "channel_id": it.chat.to_string(), "type": 0,
        "author": bot(), "content": it.text.trim(), "mentions": [], "attachments": [],
    })
}

fn send(shared: &Shared, chat: u64, body: &Value) -> Response {
    let (text, nonce) = (body["content"].as_str().unwrap().to_owned(), body["nonce"].as_str());
    if text.trim().is_empty()
        || text.chars().count() > 2000
        || nonce.is_some_and(|it| it.len() > 25)
    {
        return Response::json(400, &json!({"message": "Invalid Form Body", "code": 50035}));
    }
    let allowed = &body["allowed_mentions"];
    let may_ping = allowed.is_null() || allowed["parse"].to_string().contains("everyone");
    let may_embed = body["flags"].as_u64().unwrap_or(0) & 4 == 0;
    let has_side_effects =
        may_ping && text.contains("@everyone") || may_embed && text.contains("://");
    let throttled =
        json!({"message": "slow down", "retry_after": PAUSE.as_secs_f64(), "global": false});
    let sent = Sent { chat, text, has_side_effects, body: body.clone(), at: shared.tick() };
    let done = Response::json(200, &posted(&sent));
    shared.post(
        sent,
        nonce.filter(|_| body["enforce_nonce"] == true),
        done,
        Response::json(429, &throttled),
    )
}

fn talk(line: &mut Line, url: &str) -> Option<()> {
    let shared = line.shared.clone();
    let interval = if shared.state().has_quick_pulse { 1000 } else { 41_250 };
    line.send(json!({"op": 10, "d": {"heartbeat_interval": interval}}).to_string())?;
    // How many of the session's events the client has.
    let mut delivered = None;
    loop {
        let heard: Value = serde_json::from_slice(&line.poll()?).unwrap_or_default();
        let (mut state, data) = (shared.state(), &heard["d"]);
        let close =
            |code: u16| Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }));
        match heard["op"].as_u64() {
            Some(1) => line.send(json!({"op": 11}).to_string())?,
            Some(2 | 6) if data["token"] != SECRET => return line.send(close(4004)),
            Some(2) if data["intents"].as_u64()? & PRIVILEGED_INTENTS != 0 => {
                return line.send(close(4014));
            }
            Some(2) => {
                state.logins += 1;
                let session = state.logins.to_string();
                let ready =
                    json!({"session_id": session, "resume_gateway_url": url, "user": bot()});
                state.events = vec![json!({"t": "READY", "d": ready})];
                (state.is_logged_in, state.is_connected, delivered) = (true, true, Some(0));
            }
            Some(6) if state.is_logged_in && data["session_id"] == *state.logins.to_string() => {
                state.events.push(json!({"t": "RESUMED", "d": null}));
                (state.is_connected, delivered) = (true, Some(data["seq"].as_u64()? as usize));
            }
            Some(6) => line.send(json!({"op": 9, "d": false}).to_string())?,
            _ => {}
        }
        let Some(delivered) = &mut delivered else { continue };
        let fresh = state.written[state.settled..].iter().map(|it| created(it, &state.file_host));
        let fresh: Vec<_> = fresh.collect();
        state.settled += fresh.len();
        state.events.extend(fresh);
        let due = state.events[*delivered..].to_vec();
        drop(state);
        for event in due {
            *delivered += 1;
            line.send(
                json!({"op": 0, "s": *delivered, "t": event["t"], "d": event["d"]}).to_string(),
            )?;
        }
    }
}

fn created(it: &Written, host: &str) -> Value {
    let url = format!("http://{host}/attachments/{}", it.id);
    let files = it.image.iter().map(|_| json!({"filename": "photo.png", "url": url}));
    let mut message = json!({
        "id": snowflake(it.at).to_string(), "channel_id": it.chat.to_string(), "type": 0,
        "author": {"id": it.user.to_string(), "username": "ann", "global_name": null},
        "content": format!("{}{}", if it.names_bot { "<@7> " } else { "" }, it.text),
        "mentions": Vec::from_iter(it.names_bot.then(bot)), "attachments": Vec::from_iter(files),
    });
    if it.chat >= GROUP {
        message["guild_id"] = "5".into();
    }
    json!({"t": "MESSAGE_CREATE", "d": message})
}
