//! Sending a letter exactly once, with no lock.
//!
//! A parcel is a folder that holds every copy of a letter, finished: `to-NAME` for each recipient
//! and `sent` for the sender. It is built out of sight and renamed to `outbox/<id>@<due>`, which
//! accepts it. Delivery renames each copy to its place, so one step both delivers a copy and
//! strikes it off. Any process may finish a parcel, and several may try at once.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::entry::{ATTACHMENTS, Entry, MESSAGE_FILE};
use super::marks::Mark;
use super::{Attachment, Draft, Folder, Mailbox, Message, dispatch};
use crate::capability::network::{HUMAN, NODE_HEARTBEAT, Network};
use crate::platform::dirs::create_private;
use crate::platform::random_id;
use crate::protocol::{AgentState, Letter};

pub(super) const OUTBOX: &str = "outbox";
pub(super) const STAGING: &str = ".staging";
const SENDERS_COPY: &str = "sent";
const LONGEST_WAIT: Duration = Duration::from_hours(24 * 3660);

pub(super) struct Parcel {
    pub id: String,
    /// Unix milliseconds.
    pub due: i64,
    pub path: PathBuf,
}

impl Parcel {
    /// `None` for what other runtimes put in an outbox.
    pub fn at(entry: &Entry) -> Option<Self> {
        let (id, due) = entry.id.rsplit_once('@')?;
        Some(Self { id: id.into(), due: due.parse().ok()?, path: entry.path() })
    }

    pub fn letter(&self, network: &Network) -> Option<Letter> {
        let copy = Entry::list(&self.path).find(|copy| copy.id == SENDERS_COPY)?;
        Some(Letter { id: self.id.clone(), ..copy.load(network).ok()?.letter })
    }
}

pub(super) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub(super) fn milliseconds(wait: Duration) -> anyhow::Result<i64> {
    anyhow::ensure!(wait <= LONGEST_WAIT, "mail waits at most ten years. Give a shorter time");
    Ok(wait.as_millis() as i64)
}

/// The kernel's form, with a tail long enough that ids of one second do not collide.
pub(super) fn id_at(time: i64, tail: &str) -> String {
    let time = Timestamp::from_millisecond(time).unwrap_or_default();
    format!("{}-{tail}", time.strftime("%Y%m%dT%H%M%S"))
}

pub(super) fn random_tail() -> String {
    random_id(8)
}

impl Mailbox {
    /// Once this succeeds the letter is on disk, and arrives whatever becomes of this process.
    pub fn send(&self, draft: Draft, delay: Duration) -> anyhow::Result<Letter> {
        let draft = draft.checked(self)?;
        let due = now() + milliseconds(delay)?;
        let message = draft.message(id_at(due, &random_tail()), &self.owner, due, self.next_hop());
        if delay.is_zero() && draft.recipients().any(|name| *name == self.owner) {
            // A note to self does not wake its writer; one that comes later is a reminder and does.
            self.mark(Mark::Announced, std::slice::from_ref(&message.letter.id))?;
        }
        if !delay.is_zero() {
            self.accept(&message, &draft.attachments, due)?;
            dispatch::ring(&self.network);
            return Ok(message.letter);
        }
        // The sender waits for the disk, and the recipients do not.
        let parcel = self.put_in_outbox(&message, &draft.attachments, due, |_| Ok(()))?;
        if self.deliver(&parcel).is_err() {
            dispatch::ring(&self.network);
        }
        self.flush_copies(&parcel, &message.letter);
        Ok(message.letter)
    }

    /// Wherever they are by now. A failure is not told, since the letter must not be sent again.
    fn flush_copies(&self, parcel: &Parcel, letter: &Letter) {
        let recipients = letter.recipients().filter_map(|it| Self::of(&self.network, it).ok());
        let folders =
            recipients.map(|it| it.folder(Folder::Inbox)).chain([self.folder(Folder::Sent)]);
        let copies = folders.map(|folder| Entry::named(&folder, &parcel.id).path());
        for path in std::iter::once(parcel.path.clone()).chain(copies) {
            if flush(&path).is_ok() {
                path.parent().into_iter().for_each(flush_names);
            }
        }
    }

