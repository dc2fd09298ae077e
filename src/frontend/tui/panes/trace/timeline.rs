//! The steps of a session in order, and the row of each.

use ratatui::text::Span;

use crate::frontend::tui::panes::mark;
use crate::frontend::tui::panes::reach::{Reach, surplus};
use crate::frontend::tui::text::figures::{duration, tokens};
use crate::frontend::tui::text::{Row, spread};
use crate::frontend::tui::theme::Look;
use crate::protocol::text::one_line;
use crate::protocol::{
    Arguments, Event, EventKind, GoalEvent, Outcome, Reply, Stop, Timing, ToolStatus, Usage,
};

const TITLE_BYTES: usize = 200;
/// From here up a request also says how much of its prompt was cached, or else new.
const DETAILED_COLUMNS: usize = 54;

#[derive(Default)]
pub struct Timeline {
    /// If some are left out, these start with the head of the turn that was cut.
    pub steps: Vec<Step>,
    pub reach: Reach,
    /// The `seq` of each `step_start` that is held.
    starts: Vec<u64>,
    pub calls: usize,
    pub failed: usize,
    turns: usize,
    /// The step that heads the turn that is running.
    turn: Option<usize>,
    /// The tokens of the last request and its reply, if the next request starts with them.
    sent: u64,
}

pub struct Step {
    pub kind: Kind,
    pub title: String,
    /// The step that heads its turn. Between turns, itself.
    pub turn: usize,
    pub start: i64,
    pub end: Option<(i64, ToolStatus)>,
}

pub enum Kind {
    Turn {
        number: usize,
    },
    /// `seq` is that of its `step_start`.
    Request {
        seq: u64,
        figures: Option<Figures>,
    },
    Call(Box<Call>),
}

#[derive(Clone, Copy)]
pub struct Figures {
    pub usage: Usage,
    pub timing: Timing,
    /// The tokens of the prompt that came after the last reply. Ollama reports no cache hits.
    pub new_tokens: u64,
}

#[derive(Default)]
pub struct Call {
    id: String,
    pub name: String,
    pub arguments: Arguments,
    pub output: String,
}

