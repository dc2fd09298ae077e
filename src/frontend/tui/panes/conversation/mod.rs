//! The Conversation pane: what was said and done, in order.

mod call;
mod changes;
mod entry;
mod welcome;

use ratatui::text::Span;

use self::call::Call;
use self::entry::{Entry, Said, Voice};
use super::{Pane, Window};
use crate::frontend::tui::text::figures::{duration, tokens};
use crate::frontend::tui::text::highlight::{Coloured, Job};
use crate::frontend::tui::text::{Document, Row, spread};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Content, Place, Room};
use crate::protocol::text::one_line;
use crate::protocol::{Block, Event, EventKind, Level, Outcome, Reply, Stop};

pub struct Conversation {
    transcript: Transcript,
    /// The first entry of the step that is running.
    step_start: usize,
    /// The id of the call that waits for an approval.
    asking: String,
    model: Option<String>,
    window: Window,
}

#[derive(Default)]
struct Transcript {
    entries: Vec<Entry>,
    /// Prompts that wait for the next step. They are the last section.
    queued: Vec<String>,
}

impl Conversation {
    pub fn new() -> Self {
        Self {
            transcript: Transcript::default(),
            step_start: 0,
            asking: String::new(),
            model: None,
            window: Window::new(),
        }
    }

    /// The same text twice in a row is said once.
    pub fn notice(&mut self, level: Level, text: &str) {
        let entries = &mut self.transcript.entries;
        if !matches!(entries.last(), Some(Entry::Notice(_, last)) if last == text) {
            entries.push(Entry::Notice(level, text.into()));
        }
    }

    /// For the code that was on the screen in the last frame.
    pub fn highlight_jobs(&self) -> Vec<Job> {
        let mut jobs: Vec<Job> = Vec::new();
        for place in &self.window.scroll.shown {
            if let Some(Entry::Said(said)) = self.transcript.entries.get(place.section)
                && let Some(job) =
                    said.piece(place.part).and_then(|at| said.text.job(at, jobs.last()))
            {
                jobs.push(job);
            }
        }
        jobs
    }

    pub fn colour(&mut self, blocks: Vec<Coloured>) {
        let shown = &self.window.scroll.shown;
        for mut block in blocks {
            for place in shown.chunk_by(|a, b| a.section == b.section) {
                if let Some(Entry::Said(said)) = self.transcript.entries.get_mut(place[0].section) {
                    said.text.colour(&mut block);
                }
            }
        }
    }

    fn stream(&mut self, voice: Voice, text: &str) {
        match self.transcript.entries.last_mut() {
            Some(Entry::Said(said)) if said.is_live && said.voice == voice => said.text.push(text),
            _ if text.trim().is_empty() => {}
            _ => {
                let mut said = Said { voice, text: Document::markdown(), is_live: true };
                said.text.push(text.trim_start());
                self.transcript.entries.push(Entry::Said(said));
            }
        }
    }

    fn take_streamed(&mut self) -> Vec<Entry> {
        let entries = &mut self.transcript.entries;
        let step = self.step_start.min(entries.len())..;
        entries
            .extract_if(step, |entry| matches!(entry, Entry::Said(said) if said.is_live))
            .collect()
    }

    /// A block that is what streamed keeps its colours.
    fn settle(&mut self, reply: &Reply) {
        let mut streamed = self.take_streamed();
        for block in &reply.blocks {
            let (voice, text) = match block {
                Block::Text { text } if !text.trim().is_empty() => (Voice::Answer, text.trim()),
                Block::Thinking { text, .. } if !text.trim().is_empty() => {
                    (Voice::Thought, text.trim())
                }
                _ => continue,
            };
            let is_same = |entry: &mut Entry| matches!(entry, Entry::Said(said) if said.text.source().trim_end() == text);
            let mut document = Document::markdown();
            match streamed.extract_if(.., is_same).next() {
                Some(Entry::Said(same)) => document = same.text,
                _ => document.push(text),
            }
            document.push("\n");
            self.transcript.entries.push(Entry::Said(Said {
                voice,
                text: document,
                is_live: false,
            }));
        }
        if reply.stop == Stop::Length {
            self.notice(Level::Warning, "The token limit cut this reply off");
        }
    }

    fn running(&mut self, id: &str) -> Option<&mut Call> {
        self.transcript.entries.iter_mut().skip(self.step_start).find_map(|entry| match entry {
            Entry::Call(call) if call.is_running(id) => Some(&mut **call),
            _ => None,
        })
    }

    fn begin_call(&mut self, id: &str, name: &str, title: &str, at: i64) {
        self.transcript.entries.push(Entry::Call(Box::new(Call::new(id, name, title, at))));
    }

