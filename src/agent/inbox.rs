//! What has come for the agent and is not in its history yet. It is taken up before the next step.

use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::platform::lock;
use crate::protocol::{Image, Notification};

#[derive(Clone, Default)]
pub struct Inbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    changed: Notify,
}

#[derive(Default)]
struct Waiting {
    prompts: Vec<Prompt>,
    news: Vec<Notification>,
    /// Letters that wait for the next turn, and do not start one.
    held: Vec<Notification>,
    errands: Vec<Errand>,
    expected: usize,
    is_closed: bool,
    is_winding_up: bool,
}

pub(super) struct Prompt {
    pub text: String,
    pub images: Vec<Image>,
}

/// A request that needs the history but is no message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Errand {
    Molt,
    ShowContext,
    Aside(String),
}

/// While this exists, a turn that has its answer stays open for the news that is to come.
pub struct Expected(Inbox);

impl Drop for Expected {
    fn drop(&mut self) {
        self.0.change(|waiting| waiting.expected -= 1);
    }
}

impl Inbox {
    pub fn push(&self, text: String, images: Vec<Image>) {
        if !text.trim().is_empty() || !images.is_empty() {
            self.change(|waiting| waiting.prompts.push(Prompt { text, images }));
        }
    }

    pub fn notify(&self, notification: Notification) {
        self.change(|waiting| waiting.news.push(notification));
    }

    pub fn expect(&self) -> Expected {
        self.change(|waiting| waiting.expected += 1);
        Expected(self.clone())
    }

    pub fn ask(&self, errand: Errand) {
        self.change(|Waiting { errands, .. }| {
            errands.extend((!errands.contains(&errand)).then_some(errand));
        });
    }

    /// Whether a prompt or a notification waits.
    pub fn has_prompts(&self) -> bool {
        let waiting = lock(&self.0.waiting);
        !waiting.prompts.is_empty() || !waiting.news.is_empty()
    }

    /// Whether letters wait that the last turn never came to.
    pub fn has_held(&self) -> bool {
        !lock(&self.0.waiting).held.is_empty()
    }

    /// Says that the session is ending, so that its turn does not count as called off.
    pub fn close(&self) {
        lock(&self.0.waiting).is_closed = true;
    }

    /// Whether a turn has said that it has ended, and is still being saved.
    pub fn is_winding_up(&self) -> bool {
        lock(&self.0.waiting).is_winding_up
    }

    pub(super) fn set_winding_up(&self, is_winding_up: bool) {
        lock(&self.0.waiting).is_winding_up = is_winding_up;
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.0.waiting).is_closed
    }

    /// Letters are safe in the mailbox, and must stay unread until the model has seen them.
    pub(super) fn hold_letters(&self) {
        let Waiting { news, held, .. } = &mut *lock(&self.0.waiting);
        held.extend(news.extract_if(.., |it| it.source == "mail" && !it.id.is_empty()));
    }

    pub(super) fn release_letters(&self) {
        let Waiting { news, held, .. } = &mut *lock(&self.0.waiting);
        news.splice(..0, held.drain(..));
    }

    pub fn has_errands(&self) -> bool {
        !lock(&self.0.waiting).errands.is_empty()
    }

    /// Returns once [`Self::has_prompts`]. Safe to cancel.
    pub async fn arrival(&self) {
        self.until(|| self.has_prompts()).await;
    }

    /// Takes out the text of the prompts that wait, which then never reach the model.
    pub fn withdraw(&self) -> Vec<String> {
        let prompts = &mut lock(&self.0.waiting).prompts;
        prompts.extract_if(.., |it| it.images.is_empty()).map(|prompt| prompt.text).collect()
    }

    pub(super) fn is_expecting(&self) -> bool {
        lock(&self.0.waiting).expected > 0
    }

    pub(super) async fn arrival_of_expected(&self) {
        self.until(|| self.has_prompts() || self.has_errands() || !self.is_expecting()).await;
    }

    pub(super) fn first_prompt(&self) -> Option<String> {
        lock(&self.0.waiting).prompts.first().map(|prompt| prompt.text.clone())
    }

    /// The texts of the notifications that set the agent a task, as a prompt does.
    pub(super) fn assignments(&self) -> Vec<String> {
        let waiting = lock(&self.0.waiting);
        let tasks =
            waiting.news.iter().filter(|news| matches!(news.source.as_str(), "goal" | "mission"));
        tasks.map(|news| news.text.clone()).collect()
    }

    /// What a turn on this inbox is about.
    pub(super) fn headline(&self) -> Option<String> {
        self.first_prompt().or_else(|| {
            let waiting = lock(&self.0.waiting);
            waiting.news.first().map(|news| format!("{}: {}", news.source, news.subject))
        })
    }

    pub(super) fn prompt_bytes(&self) -> usize {
        let waiting = lock(&self.0.waiting);
        let news = waiting.news.iter().map(|news| news.text.len());
        waiting.prompts.iter().map(|prompt| prompt.text.len()).chain(news).sum()
    }

    pub(super) fn take_prompt(&self) -> Option<Prompt> {
        let prompts = &mut lock(&self.0.waiting).prompts;
        (!prompts.is_empty()).then(|| prompts.remove(0))
    }

    /// The oldest notifications that fit in `max_bytes`, and always the first.
    pub(super) fn take_news(&self, max_bytes: usize) -> Vec<Notification> {
        let news = &mut lock(&self.0.waiting).news;
        let mut bytes = 0;
        let fitting = news.iter().take_while(|it| {
            bytes += it.subject.len() + it.text.len();
            bytes <= max_bytes
        });
        let count = fitting.count().max(1).min(news.len());
        news.drain(..count).collect()
    }

    pub(super) fn take_errands(&self) -> Vec<Errand> {
        std::mem::take(&mut lock(&self.0.waiting).errands)
    }

    fn change(&self, change: impl FnOnce(&mut Waiting)) {
        change(&mut lock(&self.0.waiting));
        self.0.changed.notify_waiters();
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let changed = self.0.changed.notified();
            if holds() {
                return;
            }
            changed.await;
        }
    }
}
