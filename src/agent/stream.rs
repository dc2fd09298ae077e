//! The queue of events from an agent to its frontend.
//!
//! Sending never waits. Pieces of text that the frontend has not taken yet are merged, so a slow
//! reader costs no more memory than the text itself.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::platform::lock;
use crate::protocol::{Event, EventKind, Level};

/// Live command output that is still unread beyond this is dropped, oldest first.
const MAX_UNREAD_OUTPUT: usize = 64 << 10;

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    last_seq: u64,
    closed: bool,
}

struct Shared {
    agent: Arc<str>,
    queue: Mutex<Queue>,
    arrived: Notify,
}

#[derive(Clone)]
pub struct Emitter(Arc<Shared>);

/// The receiving end of an agent's events.
pub struct Events(Arc<Shared>);

pub fn event_stream(agent: &str) -> (Emitter, Events) {
    let shared =
        Arc::new(Shared { agent: agent.into(), queue: Mutex::default(), arrived: Notify::new() });
    (Emitter(shared.clone()), Events(shared))
}

impl Emitter {
    /// Sends a live event. Stored ones go through the [`Journal`](super::Journal).
    pub fn emit(&self, kind: EventKind) {
        self.send(self.stamp(kind));
    }

    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.emit(EventKind::Notice { level, text: text.into() });
    }

    /// Ends the stream after the events that are already in it.
    pub fn close(&self) {
        lock(&self.0.queue).closed = true;
        self.0.arrived.notify_one();
    }

    pub(super) fn stamp(&self, kind: EventKind) -> Event {
        let mut queue = lock(&self.0.queue);
        queue.last_seq += 1;
        let at = jiff::Timestamp::now().as_millisecond();
        Event { kind, seq: queue.last_seq, agent: self.0.agent.clone(), at }
    }

    pub(super) fn number_after(&self, seq: u64) {
        let mut queue = lock(&self.0.queue);
        queue.last_seq = queue.last_seq.max(seq);
    }

    pub(super) fn send(&self, event: Event) {
        use EventKind::{Text, Think, ToolOutput};

        let mut queue = lock(&self.0.queue);
        match (queue.events.back_mut().map(|last| &mut last.kind), &event.kind) {
            (Some(Text { text }), Text { text: more })
            | (Some(Think { text }), Think { text: more }) => text.push_str(more),
            (Some(ToolOutput { id, text }), ToolOutput { id: same, text: more }) if id == same => {
                text.push_str(more);
                if text.len() > 2 * MAX_UNREAD_OUTPUT {
                    text.drain(..text.ceil_char_boundary(text.len() - MAX_UNREAD_OUTPUT));
                }
            }
            _ => queue.events.push_back(event),
        }
        self.0.arrived.notify_one();
    }
}

impl Events {
    /// Waits for the next event; `None` after the last. Safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            {
                let mut queue = lock(&self.0.queue);
                if queue.closed || !queue.events.is_empty() {
                    return queue.events.pop_front();
                }
            }
            self.0.arrived.notified().await;
        }
    }

    /// The next event if it is already there.
    pub fn ready(&mut self) -> Option<Event> {
        lock(&self.0.queue).events.pop_front()
    }
}
