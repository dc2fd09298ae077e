//! Feishu's HTTP API and long connection. Frames are coded by hand, after the official SDK's schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::encoding::{decode_varint, encode_varint};
use serde_json::{Value, json};

use super::socket::{self, Line};
use super::{GROUP, PAUSE, SECRET, Sent, Shared, Written};
use crate::kit::{Request, Response, Server};

pub const APP: &str = "cli_standin";
const SERVICE: u64 = 33;

pub fn start(shared: Arc<Shared>) -> Server {
    let gateway = socket::serve(&shared, talk);
    Server::start(move |request| {
        let body = request.json();
        match request.path.as_str() {
            "/callback/ws/endpoint" if body["AppID"] == APP && body["AppSecret"] == SECRET => {
                let url = format!("{gateway}/ws/v2?device_id=1&service_id={SERVICE}");
                done(json!({"data": {"URL": url, "ClientConfig": pace(&shared)}}))
            }
            "/open-apis/auth/v3/tenant_access_token/internal" => {
                if body["app_id"] != APP || body["app_secret"] != SECRET {
                    return Response::json(
                        200,
                        &json!({"code": 10014, "msg": "app secret invalid"}),
                    );
                }
                let mut state = shared.state();
                (state.logins, state.is_logged_in) = (state.logins + 1, true);
                done(json!({"tenant_access_token": format!("t-{}", state.logins), "expire": 7200}))
            }
            _ => with_token(&shared, request),
        }
    })
}

