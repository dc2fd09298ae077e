//! Actions on the screen and the draft.

use crossterm::event::KeyCode;

use crate::frontend::tui::app::{App, Effect};
use crate::frontend::tui::completion::{self, Of};
use crate::frontend::tui::dialogs::{branch, quit};
use crate::frontend::tui::layout::toggle_hidden;
use crate::frontend::tui::mouse::toggle_zoom;
use crate::frontend::tui::panes::Pointer;
use crate::frontend::tui::widgets::Move;
use crate::protocol::Command;

pub fn zoom(app: &mut App, name: &str) {
    app.pane_named(name).into_iter().for_each(|pane| toggle_zoom(app, pane));
}

pub fn hide(app: &mut App, _: &str) {
    let hint = match app.focus {
        0 => "Go to a side pane first, or use /layout",
        _ => "Hidden. /layout brings it back, or a click on its name",
    };
    app.hint = Some(hint.into());
    toggle_hidden(app, app.focus);
}

pub fn unfold(app: &mut App, _: &str) {
    app.look.unfolded ^= true;
    app.scene.conversation.close_entries();
}

pub fn add_line(app: &mut App, _: &str) {
    app.start_typing();
    app.composer.add_line();
    app.completion = None;
}

pub fn up(app: &mut App, _: &str) {
    app.completion = None;
    app.effects.extend(app.composer.up().map(Effect::Chore));
}

pub fn advance(app: &mut App, _: &str) {
    match (&app.completion, app.approvals.front_mut()) {
        (Some(completion), _) if completion.of == Of::FilesToCome => {}
        (Some(_), _) => _ = completion::accept(app),
        (None, Some(approval)) => approval.has_keys ^= true,
        (None, None) if app.focus != 0 && !app.pane_has_keys => app.pane_has_keys = true,
        (None, None) => {
            let is_offered = |name| app.is_zoomed || !app.layout.hidden.contains(name);
            let next =
                app.panes().enumerate().skip(app.focus + 1).find(|it| is_offered(it.1.name()));
            let next = next.map_or(0, |(at, _)| at);
            app.focus_on(next);
        }
    }
}

pub fn back_out(app: &mut App, _: &str) {
    if app.completion.is_some() {
        app.completion = None;
    } else if app.focus != 0 || (app.is_zoomed && app.scene.status.activity.is_none()) {
        app.is_zoomed = false;
        app.show_conversation();
    } else if app.away_from.is_some() {
        app.go_home();
    } else if app.scene.status.activity.is_some() {
        interrupt(app);
    } else if app.armed.take().is_some() {
        branch::open(app, "");
    } else {
        app.show_the_end();
        if app.scene.conversation.prompts().next().is_some() {
            let again = format!("{} again to edit an earlier message", app.look.key("back"));
            (app.armed, app.hint) = (Some("back"), Some(again));
        }
    }
}

pub fn cancel(app: &mut App, _: &str) {
    if !app.composer.is_empty() {
        app.composer.put_aside();
        (app.completion, app.hint) = (None, Some("Up brings the draft back".into()));
    } else if app.scene.status.activity.is_some() {
        interrupt(app);
    } else if app.armed.replace("cancel").is_some() {
        quit::ask(app);
    } else {
        app.hint = Some(format!("Press {} again to quit", app.look.key("cancel")));
    }
}

fn interrupt(app: &mut App) {
    app.send(Command::Interrupt);
    // Unlike a turn, it ends with no event.
    app.scene.status.end_errand();
}

pub fn delete_or_quit(app: &mut App, _: &str) {
    if app.composer.is_empty() {
        quit::ask(app);
    } else if !app.pane_has_keys {
        app.composer.key(KeyCode::Delete.into());
        completion::suggest(app);
    }
}

pub fn scroll(app: &mut App, movement: Move) {
    match app.approvals.front_mut().filter(|approval| approval.pager.overflows()) {
        Some(approval) => approval.pager.scroll.go(movement),
        None => {
            let corner = app.mouse.body_of(app.focus).unwrap_or_default().as_position();
            let pointer = Pointer::Wheel(corner, movement);
            app.tell_pane(app.focus, |pane, showing, effects| {
                pane.point(pointer, showing, effects)
            });
        }
    }
}

pub fn toggle_mouse(app: &mut App, _: &str) {
    app.mouse.is_free ^= true;
    app.effects.push(Effect::CaptureMouse(!app.mouse.is_free));
    let owner = if app.mouse.is_free { "The terminal" } else { "troop" };
    app.hint = Some(format!("{owner} has the mouse"));
}
