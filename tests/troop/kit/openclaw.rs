//! A stand-in for an OpenClaw gateway.

use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite;

/// It is still starting at the first connection. A task is the state that its run ends in.
pub fn scripted() -> (String, Receiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (record, requests)) =
        (format!("ws://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            let mut socket = tungstenite::accept(stream).unwrap();
            let event = |name: &str, payload: Value| json!({"type": "event", "event": name, "payload": payload});
            socket
                .send(event("connect.challenge", json!({"nonce": "n", "ts": 5})).to_string().into())
                .unwrap();
            while let Ok(message) = socket.read() {
                let request: Value = serde_json::from_slice(&message.into_data()).unwrap();
                let mut frames =
                    vec![json!({"type": "res", "id": request["id"], "payload": {"runId": "r"}})];
                if number == 0 {
                    frames[0]["error"] = json!({"code": "UNAVAILABLE", "retryAfterMs": 1});
                }
                for (run, text) in [("another", "Not yours"), ("r", "It is done")] {
                    let (state, message) =
                        (&request["params"]["message"], json!({"content": [{"text": text}]}));
                    let payload = json!({"runId": run, "state": state, "message": message, "errorMessage": "no model"});
                    frames.push(event("chat", payload));
                }
                let _ = record.send(request);
                frames.iter().for_each(|frame| drop(socket.send(frame.to_string().into())));
            }
        }
    });
    (url, requests)
}