    /// A sentence that names the recipients which have no process, if there are any.
    pub fn stopped_recipients(&self, letter: &Letter) -> Option<String> {
        let is_stopped = |name: &&str| self.network.describe(name).state == AgentState::Suspended;
        let others = letter
            .recipients()
            .filter(|name| *name != self.owner && !self.network.is_outside(name));
        let stopped = others.filter(is_stopped).collect::<Vec<_>>().join(", ");
        (!stopped.is_empty()).then(|| format!("Not running, so it waits for: {stopped}."))
    }

    pub(super) fn next_hop(&self) -> u32 {
        if self.owner == HUMAN { 0 } else { self.hops().saturating_add(1) }
    }

    pub(super) fn parcels(&self) -> impl Iterator<Item = Parcel> + use<> {
        Entry::list(&self.dir.join(OUTBOX)).filter_map(|entry| Parcel::at(&entry))
    }

    /// Whether a letter of this id is in the outbox or was sent. It moves in that order.
    pub(super) fn has_accepted(&self, id: &str) -> bool {
        self.parcels().any(|parcel| parcel.id == id) || self.folder(Folder::Sent).join(id).exists()
    }

    /// From here on the letter outlasts a power cut too.
    pub(super) fn accept(
        &self,
        message: &Message,
        attachments: &[Attachment],
        due: i64,
    ) -> anyhow::Result<Parcel> {
        let parcel = self.put_in_outbox(message, attachments, due, flush)?;
        flush_names(&self.dir.join(OUTBOX));
        Ok(parcel)
    }

    fn put_in_outbox(
        &self,
        message: &Message,
        attachments: &[Attachment],
        due: i64,
        seal: fn(&Path) -> io::Result<()>,
    ) -> anyhow::Result<Parcel> {
        self.network.enrol(&self.owner)?;
        let id = message.letter.id.clone();
        let (staged, outbox) = (self.dir.join(STAGING).join(random_tail()), self.dir.join(OUTBOX));
        let path = outbox.join(format!("{id}@{due}"));
        self.pack(&staged, message, attachments)
            .and_then(|()| Ok(seal(&staged)?))
            .and_then(|()| Ok(create_private(&outbox).and_then(|()| fs::rename(&staged, &path))?))
            .inspect_err(|_| drop(fs::remove_dir_all(&staged)))
            .with_context(|| format!("cannot write the letter in {}", self.dir.display()))?;
        Ok(Parcel { id, due, path })
    }

    fn pack(
        &self,
        parcel: &Path,
        message: &Message,
        attachments: &[Attachment],
    ) -> anyhow::Result<()> {
        let letter = &message.letter;
        let listing = |mut form: Value, home: &Path| {
            let home = home.join(&letter.id).join(ATTACHMENTS);
            let own = attachments.iter().map(|it| home.join(&it.name));
            let paths: Vec<_> = own.chain(letter.attachments.iter().cloned()).collect();
            if !paths.is_empty() {
                form["attachments"] = paths.iter().map(|path| path.to_string_lossy()).collect();
            }
            form.to_string()
        };
        let write_folder = |name: &str, text: String| {
            let copy = parcel.join(name);
            create_private(&copy)?;
            for Attachment { name, content } in attachments {
                create_private(&copy.join(ATTACHMENTS))?;
                fs::write(copy.join(ATTACHMENTS).join(name), content)?;
            }
            fs::write(copy.join(MESSAGE_FILE), text)
        };

        let (sent, mut own) = (self.folder(Folder::Sent), message.folder_form());
        own["sent_at"] = own["received_at"].clone();
        if !letter.bcc.is_empty() {
            own["bcc"] = json!(letter.bcc);
        }
        write_folder(SENDERS_COPY, listing(own, &sent))?;
        for name in letter.recipients().filter(|name| !self.network.is_outside(name)) {
            if reads_flat_mail(&self.network, name) {
                let text = listing(message.flat_form(name), &sent);
                fs::write(parcel.join(format!("to-{name}.json")), text)?;
            } else {
                let inbox = Self::of(&self.network, name)?.folder(Folder::Inbox);
                write_folder(&format!("to-{name}"), listing(message.folder_form(), &inbox))?;
            }
        }
        Ok(())
    }