    fn end_turn(&mut self, outcome: Outcome, reason: Option<&str>) {
        self.take_streamed();
        self.transcript.queued.clear();
        let level = match outcome {
            Outcome::Done => return,
            Outcome::Failed => Level::Error,
            _ => Level::Warning,
        };
        self.notice(level, reason.unwrap_or("Interrupted"));
    }
}

impl Pane for Conversation {
    fn name(&self) -> &'static str {
        "Conversation"
    }

    fn fold(&mut self, Event { kind, at, .. }: &Event) {
        match kind {
            EventKind::Queued { text } => self.transcript.queued.push(text.clone()),
            EventKind::User { text, images } => {
                let Transcript { entries, queued } = &mut self.transcript;
                queued.extract_if(.., |queued| queued == text).next();
                let text = format!("{}{}", text.trim_end(), "\n[image]".repeat(images.len()));
                entries.push(Entry::Prompt(Document::plain(&text)));
            }
            EventKind::Model(model) => {
                let name = format!("{} on {}", model.name, model.provider);
                if self.model.replace(name.clone()).is_some_and(|before| before != name) {
                    self.notice(Level::Info, &format!("Now using {name}"));
                }
            }
            EventKind::Note { source, text } if source == "troop" => {
                self.notice(Level::Info, &format!("Told the model: {}", one_line(text, 300)));
            }
            EventKind::StepStart { .. } => self.step_start = self.transcript.entries.len(),
            EventKind::Think { text } => self.stream(Voice::Thought, text),
            EventKind::Text { text } => self.stream(Voice::Answer, text),
            EventKind::Retry { attempt, wait_ms, reason } => {
                self.take_streamed();
                let (reason, wait) = (reason.trim_end_matches('.'), duration(*wait_ms as i64));
                self.notice(Level::Warning, &format!("{reason}. Retry {attempt} in {wait}"));
            }
            EventKind::Reply(reply) => self.settle(reply),
            EventKind::ToolCall { id, name, title, .. } => self.begin_call(id, name, title, *at),
            EventKind::ToolOutput { id, text } => {
                self.running(id).into_iter().for_each(|call| call.add_output(text));
            }
            EventKind::Approval { call, .. } => {
                self.running(call).into_iter().for_each(|call| call.started = None);
                self.asking.clone_from(call);
            }
            EventKind::Answered { .. } => {
                let call = std::mem::take(&mut self.asking);
                self.running(&call).into_iter().for_each(|call| call.started = Some(*at));
            }
            EventKind::ToolResult { result, diffs, elapsed_ms } => {
                if self.running(&result.id).is_none() {
                    self.begin_call(&result.id, &result.name, "", *at);
                }
                if let Some(call) = self.running(&result.id) {
                    call.finish(result, diffs, *elapsed_ms);
                }
            }
            EventKind::TurnEnd { outcome, reason } => self.end_turn(*outcome, reason.as_deref()),
            EventKind::Molt(molt) => {
                let how = if molt.mechanical { "the last steps" } else { "a handover" };
                let label =
                    format!("Molted at {} tokens, keeping {how}", tokens(molt.tokens_before));
                let handover = Document::plain(molt.handover.trim());
                self.transcript.entries.push(Entry::Molt { label, handover });
            }
            EventKind::Notice { level, text } => self.notice(*level, text),
            EventKind::Undo(event) => {
                changes::notices(event).iter().for_each(|(level, text)| self.notice(*level, text));
            }
            _ => return,
        }
        self.window.has_news = true;
    }

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn rows(&mut self, room: Room, look: &Look) -> Vec<Row> {
        if self.transcript.entries.is_empty() && self.transcript.queued.is_empty() {
            return welcome::rows(room, &look.theme);
        }
        self.window.scroll.window(&self.transcript, room, look)
    }
}

impl Content for Transcript {
    fn sections(&self) -> usize {
        self.entries.len() + 1
    }

    fn parts(&self, section: usize, look: &Look) -> usize {
        self.entries.get(section).map_or(self.queued.len(), |entry| entry.parts(look))
    }

    fn rows(&self, Place { section, part }: Place, width: usize, look: &Look) -> Vec<Row> {
        let entry = self.entries.get(section);
        let mut rows = match entry {
            Some(entry) => entry.rows(part, width, look),
            None => {
                let text = format!("❯ {}", one_line(&self.queued[part], width));
                let [text, state] =
                    [text, "queued".into()].map(|it| Span::styled(it, look.theme.muted));
                vec![spread(&[text], &[state], width)]
            }
        };
        let before = section.checked_sub(1).filter(|_| part == 0).map(|at| &self.entries[at]);
        if before.is_some_and(|before| entry.is_none_or(|entry| !entry.joins(before, look))) {
            rows.insert(0, Row::default());
        }
        rows
    }
}
