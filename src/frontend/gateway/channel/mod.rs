//! What an adapter for a chat service does. It speaks its service's protocol and nothing else: who
//! is heard, repeated deliveries, retries and reconnecting are the same for all, and done by its caller.

mod discord;
mod email;
mod feishu;
#[cfg(test)]
pub(super) mod fuzz;
mod kinds;
mod rest;
mod split;
mod telegram;

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::kinds::{KINDS, Kind};
pub use crate::platform::accounts::Account;

/// The most that one attachment may weigh.
pub const MAX_ATTACHMENT_BYTES: usize = 20 << 20;
/// Stands before a part that the chat may have had already.
pub const REPEATED: &str = "(Possibly sent before)\n\n";
/// Stands before another person's words, which must not pass for the sender's own command.
const FORWARDED: &str = "[Forwarded]\n";

#[async_trait]
pub trait Channel: Send + Sync + 'static {
    /// Proves the credentials with one exchange, and gives the account's name on the service.
    async fn check(&self) -> Result<String, ChannelError>;

    /// Holds one connection until it ends. The caller then waits and calls again, on the same
    /// value: briefly after `Ok`, ever longer after errors. Stopping is dropping the future.
    async fn listen(&self, intake: &dyn Intake) -> Result<(), ChannelError>;

    /// Cuts an answer, which is Markdown from a model, into parts that each fit one message.
    fn split(&self, text: &str) -> Vec<String>;

    /// One attempt at one part. No text may ping a crowd or add a header.
    async fn send(&self, message: &Outgoing) -> Result<Receipt, ChannelError>;

    /// For how many seconds the service is sure to drop a part whose key it has had.
    fn drops_repeats_for(&self) -> i64 {
        0
    }

    /// Looks in the chat for a part that may have been sent. Only a sure find counts, since it
    /// ends the attempts.
    async fn find(&self, _message: &Outgoing, _doubt: Doubt) -> Result<Receipt, ChannelError> {
        Ok(None)
    }

    /// Shows that an answer is being written, and says for how long. `None` if once is enough.
    async fn typing(&self, _to: &Address) -> Result<Option<Duration>, ChannelError> {
        Ok(None)
    }

    /// Fetches a [`Content::Remote`], up to [`MAX_ATTACHMENT_BYTES`].
    async fn download(&self, _handle: &str) -> Result<Vec<u8>, ChannelError> {
        Err(ChannelError::Refused("this channel has no files to fetch".into()))
    }
}

/// Where a listening adapter hands things in.
#[async_trait]
pub trait Intake: Send + Sync {
    /// The service has accepted the credentials, and messages can arrive.
    fn connected(&self);

    /// After `Ok` the message is on the disk, or is dropped for good as a repeat or a stranger's.
    /// Only then may the service be told that it has arrived. It never waits for an agent.
    async fn accept(&self, delivery: Vec<u8>, read: Reader) -> Result<(), ChannelError>;

    /// The chats that have been heard, latest first, and whether each is a group.
    async fn chats(&self) -> Result<Vec<(String, bool)>, ChannelError>;

    /// The senders on the allow list who have had no private chat yet.
    async fn unmet(&self) -> Result<Vec<String>, ChannelError>;

    /// What [`Intake::save_cursor`] was last given, also before a restart.
    async fn cursor(&self) -> Result<Option<String>, ChannelError>;

    /// Keeps the adapter's place in the service's stream. Each call writes to the disk.
    async fn save_cursor(&self, cursor: &str) -> Result<(), ChannelError>;
}

/// Finds the message in a delivery, if it has one for the bot. The intake runs it, and so can skip a
/// delivery that ends the process. After an error the service is to deliver it again.
pub type Reader = Box<dyn FnOnce(&[u8]) -> anyhow::Result<Option<Incoming>> + Send>;

/// A message to the bot. In a group, only one that names the bot or answers it counts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Incoming {
    /// The same for each delivery of this message, and unique in its chat.
    pub id: String,
    pub from: Address,
    /// The service's lasting id of the person, as the allow list holds it. Never a display name.
    pub sender: String,
    pub sender_name: String,
    /// Something beyond the sender's own word shows who wrote it. A chat service's always does.
    pub is_proven: bool,
    /// Others read this chat too.
    pub is_group: bool,
    /// Without the bot's name, in a mention or after a command, and without quoted earlier mail.
    pub text: String,
    pub attachments: Vec<Attachment>,
}

/// Where an answer goes. It is stored, and may be used days later.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// One conversation with an agent. Alone, it is enough to send to.
    pub chat: String,
    /// The adapter's own note of the message that is answered, such as a mail's thread headers.
    pub thread: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// As the sender gave it, so not safe as a path.
    pub name: String,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Base64(String),
    /// For [`Channel::download`], which is called only if the sender is heard. It holds no secret.
    Remote(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outgoing {
    pub to: Address,
    /// One of the parts that [`Channel::split`] gave.
    pub text: String,
    /// 24 random letters and digits, the same for each attempt at this part, also after a crash.
    /// A service that can drop repeats is given it.
    pub key: String,
}

/// Where a sent part stands in its chat, if the service can be asked about that. It grows with time.
pub type Receipt = Option<i64>;

/// An attempt at a part has had no known outcome.
#[derive(Debug, Clone, Copy)]
pub struct Doubt {
    /// When the first such attempt began, in Unix seconds.
    pub since: i64,
    /// That of the chat's last delivered part, which may have had the same words.
    pub after: Receipt,
}

/// The text names the cause and the next step, and holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChannelError {
    /// Worth another attempt, and this one has had no effect.
    #[error("{0}")]
    Passing(String),
    /// Worth another attempt, but the service may have done what was asked.
    #[error("{0}")]
    Unsure(String),
    #[error("the service asks for a pause of {} s", .0.as_secs_f32())]
    Throttled(Duration),
    /// This one message or file will never do: the chat is gone, or the bot is blocked there.
    #[error("{0}")]
    Refused(String),
    /// Nothing will work until the user mends the settings, such as the token.
    #[error("{0}")]
    Fatal(String),
}
