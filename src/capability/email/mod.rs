//! Sending through the user's email account: the email channel's answers, and agents' own letters.

mod sent;
mod server;

use std::time::Duration;

use anyhow::Context;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::{self, client};
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

pub use self::sent::{Origin, Sent, SentMail};
pub use self::server::{Login, Server, Tls};
use crate::platform::accounts::{self, Account};
use crate::platform::blocking;
use crate::platform::dirs::Dirs;
use crate::protocol::text::one_line;

/// The kind of channel whose account is used.
pub const KIND: &str = "email";

const PATIENCE: Duration = Duration::from_secs(60);
const SLOWEST_BYTES_A_SECOND: usize = 20_000;
/// "Authentication required", "too weak", "failed" and "needs encryption".
const LOGIN_CODES: [u16; 4] = [530, 534, 535, 538];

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
    smtp: Server,
}

/// In lower case, if `text` is one bare address.
pub fn address(text: &str) -> Option<String> {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "\"<>,".contains(c);
    let text = text.trim().to_lowercase();
    (!text.contains(is_odd) && text.parse::<Address>().is_ok()).then_some(text)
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
            smtp: Server::parse(smtp, "smtp", [587, 465])?,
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
        let transport = self.transport().await?;
        self.within(PATIENCE, transport.test_connection()).await.map(drop)
    }

    /// `key` is random letters and digits, and becomes the mail's id. With no `origin` the mail is
    /// a chat's answer, and is marked so that no other program answers it.
    pub async fn send(
        &self,
        key: &str,
        mail: Mail,
        origin: Option<Origin>,
    ) -> Result<(), SendError> {
        let bytes = mail.files.iter().map(|(_, content)| content.len()).sum::<usize>();
        let patience = PATIENCE + Duration::from_secs((bytes / SLOWEST_BYTES_A_SECOND) as u64);
        let (mailer, key) = (self.clone(), key.to_owned());
        let message = blocking(move || {
            let sent = Sent { to: [&mail.to[..], &mail.cc, &mail.bcc].concat(), origin };
            let message = mailer.compose(&key, mail, sent.origin.as_ref());
            let message = message.map_err(|it| SendError::Refused(format!("{it:#}")))?;
            let noted = mailer.sent.note(&key, &sent);
            noted.map(|()| message).map_err(|it| SendError::Passing(format!("{it:#}")))
        });
        let (message, transport) = (message.await?, self.transport().await?);
        self.within(patience, transport.send(message)).await.map(drop)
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

    async fn transport(&self) -> Result<AsyncSmtpTransport<Tokio1Executor>, SendError> {
        let Server { host, port, tls } = self.smtp.clone();
        let builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&host).port(port);
        // It reads the system's certificates.
        let trust = blocking(|| client::TlsParameters::new(host)).await;
        let trust = trust.map_err(|error| self.explain(&error))?;
        let Login { user, password } = self.login.clone();
        let builder = builder.credentials(Credentials::new(user, password)).tls(match tls {
            Tls::AtOnce => client::Tls::Wrapper(trust),
            Tls::Upgrade => client::Tls::Required(trust),
            Tls::IfOffered => client::Tls::Opportunistic(trust),
        });
        Ok(builder.build())
    }

    /// The library's own limit covers only connecting.
    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, smtp::Error>>,
    ) -> Result<T, SendError> {
        let silence = |_| SendError::Passing("SMTP: the server does not answer".into());
        tokio::time::timeout(limit, work).await.map_err(silence)?.map_err(|it| self.explain(&it))
    }

    fn explain(&self, error: &smtp::Error) -> SendError {
        let text = format!("SMTP: {}", one_line(&error.to_string(), 300));
        match error.status().map(u16::from) {
            Some(code) if LOGIN_CODES.contains(&code) => {
                SendError::Setup(self.login.refusal("SMTP"))
            }
            // Such as a server that offers no encryption, or no way to log in.
            _ if error.is_client() => SendError::Setup(text),
            _ if error.is_permanent() => SendError::Refused(text),
            _ => SendError::Passing(text),
        }
    }
}
