//! Which keys run which action: the table's defaults, and the user's changes to them.

use anyhow::{Context, ensure};

use super::actions::{ACTIONS, Action};
use super::keys;
use super::pane_keys::PaneKeys;
use crate::runtime::workspace::KeyBindings;

#[derive(Debug)]
pub struct Keymap {
    /// The keys of each of [`ACTIONS`].
    map: Vec<Vec<String>>,
    pub in_panes: PaneKeys,
}

impl Keymap {
    /// A key that the user gives to one action is taken from any other that had it.
    pub fn new(changes: &KeyBindings) -> anyhow::Result<Self> {
        let defaults = |action: &Action| action.keys.iter().map(|key| (*key).to_owned()).collect();
        let mut map: Vec<Vec<String>> = ACTIONS.iter().map(defaults).collect();
        let (mut taken, mut in_panes) = (Vec::new(), PaneKeys::default());
        for (name, written) in changes {
            if in_panes.bind(&name.to_lowercase(), written.as_slice())? {
                continue;
            }
            let at = position(&name.to_lowercase()).with_context(|| {
                format!("[workbench.keys] has no action {name}. The palette, Ctrl+P, lists them")
            })?;
            map[at].clear();
            for written in written.as_slice() {
                let key = keys::parse(written).with_context(|| {
                    format!(
                        "[workbench.keys] cannot give {name} the key {written:?}. \
                         Write one that is not typed text, such as \"Ctrl+K\", \"Alt+Up\" or \"F5\""
                    )
                })?;
                ensure!(!taken.contains(&key), "[workbench.keys] has {key} twice. Keep one");
                map.iter_mut().for_each(|keys| keys.retain(|bound| *bound != key));
                map[at].push(key.clone());
                taken.push(key);
            }
        }
        Ok(Self { map, in_panes })
    }

    pub fn action(&self, key: &str) -> Option<&'static Action> {
        self.map.iter().position(|keys| keys.iter().any(|it| it == key)).map(|at| &ACTIONS[at])
    }

    pub fn keys(&self, action: &str) -> &[String] {
        position(action).map_or(&[], |at| &self.map[at])
    }

    /// Its first key, or with none its name.
    pub fn hint(&self, action: &str) -> &str {
        let hint = |at: usize| self.map[at].first().map_or(ACTIONS[at].name, String::as_str);
        position(action).map_or("", hint)
    }
}

/// The slash of a command is optional.
fn position(name: &str) -> Option<usize> {
    let name = name.trim_start_matches('/');
    ACTIONS.iter().position(|action| action.name.trim_start_matches('/') == name)
}
