//! What the model is given when it lists or reads its mail.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Contents, Folder, Mailbox, Message, OwnCopy, Post, Query, present};
use crate::platform::{fs, random_id};
use crate::protocol::order::Order;
use crate::protocol::text::{lines_within, one_line};

/// Kept free of a result's budget for the line that says how to go on.
const FOOTER_BYTES: usize = 100;
const SHORTEST_LINE: usize = "YYYYMMDDTHHMMSS from :  | ".len();

/// A line for each letter: the unread ones first, and newest first among those and the rest.
pub(super) fn list(
    mailbox: &Mailbox,
    folders: &[Folder],
    query: Option<&Query>,
    budget: usize,
) -> Option<String> {
    let Contents { mut copies, left_out, complaint, .. } =
        mailbox.contents(folders, query, budget / SHORTEST_LINE + 2);
    copies.order_by_key(|it| !it.is_unread);
    let line = |OwnCopy { folder, is_unread, message: Message { letter, .. } }| {
        let party = match folder {
            Folder::Sent => format!("to {}", letter.to.join(", ")),
            _ if is_unread => format!("unread, from {}", letter.from),
            _ => format!("from {}", letter.from),
        };
        let [party, subject, start] =
            [&*party, &letter.subject, &letter.body].map(|it| one_line(it, 80));
        format!("{} {party}: {subject} | {start}", letter.id)
    };
    let lines = complaint.into_iter().chain(copies.into_iter().map(line));
    // Those that were not opened come after the budget is spent, and are only counted.
    lines_within(lines.chain(std::iter::repeat_n("...".into(), left_out)), budget)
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
