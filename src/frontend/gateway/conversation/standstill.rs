//! While the agent waits for an approval it hears nothing, and the chat must not seem dead.

use std::collections::HashSet;

use anyhow::Result;

use super::{Conversation, Order};
use crate::frontend::gateway::ledger::Waiting;
use crate::runtime::schedule::Book;

pub struct Standstill {
    book: Book,
    /// The messages up to this one came before the question, or have been told of it.
    told: i64,
    /// The runs of jobs that have been announced.
    announced: HashSet<(String, i64)>,
}

impl Standstill {
    pub fn new(book: Book) -> Self {
        Self { book, told: 0, announced: HashSet::new() }
    }
}

impl Conversation {
    pub(super) async fn ask(&mut self, question: &str) -> Result<()> {
        let waiting = self.hub.ledger.waiting(self.party.key.clone()).await?;
        if let Some(open) = &mut self.open {
            open.standstill.told = waiting.last().map_or(0, |message| message.number);
        }
        self.typing = None;
        self.bell.ring();
        self.say(Vec::new(), question).await
    }

    /// Repeats the question to a new message, which stays in the queue, and names the jobs that are due.
    pub(super) async fn break_silence(&mut self, waiting: &[Waiting]) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let Some(question) = open.questions.blocking() else { return Ok(()) };
        let (standstill, mut texts) = (&mut open.standstill, Vec::new());
        let last = waiting.iter().rfind(|message| Order::of(&message.text).takes_its_turn());
        if let Some(message) = last.filter(|message| message.number > standstill.told) {
            standstill.told = message.number;
            texts.push(format!("Your message waits until this is answered.\n\n{question}"));
        }
        let now = jiff::Timestamp::now().as_millisecond();
        // A list that cannot be read is reported by the session, when it fires.
        for job in standstill.book.list(None).await.unwrap_or_default() {
            let is_here = match &job.chat {
                Some(chat) => *chat == self.party.key,
                None => self.bell.is_rung_for_no_chat() && job.id != "heartbeat",
            };
            if is_here && job.next <= now && standstill.announced.insert((job.id, job.next)) {
                texts.push(format!("Due now: {}", job.text));
            }
        }
        for text in texts {
            self.say(Vec::new(), &text).await?;
        }
        Ok(())
    }
}
