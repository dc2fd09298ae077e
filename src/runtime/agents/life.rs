//! An agent's life on its network: what wakes it, and whom it owes a report.
//!
//! Nothing here runs until the network is used.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use tokio::sync::{OnceCell, mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::herald::Herald;
use crate::agent::{Emitter, Hook, Inbox, Meter};
use crate::capability::network::mail::Post;
use crate::capability::network::{HUMAN, Itself, LEAD, Network};
use crate::platform::floor::Floor;
use crate::platform::{blocking, lock};
use crate::protocol::text::{clip_middle, one_line};
use crate::protocol::{AgentState, Command, Level, Notification, WorkerInfo};

/// Below the longest body that LingTai's kernel takes.
const REPORT_BYTES: usize = 40_000;

/// What an agent's life is made from.
#[derive(Clone)]
pub struct Parts {
    pub network: Network,
    pub parent: Option<String>,
    pub is_detached: bool,
    pub post: Arc<Post>,
    pub inbox: Inbox,
    pub emitter: Emitter,
    pub meter: Arc<Meter>,
    pub floor: Arc<Floor>,
    pub workers: watch::Receiver<Vec<WorkerInfo>>,
}

/// The session that lives this life.
#[derive(Clone)]
pub struct Tenant {
    pub session: String,
    pub commands: mpsc::WeakUnboundedSender<Command>,
    /// The letters that are in its history already.
    pub heard: HashSet<String>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Mood {
    pub is_busy: bool,
    /// Stuck or asleep, and why.
    pub rest: Option<(AgentState, String)>,
    pub model: Option<String>,
    pub wants_refresh: bool,
}

pub struct Life {
    parts: Parts,
    tenant: OnceLock<Tenant>,
    mood: watch::Sender<Mood>,
    /// Whether it got the agent's lease at once.
    begun: OnceCell<bool>,
    herald: Mutex<Option<JoinHandle<()>>>,
    ending: CancellationToken,
    /// For each agent that waits for this turn's answer, the subject and id of what it sent.
    owed: Mutex<BTreeMap<String, (String, String)>>,
}

impl Life {
    pub fn new(parts: Parts) -> Arc<Self> {
        let (tenant, mood, begun, herald, ending, owed) = Default::default();
        Arc::new(Self { parts, tenant, mood, begun, herald, ending, owed })
    }

    fn name(&self) -> &str {
        self.parts.emitter.agent()
    }

    pub fn house(&self, tenant: Tenant) {
        self.tenant.get_or_init(|| tenant);
    }

    /// Takes the agent's lease, now or when it comes free, and from then on hears mail and
    /// signals. Says whether it has the lease now; what was waiting is then in the inbox.
    pub async fn begin(&self) -> bool {
        let Some(tenant) = self.tenant.get() else { return false };
        let start = async {
            let (ready, has_lease) = oneshot::channel();
            let herald = Herald::new(self.parts.clone(), tenant.clone(), self.mood.clone());
            *lock(&self.herald) = Some(tokio::spawn(herald.run(ready, self.ending.clone())));
            has_lease.await.unwrap_or(false)
        };
        *self.begun.get_or_init(|| start).await
    }

    pub fn has_begun(&self) -> bool {
        self.begun.initialized()
    }

    pub fn has_mail(&self) -> bool {
        let inbox = self.parts.network.dir(self.name()).ok().map(|dir| dir.join("mailbox/inbox"));
        inbox.and_then(|inbox| inbox.read_dir().ok()).is_some_and(|mut it| it.next().is_some())
    }

    pub async fn end(&self) {
        self.ending.cancel();
        let herald = lock(&self.herald).take();
        if let Some(herald) = herald {
            let _ = herald.await;
        }
    }

    pub fn set_busy(&self, is_busy: bool) {
        self.mood.send_modify(|mood| {
            mood.is_busy = is_busy;
            mood.rest.take_if(|_| is_busy);
        });
    }

    pub fn set_model(&self, model: Option<&str>) {
        self.mood.send_modify(|mood| mood.model = model.map(Into::into));
    }

    pub fn rest(&self, state: AgentState, reason: &str) {
        self.mood.send_modify(|mood| mood.rest = Some((state, reason.into())));
    }