fn pace(shared: &Shared) -> Value {
    let ping = if shared.state().has_quick_pulse { 1 } else { 120 };
    json!({"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 0, "PingInterval": ping})
}

fn done(mut body: Value) -> Response {
    body["code"] = 0.into();
    Response::json(200, &body)
}

fn failure(code: u32, text: &str) -> Response {
    Response::json(400, &json!({"code": code, "msg": text}))
}

fn with_token(shared: &Shared, request: &Request) -> Response {
    let token = Some(shared.state())
        .filter(|it| it.is_logged_in)
        .map(|it| format!("Bearer t-{}", it.logins));
    if token.is_none() || request.headers.get("authorization") != token.as_ref() {
        return failure(99_991_663, "Invalid access token for authorization");
    }
    let body = request.json();
    let path = request.path.trim_start_matches("/open-apis/").trim_start_matches("im/v1/");
    match Vec::from_iter(path.split('/'))[..] {
        ["bot", "v3", "info"] => {
            done(json!({"bot": {"app_name": "troop_bot", "open_id": "ou_bot"}}))
        }
        ["messages?receive_id_type=chat_id"] => {
            send(shared, body["receive_id"].as_str().unwrap()[3..].parse().unwrap(), request)
        }
        [query] if query.starts_with("messages?container_id_type=chat&") => history(shared, query),
        ["messages", id, "reply"] => {
            let chat = shared.state().written[id[3..].parse::<usize>().unwrap() - 1].chat;
            send(shared, chat, request)
        }
        ["messages", _, "reactions"] => {
            shared.state().typings += 1;
            done(json!({}))
        }
        ["messages", id, "resources", "img_1?type=image"] => shared.image(&id[3..]),
        _ => Response::bytes(404, "404 page not found"),
    }
}

fn send(shared: &Shared, chat: u64, request: &Request) -> Response {
    let body = request.json();
    let content: Value = serde_json::from_str(body["content"].as_str().unwrap()).unwrap();
    let is_rich = body["msg_type"] == "post";
    let holder = if is_rich { &content["zh_cn"]["content"][0][0] } else { &content };
    let text = holder["text"].as_str().unwrap().to_owned();
    if request.body.len() > if is_rich { 30_000 } else { 150_000 } {
        return failure(230_025, "The length of the message content reaches its limit");
    }
    if is_rich && text.contains("![") {
        return failure(230_001, "Your request contains an invalid request parameter");
    }
    let has_side_effects = text.to_lowercase().contains("<at user_id=\"all\"");
    let throttled = json!({"code": 99_991_400, "msg": "request trigger frequency limit"});
    let throttled =
        Response::json(429, &throttled).header("x-ogw-ratelimit-reset", PAUSE.as_secs());
    let sent = Sent { chat, text, has_side_effects, body: body.clone(), at: shared.tick() };
    let receipt = done(json!({"data": posted(&sent)}));
    shared.post(sent, body["uuid"].as_str(), receipt, throttled)
}

/// Markdown is read back as the text that it shows.
fn posted(it: &Sent) -> Value {
    let content =
        json!({"title": "", "content": [[{"tag": "text", "text": it.text.replace('*', "")}]]});
    json!({
        "message_id": format!("om_{}", it.at), "chat_id": format!("oc_{}", it.chat),
        "create_time": it.at.to_string(), "msg_type": "post", "body": {"content": content.to_string()},
        "sender": {"id": APP, "id_type": "app_id", "sender_type": "app"},
    })
}

fn listed(it: &Written) -> Value {
    let message = &event(it, 0)["event"]["message"];
    json!({
        "message_id": message["message_id"], "chat_id": message["chat_id"],
        "create_time": it.at.to_string(), "msg_type": message["message_type"],
        "body": {"content": message["content"]},
        "sender": {"id": format!("ou_{}", it.user), "id_type": "open_id", "sender_type": "user"},
    })
}

/// The app has not been granted the right to read all of a group's messages.
fn history(shared: &Shared, query: &str) -> Response {
    let number = |name: &str| -> i64 {
        let value = query.split('&').find_map(|pair| pair.strip_prefix(name));
        value.map_or(0, |it| it.parse().unwrap())
    };
    let (state, chat) = (shared.state(), number("container_id=oc_").cast_unsigned());
    if chat >= GROUP {
        return failure(230_027, "Lack of necessary permissions");
    }
    let written = state.written.iter().filter(|it| it.chat == chat).map(|it| (it.at, listed(it)));
    let sent = state.sent.iter().filter(|it| it.chat == chat).map(|it| (it.at, posted(it)));
    let all = BTreeMap::from_iter(written.chain(sent));
    let mut later = all.range((number("start_time=") * 1000).max(number("page_token="))..);
    let items = Vec::from_iter(later.by_ref().take(50).map(|(_, message)| message));
    let token = later.next().map(|(at, _)| at.to_string());
    done(json!({"data": {"items": items, "has_more": token.is_some(), "page_token": token}}))
}

/// Every second event comes in two frames, the later half first.
fn talk(line: &mut Line, _: &str) -> Option<()> {
    let shared = line.shared.clone();
    let mut delivered = shared.state().settled;
    shared.state().is_connected = true;
    loop {
        let heard = fields(&line.poll()?);
        let text = |it: &(u64, Vec<u8>)| String::from_utf8_lossy(&it.1).into_owned();
        let headers = heard.iter().filter(|(tag, _)| *tag == 5).map(|(_, it)| fields(it));
        let headers: BTreeMap<_, _> =
            headers.map(|pair| (text(&pair[0]), text(&pair[1]))).collect();
        if let Some(kind) = headers.get("type") {
            // These four are required, also when they are zero.
            assert!(
                heard.iter().map(|(tag, _)| *tag).take(4).eq(1..=4)
                    && text(&heard[2]) == SERVICE.to_string()
            );
            if kind == "ping" {
                line.send(frame(0, &[("type", "pong")], pace(&shared).to_string().as_bytes()))?;
            } else if heard.iter().any(|it| it.0 == 8 && text(it) == r#"{"code":200}"#) {
                shared.state().settled = headers["message_id"].parse().unwrap();
            }
        }
        let due = shared.state().written[delivered..].to_vec();
        for written in due {
            delivered += 1;
            let (event, id) = (event(&written, delivered).to_string(), delivered.to_string());
            let pieces: Vec<_> =
                event.as_bytes().chunks(event.len().div_ceil(2 - delivered % 2)).collect();
            for (seq, piece) in pieces.iter().enumerate().rev() {
                let [sum, seq] = [pieces.len(), seq].map(|it| it.to_string());
                let headers =
                    [("type", "event"), ("message_id", &id), ("sum", &sum), ("seq", &seq)];
                line.send(frame(1, &headers, piece))?;
            }
        }
    }
}

fn event(it: &Written, delivery: usize) -> Value {
    let text = format!("{}{}", if it.names_bot { "@_user_1 " } else { "" }, it.text);
    let lines = json!([[{"tag": "text", "text": text, "style": []}], [{"tag": "img", "image_key": "img_1"}]]);
    let (kind, content) = match it.image {
        Some(_) => ("post", json!({"title": "", "content": lines})),
        None => ("text", json!({"text": text})),
    };
    let mut message = json!({
        "message_id": format!("om_{}", it.id), "chat_id": format!("oc_{}", it.chat),
        "chat_type": if it.chat == GROUP { "group" } else { "p2p" },
        "message_type": kind, "content": content.to_string(),
    });
    if it.names_bot {
        message["mentions"] =
            json!([{"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "troop_bot"}]);
    }
    let sender =
        json!({"sender_id": {"open_id": format!("ou_{}", it.user)}, "sender_type": "user"});
    json!({
        "schema": "2.0", "event": {"sender": sender, "message": message},
        "header": {"event_id": delivery.to_string(), "event_type": "im.message.receive_v1"},
    })
}

fn frame(method: u64, headers: &[(&str, &str)], payload: &[u8]) -> Vec<u8> {
    let field = |tag: u64, bytes: &[u8]| {
        let mut coded = Vec::new();
        [tag << 3 | 2, bytes.len() as u64].into_iter().for_each(|it| encode_varint(it, &mut coded));
        [&coded, bytes].concat()
    };
    let mut frame = Vec::new();
    for number in [1 << 3, 0, 2 << 3, 0, 3 << 3, SERVICE, 4 << 3, method] {
        encode_varint(number, &mut frame);
    }
    for (key, value) in headers {
        frame.extend(field(5, &[field(1, key.as_bytes()), field(2, value.as_bytes())].concat()));
    }
    [frame, field(8, payload)].concat()
}

/// Each field's tag and bytes. A number is given in decimal digits.
fn fields(mut bytes: &[u8]) -> Vec<(u64, Vec<u8>)> {
    let mut fields = Vec::new();
    while let (Ok(key), Ok(number)) = (decode_varint(&mut bytes), decode_varint(&mut bytes)) {
        let value = match key & 7 {
            0 => number.to_string().into_bytes(),
            _ => bytes.split_off(..number as usize).unwrap().into(),
        };
        fields.push((key >> 3, value));
    }
    fields
}
