//! The Trace pane: each request to the model and each call, on the timeline of its turn.

use ratatui::text::Span;

use super::{Pane, Window, mark};
use crate::frontend::tui::text::figures::{duration, tokens};
use crate::frontend::tui::text::{Break, Row, spread, wrap};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Content, Place, Room};
use crate::protocol::text::{counted, one_line};
use crate::protocol::{Event, EventKind, Outcome, Reply, Stop, ToolStatus};

const MODEL: &str = "model";
/// From here up a request also says where its time went.
const DETAILED_COLUMNS: usize = 90;

pub struct Trace {
    turns: Vec<Turn>,
    calls: usize,
    failed: usize,
    window: Window,
}

struct Turn {
    title: String,
    start: i64,
    end: Option<i64>,
    steps: Vec<Step>,
}

#[derive(Default)]
struct Step {
    /// `None` for a request to the model.
    call: Option<String>,
    name: String,
    detail: String,
    more_detail: String,
    start: i64,
    end: Option<(i64, ToolStatus)>,
}

impl Trace {
    pub fn new() -> Self {
        Self { turns: Vec::new(), calls: 0, failed: 0, window: Window::new() }
    }
}

impl Pane for Trace {
    fn name(&self) -> &'static str {
        "Trace"
    }

    fn summary(&self) -> String {
        match (self.calls, self.failed) {
            (0, _) => String::new(),
            (calls, 0) => counted(calls, "call"),
            (calls, failed) => format!("{}, {failed} failed", counted(calls, "call")),
        }
    }

    fn fold(&mut self, Event { kind, at, .. }: &Event) {
        if let EventKind::TurnStart = kind {
            self.turns.push(Turn {
                title: String::new(),
                start: *at,
                end: None,
                steps: Vec::new(),
            });
        }
        let Some(turn) = self.turns.last_mut() else { return };
        let steps_before = turn.steps.len();
        match kind {
            EventKind::User { text, .. } if turn.title.is_empty() => {
                turn.title = one_line(text, 200)
            }
            EventKind::StepStart { .. } => _ = turn.begin(None, MODEL, *at),
            EventKind::Retry { wait_ms, reason, .. } => {
                if let Some(step) = turn.open(None) {
                    (step.detail, step.end) =
                        (one_line(reason, 200), Some((*at, ToolStatus::Failed)));
                }
                turn.begin(None, MODEL, at.saturating_add_unsigned(*wait_ms));
            }
            EventKind::Reply(reply) => {
                turn.open(None).into_iter().for_each(|it| it.answer(reply, *at))
            }
            EventKind::ToolCall { id, name, title, .. } => {
                turn.begin(Some(id), name, *at).detail.clone_from(title);
            }
            EventKind::ToolResult { result, elapsed_ms, .. } => {
                if turn.open(Some(&result.id)).is_none() {
                    turn.begin(Some(&result.id), &result.name, *at);
                }
                if let Some(step) = turn.open(Some(&result.id)) {
                    step.end =
                        Some((step.start.saturating_add_unsigned(*elapsed_ms), result.status));
                }
                self.calls += 1;
                self.failed += usize::from(result.status == ToolStatus::Failed);
            }
            EventKind::Molt(molt) if turn.end.is_none() => {
                let start =
                    turn.steps.last().and_then(|step| step.end).map_or(turn.start, |end| end.0);
                let step = turn.begin(None, "molt", start);
                step.detail = format!("at {}", tokens(molt.tokens_before));
                step.end = Some((*at, ToolStatus::Ok));
            }
            EventKind::TurnEnd { outcome, .. } => {
                let failed = *outcome == Outcome::Failed;
                let status = if failed { ToolStatus::Failed } else { ToolStatus::Interrupted };
                turn.steps.iter_mut().for_each(|step| _ = step.end.get_or_insert((*at, status)));
                turn.end = Some(*at);
            }
            _ => {}
        }
        self.window.has_news |= turn.steps.len() > steps_before;
    }

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn rows(&mut self, room: Room, look: &Look) -> Vec<Row> {
        if self.turns.is_empty() {
            let text =
                "Requests to the model and tool calls show here, with their time and tokens.";
            return wrap(&[Span::styled(text, look.theme.muted)], room.width, Break::Words);
        }
        self.window.scroll.window(&self.turns, room, look)
    }
}

impl Turn {
    fn begin(&mut self, call: Option<&String>, name: &str, start: i64) -> &mut Step {
        let name = one_line(name, 40);
        self.steps.push_mut(Step { call: call.cloned(), name, start, ..Step::default() })
    }

    fn open(&mut self, call: Option<&String>) -> Option<&mut Step> {
        self.steps.iter_mut().rev().find(|step| step.end.is_none() && step.call.as_ref() == call)
    }
}

impl Step {
    fn answer(&mut self, Reply { usage, timing, stop, .. }: &Reply, at: i64) {
        let cut_off = *stop == Stop::Interrupted;
        self.end = Some((at, if cut_off { ToolStatus::Interrupted } else { ToolStatus::Ok }));
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            self.detail =
                format!("{} in {} out", tokens(usage.input_tokens), tokens(usage.output_tokens));
        }
        let times =
            [("load", timing.load_ms), ("read", timing.read_ms), ("write", timing.write_ms)];
        let times = times.into_iter().filter(|(_, ms)| *ms > 0);
        let cached =
            (usage.cached_tokens > 0).then(|| format!("  {} cached", tokens(usage.cached_tokens)));
        let times = times.map(|(what, ms)| format!("  {what} {}", duration(ms as i64)));
        self.more_detail = cached.into_iter().chain(times).collect();
    }
}

impl Content for Vec<Turn> {
    fn sections(&self) -> usize {
        self.len()
    }

    fn parts(&self, section: usize, _: &Look) -> usize {
        1 + self[section].steps.len()
    }

    fn rows(&self, Place { section, part }: Place, width: usize, look: &Look) -> Vec<Row> {
        let (turn, theme) = (&self[section], &look.theme);
        let length = turn.end.unwrap_or(look.now).saturating_sub(turn.start).max(1);
        let Some(step) = part.checked_sub(1).map(|at| &turn.steps[at]) else {
            let number = Span::styled(format!("{} ", section + 1), theme.accent);
            let title = [number, Span::styled(turn.title.as_str(), theme.strong)];
            let head = spread(&title, &[Span::styled(duration(length), theme.muted)], width);
            return (section > 0).then(Row::default).into_iter().chain([head]).collect();
        };
        let end = step.end.map_or(look.now, |(end, _)| end);
        let cells = if width < DETAILED_COLUMNS { width / 6 } else { width / 4 };
        let cell = |at: i64| ((at - turn.start).clamp(0, length) * cells as i64 / length) as usize;
        let first = cell(step.start).min(cells.saturating_sub(1));
        let bar = match cell(end).saturating_sub(first) {
            0 => "╸".into(),
            filled => "━".repeat(filled),
        };
        let is_call = step.call.is_some();
        let more = if width < DETAILED_COLUMNS { "" } else { &step.more_detail };
        let left = [
            mark(step.end.map(|(_, status)| status), look),
            format!(" {:5} ", step.name).into(),
            Span::styled(format!("{}{more}", step.detail), theme.muted),
        ];
        let right = [
            Span::styled(format!("{:>5} ", duration(end - step.start)), theme.muted),
            Span::styled(
                format!("{:first$}{bar:rest$}", "", rest = cells - first),
                if is_call { theme.keyword } else { theme.accent },
            ),
        ];
        vec![spread(&left, &right, width)]
    }
}
