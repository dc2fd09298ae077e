//! One scripted model behind the three APIs that the agents speak.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::agents::Agent;
use crate::kit::model::{MODEL, describe};
use crate::kit::server::Part;
use crate::kit::{Request, Response, Server};

pub enum Reply {
    Shell(String),
    /// With a pause before each piece.
    Text(Vec<String>, Duration),
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::Text(vec![text.into()], Duration::ZERO)
    }
}

#[derive(Default)]
struct Script {
    /// Encoded in advance, so that the agent alone is timed.
    replies: Vec<Response>,
    arrivals: Vec<Instant>,
}

pub struct Model {
    pub server: Server,
    agent: Agent,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start(agent: Agent) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let scripted = script.clone();
        let server = Server::start(move |request| {
            if is_step(request) {
                let mut script = scripted.lock().unwrap();
                script.arrivals.push(Instant::now());
                script.replies.pop().unwrap_or_else(|| Response::bytes(400, "the script ran out"))
            } else if request.method == "POST" && request.path != "/api/show" {
                encode(agent, 0, Reply::text("A title"))
            } else if request.path.ends_with("/models") {
                Response::json(200, &json!({"object": "list", "data": [{"id": MODEL}]}))
            } else {
                describe(request)
            }
        });
        Self { server, agent, script }
    }

    pub fn say(&self, replies: Vec<Reply>) {
        let replies = replies.into_iter().enumerate().rev();
        let replies = replies.map(|(number, reply)| encode(self.agent, number, reply)).collect();
        *self.script.lock().unwrap() = Script { replies, arrivals: Vec::new() };
    }

    /// When each step's request came, since the script was set.
    pub fn arrivals(&self) -> Vec<Instant> {
        self.script.lock().unwrap().arrivals.clone()
    }

    pub fn last_step(&self) -> Request {
        self.server.requests().into_iter().rfind(is_step).unwrap()
    }
}

/// Not a request for a title, and not a warm-up.
fn is_step(request: &Request) -> bool {
    let has = |part: &str| memchr::memmem::find(&request.body, part.as_bytes()).is_some();
    has("\"tools\":[{") && !has("\"num_predict\":1,") && !has("\"num_predict\":1}")
}

fn encode(agent: Agent, number: usize, reply: Reply) -> Response {
    let id = format!("call_{number}");
    let (pieces, pause, call) = match reply {
        Reply::Text(pieces, pause) => (pieces, pause, None),
        Reply::Shell(command) => {
            let call = match agent {
                Agent::Troop => ("shell", json!({"command": command})),
                Agent::Codex => ("exec_command", json!({"cmd": command})),
                Agent::Opencode => ("bash", json!({"command": command, "description": "a step"})),
                Agent::Zerostack | Agent::Pi => ("bash", json!({"command": command})),
            };
            (Vec::new(), Duration::ZERO, Some(call))
        }
    };
    let (frames, media) = match agent {
        Agent::Troop | Agent::Zerostack => (ollama(&id, pieces, call), "application/x-ndjson"),
        Agent::Pi | Agent::Opencode => (chat(&id, pieces, call), "text/event-stream"),
        Agent::Codex => (responses(&id, pieces, call), "text/event-stream"),
    };
    let parts: Vec<_> = match pause.is_zero() {
        true => frames.chunks(256).map(|batch| Part::Bytes(batch.concat().into())).collect(),
        false => {
            frames.into_iter().flat_map(|it| [Part::Pause(pause), Part::Bytes(it.into())]).collect()
        }
    };
    Response::stream(parts).header("content-type", media)
}

type Call = Option<(&'static str, Value)>;

fn ollama(id: &str, pieces: Vec<String>, call: Call) -> Vec<String> {
    let frame = |content: &str, calls: Vec<Value>, done: bool| {
        let mut frame = json!({
            "model": MODEL, "created_at": "2026-01-01T00:00:00Z", "done": done,
            "message": {"role": "assistant", "content": content, "tool_calls": calls},
        });
        if done {
            (frame["done_reason"], frame["prompt_eval_count"], frame["eval_count"]) =
                ("stop".into(), 100.into(), 10.into());
        }
        format!("{frame}\n")
    };
    let call = call.map(|(name, arguments)| {
        frame(
            "",
            vec![json!({"id": id, "function": {"name": name, "arguments": arguments}})],
            false,
        )
    });
    let text = pieces.iter().map(|piece| frame(piece, Vec::new(), false));
    text.chain(call).chain([frame("", Vec::new(), true)]).collect()
}

fn chat(id: &str, pieces: Vec<String>, call: Call) -> Vec<String> {
    let frame = |delta: Value, finish: Option<&str>| {
        let choices = [json!({"index": 0, "delta": delta, "finish_reason": finish})];
        format!("data: {}\n\n", json!({"id": id, "model": MODEL, "created": 1, "choices": choices}))
    };
    let last = frame(json!({}), Some(if call.is_some() { "tool_calls" } else { "stop" }));
    let call = call.map(|(name, arguments)| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        frame(json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}), None)
    });
    let text = pieces.iter().map(|piece| frame(json!({"content": piece}), None));
    text.chain(call).chain([last, "data: [DONE]\n\n".into()]).collect()
}

fn responses(id: &str, pieces: Vec<String>, call: Call) -> Vec<String> {
    let event = |kind: &str, mut fields: Value| {
        fields["type"] = format!("response.{kind}").into();
        format!("event: response.{kind}\ndata: {fields}\n\n")
    };
    let item = |text: String| match &call {
        Some((name, arguments)) => json!({
            "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string(),
        }),
        None => json!({
            "type": "message", "id": id, "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        }),
    };
    let response = json!({"response": {"id": id}});
    let mut frames = vec![
        event("created", response.clone()),
        event("output_item.added", json!({"item": item(String::new())})),
    ];
    frames.extend(pieces.iter().map(|piece| event("output_text.delta", json!({"delta": piece}))));
    frames.push(event("output_item.done", json!({"item": item(pieces.concat())})));
    frames.push(event("completed", response));
    frames
}
