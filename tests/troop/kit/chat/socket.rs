//! The WebSocket side of a stand-in.

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio_tungstenite::tungstenite::{self, Error, Message, WebSocket};

use super::Shared;

pub struct Line {
    socket: WebSocket<TcpStream>,
    pub shared: Arc<Shared>,
    era: usize,
}

/// Runs `talk` for each connection, and gives the address.
pub fn serve(shared: &Arc<Shared>, talk: fn(&mut Line, &str) -> Option<()>) -> String {
    let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), shared.clone());
    let url = format!("ws://{}", listener.local_addr().unwrap());
    let own = url.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (shared, own) = (shared.clone(), own.clone());
            thread::spawn(move || {
                let socket = tungstenite::accept(stream).ok()?;
                socket.get_ref().set_nodelay(true).ok()?;
                socket.get_ref().set_read_timeout(Some(Duration::from_millis(10))).ok()?;
                let era = shared.state().era;
                talk(&mut Line { socket, shared, era }, &own)
            });
        }
    });
    url
}

impl Line {
    pub fn send(&mut self, message: impl Into<Message>) -> Option<()> {
        self.socket.send(message.into()).ok()
    }

    /// Empty if nothing has come. `None` once the connection is over.
    pub fn poll(&mut self) -> Option<Vec<u8>> {
        let heard = self.read()?;
        if std::mem::take(&mut self.shared.state().is_silent) {
            while self.read().is_some() {}
            return None;
        }
        Some(heard)
    }

    fn read(&mut self) -> Option<Vec<u8>> {
        let heard = match self.socket.read() {
            Ok(message) => message.into_data().into(),
            Err(Error::Io(it))
                if [ErrorKind::WouldBlock, ErrorKind::TimedOut].contains(&it.kind()) =>
            {
                Vec::new()
            }
            Err(_) => return None,
        };
        (self.shared.state().era == self.era).then_some(heard)
    }
}
