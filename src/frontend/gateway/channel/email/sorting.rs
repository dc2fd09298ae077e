//! Whom a mail is for, and whether it is known who wrote it.
//!
//! Answers get forwarded, and a forward carries their ids. So an id is proof only if it is that of
//! troop's question about an unproven mail, and only once.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use tokio::sync::oneshot;

use super::imap::Inbox;
use super::letter::Letter;
use super::mime::{self, Body};
use super::{Email, Thread, quoting};
use crate::capability::email::{Mail, Sent};
use crate::capability::network::mail::outside;
use crate::frontend::gateway::channel::{
    Address, Attachment, ChannelError, Content, Incoming, Intake,
};

const GONE: &str = "[The mail that I confirm is no longer in the inbox. Ask me to send it again.]";

/// A sender's yes to an earlier mail, which has waited in the inbox.
struct Confirmation {
    uid: u32,
    digest: String,
    reply: Incoming,
}

enum Sorted {
    NotForAChat,
    Message(Incoming),
    Confirms(Confirmation),
}

impl Email {
    pub(super) async fn take_in(
        &self,
        inbox: &mut Inbox,
        uid: u32,
        intake: &dyn Intake,
    ) -> Result<(), ChannelError> {
        let (email, (tell, mut told)) = (self.clone(), oneshot::channel());
        let read = move |raw: &[u8]| {
            Ok(match email.sort(raw, uid, false)? {
                Sorted::NotForAChat => None,
                Sorted::Message(message) => Some(message),
                Sorted::Confirms(confirmation) => {
                    let _ = tell.send(confirmation);
                    None
                }
            })
        };
        intake.accept(inbox.fetch(uid).await?, Box::new(read)).await?;
        let Ok(confirmation) = told.try_recv() else { return Ok(()) };
        let (raw, email) = (inbox.fetch(confirmation.uid).await?, self.clone());
        intake.accept(raw, Box::new(move |raw| email.confirmed(raw, confirmation).map(Some))).await
    }

    /// The earlier mail, with whatever the reply has beside its yes.
    fn confirmed(&self, raw: &[u8], confirmation: Confirmation) -> Result<Incoming> {
        let Confirmation { uid, digest, reply } = confirmation;
        let is_same = blake3::hash(raw).to_string() == digest;
        let sorted = if is_same { self.sort(raw, uid, true)? } else { Sorted::NotForAChat };
        let Sorted::Message(mut message) = sorted else {
            return Ok(Incoming { text: GONE.into(), ..reply });
        };
        if reply.text.contains(char::is_whitespace) && !message.text.starts_with('/') {
            message.text.extend(["\n\n", &reply.text]);
        }
        message.attachments.extend(reply.attachments);
        // Its own id is known already, as that of a mail that was turned away.
        Ok(Incoming { id: format!("confirmed {}", message.id), ..message })
    }

    /// An answer to an agent's own letter goes to that agent's mailbox.
    fn sort(&self, raw: &[u8], uid: u32, is_confirmed: bool) -> Result<Sorted> {
        let (own, authserv) = (self.mailer.address.as_ref(), self.authserv.as_deref());
        let Some(letter) = Letter::parse(raw, own, authserv) else {
            return Ok(Sorted::NotForAChat);
        };
        let Letter { id, subject, references, sender, sender_name, .. } = letter;
        let answered = self.mailer.sent.answered(&references, &sender);
        let Body { text, mut files, note } = mime::body(raw);
        let is_forward = ["fwd:", "fw:"].iter().any(|it| subject.to_lowercase().starts_with(it));
        let is_answer = answered.is_some() && !is_forward;
        let is_command = text.trim_start().starts_with('/');
        // The agent has not seen what is quoted from any other thread.
        let body = match is_answer || is_command || !(letter.is_reply || is_forward) {
            true => quoting::own_words(&text, letter.is_reply).to_owned() + note,
            false => text.trim().to_owned() + note,
        };
        if let Some((_, Sent { origin: Some(origin), .. })) = &answered {
            let mail = Mail { subject, body, references, files, ..Mail::default() };
            return outside::receive(origin, &id, &sender, mail).map(|()| Sorted::NotForAChat);
        }
        let text = match body.is_empty() {
            _ if is_answer || is_command || subject.is_empty() => body,
            true => subject.clone(),
            false => format!("Subject: {subject}\n\n{body}"),
        };
        // Two programs would answer each other for ever.
        if letter.is_automatic || text.is_empty() && files.is_empty() {
            return Ok(Sorted::NotForAChat);
        }
        let digest = blake3::hash(raw).to_string();
        let asked_about = match answered {
            Some((key, Sent { asks_about: Some(earlier), .. })) => {
                self.mailer.sent.is_first_answer(&key, &digest)?.then_some(earlier)
            }
            _ => None,
        };
        let is_proven = is_confirmed || letter.is_vouched_for || asked_about.is_some();
        if !is_proven {
            files.clear();
        }
        let attach = |(name, bytes): (String, Vec<u8>)| Attachment {
            name,
            content: Content::Base64(BASE64.encode(bytes)),
        };
        let unproven = (!is_proven).then(|| format!("{uid} {digest}"));
        let thread = Some(serde_json::to_string(&Thread { subject, references, unproven })?);
        let message = Incoming {
            id,
            from: Address { chat: sender.clone(), thread },
            sender,
            sender_name,
            is_proven,
            is_group: false,
            text,
            attachments: files.into_iter().map(attach).collect(),
        };
        let earlier = asked_about.filter(|_| says_yes(&message.text)).and_then(|note| {
            note.split_once(' ').and_then(|(uid, digest)| Some((uid.parse().ok()?, digest.into())))
        });
        Ok(match earlier {
            Some((uid, digest)) => Sorted::Confirms(Confirmation { uid, digest, reply: message }),
            None => Sorted::Message(message),
        })
    }
}

/// `/yes` answers an approval, and is something else.
fn says_yes(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    first.trim_matches(|c: char| c != '/' && !c.is_alphanumeric()).eq_ignore_ascii_case("yes")
}
