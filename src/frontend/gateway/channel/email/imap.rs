//! Reading an inbox over IMAP. Nothing in it is changed, not even which mail counts as read.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_imap::error::Error;
use async_imap::types::UnsolicitedResponse;
use async_imap::{Client, Session};
use futures_util::TryStreamExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::mime::MAX_MAIL_BYTES;
use crate::capability::email::{Login, Server, Tls};
use crate::frontend::gateway::channel::ChannelError;
use crate::protocol::text::one_line;
use crate::provider::http::tls_config;

const PATIENCE: Duration = Duration::from_secs(60);
const PATIENCE_FOR_A_MAIL: Duration = Duration::from_mins(10);
/// Servers allow 29 minutes, but routers forget a silent connection much sooner.
const IDLE_FOR: Duration = Duration::from_mins(4);
const POLL_EVERY: Duration = Duration::from_secs(30);

trait Stream: AsyncRead + AsyncWrite + Unpin + Debug + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Debug + Send> Stream for T {}

pub struct Inbox {
    session: Session<Box<dyn Stream>>,
    can_idle: bool,
    place: Place,
}

struct Place {
    /// When this changes, the server has numbered all mail anew.
    validity: u32,
    /// The last number that has been handed out.
    last: u32,
    saved: Option<u32>,
}

fn passing(cause: impl ToString) -> ChannelError {
    ChannelError::Passing(format!("IMAP: {}", one_line(&cause.to_string(), 300)))
}

async fn within<T, E: ToString>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, ChannelError> {
    let outcome = timeout(limit, work).await.map_err(|_| passing("the server does not answer"))?;
    outcome.map_err(passing)
}

async fn encrypt(server: &Server, plain: TcpStream) -> Result<Box<dyn Stream>, ChannelError> {
    let name = ServerName::try_from(server.host.clone()).map_err(passing)?;
    let connector = TlsConnector::from(Arc::new(tls_config().map_err(passing)?));
    Ok(Box::new(within(PATIENCE, connector.connect(name, plain)).await?))
}

async fn greeted<T: Stream>(stream: T) -> Result<Client<T>, ChannelError> {
    let mut client = Client::new(stream);
    let greeting = timeout(PATIENCE, client.read_response()).await;
    let silence = |_| passing("the server sends no greeting. Port 993 needs imaps://");
    greeting.map_err(silence)?.map_err(passing)?;
    Ok(client)
}

async fn connect(server: &Server) -> Result<Client<Box<dyn Stream>>, ChannelError> {
    let plain = within(PATIENCE, TcpStream::connect((server.host.as_str(), server.port))).await?;
    if server.tls == Tls::AtOnce {
        return greeted(encrypt(server, plain).await?).await;
    }
    let mut client = greeted(plain).await?;
    let upgrade = timeout(PATIENCE, client.run_command_and_check_ok("STARTTLS", None)).await;
    let stream = match upgrade.map_err(passing)? {
        Ok(()) => encrypt(server, client.into_inner()).await?,
        Err(Error::No(_) | Error::Bad(_)) if server.tls == Tls::IfOffered => {
            Box::new(client.into_inner())
        }
        Err(Error::No(_) | Error::Bad(_)) => {
            let cause = "the server offers no encryption here, so the password was not sent";
            return Err(passing(format!("{cause}. Use imaps://")));
        }
        Err(error) => return Err(passing(error)),
    };
    Ok(Client::new(stream))
}

