//! Letters that LingTai's terminal program leaves in the human's outbox for a recipient to claim.
//!
//! The claim is a rename into the recipient's own mailbox. From there the letter is sent as any
//! other from the human, to everyone that it names.

use std::fs;
use std::time::Duration;

use super::Mailbox;
use super::mailbox::Entry;
use super::outbox::{OUTBOX, Parcel, now};
use crate::capability::network::HUMAN;
use crate::platform::dirs::create_private;

const CLAIMED: &str = ".claimed";

impl Mailbox {
    /// Says when to look again, if a letter is still being written.
    pub fn claim_from_human(&self) -> anyhow::Result<Option<Duration>> {
        let (human, claimed) = (Self::of(&self.network, HUMAN)?, self.dir.join(CLAIMED));
        let mut retry = None;
        for entry in Entry::list(&human.dir.join(OUTBOX)).filter(|it| Parcel::at(it).is_none()) {
            let Some(message) = entry.load(&self.network) else {
                retry = retry.into_iter().chain(entry.retry_after()).min();
                continue;
            };
            if message.letter.to.contains(&self.owner) && !message.is_probe && !entry.is_flat {
                create_private(&claimed)?;
                // It fails if another recipient was first.
                let _ = fs::rename(&entry.path, claimed.join(&entry.id));
            }
        }
        for entry in Entry::list(&claimed) {
            if let Some(mut message) = entry.load(&self.network)
                && !human.has_accepted(&entry.id)
            {
                let letter = &mut message.letter;
                let mut unserved = self.network.names();
                for names in [&mut letter.to, &mut letter.cc, &mut letter.bcc] {
                    names.retain(|name| unserved.extract_if(.., |it| it == name).count() > 0);
                }
                human.deliver(&human.accept(&message, &[], now())?)?;
            }
            fs::remove_dir_all(&entry.path)?;
        }
        Ok(retry)
    }
}
