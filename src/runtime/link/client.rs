//! A session in another process, made to look like one in this.

use tokio::io::BufReader;
use tokio::sync::mpsc;

use super::{Hello, read, write};
use crate::agent::Emitter;
use crate::platform::socket::Stream;
use crate::protocol::{Command, Event};

/// Passes commands and events on until either side ends. Quitting leaves the session running.
pub async fn relay(
    stream: Stream,
    replay: bool,
    first: Option<Command>,
    emitter: &Emitter,
    commands: &mut mpsc::UnboundedReceiver<Command>,
) {
    let (from, mut to) = tokio::io::split(stream);
    let telling = async {
        write(&mut to, &Hello { replay }).await?;
        if let Some(command) = first {
            write(&mut to, &command).await?;
        }
        while let Some(command) =
            commands.recv().await.filter(|it| !matches!(it, Command::Quit | Command::Detach))
        {
            write(&mut to, &command).await?;
        }
        std::io::Result::Ok(())
    };
    let listening = async {
        let mut from = BufReader::new(from);
        while let Some(event) = read::<Event>(&mut from).await {
            emitter.send(event);
        }
    };
    tokio::select! {
        // If writing fails the host has gone, and its last events are still to be read.
        Ok(()) = telling => {}
        () = listening => {}
    }
}
