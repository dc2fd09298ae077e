//! An MCP client over stdio, for `troop node` and for lingtai-node's own server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::kit::Rig;

pub struct Client {
    pub child: Child,
    replies: BufReader<ChildStdout>,
    asked: u64,
}

impl Client {
    pub fn node(rig: &Rig, flags: &[&str]) -> Self {
        Self::start(rig.command(&[&["node"], flags].concat()))
    }

    pub fn start(mut server: Command) -> Self {
        let mut child = server.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self { child, replies, asked: 0 };
        let hello = json!({
            "protocolVersion": "2025-06-18", "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        });
        client.request("initialize", hello);
        client.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn write(&mut self, message: &Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn ask(&mut self, method: &str, params: Value) {
        self.asked += 1;
        self.write(
            &json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params}),
        );
    }

    /// `None` if the server is gone.
    pub fn answer(&mut self) -> Option<Value> {
        let lines = (&mut self.replies).lines().map_while(Result::ok);
        let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        messages.find(|message| message["id"] == self.asked)
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.ask(method, params);
        self.answer().expect("the server has ended")["result"].clone()
    }

    /// The JSON in the result's text.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
