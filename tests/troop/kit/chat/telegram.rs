//! Telegram's Bot API.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{GROUP, PAUSE, SECRET, Sent, Shared, Written};
use crate::kit::server::Part;
use crate::kit::{Response, Server};

pub fn start(shared: Arc<Shared>) -> Server {
    Server::start(move |request| {
        if let Some(id) = request.path.strip_prefix(&format!("/file/bot{SECRET}/photos/")) {
            return shared.image(id);
        }
        let body = request.json();
        match request.path.strip_prefix(&format!("/bot{SECRET}/")) {
            None => failure(401, "Unauthorized", Value::Null),
            Some("getMe") => done(
                json!({"id": 7, "is_bot": true, "first_name": "Troop", "username": "troop_bot"}),
            ),
            Some("getUpdates") => updates(&shared, &body),
            Some("getFile") => {
                done(json!({"file_path": format!("photos/{}", body["file_id"].as_str().unwrap())}))
            }
            Some("sendChatAction") => {
                shared.state().typings += 1;
                done(true.into())
            }
            Some("sendMessage") => send(&shared, body),
            Some(_) => failure(404, "Not Found", Value::Null),
        }
    })
}

fn done(result: Value) -> Response {
    Response::json(200, &json!({"ok": true, "result": result}))
}

fn failure(code: u16, text: &str, parameters: Value) -> Response {
    let body =
        json!({"ok": false, "error_code": code, "description": text, "parameters": parameters});
    Response::json(code, &body)
}

/// Updates are numbered from 1, and an offset confirms those before it.
fn updates(shared: &Shared, poll: &Value) -> Response {
    let number = |name: &str| poll[name].as_u64().unwrap_or(0);
    let mut state = shared.state();
    state.settled = state.settled.max(number("offset").saturating_sub(1) as usize);
    state.is_connected = true;
    let (era, timeout) = (state.era, Duration::from_secs(number("timeout")));
    let (state, _) = shared
        .changed
        .wait_timeout_while(state, timeout, |it| {
            it.era == era && (it.is_withholding || it.settled == it.written.len())
        })
        .unwrap();
    if state.era != era {
        return Response::stream([Part::HangUp]);
    }
    let waiting = (1..).zip(&state.written).skip(state.settled);
    let waiting = waiting.take(if state.is_withholding { 0 } else { 100 });
    done(waiting.map(|(id, it)| json!({"update_id": id, "message": message(it)})).collect())
}

fn message(it: &Written) -> Value {
    let mut message = json!({
        "message_id": it.id, "date": 1_800_000_000,
        "from": {"id": it.user, "is_bot": false, "first_name": "Ann"},
        "chat": match it.chat {
            GROUP => json!({"id": -(GROUP as i64), "type": "supergroup"}),
            chat => json!({"id": chat, "type": "private"}),
        },
    });
    let text = format!("{}{}", if it.names_bot { "@troop_bot " } else { "" }, it.text);
    message[if it.image.is_some() { "caption" } else { "text" }] = text.into();
    if it.image.is_some() {
        message["photo"] = json!([
            {"file_id": "thumbnail", "width": 90, "height": 90},
            {"file_id": it.id.to_string(), "width": 800, "height": 800},
        ]);
    }
    message
}

fn send(shared: &Shared, body: Value) -> Response {
    let text = body["text"].as_str().unwrap().to_owned();
    let units = text.encode_utf16().count() as u64;
    let end =
        |entity: &Value| entity["offset"].as_u64().unwrap() + entity["length"].as_u64().unwrap();
    let has_bad_entity =
        body["entities"].as_array().into_iter().flatten().any(|it| end(it) > units);
    if text.trim().is_empty() || units > 4096 || has_bad_entity {
        return failure(
            400,
            "Bad Request: message is empty, too long or badly marked",
            Value::Null,
        );
    }
    let chat = body["chat_id"].as_i64().unwrap().unsigned_abs();
    let has_side_effects =
        text.contains("://") && body["link_preview_options"]["is_disabled"] != true;
    let throttled = failure(429, "Too Many Requests", json!({"retry_after": PAUSE.as_secs()}));
    let sent = Sent { chat, text, has_side_effects, body, at: shared.tick() };
    shared.post(sent, None, done(json!({})), throttled)
}
