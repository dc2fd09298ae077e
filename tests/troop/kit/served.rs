//! `troop serve` in the background, and a client of its gateway.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket};

use super::rig::CAPPED;
use super::{PATIENCE, Rig, wait_until};

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

/// Dropping it is a crash.
pub struct Served {
    child: Child,
    log: NamedTempFile,
    /// Such as `127.0.0.1:40000`.
    pub address: String,
}

impl Served {
    /// Returns once it listens.
    pub fn start(rig: &Rig, flags: &[&str]) -> Self {
        Self::launch(rig, rig.command(&[&SERVE, flags].concat()))
    }

    /// With a gigabyte and 20 s of CPU.
    pub fn capped(rig: &Rig) -> Self {
        Self::launch(rig, rig.program("sh", &[CAPPED, SERVE].concat()))
    }

    fn launch(rig: &Rig, mut command: Command) -> Self {
        let log = NamedTempFile::new_in(&rig.root).unwrap();
        let child = command.stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut served = Self { child, log, address: String::new() };
        wait_until("troop serve listens", || {
            let (has_ended, listens) = (served.has_ended(), served.log().contains("/ws\n"));
            assert!(listens || !has_ended, "it ended:\n{}", served.log());
            listens
        });
        let log = served.log();
        served.address = log.split_once("ws://").unwrap().1.split('/').next().unwrap().into();
        served
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, part: &str) {
        wait_until(&format!("the log has {part:?}"), || self.log().contains(part));
    }

    /// Stops it as a service manager would.
    #[track_caller]
    pub fn stop(mut self) {
        let signal = format!("kill -TERM {}", self.id());
        assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
    }

    fn dial(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// A plain request's status and body.
    pub fn get(&self, path: &str, headers: &[&str]) -> (u16, Value) {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let (mut stream, mut response) = (self.dial(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: troop\r\n{headers}\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap())
    }

    /// `query` follows the token, as in `&session=ID`. An error is the status of a refusal.
    pub fn try_connect(&self, token: &str, query: &str) -> Result<Client, u16> {
        let url = format!("ws://{}/ws?token={token}{query}", self.address);
        match tungstenite::client(url, self.dial()) {
            Ok((socket, _)) => Ok(Client { socket, seen: Vec::new() }),
            Err(HandshakeError::Failure(tungstenite::Error::Http(refusal))) => {
                Err(refusal.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    #[track_caller]
    pub fn connect(&self, token: &str, query: &str) -> Client {
        self.try_connect(token, query).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the log of troop serve:\n{}", self.log());
        }
    }
}

/// The owner's token, or a tenant's.
pub fn token(rig: &Rig, tenant: Option<&str>) -> String {
    let flags = tenant.map(|name| ["--tenant", name]);
    let args: Vec<_> =
        ["serve", "--token"].into_iter().chain(flags.into_iter().flatten()).collect();
    rig.run(&args).ok().stdout.trim().into()
}

pub struct Client {
    pub socket: WebSocket<TcpStream>,
    pub seen: Vec<Value>,
}

impl Client {
    pub fn send(&mut self, command: &Value) {
        self.socket.send(Message::text(command.to_string())).unwrap();
    }

    pub fn prompt(&mut self, text: &str) {
        self.send(&json!({"type": "prompt", "text": text}));
    }

    /// The next event, or the code that the gateway closed with.
    fn read(&mut self) -> Result<Value, u16> {
        loop {
            match self.socket.read().unwrap() {
                Message::Text(text) => {
                    let event: Value = serde_json::from_str(&text).unwrap();
                    self.seen.push(event.clone());
                    return Ok(event);
                }
                Message::Close(frame) => return Err(frame.unwrap().code.into()),
                _ => {}
            }
        }
    }

    /// The next event of this type.
    #[track_caller]
    pub fn wait_for(&mut self, kind: &str) -> Value {
        loop {
            match self.read() {
                Ok(event) if event["type"] == kind => return event,
                Ok(_) => {}
                Err(code) => panic!("closed with {code} before {kind}: {:#?}", self.seen),
            }
        }
    }

    pub fn wait_for_close(&mut self) -> u16 {
        std::iter::repeat_with(|| self.read()).find_map(Result::err).unwrap()
    }

    #[track_caller]
    pub fn session(&mut self) -> String {
        self.wait_for("session_start")["session"].as_str().unwrap().into()
    }

    /// Sends a prompt, and gives the turn's answer.
    #[track_caller]
    pub fn turn(&mut self, text: &str) -> String {
        self.prompt(text);
        let end = self.wait_for("turn_end");
        assert!(end["outcome"] == "done" || end["outcome"] == "refused", "{end}");
        self.answers().pop().unwrap()
    }

    /// The text of each reply so far.
    pub fn answers(&self) -> Vec<String> {
        let replies = self.seen.iter().filter(|event| event["type"] == "reply");
        replies.filter_map(|reply| reply["blocks"][0]["text"].as_str().map(Into::into)).collect()
    }
}
