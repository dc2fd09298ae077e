//! The task behind a running server: it connects, keeps the lists fresh, and mends a crash.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::SubscriptionFilter;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::fault::Fault;
use super::guard::Visit;
use super::link::{Greeting, Link, Peer};
use super::offer::Offer;
use super::{Server, oauth};
use crate::protocol::McpState;

const BACKOFF: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];
/// A server that has been ready for this long has its three tries again.
const HEALTHY: Duration = Duration::from_secs(60);
/// The first run of `npx` or `uvx` downloads the server.
const START_PATIENCE: Duration = Duration::from_secs(120);
/// Some servers announce a change each time they are listed.
const LISTING_PAUSE: Duration = Duration::from_millis(200);
const LAST_WORDS: usize = 2;

/// Once `stop` fires, the state is its sender's to set.
pub async fn keep(server: &Arc<Server>, stop: &CancellationToken) {
    let mut waits = [].iter();
    let mut has_crashed = false;
    loop {
        let (mut link, mut ready_since) = (Link::default(), None);
        let serving = stop.run_until_cancelled(serve(server, &mut link, &mut ready_since));
        let fault = serving.await.filter(|_| !stop.is_cancelled());
        if fault.is_some() && ready_since.is_some() {
            server.enter(McpState::Starting, "");
        }
        let status = end(server, &mut link).await;
        let Some(fault) = fault.filter(|_| !stop.is_cancelled()) else { return };
        if let Fault::SignIn(challenge) = fault {
            return server.enter(McpState::NeedsSignIn, &oauth::advice(server, challenge).await);
        }
        if let Fault::Unapproved(doubt) = fault {
            return server.await_approval(doubt);
        }
        if ready_since.is_some_and(|since: Instant| !has_crashed || since.elapsed() > HEALTHY) {
            (waits, has_crashed) = (BACKOFF.iter(), true);
        }
        let reason = explain(server, &fault, status);
        let Some(wait) = waits.next() else {
            let name = &server.name;
            let advice = format!("{reason}. Its log is in /mcp and `troop mcp show {name}`");
            return server.enter(McpState::Failed, &advice);
        };
        server.enter(McpState::Starting, &format!("{reason}, so it is brought back"));
        if stop.run_until_cancelled(sleep(*wait)).await.is_none() {
            return;
        }
    }
}

/// A paused server must run again to end by itself, and with changed code it may not.
async fn end(server: &Server, link: &mut Link) -> Option<i32> {
    let mut visit = None;
    if link.has_process() && server.guard.pauses() {
        visit = server.guard.admit().await.inspect_err(|_| link.kill()).ok();
    }
    let status = link.close().await;
    server.guard.set_process(None);
    drop(visit);
    status
}

fn explain(server: &Server, fault: &Fault, status: Option<i32>) -> String {
    let is_legacy = || server.entry().server.is_ok_and(|it| it.url.is_some_and(is_sse));
    match (fault, status, server.last_lines(LAST_WORDS).join(" ")) {
        (Fault::Lost(_), Some(status), said) if said.is_empty() => {
            format!("it exited with status {status}")
        }
        (Fault::Lost(_), Some(status), said) => format!("it exited with status {status} ({said})"),
        (Fault::Declined(_), ..) if is_legacy() => {
            "it has the old SSE transport. Give its streamable HTTP address, often /mcp".into()
        }
        _ => fault.to_string(),
    }
}

fn is_sse(url: String) -> bool {
    url.trim_end_matches('/').ends_with("/sse")
}

/// Returns when the connection is of no more use.
async fn serve(server: &Arc<Server>, link: &mut Link, ready_since: &mut Option<Instant>) -> Fault {
    let starting = async {
        let (peer, visit) = connect(server, link).await?;
        let offer = Offer::fetch(&peer, &server.name, &Offer::default()).await?;
        server.guard.allow_what_it_wrote(&visit).await;
        Ok((peer, offer))
    };
    let (peer, offer) = match within_patience(starting).await {
        Ok(started) => started,
        Err(fault) => return fault,
    };
    server.offers(&peer, offer.into());
    *ready_since = Some(Instant::now());
    let subscribed = async {
        subscribe(server, &peer).await;
        std::future::pending().await
    };
    tokio::select! {
        () = link.ended() => Fault::closed(),
        fault = keep_lists(server, &peer) => fault,
        never = subscribed => never,
    }
}

async fn within_patience<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let silent = || Fault::Unsent(format!("it gave no answer in {START_PATIENCE:?}"));
    timeout(START_PATIENCE, work).await.map_err(|_| silent())?
}

/// The older greeting goes first, since the newer one ends some servers that do not know it.
async fn connect(server: &Arc<Server>, link: &mut Link) -> Result<(Peer, Visit), Fault> {
    let opened = server.open().await.map_err(Fault::unsent)?;
    server.guard.set_code(&opened.code);
    let visit = server.guard.admit().await.map_err(Fault::Unapproved)?;
    let peer = match link.open(server, &opened, Greeting::Initialize).await {
        Err(declined @ Fault::Declined(_)) => {
            link.close().await;
            let second = link.open(server, &opened, Greeting::Discover).await;
            second.map_err(|fault| if matches!(fault, Fault::SignIn(_)) { fault } else { declined })
        }
        first => first,
    };
    Ok((peer?, visit))
}

/// Listing is also how a remote server is found to be gone, or to have forgotten the session.
async fn keep_lists(server: &Server, peer: &Peer) -> Fault {
    loop {
        server.lists_wanted.notified().await;
        let visit = match server.guard.admit().await {
            Ok(visit) => visit,
            Err(doubt) => return Fault::Unapproved(doubt),
        };
        let earlier = server.now().offer;
        match within_patience(Offer::fetch(peer, &server.name, &earlier)).await {
            Ok(offer) => server.offers(peer, offer.into()),
            Err(fault) if server.is_remote() => return fault,
            Err(_) => server.offers(peer, earlier),
        }
        drop(visit);
        sleep(LISTING_PAUSE).await;
    }
}

/// From the protocol of 2026 on, a server tells of changes only when it is asked to.
async fn subscribe(server: &Server, peer: &Peer) -> Option<()> {
    let info = peer.peer_info().filter(|info| !info.protocol_version.has_initialize())?;
    let lists = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed();
    let lists = lists.resources_list_changed().build().supported_by(&info.capabilities);
    let mut changes = peer.listen(lists).await.ok()?;
    loop {
        changes.next().await.ok()??;
        server.list_again();
    }
}
