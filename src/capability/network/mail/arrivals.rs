//! Which letters wake an agent, and what it is told of them.
//!
//! A letter is offered again until the host says that it is in the history, so a crash loses no
//! announcement.

use jiff::Timestamp;

use super::courtesy::is_courtesy;
use super::entry::Entry;
use super::marks::{Mark, Marks};
use super::{Folder, Mailbox, Message, Post};
use crate::capability::network::HUMAN;
use crate::platform::lock;
use crate::protocol::order::Order;
use crate::protocol::text::{counted, one_line};
use crate::protocol::{Letter, Notification};

const PREVIEW_BYTES: usize = 1000;
/// More at once would crowd a small window. The rest are counted.
const MOST_AT_ONCE: usize = 10;

impl Post {
    /// The id and notification of each letter that should wake the agent, oldest first.
    pub fn arrivals(&self) -> Vec<(String, Notification)> {
        *lock(&self.look_again) = None;
        self.attempt(|mailbox| {
            let mut wait = self.attempt(Mailbox::claim_from_human);
            let (marks, mut fresh) = (self.marks(mailbox), Vec::new());
            let is_new = |id: &str| marks.of(id).is_none_or(|mark| mark == Mark::Released);
            for entry in mailbox.entries(Folder::Inbox).filter(|entry| is_new(&entry.id)) {
                match entry.load(&mailbox.network) {
                    Ok(message) => fresh.push(message),
                    Err(_) => wait = wait.into_iter().chain(entry.retry_after()).min(),
                }
            }
            *lock(&self.look_again) = wait.and_then(|wait| Timestamp::now().checked_add(wait).ok());
            if fresh.is_empty() {
                return Ok(Vec::new());
            }
            fresh.order_by(|a, b| (a.letter.at, &a.letter.id).cmp(&(b.letter.at, &b.letter.id)));
            self.sift(mailbox, &marks, fresh)
        })
    }

    fn sift(
        &self,
        mailbox: &Mailbox,
        marks: &Marks,
        mut fresh: Vec<Message>,
    ) -> anyhow::Result<Vec<(String, Notification)>> {
        let ids = |messages: &[Message]| -> Vec<String> {
            messages.iter().map(|message| message.letter.id.clone()).collect()
        };
        let read = mailbox.opened_ids();
        let is_quiet = |Message { letter, .. }: &mut Message| {
            let is_from_peer = letter.from != HUMAN && letter.from != self.name;
            read.contains(&letter.id)
                || is_from_peer && (is_courtesy(letter) || !self.is_open_to(&letter.from))
        };
        let passed: Vec<_> = fresh.extract_if(.., is_quiet).collect();
        mailbox.mark(Mark::Passed, &ids(&passed))?;

        let is_past_budget =
            |message: &mut Message| marks.hops_of(message) > self.config.max_hops();
        let held: Vec<_> = fresh.extract_if(.., is_past_budget).collect();
        if let Some(first) = held.first() {
            mailbox.mark(Mark::Held, &ids(&held))?;
            let is_held = |id: &String| marks.of(id) == Some(Mark::Held) && !read.contains(id);
            if !mailbox.entries(Folder::Inbox).any(|entry| is_held(&entry.id)) {
                self.attempt(|_| self.report_held(&first.letter));
            }
        }

        // The newest stands for those that are left out, so none of them goes without a wake.
        let newest = fresh.len().saturating_sub(1);
        let left_out: Vec<_> = fresh.drain(MOST_AT_ONCE.min(newest)..newest).collect();
        mailbox.mark(Mark::Announced, &ids(&left_out))?;
        let mut news: Vec<_> = fresh.iter().map(|message| notification(&message.letter)).collect();
        if let Some(last) = news.last_mut().filter(|_| !left_out.is_empty()) {
            let more = counted(left_out.len(), "more letter");
            last.text += &format!("\n[{more} came. To list them: mail {{\"action\":\"check\"}}]");
        }
        Ok(news.into_iter().map(|it| (it.id.clone(), it)).collect())
    }

    fn report_held(&self, letter: &Letter) -> anyhow::Result<()> {
        let (from, name, hops) = (one_line(&letter.from, 64), &self.name, self.config.max_hops());
        let body = format!(
            "Mail has gone {hops} hops with no human involved, so the letter from {from} did not \
             wake {name}. To let them go on: troop mail release {}",
            letter.id
        );
        self.send_text(HUMAN, "Mail stopped at the hop budget", &body, None)
    }

    /// The model has these in its history, and its request waits for this. One
    /// that it was shown whole counts as read.
    pub fn set_announced(&self, ids: &[String]) {
        if ids.is_empty() {
            return;
        }
        self.attempt(|mailbox| {
            let (inbox, marks) = (mailbox.folder(Folder::Inbox), self.marks(mailbox));
            let entries = ids.iter().map(|id| Entry::named(&inbox, id));
            let told: Vec<_> = entries.flat_map(|entry| entry.load(&mailbox.network)).collect();
            let hops = || told.iter().map(|message| marks.hops_of(message));
            // One word from the human starts the count afresh.
            if let Some(count) = hops().find(|hops| *hops == 0).or_else(|| hops().max()) {
                mailbox.set_hops(count)?;
            }
            mailbox.mark(Mark::Announced, ids)?;
            let whole = told.into_iter().map(|message| message.letter).filter(fits_notification);
            mailbox.mark(Mark::Shown, &whole.map(|letter| letter.id).collect::<Vec<_>>())
        });
    }
}

fn fits_notification(letter: &Letter) -> bool {
    letter.body.len() <= PREVIEW_BYTES && letter.attachments.is_empty()
}

fn notification(letter: &Letter) -> Notification {
    let mut text = letter.body[..letter.body.floor_char_boundary(PREVIEW_BYTES)].to_owned();
    if !fits_notification(letter) {
        let rest =
            if letter.attachments.is_empty() { "the rest" } else { "it with its attachments" };
        text += &format!("\n[To get {rest}: mail {{\"action\":\"read\",\"id\":{:?}}}]", letter.id);
    }
    Notification {
        source: "mail".into(),
        from: one_line(&letter.from, 200),
        subject: one_line(&letter.subject, 200),
        text,
        id: letter.id.clone(),
    }
}
