//! What comes into the conversation from outside the exchange: mail, workers, goals, side answers.

use ratatui::style::Style;
use ratatui::text::Span;

use super::entry::{beside, fold_hint};
use crate::frontend::tui::text::{Document, Row, hang};
use crate::frontend::tui::theme::{Look, Theme};
use crate::protocol::text::one_line;
use crate::protocol::{GoalOutcome, Letter, Notification};

const FOLDED_LINES: usize = 4;
const TITLE_CHARS: usize = 400;

pub struct Card {
    pub kind: &'static str,
    pub title: String,
    pub body: Document,
    ink: fn(&Theme) -> Style,
    /// It is meant for the model, so only its start shows.
    folds: bool,
}

impl Card {
    pub fn notification(Notification { source, from, subject, text, .. }: &Notification) -> Self {
        let from = if from.is_empty() { String::new() } else { format!(" from {from}") };
        let title = with_subject(format!("{source}{from}"), subject);
        let card = Self::new("notification", &title, Document::plain(text.trim()));
        Self { ink: |theme| theme.keyword, folds: true, ..card }
    }

    pub fn letter(letter: &Letter) -> Self {
        let title = with_subject(format!("mail to you from {}", letter.from), &letter.subject);
        Self { ink: |theme| theme.keyword, ..Self::new("mail", &title, markdown(&letter.body)) }
    }

    pub fn aside(question: &str, answer: &str) -> Self {
        Self::new("side answer", &format!("by the way: {question}"), markdown(answer))
    }

    pub fn goal(text: &str, checks: &[String]) -> Self {
        let checks: String = checks.iter().map(|check| format!("\ncheck: {check}")).collect();
        Self::new("goal", "goal", Document::plain(&format!("{}{checks}", text.trim())))
    }

    pub fn report(outcome: GoalOutcome, text: &str) -> Self {
        let ink: fn(&Theme) -> Style = match outcome {
            GoalOutcome::Verified => |theme| theme.ok,
            GoalOutcome::Blocked => |theme| theme.error,
            _ => |theme| theme.warning,
        };
        let (head, rest) = text.trim().split_once('\n').unwrap_or((text, ""));
        Self { ink, ..Self::new("report", head, Document::plain(rest.trim_start_matches('\n'))) }
    }

    fn new(kind: &'static str, title: &str, body: Document) -> Self {
        let title = one_line(title, TITLE_CHARS);
        Self { kind, title, body, ink: |theme| theme.accent, folds: false }
    }

    pub fn parts(&self, look: &Look) -> usize {
        1 + if self.is_folded(look) { FOLDED_LINES + 1 } else { self.body.pieces() }
    }

    pub fn rows(&self, part: usize, width: usize, look: &Look) -> Vec<Row> {
        let (ink, inner) = ((self.ink)(&look.theme), width.saturating_sub(2));
        let rows = match part.checked_sub(1) {
            None => {
                let title = Span::styled(self.title.as_str(), ink.patch(look.theme.strong));
                return hang(Span::styled("◆ ", ink), &[title], width);
            }
            Some(FOLDED_LINES) if self.is_folded(look) => {
                vec![fold_hint(self.body.pieces() - FOLDED_LINES, inner, look)]
            }
            Some(piece) => self.body.rows(piece, inner, &look.theme),
        };
        beside(Span::styled("│ ", ink), rows)
    }

    fn is_folded(&self, look: &Look) -> bool {
        self.folds && !look.unfolded && self.body.pieces() > FOLDED_LINES + 1
    }
}

fn with_subject(title: String, subject: &str) -> String {
    if subject.is_empty() { title } else { format!("{title}: {subject}") }
}

fn markdown(text: &str) -> Document {
    let mut document = Document::markdown();
    document.push(&format!("{}\n", text.trim()));
    document
}
