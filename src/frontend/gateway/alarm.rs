//! Takes each job that is due to the chat that made it, or to whoever was heard last.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::hub::Hub;
use super::ledger::Party;
use super::{log, socket};
use crate::platform::accounts;
use crate::protocol::{Command, ScheduleCommand};
use crate::runtime::Settings;
use crate::runtime::schedule::{Alarm, Due, forget_chat};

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
    loop {
        let outcome = tokio::select! {
            Some(settings) = workspaces.recv() => alarm.watch(&settings).await,
            due = alarm.next() => route(&hub, due).await,
        };
        if let Err(error) = outcome {
            log(format_args!("schedule: {error:#}"));
        }
    }
}

async fn route(hub: &Arc<Hub>, Due { workspace, chat }: Due) -> anyhow::Result<()> {
    let folder = workspace.parent().filter(|_| workspace != hub.settings.workspace());
    let tenant = folder.and_then(|it| it.file_name()?.to_str()).map(String::from);
    let accounts = accounts::load(&hub.settings.dirs)?;
    let is_heard = |party: &Party| {
        let account = accounts.iter().find(|it| it.name == party.channel);
        let is_shared = party.is_group && party.tenant.is_none();
        hub.lines.contains_key(&party.channel)
            && account.is_some_and(|it| is_shared || it.allows(&party.sender))
    };
    let is_meant = |party: &Party| chat.as_ref().map_or(!party.is_group, |key| *key == party.key);
    let parties = hub.ledger.parties(tenant.clone()).await?;
    match (parties.iter().find(|party| is_meant(party) && is_heard(party)), chat) {
        (Some(party), chat) => hub.wake(&party.key).ring_for_jobs(chat),
        (None, Some(gone)) => {
            log(format_args!("the jobs of {gone} are removed, as that chat is no longer heard"));
            forget_chat(&hub.settings_of(tenant).await?, &gone).await?;
        }
        (None, None) => {
            let settings = hub.settings_of(tenant).await?;
            let fire = Command::Schedule(ScheduleCommand::FireJobs { chat: None });
            socket::tell_latest(hub, settings, fire).await?;
        }
    }
    Ok(())
}
