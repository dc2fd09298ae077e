//! What each event adds to the conversation.

use super::call::{CHECK, Call, PLAN};
use super::card::Card;
use super::entry::{Entry, Said, Voice};
use super::{Conversation, changes};
use crate::frontend::tui::picture::Picture;
use crate::frontend::tui::text::Document;
use crate::frontend::tui::text::figures::{duration, tokens};
use crate::protocol::text::{one_line, printable};
use crate::protocol::{
    Block, Event, EventKind, GoalEvent, GoalPhase, Level, MailEvent, Outcome, Reply, Stop,
    ToolResult, ToolStatus,
};

impl Conversation {
    pub(super) fn take_in(&mut self, event: &Event) {
        let Event { kind, at, seq, .. } = event;
        self.agenda.apply(event);
        match kind {
            EventKind::TurnStart => self.new_turn = Some(*seq),
            EventKind::User { text, .. } => {
                let turn = self.new_turn.take();
                self.turns.extend(turn.map(|seq| (seq, printable(text.trim_end()).into())));
            }
            EventKind::StepStart { .. } => self.new_turn = None,
            EventKind::Model(model) => {
                let name = format!("{} on {}", model.name, model.provider);
                let is_other = self.model.replace(name.clone()).is_some_and(|it| it != name);
                if is_other && *seq >= self.earlier.reach.from {
                    self.add_notice(Level::Info, &format!("Now using {name}"));
                }
            }
            _ => {}
        }
        if *seq >= self.earlier.reach.from || !kind.is_stored() {
            self.add_entries(kind, *seq, *at);
        }
    }

