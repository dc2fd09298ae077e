//! Theme files: the built-in ones, and the user's own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use super::Theme;
use super::depth::reduced;
use crate::frontend::tui::text::decoration;
use crate::platform::config;
use crate::platform::dirs::read_optional;
use crate::platform::terminal::Colors;

pub const DEFAULT: &str = "terminal";

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../themes/", $name, ".toml")))),*]
    };
}

const BUILT_IN: [(&str, &str); 7] =
    built_in!["terminal", "dusk", "ember", "moss", "contrast", "daylight", "paper"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ThemeFile {
    about: String,
    /// A built-in theme, which has whatever this one leaves out.
    inherits: Option<String>,
    palette: BTreeMap<String, String>,
    styles: BTreeMap<String, String>,
}

/// Where themes come from, and what the terminal can show of them.
#[derive(Debug, Clone)]
pub struct Themes {
    /// The user's own. One there takes the place of a built-in one with its name.
    pub folder: PathBuf,
    pub colors: Colors,
}

impl Themes {
    /// The built-in ones come first.
    pub fn names(&self) -> Vec<String> {
        let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let own: BTreeSet<_> = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
            .filter(|name| built_in(name).is_err())
            .collect();
        BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(own).collect()
    }

    /// Gives a few words about it too.
    pub fn load(&self, name: &str) -> anyhow::Result<(Theme, String)> {
        let path = self.folder.join(format!("{name}.toml"));
        let Some(text) = read_optional(&path)? else { return self.built_in(name) };
        let file = config::parse::<ThemeFile>(&path, &text)?;
        let theme = file.over(Some(DEFAULT)).and_then(|file| self.resolve(file));
        theme.with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn built_in(&self, name: &str) -> anyhow::Result<(Theme, String)> {
        self.resolve(built_in(name)?.over(None)?)
    }

    fn resolve(&self, mut file: ThemeFile) -> anyhow::Result<(Theme, String)> {
        // A palette cut down to sixteen colours loses its contrast; the terminal's own keep theirs.
        let is_too_rich = self.colors <= Colors::Sixteen
            && file.theme(Colors::Sixteen)? != file.theme(Colors::True)?;
        if is_too_rich {
            file = ThemeFile { about: "needs 256 colours".into(), ..built_in(DEFAULT)? };
        }
        Ok((file.theme(self.colors)?, file.about))
    }
}

fn built_in(name: &str) -> anyhow::Result<ThemeFile> {
    let found = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let (_, text) =
        found.with_context(|| format!("there is no theme {name}. /theme lists them"))?;
    config::parse(Path::new(name), text)
}

impl ThemeFile {
    /// Laid over the theme that it inherits, or else over `default`.
    fn over(self, default: Option<&str>) -> anyhow::Result<Self> {
        let Some(parent) = self.inherits.as_deref().or(default) else { return Ok(self) };
        let mut whole = built_in(parent)?.over(None)?;
        whole.palette.extend(self.palette);
        whole.styles.extend(self.styles);
        Ok(Self { about: self.about, ..whole })
    }

    fn theme(&self, colors: Colors) -> anyhow::Result<Theme> {
        if let Some(name) = self.styles.keys().find(|name| !Theme::STYLES.contains(&name.as_str()))
        {
            bail!("{name} is not one of the styles {}", Theme::STYLES.join(", "));
        }
        let theme = Theme::from_styles(|name| {
            let words = self.styles.get(name).map_or("", String::as_str);
            self.style(words, colors).with_context(|| format!("in the style {name}"))
        })?;
        Ok(Theme { border: decoration(theme.border), ..theme })
    }

    /// Reads words such as "bold red on surface".
    fn style(&self, words: &str, colors: Colors) -> anyhow::Result<Style> {
        let colour = |word: &str| {
            let value = self.palette.get(word).map_or(word, String::as_str);
            let colour = value.parse::<Color>().ok().with_context(|| {
                format!("{value:?} is not a colour name, a number up to 255 or #rrggbb")
            })?;
            anyhow::Ok(reduced(colour, colors))
        };
        let (mut style, mut words) = (Style::new(), words.split_whitespace());
        while let Some(word) = words.next() {
            match Modifier::from_name(&word.to_uppercase()) {
                Some(modifier) => style = style.add_modifier(modifier),
                None if word.eq_ignore_ascii_case("on") => {
                    style.bg = colour(words.next().unwrap_or_default())?;
                }
                None => style.fg = colour(word)?,
            }
        }
        Ok(style)
    }
}
