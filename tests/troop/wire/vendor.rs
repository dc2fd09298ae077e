//! A scripted server for any of the remote wire formats, and a rig whose profiles point at it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::kit::server::Part;
use crate::kit::{Request, Response, Rig, Run, Server};

pub const KEY: &str = "sk-test-0123456789abcdef";
pub const KINDS: [&str; 4] = ["openai", "responses", "anthropic", "gemini"];
/// One pixel.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/// Has a profile named after each kind, and `x`, which is the default.
pub struct Vendor {
    pub rig: Rig,
    pub server: Server,
    replies: Arc<Mutex<VecDeque<Response>>>,
    pages: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Vendor {
    /// `settings` are more lines for the profile `x`.
    pub fn new(kind: &str, settings: &str) -> Self {
        let replies = Arc::new(Mutex::new(VecDeque::new()));
        let pages = Arc::new(Mutex::new(Vec::<(String, Value)>::new()));
        let (script, known) = (replies.clone(), pages.clone());
        let server = Server::start(move |request| {
            if request.method == "POST" {
                let next = script.lock().unwrap().pop_front();
                return next.unwrap_or_else(|| refusal(418, "the script ran out"));
            }
            let known = known.lock().unwrap();
            let page = known.iter().find(|(path, _)| *path == request.path);
            page.map_or_else(|| Response::bytes(404, "no page"), |it| Response::json(200, &it.1))
        });
        let rig = Rig::new().with_env("TROOP_MODEL", "m").with_env("TROOP_PROVIDER", "x");
        rig.write("a.txt", "alpha\n");
        rig.write("b.txt", "beta\n");
        rig.write("dot.png", BASE64_STANDARD.decode(PNG).unwrap());
        let vendor = Self { rig: rig.with_env("TEST_KEY", KEY), server, replies, pages };
        vendor.configure(kind, &vendor.server.url(), settings);
        vendor
    }

    pub fn configure(&self, kind: &str, url: &str, settings: &str) {
        let profile = |name, kind| {
            format!("[providers.{name}]\nkind = '{kind}'\nurl = '{url}'\nkey_env = 'TEST_KEY'\n")
        };
        let others = KINDS.map(|kind| profile(kind, kind)).concat();
        self.rig.configure(&format!("{others}{}{settings}", profile("x", kind)));
    }

    pub fn serve(&self, path: &str, page: Value) {
        self.pages.lock().unwrap().push((path.into(), page));
    }

    pub fn say(&self, replies: impl IntoIterator<Item = Response>) {
        self.replies.lock().unwrap().extend(replies);
    }

    /// Runs one turn, going on with the last session if there is one.
    pub fn ask(&self, replies: impl IntoIterator<Item = Response>, flags: &[&str]) -> Run {
        let resume: &[&str] = if self.posts().is_empty() { &[] } else { &["--continue"] };
        self.say(replies);
        self.rig.run(&[&["-p", "hi"], resume, flags].concat())
    }

    pub fn posts(&self) -> Vec<Request> {
        self.server.requests().into_iter().filter(|request| request.method == "POST").collect()
    }

    pub fn last(&self) -> Value {
        self.posts().last().unwrap().json()
    }

    #[track_caller]
    pub fn assert_each_request_extends_the_last(&self) {
        let posts = self.posts();
        assert!(posts.len() > 1);
        for pair in posts.windows(2) {
            let (before, after) = (pair[0].text(), pair[1].text());
            assert!(after.starts_with(before.strip_suffix("]}").unwrap()), "{before}\n{after}");
        }
    }
}

pub fn event(data: &Value) -> Part {
    Part::Bytes(format!("data: {data}\n\n").into_bytes())
}

pub fn events(all: impl IntoIterator<Item = Value>) -> Response {
    Response::stream(all.into_iter().map(|data| event(&data)))
}

pub fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"error": {"message": message}}))
}

/// A plain answer in the format of `kind`.
pub fn answer(kind: &str, text: &str) -> Response {
    match kind {
        "openai" => super::chat::answer(text),
        "responses" => super::responses::answer(text),
        "anthropic" => super::anthropic::answer(text),
        _ => super::gemini::answer(text),
    }
}

/// Input, cached and output tokens, from `--output json`.
pub fn tokens(run: &Run) -> Value {
    let usage = &run.json()["usage"];
    json!([usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]])
}

/// The text of all events of one type, from `--output stream-json`.
pub fn streamed(run: &Run, kind: &str) -> String {
    let all = run.events().into_iter().filter(|event| event["type"] == kind);
    all.map(|event| event["text"].as_str().unwrap().to_owned()).collect()
}
