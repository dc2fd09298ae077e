//! The `mail` tool.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outbox::now;
use super::reading::{list, read};
use super::{Attachment, Contact, Draft, Folder, Mailbox, Post, Query, outside};
use crate::agent::{Effect, Redactor, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::dirs::Dirs;
use crate::platform::sandbox::Access;
use crate::platform::{blocking, fs};
use crate::protocol::text::{lines_within, one_line};
use crate::protocol::{Grant, Question};

pub struct MailTool(pub Arc<Post>, pub Dirs);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Send,
    Check,
    Read,
    Reply,
    ReplyAll,
    Note,
    Search,
    Archive,
    Delete,
    Contacts,
    AddContact,
    RemoveContact,
    Pending,
    Cancel,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    #[serde(default)]
    to: Vec<String>,
    #[serde(default)]
    cc: Vec<String>,
    #[serde(default)]
    bcc: Vec<String>,
    subject: Option<String>,
    body: Option<String>,
    #[serde(default)]
    attachments: Vec<String>,
    delay: Option<u64>,
    every: Option<u64>,
    times: Option<u32>,
    id: Option<String>,
    offset: Option<usize>,
    folder: Option<Folder>,
    query: Option<String>,
    address: Option<String>,
    name: Option<String>,
    note: Option<String>,
}

impl Action {
    fn writes_a_letter(self) -> bool {
        matches!(self, Self::Send | Self::Reply | Self::ReplyAll | Self::Note)
    }
}

#[async_trait]
impl Tool for MailTool {
    type Args = Args;

    const NAME: &'static str = "mail";
    const DESCRIPTION: &'static str = "Mail to other agents, `human` or email addresses. Answers wake \
        you, so end your turn to wait. send(to, subject, body), reply(id, body), reply_all(id, body) and \
        note(body), to yourself, also take cc, bcc, attachments (paths), delay (seconds), and every \
        (seconds) with times to recur; pending lists those, cancel(id) stops one. check(folder?), \
        read(id), search(query: regex), archive(id), delete(id), contacts, add_contact(address, \
        name?, note?), remove_contact(address).";
    const BRIEF: Option<&'static str> = Some("to agents");

    fn title(&self, args: &Args) -> String {
        let action = serde_json::to_value(args.action).unwrap_or_default();
        let details = [&args.subject, &args.id, &args.query, &args.address];
        let words = args.to.iter().chain(details.into_iter().flatten()).map(String::as_str);
        action.as_str().into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }

    fn effect(&self, args: &Args) -> Effect {
        match args.action {
            Action::Check | Action::Read | Action::Search | Action::Contacts | Action::Pending => {
                Effect::Reads
            }
            _ => Effect::Changes,
        }
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (post, budget) = (self.0.clone(), cx.budget);
        let text = if args.action.writes_a_letter() {
            let files = self.readable(&args.attachments, cx).await?;
            let secrets = [cx.secrets(), &post.sandbox.secrets(&cx.grants().await)].concat();
            let written = blocking(move || write(&post, args, &files, &Redactor::new(|| secrets)));
            match written.await {
                Ok(Written::Done(text)) => Ok(text),
                Ok(Written::ForOutside(letter)) => {
                    let letter = outside::send(letter.0, letter.1, &self.1, cx).await?;
                    let names = letter.recipients().collect::<Vec<_>>().join(", ");
                    self.0.sent(letter);
                    Ok(format!("Sent to {names}. Answers arrive while `troop serve` runs."))
                }
                Err(error) => Err(error),
            }
        } else {
            if args.action == Action::AddContact && post.config.private {
                let action = format!("add {} to its mail contacts", one_line(args.address(), 80));
                let reason = "mail is private, and a contact can be written to".into();
                cx.ask(Question { action, reason, ..Question::default() }).await?;
            }
            blocking(move || manage(&post, &args, budget)).await
        };
        text.map(ToolOutput::text).map_err(ToolError::explain)
    }
}

impl Args {
    fn id(&self) -> anyhow::Result<&str> {
        self.id.as_deref().context("give the letter's `id`; check lists them")
    }

    fn address(&self) -> &str {
        self.address.as_ref().or(self.to.first()).or(self.name.as_ref()).map_or("", String::as_str)
    }
}

impl MailTool {
    /// Where the paths really lead, if the agent may read all of them.
    async fn readable(
        &self,
        paths: &[String],
        cx: &ToolContext,
    ) -> Result<Vec<PathBuf>, ToolError> {
        Attachment::allow_count(paths.len()).map_err(ToolError::explain)?;
        let mut files = Vec::new();
        for path in paths {
            let (name, given) = (one_line(path, 200), self.0.sandbox.workspace().join(path.trim()));
            let cannot = |cause: String| format!("Cannot attach {name}: {cause}.");
            let real = blocking(move || fs::resolve(&given)).await;
            let real = real.map_err(|error| ToolError::failed(cannot(error.to_string())))?;
            match self.0.sandbox.read_access(&real) {
                Access::Allowed => {}
                Access::Denied(reason) => return Err(ToolError::refused(cannot(reason))),
                Access::Ask(reason) => {
                    let (action, grants) =
                        (format!("mail {name}"), vec![Grant::Read(real.clone())]);
                    cx.ask(Question { action, reason, grants, ..Question::default() }).await?;
                }
            }
            files.push(real);
        }
        Ok(files)
    }
}

