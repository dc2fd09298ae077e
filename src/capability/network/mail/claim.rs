//! Letters that LingTai's terminal program leaves in the human's outbox for a recipient to claim.
//!
//! The claim is a rename into the recipient's own mailbox. From there the letter is sent as any
//! other from the human, to everyone that it names.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::entry::Entry;
use super::outbox::{OUTBOX, Parcel, now};
use super::{Attachment, Mailbox};
use crate::capability::network::HUMAN;
use crate::platform::dirs::create_private;

const CLAIMED: &str = ".claimed";

impl Mailbox {
    /// Says when to look again, if a letter is still being written.
    pub fn claim_from_human(&self) -> anyhow::Result<Option<Duration>> {
        let (human, claimed) = (Self::of(&self.network, HUMAN)?, self.dir.join(CLAIMED));
        let mut retry = None;
        for entry in Entry::list(&human.dir.join(OUTBOX)).filter(|it| Parcel::at(it).is_none()) {
            let Ok(message) = entry.load(&self.network) else {
                retry = retry.into_iter().chain(entry.retry_after()).min();
                continue;
            };
            if message.letter.to.contains(&self.owner) && !message.is_probe() && !entry.is_flat {
                create_private(&claimed)?;
                // It fails if another recipient was first.
                let _ = fs::rename(entry.path(), claimed.join(&entry.id));
            }
        }
        for entry in Entry::list(&claimed) {
            if !human.has_accepted(&entry.id) {
                let Ok(mut message) = entry.load(&self.network) else { continue };
                let letter = &mut message.letter;
                let mut unserved = self.network.names();
                for names in [&mut letter.to, &mut letter.cc, &mut letter.bcc] {
                    names.retain(|name| unserved.extract_if(.., |it| it == name).count() > 0);
                }
                // The files that it brought along go with the claimed folder.
                let own = letter.attachments.extract_if(.., |file| is_inside(file, &entry.path()));
                let own: Vec<_> = own
                    .map(|it| Attachment::read(&dunce::canonicalize(it)?))
                    .collect::<anyhow::Result<_>>()?;
                human.deliver(&human.accept(&message, &own, now())?)?;
            }
            fs::remove_dir_all(entry.path())?;
        }
        Ok(retry)
    }

    /// The files in its outbox that nobody can claim, and that are no longer being written.
    pub(super) fn faults_in_outbox(&self) -> Vec<String> {
        let left = Entry::list(&self.dir.join(OUTBOX))
            .filter(|it| Parcel::at(it).is_none() && it.retry_after().is_none());
        left.filter_map(|entry| entry.fault(entry.load(&self.network).err()?)).collect()
    }
}

/// Not by a link, which could bring any file within a recipient's reach.
fn is_inside(file: &Path, folder: &Path) -> bool {
    let [file, folder] = [file, folder].map(|path| dunce::canonicalize(path).ok());
    file.zip(folder).is_some_and(|(file, folder)| file.starts_with(folder))
}
