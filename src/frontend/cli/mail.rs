//! `troop mail`: the user's own mailbox, and a look at everybody's.

use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::options::duration;
use super::session::local_time;
use crate::capability::network::mail::{
    Attachment, Contact, Dispatcher, Draft, Folder, Index, Mailbox, Pending, Query, Selected,
    Selection, present,
};
use crate::capability::network::{HUMAN, Network};
use crate::frontend::{console, print};
use crate::protocol::Letter;
use crate::protocol::text::one_line;
use crate::runtime::Settings;

const ROWS_ON_A_TERMINAL: usize = 100;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Send a letter as `human`, and print its id
    Send {
        /// May be repeated, or list several with commas
        #[arg(long, required = true, value_name = "AGENT")]
        to: Vec<String>,
        #[command(flatten)]
        content: Box<Content>,
    },
    /// Answer a letter as `human`
    Reply {
        id: String,
        /// Also to its other recipients
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        content: Box<Content>,
    },
    /// List the network's mail, oldest first
    List(Filter),
    /// Print a letter. Only your own copy is marked read
    Read {
        /// The id, or its start or end
        id: String,
        #[arg(long)]
        json: bool,
    },
    /// List the letters whose names, subject or body match, in any letter case
    Search {
        regex: String,
        #[command(flatten)]
        filter: Filter,
    },
    /// Move a letter from your inbox to your archive
    Archive { id: String },
    /// Delete your own copy of a letter
    Delete { id: String },
    /// Let letters that the hop budget holds wake their recipients
    Release {
        /// All of them if none is given
        ids: Vec<String>,
    },
    /// List the delayed and recurring letters of the whole network
    Pending {
        #[arg(long)]
        json: bool,
    },
    /// Stop a delayed or recurring letter, whoever sends it
    Cancel { id: String },
    /// List or change an agent's contacts
    Contacts {
        #[arg(long, default_value = HUMAN)]
        agent: String,
        /// Add this agent, or replace its entry
        #[arg(long, value_name = "AGENT")]
        add: Option<String>,
        /// What to call the added agent
        #[arg(long, requires = "add")]
        name: Option<String>,
        #[arg(long, requires = "add")]
        note: Option<String>,
        #[arg(long, value_name = "AGENT", conflicts_with = "add")]
        remove: Option<String>,
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct Content {
    /// The text; with none, or with -, it is read from stdin
    body: Vec<String>,
    #[arg(short, long)]
    subject: Option<String>,
    #[arg(long, value_name = "AGENT")]
    cc: Vec<String>,
    #[arg(long, value_name = "AGENT")]
    bcc: Vec<String>,
    /// May be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Send it after this long, such as 90s or 1h30m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    delay: Option<Duration>,
    /// Send it again and again, this far apart
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    every: Option<Duration>,
    /// Stop after this many
    #[arg(long, value_name = "N", requires = "every")]
    times: Option<NonZeroU32>,
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only what is in this agent's mailbox; yours is `human`
    #[arg(long)]
    agent: Option<String>,
    /// Only this folder, of that agent or else yours
    #[arg(long, value_parser = Folder::ALL.map(Folder::name), ignore_case = true)]
    folder: Option<String>,
    /// Only what that agent, or else anybody, has not read
    #[arg(long)]
    unread: bool,
    /// Only this many of the newest [default: 100 in a table on a terminal, and else all]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU32>,
    #[arg(long)]
    json: bool,
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    let network = settings.network();
    let mine = Mailbox::of(&network, HUMAN)?;
    let mut dispatcher = Dispatcher::new(&network);
    dispatcher.run();
    dispatcher.failures.iter().for_each(console::err);
    match verb {
        Verb::Send { to, content } => {
            send(&mine, Draft { to, ..Draft::default() }, *content, settings).await?;
        }
        Verb::Reply { id, all, content } => {
            let (index, earlier) = find(&network, id)?;
            send(&mine, Draft::reply(&earlier, HUMAN, all), *content, settings).await?;
            index.mark_read(std::slice::from_ref(&earlier.id))?;
        }
        Verb::List(filter) => list(&network, &filter, None)?,
        Verb::Search { regex, filter } => list(&network, &filter, Some(Query::regex(&regex)?))?,
        Verb::Read { id, json } => {
            let (index, letter) = find(&network, id.clone())?;
            match json {
                true => console::json(&Index::load(&network).find(&id)?)?,
                false => console::out(&present(&letter))?,
            }
            index.mark_read(std::slice::from_ref(&letter.id))?;
        }
        Verb::Archive { id } => {
            console::err(format_args!("Archived {}", mine.archive(&my_copy(&network, id)?)?));
        }
        Verb::Delete { id } => {
            console::err(format_args!("Deleted {}", mine.delete(&my_copy(&network, id)?)?));
        }
        Verb::Release { ids } => {
            let index = if ids.is_empty() {
                Index::of_held(&network)
            } else {
                Index::about(&network, &ids)?
            };
            let named: Vec<_> = ids.iter().map(|id| index.find(id)).collect::<Result<_, _>>()?;
            let letters = if named.is_empty() { index.letters() } else { named };
            if letters.iter().all(|it| it.held_for.is_empty()) && ids.is_empty() {
                console::err("No letter is held");
                return Ok(ExitCode::SUCCESS);
            }
            let agents = index.release(&Vec::from_iter(letters.iter().map(|it| it.id.clone())))?;
            console::err(format_args!("Released the mail to {}", agents.join(", ")));
        }
        Verb::Pending { json } => pending(&network, json)?,
        Verb::Cancel { id } => {
            let Pending { from, id, .. } = Pending::find(Pending::all(&network), &id)?;
            Mailbox::of(&network, &from)?.cancel(&id)?;
            console::err(format_args!("Cancelled {id}"));
        }
        Verb::Contacts { agent, add, name, note, remove, json } => {
            let mailbox = Mailbox::find(&network, &agent)?;
            if let Some(address) = add {
                let [name, note] = [name, note].map(Option::unwrap_or_default);
                mailbox.add_contact(Contact { address, name, note })?;
            }
            remove.map(|given| mailbox.remove_contact(&given)).transpose()?;
            let row = |it: &Contact| [&it.address, &it.name, &it.note].map(String::clone);
            show(&mailbox.contacts()?, json, ["ADDRESS", "NAME", "NOTE"], row, "No contacts.")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn send(
    mine: &Mailbox,
    mut draft: Draft,
    content: Content,
    settings: &Settings,
) -> anyhow::Result<()> {
    let Content { body, subject, cc, bcc, attach, delay, every, times } = content;
    let is_piped = body.is_empty() || body == ["-"];
    draft.body = if is_piped { print::with_stdin(String::new()).await? } else { body.join(" ") };
    draft.subject = subject.unwrap_or(draft.subject);
    draft.cc.extend(cc);
    draft.bcc = bcc;
    Attachment::allow_count(attach.len())?;
    for file in attach {
        let real = dunce::canonicalize(settings.workspace().join(&file))
            .with_context(|| format!("cannot attach {}", file.display()))?;
        draft.attachments.push(Attachment::read(&real)?);
    }
    let draft = draft.without_secrets(&settings.redactor())?;
    let later = || Some("It goes out when it is due, if troop is running on this network.".into());
    let (id, remark) = match every {
        Some(every) => (mine.schedule(draft, every, delay, times)?, later()),
        None => {
            let letter = mine.send(draft, delay.unwrap_or_default())?;
            let remark = if delay.is_some() { later() } else { mine.stopped_recipients(&letter) };
            (letter.id, remark)
        }
    };
    remark.into_iter().for_each(console::err);
    Ok(console::out(&id)?)
}

fn find(network: &Network, id: String) -> anyhow::Result<(Index, Arc<Letter>)> {
    let index = Index::about(network, std::slice::from_ref(&id))?;
    index.find(&id).map(|letter| (index, letter))
}

fn my_copy(network: &Network, id: String) -> anyhow::Result<String> {
    let (index, letter) = find(network, id)?;
    let copies = index.copies(&letter.id, HUMAN);
    let first = copies.into_iter().min_by_key(|(folder, _)| *folder == Folder::Sent);
    first.map(|(_, id)| id).context("that letter is not in your own mailbox")
}

fn list(network: &Network, filter: &Filter, query: Option<Query>) -> anyhow::Result<()> {
    let agent = filter.agent.as_deref().map(|name| network.find(name)).transpose()?;
    let is_named =
        |it: &Folder| filter.folder.iter().any(|name| name.eq_ignore_ascii_case(it.name()));
    let folder = Folder::ALL.into_iter().find(is_named);
    let is_on_screen = !filter.json && std::io::stdout().is_terminal();
    let usual_limit = if is_on_screen { ROWS_ON_A_TERMINAL } else { usize::MAX };
    let selection = Selection {
        network,
        agent: agent.as_deref().or(folder.map(|_| HUMAN)),
        folder,
        only_unread: filter.unread,
        query: query.as_ref(),
        limit: filter.limit.map_or(usual_limit, |limit| limit.get() as usize),
    };
    let Selected { letters, has_older, complaint } =
        if filter.json { selection.whole() } else { selection.heads() };
    let row = |letter: &Arc<Letter>| {
        let unread = if selection.is_unread(letter) { "unread" } else { "" };
        [
            letter.id.clone(),
            local_time(letter.at),
            letter.from.clone(),
            one_line(&letter.recipients().collect::<Vec<_>>().join(", "), 40),
            if letter.held_for.is_empty() { unread } else { "held" }.into(),
            one_line(if letter.subject.is_empty() { &letter.body } else { &letter.subject }, 60),
        ]
    };
    let head = ["ID", "SENT", "FROM", "TO", "STATE", "SUBJECT"];
    let if_none = if query.is_some() { "No letter matches." } else { "No mail." };
    show(&letters, filter.json, head, row, if_none)?;
    if has_older && filter.limit.is_none() {
        console::err(format_args!("These are the newest {usual_limit}. For more: --limit N"));
    }
    complaint.into_iter().for_each(console::err);
    Ok(())
}

fn pending(network: &Network, json: bool) -> anyhow::Result<()> {
    let row = |it: &Pending| {
        let (due, to) = (local_time(it.due), it.to.join(", "));
        [it.id.clone(), due, it.from.clone(), to, it.rhythm(), it.subject.clone()]
    };
    let head = ["ID", "DUE", "FROM", "TO", "RECURS", "SUBJECT"];
    show(&Pending::all(network), json, head, row, "Nothing is waiting to be sent.")
}

fn show<T: serde::Serialize, const N: usize>(
    items: &[T],
    json: bool,
    head: [&str; N],
    row: impl Fn(&T) -> [String; N],
    if_none: &str,
) -> anyhow::Result<()> {
    if json {
        console::json(&items)?;
    } else if items.is_empty() {
        console::err(if_none);
    } else {
        console::table(head, items.iter().map(row))?;
    }
    Ok(())
}