enum Written {
    Done(String),
    ForOutside(Box<(Mailbox, Draft)>),
}

fn write(
    post: &Post,
    args: Args,
    files: &[PathBuf],
    redactor: &Redactor,
) -> anyhow::Result<Written> {
    let mailbox = post.mailbox()?;
    let mut draft = match args.action {
        Action::Reply | Action::ReplyAll => {
            let (_, earlier) = mailbox.read(args.id()?)?;
            Draft::reply(&earlier.letter, &post.name, args.action == Action::ReplyAll)
        }
        Action::Note => Draft { to: vec![post.name.clone()], ..Draft::default() },
        _ => Draft::default(),
    };
    draft.to.extend(args.to.into_iter().chain(args.address));
    draft.cc.extend(args.cc);
    draft.bcc = args.bcc;
    draft.subject = args.subject.unwrap_or(draft.subject);
    draft.body = args.body.or(args.note).unwrap_or_default();
    draft.attachments = files.iter().map(|it| Attachment::read(it)).collect::<Result<_, _>>()?;
    mailbox.network.enrol(&post.name)?;
    let seconds = |given: Option<u64>| given.filter(|it| *it > 0).map(Duration::from_secs);
    let (delay, every) = (seconds(args.delay), seconds(args.every));
    draft.may_leave = delay.or(every).is_none();
    let draft = draft.without_secrets(redactor)?.checked(&mailbox)?;
    post.permit(&draft)?;
    if draft.recipients().any(|name| mailbox.network.is_outside(name)) {
        return Ok(Written::ForOutside(Box::new((mailbox, draft))));
    }
    let rhythm = every.map(|every| (every, args.times.and_then(NonZeroU32::new)));
    send(post, &mailbox, draft, delay, rhythm).map(Written::Done)
}

fn send(
    post: &Post,
    mailbox: &Mailbox,
    draft: Draft,
    delay: Option<Duration>,
    rhythm: Option<(Duration, Option<NonZeroU32>)>,
) -> anyhow::Result<String> {
    let names = draft.recipients().cloned().collect::<Vec<_>>().join(", ");
    if let Some((every, times)) = rhythm {
        let id = mailbox.schedule(draft, every, delay, times)?;
        return Ok(format!("It goes to {names} every {} s. Its id is {id}.", every.as_secs()));
    }
    let letter = mailbox.send(draft, delay.unwrap_or_default())?;
    if let Some(delay) = delay {
        return Ok(format!(
            "It goes to {names} in {} s. Its id is {}.",
            delay.as_secs(),
            letter.id
        ));
    }
    let stopped =
        mailbox.stopped_recipients(&letter).map(|it| format!(" {it}")).unwrap_or_default();
    post.sent(letter);
    Ok(format!("Sent to {names}.{stopped}"))
}

fn manage(post: &Post, args: &Args, budget: usize) -> anyhow::Result<String> {
    let mailbox = post.mailbox()?;
    let listing = |lines: Vec<String>, if_none: &str| {
        lines_within(lines.into_iter(), budget).unwrap_or_else(|| if_none.into())
    };
    Ok(match args.action {
        Action::Read => read(post, &mailbox, args.id()?, args.offset.unwrap_or(0), budget)?,
        Action::Search => {
            let query = Query::regex(args.query.as_deref().context("give a regex as `query`")?)?;
            let folders = args.folder.map_or(Folder::ALL.into(), |folder| vec![folder]);
            list(&mailbox, &folders, Some(&query), budget).unwrap_or("No letter matches.".into())
        }
        Action::Archive => format!("Archived {}.", mailbox.archive(args.id()?)?),
        Action::Delete => format!("Deleted {}.", mailbox.delete(args.id()?)?),
        Action::Contacts => {
            let line =
                |it: Contact| one_line(&format!("{} ({}) {}", it.address, it.name, it.note), 600);
            let contacts =
                listing(mailbox.contacts()?.into_iter().map(line).collect(), "No contacts.");
            format!("{contacts}\nAgents: {}", one_line(&mailbox.network.names().join(", "), 600))
        }
        Action::AddContact => {
            ensure!(!args.address().is_empty(), "give the agent's name as `address`");
            let [name, note] = [&args.name, &args.note].map(|it| it.clone().unwrap_or_default());
            let added =
                mailbox.add_contact(Contact { address: args.address().into(), name, note })?;
            format!("Added {}.", added.address)
        }
        Action::RemoveContact => {
            format!("Removed {}.", mailbox.remove_contact(args.address())?.address)
        }
        Action::Pending => {
            let lines = mailbox.pending().into_iter().map(|it| {
                let (wait, to) = (it.due.saturating_sub(now()).max(0) / 1000, it.to.join(", "));
                format!("{} to {to} in {wait} s, {}: {}", it.id, it.rhythm(), it.subject)
            });
            listing(lines.collect(), "Nothing is waiting to be sent.")
        }
        Action::Cancel => format!("Cancelled {}.", mailbox.cancel(args.id()?)?),
        _ => {
            mailbox.claim_from_human()?;
            let folder = args.folder.unwrap_or_default();
            list(&mailbox, &[folder], None, budget)
                .unwrap_or_else(|| format!("No mail in {}.", folder.name()))
        }
    })
}
