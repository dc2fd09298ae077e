//! Lays out a few blocks of Markdown.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::table::Table;
use super::{Break, Row, decoration, wrap};
use crate::frontend::tui::theme::Theme;
use crate::protocol::order::Order;

const BULLETS: [&str; 2] = ["• ", "◦ "];

pub fn rows(text: &str, width: usize, theme: &Theme) -> Vec<Row> {
    let extensions =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut page = Page { width, ..Page::default() };
    let parser = Parser::new_ext(text, extensions);
    let mut definitions: Vec<_> =
        parser.reference_definitions().iter().map(|(_, it)| it.span.clone()).collect();
    definitions.order_by_key(|span| span.start);
    for event in parser {
        match event {
            Event::Start(tag) => page.open(tag, theme),
            Event::End(tag) => page.close(tag, theme),
            Event::Code(code) => page.write(code.to_string(), theme.inline_code),
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => {
                page.write("\n", Style::new());
            }
            // A model that writes `Vec<T>` outside backticks does not mean a tag.
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                page.write(text.to_string(), Style::new());
            }
            Event::SoftBreak | Event::HardBreak => page.write("\n", Style::new()),
            Event::TaskListMarker(true) => page.write("[x] ", theme.ok),
            Event::TaskListMarker(false) => page.write("[ ] ", theme.muted),
            Event::Rule => {
                page.flush(Break::Words);
                page.write("─".repeat(page.room()), theme.border);
                page.end_block(Break::Anywhere);
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    // The links that use them are mostly in other blocks, which cannot see them.
    for definition in definitions.into_iter().filter_map(|span| text.get(span)) {
        page.write(definition.trim(), theme.muted);
        page.flush(Break::Words);
    }
    page.rows
}

/// What a quote or a list item puts before each of its rows.
struct Margin {
    /// Before the first row, in place of `rest`.
    marker: Option<Span<'static>>,
    rest: Span<'static>,
}

#[derive(Default)]
struct Page {
    width: usize,
    rows: Vec<Row>,
    /// The text of the block that is being read.
    spans: Vec<Span<'static>>,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    /// The address of each open link, and where in `spans` its text starts.
    links: Vec<(String, usize)>,
    table: Option<Table>,
    needs_gap: bool,
}

impl Page {
    fn open(&mut self, tag: Tag<'_>, theme: &Theme) {
        let is_inline = matches!(
            tag,
            Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. } | Tag::Image { .. }
        );
        if !is_inline {
            self.flush(Break::Words);
        }
        let mut style = Style::new();
        match tag {
            Tag::Heading { level, .. } if level <= HeadingLevel::H2 => style = theme.heading,
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => style = theme.strong,
            Tag::Emphasis => style = style.italic(),
            Tag::Strikethrough => style = style.crossed_out(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.to_string(), self.spans.len()));
                style = theme.link;
            }
            Tag::BlockQuote(_) => {
                self.gap();
                self.margins.push(Margin {
                    marker: None,
                    rest: Span::styled("▎ ", decoration(theme.accent)),
                });
                style = style.italic();
            }
            Tag::CodeBlock(_) => {
                self.gap();
                self.margins
                    .push(Margin { marker: None, rest: Span::styled("│ ", theme.border) });
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let bullet = BULLETS[(self.lists.len() + 1) % BULLETS.len()];
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => bullet.into(),
                };
                let marker = Span::styled(marker, theme.accent);
                let rest = " ".repeat(marker.width()).into();
                self.margins.push(Margin { marker: Some(marker), rest });
            }
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            _ => {}
        }
        self.styles.push(self.style().patch(style));
    }

    fn close(&mut self, tag: TagEnd, theme: &Theme) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => {
                self.end_block(Break::Words);
            }
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                self.end_block(Break::Anywhere);
                self.margins.pop();
            }
            TagEnd::Item => {
                if self.margins.last().is_some_and(|margin| margin.marker.is_some()) {
                    self.write("", Style::new());
                }
                self.flush(Break::Words);
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.needs_gap |= self.lists.is_empty();
            }
            TagEnd::Link | TagEnd::Image => {
                let Some((address, start)) = self.links.pop() else { return };
                let label: String = self.spans.iter().skip(start).map(|it| &*it.content).collect();
                if label != address {
                    self.write(format!(" ({address})"), theme.muted);
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.spans);
                self.table.iter_mut().for_each(|table| table.push(cell.clone()));
            }
            TagEnd::Table => {
                let rows = self.table.take().map(|table| table.rows(self.room(), theme));
                self.add(rows.unwrap_or_default());
                self.needs_gap = true;
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, text: impl Into<String>, style: Style) {
        self.spans.push(Span::styled(text.into(), self.style().patch(style)));
    }

    /// Margins that would leave too little room for the text are not drawn.
    fn drawn_margins(&self) -> usize {
        self.margins.len().min(self.width / 6)
    }

    fn room(&self) -> usize {
        let margins = self.margins.iter().take(self.drawn_margins());
        self.width.saturating_sub(margins.map(|margin| margin.rest.width()).sum())
    }

    fn flush(&mut self, breaks: Break) {
        let spans = std::mem::take(&mut self.spans);
        if !spans.is_empty() {
            self.add(wrap(&spans, self.room(), breaks));
        }
    }

    fn end_block(&mut self, breaks: Break) {
        self.flush(breaks);
        self.needs_gap = true;
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.needs_gap) {
            let margins = self.margins.iter().take(self.drawn_margins());
            self.rows.push(margins.map(|margin| margin.rest.clone()).collect());
        }
    }

    fn add(&mut self, rows: Vec<Row>) {
        self.gap();
        let drawn = self.drawn_margins();
        for row in rows {
            let margins = self.margins.iter_mut().take(drawn);
            let margins = margins.map(|it| it.marker.take().unwrap_or_else(|| it.rest.clone()));
            self.rows.push(margins.chain(row.spans).collect());
        }
    }
}
