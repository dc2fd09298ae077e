//! Takes each job that is due to the chat that made it, or to whoever was heard last.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::hub::Hub;
use super::{log, socket};
use crate::protocol::{Command, ScheduleCommand};
use crate::runtime::Settings;
use crate::runtime::schedule::{Alarm, Due};

pub async fn set(hub: &Hub) -> anyhow::Result<Alarm> {
    let mut alarm = Alarm::for_service()?;
    alarm.watch(&hub.settings).await?;
    for name in hub.settings.tenant_names() {
        if let Err(error) = hub.settings_of(Some(name)).await {
            log(format_args!("{error:#}"));
        }
    }
    Ok(alarm)
}

pub async fn ring(
    hub: Arc<Hub>,
    mut alarm: Alarm,
    mut workspaces: mpsc::UnboundedReceiver<Settings>,
) {
    let mut parked = HashSet::new();
    loop {
        let outcome = tokio::select! {
            Some(settings) = workspaces.recv() => alarm.watch(&settings).await,
            due = alarm.next() => route(&hub, due, &mut parked).await,
        };
        if let Err(error) = outcome {
            log(format_args!("schedule: {error:#}"));
        }
    }
}

/// The jobs of a chat that is not heard stay due. `parked` holds those chats, each logged once.
async fn route(
    hub: &Arc<Hub>,
    Due { workspace, chat }: Due,
    parked: &mut HashSet<String>,
) -> anyhow::Result<()> {
    let folder = workspace.parent().filter(|_| workspace != hub.settings.workspace());
    let tenant = folder.and_then(|it| it.file_name()?.to_str()).map(String::from);
    for party in hub.ledger.parties(tenant.clone()).await? {
        let is_meant = chat.as_ref().map_or(!party.is_group, |key| *key == party.key);
        if is_meant && hub.hears(&party).await? {
            parked.remove(&party.key);
            hub.wake(&party.key).ring_for_jobs(chat);
            return Ok(());
        }
    }
    let Some(chat) = chat else {
        let fire = Command::Schedule(ScheduleCommand::FireJobs { chat: None });
        return socket::tell_latest(hub, hub.settings_of(tenant).await?, fire).await;
    };
    if parked.insert(chat.clone()) {
        log(format_args!("the jobs of {chat} wait until that chat is heard again"));
    }
    Ok(())
}
