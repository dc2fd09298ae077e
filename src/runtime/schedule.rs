//! A workspace's jobs, apart from any session.

use super::Settings;
pub use crate::capability::schedule::{Added, Alarm, Book, Due, Origin};

impl From<&Settings> for Book {
    fn from(settings: &Settings) -> Self {
        Self::new(&settings.dirs, settings.origin(), &settings.config.schedule)
    }
}
