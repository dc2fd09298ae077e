//! One agent's mail service: what its tool and its host share.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use jiff::Timestamp;

use super::draft::MAX_BODY_CHARS;
use super::entry::Entry;
use super::marks::{Mark, Marks};
use super::outbox::OUTBOX;
use super::{Dispatcher, Draft, Folder, MailConfig, Mailbox};
use crate::agent::{Emitter, Hook, Note, Redactor};
use crate::capability::network::{HUMAN, Network};
use crate::platform::dirs::create_private;
use crate::platform::lock;
use crate::platform::sandbox::Sandbox;
use crate::protocol::text::{clip_middle, counted};
use crate::protocol::{EventKind, Letter, Level, MailEvent, ModelInfo};

pub struct Post {
    network: Network,
    pub(super) name: String,
    pub(super) sandbox: Arc<Sandbox>,
    pub(super) config: MailConfig,
    emitter: Emitter,
    dispatcher: Mutex<Dispatcher>,
    marks: Mutex<Arc<Marks>>,
    /// When to look again at a letter that was still being written.
    pub(super) look_again: Mutex<Option<Timestamp>>,
    recipients: Mutex<BTreeSet<String>>,
    /// The failures that the user has been told of.
    reported: Mutex<BTreeSet<String>>,
}

impl Post {
    /// Touches no file.
    pub fn new(
        network: &Network,
        name: &str,
        sandbox: &Arc<Sandbox>,
        config: &MailConfig,
        emitter: &Emitter,
    ) -> Arc<Self> {
        Arc::new(Self {
            network: network.clone(),
            name: name.into(),
            sandbox: sandbox.clone(),
            config: config.clone(),
            emitter: emitter.clone(),
            dispatcher: Mutex::new(Dispatcher::new(network)),
            marks: Mutex::default(),
            look_again: Mutex::default(),
            recipients: Mutex::default(),
            reported: Mutex::default(),
        })
    }

    pub(super) fn mailbox(&self) -> anyhow::Result<Mailbox> {
        Mailbox::of(&self.network, &self.name)
    }

    pub(super) fn marks(&self, mailbox: &Mailbox) -> Arc<Marks> {
        let mut marks = lock(&self.marks);
        Arc::make_mut(&mut marks).catch_up(mailbox);
        marks.clone()
    }

    /// For work that nobody waits on: a failure becomes a warning, once.
    pub(super) fn attempt<T: Default>(
        &self,
        work: impl FnOnce(&Mailbox) -> anyhow::Result<T>,
    ) -> T {
        self.mailbox().and_then(|mailbox| work(&mailbox)).unwrap_or_else(|error| {
            self.warn(format!("Mail: {error:#}"));
            T::default()
        })
    }

    fn warn(&self, text: String) {
        if lock(&self.reported).insert(text.clone()) {
            self.emitter.notice(Level::Warning, text);
        }
    }

    /// The folders whose file events call for [`Self::arrivals`] and then [`Self::dispatch`].
    pub fn watched(&self) -> Vec<PathBuf> {
        self.attempt(|mailbox| {
            let mut folders = vec![mailbox.folder(Folder::Inbox), lock(&self.dispatcher).watched()];
            if self.network.is_shared() {
                folders.push(Mailbox::of(&self.network, HUMAN)?.dir.join(OUTBOX));
            }
            folders.iter().try_for_each(|folder| create_private(folder))?;
            Ok(folders)
        })
    }

    /// Sends what is due in the whole network. Says when to call both this and
    /// [`Self::arrivals`] again if no file event comes first.
    pub fn dispatch(&self) -> Option<Timestamp> {
        let mut dispatcher = lock(&self.dispatcher);
        let next = dispatcher.run();
        dispatcher.failures.drain(..).for_each(|failure| self.warn(failure));
        let look_again = *lock(&self.look_again);
        next.into_iter().chain(look_again).min()
    }

    pub fn heard_from_human(&self) {
        self.attempt(|mailbox| mailbox.set_hops(0));
    }

    /// For what the runtime sends in the agent's name. A body past the limit loses its middle.
    pub fn send_text(
        &self,
        to: &str,
        subject: &str,
        body: &str,
        in_reply_to: Option<&str>,
    ) -> anyhow::Result<()> {
        let mailbox = self.mailbox()?;
        let body = clip_middle(body, MAX_BODY_CHARS - 100).into();
        let mut draft =
            Draft { to: vec![to.into()], subject: subject.into(), body, ..Draft::default() };
        if let Some((_, earlier)) = in_reply_to.and_then(|id| mailbox.message(id).ok()) {
            draft = draft.in_thread_of(&earlier.letter);
        }
        let secrets = self.sandbox.secrets(&[]);
        let draft = draft.without_secrets(&Redactor::new(|| secrets))?;
        self.show_if_for_human(mailbox.send(draft, Duration::ZERO)?);
        Ok(())
    }

    /// Whom the model has written to since the last call.
    pub fn take_recipients(&self) -> Vec<String> {
        std::mem::take(&mut *lock(&self.recipients)).into_iter().collect()
    }

    /// Takes note of a letter that the model has just had delivered.
    pub(super) fn sent(&self, letter: Letter) {
        lock(&self.recipients).extend(letter.recipients().map(String::from));
        self.show_if_for_human(letter);
    }

    fn show_if_for_human(&self, letter: Letter) {
        if letter.recipients().any(|name| name == HUMAN) {
            self.emitter.emit(EventKind::Mail(MailEvent::MailToHuman { letter: letter.into() }));
        }
    }

    /// Always so, unless the mode is private. The user is asked about each outside address.
    pub(super) fn is_open_to(&self, other: &str) -> bool {
        let is_parent = |of: &str, parent: &str| {
            self.network.dir(of).is_ok()
                && self.network.describe(of).parent.as_deref() == Some(parent)
        };
        !self.config.private
            || [HUMAN, &self.name].contains(&other)
            || self.network.is_outside(other)
            || super::contacts(&self.network, &self.name).iter().any(|address| address == other)
            || is_parent(&self.name, other)
            || is_parent(other, &self.name)
    }

    pub(super) fn permit(&self, draft: &Draft) -> anyhow::Result<()> {
        draft.recipients().try_for_each(|name| {
            ensure!(
                self.is_open_to(name),
                "mail is private and {name} is not a contact. add_contact asks the user to allow it"
            );
            Ok(())
        })
    }

    fn count_unread(&self, mailbox: &Mailbox) -> usize {
        let (marks, inbox) = (self.marks(mailbox), mailbox.folder(Folder::Inbox));
        let opened = LazyCell::new(|| mailbox.opened_ids());
        let known = marks.by_id.iter().filter(|(_, it)| matches!(it, Mark::Announced | Mark::Held));
        known
            .filter(|(id, _)| !opened.contains(*id) && Entry::named(&inbox, id).path().exists())
            .count()
    }
}

impl Hook for Post {
    fn notes(&self, _: &ModelInfo) -> Vec<Note> {
        let unread = self.mailbox().map_or(0, |mailbox| self.count_unread(&mailbox));
        if unread == 0 {
            return Vec::new();
        }
        let text = format!(
            "Your inbox has {}. To list it: use_tool mail {{\"action\":\"check\"}}",
            counted(unread, "unread letter")
        );
        vec![Note { source: "mail".into(), text }]
    }
}
