//! A list to pick from, narrowed by fuzzy matching.

use std::cmp::Reverse;

use crossterm::event::{KeyCode, KeyEvent};
use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Field, Hints, Panel, Room};
use crate::frontend::tui::text::{Row, fit, padded, spread};
use crate::frontend::tui::theme::Theme;
use crate::protocol::text::one_line;

const MAX_LABEL_CHARS: usize = 200;
const PAGE: isize = 10;
const PANEL_ROWS: usize = 20;
/// The column of details is placed after the widest of this many labels.
const MEASURED: usize = 100;

#[derive(Debug)]
pub struct Choice<T> {
    pub value: T,
    label: String,
    detail: String,
    /// At the right edge.
    pub key: &'static str,
}

impl<T> Choice<T> {
    pub fn new(value: T, label: &str, detail: &str) -> Self {
        let [label, detail] = [label, detail].map(|text| one_line(text, MAX_LABEL_CHARS));
        Self { value, label, detail, key: "" }
    }

    pub fn with_key(self, key: &'static str) -> Self {
        Self { key, ..self }
    }
}

pub struct Menu<T> {
    choices: Vec<Choice<T>>,
    /// The choices that match `query`, best first.
    passing: Vec<usize>,
    query: String,
    pub filter: Field,
    /// A choice also passes if its detail has the words of the query.
    pub searches_details: bool,
    /// Counts among the choices that pass.
    at: usize,
    first_shown: usize,
}

