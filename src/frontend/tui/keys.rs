//! The names of keys, as the table of actions and the help spell them.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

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

/// Such as "Ctrl+J". Empty for a key that no action can have.
pub fn name(key: KeyEvent) -> String {
    let base = match key.code {
        KeyCode::BackTab => return "Shift+Tab".into(),
        KeyCode::Char(c) => c.to_ascii_uppercase().into(),
        KeyCode::F(number) => format!("F{number}"),
        KeyCode::PageUp => "PgUp".into(),
        KeyCode::PageDown => "PgDn".into(),
        KeyCode::Enter
        | KeyCode::Esc
        | KeyCode::Tab
        | KeyCode::Up
        | KeyCode::Down
        | KeyCode::Home
        | KeyCode::End => format!("{:?}", key.code),
        _ => return String::new(),
    };
    let modifiers = [
        (KeyModifiers::CONTROL, "Ctrl+"),
        (KeyModifiers::ALT, "Alt+"),
        (KeyModifiers::SHIFT, "Shift+"),
    ];
    let held = modifiers.into_iter().filter(|(modifier, _)| key.modifiers.contains(*modifier));
    held.map(|(_, name)| name).chain([base.as_str()]).collect()
}