impl Inbox {
    pub async fn open(server: &Server, login: &Login) -> Result<Self, ChannelError> {
        let client = connect(server).await?;
        let entered = timeout(PATIENCE, client.login(&login.user, &login.password)).await;
        let mut session = entered.map_err(passing)?.map_err(|(error, _)| match error {
            // Servers also say no when they are busy, and only RFC 5530's code tells the two apart.
            Error::No(said) if said.to_lowercase().contains("authenticationfailed") => {
                ChannelError::Fatal(login.refusal("IMAP"))
            }
            Error::No(_) => ChannelError::Passing(login.refusal("IMAP")),
            other => passing(other),
        })?;
        let abilities = within(PATIENCE, session.capabilities()).await?;
        let (can_idle, wants_name) = (abilities.has_str("IDLE"), abilities.has_str("ID"));
        // NetEase's servers open no mailbox for a client that has not named itself.
        if wants_name {
            within(PATIENCE, session.run_command_and_check_ok(r#"ID ("name" "troop")"#)).await?;
        }
        let mailbox = within(PATIENCE, session.examine("INBOX")).await?;
        let validity = mailbox.uid_validity.ok_or_else(|| passing("the inbox does not open"))?;
        let last = mailbox.uid_next.map_or(0, |next| next.saturating_sub(1));
        Ok(Self { session, can_idle, place: Place { validity, last, saved: None } })
    }

    /// The mail that came after `cursor`. With none that holds, the unread mail since yesterday.
    pub async fn resume(&mut self, cursor: Option<&str>) -> Result<Vec<u32>, ChannelError> {
        let prefix = format!("{}:", self.place.validity);
        self.place.saved = cursor.and_then(|it| it.strip_prefix(&prefix)?.parse().ok());
        if let Some(saved) = self.place.saved {
            self.place.last = saved;
            return self.news().await;
        }
        // Only if the server has not said: a search that fails looks like an empty inbox.
        if self.place.last == 0 {
            self.place.last = self.search("UID *").await?.pop().unwrap_or(0);
        }
        let yesterday =
            jiff::Timestamp::now().checked_sub(Duration::from_hours(24)).map_err(passing)?;
        let mut unread =
            self.search(&format!("UNSEEN SINCE {}", yesterday.strftime("%d-%b-%Y"))).await?;
        unread.retain(|uid| *uid <= self.place.last);
        Ok(unread)
    }

    pub async fn news(&mut self) -> Result<Vec<u32>, ChannelError> {
        while self.session.unsolicited_responses.try_recv().is_ok() {}
        let last = self.place.last;
        // A range that ends in `*` always holds the newest mail, however old.
        let mut uids = self.search(&format!("UID {}:*", last.saturating_add(1))).await?;
        uids.retain(|uid| *uid > last);
        self.place.last = uids.last().copied().unwrap_or(last);
        Ok(uids)
    }

    /// The cursor that stands for all mail handed out so far, if that is a new one.
    pub fn advance(&mut self) -> Option<String> {
        let Place { validity, last, saved } = &mut self.place;
        (saved.replace(*last) != Some(*last)).then(|| format!("{validity}:{last}"))
    }

    async fn search(&mut self, query: &str) -> Result<Vec<u32>, ChannelError> {
        let mut uids = Vec::from_iter(within(PATIENCE, self.session.uid_search(query)).await?);
        // The library takes a lost connection for an empty result.
        within(PATIENCE, self.session.run_command_and_check_ok("NOOP")).await?;
        uids.sort_unstable();
        Ok(uids)
    }

    /// Empty if the mail has been deleted meanwhile.
    pub async fn fetch(&mut self, uid: u32) -> Result<Vec<u8>, ChannelError> {
        let query = format!("BODY.PEEK[]<0.{MAX_MAIL_BYTES}>");
        let fetch = async {
            self.session.uid_fetch(uid.to_string(), query).await?.try_collect::<Vec<_>>().await
        };
        if let Some(raw) = within(PATIENCE_FOR_A_MAIL, fetch).await?.iter().find_map(|it| it.body())
        {
            return Ok(raw.into());
        }
        if self.search(&format!("UID {uid}")).await?.is_empty() {
            return Ok(Vec::new());
        }
        Err(passing(
            "the server does not hand over a new mail. If this lasts, move it out of the inbox",
        ))
    }

    /// Until there may be news.
    pub async fn wait(self) -> Result<Self, ChannelError> {
        if !self.can_idle {
            tokio::time::sleep(POLL_EVERY).await;
            return Ok(self);
        }
        let earlier = self.session.unsolicited_responses.clone();
        let mut idle = self.session.idle();
        within(PATIENCE, idle.init()).await?;
        // Mail that came since the last search has been announced already, and is not again.
        let has_news = std::iter::from_fn(|| earlier.try_recv().ok())
            .any(|said| matches!(said, UnsolicitedResponse::Exists(_)));
        if !has_news {
            // The library's own limit starts afresh with each "still here" of the server's.
            let (news, _keeps_waiting) = idle.wait();
            let _ = timeout(IDLE_FOR, news).await;
        }
        Ok(Self { session: within(PATIENCE, idle.done()).await?, ..self })
    }
}
