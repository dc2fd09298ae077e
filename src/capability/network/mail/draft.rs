//! A letter before it is sent, and the limits on one.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::{Mailbox, Message};
use crate::agent::Redactor;
use crate::platform::fs;
use crate::protocol::Letter;
use crate::protocol::text::one_line;

/// The kernel's limit.
pub(super) const MAX_BODY_CHARS: usize = 50_000;
const MAX_SUBJECT_CHARS: usize = 200;
const MAX_ATTACHMENTS: usize = 20;
const MAX_ATTACHMENT_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    pub subject: String,
    pub body: String,
    pub in_reply_to: Option<String>,
    pub thread: Option<String>,
    #[serde(skip)]
    pub attachments: Vec<Attachment>,
    /// Whoever sends it will also send it as email, so it may name outside addresses.
    #[serde(skip)]
    pub may_leave: bool,
}

/// A file as it was when it was attached.
#[derive(Debug, Clone)]
pub struct Attachment {
    pub(super) name: String,
    pub(super) content: Vec<u8>,
}

impl Attachment {
    /// `real` is absolute and free of links.
    pub fn read(real: &Path) -> anyhow::Result<Self> {
        let mut content = Vec::new();
        fs::open(real)
            .and_then(|file| file.take(MAX_ATTACHMENT_BYTES + 1).read_to_end(&mut content))
            .with_context(|| format!("cannot attach {}", real.display()))?;
        ensure!(
            content.len() as u64 <= MAX_ATTACHMENT_BYTES,
            "{} is larger than 16 MiB. Send its path instead",
            real.display()
        );
        Ok(Self { name: real.file_name().unwrap_or_default().to_string_lossy().into(), content })
    }

    /// Refuses a number of files before any is read.
    pub fn allow_count(count: usize) -> anyhow::Result<()> {
        ensure!(count <= MAX_ATTACHMENTS, "a letter takes at most {MAX_ATTACHMENTS} attachments");
        Ok(())
    }
}

impl Draft {
    /// From `me`, with no body yet.
    pub fn reply(to: &Letter, me: &str, to_all: bool) -> Self {
        let (recipients, cc) = to.reply_recipients(me, to_all);
        Self { to: recipients, cc, subject: to.reply_subject(), ..Self::default() }.in_thread_of(to)
    }

    pub fn in_thread_of(self, letter: &Letter) -> Self {
        Self { in_reply_to: Some(letter.id.clone()), thread: Some(letter.thread.clone()), ..self }
    }

    /// Masks provider keys in the text, and refuses a file that holds one.
    pub fn without_secrets(mut self, redactor: &Redactor) -> anyhow::Result<Self> {
        redactor.mask(&mut self.subject);
        redactor.mask(&mut self.body);
        for Attachment { name, content } in &self.attachments {
            let holds = |key: &String| memchr::memmem::find(content, key.as_bytes()).is_some();
            ensure!(!redactor.secrets().iter().any(holds), "{name} holds a key, so it is not sent");
        }
        Ok(self)
    }

    pub(super) fn recipients(&self) -> impl Iterator<Item = &String> {
        self.to.iter().chain(&self.cc).chain(&self.bcc)
    }

    /// Within the limits, and with each recipient once, by the address of an agent that exists.
    pub(super) fn checked(mut self, sender: &Mailbox) -> anyhow::Result<Self> {
        self.to = sender.resolve(&self.to, self.may_leave)?;
        self.cc = sender.resolve(&self.cc, self.may_leave)?;
        self.bcc = sender.resolve(&self.bcc, self.may_leave)?;
        self.cc.retain(|name| !self.to.contains(name));
        self.bcc.retain(|name| !self.to.contains(name) && !self.cc.contains(name));
        ensure!(
            self.recipients().next().is_some(),
            "say whom it is to. The agents are: {}",
            sender.network.names().join(", ")
        );
        self.subject = one_line(&self.subject, MAX_SUBJECT_CHARS);
        ensure!(
            !self.body.trim().is_empty()
                || !self.subject.is_empty()
                || !self.attachments.is_empty(),
            "the letter is empty. Give it a body"
        );
        ensure!(
            self.body.chars().count() <= MAX_BODY_CHARS,
            "the body has more than 50,000 characters. Put it in a file and attach that"
        );
        for at in 0..self.attachments.len() {
            let (earlier, rest) = self.attachments.split_at_mut(at);
            while earlier.iter().any(|it| it.name.to_lowercase() == rest[0].name.to_lowercase()) {
                rest[0].name.insert_str(0, &format!("{}-", at + 1));
            }
        }
        Ok(self)
    }

    pub(super) fn message(&self, id: String, from: &str, at: i64, hops: u32) -> Message {
        let letter = Letter {
            thread: self.thread.clone().unwrap_or_else(|| id.clone()),
            id,
            from: from.into(),
            to: self.to.clone(),
            cc: self.cc.clone(),
            bcc: self.bcc.clone(),
            subject: self.subject.clone(),
            body: self.body.as_str().into(),
            at,
            ..Letter::default()
        };
        let in_reply_to = self.in_reply_to.clone();
        Message { letter, in_reply_to, hops: Some(hops), shares_id: true, has_probe_type: false }
    }
}