impl Timeline {
    /// Says whether anything changed.
    pub fn fold(&mut self, Event { kind, at, seq, .. }: &Event) -> bool {
        let is_left_out = *seq < self.reach.from;
        match kind {
            EventKind::TurnStart => {
                if is_left_out {
                    self.steps.clear();
                }
                (self.turns, self.turn) = (self.turns + 1, Some(self.steps.len()));
                self.begin(Kind::Turn { number: self.turns }, "", *at);
            }
            EventKind::User { text, .. } => self.name_turn(text),
            EventKind::Notification(news) => {
                let about = format!("{} {} {}", news.source, news.from, news.subject);
                self.name_turn(&one_line(&about, TITLE_BYTES));
            }
            EventKind::StepStart { .. } | EventKind::Goal(_) if is_left_out => {}
            EventKind::StepStart { .. } => {
                self.starts.push(*seq);
                self.begin(Kind::Request { seq: *seq, figures: None }, "", *at);
            }
            EventKind::Retry { wait_ms, reason, .. } => {
                let Some(step) = self.open(None) else { return false };
                let Kind::Request { seq, .. } = step.kind else { return false };
                (step.title, step.end) = (title(reason), Some((*at, ToolStatus::Failed)));
                let again = Kind::Request { seq, figures: None };
                self.begin(again, "", at.saturating_add_unsigned(*wait_ms));
            }
            EventKind::Prefix(_) | EventKind::Model(_) => self.sent = 0,
            EventKind::Reply(reply) => {
                let Reply { usage, timing, .. } = *reply;
                let new_tokens = usage.input_tokens.saturating_sub(self.sent);
                if usage.input_tokens > 0 {
                    self.sent = usage.input_tokens.saturating_add(usage.output_tokens);
                }
                let Some(step) = self.open(None) else { return false };
                let is_cut = reply.stop == Stop::Interrupted;
                step.end =
                    Some((*at, if is_cut { ToolStatus::Interrupted } else { ToolStatus::Ok }));
                if let Kind::Request { figures, .. } = &mut step.kind {
                    *figures = Some(Figures { usage, timing, new_tokens });
                }
            }
            EventKind::ToolCall { id, name, title, arguments } => {
                self.name_turn(title);
                if is_left_out {
                    return true;
                }
                let call =
                    Call { id: id.clone(), arguments: arguments.clone(), ..Call::of(name, "") };
                self.begin(Kind::Call(Box::new(call)), title, *at);
            }
            EventKind::ToolResult { result, elapsed_ms, .. } => {
                self.calls += 1;
                self.failed += usize::from(result.status == ToolStatus::Failed);
                match self.open(Some(&result.id)) {
                    _ if is_left_out => {}
                    Some(Step { kind: Kind::Call(call), start, end, .. }) => {
                        call.output.clone_from(&result.text);
                        *end = Some((start.saturating_add_unsigned(*elapsed_ms), result.status));
                    }
                    _ => self.add(
                        Call::of(&result.name, &result.text),
                        "",
                        *at,
                        (*at, result.status),
                    ),
                }
            }
            EventKind::Molt(_) if is_left_out => self.sent = 0,
            EventKind::Molt(molt) => {
                self.sent = 0;
                let last = self.turn.and(self.steps.last()).and_then(|step| step.end);
                let (start, title) =
                    (last.map_or(*at, |end| end.0), format!("at {}", tokens(molt.tokens_before)));
                self.add(Call::of("molt", &molt.handover), &title, start, (*at, ToolStatus::Ok));
            }
            EventKind::Goal(GoalEvent::GoalChecked(run)) => {
                let status = if run.failed.is_some() { ToolStatus::Failed } else { ToolStatus::Ok };
                let (start, title) =
                    (at.saturating_sub_unsigned(run.elapsed_ms), run.failed.as_deref());
                self.add(
                    Call::of("check", &run.output),
                    title.unwrap_or("all pass"),
                    start,
                    (*at, status),
                );
            }
            EventKind::TurnEnd { outcome, .. } => {
                let failed = *outcome == Outcome::Failed;
                let status = if failed { ToolStatus::Failed } else { ToolStatus::Interrupted };
                let first = self.turn.take().unwrap_or(self.steps.len());
                self.steps[first..]
                    .iter_mut()
                    .for_each(|step| _ = step.end.get_or_insert((*at, status)));
            }
            _ => return false,
        }
        true
    }

    /// Says whether it dropped any steps.
    pub fn drop_surplus(&mut self) -> bool {
        let Some(count) = surplus(self.starts.len()) else { return false };
        let from = self.starts[count];
        let is_first = |step: &Step| matches!(step.kind, Kind::Request { seq, .. } if seq == from);
        let Some(first) = self.steps.iter().position(is_first) else { return false };
        let head = self.steps[first].turn;
        let dropped = first - usize::from(head < first);
        self.steps.swap(head, dropped);
        self.steps.drain(..dropped);
        self.steps.shrink_to_fit();
        self.renumber(|turn| turn.saturating_sub(dropped));
        self.starts.drain(..count);
        self.reach.from = from;
        true
    }

    /// Takes the events that were left out. Gives the number of steps that came back.
    pub fn put_back(&mut self, events: &[Event]) -> usize {
        let mut start = Self::default();
        events.iter().for_each(|event| _ = start.fold(event));
        let is_headed = matches!(self.steps.first(), Some(Step { kind: Kind::Turn { .. }, .. }));
        // Both parts have the head of the turn that was cut, and only the later knows its end.
        let head = start.turn.filter(|_| is_headed);
        let added = start.steps.len() - usize::from(head.is_some());
        self.renumber(|turn| head.filter(|_| turn == 0).unwrap_or(turn + added));
        if let Some(head) = head {
            start.steps[head] = self.steps.remove(0);
        }
        self.steps.splice(..0, start.steps);
        self.starts.splice(..0, start.starts);
        self.reach.from = 0;
        added
    }

    fn renumber(&mut self, number: impl Fn(usize) -> usize) {
        let turns = self.steps.iter_mut().map(|step| &mut step.turn);
        turns.chain(&mut self.turn).for_each(|turn| *turn = number(*turn));
    }

    fn begin(&mut self, kind: Kind, text: &str, start: i64) -> &mut Step {
        let turn = self.turn.unwrap_or(self.steps.len());
        self.steps.push_mut(Step { kind, title: title(text), turn, start, end: None })
    }

