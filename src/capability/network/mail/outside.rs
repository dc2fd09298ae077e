//! Letters to addresses outside the network, which go as email, and the answers to them.

use std::fs;
use std::path::Path;

use anyhow::Context;
use serde_json::json;

use super::entry::{ATTACHMENTS, MESSAGE_FILE};
use super::outbox::{STAGING, flush, flush_names, id_at, now, random_tail};
use super::{Draft, Folder, Mailbox, Message};
use crate::agent::{ToolContext, ToolError};
use crate::capability::email::{self, Mail, Mailer, Origin};
use crate::capability::network::Network;
use crate::platform::blocking;
use crate::platform::dirs::{Dirs, create_private, write_private};
use crate::protocol::text::clip_middle;
use crate::protocol::{Grant, Letter, Question};

/// Beside a letter that came as email: the ids that an answer must cite.
const REFERENCES: &str = "references.json";
const MAX_BODY_BYTES: usize = 200_000;
const MAX_NAME_BYTES: usize = 200;
const SHOWN_BYTES: usize = 2000;

impl Network {
    pub(super) fn is_outside(&self, name: &str) -> bool {
        email::address(name).is_some() && !self.has(name)
    }
}

/// Asks the user, hands the mail to their server, and only then files it and delivers any copies
/// inside the network. `draft` has been checked.
pub(super) async fn send(
    mailbox: Mailbox,
    draft: Draft,
    dirs: &Dirs,
    cx: &ToolContext,
) -> Result<Letter, ToolError> {
    let dirs = dirs.clone();
    let prepare = move || {
        let (mail, mailer) = (as_email(&mailbox, &draft), Mailer::of_user(&dirs)?);
        let (at, hops) = (now(), mailbox.next_hop());
        let message = draft.message(id_at(at, &random_tail()), &mailbox.owner, at, hops);
        anyhow::Ok((mailbox, draft, mail, mailer, message))
    };
    let (mailbox, draft, mail, mailer, message) =
        blocking(prepare).await.map_err(ToolError::explain)?;
    cx.ask(question(&mail, &mailer)).await?;
    let origin = Origin {
        network: mailbox.network.root().into(),
        agent: mailbox.owner.clone(),
        letter: message.letter.id.clone(),
        thread: message.letter.thread.clone(),
        hops: message.hops.unwrap_or_default(),
        at: message.letter.at,
    };
    mailer.send_letter(mail, origin).await.map_err(ToolError::explain)?;
    let file = move || {
        let parcel = mailbox.accept(&message, &draft.attachments, message.letter.at)?;
        mailbox.deliver(&parcel).map(|()| message.letter)
    };
    blocking(file)
        .await
        .context("the email went out, so do not send it again")
        .map_err(ToolError::explain)
}

fn as_email(mailbox: &Mailbox, draft: &Draft) -> Mail {
    let outside = |names: &[String]| -> Vec<String> {
        names.iter().filter(|name| mailbox.network.is_outside(name)).cloned().collect()
    };
    let references = draft.in_reply_to.as_ref().and_then(|id| {
        let read = |folder| fs::read(mailbox.folder(folder).join(id).join(REFERENCES)).ok();
        serde_json::from_slice(&Folder::ALL.into_iter().find_map(read)?).ok()
    });
    Mail {
        to: outside(&draft.to),
        cc: outside(&draft.cc),
        bcc: outside(&draft.bcc),
        subject: draft.subject.clone(),
        body: draft.body.clone(),
        references: references.unwrap_or_default(),
        files: draft.attachments.iter().map(|it| (it.name.clone(), it.content.clone())).collect(),
    }
}

fn question(mail: &Mail, mailer: &Mailer) -> Question {
    let everyone = [&mail.to[..], &mail.cc, &mail.bcc].concat();
    let mut action = format!("email {}\nSubject: {}\n", everyone.join(", "), mail.subject);
    action.extend(mail.files.iter().map(|(name, _)| format!("Attachment: {name}\n")));
    action.extend(["\n", &clip_middle(&mail.body, SHOWN_BYTES)]);
    let reason =
        format!("it leaves this machine as {}, and answers reach the agent", mailer.address);
    Question {
        action,
        reason,
        grants: everyone.into_iter().map(Grant::Mail).collect(),
        diffs: Vec::new(),
    }
}

/// Puts an answer in the inbox of the agent that it is for, unless it is there or the agent is gone.
/// `id` is the email's own. Waits for the disk.
pub fn receive(origin: &Origin, id: &str, sender: &str, mail: Mail) -> anyhow::Result<()> {
    let network = Network::new(origin.network.clone(), false);
    let mailbox = Mailbox::of(&network, &origin.agent)?;
    let id = id_at(origin.at, &blake3::hash(id.as_bytes()).to_hex()[..8]);
    let is_here = Folder::ALL.into_iter().any(|folder| mailbox.folder(folder).join(&id).exists());
    if is_here || !network.has(&origin.agent) {
        return Ok(());
    }
    let draft = Draft {
        to: vec![origin.agent.clone()],
        subject: mail.subject.clone(),
        body: clip_middle(&mail.body, MAX_BODY_BYTES).into(),
        in_reply_to: Some(origin.letter.clone()),
        thread: Some(origin.thread.clone()),
        ..Draft::default()
    };
    // It counts as a hop, so that two networks cannot write to each other for ever.
    let message = draft.message(id.clone(), sender, now(), origin.hops.saturating_add(1));
    let (staged, inbox) =
        (mailbox.dir.join(STAGING).join(random_tail()), mailbox.folder(Folder::Inbox));
    pack(&staged, &inbox.join(&id), &message, &mail)
        .and_then(|()| flush(&staged))
        .and_then(|()| create_private(&inbox))
        .and_then(|()| fs::rename(&staged, inbox.join(&id)))
        .map(|()| flush_names(&inbox))
        .with_context(|| format!("cannot deliver an email to {}", inbox.display()))
}

fn pack(staged: &Path, home: &Path, message: &Message, mail: &Mail) -> std::io::Result<()> {
    let (mut form, mut listed) = (message.folder_form(), Vec::new());
    for (number, (name, content)) in (1..).zip(&mail.files) {
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_");
        let name = format!(
            "{number}-{}",
            &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..]
        );
        write_private(&staged.join(ATTACHMENTS).join(&name), content)?;
        listed.push(home.join(ATTACHMENTS).join(name).to_string_lossy().into_owned());
    }
    form["attachments"] = listed.into();
    write_private(&staged.join(REFERENCES), json!(mail.references).to_string().as_bytes())?;
    write_private(&staged.join(MESSAGE_FILE), form.to_string().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_past_the_limit_loses_its_middle_and_says_so() {
        let folder = tempfile::tempdir().unwrap();
        let network = Network::new(folder.path().into(), false);
        network.enrol("ann").unwrap();
        let [agent, letter, thread] = ["ann", "l", "l"].map(String::from);
        let origin =
            Origin { network: folder.path().into(), agent, letter, thread, hops: 1, at: 0 };
        let mail = Mail { body: "x".repeat(200_001), ..Mail::default() };
        receive(&origin, "id", "a@b.example", mail).unwrap();
        let letters = super::super::Index::load(&network).letters();
        assert!(letters[0].body.contains("[1 bytes left out]"));
    }
}
