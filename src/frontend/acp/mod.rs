//! `troop acp`: the Agent Client Protocol on stdio, through which an editor drives sessions.
//!
//! The protocol's types stay in this folder. Each session is a task that turns the editor's
//! requests into commands, and events into updates.

mod calls;
mod choices;
mod input;
mod permission;
mod sessions;
mod stdio;
mod thread;
mod updates;

use std::fmt::Display;
use std::process::ExitCode;

use agent_client_protocol::v1::schema::CancelNotification;
use agent_client_protocol::v1::{self, Responder};
use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, UntypedMessage, on_receive_notification, on_receive_request,
};
use serde::Serialize;
use tokio::sync::{mpsc, watch};
use tokio_util::task::TaskTracker;

use self::sessions::Sessions;
use crate::platform::signals::StopSignals;
use crate::runtime::Options;

type Editor = v1::ConnectionTo<Client>;

enum Incoming {
    /// Untyped, since the library's enum of all requests would link code for those never served.
    Request(UntypedMessage, Box<Responder>),
    Cancel(CancelNotification),
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let mut signals = StopSignals::listen()?;
    let (requests, mut incoming) = mpsc::unbounded_channel();
    let (cancels, threads) = (requests.clone(), TaskTracker::new());
    let (counter, written) = watch::channel(0);
    let serve = async |editor: Editor| {
        let mut sessions = Sessions::new(options, editor.clone(), written, threads.clone());
        loop {
            tokio::select! {
                biased;
                Some(message) = incoming.recv() => sessions.take(message).await,
                () = editor.incoming_closed() => return Ok(()),
                _ = signals.next() => return Ok(()),
            }
        }
    };
    // A handler holds up every later message, so these only pass theirs on.
    let served = Agent
        .v1()
        .name("troop")
        .on_receive_request(
            async move |request: UntypedMessage, responder: Responder, _: Editor| {
                let _ = requests.send(Incoming::Request(request, responder.into()));
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _: Editor| {
                let _ = cancels.send(Incoming::Cancel(cancel));
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(stdio::transport(counter), serve)
        .await;
    // Each session is saved before the process ends.
    threads.close();
    threads.wait().await;
    served?;
    Ok(ExitCode::SUCCESS)
}

/// If the editor has gone, the connection says so.
fn answer(responder: Responder, outcome: Result<impl Serialize, Error>) {
    let _ = responder.respond_with_result(outcome.and_then(|it| Ok(serde_json::to_value(it)?)));
}

/// Editors show an error's message, and seldom its data.
fn failure(cause: impl Display) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, format!("{cause:#}"))
}

fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, cause.to_string())
}
