//! Every style that the workbench draws with. No state is told by colour alone.

use std::collections::BTreeMap;

use anyhow::Context;
use ratatui::style::{Color, Modifier, Style};

const BUILT_IN: &str = include_str!("../../../themes/terminal.toml");

macro_rules! theme {
    ($($name:ident),* $(,)?) => {
        #[derive(Debug, Clone, Copy)]
        pub struct Theme {
            $(pub $name: Style,)*
        }

        impl Theme {
            fn from_styles(style: impl Fn(&str) -> anyhow::Result<Style>) -> anyhow::Result<Self> {
                Ok(Self { $($name: style(stringify!($name))?,)* })
            }
        }
    };
}

theme! {
    brand, accent, strong, muted, border, selected, ok, warning, error,
    thought, heading, inline_code, link, added, removed,
    keyword, string, comment, constant, function, type_name,
}

impl Theme {
    /// Without `colour`, only weights and slants are kept.
    pub fn built_in(colour: bool) -> anyhow::Result<Self> {
        let table: BTreeMap<String, String> = toml_edit::de::from_str(BUILT_IN)?;
        Self::from_styles(|name| {
            let words = table.get(name).with_context(|| format!("the theme has no {name}"))?;
            words.split_whitespace().try_fold(Style::new(), |style, word| {
                if let Some(modifier) = Modifier::from_name(&word.to_uppercase()) {
                    return Ok(style.add_modifier(modifier));
                }
                let ink: Color = word.parse().with_context(|| format!("{name} = {word}"))?;
                Ok(if colour { style.fg(ink) } else { style })
            })
        })
    }
}

/// What drawing depends on besides the thing drawn.
#[derive(Debug, Clone, Copy)]
pub struct Look {
    pub theme: Theme,
    /// Unix time in milliseconds.
    pub now: i64,
    /// Thinking, tool output and long messages are shown whole.
    pub unfolded: bool,
    pub animated: bool,
}

impl Look {
    /// How long the spinner and the clocks stay as they are.
    pub fn tick_ms(&self) -> i64 {
        if self.animated { 100 } else { 1000 }
    }

    pub fn spinner(&self) -> &'static str {
        const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
        if self.animated {
            FRAMES[(self.now / self.tick_ms()).rem_euclid(10) as usize]
        } else {
            "●"
        }
    }
}
