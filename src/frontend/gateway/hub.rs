//! What all parts of the service share.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::conversation::{self, Bell};
use super::ledger::{Ledger, Party};
use super::line::Line;
use crate::platform::{accounts, blocking, lock};
use crate::runtime::{ApprovalMode, Resume, Settings};

/// A bookmark's owner. No channel's name has a colon.
const MAIL_READER: &str = "mail:";

pub struct Hub {
    pub settings: Settings,
    pub ledger: Ledger,
    pub lines: BTreeMap<String, Arc<Line>>,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    /// A session outlasts its connection, so sessions have a limit of their own.
    pub session_slots: Arc<Semaphore>,
    /// Held while a stored session is opened, which two clients may ask for at once.
    pub resuming: tokio::sync::Mutex<()>,
    /// The conversation that the lead's mail wakes, and that its avatars ask.
    mail_reader: Mutex<Option<String>>,
    bells: Mutex<HashMap<String, Arc<Bell>>>,
    workspaces: mpsc::UnboundedSender<Settings>,
}

impl Hub {
    /// Also gives the workspaces as they come into use, for the alarm to watch.
    pub async fn open(
        mut settings: Settings,
    ) -> anyhow::Result<(Arc<Self>, mpsc::UnboundedReceiver<Settings>)> {
        settings.options.resume = Resume::No;
        if settings.options.approvals == ApprovalMode::Refuse {
            settings.options.approvals = ApprovalMode::Ask;
        }
        let mut lines = BTreeMap::new();
        for account in accounts::load(&settings.dirs)? {
            lines.insert(account.name.clone(), Arc::new(Line::open(account, &settings.dirs)?));
        }
        let most_sessions = 2 * usize::from(settings.config.serve.max_connections.get());
        let (workspaces, used) = mpsc::unbounded_channel();
        let ledger = Ledger::open(&settings.dirs).await?;
        let hub = Self {
            mail_reader: Mutex::new(ledger.bookmark(MAIL_READER.into()).await?),
            ledger,
            settings,
            lines,
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            session_slots: Arc::new(Semaphore::new(most_sessions)),
            resuming: tokio::sync::Mutex::default(),
            bells: Mutex::default(),
            workspaces,
        };
        Ok((Arc::new(hub), used))
    }

    /// The owner's settings or a tenant's, with the config as it is now.
    pub async fn settings_of(&self, tenant: Option<String>) -> anyhow::Result<Settings> {
        let owners = self.settings.clone();
        let Some(name) = tenant else { return blocking(move || owners.reload()).await };
        let settings = blocking(move || owners.of_tenant(&name)).await?;
        let _ = self.workspaces.send(settings.clone());
        Ok(settings)
    }

    /// Whether its sender is on the list now, and its channel has tenants if it is a tenant's.
    pub async fn hears(&self, party: &Party) -> anyhow::Result<bool> {
        let (line, dirs) = (self.lines.get(&party.channel), self.settings.dirs.clone());
        let all = blocking(move || accounts::load(&dirs)).await?;
        Ok(line.is_some_and(|line| line.has_tenants == party.tenant.is_some())
            && all.iter().any(|it| it.name == party.channel && it.allows(&party.sender)))
    }

    pub fn reads_mail(&self, key: &str) -> bool {
        lock(&self.mail_reader).as_deref() == Some(key)
    }

    /// The conversation that had the mail is woken to let go of it.
    pub async fn pass_mail_to(self: &Arc<Self>, key: &str) -> anyhow::Result<()> {
        let before = lock(&self.mail_reader).replace(key.into());
        if before.as_deref() != Some(key) {
            before.iter().for_each(|before| drop(self.wake(before)));
            self.ledger.set_bookmark(MAIL_READER.into(), key.into()).await?;
        }
        Ok(())
    }

    /// Has a conversation look at the ledger, and starts it if this is the first time.
    pub fn wake(self: &Arc<Self>, key: &str) -> Arc<Bell> {
        let mut bells = lock(&self.bells);
        let bell = bells.entry(key.into()).or_insert_with(|| {
            let bell = Arc::<Bell>::default();
            self.tasks.spawn(conversation::hold(self.clone(), key.into(), bell.clone()));
            bell
        });
        bell.ring();
        bell.clone()
    }

    pub fn spawn_until_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Waits, and says whether the service still runs.
    pub async fn pause(&self, time: std::time::Duration) -> bool {
        self.stopping.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }
}
