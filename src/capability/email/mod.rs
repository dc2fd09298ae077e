//! Sending through the user's email account: the email channel's answers, and agents' own letters.

mod sent;
mod server;
mod smtp;

use anyhow::{Context, anyhow, bail};
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, MultiPart, SinglePart};
use lettre::{Address, Message};

pub use self::sent::{Origin, Sent, SentMail};
pub use self::server::{Login, Server, Tls};
use crate::platform::accounts::{self, Account};
use crate::platform::dirs::Dirs;
use crate::platform::{blocking, random_id};
use crate::protocol::text::one_line;

/// The kind of channel whose account is used.
pub const KIND: &str = "email";

/// As a signature, which another troop leaves out: there the letter may be a command.
const REPEATED: &str = "\n\n-- \nPossibly sent before.";

#[derive(Debug, Clone, Default)]
pub struct Mail {
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    pub subject: String,
    pub body: String,
    /// The ids of the thread's earlier mail, oldest first and without angle brackets.
    pub references: Vec<String>,
    /// Names and contents.
    pub files: Vec<(String, Vec<u8>)>,
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("{0}")]
    Passing(String),
    /// The server may have taken the mail.
    #[error("{0}")]
    Unsure(String),
    #[error("{0}")]
    Refused(String),
    /// No mail can leave until the user mends the channel.
    #[error("{0}")]
    Setup(String),
}

#[derive(Clone)]
pub struct Mailer {
    pub address: Address,
    pub login: Login,
    pub sent: SentMail,
    server: Server,
}

/// In lower case, if `text` is one bare address.
pub fn address(text: &str) -> Option<String> {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "\"<>,".contains(c);
    let text = text.trim().to_lowercase();
    (!text.contains(is_odd) && text.parse::<Address>().is_ok()).then_some(text)
}

impl Mail {
    fn recipients(&self) -> Vec<String> {
        [&self.to[..], &self.cc, &self.bcc].concat()
    }

    /// The same for each attempt of one agent's at this letter.
    fn digest(&self, Origin { network, agent, .. }: &Origin) -> String {
        let words = (network, agent, self.recipients(), &self.subject, &self.body);
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{words:?}").as_bytes());
        for (name, content) in &self.files {
            hasher.update(name.as_bytes()).update(content);
        }
        hasher.finalize().to_string()
    }
}

impl Mailer {
    /// Does no I/O.
    pub fn new(account: &Account, dirs: &Dirs) -> anyhow::Result<Self> {
        let own = account.setting("address").unwrap_or_default().trim();
        let smtp = account.setting("smtp").context("give --set smtp=smtps://HOST")?;
        let user = account.setting("user").unwrap_or(own).trim().into();
        Ok(Self {
            address: own
                .parse()
                .ok()
                .context("give --set address=NAME@DOMAIN, with nothing around it")?,
            login: Login { user, password: account.secret.clone() },
            sent: SentMail::new(dirs),
            server: Server::parse(smtp, "smtp", [587, 465])?,
        })
    }

    /// That of the first email channel. Waits for the disk.
    pub fn of_user(dirs: &Dirs) -> anyhow::Result<Self> {
        let account = accounts::load(dirs)?.into_iter().find(|account| account.kind == KIND);
        let account = account.context(
            "mail to an outside address needs an email channel. The user adds one with \
             `troop channel add email`",
        )?;
        Self::new(&account.unsealed(dirs)?, dirs)
    }

    pub async fn check(&self) -> Result<(), SendError> {
        smtp::check(&self.server, &self.login).await
    }

    /// A chat's answer, marked so that no other program answers it. `key` is random letters and
    /// digits, and becomes the mail's id.
    pub async fn send_answer(
        &self,
        key: &str,
        mail: Mail,
        asks_about: Option<String>,
    ) -> Result<(), SendError> {
        self.send(key.into(), Sent { to: mail.recipients(), origin: None, asks_about }, mail).await
    }

