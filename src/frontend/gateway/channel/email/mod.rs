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
use self::letter::Letter;
use super::kinds::Opened;
use super::{
    Account, Address, Attachment, Channel, ChannelError, Content, Incoming, Intake, Outgoing,
};
use crate::capability::email::{Mail, Mailer, SendError, Sent, Server};
use crate::capability::network::mail::outside;
use crate::platform::blocking;
use crate::platform::dirs::Dirs;
use crate::protocol::text::one_line;

struct Email {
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
            SendError::Login(text) => Self::Fatal(text),
        }
    }
}

/// `None` for mail that is not for a chat. An answer to an agent's own letter goes to its mailbox.
fn sort(raw: &[u8], mailer: &Mailer, authserv: Option<&str>) -> anyhow::Result<Option<Incoming>> {
    let Some(letter) = Letter::parse(raw, mailer.address.as_ref(), authserv) else {
        return Ok(None);
    };
    let Letter { id, mail, sender, sender_name, is_reply, is_automatic, is_vouched_for } = letter;
    let answered = mailer.sent.answered(&mail.references, &sender);
    if let Some(Sent { origin: Some(origin), .. }) = &answered {
        return outside::receive(origin, &id, &sender, mail).map(|()| None);
    }
    // Two programs would answer each other for ever.
    if is_automatic {
        return Ok(None);
    }
    let Mail { subject, body, references, files, .. } = mail;
    let text = match (subject.as_str(), body.as_str()) {
        (_, body) if is_reply || subject.is_empty() || body.starts_with('/') => body.into(),
        (subject, "") => subject.into(),
        (subject, body) => format!("Subject: {subject}\n\n{body}"),
    };
    let attach = |(name, bytes): (String, Vec<u8>)| Attachment {
        name,
        content: Content::Base64(BASE64.encode(bytes)),
    };
    let thread = Some(serde_json::to_string(&Thread { subject, references })?);
    Ok((!text.is_empty() || !files.is_empty()).then(|| Incoming {
        id,
        from: Address { chat: sender.clone(), thread },
        sender,
        sender_name,
        is_proven: is_vouched_for || answered.is_some(),
        is_group: false,
        text,
        attachments: files.into_iter().map(attach).collect(),
    }))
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
                let raw = inbox.fetch(uid).await?;
                let (mailer, authserv) = (self.mailer.clone(), self.authserv.clone());
                let sorted = blocking(move || sort(&raw, &mailer, authserv.as_deref())).await;
                if let Some(incoming) =
                    sorted.map_err(|it| ChannelError::Passing(format!("{it:#}")))?
                {
                    intake.accept(incoming).await?;
                }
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
        Vec::from_iter(Some(text.trim_end()).filter(|it| !it.is_empty()).map(String::from))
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