    /// A copy that cannot be delivered stays in the parcel, and holds up no other.
    pub(super) fn deliver(&self, parcel: &Parcel) -> anyhow::Result<()> {
        let (mut placed, mut failure) = (Vec::new(), None);
        let copies: Vec<_> = Entry::list(&parcel.path).collect();
        for copy in &copies {
            let Some(name) = copy.id.strip_prefix("to-") else { continue };
            if !self.network.dir(name).is_ok_and(|dir| dir.is_dir()) {
                self.bounce(parcel, copy, name);
                continue;
            }
            let inbox = Self::of(&self.network, name)?.folder(Folder::Inbox);
            let ending = if copy.is_flat { ".json" } else { "" };
            let place = inbox.join(format!("{}{ending}", parcel.id));
            match hand_over(&copy.path(), &inbox, &place) {
                Ok(is_ours) => placed.extend(is_ours.then_some(name)),
                Err(error) => failure = Some(anyhow::anyhow!("cannot deliver to {name}: {error}")),
            }
        }
        for name in placed {
            let facts = json!({"address": name, "id": parcel.id, "status": "delivered"});
            self.network.log(&self.owner, "mail_sent", facts);
        }
        failure.map_or(Ok(()), Err)?;
        let sent = self.folder(Folder::Sent);
        hand_over(&parcel.path.join(SENDERS_COPY), &sent, &sent.join(&parcel.id))?;
        let _ = fs::remove_dir(&parcel.path);
        Ok(())
    }

    /// Takes a parcel or a copy out of the outbox in one step, so that nobody delivers half of it.
    pub(super) fn discard(&self, path: &Path) -> io::Result<()> {
        let aside = self.dir.join(STAGING).join(random_tail());
        create_private(&aside)?;
        let taken = fs::rename(path, aside.join("discarded"));
        let _ = fs::remove_dir_all(aside);
        taken
    }

    /// Tells the sender that a recipient was destroyed while the letter waited.
    fn bounce(&self, parcel: &Parcel, copy: &Entry, name: &str) {
        let letter = parcel.letter(&self.network).unwrap_or_default();
        if self.discard(&copy.path()).is_err() {
            return;
        }
        let draft = Draft {
            to: vec![self.owner.clone()],
            subject: format!("Not delivered: {}", letter.subject),
            body: format!(
                "There is no agent {name} any more. Your letter {} is in sent.",
                letter.id
            ),
            ..Draft::default()
        };
        let notice =
            draft.message(id_at(now(), &random_tail()), &self.owner, now(), self.next_hop());
        let _ = self.accept(&notice, &[], now()).and_then(|parcel| self.deliver(&parcel));
    }
}

/// lingtai-node's own server reads nothing else. Its manifest has no `admin`, as troop's have.
pub(super) fn reads_flat_mail(network: &Network, name: &str) -> bool {
    let manifest = network.manifest(name).unwrap_or_default();
    let has_heartbeat = || network.dir(name).is_ok_and(|dir| dir.join(NODE_HEARTBEAT).exists());
    manifest.admin.is_none() && (manifest.runtime.is_some() || has_heartbeat())
}

/// False if another process was quicker.
fn hand_over(copy: &Path, folder: &Path, place: &Path) -> io::Result<bool> {
    create_private(folder)?;
    match fs::rename(copy, place) {
        Err(error) if error.kind() == ErrorKind::NotFound && !copy.exists() => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Waits until a file, or a folder with all that is in it, is on the disk.
pub(super) fn flush(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return File::options().write(true).open(path)?.sync_data();
    }
    fs::read_dir(path)?.try_for_each(|inner| flush(&inner?.path()))?;
    flush_names(path);
    Ok(())
}

/// The same for the names in a folder. Not every system can be asked for that.
pub(super) fn flush_names(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}
