//! A WebSocket client. It starts as an HTTP request, so it has the same proxies and certificates.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use reqwest::header::{self, HeaderMap};
use reqwest::{StatusCode, Upgraded, Url, redirect};
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::http;
use crate::protocol::text::one_line;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub struct Socket(WebSocketStream<Upgraded>);

/// The text never holds the address, whose query may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    #[error("the server answered {0} instead of opening a WebSocket")]
    Refused(StatusCode, Box<HeaderMap>),
    #[error("the server closed the connection: {0} {1}")]
    Closed(u16, String),
    #[error("{0}")]
    Broken(String),
}

fn broken(error: impl std::error::Error + 'static) -> SocketError {
    SocketError::Broken(http::root_cause(&error))
}

impl Socket {
    pub async fn connect(address: &str) -> Result<Self, SocketError> {
        let as_http = address.strip_prefix("ws").map(|rest| format!("http{rest}"));
        let url = Url::parse(as_http.as_deref().unwrap_or(address)).map_err(broken)?;
        let client = http::client_builder(&url)
            .and_then(|builder| Ok(builder.tls_backend_preconfigured(http::tls_config()?)))
            .and_then(|builder| {
                http::build(builder.http1_only().redirect(redirect::Policy::none()))
            })
            .map_err(broken)?;
        let key = generate_key();
        let request = client
            .get(url)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key);
        let response = tokio::time::timeout(PATIENCE, request.send()).await.map_err(broken)?;
        let response = response.map_err(|error| broken(error.without_url()))?;
        let accepted = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
        if accepted.is_none_or(|it| *it != derive_accept_key(key.as_bytes())) {
            return Err(SocketError::Refused(response.status(), response.headers().clone().into()));
        }
        let stream = response.upgrade().await.map_err(|error| broken(error.without_url()))?;
        let config = WebSocketConfig::default()
            .read_buffer_size(4096)
            .max_message_size(Some(MAX_MESSAGE_BYTES));
        Ok(Self(WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await))
    }

    /// The next message, text or binary. Safe to cancel.
    pub async fn receive(&mut self) -> Result<Bytes, SocketError> {
        loop {
            match self.0.next().await.transpose().map_err(broken)? {
                Some(message @ (Message::Text(_) | Message::Binary(_))) => {
                    return Ok(message.into_data());
                }
                Some(Message::Close(Some(frame))) => {
                    let reason = one_line(&frame.reason, 200);
                    return Err(SocketError::Closed(frame.code.into(), reason));
                }
                Some(Message::Close(None)) | None => {
                    return Err(SocketError::Broken("the connection has ended".into()));
                }
                Some(_) => {}
            }
        }
    }

    /// For a message that is due now.
    pub async fn receive_soon(&mut self) -> Result<Bytes, SocketError> {
        tokio::time::timeout(PATIENCE, self.receive()).await.map_err(broken)?
    }

    pub async fn send_json(&mut self, value: &Value) -> Result<(), SocketError> {
        self.send(Message::text(value.to_string())).await
    }

    pub async fn send_binary(&mut self, bytes: Vec<u8>) -> Result<(), SocketError> {
        self.send(Message::binary(bytes)).await
    }

    async fn send(&mut self, message: Message) -> Result<(), SocketError> {
        tokio::time::timeout(PATIENCE, self.0.send(message)).await.map_err(broken)?.map_err(broken)
    }
}
