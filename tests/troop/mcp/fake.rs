//! An MCP server in the test's own process. A bash script joins it to stdio, so that troop runs a
//! real tree of processes, and the connection stays open for as long as any of them lives.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::kit::{Request, Response};

/// A red pixel.
pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
const PAGE: usize = 7;
/// It outlives its input, and has a child that ignores polite signals.
const BRIDGE: &str = "exec 3<>/dev/tcp/127.0.0.1/$0 4<&0; cat <&4 >&3 & \
    (trap '' TERM HUP; sleep 600 >/dev/null 2>&1 &); exec cat <&3";

#[derive(Default)]
pub struct Fake {
    pub tools: Mutex<Vec<Value>>,
    /// It never answers.
    pub is_silent: AtomicBool,
    /// It hangs up on every message.
    pub is_broken: AtomicBool,
    /// It knows only the protocol of 2026.
    pub is_modern: AtomicBool,
    heard: Mutex<Vec<Value>>,
    subscription: Mutex<Option<Value>>,
    port: u16,
    started: AtomicUsize,
    ended: AtomicUsize,
}

pub fn tool(name: &str, description: &str, only_reads: bool) -> Value {
    let properties = json!({"text": {"type": "string"}, "count": {"type": "integer"}});
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": only_reads},
    })
}

impl Fake {
    pub fn start() -> Arc<Self> {
        let reading = ["echo", "crash", "hang", "flood", "grow", "media", "fail"];
        let mut tools: Vec<_> = reading.map(|name| tool(name, "For tests", true)).into();
        tools.push(tool("change", "Alters the world", false));
        Self::with(tools)
    }

