//! A scripted Ollama.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::server::{Gate, Part};
use super::{Request, Response, Server};

/// A large model with native tools and a window of 32,768 tokens.
pub const MODEL: &str = "scripted";
/// A 1.7B model with native tools and a window of 8,192 tokens.
pub const SMALL_MODEL: &str = "small";
/// The same without tool support.
pub const PLAIN_MODEL: &str = "plain";
/// A large model that also sees images.
pub const VISION_MODEL: &str = "seeing";

/// Name, parameters, trained window and capabilities.
const CATALOG: [(&str, u64, u32, &[&str]); 4] = [
    (PLAIN_MODEL, 1_700_000_000, 8192, &["completion"]),
    (MODEL, 30_000_000_000, 262_144, &["completion", "tools", "thinking"]),
    (SMALL_MODEL, 1_700_000_000, 8192, &["completion", "tools"]),
    (VISION_MODEL, 8_000_000_000, 32_768, &["completion", "tools", "vision"]),
];

/// One reply, built piece by piece: `Say::text("Looking.").and_call("read", json!({..}))`.
#[derive(Debug, Clone)]
pub struct Say {
    response: Response,
    last_frame: Option<Value>,
}

impl Say {
    pub fn nothing() -> Self {
        let last = json!({
            "done": true, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 1,
            "prompt_eval_duration": 20_000_000, "eval_duration": 25_000_000,
        });
        Self { response: Response::stream([]), last_frame: Some(last) }
    }

    pub fn text(text: &str) -> Self {
        Self::nothing().and_text(text)
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::nothing().and_call(name, arguments)
    }

    pub fn shell(command: &str) -> Self {
        Self::call("shell", json!({"command": command}))
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::raw(Response::json(status, &json!({"error": message})))
    }

    pub fn raw(response: Response) -> Self {
        Self { response, last_frame: None }
    }

    pub fn and_text(self, text: &str) -> Self {
        self.and_frame(&json!({"message": {"role": "assistant", "content": text}, "done": false}))
    }

    pub fn and_thinking(self, text: &str) -> Self {
        self.and_frame(&json!({"message": {"role": "assistant", "content": "", "thinking": text}, "done": false}))
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        let calls = json!([{"function": {"name": name, "arguments": arguments}}]);
        self.and_frame(&json!({"message": {"role": "assistant", "content": "", "tool_calls": calls}, "done": false}))
    }

    pub fn and_frame(self, frame: &Value) -> Self {
        self.and(Part::Bytes(format!("{frame}\n").into_bytes()))
    }

    pub fn and_wait(self, gate: &Gate) -> Self {
        self.and(Part::Wait(gate.clone()))
    }

    /// Sends nothing more for as long as the test runs.
    pub fn and_stall(self) -> Self {
        self.and_wait(&Gate::default())
    }

    pub fn and_hang_up(self) -> Self {
        self.and(Part::HangUp)
    }

    /// Sets a field of the last frame, such as `done_reason` or `prompt_eval_count`.
    pub fn ending_with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.last_frame.as_mut().unwrap()[field] = value.into();
        self
    }

    fn and(mut self, part: Part) -> Self {
        self.response.parts.push(part);
        self
    }

    pub fn into_response(mut self) -> Response {
        match self.last_frame.take() {
            Some(frame) => self.and_frame(&frame).response,
            None => self.response,
        }
    }
}

type Script = Box<dyn FnMut(&Request) -> Say + Send>;

pub struct Model {
    pub server: Server,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> Self {
        let script = Arc::new(Mutex::new(in_order([])));
        let scripted = script.clone();
        let server = Server::start(move |request| match request.path.as_str() {
            "/api/chat" if is_warm_up(request) => Say::nothing().into_response(),
            "/api/chat" => scripted.lock().unwrap()(request).into_response(),
            _ => describe(request),
        });
        Self { server, script }
    }

