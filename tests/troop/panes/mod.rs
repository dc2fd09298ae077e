//! Journeys through the Goal, Mail and Agents panes on a pseudo-terminal.

#[cfg(unix)]
mod agents;
#[cfg(unix)]
mod goal;
#[cfg(unix)]
mod mail;

use crate::kit::Rig;
use crate::kit::pty::Terminal;

/// The workbench, once it has found its model.
fn open(rig: &Rig) -> Terminal {
    let terminal = Terminal::open(rig, &[]);
    terminal.wait_for(crate::kit::model::MODEL);
    terminal
}

#[track_caller]
fn wait_for_all(terminal: &Terminal, parts: &[&str]) -> String {
    terminal.wait_until(&format!("{parts:?} show"), |text| parts.iter().all(|it| text.contains(it)))
}
