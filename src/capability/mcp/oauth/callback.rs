//! The page on this machine to which the browser comes back.

use std::io;
use std::net::Ipv4Addr;

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const MAX_VISITORS: usize = 32;

pub struct Callback {
    listener: TcpListener,
    pub url: Url,
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

impl Callback {
    /// A fixed port is one that was registered, as Claude's are, under `localhost`.
    pub async fn listen(port: Option<u16>) -> anyhow::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0)))
            .await
            .context("cannot listen for the browser. Free the callbackPort, or change it")?;
        let host = if port.is_some() { "localhost" } else { "127.0.0.1" };
        let url = format!("http://{host}:{}/callback", listener.local_addr()?.port()).parse()?;
        Ok(Self { listener, url })
    }

    /// The address of the first visit that has this `state`. Browsers open idle connections too.
    pub async fn visit(&self, state: Option<&str>) -> io::Result<Url> {
        let mut visitors = FuturesUnordered::new();
        loop {
            tokio::select! {
                visitor = self.listener.accept(), if visitors.len() < MAX_VISITORS => {
                    visitors.push(self.answer(visitor?.0, state));
                }
                Some(visit) = visitors.next() => {
                    if let Some(url) = visit {
                        return Ok(url);
                    }
                }
            }
        }
    }

    async fn answer(&self, mut stream: TcpStream, state: Option<&str>) -> Option<Url> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let start = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = self.url.join(start.split(' ').nth(1)?).ok();
        let url = url.filter(|url| parameter(url, "state").as_deref() == state);
        let (status, text) = match url {
            Some(_) => ("200 OK", "You can close this page and go back to troop."),
            None => ("404 Not Found", "This is not the sign-in that troop waits for."),
        };
        let head = "content-type: text/plain\r\nconnection: close\r\ncontent-length";
        let reply = format!("HTTP/1.1 {status}\r\n{head}: {}\r\n\r\n{text}", text.len());
        let _ = stream.write_all(reply.as_bytes()).await;
        url
    }
}