    /// An agent's own letter. One that may have left already keeps its id, by which its recipient
    /// knows the repeat. An error is for the agent to read.
    pub async fn send_letter(&self, mut mail: Mail, origin: Origin) -> anyhow::Result<()> {
        let (record, fresh) = (self.sent.clone(), random_id(24));
        let (digest, key) = (mail.digest(&origin), fresh.clone());
        let name = digest.clone();
        let earlier = blocking(move || record.doubt(&name, &key)).await.context("Not sent")?;
        let was_in_doubt = earlier.is_some();
        if was_in_doubt {
            mail.body += REPEATED;
        }
        let sent = Sent { to: mail.recipients(), origin: Some(origin), asks_about: None };
        let outcome = match self.send(earlier.unwrap_or(fresh), sent, mail).await {
            Err(error) if was_in_doubt || matches!(error, SendError::Unsure(_)) => bail!(
                "It may or may not have left ({error}). Send it again word for word: it then \
                 counts as the same mail"
            ),
            outcome => outcome.map_err(|error| anyhow!("Not sent: {error}")),
        };
        let record = self.sent.clone();
        blocking(move || record.end_doubt(&digest)).await;
        outcome
    }

    async fn send(&self, key: String, sent: Sent, mail: Mail) -> Result<(), SendError> {
        let mailer = self.clone();
        let prepared = blocking(move || {
            let message = mailer.compose(&key, mail, sent.origin.as_ref());
            let message = message.map_err(|it| SendError::Refused(format!("{it:#}")))?;
            mailer.sent.note(&key, &sent).map_err(|it| SendError::Passing(format!("{it:#}")))?;
            Ok((message.envelope().clone(), message.formatted()))
        });
        let (envelope, bytes) = prepared.await?;
        smtp::submit(&self.server, &self.login, &envelope, &bytes).await
    }

    /// The library encodes every header, so no text can start another.
    fn compose(&self, key: &str, mail: Mail, origin: Option<&Origin>) -> anyhow::Result<Message> {
        let name = origin.map_or("troop".into(), |origin| format!("{} at troop", origin.agent));
        let mut builder = Message::builder()
            .from(Mailbox::new(Some(name), self.address.clone()))
            .subject(one_line(&mail.subject, 250))
            .message_id(Some(format!("<{key}@{}>", self.address.domain())));
        let mailbox = |text: &String| text.parse().map(|address| Mailbox::new(None, address));
        builder = mail.to.iter().try_fold(builder, |it, to| mailbox(to).map(|to| it.to(to)))?;
        builder = mail.cc.iter().try_fold(builder, |it, cc| mailbox(cc).map(|cc| it.cc(cc)))?;
        builder =
            mail.bcc.iter().try_fold(builder, |it, bcc| mailbox(bcc).map(|bcc| it.bcc(bcc)))?;
        let ids: Vec<_> = mail.references.iter().map(|id| format!("<{id}>")).collect();
        if let Some(last) = ids.last() {
            builder = builder.in_reply_to(last.clone()).references(ids.join(" "));
        }
        if origin.is_none() {
            let name = HeaderName::new_from_ascii_str("Auto-Submitted");
            builder = builder.raw_header(HeaderValue::new(name, "auto-replied".into()));
        }
        let text = SinglePart::plain(mail.body);
        if mail.files.is_empty() {
            return Ok(builder.singlepart(text)?);
        }
        let mut parts = MultiPart::mixed().singlepart(text);
        for (name, content) in mail.files {
            // Any other encoding lets a server change the file's line ends.
            let body = Body::new_with_encoding(content, ContentTransferEncoding::Base64);
            let body = body.ok().context("cannot encode an attachment")?;
            let kind = ContentType::parse("application/octet-stream")?;
            parts = parts.singlepart(Attachment::new(one_line(&name, 200)).body(body, kind));
        }
        Ok(builder.multipart(parts)?)
    }
}
