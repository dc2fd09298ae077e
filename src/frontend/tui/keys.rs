//! The names of keys, as the table of actions and the help spell them.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use unicode_width::UnicodeWidthChar;

/// The letter keys of some layouts, in the order of the first.
const LAYOUTS: [&str; 3] =
    ["qwertyuiopasdfghjklzxcvbnm", "йцукенгшщзфывапролдячсмить", ";ςερτυθιοπασδφγηξκλζχψωβνμ"];

/// A terminal that reports Shift+Enter also reports Ctrl+C on a Russian layout as Ctrl+с.
pub fn normalised(mut key: KeyEvent) -> KeyEvent {
    if let KeyCode::Char(c) = key.code
        && key.modifiers == KeyModifiers::CONTROL
        && !c.is_ascii()
        && let Some(at) = LAYOUTS.iter().find_map(|keys| keys.chars().position(|it| it == c))
    {
        key.code = KeyCode::Char(LAYOUTS[0].as_bytes()[at].into());
    }
    key
}

const MODIFIERS: [(KeyModifiers, &str); 3] = [
    (KeyModifiers::CONTROL, "Ctrl+"),
    (KeyModifiers::ALT, "Alt+"),
    (KeyModifiers::SHIFT, "Shift+"),
];

#[rustfmt::skip]
const NAMED: [(KeyCode, &str); 14] = [
    (KeyCode::Enter, "Enter"), (KeyCode::Esc, "Esc"), (KeyCode::Tab, "Tab"), (KeyCode::Up, "Up"),
    (KeyCode::Down, "Down"), (KeyCode::Left, "Left"), (KeyCode::Right, "Right"),
    (KeyCode::Home, "Home"), (KeyCode::End, "End"), (KeyCode::PageUp, "PgUp"),
    (KeyCode::PageDown, "PgDn"), (KeyCode::Insert, "Insert"), (KeyCode::Delete, "Delete"),
    (KeyCode::Char(' '), "Space"),
];

/// Such as "Ctrl+J". Empty for a key that no action can have.
pub fn name(key: KeyEvent) -> String {
    let base = match (key.code, NAMED.iter().find(|(code, _)| *code == key.code)) {
        (_, Some((_, name))) => (*name).to_owned(),
        (KeyCode::BackTab, _) => return "Shift+Tab".into(),
        (KeyCode::Char(c), _) => c.to_ascii_uppercase().into(),
        (KeyCode::F(number), _) => format!("F{number}"),
        _ => return String::new(),
    };
    let held = MODIFIERS.into_iter().filter(|(modifier, _)| key.modifiers.contains(*modifier));
    held.map(|(_, name)| name).chain([base.as_str()]).collect()
}

/// The name of a key that a user wrote in any letter case, unless it is one that types text.
pub fn parse(written: &str) -> Option<String> {
    event(written).filter(|key| typed(*key).is_none()).map(name)
}

/// A letter that stands alone keeps its case.
pub fn event(written: &str) -> Option<KeyEvent> {
    if let Ok(letter) = written.trim().parse() {
        return Some(KeyCode::Char(letter).into());
    }
    let written = written.trim().to_lowercase();
    let (mut rest, mut held) = (written.as_str(), KeyModifiers::NONE);
    while let Some((modifier, after)) = MODIFIERS.into_iter().find_map(|(modifier, name)| {
        let after = rest.strip_prefix(&name.trim_end_matches('+').to_lowercase())?;
        Some((modifier, after.strip_prefix(['+', '-'])?))
    }) {
        (rest, held) = (after, held | modifier);
    }
    let named = NAMED.iter().find(|(_, name)| name.eq_ignore_ascii_case(rest));
    let function = || rest.strip_prefix('f')?.parse().ok().map(KeyCode::F);
    let code = named.map(|(code, _)| *code).or_else(function);
    Some(match code.or_else(|| rest.parse().ok().map(KeyCode::Char))? {
        KeyCode::Char(c) if held == KeyModifiers::SHIFT => {
            KeyCode::Char(c.to_ascii_uppercase()).into()
        }
        code => KeyEvent::new(code, held),
    })
}

/// The character, if the key types one.
pub fn typed(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

/// The same, if it is sure to take one cell of its own.
pub fn echoed(key: KeyEvent) -> Option<char> {
    let is_plain = |c: &char| matches!(c, ' '..='~') || c.is_alphabetic() && c.width() == Some(1);
    typed(key).filter(|c| is_plain(c) && key.kind != KeyEventKind::Release)
}
