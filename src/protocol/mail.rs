//! The mail of a network, as a frontend sees it. Every event here is live.
//!
//! A frontend keeps a map of [`Letter`]s by id: [`MailEvent::MailLoaded`] fills it, and
//! [`MailEvent::MailChanged`] keeps it current. The copies of a message, in the mailboxes of its
//! sender and its recipients, are one letter. All text is as the sender wrote it, so untrusted.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The user acts as `human`. A command that fails is answered by [`MailEvent::MailFailed`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MailCommand {
    /// Answered by [`MailEvent::MailSent`].
    SendMail {
        to: Vec<String>,
        #[serde(default)]
        cc: Vec<String>,
        #[serde(default)]
        subject: String,
        body: String,
        /// The id of the letter that this answers, whose thread it joins.
        #[serde(default)]
        in_reply_to: Option<String>,
    },
    /// Marks the human's own copies of these letters read, and no agent's.
    MarkMailRead { ids: Vec<String> },
    /// Lets held letters wake their recipients, with a fresh hop budget.
    ReleaseMail { ids: Vec<String> },
    /// A regular expression, in any letter case, over names, subjects and bodies. One that does
    /// not parse is taken as plain text. Answered by [`MailEvent::MailFound`].
    SearchMail { query: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MailEvent {
    /// The newest letters of a large network, oldest first, to show until [`Self::MailLoaded`].
    /// Their ids and threads may differ there.
    MailLoading {
        letters: Vec<Arc<Letter>>,
    },
    /// All the mail there is, oldest first. It replaces what the frontend held.
    MailLoaded {
        letters: Vec<Arc<Letter>>,
        volumes: Vec<MailVolume>,
    },
    MailChanged {
        /// Letters that have just appeared, oldest first.
        arrived: Vec<Arc<Letter>>,
        /// Each replaces the letter with its id.
        updated: Vec<Arc<Letter>>,
        removed: Vec<String>,
        /// The new counts of the pairs that changed. Zero means that there is no mail left.
        volumes: Vec<MailVolume>,
    },
    MailFound {
        query: String,
        ids: Vec<String>,
    },
    MailSent {
        id: String,
    },
    MailFailed {
        reason: String,
    },
    /// The agent of this event has written to the human. Its conversation shows the letter.
    /// Unlike the events above, this one comes in the agent's own stream.
    MailToHuman {
        letter: Arc<Letter>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Letter {
    /// Unique in the network.
    pub id: String,
    /// The same for all the letters of a thread. Not for display.
    pub thread: String,
    pub from: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    /// The recipients that the others were not told of.
    pub bcc: Vec<String>,
    pub subject: String,
    pub body: Arc<str>,
    /// When it was sent, in Unix milliseconds.
    pub at: i64,
    pub attachments: Vec<PathBuf>,
    /// The recipients that have not read it.
    pub unread_by: Vec<String>,
    /// The recipients that it did not wake, because it is past the hop budget.
    pub held_for: Vec<String>,
}

impl Letter {
    pub fn recipients(&self) -> impl Iterator<Item = &str> {
        self.to.iter().chain(&self.cc).chain(&self.bcc).map(String::as_str)
    }

    /// Whether `agent` sent or received it.
    pub fn involves(&self, agent: &str) -> bool {
        self.from == agent || self.recipients().any(|name| name == agent)
    }

    pub fn is_unread_by(&self, agent: &str) -> bool {
        self.unread_by.iter().any(|name| name == agent)
    }

    /// The `to` and `cc` of an answer from `me`. An answer to one's own letter follows it.
    pub fn reply_recipients(&self, me: &str, to_all: bool) -> (Vec<String>, Vec<String>) {
        let to = if self.from == me { self.to.clone() } else { vec![self.from.clone()] };
        let others = self.to.iter().chain(&self.cc);
        let cc =
            others.filter(|name| to_all && *name != me && !to.contains(name)).cloned().collect();
        (to, cc)
    }

    pub fn is_reply(&self) -> bool {
        self.topic().len() != self.subject.trim().len()
    }

    pub fn reply_subject(&self) -> String {
        format!("Re: {}", self.topic())
    }

    /// The subject without its leading "Re:" marks.
    pub fn topic(&self) -> &str {
        let mut topic = self.subject.trim();
        while let Some((mark, rest)) = topic.split_at_checked(3)
            && mark.eq_ignore_ascii_case("re:")
        {
            topic = rest.trim_start();
        }
        topic
    }
}

/// How many letters one agent has sent to another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MailVolume {
    pub from: String,
    pub to: String,
    pub count: u32,
}
