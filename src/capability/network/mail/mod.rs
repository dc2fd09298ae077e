//! Mail between the agents of a network, in LingTai's file formats.
//!
//! The files are the truth, and any process may act on them. A letter changes hands only by a
//! rename, so a crash at any point neither loses nor doubles one (`outbox`). What does not parse
//! is reported and left in place. All of it waits on the disk.

mod arrivals;
mod claim;
mod contacts;
mod courtesy;
mod dispatch;
mod draft;
mod entry;
#[cfg(test)]
mod fuzz;
mod index;
mod lookup;
mod mailbox;
mod marks;
mod message;
mod outbox;
pub mod outside;
mod post;
mod reading;
mod schedule;
mod search;
mod selection;
mod survey;
mod tool;

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::Deserialize;

use super::Network;
use crate::agent::AnyTool;
use crate::platform::dirs::Dirs;
pub use contacts::Contact;
pub use dispatch::Dispatcher;
pub use draft::{Attachment, Draft};
pub use entry::complaint;
pub use index::{Changes, Index};
pub use lookup::sort_oldest_first;
pub use mailbox::{Folder, Mailbox};
pub use message::{Message, present};
pub use post::Post;
pub use schedule::Pending;
pub use search::Query;
pub use selection::{Contents, OwnCopy, Selected, Selection};
pub use survey::Survey;

const DEFAULT_HOPS: u32 = 50;

/// The `[mail]` table of `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MailConfig {
    /// How long a chain of letters with no human in it may grow and still wake its recipients.
    max_hops: Option<NonZeroU32>,
    /// An agent writes to, and is woken by, only its contacts, its kin and the human.
    private: bool,
}

impl MailConfig {
    /// A workspace cannot lift the user's private mode.
    pub fn overlay(&mut self, workspace: Self) {
        self.max_hops = workspace.max_hops.or(self.max_hops);
        self.private |= workspace.private;
    }

    pub fn max_hops(&self) -> u32 {
        self.max_hops.map_or(DEFAULT_HOPS, NonZeroU32::get)
    }
}

pub fn tools(post: &Arc<Post>, dirs: &Dirs) -> Vec<Box<dyn AnyTool>> {
    vec![Box::new(tool::MailTool(post.clone(), dirs.clone()))]
}

/// The addresses in an agent's contacts.
pub fn contacts(network: &Network, name: &str) -> Vec<String> {
    let contacts = Mailbox::of(network, name).and_then(|mailbox| mailbox.contacts());
    contacts.unwrap_or_default().into_iter().map(|contact| contact.address).collect()
}
