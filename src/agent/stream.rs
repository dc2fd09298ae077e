//! The queues of events from an agent to its frontends.
//!
//! Sending never waits. Pieces of text that a frontend has not taken yet are merged, so a slow
//! reader costs no more memory than the text itself.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;

use crate::platform::lock;
use crate::platform::store::EventRow;
use crate::protocol::{Event, EventKind, Level};

/// Live command output that is still unread beyond this is dropped, oldest first.
const MAX_UNREAD_OUTPUT: usize = 64 << 10;

#[derive(Default)]
struct Queue {
    /// And whether no more will come.
    events: Mutex<(VecDeque<Event>, bool)>,
    arrived: Notify,
    skips_pieces: bool,
}

#[derive(Default)]
struct Hub {
    readers: Vec<Weak<Queue>>,
    last_seq: u64,
    /// Kept until a save succeeds, so a full disk loses nothing while troop runs.
    unsaved: Vec<Arc<EventRow>>,
    /// The live events that still hold, for a reader who comes late.
    standing: Vec<Event>,
}

#[derive(Clone)]
pub struct Emitter {
    agent: Arc<str>,
    hub: Arc<Mutex<Hub>>,
}

/// The receiving end of an agent's events.
pub struct Events(Arc<Queue>);

/// What a reader who joins a running session has missed, beyond what is in the database.
pub struct Missed {
    /// Later events come in the reader's queue.
    pub up_to: u64,
    pub standing: Vec<Event>,
    unsaved: Vec<Arc<EventRow>>,
}

impl Missed {
    pub fn unsaved_after(&self, seq: u64) -> Vec<Event> {
        let events = self.unsaved.iter().flat_map(|row| serde_json::from_str::<Event>(row.json()));
        events.filter(|event| event.seq > seq).collect()
    }
}

pub fn event_stream(agent: &str) -> (Emitter, Events) {
    let emitter = Emitter { agent: agent.into(), hub: Arc::default() };
    let (events, _) = emitter.tap();
    (emitter, events)
}

impl Emitter {
    pub fn agent(&self) -> &Arc<str> {
        &self.agent
    }

    /// Sends a live event.
    pub fn emit(&self, kind: EventKind) {
        self.emit_as(&self.agent, kind);
    }

    pub(super) fn emit_as(&self, agent: &Arc<str>, kind: EventKind) {
        let mut hub = lock(&self.hub);
        let event = hub.stamp(agent, kind);
        hub.send(event);
    }

    /// Sends a stored event, which is on disk after the journal's next save. Gives its number.
    pub fn keep(&self, kind: EventKind) -> u64 {
        debug_assert!(kind.is_stored());
        let mut hub = lock(&self.hub);
        let event = hub.stamp(&self.agent, kind);
        // Stored events hold only strings, numbers and JSON values, which always encode.
        hub.unsaved.extend(EventRow::new(&event).map(Arc::new));
        hub.send(event);
        hub.last_seq
    }

    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.emit(EventKind::Notice { level, text: text.into() });
    }

    /// Passes on an event that already has its number.
    pub fn send(&self, event: Event) {
        lock(&self.hub).send(event);
    }

    /// Adds a reader.
    pub fn tap(&self) -> (Events, Missed) {
        let (queue, mut hub) = (Arc::<Queue>::default(), lock(&self.hub));
        hub.readers.push(Arc::downgrade(&queue));
        let (unsaved, standing) = (hub.unsaved.clone(), hub.standing.clone());
        (Events(queue), Missed { up_to: hub.last_seq, unsaved, standing })
    }

    /// Adds a reader that has no use for the pieces of a reply or of output.
    pub fn tap_whole_events(&self) -> Events {
        let queue = Arc::new(Queue { skips_pieces: true, ..Queue::default() });
        lock(&self.hub).readers.push(Arc::downgrade(&queue));
        Events(queue)
    }

    /// Ends the stream after the events that are already in it.
    pub fn close(&self) {
        for queue in lock(&self.hub).readers.iter().filter_map(Weak::upgrade) {
            lock(&queue.events).1 = true;
            queue.arrived.notify_one();
        }
    }

    pub(super) fn unsaved(&self) -> Vec<Arc<EventRow>> {
        lock(&self.hub).unsaved.clone()
    }

    pub(super) fn forget_saved(&self, count: usize) {
        lock(&self.hub).unsaved.drain(..count);
    }

    pub(super) fn number_after(&self, seq: u64) {
        let mut hub = lock(&self.hub);
        hub.last_seq = hub.last_seq.max(seq);
    }
}

impl Hub {
    fn stamp(&mut self, agent: &Arc<str>, kind: EventKind) -> Event {
        self.last_seq += 1;
        let at = jiff::Timestamp::now().as_millisecond();
        Event { kind, seq: self.last_seq, agent: agent.clone(), at }
    }

    fn send(&mut self, event: Event) {
        self.note_standing(&event);
        self.readers.retain(|reader| reader.strong_count() > 0);
        let is_piece = matches!(
            event.kind,
            EventKind::Text { .. } | EventKind::Think { .. } | EventKind::ToolOutput { .. }
        );
        let readers = self.readers.iter().filter_map(Weak::upgrade);
        let mut readers = readers.filter(|queue| !(is_piece && queue.skips_pieces));
        let first = readers.next();
        readers.for_each(|queue| queue.push(event.clone()));
        first.into_iter().zip([event]).for_each(|(queue, event)| queue.push(event));
    }

    fn note_standing(&mut self, event: &Event) {
        use EventKind::{Answered, Approval, Sandbox, SessionStart, Waiting};

        self.standing.retain(|earlier| match (&earlier.kind, &event.kind) {
            (Approval { .. }, Answered { .. }) | (Sandbox(_), Sandbox(_)) => false,
            (Waiting { .. }, kind) => !kind.is_stored() && !matches!(kind, Waiting { .. }),
            _ => true,
        });
        if matches!(event.kind, SessionStart { .. } | Sandbox(_) | Approval { .. } | Waiting { .. })
        {
            self.standing.push(event.clone());
        }
    }
}

impl Queue {
    fn push(&self, event: Event) {
        use EventKind::{Text, Think, ToolOutput};

        let events = &mut lock(&self.events).0;
        match (events.back_mut().map(|last| &mut last.kind), &event.kind) {
            (Some(Text { text }), Text { text: more })
            | (Some(Think { text }), Think { text: more }) => text.push_str(more),
            (Some(ToolOutput { id, text }), ToolOutput { id: same, text: more }) if id == same => {
                text.push_str(more);
                if text.len() > 2 * MAX_UNREAD_OUTPUT {
                    text.drain(..text.ceil_char_boundary(text.len() - MAX_UNREAD_OUTPUT));
                }
            }
            _ => events.push_back(event),
        }
        self.arrived.notify_one();
    }
}

impl Events {
    /// Waits for the next event; `None` after the last. Safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            {
                let (events, is_closed) = &mut *lock(&self.0.events);
                if *is_closed || !events.is_empty() {
                    return events.pop_front();
                }
            }
            self.0.arrived.notified().await;
        }
    }

    /// All the events that are already there.
    pub(crate) fn take_ready(&mut self) -> VecDeque<Event> {
        std::mem::take(&mut lock(&self.0.events).0)
    }

    /// The next event if it is already there.
    pub fn ready(&mut self) -> Option<Event> {
        lock(&self.0.events).0.pop_front()
    }
}
