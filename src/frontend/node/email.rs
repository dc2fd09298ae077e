//! The `email` tool.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Node, needed};
use crate::capability::network::mail::{Contact, Contents, Draft, Folder, OwnCopy, Query};

pub const DESCRIPTION: &str = "Mail to and from the other agents and `human`. send(to, subject, \
    body), reply(id, body), check(folder?, limit?), read(id), search(query: regex, folder?, \
    limit?), archive(id), delete(id), contacts, add_contact(name, address), remove_contact(name or \
    address), edit_contact(name, new_name?, new_address?).";
const DEFAULT_LIMIT: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Send,
    Check,
    Read,
    Reply,
    Search,
    Archive,
    Delete,
    Contacts,
    AddContact,
    RemoveContact,
    EditContact,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    action: Action,
    /// An agent's name, or several with commas between.
    to: Option<String>,
    subject: Option<String>,
    body: Option<String>,
    id: Option<String>,
    folder: Option<Folder>,
    limit: Option<usize>,
    query: Option<String>,
    name: Option<String>,
    address: Option<String>,
    new_name: Option<String>,
    new_address: Option<String>,
}

pub(super) fn run(node: &Node, args: Args) -> anyhow::Result<Value> {
    let (mailbox, limit) = (&node.mailbox, args.limit.unwrap_or(DEFAULT_LIMIT));
    mailbox.claim_from_human()?;
    let id = || needed(&args.id, "id");
    let send = |draft: Draft| {
        let draft = Draft { body: args.body.clone().unwrap_or_default(), ..draft };
        let letter = mailbox.send(draft.without_secrets(&node.redactor)?, Duration::ZERO)?;
        anyhow::Ok(json!({"status": "sent", "id": letter.id}))
    };
    let read = || {
        let (folder, message) = mailbox.read(id()?)?;
        if folder == Folder::Inbox {
            mailbox.follow(&message)?;
        }
        anyhow::Ok((folder, message))
    };
    Ok(match args.action {
        Action::Send => {
            let (to, subject) = (needed(&args.to, "to")?, args.subject.clone().unwrap_or_default());
            send(Draft { to: vec![to.into()], subject, ..Draft::default() })?
        }
        Action::Reply => send(Draft::reply(&read()?.1.letter, &node.name, false))?,
        Action::Check => {
            let folder = args.folder.unwrap_or_default();
            let contents = mailbox.contents(&[folder], None, limit);
            listing(json!({"folder": folder, "unread": contents.unread}), "emails", contents, limit)
        }
        Action::Search => {
            let query = Query::regex(needed(&args.query, "query")?)?;
            let folders = args.folder.map_or(Folder::ALL.into(), |folder| vec![folder]);
            listing(json!({}), "matches", mailbox.contents(&folders, Some(&query), limit), limit)
        }
        Action::Read => {
            let (folder, message) = read()?;
            let mut email = message.flat_form(&message.letter.to.join(", "));
            email["cc"] = json!(message.letter.cc);
            email["attachments"] =
                message.letter.attachments.iter().map(|it| it.to_string_lossy()).collect();
            json!({"folder": folder, "email": email})
        }
        Action::Archive => json!({"status": "archived", "id": mailbox.archive(id()?)?}),
        Action::Delete => json!({"status": "deleted", "id": mailbox.delete(id()?)?}),
        Action::Contacts => {
            let entry = |it: Contact| (it.name, json!({"address": it.address, "note": it.note}));
            json!({"contacts": mailbox.contacts()?.into_iter().map(entry).collect::<Map<_, _>>()})
        }
        Action::AddContact => {
            let (name, address) = (needed(&args.name, "name")?, needed(&args.address, "address")?);
            let contact =
                Contact { name: name.into(), address: address.into(), note: String::new() };
            json!({"status": "added", "name": mailbox.add_contact(contact)?.name})
        }
        Action::RemoveContact => {
            let given = args.name.clone().or(args.address.clone());
            let removed = mailbox.remove_contact(needed(&given, "name or address")?)?;
            json!({"status": "removed", "name": removed.name})
        }
        Action::EditContact => {
            let old = mailbox.contact(needed(&args.name, "name")?)?;
            let new = mailbox.add_contact(Contact {
                name: args.new_name.clone().unwrap_or(old.name),
                address: args.new_address.clone().unwrap_or_else(|| old.address.clone()),
                note: old.note,
            })?;
            if new.address != old.address {
                mailbox.remove_contact(&old.address)?;
            }
            json!({"status": "updated", "name": new.name})
        }
    })
}

/// Adds the newest letters to `result` as `field`, and a count of all.
fn listing(mut result: Value, field: &str, contents: Contents, limit: usize) -> Value {
    let summary = |OwnCopy { folder, is_unread, message }| {
        let (date, letter) = (message.time().to_string(), message.letter);
        json!({
            "id": letter.id, "from": letter.from, "to": letter.to.join(", "),
            "subject": letter.subject, "date": date, "thread_id": letter.thread, "folder": folder,
            "read": !is_unread,
        })
    };
    result["total"] = (contents.copies.len() + contents.left_out).into();
    result[field] = contents.copies.into_iter().take(limit).map(summary).collect();
    if let Some(complaint) = contents.complaint {
        result["warning"] = complaint.into();
    }
    result
}
