//! The list of work items, and changing it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::send;
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::panes::parts::{is_cancel, paint_bottom, words};
use crate::frontend::tui::panes::{Pointer, Showing};
use crate::frontend::tui::text::{Row, fit};
use crate::frontend::tui::theme::Theme;
use crate::frontend::tui::widgets::{Field, List, Move, movement, paint};
use crate::protocol::text::one_line;
use crate::protocol::{GoalCommand, Item, ItemStatus};

const MAX_ITEM_CHARS: usize = 1000;

#[derive(Default)]
pub struct Plan {
    list: List,
    /// The id of the item that the user picked. Without one, the list follows the work.
    picked: Option<u32>,
    /// The text being typed, and the item that it replaces.
    typing: Option<(Field, Option<u32>)>,
}

impl Plan {
    pub fn is_editing(&self) -> bool {
        self.typing.is_some()
    }

    pub fn rows(&self, items: &[Item]) -> usize {
        items.len() + usize::from(self.is_editing())
    }

    pub fn key(&mut self, key: KeyEvent, items: &mut [Item], effects: &mut Vec<Effect>) -> bool {
        self.settle(items);
        let (at, is_shifted) = (self.list.at, key.modifiers.contains(KeyModifiers::SHIFT));
        let code = match key.code {
            KeyCode::Up if is_shifted => KeyCode::Char('K'),
            KeyCode::Down if is_shifted => KeyCode::Char('J'),
            code => code,
        };
        match (code, items.get(at)) {
            (KeyCode::Char('a'), _) => self.typing = Some((Field::default(), None)),
            (_, None) => return false,
            (KeyCode::Char('e'), Some(item)) => {
                self.typing = Some((Field::holding(&item.text), Some(item.id)));
            }
            (KeyCode::Char('s'), Some(item)) => {
                let status = if item.is_open() { ItemStatus::Skipped } else { ItemStatus::Pending };
                effects.push(send(GoalCommand::MarkItem { id: item.id, status }));
            }
            (KeyCode::Char(way @ ('J' | 'K')), Some(&Item { id, .. })) => {
                self.list.go(Move::Rows(if way == 'J' { 1 } else { -1 }), items.len());
                let to = self.list.at;
                // At once, so that a key held down does not ask for the same place twice.
                items.swap(at, to);
                effects.extend((to != at).then(|| send(GoalCommand::MoveItem { id, to })));
            }
            _ => match movement(key) {
                Some(movement) => self.list.go(movement, items.len()),
                None => return false,
            },
        }
        self.pick(items);
        true
    }

    /// Takes a key while text is being typed.
    pub fn edit(&mut self, key: KeyEvent, effects: &mut Vec<Effect>) -> bool {
        let Some((field, replaced)) = &mut self.typing else { return false };
        match key.code {
            KeyCode::F(_) => return false,
            _ if is_cancel(key) => self.typing = None,
            KeyCode::Enter => {
                let text = field.text().trim().to_owned();
                effects.extend((!text.is_empty()).then(|| match *replaced {
                    Some(id) => send(GoalCommand::EditItem { id, text }),
                    None => send(GoalCommand::AddItem { text }),
                }));
                self.typing = None;
            }
            KeyCode::Tab => {}
            _ => field.key(key),
        }
        true
    }

    pub fn paste(&mut self, text: &str) -> bool {
        self.typing.iter_mut().for_each(|(field, _)| field.paste(text));
        self.is_editing()
    }

    pub fn point(&mut self, pointer: Pointer, items: &[Item]) {
        match pointer {
            Pointer::Click(at) | Pointer::DoubleClick(at) => _ = self.list.click(at, items.len()),
            Pointer::Wheel(_, movement) => self.list.go(movement, items.len()),
        }
        self.pick(items);
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        items: &[Item],
        showing: Showing,
        theme: &Theme,
    ) -> Option<Position> {
        self.picked.take_if(|_| !showing.has_keys);
        self.settle(items);
        let width = usize::from(area.width);
        let mut under = Vec::new();
        if self.is_editing() {
            under.push(Row::default());
        } else if showing.is_zoomed && items.is_empty() {
            under = words("No items yet. Press a to add one.", theme.muted, width);
        } else if let Some(item) = items.get(self.list.at).filter(|_| showing.is_zoomed) {
            let whole = words(&one_line(&item.text, MAX_ITEM_CHARS), theme.muted, width);
            if whole.len() > 1 || whole.iter().any(|row| row.width() + 4 > width) {
                let room = usize::from(area.height).saturating_sub(items.len().min(4));
                under = std::iter::once(Row::default()).chain(whole).take(room).collect();
            }
        }
        area.height = usize::from(area.height).min(items.len() + under.len()) as u16;
        let field_area = paint_bottom(buffer, &mut area, &under);

        let shown = self.list.window(area, items.len());
        let rows: Vec<_> = items[shown].iter().map(|item| row(item, width, theme)).collect();
        paint(buffer, area, &rows);
        let is_adding = matches!(self.typing, Some((_, None)));
        if showing.has_keys && !rows.is_empty() && !is_adding {
            self.list.mark(buffer, theme);
        }
        let (field, _) = self.typing.as_ref()?;
        let label = if is_adding { "Add: " } else { "Edit: " };
        field.draw(buffer, field_area, Span::styled(label, theme.accent))
    }

    /// Puts the selection on the picked item, wherever that has moved to.
    fn settle(&mut self, items: &[Item]) {
        let first = |status| items.iter().position(|item| item.status == status);
        let picked = items.iter().position(|item| Some(item.id) == self.picked);
        let at = picked.or(first(ItemStatus::Active)).or(first(ItemStatus::Pending));
        self.list.at = at.unwrap_or(0);
    }

    fn pick(&mut self, items: &[Item]) {
        self.picked = items.get(self.list.at).map(|item| item.id);
    }
}

fn row(item: &Item, width: usize, theme: &Theme) -> Row {
    let (mark, text) = match item.status {
        ItemStatus::Pending => (theme.muted, Style::new()),
        ItemStatus::Active => (theme.selected, theme.strong),
        ItemStatus::Done => (theme.ok, theme.muted),
        ItemStatus::Skipped => (theme.muted, theme.muted.crossed_out()),
    };
    let text = Span::styled(one_line(&item.text, MAX_ITEM_CHARS), text);
    fit(&[Span::styled(item.status.mark(), mark), " ".into(), text], width)
}
