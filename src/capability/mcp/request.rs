//! One request to a server, with its progress, its time limit and its cancel. None is sent twice.

use std::time::Duration;

use rmcp::model::{ClientRequest, ProgressNotificationParam, ServerResult};
use rmcp::service::PeerRequestOptions;
use tokio::time::{Instant, sleep_until, timeout};

use super::fault::Fault;
use super::link::Peer;
use super::{Server, oauth};
use crate::agent::{ToolContext, ToolError};
use crate::protocol::McpState;
use crate::protocol::text::{clip_middle, one_line};

const DEFAULT_SECONDS: u32 = 300;
/// A server that does not read its input must not hold up the answer.
const CANCEL_PATIENCE: Duration = Duration::from_millis(40);
const UNKNOWN: &str =
    "Its outcome is unknown and it was not sent again: check before you repeat it.";

pub async fn send(
    server: &Server,
    peer: &Peer,
    request: ClientRequest,
    cx: &ToolContext,
) -> Result<ServerResult, ToolError> {
    let seconds = server.entry().server.ok().and_then(|it| it.timeout_seconds);
    let patience = Duration::from_secs(seconds.map_or(DEFAULT_SECONDS, Into::into).into());
    let mut progress = server.progress.subscribe();
    let sending = peer.send_cancellable_request(request, PeerRequestOptions::no_options());
    let Ok(mut sent) = sending.await else {
        return Err(report(server, Fault::Unsent("it has just stopped".into()), cx).await);
    };
    let mut deadline = Instant::now() + patience;
    let given_up = loop {
        tokio::select! {
            answer = &mut sent.rx => {
                let fault = match answer {
                    Ok(Ok(result)) => return Ok(result),
                    Ok(Err(error)) => error.into(),
                    Err(_) => Fault::closed(),
                };
                return Err(report(server, fault, cx).await);
            }
            news = progress.recv() => {
                if let Some(news) = news.ok().filter(|it| it.progress_token == sent.progress_token) {
                    cx.progress(progress_line(server, &news));
                    deadline = Instant::now() + patience;
                }
            }
            () = cx.cancel.cancelled() => {
                break ToolError::interrupted(format!("Interrupted. {UNKNOWN}"));
            }
            () = sleep_until(deadline) => {
                let name = &server.name;
                break ToolError::failed(format!("{name} was silent for {patience:?}. {UNKNOWN}"));
            }
        }
    };
    let _ = timeout(CANCEL_PATIENCE, sent.cancel(None)).await;
    Err(given_up)
}

fn progress_line(server: &Server, news: &ProgressNotificationParam) -> String {
    let total = news.total.map(|total| format!("/{total}")).unwrap_or_default();
    let message = server.mask(news.message.as_deref().unwrap_or_default());
    one_line(&format!("{}{total} {message}", news.progress), 200) + "\n"
}

async fn report(server: &Server, fault: Fault, cx: &ToolContext) -> ToolError {
    let name = &server.name;
    let text = match &fault {
        Fault::SignIn(challenge) => {
            server.stop(McpState::NeedsSignIn, &oauth::advice(server, challenge.clone()).await);
            return ToolError::failed(format!("Not run: {}", server.describe(&server.now())));
        }
        Fault::Unapproved(_) => format!("Not run: {name} waits for approval."),
        Fault::Declined(why) => format!("{name} answered with an error: {why}"),
        Fault::Unsent(why) => format!("Not run: {name} is out of reach ({why}). Try again."),
        Fault::Lost(why) => format!("The call to {name} was cut off ({why}). {UNKNOWN}"),
    };
    if server.is_remote() {
        server.list_again();
    }
    ToolError::failed(clip_middle(&server.mask(&text), cx.budget))
}