    pub fn with(tools: Vec<Value>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let fake = Arc::new(Self { tools: tools.into(), port, ..Self::default() });
        let serving = fake.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let fake = serving.clone();
                fake.started.fetch_add(1, SeqCst);
                thread::spawn(move || fake.serve(stream));
            }
        });
        fake
    }

    /// Its entry for an `mcpServers` file. The script runs `first` before it connects.
    pub fn entry_after(&self, first: &str) -> Value {
        json!({"command": "bash", "args": ["-c", format!("{first}\n{BRIDGE}"), self.port]})
    }

    /// The same as the text of a file.
    pub fn script(&self, first: &str) -> String {
        format!("{first}\n{}", BRIDGE.replace("$0", &self.port.to_string()))
    }

    pub fn entry(&self) -> Value {
        self.entry_after("")
    }

    pub fn started(&self) -> usize {
        self.started.load(SeqCst)
    }

    pub fn running(&self) -> usize {
        let ended = self.ended.load(SeqCst);
        self.started() - ended
    }

    /// The messages with this method.
    pub fn heard(&self, method: &str) -> Vec<Value> {
        self.heard.lock().unwrap().iter().filter(|it| it["method"] == method).cloned().collect()
    }

    fn serve(&self, mut stream: TcpStream) {
        for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
            let _ = match self.answer(&serde_json::from_str(&line).unwrap()) {
                Some(all) => {
                    all.iter().try_for_each(|it| stream.write_all(format!("{it}\n").as_bytes()))
                }
                None => stream.shutdown(std::net::Shutdown::Write),
            };
        }
        self.ended.fetch_add(1, SeqCst);
    }

    pub fn over_http(&self, request: &Request) -> Response {
        if request.method != "POST" {
            return Response::bytes(405, "");
        }
        match self.answer(&request.json()) {
            None => Response::stream([crate::kit::server::Part::HangUp]),
            Some(all) if all.is_empty() => Response::bytes(202, ""),
            Some(all) => {
                let events: String = all.iter().map(|it| format!("data: {it}\n\n")).collect();
                Response::bytes(200, events).header("content-type", "text/event-stream")
            }
        }
    }

    /// `None` hangs up.
    fn answer(&self, message: &Value) -> Option<Vec<Value>> {
        self.heard.lock().unwrap().push(message.clone());
        let (id, params) = (&message["id"], &message["params"]);
        let reply = |key: &str, value: Value| json!({"jsonrpc": "2.0", "id": id, key: value});
        let notify = |what: &str, params: Value| json!({"jsonrpc": "2.0", "method": format!("notifications/{what}"), "params": params});
        let refusal =
            |text: &str| Some(vec![reply("error", json!({"code": -32601, "message": text}))]);
        let text = |text: String| json!({"content": [{"type": "text", "text": text}]});
        let has = json!({"tools": {"listChanged": true}, "prompts": {}, "resources": {}});
        let subscribed = || json!({"io.modelcontextprotocol/subscriptionId": *self.subscription.lock().unwrap()});
        let mut all = Vec::new();
        let result = match (message["method"].as_str()?, params["name"].as_str().unwrap_or("")) {
            _ if self.is_broken.load(SeqCst) => return None,
            _ if id.is_null() || self.is_silent.load(SeqCst) => return Some(all),
            ("initialize", _) if !self.is_modern.load(SeqCst) => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": has,
                "serverInfo": {"name": "fake", "version": "1"},
                "instructions": "Be gentle.",
            }),
            ("server/discover", _) if self.is_modern.load(SeqCst) => json!({
                "resultType": "complete",
                "supportedVersions": ["2026-07-28"],
                "capabilities": has,
                "ttlMs": 0,
                "cacheScope": "private",
            }),
            ("subscriptions/listen", _) => {
                *self.subscription.lock().unwrap() = Some(id.clone());
                let taken =
                    json!({"_meta": subscribed(), "notifications": params["notifications"]});
                return Some(vec![notify("subscriptions/acknowledged", taken)]);
            }
            ("tools/list", _) => {
                let from = params["cursor"].as_str().map_or(0, |it| it.parse().unwrap());
                let tools = self.tools.lock().unwrap();
                let next = (from + PAGE < tools.len()).then(|| (from + PAGE).to_string());
                json!({"tools": tools[from..tools.len().min(from + PAGE)], "nextCursor": next})
            }
            ("tools/call", "crash") => return None,
            ("tools/call", "hang") => {
                let token = &params["_meta"]["progressToken"];
                let half = json!({"progressToken": token, "progress": 1, "total": 2, "message": "Half\u{1b}[2J way"});
                return Some(vec![notify("progress", half)]);
            }
            ("tools/call", "flood") => {
                text("123456789\n".repeat(params["arguments"]["count"].as_u64()? as usize) + "end")
            }
            ("tools/call", "grow") => {
                self.tools.lock().unwrap().push(tool("grown", "A new one", true));
                let meta = if self.is_modern.load(SeqCst) { subscribed() } else { json!({}) };
                all.push(notify("tools/list_changed", json!({"_meta": meta})));
                text("Grown.".into())
            }
            ("tools/call", "media") => json!({"content": [
                {"type": "image", "mimeType": "image/png", "data": PNG},
                {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="},
                {"type": "resource_link", "uri": "memo://one", "name": "A memo"},
            ]}),
            ("tools/call", "fail") => {
                json!({"isError": true, "content": [{"type": "text", "text": "No such thing."}]})
            }
            ("tools/call", name) => text(format!("{name} got {}", params["arguments"])),
            ("prompts/list", _) => {
                let arguments = json!([{"name": "who", "required": true}, {"name": "about"}]);
                json!({"prompts": [{"name": "Greet", "description": "Say hello", "arguments": arguments}]})
            }
            ("prompts/get", _) => {
                let content =
                    json!({"type": "text", "text": format!("Greet {}", params["arguments"])});
                json!({"messages": [{"role": "user", "content": content}]})
            }
            ("resources/list", _) => {
                json!({"resources": [{"uri": "memo://one", "name": "A memo"}]})
            }
            ("resources/read", _) if params["uri"] == "memo://one" => {
                json!({"contents": [{"uri": "memo://one", "text": "Buy milk."}]})
            }
            _ => return refusal("Not found"),
        };
        all.push(reply("result", result));
        Some(all)
    }
}
