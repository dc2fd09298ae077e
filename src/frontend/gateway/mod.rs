//! `troop serve`: agents with no terminal, behind a WebSocket and chat channels.
//!
//! A `line` listens to one channel and writes what it accepts in the `ledger`. A `conversation`
//! takes one chat's messages from there to its session, and leaves the answers there for the line's
//! courier. So a crash at any point is followed by the same steps as a start, and a `trial`
//! stops the steps that caused it.

mod alarm;
pub mod channel;
mod conversation;
mod hub;
pub mod ledger;
pub mod line;
mod socket;
mod trial;

use std::fmt::Display;
use std::fs::File;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::net::TcpListener;

use self::hub::Hub;
pub use self::socket::Keys;
use super::console;
use crate::platform::dirs::create_private;
use crate::platform::machine;
use crate::platform::signals::StopSignals;
use crate::runtime::Settings;

/// How long sessions and sends that are under way may delay the end.
const FAREWELL: Duration = Duration::from_secs(10);

/// Runs until the system asks it to stop.
pub async fn serve(settings: Settings, address: SocketAddr) -> anyhow::Result<()> {
    let mut signals = StopSignals::listen()?;
    let _alone = take_lock(&settings)?;
    trial::Trial::forget_old(&settings.dirs);
    machine::allow_many_open_files();
    let keys = Keys::open(&settings.dirs)?;
    let listener = TcpListener::bind(address).await.with_context(|| {
        format!("cannot listen on {address}. Name another address with --listen")
    })?;
    let (hub, workspaces) = Hub::open(settings).await?;
    let alarm = alarm::set(&hub).await?;

    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        log(
            "the gateway has no TLS, so its token crosses the network in clear. Put it behind a proxy",
        );
    }
    log(format_args!("serving {} on ws://{address}/ws", hub.settings.workspace().display()));
    hub.spawn_until_stop(alarm::ring(hub.clone(), alarm, workspaces));
    hub.spawn_until_stop(socket::accept(hub.clone(), listener, keys));
    for line in hub.lines.values() {
        hub.spawn_until_stop(line::listen(hub.clone(), line.clone()));
        hub.tasks.spawn(line::deliver(hub.clone(), line.clone()));
    }
    hub.ledger.unfinished().await?.iter().for_each(|key| drop(hub.wake(key)));

    signals.next().await;
    hub.stopping.cancel();
    hub.tasks.close();
    let _ = tokio::time::timeout(FAREWELL, hub.tasks.wait()).await;
    Ok(())
}

/// Two of them would both answer each message.
fn take_lock(settings: &Settings) -> anyhow::Result<File> {
    let data = &settings.dirs.data;
    let file = create_private(data).and_then(|()| File::create(data.join("serve.lock")));
    let file = file.with_context(|| format!("cannot write in {}", data.display()))?;
    ensure!(
        file.try_lock().is_ok(),
        "troop serve is running already. Stop it first, or give this one its own TROOP_HOME"
    );
    Ok(file)
}

fn log(text: impl Display) {
    console::err(format_args!("troop: {text}"));
}
