//! An editor that speaks the protocol line by line.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::kit::{PATIENCE, Rig, Run};

pub struct Editor {
    /// The session that was last opened.
    pub session: Value,
    seen: Vec<Value>,
    troop: Child,
    lines: mpsc::Receiver<Value>,
    last_id: u64,
}

impl Editor {
    pub fn start(rig: &Rig, flags: &[&str]) -> Self {
        let mut command = rig.command(&[&["acp"], flags].concat());
        let mut troop = command.current_dir(&rig.root).stdin(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) =
            (BufReader::new(troop.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            for line in output.lines() {
                let _ = sender.send(serde_json::from_str(&line.unwrap()).unwrap());
            }
        });
        let mut editor = Self { session: Value::Null, seen: Vec::new(), troop, lines, last_id: 0 };
        editor.call("initialize", json!({"protocolVersion": 1}));
        editor
    }

    pub fn in_session(rig: &Rig, flags: &[&str]) -> Self {
        let mut editor = Self::start(rig, flags);
        let opened = editor.call("session/new", json!({"cwd": rig.workspace, "mcpServers": []}));
        editor.session = opened["sessionId"].clone();
        editor
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        writeln!(self.troop.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Adds the session's id, and gives the request's.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if params["sessionId"].is_null() && !self.session.is_null() {
            params["sessionId"] = self.session.clone();
        }
        self.last_id += 1;
        self.write(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    pub fn prompt(&mut self, text: &str) -> u64 {
        self.send("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    pub fn cancel(&mut self) {
        let params = json!({"sessionId": self.session});
        self.write(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}));
    }

    /// The first message that matches, be it one that has come already.
    #[track_caller]
    pub fn find(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
        let mut tried = 0;
        loop {
            if let Some(found) = self.seen[tried..].iter().find(|it| matches(it)) {
                return found.clone();
            }
            tried = self.seen.len();
            let Ok(message) = self.lines.recv_timeout(PATIENCE) else {
                panic!("the message did not come; there were:\n{}", json!(self.seen));
            };
            self.seen.push(message);
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, part: &str) -> Value {
        self.find(|message| message.to_string().contains(part))
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.find(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    #[track_caller]
    pub fn refusal(&mut self, method: &str, params: Value) -> String {
        let id = self.send(method, params);
        self.response(id)["error"]["message"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn stop_reason(&mut self, id: u64) -> String {
        let response = self.response(id);
        response["result"]["stopReason"].as_str().unwrap_or_else(|| panic!("{response}")).into()
    }

    #[track_caller]
    pub fn turn(&mut self, text: &str) -> String {
        let id = self.prompt(text);
        self.stop_reason(id)
    }

    /// Answers the next question, and gives it.
    #[track_caller]
    pub fn permit(&mut self, outcome: Value) -> Value {
        let question = self.find(|message| message["method"] == "session/request_permission");
        self.seen.retain(|message| *message != question);
        self.write(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"outcome": outcome}}));
        question["params"].clone()
    }

    pub fn updates(&self, kind: &str) -> Vec<Value> {
        let updates = self.seen.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).cloned().collect()
    }

    pub fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().filter_map(|it| it["content"]["text"].as_str()).collect()
    }

    #[track_caller]
    pub fn quit(self) {
        Run::of(self.troop).ok();
    }
}