    fn add_entries(&mut self, kind: &EventKind, seq: u64, at: i64) {
        match kind {
            EventKind::Queued { text } => self.transcript.queued.push(text.clone()),
            EventKind::Returned { .. } => {
                (self.transcript.queued, self.transcript.follow_ups) = Default::default();
            }
            EventKind::User { text, images } => {
                let transcript = &mut self.transcript;
                for waiting in [&mut transcript.queued, &mut transcript.follow_ups] {
                    waiting.extract_if(.., |queued| queued == text).next();
                }
                transcript.entries.push(Entry::Prompt(Document::plain(text.trim_end())));
                transcript.entries.extend(images.iter().map(Picture::new).map(Entry::Picture));
                transcript.entries.append(&mut self.attachments);
            }
            EventKind::Notification(news) => self.add_card(Card::notification(news)),
            EventKind::Mail(MailEvent::MailToHuman { letter }) => {
                self.add_card(Card::letter(letter))
            }
            EventKind::Aside { question, answer } if !answer.is_empty() => {
                self.add_card(Card::aside(question, answer));
            }
            EventKind::Goal(step) => self.follow_goal(step, at),
            EventKind::Note { source, text } if source.starts_with('@') => {
                self.attachments.push(match text.strip_prefix("Not attached: ") {
                    Some(why) => {
                        Entry::Notice(Level::Warning, format!("{source} is not attached: {why}"))
                    }
                    None => Entry::Notice(Level::Info, format!("Attached {}", &source[1..])),
                });
            }
            EventKind::Note { source, text } if source == "troop" && !self.runs_users_command() => {
                self.add_notice(Level::Info, &format!("Told the model: {}", one_line(text, 300)));
            }
            EventKind::StepStart { .. } => {
                self.step_start = self.transcript.entries.len();
                self.earlier.steps.push((seq, self.step_start));
            }
            EventKind::Think { text } => self.stream(Voice::Thought, text),
            EventKind::Text { text } => self.stream(Voice::Answer, text),
            EventKind::Retry { attempt, wait_ms, reason } => {
                self.take_streamed();
                let (reason, wait) = (reason.trim_end_matches('.'), duration(*wait_ms as i64));
                self.add_notice(Level::Warning, &format!("{reason}. Retry {attempt} in {wait}"));
            }
            EventKind::Reply(reply) => self.settle(reply),
            EventKind::ToolCall { id, name, title, arguments } => {
                let number = arguments.get("id").filter(|_| name == PLAN);
                let item =
                    self.agenda.items.iter().find(|item| number.is_some_and(|it| *it == item.id));
                let named = item.map(|item| format!("{title}: {}", one_line(&item.text, 200)));
                self.begin_call(id, name, named.as_ref().unwrap_or(title), at);
                if self.runs_users_command() {
                    self.transcript.opened.insert(self.transcript.entries.len() - 1);
                }
            }
            EventKind::ToolOutput { id, text } => {
                self.running(id).into_iter().for_each(|call| call.add_output(text));
            }
            EventKind::Approval { call, .. } => {
                self.running(call).into_iter().for_each(|call| call.started = None);
                self.asking.clone_from(call);
            }
            EventKind::Answered { .. } => {
                let call = std::mem::take(&mut self.asking);
                self.running(&call).into_iter().for_each(|call| call.started = Some(at));
            }
            EventKind::ToolResult { result, diffs, elapsed_ms } => {
                if self.running(&result.id).is_none() {
                    self.begin_call(&result.id, &result.name, "", at);
                }
                if let Some(call) = self.running(&result.id) {
                    call.finish(result, diffs, *elapsed_ms);
                }
                let pictures = result.images.iter().map(Picture::new);
                self.transcript.entries.extend(pictures.map(Entry::Picture));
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
        self.has_news = true;
    }

    /// Only such a turn has a call before any prompt or step.
    fn runs_users_command(&self) -> bool {
        self.new_turn.is_some() && matches!(self.transcript.entries.last(), Some(Entry::Call(_)))
    }

    fn add_card(&mut self, card: Card) {
        // A reply that is streaming stays in one piece.
        let entries = &mut self.transcript.entries;
        let live =
            entries.iter().rev().take_while(|it| matches!(it, Entry::Said(it) if it.is_live));
        entries.insert(entries.len() - live.count(), Entry::Card(Box::new(card)));
    }

    fn follow_goal(&mut self, step: &GoalEvent, at: i64) {
        match step {
            GoalEvent::GoalStart { text, checks, .. } => self.add_card(Card::goal(text, checks)),
            GoalEvent::GoalResume { .. } => self.add_notice(Level::Info, "The goal goes on"),
            GoalEvent::GoalRefused { reason } => self.add_notice(Level::Warning, reason),
            GoalEvent::GoalPhase { phase: GoalPhase::Baseline | GoalPhase::Checking, .. } => {
                let checks = self.agenda.goal.as_ref().map(|goal| goal.checks.join("; "));
                if let Some(checks) =
                    checks.filter(|it| !it.is_empty() && self.running(CHECK).is_none())
                {
                    self.begin_call(CHECK, CHECK, &checks, at);
                }
            }
            GoalEvent::GoalChecked(run) => {
                let status = if run.failed.is_some() { ToolStatus::Failed } else { ToolStatus::Ok };
                self.end_check(status, &run.output, run.elapsed_ms);
            }
            GoalEvent::GoalPhase { .. } | GoalEvent::GoalPaused => {
                self.end_check(ToolStatus::Interrupted, "", 0);
            }
            GoalEvent::GoalEnd(report) => {
                self.end_check(ToolStatus::Interrupted, "", 0);
                let text = self.agenda.report_text().unwrap_or_default();
                self.add_card(Card::report(report, &text));
            }
            _ => {}
        }
    }

    fn end_check(&mut self, status: ToolStatus, output: &str, elapsed_ms: u64) {
        let [id, name, text] = [CHECK, CHECK, output].map(String::from);
        if let Some(call) = self.running(CHECK) {
            call.finish(
                &ToolResult { id, name, status, text, images: Vec::new() },
                &[],
                elapsed_ms,
            );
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
            self.add_notice(Level::Warning, "The token limit cut this reply off");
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
        let transcript = &mut self.transcript;
        transcript.queued.retain(|text| transcript.follow_ups.contains(text));
        let level = match outcome {
            Outcome::Done => return,
            Outcome::Failed => Level::Error,
            _ => Level::Warning,
        };
        self.add_notice(level, reason.unwrap_or("Interrupted"));
    }
}
