//! One thing in the conversation, laid out part by part.

use ratatui::style::Style;
use ratatui::text::Span;

use super::call::Call;
use super::card::Card;
use crate::frontend::tui::picture::Picture;
use crate::frontend::tui::text::{Document, Row, decoration, fit, hang, padded};
use crate::frontend::tui::theme::{Look, Theme};
use crate::protocol::Level;
use crate::protocol::text::{clip_middle, counted, one_line};

const FOLDED_PROMPT_LINES: usize = 12;
const MAX_NOTICE_BYTES: usize = 4000;

pub enum Entry {
    Prompt(Document),
    Said(Said),
    Call(Box<Call>),
    Card(Box<Card>),
    Picture(Picture),
    Notice(Level, String),
    /// The context was shed here.
    Molt {
        label: String,
        handover: Document,
    },
}

pub struct Said {
    pub voice: Voice,
    pub text: Document,
    /// It is what has streamed so far, and a reply or a retry will replace it.
    pub is_live: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    Thought,
    Answer,
}

impl Entry {
    pub fn parts(&self, look: &Look) -> usize {
        match self {
            Self::Prompt(text) if look.unfolded => text.pieces(),
            Self::Prompt(text) => text.pieces().min(FOLDED_PROMPT_LINES + 1),
            Self::Said(said) if said.voice == Voice::Answer => said.text.pieces(),
            Self::Said(said) if look.unfolded => 1 + said.text.pieces(),
            Self::Molt { handover, .. } if look.unfolded => 1 + handover.pieces(),
            Self::Said(_) | Self::Picture(_) | Self::Notice(..) | Self::Molt { .. } => 1,
            Self::Call(call) => call.parts(look),
            Self::Card(card) => card.parts(look),
        }
    }

    /// The text of a part, unfolded.
    pub fn text(&self, part: usize) -> &str {
        match (self, part.checked_sub(1)) {
            (Self::Prompt(text), _) => text.piece(part),
            (Self::Said(said), _) => said.piece(part).map_or("", |piece| said.text.piece(piece)),
            (Self::Call(call), _) => call.text(part),
            (Self::Picture(_), _) => "",
            (Self::Card(card), None) => &card.title,
            (Self::Card(card), Some(piece)) => card.body.piece(piece),
            (Self::Notice(_, text), _) | (Self::Molt { label: text, .. }, None) => text,
            (Self::Molt { handover, .. }, Some(piece)) => handover.piece(piece),
        }
    }

    /// Calls of one row each stand together, and so do notices.
    pub fn joins(&self, before: &Self, look: &Look) -> bool {
        match (before, self) {
            (Self::Call(_), Self::Call(_)) => before.parts(look) == 1,
            (Self::Notice(..), Self::Notice(..)) => true,
            _ => false,
        }
    }

    pub fn rows(&self, part: usize, width: usize, look: &Look) -> Vec<Row> {
        let (theme, inner) = (&look.theme, width.saturating_sub(2));
        match self {
            Self::Prompt(text) => {
                let hidden = text.pieces() - part;
                let rows = if part == FOLDED_PROMPT_LINES && hidden > 1 && !look.unfolded {
                    vec![fold_hint(hidden, inner, look)]
                } else {
                    restyled(text.rows(part, inner, theme), theme.prompt)
                };
                let paper = Style { bg: theme.prompt.bg, ..Style::new() };
                let rows = beside(Span::styled("┃ ", theme.accent), rows).into_iter();
                rows.map(|row| padded(row, width, paper).style(paper)).collect()
            }
            Self::Said(said) => match (said.piece(part), said.voice) {
                (Some(piece), Voice::Answer) => said.text.rows(piece, width, theme),
                (Some(piece), Voice::Thought) => aside(&said.text, piece, width, theme),
                (None, _) => vec![said.thought_head(width, look)],
            },
            Self::Molt { handover, .. } if part > 0 => aside(handover, part - 1, width, theme),
            Self::Molt { label, .. } => {
                let fold = if look.unfolded { '▾' } else { '▸' };
                let mut row =
                    fit(&[Span::styled(format!("── {fold} {label} "), theme.accent)], width);
                row.push_span(Span::styled(
                    "─".repeat(width.saturating_sub(row.width())),
                    theme.border,
                ));
                vec![row]
            }
            Self::Call(call) => call.rows(part, width, look),
            Self::Card(card) => card.rows(part, width, look),
            Self::Picture(picture) => beside("  ".into(), picture.rows(inner, look)),
            Self::Notice(level, text) => {
                let (marker, style) = match level {
                    Level::Info => (Span::styled("· ", theme.muted), theme.muted),
                    Level::Warning => (Span::styled("! ", theme.warning), Style::new()),
                    Level::Error => (Span::styled("✗ ", theme.error), theme.error),
                };
                hang(marker, &[Span::styled(clip_middle(text, MAX_NOTICE_BYTES), style)], width)
            }
        }
    }
}

impl Said {
    /// The piece of the text that a part shows. A thought's first part is its head.
    pub fn piece(&self, part: usize) -> Option<usize> {
        part.checked_sub((self.voice == Voice::Thought).into())
    }

    /// Folded, it shows the newest words while they stream, and then the first.
    fn thought_head(&self, width: usize, look: &Look) -> Row {
        let text = self.text.source().trim_end();
        let head = if look.unfolded { "▾ Thinking" } else { "▸ Thinking  " };
        let room = width.saturating_sub(head.chars().count());
        let glimpse = match (look.unfolded, self.is_live) {
            (true, _) => "",
            (false, true) => &text[text.ceil_char_boundary(text.len().saturating_sub(room))..],
            (false, false) => text,
        };
        let glimpse = Span::styled(one_line(glimpse, room + 4), look.theme.thought);
        fit(&[Span::styled(head, look.theme.muted), glimpse], width)
    }
}

/// Text that the model wrote for itself.
fn aside(text: &Document, piece: usize, width: usize, theme: &Theme) -> Vec<Row> {
    let rows = restyled(text.rows(piece, width.saturating_sub(2), theme), theme.thought);
    beside(Span::styled("┊ ", theme.border), rows)
}

pub fn fold_hint(hidden: usize, width: usize, look: &Look) -> Row {
    let text = format!("… {} ({})", counted(hidden, "more line"), look.key("unfold"));
    fit(&[Span::styled(text, look.theme.muted)], width)
}

pub fn beside(margin: Span<'static>, mut rows: Vec<Row>) -> Vec<Row> {
    let margin = Span { style: decoration(margin.style), ..margin };
    rows.iter_mut().for_each(|row| row.spans.insert(0, margin.clone()));
    rows
}

pub fn restyled(mut rows: Vec<Row>, style: Style) -> Vec<Row> {
    for span in rows.iter_mut().flat_map(|row| &mut row.spans) {
        span.style = Style { underline_color: span.style.underline_color, ..style };
    }
    rows
}
