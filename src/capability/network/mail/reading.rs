//! What the model is given when it lists or reads its mail.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Folder, Mailbox, Message, Post, present};
use crate::platform::{fs, random_id};
use crate::protocol::order::Order;
use crate::protocol::text::one_line;

/// Kept free of a result's budget for the line that says how to go on.
const FOOTER_BYTES: usize = 100;

/// A line for each letter: the unread ones first, and newest first among those and the rest.
pub(super) fn lines(
    mailbox: &Mailbox,
    folders: &[Folder],
    wanted: impl Fn(&Message) -> bool,
) -> Vec<String> {
    let (read, mut lines) = (mailbox.read_ids(), Vec::new());
    for &folder in folders {
        for Message { letter, .. } in mailbox.messages(folder).into_iter().filter(&wanted) {
            let is_unread = folder == Folder::Inbox && !read.contains(&letter.id);
            let party = match folder {
                Folder::Sent => format!("to {}", letter.to.join(", ")),
                _ if is_unread => format!("unread, from {}", letter.from),
                _ => format!("from {}", letter.from),
            };
            let [party, subject, start] =
                [&*party, &letter.subject, &letter.body].map(|it| one_line(it, 80));
            lines.push((!is_unread, format!("{} {party}: {subject} | {start}", letter.id)));
        }
    }
    lines.order_by_key(|(is_read, _)| *is_read);
    lines.into_iter().map(|(_, line)| line).collect()
}

pub(super) fn read(
    post: &Post,
    mailbox: &Mailbox,
    id: &str,
    offset: usize,
    budget: usize,
) -> anyhow::Result<String> {
    let (_, Message { mut letter, .. }) = mailbox.read(id)?;
    for file in &mut letter.attachments {
        if let Some(copy) = within_reach(post, mailbox, file)? {
            *file = copy;
        }
    }
    let text = present(&letter);
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + budget.saturating_sub(FOOTER_BYTES));
    let more =
        if end < text.len() { format!("\n[Read on with offset {end}]") } else { String::new() };
    Ok(format!("{}{more}", &text[start..end]))
}

/// Copies an attachment to the session's temp folder, since no tool reaches into a mailbox. A path
/// that leads elsewhere is only the sender's word, and is left to the tools' own policy.
fn within_reach(post: &Post, mailbox: &Mailbox, file: &Path) -> anyhow::Result<Option<PathBuf>> {
    let own = fs::resolve(&mailbox.dir)?;
    let Some(real) = dunce::canonicalize(file).ok().filter(|real| real.starts_with(&own)) else {
        return Ok(None);
    };
    let folder = post.sandbox.temp_folder()?.join(format!("mail-{}", random_id(6)));
    let copy = folder.join(real.file_name().unwrap_or_default());
    fs::create_folders(&folder)
        .and_then(|_| fs::replace(&copy, fs::open(&real)?, None))
        .with_context(|| format!("cannot copy an attachment to {}", copy.display()))?;
    Ok(Some(copy))
}