    pub fn unstick(&self) {
        self.mood.send_modify(|mood| drop(mood.rest.take_if(|rest| rest.0 == AgentState::Stuck)));
    }

    /// Returns when the agent or a signal has asked for a refresh. Safe to cancel.
    pub async fn refresh_wanted(&self) {
        let _ = self.mood.subscribe().wait_for(|mood| mood.wants_refresh).await;
        self.mood.send_modify(|mood| mood.wants_refresh = false);
    }

    /// The turn that a stop cut short was most likely for the parent.
    pub fn owe_parent(&self, subject: &str) {
        lock(&self.owed).extend(
            self.parts.parent.clone().map(|it| (it, (one_line(subject, 60), String::new()))),
        );
    }

    /// Mails a turn's answer to those who wait for it, unless the agent has written to them itself.
    /// With no answer they wait on. A failure goes to the parent in any case, and what is for a
    /// destroyed agent goes to the lead.
    pub async fn report(&self, text: String, is_failure: bool) {
        let Parts { post, parent, network, .. } = self.parts.clone();
        let written = post.take_recipients();
        lock(&self.owed).retain(|to, _| is_failure || !written.contains(to));
        if text.is_empty() {
            return;
        }
        let mut owed = std::mem::take(&mut *lock(&self.owed));
        if let Some(parent) = parent.filter(|_| is_failure) {
            owed.entry(parent).or_insert(("my work".into(), String::new()));
        }
        let send = move || {
            let sent = owed.iter().map(|(to, (subject, id))| {
                let is_gone = to != HUMAN && !network.dir(to).is_ok_and(|dir| dir.exists());
                let to = if is_gone { LEAD } else { to };
                let topic = subject.strip_prefix("Re: ").unwrap_or(subject);
                let subject = format!("{}: {topic}", if is_failure { "Stopped" } else { "Re" });
                let answered = Some(id.as_str()).filter(|id| !id.is_empty());
                post.send_text(to, &subject, &clip_middle(&text, REPORT_BYTES), answered)
            });
            sent.filter_map(Result::err).collect::<Vec<_>>()
        };
        for error in blocking(send).await {
            self.parts.emitter.notice(Level::Error, format!("the report was not sent: {error:#}"));
        }
    }

    /// Who waits for the answer to this. A peer does not, or two avatars would never stop.
    fn creditor(&self, news: &Notification) -> Option<(String, (String, String))> {
        let parent = self.parts.parent.clone()?;
        let is_mail = news.source == "mail";
        if is_mail && (news.from == HUMAN || news.from == parent) {
            return Some((news.from.clone(), (news.subject.clone(), news.id.clone())));
        }
        let sender = self.parts.network.manifest(&news.from).unwrap_or_default();
        let is_from_child = sender.spawned_by.as_deref() == Some(self.name());
        (is_from_child || !is_mail).then(|| (parent, (news.subject.clone(), String::new())))
    }
}

#[async_trait]
impl Hook for Life {
    async fn after_news(&self, news: &[Notification]) {
        lock(&self.owed).extend(news.iter().filter_map(|news| self.creditor(news)));
        let letters = news.iter().filter(|it| it.source == "mail");
        let ids: Vec<_> = letters.map(|letter| letter.id.clone()).collect();
        if !ids.is_empty() {
            let post = self.parts.post.clone();
            blocking(move || post.set_announced(&ids)).await;
        }
    }
}

#[async_trait]
impl Itself for Life {
    fn show(&self) -> String {
        let Parts { parent, meter, workers, .. } = &self.parts;
        let origin =
            parent.as_ref().map(|parent| format!(", an avatar of {parent}")).unwrap_or_default();
        let working = workers.borrow().iter().filter(|it| it.outcome.is_none()).count();
        let limit = meter.limit().map(|limit| format!(" of {limit}")).unwrap_or_default();
        format!(
            "You are {}{origin}, and active. Tokens used: {}{limit}. Workers at work: {working}.",
            self.name(),
            meter.tokens()
        )
    }

    async fn nap(&self) {
        self.parts.floor.leave();
        self.begin().await;
        self.parts.inbox.arrival().await;
    }

    fn refresh(&self) {
        self.mood.send_modify(|mood| mood.wants_refresh = true);
    }

    fn sleep(&self) {
        self.rest(AgentState::Asleep, "it chose to");
    }
}
