//! Building a host, on a new session or on a stored one.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::sync::mpsc;

use super::Host;
use crate::agent::{Agent, Emitter, Journal, Shape};
use crate::platform::store::{SessionKey, SessionLease, Store, StoreError};
use crate::platform::{lock, random_id};
use crate::protocol::{Agenda, Command, EventKind};
use crate::runtime::agents::Tenant;
use crate::runtime::desk::Desk;
use crate::runtime::equipment::equip;
use crate::runtime::link::Mark;
use crate::runtime::{LEAD, Resume, Settings};

pub const SESSION_ID_CHARS: usize = 10;

impl Host {
    pub(super) async fn open(
        mut settings: Settings,
        earlier: Option<String>,
        emitter: Emitter,
        commands: mpsc::UnboundedReceiver<Command>,
        sender: mpsc::WeakUnboundedSender<Command>,
    ) -> anyhow::Result<Self> {
        let (body, equipment) = equip(&settings, &emitter)?;
        let shape = settings.options.output_schema.clone().map(Shape::new).transpose();
        let shape =
            shape.map_err(|problem| anyhow!("the output schema is not valid: {problem}"))?;
        let lease = match &earlier {
            Some(id) => Some(await_lease(&settings.store, id).await?),
            None => None,
        };
        let session = earlier.unwrap_or_else(|| random_id(SESSION_ID_CHARS));
        let workspace = settings.workspace.clone();
        let key = SessionKey {
            id: session.clone(),
            workspace: workspace.clone(),
            agent: emitter.agent().clone(),
        };
        let mut journal = Journal::new(key, Some(settings.store.clone()), emitter.clone());
        equipment.memory.join(&session);
        if lease.is_some() {
            equipment.checkpoints.join(&session);
            let mut agenda = Agenda::default();
            journal.load(settings.options.replay, |event| agenda.apply(event)).await?;
            equipment.goals.load(agenda);
        }
        // A fallback served only for want of the first choice, which is tried again.
        if let Some((provider, model)) =
            journal.last_model().filter(|last| !settings.is_fallback(last.0))
        {
            let options = &mut settings.options;
            if options.provider.get_or_insert_with(|| provider.into()) == provider {
                options.model.get_or_insert_with(|| model.into());
            }
            *lock(&equipment.crew.settings) = settings.clone();
        }
        let tenant = Tenant { session: session.clone(), commands: sender, heard: journal.heard() };
        equipment.life.set_model(journal.last_model().map(|last| last.1));
        // Which of the chats hears the lead's mail is for the service to say.
        if settings.linger.is_none() || settings.options.chat.is_none() {
            equipment.life.house(tenant.clone());
        }

        let (resumed, limits) = (journal.is_saved(), settings.limits());
        let desk = Desk::new(settings, equipment, emitter.clone(), commands, tenant);
        let (brain, inbox) = (desk.brain(), desk.inbox.clone());
        let agent = Agent { brain, body, journal, inbox, limits, shape: shape.map(Arc::new) };
        let mut host = Self { agent, desk, lease, mark: None, failures: 0 };
        host.take_up_role(resumed).await?;
        emitter.emit(EventKind::SessionStart { session, workspace, resumed });
        host.agent.journal.close_crashed_turn();
        host.offer_goal();
        Ok(host)
    }

    async fn take_up_role(&mut self, resumed: bool) -> anyhow::Result<()> {
        if self.desk.settings.is_on_screen() {
            if self.desk.settings.linger.is_some() {
                self.claim();
            }
            return Ok(());
        }
        self.claim();
        let settings = &self.desk.settings;
        match settings.birth.clone() {
            _ if settings.worker.is_some() => {}
            Some(birth) => self.begin_as_avatar(&birth, resumed),
            None => self.mark = Some(Mark::set(settings, self.agent.journal.session())?),
        }
        let Desk { settings, equipment, .. } = &self.desk;
        if settings.is_resident && settings.worker.is_none() {
            let name = settings.agent();
            ensure!(
                equipment.life.begin().await,
                "{name} is running already, or its folder cannot be watched. Try `troop agent attach {name}`"
            );
            if settings.birth.is_none() {
                equipment.schedule.watch(self.agent.journal.session());
            }
        }
        Ok(())
    }
}

/// A killed process lets go of its files one by one, so it can look dead and still have this one.
async fn await_lease(store: &Store, id: &str) -> Result<SessionLease, StoreError> {
    const RETRY: Duration = Duration::from_millis(10);
    const RETRIES: usize = 200;
    for _ in 0..RETRIES {
        match store.lease(id) {
            Err(StoreError::InUse(_)) => tokio::time::sleep(RETRY).await,
            taken => return taken,
        }
    }
    store.lease(id)
}

/// The id of the session to resume, if any.
pub(super) async fn find_session(settings: &Settings) -> anyhow::Result<Option<String>> {
    let Settings { store, workspace, .. } = settings;
    let session = match (&settings.options.resume, &settings.birth) {
        (_, Some(birth)) if settings.worker.is_none() => return Ok(Some(birth.session.clone())),
        (Resume::No, _) => return Ok(None),
        // A session that has just begun may be running before it is saved.
        (Resume::Id(id), _) if crate::runtime::is_running(settings, id) => {
            return Ok(Some(id.clone()));
        }
        (Resume::Id(id), _) => store.session(id).await?,
        (Resume::Latest, _) => store.latest(workspace, LEAD).await?.with_context(|| {
            format!(
                "there is no session in {} to continue. Leave out --continue",
                workspace.display()
            )
        })?,
    };
    ensure!(
        session.agent == LEAD,
        "session {0} is that of {1}. Read it with `troop session show {0}`, or step in with `troop agent attach {1}`",
        session.id,
        session.agent,
    );
    ensure!(
        session.workspace == workspace.to_string_lossy(),
        "session {0} belongs to {1}. Resume it there: troop -C {2} --resume {0}",
        session.id,
        session.workspace,
        shlex::try_quote(&session.workspace).unwrap_or_default(),
    );
    Ok(Some(session.id))
}
