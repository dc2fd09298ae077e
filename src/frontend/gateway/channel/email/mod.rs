//! Email: IMAP in, SMTP out. A chat is one correspondent, and an answer joins the thread it answers.

mod imap;
mod letter;
mod proof;
mod quoting;

use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

use self::imap::Inbox;
use self::letter::{Body, Letter};
use super::kinds::Opened;
use super::{
    Account, Address, Attachment, Channel, ChannelError, Content, Incoming, Intake, Outgoing,
};
use crate::capability::email::{Mail, Mailer, SendError, Sent, Server};
use crate::capability::network::mail::outside;
use crate::platform::accounts;
use crate::platform::dirs::Dirs;
use crate::protocol::text::one_line;

#[derive(Clone)]
struct Email {
    name: String,
    dirs: Dirs,
    imap: Server,
    mailer: Mailer,
    authserv: Option<String>,
}

/// What an answer needs to join a thread.
#[derive(Serialize, Deserialize)]
struct Thread {
    subject: String,
    references: Vec<String>,
}

pub fn open(account: &Account, dirs: &Dirs) -> Opened {
    Ok(Arc::new(Email {
        name: account.name.clone(),
        dirs: dirs.clone(),
        imap: Server::parse(&account.url, "imap", [143, 993])?,
        mailer: Mailer::new(account, dirs)?,
        authserv: account.setting("authserv").map(|name| name.trim().into()),
    }))
}

impl From<SendError> for ChannelError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Passing(text) => Self::Passing(text),
            SendError::Refused(text) => Self::Refused(text),
            SendError::Setup(text) => Self::Fatal(text),
        }
    }
}

impl Email {
    /// `None` for mail that is not for a chat. An answer to an agent's own letter goes to its mailbox.
    fn sort(&self, raw: &[u8]) -> anyhow::Result<Option<Incoming>> {
        let (own, authserv) = (self.mailer.address.as_ref(), self.authserv.as_deref());
        let Some(letter) = Letter::parse(raw, own, authserv) else { return Ok(None) };
        let answered = self.mailer.sent.answered(&letter.references, &letter.sender);
        let is_proven =
            answered.is_some() || letter.is_vouched_for && self.allows(&letter.sender)?;
        let Body { text, files, note } = if is_proven { letter.body() } else { letter.glimpse() };
        let Letter { id, subject, references, sender, sender_name, .. } = letter;
        let is_forward = ["fwd:", "fw:"].iter().any(|it| subject.to_lowercase().starts_with(it));
        let is_answer = answered.is_some() && !is_forward;
        let is_command = text.trim_start().starts_with('/');
        // The agent has not seen what is quoted from any other thread.
        let body = match is_answer || is_command || !(letter.is_reply || is_forward) {
            true => quoting::own_words(&text, letter.is_reply).to_owned() + note,
            false => text.trim().to_owned() + note,
        };
        if let Some(Sent { origin: Some(origin), .. }) = &answered {
            let mail = Mail { subject, body, references, files, ..Mail::default() };
            return outside::receive(origin, &id, &sender, mail).map(|()| None);
        }
        // Two programs would answer each other for ever.
        if letter.is_automatic {
            return Ok(None);
        }
        let text = match body.is_empty() {
            _ if is_answer || is_command || subject.is_empty() => body,
            true => subject.clone(),
            false => format!("Subject: {subject}\n\n{body}"),
        };
        let attach = |(name, bytes): (String, Vec<u8>)| Attachment {
            name,
            content: Content::Base64(BASE64.encode(bytes)),
        };
        let thread = Some(serde_json::to_string(&Thread { subject, references })?);
        Ok((!is_proven || !text.is_empty() || !files.is_empty()).then(|| Incoming {
            id,
            from: Address { chat: sender.clone(), thread },
            sender,
            sender_name,
            is_proven,
            is_group: false,
            text,
            attachments: files.into_iter().map(attach).collect(),
        }))
    }

    fn allows(&self, sender: &str) -> anyhow::Result<bool> {
        Ok(accounts::load(&self.dirs)?.iter().any(|it| it.name == self.name && it.allows(sender)))
    }
}

#[async_trait]
impl Channel for Email {
    async fn check(&self) -> Result<String, ChannelError> {
        Inbox::open(&self.imap, &self.mailer.login).await?;
        self.mailer.check().await?;
        Ok(self.mailer.address.to_string())
    }

    async fn listen(&self, intake: &dyn Intake) -> Result<(), ChannelError> {
        let mut inbox = Inbox::open(&self.imap, &self.mailer.login).await?;
        let mut waiting = inbox.resume(intake.cursor().await?.as_deref()).await?;
        intake.connected();
        loop {
            for uid in waiting {
                let (raw, email) = (inbox.fetch(uid).await?, self.clone());
                intake.accept(raw, Box::new(move |raw| email.sort(raw))).await?;
            }
            if let Some(cursor) = inbox.advance() {
                intake.save_cursor(&cursor).await?;
            }
            waiting = inbox.news().await?;
            if waiting.is_empty() {
                inbox = inbox.wait().await?;
            }
        }
    }

    fn split(&self, text: &str) -> Vec<String> {
        vec![text.trim_end().into()]
    }

    async fn send(&self, message: &Outgoing) -> Result<(), ChannelError> {
        let thread = message.to.thread.as_ref().and_then(|it| serde_json::from_str(it).ok());
        let (subject, references) = match thread {
            Some(Thread { subject, references }) => (
                crate::protocol::Letter { subject, ..Default::default() }.reply_subject(),
                references,
            ),
            None => (one_line(&message.text, 60), Vec::new()),
        };
        let (to, body) = (vec![message.to.chat.clone()], message.text.clone());
        let mail = Mail { to, subject, body, references, ..Mail::default() };
        Ok(self.mailer.send(&message.key, mail, None).await?)
    }
}
