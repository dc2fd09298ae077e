//! What comes into the conversation from outside the exchange: mail, workers, goals, side answers.

use ratatui::style::Style;
use ratatui::text::Span;

use super::entry::{beside, fold_hint};
use crate::frontend::tui::text::{Document, Row, hang};
use crate::frontend::tui::theme::{Look, Theme};
use crate::protocol::text::{counted, one_line};
use crate::protocol::{GoalOutcome, GoalReport, Letter, Notification};

const FOLDED_LINES: usize = 4;
const TITLE_CHARS: usize = 400;

pub struct Card {
    pub kind: &'static str,
    pub title: String,
    pub body: Document,
    ink: fn(&Theme) -> Style,
    /// How many lines show while it is folded, if not all.
    folded_lines: Option<usize>,
}

impl Card {
    pub fn notification(Notification { source, from, subject, text, .. }: &Notification) -> Self {
        let from = if from.is_empty() { String::new() } else { format!(" from {from}") };
        let title = with_subject(format!("{source}{from}"), subject);
        let card = Self::new("notification", &title, Document::plain(text.trim()));
        // A round's brief tells the model what the user has just seen.
        let folded_lines = Some(if source == "goal" { 0 } else { FOLDED_LINES });
        Self { ink: |theme| theme.keyword, folded_lines, ..card }
    }

    pub fn letter(letter: &Letter) -> Self {
        let title = with_subject(format!("mail to you from {}", letter.from), &letter.subject);
        Self {
            ink: |theme| theme.keyword,
            ..Self::new("mail", &title, Document::of_markdown(&letter.body))
        }
    }

    pub fn aside(question: &str, answer: &str) -> Self {
        Self::new("side answer", &format!("by the way: {question}"), Document::of_markdown(answer))
    }

    pub fn goal(text: &str, checks: &[String]) -> Self {
        let checks: String = checks.iter().map(|check| format!("\ncheck: {check}")).collect();
        Self::new("goal", "goal", Document::plain(&format!("{}{checks}", text.trim())))
    }

    /// Folded, it is the verdict and the totals.
    pub fn report(report: &GoalReport, text: &str) -> Self {
        let ink: fn(&Theme) -> Style = match report.outcome {
            GoalOutcome::Verified => |theme| theme.ok,
            GoalOutcome::Blocked => |theme| theme.error,
            _ => |theme| theme.warning,
        };
        let (verdict, rest) = text.trim().split_once("\n\n").unwrap_or((text, ""));
        let (head, reason) = verdict.split_once('\n').unwrap_or((verdict, ""));
        let files = counted(report.files.len(), "file");
        let mut body = Document::plain(&format!("{reason}\n{files} changed in {}", report.spend));
        let folded_lines = Some(body.pieces());
        body.push(&format!("\n\n{rest}"));
        Self { ink, folded_lines, ..Self::new("report", head, body) }
    }

    fn new(kind: &'static str, title: &str, body: Document) -> Self {
        let title = one_line(title, TITLE_CHARS);
        Self { kind, title, body, ink: |theme| theme.accent, folded_lines: None }
    }

    pub fn parts(&self, look: &Look) -> usize {
        1 + self.fold(look).map_or(self.body.pieces(), |shown| shown + 1)
    }

    pub fn rows(&self, part: usize, width: usize, look: &Look) -> Vec<Row> {
        let (ink, inner) = ((self.ink)(&look.theme), width.saturating_sub(2));
        let rows = match part.checked_sub(1) {
            None => {
                let title = Span::styled(self.title.as_str(), ink.patch(look.theme.strong));
                return hang(Span::styled("◆ ", ink), &[title], width);
            }
            Some(piece) if self.fold(look) == Some(piece) => {
                vec![fold_hint(self.body.pieces() - piece, inner, look)]
            }
            Some(piece) => self.body.rows(piece, inner, &look.theme),
        };
        beside(Span::styled("│ ", ink), rows)
    }

    /// The piece at which it is folded now, if it is.
    fn fold(&self, look: &Look) -> Option<usize> {
        self.folded_lines.filter(|shown| !look.unfolded && self.body.pieces() > shown + 1)
    }
}

fn with_subject(title: String, subject: &str) -> String {
    if subject.is_empty() { title } else { format!("{title}: {subject}") }
}
