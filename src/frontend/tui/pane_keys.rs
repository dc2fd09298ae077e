//! The user's changes to the keys inside panes.
//!
//! A pane knows only its usual keys. A rebound one is turned into those on the way in, and the
//! pane's hints are turned into the user's keys on the way out.

use anyhow::{Context, ensure};
use crossterm::event::KeyEvent;

use super::keys;
use super::panes::Pane;
use super::widgets::Hints;

/// Stands for every pane.
const LIST: &str = "list";

/// Each pane, with the name and the usual key of its actions.
#[rustfmt::skip]
const ACTIONS: [(&str, &[(&str, &str)]); 5] = [
    (LIST, &[("up", "k"), ("down", "j"), ("left", "h"), ("right", "l"), ("start", "g"), ("end", "G")]),
    ("goal", &[("add", "a"), ("edit", "e"), ("skip", "s"), ("lower", "J"), ("raise", "K"), ("diff", "d"),
        ("resume", "r"), ("stop", "S")]),
    ("trace", &[("filter", "f"), ("copy", "y"), ("exact", "e"), ("detail-down", "J"), ("detail-up", "K")]),
    ("mail", &[("compose", "c"), ("reply", "r"), ("reply-to-all", "R"), ("find", "f"), ("agent", "a"),
        ("copy", "y"), ("wake", "w"), ("draft", "d"), ("send", "Ctrl+S")]),
    ("agents", &[("spawn", "n"), ("find", "f"), ("graph", "z"), ("review", "d"), ("merge", "M"),
        ("interrupt", "i"), ("sleep", "s"), ("wake", "w"), ("suspend", "S"), ("revive", "r"),
        ("destroy", "D"), ("layer-1", "1"), ("layer-2", "2"), ("layer-3", "3")]),
];

/// Hints that name several keys.
const GROUPS: [(&str, &[&str]); 2] = [("J/K", &["J", "K"]), ("1-3", &["1", "2", "3"])];

#[derive(Debug, Default)]
pub struct PaneKeys(Vec<Rebound>);

#[derive(Debug)]
struct Rebound {
    pane: &'static str,
    usual: &'static str,
    keys: Vec<String>,
}

impl PaneKeys {
    /// `name` is such as "mail-reply". Says whether it is about a pane.
    pub fn bind(&mut self, name: &str, written: &[String]) -> anyhow::Result<bool> {
        let split = |(pane, actions): (&'static str, &'static [_])| {
            Some((pane, actions, name.strip_prefix(pane)?.strip_prefix('-')?))
        };
        let Some((pane, actions, verb)) = ACTIONS.into_iter().find_map(split) else {
            return Ok(false);
        };
        let &(_, usual) = actions.iter().find(|it| it.0 == verb).with_context(|| {
            let names: Vec<_> = actions.iter().map(|(verb, _)| format!("{pane}-{verb}")).collect();
            format!("[workbench.keys] has no action {name}. There are {}", names.join(", "))
        })?;
        let mut rebound = Rebound { pane, usual, keys: Vec::new() };
        for written in written {
            let is_fit = |key: &KeyEvent| !rebound.is_for_text() || keys::typed(*key).is_none();
            let key = keys::event(written).filter(is_fit).map(label).with_context(|| {
                format!("[workbench.keys] cannot give {name} the key {written:?}. Write one such as \"Ctrl+K\" or \"F5\"")
            })?;
            let mut rivals = self.0.iter().filter(|it| pane == LIST || it.is_of(pane));
            ensure!(
                !rivals.any(|it| it.keys.contains(&key)),
                "[workbench.keys] has {key} twice in one pane. Keep one"
            );
            rebound.keys.push(key);
        }
        self.0.push(rebound);
        Ok(true)
    }

    /// The key as the pane knows it. `None` if its action has moved to another.
    pub fn usual(&self, pane: &dyn Pane, key: KeyEvent) -> Option<KeyEvent> {
        let (pressed, changes) = (label(key), self.in_force(pane));
        match changes.iter().find(|it| it.keys.contains(&pressed)) {
            Some(rebound) => keys::event(rebound.usual),
            None => changes.iter().all(|it| it.usual != pressed).then_some(key),
        }
    }

    /// A pane's hints with the user's keys, and without those that have no key now.
    pub fn hints(&'static self, pane: &dyn Pane, hints: Hints) -> Hints {
        let changes = self.in_force(pane);
        let now = |usual: &'static str| match changes.iter().copied().find(|it| it.usual == usual) {
            Some(rebound) => rebound.keys.first().map(String::as_str),
            None => changes.iter().flat_map(|it| &it.keys).all(|it| it != usual).then_some(usual),
        };
        let mut shown = Hints::new();
        for (key, what) in hints {
            let group = GROUPS.into_iter().find(|it| it.0 == key).map(|it| it.1);
            let parts = group.filter(|parts| parts.iter().any(|part| now(part) != Some(part)));
            shown.extend(parts.unwrap_or(&[key]).iter().filter_map(|key| Some((now(key)?, what))));
        }
        shown
    }

    fn in_force(&self, pane: &dyn Pane) -> Vec<&Rebound> {
        let applies =
            |it: &&Rebound| it.is_of(pane.name()) && it.is_for_text() == pane.takes_text();
        self.0.iter().filter(applies).collect()
    }
}

impl Rebound {
    fn is_of(&self, pane: &str) -> bool {
        self.pane == LIST || self.pane.eq_ignore_ascii_case(pane)
    }

    /// It works in a text field, where letters cannot.
    fn is_for_text(&self) -> bool {
        self.usual.len() > 1
    }
}

fn label(key: KeyEvent) -> String {
    keys::typed(key).filter(|c| *c != ' ').map_or_else(|| keys::name(key), String::from)
}
