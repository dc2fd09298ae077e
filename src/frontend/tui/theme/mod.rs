//! Every style that the workbench draws with. No state is told by colour alone.

mod depth;
mod file;
#[cfg(test)]
mod tests;

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};

pub use self::depth::reduced;
pub use self::file::{DEFAULT, Themes};
use super::keymap::Keymap;

macro_rules! theme {
    ($($name:ident),* $(,)?) => {
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub struct Theme {
            $(pub $name: Style,)*
        }

        impl Theme {
            const STYLES: &[&str] = &[$(stringify!($name),)*];

            fn from_styles(style: impl Fn(&str) -> anyhow::Result<Style>) -> anyhow::Result<Self> {
                Ok(Self { $($name: style(stringify!($name))?,)* })
            }
        }
    };
}

theme! {
    base, brand, accent, strong, muted, border, selected, cursor, found, ok, warning, error,
    prompt, thought, heading, inline_code, link, added, removed, added_word, removed_word,
    keyword, string, comment, constant, function, type_name,
}

impl Theme {
    /// Gives the theme's own ink and paper to the cells that have none.
    pub fn fill_in(&self, buffer: &mut Buffer) {
        let [ink, paper] = [self.base.fg, self.base.bg].map(Option::unwrap_or_default);
        for cell in &mut buffer.content {
            cell.fg = if cell.fg == Color::Reset { ink } else { cell.fg };
            cell.bg = if cell.bg == Color::Reset { paper } else { cell.bg };
            // It held a note for copying, which must not count as a change to the cell.
            cell.underline_color = Color::Reset;
        }
    }
}

/// What drawing depends on besides the thing drawn.
#[derive(Debug, Clone, Copy)]
pub struct Look {
    pub theme: Theme,
    pub keys: &'static Keymap,
    /// Unix time in milliseconds.
    pub now: i64,
    /// Thinking, tool output and long messages are shown whole.
    pub unfolded: bool,
    pub animated: bool,
    pub ascii: bool,
}

impl Look {
    /// How long the spinner and the clocks stay as they are.
    pub fn tick_ms(&self) -> i64 {
        if self.animated { 100 } else { 1000 }
    }

    pub fn until_tick(&self) -> i64 {
        self.tick_ms() - self.now.rem_euclid(self.tick_ms())
    }

    pub fn spinner(&self) -> &'static str {
        let frames: &[&str] = match (self.animated, self.ascii) {
            (false, _) => &["●"],
            (true, true) => &["|", "/", "-", "\\"],
            (true, false) => &["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"],
        };
        frames[(self.now / self.tick_ms()).rem_euclid(frames.len() as i64) as usize]
    }

    /// What to press or type for an action.
    pub fn key(&self, action: &str) -> &'static str {
        self.keys.hint(action)
    }
}
