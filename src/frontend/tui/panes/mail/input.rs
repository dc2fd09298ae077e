//! What keys and the mouse do in the Mail pane.

use crossterm::event::{KeyCode, KeyEvent};

use super::compose::Draft;
use super::{Mail, Mode, NAME, send};
use crate::capability::network::HUMAN;
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::panes::parts::{is_cancel, is_for_a_list};
use crate::frontend::tui::panes::{Controls, Pointer, Showing};
use crate::frontend::tui::widgets::{Choice, Field, Hints, Menu, Move, movement};
use crate::protocol::MailCommand;

impl Controls for Mail {
    fn key(&mut self, key: KeyEvent, showing: Showing, effects: &mut Vec<Effect>) -> bool {
        match (&mut self.mode, key.code) {
            (_, KeyCode::F(_)) => return false,
            (Mode::Reading, KeyCode::Esc | KeyCode::Enter) => self.leave_mode(),
            (Mode::Browsing | Mode::Reading, _) => return self.browse(key, showing, effects),
            (Mode::Searching, _) if is_cancel(key) => self.end_search(),
            (_, _) if is_cancel(key) => {
                let kept = self.kept.len();
                self.leave_mode();
                let hint = "The draft is kept. The same key brings it back";
                effects.extend((self.kept.len() > kept).then(|| Effect::Hint(hint.into())));
            }
            (Mode::Searching, KeyCode::Enter | KeyCode::Tab) => self.leave_mode(),
            (Mode::Searching, KeyCode::Up | KeyCode::Down) => {
                movement(key).into_iter().for_each(|it| self.listing.go(it, &self.threads));
            }
            (Mode::Searching, _) => {
                self.search.key(key);
                self.is_search_stale = true;
                self.listing.found.take_if(|_| self.search.text().trim().is_empty());
                self.listing.start_over();
            }
            (Mode::PickingAgent(menu), KeyCode::Enter) => {
                if let Some(agent) = menu.selected() {
                    self.listing.agent.clone_from(agent);
                    self.listing.start_over();
                    self.leave_mode();
                }
            }
            (Mode::PickingAgent(menu), _) => menu.key(key),
            (Mode::Writing(_), KeyCode::PageUp | KeyCode::PageDown)
                if !self.reader.area.is_empty() =>
            {
                movement(key).into_iter().for_each(|it| self.reader.scroll.go(it));
            }
            (Mode::Writing(draft), _) => effects.extend(draft.key(key, &self.agents).map(send)),
        }
        true
    }

    fn takes_text(&self) -> bool {
        !matches!(self.mode, Mode::Browsing | Mode::Reading)
    }

    fn paste(&mut self, text: &str) -> bool {
        match &mut self.mode {
            Mode::Browsing | Mode::Reading => return false,
            Mode::Searching => {
                self.search.paste(text);
                self.is_search_stale = true;
            }
            Mode::PickingAgent(menu) => menu.paste(text),
            Mode::Writing(draft) => draft.paste(text),
        }
        true
    }

    fn point(&mut self, pointer: Pointer, showing: Showing, effects: &mut Vec<Effect>) {
        let (Pointer::Click(at) | Pointer::DoubleClick(at) | Pointer::Wheel(at, _)) = pointer;
        match (&mut self.mode, pointer) {
            (_, Pointer::Wheel(_, movement)) if self.reader.area.contains(at) => {
                self.reader.scroll.go(movement);
            }
            _ if self.reader.area.contains(at) => {}
            (Mode::Writing(draft), Pointer::Click(_)) => draft.click(at),
            (Mode::Writing(_) | Mode::PickingAgent(_) | Mode::Reading, _) => {}
            (_, Pointer::Wheel(_, movement)) => self.listing.go(movement, &self.threads),
            (_, Pointer::Click(_)) => _ = self.listing.click(at, &self.threads),
            (_, Pointer::DoubleClick(_)) if showing.is_zoomed => self.mode = Mode::Reading,
            (_, Pointer::DoubleClick(_)) => effects.push(Effect::Zoom(NAME)),
        }
    }

