//! Email: IMAP in, SMTP out. A chat is one correspondent, and an answer joins the thread it answers.

mod imap;
mod letter;
mod mime;
mod proof;
mod quoting;
mod sorting;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use self::imap::Inbox;
use super::kinds::Opened;
use super::{Account, Channel, ChannelError, Intake, Outgoing, Receipt};
use crate::capability::email::{Mail, Mailer, SendError, Server};
use crate::platform::dirs::Dirs;
use crate::protocol::text::one_line;

#[derive(Clone)]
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
    /// The mail's number and digest, if nothing proves who wrote it.
    unproven: Option<String>,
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
            SendError::Unsure(text) => Self::Unsure(text),
            SendError::Refused(text) => Self::Refused(text),
            SendError::Setup(text) => Self::Fatal(text),
        }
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
                self.take_in(&mut inbox, uid, intake).await?;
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

    async fn send(&self, message: &Outgoing) -> Result<Receipt, ChannelError> {
        let thread = message.to.thread.as_ref().and_then(|it| serde_json::from_str(it).ok());
        let (subject, references, unproven) = match thread {
            Some(Thread { subject, references, unproven }) => {
                let letter = crate::protocol::Letter { subject, ..Default::default() };
                (letter.reply_subject(), references, unproven)
            }
            None => (one_line(&message.text, 60), Vec::new(), None),
        };
        let (to, body) = (vec![message.to.chat.clone()], message.text.clone());
        let mail = Mail { to, subject, body, references, ..Mail::default() };
        self.mailer.send_answer(&message.key, mail, unproven).await?;
        Ok(None)
    }
}