    fn add(&mut self, call: Call, title: &str, start: i64, end: (i64, ToolStatus)) {
        self.begin(Kind::Call(Box::new(call)), title, start).end = Some(end);
    }

    fn name_turn(&mut self, text: &str) {
        if let Some(turn) = self.turn.filter(|turn| self.steps[*turn].title.is_empty()) {
            self.steps[turn].title = title(text);
        }
    }

    /// The running call with this id, or with `None` the running request.
    fn open(&mut self, id: Option<&str>) -> Option<&mut Step> {
        self.steps[self.turn?..].iter_mut().rev().find(|step| match &step.kind {
            _ if step.end.is_some() => false,
            Kind::Turn { .. } => false,
            Kind::Request { .. } => id.is_none(),
            Kind::Call(call) => id == Some(&call.id),
        })
    }

    pub fn row(&self, at: usize, width: usize, look: &Look) -> Row {
        let (step, theme) = (&self.steps[at], &look.theme);
        let (turn, time) = (&self.steps[step.turn], duration(step.length(look.now)));
        if let Kind::Turn { number } = step.kind {
            let number = Span::styled(format!("{number} "), theme.accent);
            let title = [number, Span::styled(step.title.as_str(), theme.strong)];
            return spread(&title, &[Span::styled(time, theme.muted)], width);
        }
        let (length, cells) = (turn.length(look.now).max(1), width / 5);
        let cell = |at: i64| ((at - turn.start).clamp(0, length) * cells as i64 / length) as usize;
        let first = cell(step.start).min(cells.saturating_sub(1));
        let bar = match cell(step.start + step.length(look.now)).saturating_sub(first) {
            // Between turns there is no timeline to stand on.
            _ if step.turn == at => String::new(),
            0 => "╸".into(),
            filled => "━".repeat(filled),
        };
        let detail = match &step.kind {
            Kind::Request { figures: Some(Figures { usage, new_tokens, .. }), .. } => {
                let more = match usage.cached_tokens {
                    _ if width < DETAILED_COLUMNS => String::new(),
                    0 => format!("  {} new", tokens(*new_tokens)),
                    cached => format!("  {} cached", tokens(cached)),
                };
                format!(
                    "{} in {} out{more}",
                    tokens(usage.input_tokens),
                    tokens(usage.output_tokens)
                )
            }
            _ => step.title.clone(),
        };
        let left = [
            mark(step.end.map(|(_, status)| status), look),
            format!(" {:5} ", step.name()).into(),
            Span::styled(detail, theme.muted),
        ];
        let ink = if matches!(step.kind, Kind::Call(_)) { theme.keyword } else { theme.accent };
        let right = [
            Span::styled(format!("{time:>5} "), theme.muted),
            Span::styled(format!("{:first$}{bar:rest$}", "", rest = cells - first), ink),
        ];
        spread(&left, &right, width)
    }
}

impl Call {
    fn of(name: &str, output: &str) -> Self {
        Self { name: title(name), output: output.into(), ..Self::default() }
    }
}

impl Step {
    pub fn name(&self) -> &str {
        match &self.kind {
            Kind::Turn { .. } => "turn",
            Kind::Request { .. } => "model",
            Kind::Call(call) => &call.name,
        }
    }

    pub fn length(&self, now: i64) -> i64 {
        self.end.map_or(now, |(end, _)| end).saturating_sub(self.start).max(0)
    }

    pub fn state(&self) -> &'static str {
        match (self.end, &self.kind) {
            (None, _) => "running",
            (_, Kind::Turn { .. }) | (Some((_, ToolStatus::Ok)), _) => "done",
            (Some((_, ToolStatus::Failed)), _) => "failed",
            (Some((_, ToolStatus::Refused)), _) => "refused",
            (Some((_, ToolStatus::Interrupted)), _) => "interrupted",
        }
    }

    /// `word` is in lower case.
    pub fn has(&self, word: &str) -> bool {
        [self.name(), &self.title, self.state()].iter().any(|it| it.to_lowercase().contains(word))
    }
}

fn title(text: &str) -> String {
    text[..text.floor_char_boundary(TITLE_BYTES)].trim().replace('\n', " ")
}
