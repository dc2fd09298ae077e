//! A workspace's jobs, apart from any session.

use super::Settings;
pub use crate::capability::schedule::{Added, Alarm, Book, Due, Origin};

impl From<&Settings> for Book {
    fn from(settings: &Settings) -> Self {
        Self::new(&settings.dirs, settings.origin(), &settings.config.schedule)
    }
}

/// Removes the jobs of a chat that nothing can reach any more.
pub async fn forget_chat(settings: &Settings, chat: impl Into<String>) -> anyhow::Result<()> {
    Book::from(settings).forget_chat(chat.into()).await
}