    fn hints(&self, showing: Showing) -> Hints {
        match &self.mode {
            _ if !showing.is_zoomed => vec![("r", "reply"), ("c", "compose"), ("f", "find")],
            Mode::Browsing | Mode::Reading => {
                let is_reading = matches!(self.mode, Mode::Reading);
                let mut hints = vec![("r", "reply"), ("c", "compose"), ("f", "find")];
                hints.extend((!self.kept.is_empty()).then_some(("d", "draft")));
                hints.extend((self.threads.held > 0).then_some(("w", "wake")));
                hints.push(("Enter", if is_reading { "list" } else { "open" }));
                hints.extend([("a", "agent"), ("R", "reply to all"), ("y", "copy")]);
                hints
            }
            Mode::Searching => vec![("Enter", "keep"), ("Esc", "clear")],
            Mode::PickingAgent(_) => vec![("Enter", "show"), ("Esc", "cancel")],
            Mode::Writing(_) => {
                vec![("Ctrl+S", "send"), ("Tab", "next field"), ("Esc", "put aside")]
            }
        }
    }
}

impl Mail {
    fn browse(&mut self, key: KeyEvent, showing: Showing, effects: &mut Vec<Effect>) -> bool {
        if !is_for_a_list(key) {
            return false;
        }
        let letters =
            self.listing.selected(&self.threads).map_or(&[][..], |it| self.threads.get(it));
        let answered = letters.iter().rfind(|letter| letter.from != HUMAN).or(letters.last());
        let is_reading = matches!(self.mode, Mode::Reading);
        match (key.code, movement(key), answered) {
            (KeyCode::Char('c'), ..) => {
                let agent = self.listing.agent.as_deref().filter(|agent| *agent != HUMAN);
                self.write(Draft::to(agent.unwrap_or_default()));
            }
            (KeyCode::Char(how @ ('r' | 'R')), _, Some(letter)) => {
                self.write(Draft::reply(letter, how == 'R'));
            }
            (KeyCode::Char('d'), ..) if !self.kept.is_empty() => {
                self.mode = Mode::Writing(Box::new(self.kept.remove(0)));
            }
            (KeyCode::Char('f'), ..) => self.mode = Mode::Searching,
            (KeyCode::Char('a'), ..) => {
                let agents = self.agents.iter().map(|it| Choice::new(Some(it.clone()), it, ""));
                let choices = std::iter::once(Choice::new(None, "Whole network", "")).chain(agents);
                self.mode = Mode::PickingAgent(Box::new(Menu::new(choices)));
            }
            (KeyCode::Char('y'), _, Some(_)) => {
                let in_view = self.reader.in_view().last().filter(|_| showing.is_zoomed);
                let letter = in_view.and_then(|at| letters.get(at)).or(letters.last());
                effects.extend(letter.map(|letter| Effect::Copy(letter.body.to_string())));
            }
            (KeyCode::Char('w'), _, Some(_)) => {
                let held = letters.iter().filter(|letter| !letter.held_for.is_empty());
                effects.push(match held.map(|letter| letter.id.clone()).collect::<Vec<_>>() {
                    ids if ids.is_empty() => Effect::Hint("Nothing is held in this thread".into()),
                    ids => send(MailCommand::ReleaseMail { ids }),
                });
            }
            (KeyCode::Enter, _, Some(_)) if showing.is_zoomed => self.mode = Mode::Reading,
            (KeyCode::Esc, ..) if !self.search.text().is_empty() => self.end_search(),
            (KeyCode::Char(' '), ..) if showing.is_zoomed => self.reader.scroll.go(Move::Pages(1)),
            (_, Some(pages @ Move::Pages(_)), _) if showing.is_zoomed => {
                self.reader.scroll.go(pages)
            }
            (_, Some(movement), _) if is_reading => self.reader.scroll.go(movement),
            (_, Some(movement), _) => self.listing.go(movement, &self.threads),
            _ => return false,
        }
        if !showing.is_zoomed && !matches!(self.mode, Mode::Browsing) {
            effects.push(Effect::Zoom(NAME));
        }
        true
    }

    /// A reply takes over the draft for its thread, and a new letter the draft of a new letter.
    fn write(&mut self, draft: Draft) {
        let thread = |draft: &Draft| draft.answers.as_ref().map(|id| self.threads.with_letter(id));
        let kept = self.kept.iter().position(|kept| thread(kept) == thread(&draft));
        self.mode = Mode::Writing(Box::new(match kept {
            Some(at) => draft.resume(self.kept.remove(at)),
            None => draft,
        }));
    }

    pub(super) fn leave_mode(&mut self) {
        if let Mode::Writing(draft) = std::mem::take(&mut self.mode)
            && draft.is_worth_keeping()
        {
            self.kept.push(*draft);
        }
    }

    fn end_search(&mut self) {
        (self.mode, self.search, self.listing.found) = (Mode::Browsing, Field::default(), None);
        self.listing.outdate();
    }
}
