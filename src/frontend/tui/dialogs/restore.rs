//! /undo, /redo and the end of /rewind: a preview, and Enter to carry it out.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Dialog, Reaction, ask_about_turns, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::{Pager, Panel, Room};
use crate::protocol::{
    ChangeKind, EventKind, FileChange, LeftOut, RestoreReport, RestoreTarget, UndoCommand,
    UndoEvent,
};

struct Restore {
    target: RestoreTarget,
    stage: Stage,
}

enum Stage {
    Comparing,
    Preview(Pager),
    Restoring,
}

pub fn open(app: &mut App, target: RestoreTarget) {
    if ask_about_turns(app, UndoCommand::Restore { target, preview: true }) {
        app.open(Restore { target, stage: Stage::Comparing });
    }
}

impl Dialog for Restore {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if let Stage::Preview(pager) = &mut self.stage {
            pager.key(key);
            let restore = UndoCommand::Restore { target: self.target, preview: false };
            if key.code == KeyCode::Enter && ask_about_turns(app, restore) {
                self.stage = Stage::Restoring;
            }
        }
        Reaction::Stay
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        match (event, &self.stage) {
            (EventKind::Undo(UndoEvent::Restore(report)), Stage::Comparing)
                if report.preview && report.target == self.target =>
            {
                self.stage = Stage::Preview(preview(report, &app.look.theme));
                Reaction::Stay
            }
            (EventKind::Undo(UndoEvent::Restore(_)), Stage::Restoring)
            | (EventKind::Undo(UndoEvent::UndoFailed { .. }), _) => Reaction::Close,
            _ => Reaction::Stay,
        }
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        match &mut self.stage {
            Stage::Preview(pager) => Some(pager),
            _ => None,
        }
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        let (title, verb) = match self.target {
            RestoreTarget::Undo => ("Undo?", "undo"),
            RestoreTarget::Redo => ("Redo?", "redo"),
            RestoreTarget::Rewind { .. } => ("Rewind?", "rewind"),
        };
        match &mut self.stage {
            Stage::Comparing => waiting(title, "Comparing files", look),
            Stage::Restoring => waiting(title, "Restoring", look),
            Stage::Preview(pager) => {
                Panel::new(title, pager.rows(room, look), vec![("Enter", verb), ("Esc", "cancel")])
            }
        }
    }
}

fn preview(report: &RestoreReport, theme: &Theme) -> Pager {
    let mut pager = Pager::new();
    for title in &report.turns {
        pager.item(
            Span::styled("┃ ", theme.accent),
            vec![Span::styled(title.clone(), theme.strong)],
        );
    }
    pager.gap();
    if report.conversation {
        let way = if report.target == RestoreTarget::Redo { "comes" } else { "goes" };
        pager.text(format!("The conversation {way} back too."), Style::new());
    }
    for conflict in &report.conflicts {
        let why = Span::styled(format!("  left as it is: {}", conflict.reason), theme.muted);
        pager.item(Span::styled("conflict ", theme.error), vec![conflict.path.clone().into(), why]);
    }
    list_changes(&mut pager, &report.restored, &report.kept, theme);
    list_left_out(&mut pager, &report.left_out, theme);
    pager.diffs(&report.diffs);
    pager
}

pub fn list_changes(pager: &mut Pager, changes: &[FileChange], kept: &[String], theme: &Theme) {
    if changes.is_empty() {
        pager.text("No file changes.", theme.muted);
    }
    for FileChange { path, kind } in changes {
        let style = match kind {
            ChangeKind::Created => theme.added,
            ChangeKind::Changed => theme.accent,
            ChangeKind::Deleted => theme.removed,
        };
        let note = if kept.contains(path) { "  later edits are kept" } else { "" };
        let spans = vec![path.clone().into(), Span::styled(note, theme.muted)];
        pager.item(Span::styled(format!("{kind:9}"), style), spans);
    }
}

pub fn list_left_out(pager: &mut Pager, left_out: &[LeftOut], theme: &Theme) {
    for LeftOut { path, reason, changed } in left_out {
        let note = if *changed { "; its change cannot be undone" } else { "" };
        let spans =
            vec![path.clone().into(), Span::styled(format!("  {reason}{note}"), theme.muted)];
        pager.item(
            Span::styled("left out ", if *changed { theme.error } else { theme.muted }),
            spans,
        );
    }
}