impl<T> Menu<T> {
    pub fn new(choices: impl IntoIterator<Item = Choice<T>>) -> Self {
        let choices: Vec<_> = choices.into_iter().collect();
        Self {
            passing: (0..choices.len()).collect(),
            choices,
            query: String::new(),
            filter: Field::default(),
            searches_details: false,
            at: 0,
            first_shown: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    /// Of the choices that pass.
    pub fn count(&self) -> usize {
        self.passing.len()
    }

    pub fn selected(&self) -> Option<&T> {
        self.passing.get(self.at).map(|at| &self.choices[*at].value)
    }

    pub fn select(&mut self, is_wanted: impl Fn(&T) -> bool) {
        let found = self.passing.iter().position(|at| is_wanted(&self.choices[*at].value));
        self.at = found.unwrap_or(self.at);
    }

    /// Says whether the key was one that moves the selection.
    pub fn step(&mut self, key: KeyCode) -> bool {
        let count = self.passing.len().max(1);
        self.at = match key {
            KeyCode::Up => (self.at + count - 1) % count,
            KeyCode::Down => (self.at + 1) % count,
            KeyCode::PageUp => self.at.saturating_add_signed(-PAGE),
            KeyCode::PageDown => self.at.saturating_add_signed(PAGE).min(count - 1),
            _ => return false,
        };
        true
    }

    /// Moves the selection or edits the filter.
    pub fn key(&mut self, key: KeyEvent) {
        if !self.step(key.code) {
            self.filter.key(key);
            self.narrow(self.filter.text().into());
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.filter.paste(text);
        self.narrow(self.filter.text().into());
    }

    /// Keeps what was typed while the choices were on their way.
    pub fn fill(&mut self, choices: impl IntoIterator<Item = Choice<T>>) {
        self.choices = choices.into_iter().collect();
        (self.passing, self.at) = ((0..self.choices.len()).collect(), 0);
        let query = std::mem::take(&mut self.query);
        self.narrow(query);
    }

    pub fn narrow(&mut self, query: String) {
        if query == self.query {
            return;
        }
        if !query.starts_with(&self.query) {
            self.passing = (0..self.choices.len()).collect();
        }
        let [in_label, in_detail] =
            [AtomKind::Fuzzy, AtomKind::Substring].map(|it| pattern(&query, it));
        let (mut matcher, mut chars) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score = |pattern: &Pattern, text: &str| {
            pattern.score(Utf32Str::new(text, &mut chars), &mut matcher)
        };
        let scored = self.passing.iter().filter_map(|at| {
            let Choice { label, detail, .. } = &self.choices[*at];
            let by_label = score(&in_label, label);
            let by_detail = self.searches_details.then(|| score(&in_detail, detail)).flatten();
            let best = by_label.max(by_detail.map(|score| score * 3 / 4))?;
            Some((Reverse(best), if query.is_empty() { 0 } else { label.len() }, *at))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_unstable();
        self.passing = scored.into_iter().map(|(.., at)| at).collect();
        (self.query, self.at) = (query, 0);
    }

    pub fn rows(&mut self, room: Room, theme: &Theme) -> Vec<Row> {
        let lowest = (self.at + 1).saturating_sub(room.height.max(1));
        self.first_shown = self.first_shown.clamp(lowest, self.at);
        let passing = self.passing.iter().map(|at| &self.choices[*at]);
        let widest = passing.clone().take(MEASURED).map(|it| it.label.width()).max().unwrap_or(0);
        let mut finder = (!self.query.is_empty())
            .then(|| (pattern(&self.query, AtomKind::Fuzzy), Matcher::new(Config::DEFAULT)));
        let row = |(at, choice): (usize, &Choice<T>)| {
            let (marker, style) =
                if at == self.at { ("❯ ", theme.selected) } else { ("  ", Style::new()) };
            let mut matched = Vec::new();
            if let Some((pattern, matcher)) = &mut finder {
                pattern.indices(
                    Utf32Str::new(&choice.label, &mut Vec::new()),
                    matcher,
                    &mut matched,
                );
            }
            let letters = choice.label.graphemes(true).zip(0..).map(|(letter, at)| {
                let is_matched = matched.contains(&at);
                Span::styled(letter, if is_matched { theme.selected.underlined() } else { style })
            });
            let label: Vec<_> = [Span::styled(marker, style)].into_iter().chain(letters).collect();
            let limit = if choice.detail.is_empty() { room.width } else { room.width * 2 / 3 };
            let mut row = fit(&label, limit);
            if !choice.detail.is_empty() {
                row = padded(row, (widest + 2).min(limit), Style::new());
                row.push_span(Span::styled(format!("  {}", choice.detail), theme.muted));
            }
            let row = spread(&row.spans, &[Span::styled(choice.key, theme.accent)], room.width);
            if at == self.at { row.style(theme.cursor) } else { row }
        };
        passing.enumerate().skip(self.first_shown).take(room.height).map(row).collect()
    }

    /// Adds the choices to a panel, where the mouse can pick them.
    pub fn add_to(&mut self, panel: &mut Panel, room: Room, theme: &Theme) {
        let (first, rows) = (panel.rows.len(), self.rows(room, theme));
        panel.choices = Some((first..first + rows.len(), first + self.at - self.first_shown));
        panel.rows.extend(rows);
    }

    /// The filter, then the choices.
    pub fn panel(&mut self, title: &str, hints: Hints, room: Room, theme: &Theme) -> Panel {
        let (filter, caret) = self.filter.row(Span::styled("› ", theme.accent), room.width);
        let rule = Span::styled("─".repeat(room.width), theme.border);
        let title = format!("{title}  ({})", self.count());
        let mut panel = Panel::new(title, vec![filter, rule.into()], hints);
        panel.caret = Some((caret, 0));
        let height = room.less(2).height.min(PANEL_ROWS);
        self.add_to(&mut panel, Room { height, ..room }, theme);
        if self.selected().is_none() {
            panel.rows.push(Span::styled("  Nothing matches", theme.muted).into());
        }
        panel
    }
}

/// No character of the query is an operator.
/// Whether a label would pass this query.
pub fn matches(query: &str) -> Box<dyn FnMut(&str) -> bool + Send> {
    let pattern = pattern(query, AtomKind::Fuzzy);
    let (mut matcher, mut chars) = (Matcher::new(Config::DEFAULT), Vec::new());
    Box::new(move |label| pattern.score(Utf32Str::new(label, &mut chars), &mut matcher).is_some())
}

fn pattern(query: &str, kind: AtomKind) -> Pattern {
    let atom = |word| Atom::new(word, CaseMatching::Ignore, Normalization::Smart, kind, false);
    let mut pattern = Pattern::default();
    pattern.atoms.extend(query.split_whitespace().map(atom));
    pattern
}
