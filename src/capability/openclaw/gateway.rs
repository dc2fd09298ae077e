//! One connection to an OpenClaw gateway, in version 4 of its protocol.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::TOKEN_VARIABLE;
use super::identity::Identity;
use crate::platform::random_id;
use crate::protocol::text::one_line;
use crate::provider::websocket::Socket;

const PROTOCOL: u8 = 4;
const SCOPES: [&str; 2] = ["operator.read", "operator.write"];
/// A gateway that is starting asks for patience.
const ATTEMPTS: u32 = 20;
const LONGEST_RETRY: Duration = Duration::from_secs(3);

pub struct Gateway {
    socket: Socket,
    /// Such as `agent:main`.
    agent: String,
}

pub struct Run {
    id: String,
    session: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame {
    id: String,
    event: String,
    payload: Value,
    error: Option<Refusal>,
}

#[derive(Debug, Default, Deserialize, thiserror::Error)]
#[serde(default, rename_all = "camelCase")]
#[error("OpenClaw refuses: {}{}", one_line(&self.message, 400), self.advice())]
struct Refusal {
    code: String,
    message: String,
    details: Value,
    retry_after_ms: Option<u64>,
}

impl Refusal {
    fn advice(&self) -> String {
        match self.details["code"].as_str().unwrap_or(&self.code) {
            "PAIRING_REQUIRED" | "NOT_PAIRED" => {
                ". The user approves this machine there with `openclaw devices approve`".into()
            }
            code if code.starts_with("AUTH_") => {
                format!(". The user sets {TOKEN_VARIABLE} to the gateway's token")
            }
            _ => String::new(),
        }
    }
}

#[derive(Deserialize)]
struct Challenge {
    nonce: String,
    ts: u64,
}

fn parse(bytes: &[u8]) -> anyhow::Result<Frame> {
    serde_json::from_slice(bytes)
        .context("that is not an OpenClaw gateway. Check the url in [openclaw]")
}

impl Gateway {
    pub async fn enter(url: &Url, identity: &Identity, token: &str) -> anyhow::Result<Self> {
        for _ in 1..ATTEMPTS {
            let outcome = Self::enter_once(url, identity, token).await;
            let refusal = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Refusal>());
            let Some(wait) =
                refusal.filter(|it| it.code == "UNAVAILABLE").and_then(|it| it.retry_after_ms)
            else {
                return outcome;
            };
            tokio::time::sleep(Duration::from_millis(wait).min(LONGEST_RETRY)).await;
        }
        Self::enter_once(url, identity, token).await
    }

    async fn enter_once(url: &Url, identity: &Identity, token: &str) -> anyhow::Result<Self> {
        let socket = Socket::connect(url.as_str()).await.map_err(|error| {
            let place = url.origin().ascii_serialization();
            anyhow!("cannot reach OpenClaw at {place}: {error}. The user starts it with `openclaw gateway run`")
        })?;
        let mut gateway = Self { socket, agent: String::new() };
        let challenge = parse(&gateway.socket.receive_soon().await?)?.payload;
        let Challenge { nonce, ts } = serde_json::from_value(challenge)
            .context("the gateway sent no challenge. Check the url in [openclaw]")?;
        let (id, platform, scopes) = (identity.id(), std::env::consts::OS, SCOPES.join(","));
        let signed = format!("v3|{id}|cli|cli|operator|{scopes}|{ts}|{token}|{nonce}|{platform}|");
        let hello = json!({
            "minProtocol": PROTOCOL, "maxProtocol": PROTOCOL, "role": "operator", "scopes": SCOPES,
            "client": {
                "id": "cli", "mode": "cli", "displayName": "troop",
                "version": env!("CARGO_PKG_VERSION"), "platform": platform,
            },
            "auth": if token.is_empty() { json!({}) } else { json!({"token": token}) },
            "device": {
                "id": id, "publicKey": identity.public_key(), "signature": identity.sign(&signed),
                "signedAt": ts, "nonce": nonce,
            },
        });
        let welcome = gateway.request("connect", hello).await?;
        let agent = welcome["snapshot"]["sessionDefaults"]["defaultAgentId"].as_str();
        gateway.agent = format!("agent:{}", agent.unwrap_or("main"));
        Ok(gateway)
    }

    async fn send(&mut self, method: &str, params: Value) -> anyhow::Result<()> {
        let request = json!({"type": "req", "id": method, "method": method, "params": params});
        Ok(self.socket.send_json(&request).await?)
    }

    async fn request(&mut self, method: &str, params: Value) -> anyhow::Result<Value> {
        self.send(method, params).await?;
        loop {
            let frame =
                parse(&self.socket.receive_soon().await.context("OpenClaw did not answer")?)?;
            if frame.id == method {
                return frame.error.map_or(Ok(frame.payload), |refusal| Err(refusal.into()));
            }
        }
    }

    /// Each of troop's sessions has one of its own there, apart from the user's own chat.
    pub async fn start(&mut self, session: &str, task: &str) -> anyhow::Result<Run> {
        let session = format!("{}:troop-{session}", self.agent);
        let params =
            json!({"sessionKey": session, "message": task, "idempotencyKey": random_id(24)});
        let started = self.request("chat.send", params).await?;
        Ok(Run {
            id: started["runId"].as_str().context("OpenClaw started no run")?.into(),
            session,
        })
    }

    pub async fn reply(&mut self, run: &Run) -> anyhow::Result<String> {
        loop {
            let received = self.socket.receive().await;
            let Frame { event, payload, .. } =
                parse(&received.context(
                    "the connection to OpenClaw broke, and the task may still be running",
                )?)?;
            if event != "chat" || payload["runId"] != *run.id {
                continue;
            }
            match payload["state"].as_str() {
                Some("final") => {
                    let blocks = payload["message"]["content"].as_array().into_iter().flatten();
                    let text =
                        Vec::from_iter(blocks.filter_map(|it| it["text"].as_str())).join("\n");
                    return Ok(if text.is_empty() {
                        "OpenClaw finished with no reply.".into()
                    } else {
                        text
                    });
                }
                Some("error") => {
                    let cause = payload["errorMessage"].as_str().unwrap_or("it gave no reason");
                    bail!("the task failed in OpenClaw: {}", one_line(cause, 600));
                }
                Some("aborted") => bail!("the task was stopped in OpenClaw"),
                _ => {}
            }
        }
    }

    pub async fn abort(&mut self, run: &Run) {
        let _ =
            self.request("chat.abort", json!({"sessionKey": run.session, "runId": run.id})).await;
    }
}