    /// Answers the next requests with these, and any after them with an error.
    pub fn say(&self, replies: impl IntoIterator<Item = Say>) {
        *self.script.lock().unwrap() = in_order(replies);
    }

    pub fn script(&self, script: impl FnMut(&Request) -> Say + Send + 'static) {
        *self.script.lock().unwrap() = Box::new(script);
    }

    /// The requests for a reply, warm-ups left out.
    pub fn chats(&self) -> Vec<Request> {
        let all = self.server.requests().into_iter();
        all.filter(|request| request.path == "/api/chat" && !is_warm_up(request)).collect()
    }

    pub fn warm_ups(&self) -> Vec<Request> {
        self.server.requests().into_iter().filter(is_warm_up).collect()
    }

    /// The role and content of each message of the latest request.
    pub fn last_messages(&self) -> Vec<(String, String)> {
        let body = self.chats().last().expect("no request came").json();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let messages = body["messages"].as_array().unwrap().iter();
        messages.map(|message| (text(&message["role"]), text(&message["content"]))).collect()
    }

    /// Every tool result that the model has been shown, the examples' aside.
    pub fn tool_results(&self) -> Vec<String> {
        let body = self.chats().last().expect("no request came").json();
        let is_real = |message: &&Value| {
            message["tool_call_id"].as_str().is_some_and(|id| !id.starts_with("example"))
        };
        let results = body["messages"].as_array().unwrap().iter().filter(is_real);
        results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }

    /// Checks that each request starts with the bytes of the one before.
    #[track_caller]
    pub fn assert_each_request_extends_the_last(&self) {
        let chats = self.chats();
        assert!(chats.len() > 1, "there is only one request");
        for pair in chats.windows(2) {
            let (before, after) = (pair[0].text(), pair[1].text());
            let open = before.strip_suffix("]}").unwrap();
            assert!(after.starts_with(open), "the prompt was rewritten:\n{before}\n{after}");
        }
    }
}

fn in_order(replies: impl IntoIterator<Item = Say>) -> Script {
    let mut replies = VecDeque::from_iter(replies);
    Box::new(move |_| replies.pop_front().unwrap_or_else(|| Say::error(400, "the script ran out")))
}

fn is_warm_up(request: &Request) -> bool {
    // Parsing every request would show in the benchmarks.
    let names_a_limit = memchr::memmem::find(&request.body, b"num_predict").is_some();
    request.path == "/api/chat" && names_a_limit && request.json()["options"]["num_predict"] == 1
}

/// Answers the endpoints that only describe the server and its models.
pub fn describe(request: &Request) -> Response {
    let details = |parameters: u64| {
        let size = format!("{:.1}B", parameters as f64 / 1e9);
        json!({"format": "gguf", "family": "llama", "parameter_size": size, "quantization_level": "Q4_K_M"})
    };
    let body = match request.path.as_str() {
        "/api/version" => json!({"version": "0.24.0"}),
        "/api/ps" => json!({"models": []}),
        "/api/tags" => json!({"models": CATALOG.map(|(name, parameters, ..)| {
            let name = format!("{name}:latest");
            // Small enough for any machine, so that no test depends on its memory.
            json!({"name": name, "model": name, "size": parameters / 100, "details": details(parameters)})
        })}),
        "/api/show" => {
            let asked = request.json()["model"].as_str().unwrap_or_default().replace(":latest", "");
            let Some((_, parameters, window, can)) = CATALOG.into_iter().find(|it| it.0 == asked)
            else {
                return Response::json(
                    404,
                    &json!({"error": format!("model '{asked}' not found")}),
                );
            };
            let facts = json!({
                "general.architecture": "llama",
                "general.parameter_count": parameters,
                "llama.context_length": window,
            });
            json!({"details": details(parameters), "capabilities": can, "model_info": facts})
        }
        _ => return Response::bytes(404, "404 page not found"),
    };
    Response::json(200, &body)
}
