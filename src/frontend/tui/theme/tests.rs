use ratatui::style::{Color, Modifier, Style};

use super::depth::rgb_of;
use super::{DEFAULT, Theme, Themes};
use crate::platform::terminal::Colors;

fn themes(colors: Colors) -> Themes {
    Themes { folder: "no such folder".into(), colors }
}

/// As WCAG 2 defines it, from 1 to 21.
fn contrast(style: Style) -> f64 {
    let luminance = |colour| {
        let rgb = match colour {
            Some(Color::Rgb(red, green, blue)) => [red, green, blue],
            Some(Color::Indexed(index)) => rgb_of(index),
            other => panic!("{other:?} depends on the terminal"),
        };
        let [red, green, blue] = rgb.map(|level| match f64::from(level) / 255.0 {
            level @ ..=0.04045 => level / 12.92,
            level => ((level + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
    };
    let [ink, paper] = [style.fg, style.bg].map(luminance);
    ink.max(paper) / ink.min(paper)
}

#[rustfmt::skip]
fn text_styles(it: &Theme) -> [Style; 26] {
    [
        it.base, it.brand, it.accent, it.strong, it.muted, it.selected, it.cursor, it.found, it.ok,
        it.warning, it.error, it.prompt, it.thought, it.heading, it.inline_code, it.link, it.added,
        it.removed, it.added_word, it.removed_word, it.keyword, it.string, it.comment, it.constant,
        it.function, it.type_name,
    ]
}

#[test]
fn text_can_be_read_in_every_theme_and_on_its_selected_row() {
    let mut faint = Vec::new();
    for (colors, least) in [(Colors::True, 4.5), (Colors::Indexed, 4.0)] {
        for name in themes(colors).names().iter().filter(|name| *name != DEFAULT) {
            let (theme, _) = themes(colors).load(name).unwrap();
            assert_eq!(text_styles(&theme).len() + 1, Theme::STYLES.len());
            let mut check = |style: Style, least: f64| {
                let ratio = contrast(theme.base.patch(style));
                faint.extend((ratio < least).then(|| format!("{name}: {ratio:.1} in {style:?}")));
            };
            for style in text_styles(&theme) {
                check(style, least);
                check(theme.cursor.patch(style), 3.0);
            }
            check(theme.border, 1.5);
        }
    }
    assert!(faint.is_empty(), "{faint:#?}");
}

#[test]
fn the_terminal_theme_leaves_the_background_alone_and_writes_nothing_in_black_or_white() {
    let (theme, _) = themes(Colors::True).load(DEFAULT).unwrap();
    let greys = [Color::Black, Color::DarkGray, Color::Gray, Color::White];
    for style in text_styles(&theme) {
        assert_eq!(style.bg, None);
        assert!(!style.fg.is_some_and(|ink| greys.contains(&ink)));
    }
}

#[test]
fn with_few_colours_or_none_every_theme_is_the_terminal_one() {
    for colors in [Colors::Sixteen, Colors::None] {
        let load = |name: &str| themes(colors).load(name).unwrap().0;
        assert!(themes(colors).names().iter().all(|name| load(name) == load(DEFAULT)));
    }
    let (plain, _) = themes(Colors::None).load("dusk").unwrap();
    assert!(text_styles(&plain).iter().all(|style| style.fg.is_none()));
    assert!(plain.found.add_modifier.contains(Modifier::REVERSED));
}

#[test]
fn a_users_theme_inherits_and_its_mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let themes = Themes { folder: folder.path().into(), colors: Colors::True };
    let load = |text: &str| {
        std::fs::write(folder.path().join("mine.toml"), text).unwrap();
        themes.load("mine").map(|(theme, _)| theme).map_err(|error| format!("{error:#}"))
    };
    let mine = load("\u{feff}inherits = 'Dusk'\r\n[palette]\r\naccent = '#FF0000'\r\n").unwrap();
    assert_eq!(mine.accent.fg, Some(Color::Rgb(255, 0, 0)));
    assert_eq!(mine.base, themes.load("dusk").unwrap().0.base);
    assert_eq!(themes.names().last().unwrap(), "mine");
    assert!(load("[styles]\nlink = 'blu'").unwrap_err().contains("style link: \"blu\" is not"));
    assert!(load("[styles]\nlnk = 'blue'").unwrap_err().contains("lnk is not one of"));
    assert!(load("inherits = 'nope'").unwrap_err().contains("there is no theme nope"));
}
