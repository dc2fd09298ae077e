//! Lays out the screen and draws it. It does no I/O, and changes only where things stand.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::app::App;
use super::completion::Of;
use super::dialogs::Placement;
use super::frames::{draw_side, draw_stage};
use super::layout::SIDE_BY_SIDE_COLUMNS;
use super::mouse::Target;
use super::text::{copied, fit};
use super::widgets::{Panel, Room, frame, paint};
use super::{chrome, glyphs, slash};

const DIALOG_COLUMNS: u16 = 96;
const WIDE_DIALOG_COLUMNS: u16 = 160;
const COMPOSER_ROWS: u16 = 10;
/// With the border.
const LOW_PANEL_ROWS: u16 = 12;
/// The border, the padding and the prompt mark.
const COMPOSER_MARGIN: u16 = 6;
/// The border. A letter may stand in the padding until the frame that wraps its line.
const ECHO_MARGIN: u16 = 1;

/// Gives the place of the caret.
pub fn view(app: &mut App, buffer: &mut Buffer) -> Option<Position> {
    let (mut body, theme) = (buffer.area, app.look.theme);
    let width = usize::from(body.width);
    app.mouse.screen = body;
    app.mouse.targets.clear();
    if body.height >= 8 {
        paint(buffer, take_bottom(&mut body, 1), &[chrome::status_line(app, width)]);
        paint(buffer, body, &[chrome::header(app, width)]);
        body = Rect { y: body.y + 1, height: body.height - 1, ..body };
    }

    let has_tabs = body.width < SIDE_BY_SIDE_COLUMNS || app.is_zoomed;
    let has_side =
        !has_tabs && app.panes().skip(1).any(|it| !app.layout.hidden.contains(it.name()));
    let side_width = if has_side { app.layout.side_width(body.width) } else { 0 };
    let mut main = Rect { width: body.width - side_width, ..body };
    let side = Rect { x: main.right(), width: side_width, ..body };

    let rows = composer_rows(app, main.width);
    let composer = take_bottom(&mut main, rows);
    app.mouse.targets.push((composer, Target::Composer));
    let mut caret = draw_composer(app, buffer, composer);
    caret = draw_approval(app, buffer, &mut main).unwrap_or(caret);
    let low = Rect { height: main.height.min(LOW_PANEL_ROWS), ..main };
    if let Some(dialog) = app.dialog.as_mut().filter(|it| it.placement() == Placement::Low) {
        let panel = dialog.panel(Room::inside(low), &app.look);
        let area = take_bottom(&mut main, panel.height());
        caret = draw_panel(app, buffer, &panel, area, theme.accent);
    }

    let in_pane = draw_stage(app, buffer, main, has_tabs).or(draw_side(app, buffer, side));
    if app.showing(app.focus).has_keys {
        caret = in_pane;
    }
    if let Some(panel) = completion_panel(app, Room::inside(low)) {
        draw_panel(app, buffer, &panel, take_bottom(&mut main, panel.height()), theme.border);
    }
    caret = draw_dialog(app, buffer, body).unwrap_or(caret);
    finish(app, buffer);
    caret
}

/// How many more letters can show at the caret. The last of them wraps the line.
pub fn room_to_echo(app: &App, caret: Option<Position>) -> u16 {
    let is_appending = app.is_typing() && app.composer.is_at_end() && !app.composer.is_empty();
    let area = app.mouse.area_of(Target::Composer).filter(|_| is_appending);
    let room = |(area, caret): (Rect, Position)| area.right().saturating_sub(caret.x + ECHO_MARGIN);
    area.zip(caret).map_or(0, room)
}

/// With the border.
fn composer_rows(app: &mut App, width: u16) -> u16 {
    let most = COMPOSER_ROWS.min(app.mouse.screen.height.saturating_sub(2) / 3);
    app.composer.editor.height(width.saturating_sub(COMPOSER_MARGIN), most) + 2
}

fn take_bottom(area: &mut Rect, rows: u16) -> Rect {
    let height = rows.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

fn draw_composer(app: &mut App, buffer: &mut Buffer, area: Rect) -> Option<Position> {
    let (theme, status, has_keys) = (&app.look.theme, &app.scene.status, app.is_typing());
    let is_shell = app.composer.editor.area.lines().first().and_then(|it| slash::shell_command(it));
    let (border, foot) = match is_shell {
        _ if !has_keys => (theme.border, None),
        Some(_) => (theme.keyword, Some(Span::styled("runs in the sandbox", theme.muted))),
        None => (theme.accent, None),
    };
    let inner = frame(buffer, area, border, &chrome::activity(app), foot.as_slice());
    paint(buffer, inner, &[Span::styled("❯", border).into()]);
    let draft = Rect { x: inner.x + 2, width: inner.width.saturating_sub(2), ..inner };
    let caret = app.composer.editor.draw(buffer, draft);
    if app.composer.is_empty() {
        let text = match &status.activity {
            _ if app.pane_has_keys => format!("{} comes back here", app.look.key("back")),
            _ if app.away_from.is_some() => format!("Write to {}", status.agent),
            Some(_) => format!("Steer the task, or queue with {}", app.look.key("queue")),
            None => "Ask a question, or describe a change".into(),
        };
        paint(buffer, draft, &[fit(&[Span::styled(text, theme.muted)], draft.width.into())]);
    }
    caret
}

/// Gives its caret if it has the keys.
fn draw_approval(app: &mut App, buffer: &mut Buffer, main: &mut Rect) -> Option<Option<Position>> {
    let waiting = app.approvals.len().checked_sub(1)?;
    let approval = app.approvals.front_mut()?;
    let most = if main.height > 24 { main.height - 6 } else { main.height };
    let mut panel = approval.panel(Room::inside(Rect { height: most, ..*main }), &app.look);
    if waiting > 0 {
        panel.title += &format!("  ({waiting} more after it)");
    }
    let area = take_bottom(main, panel.height());
    app.mouse.targets.push((area, Target::Approval));
    let caret = panel.draw(buffer, area, app.look.theme.warning, &app.look.theme);
    approval.has_keys.then_some(caret)
}

fn completion_panel(app: &mut App, room: Room) -> Option<Panel> {
    let (completion, theme) = (app.completion.as_mut()?, &app.look.theme);
    let mut panel = match completion.of {
        Of::Commands => {
            let title = format!("Commands  ({})", completion.menu.count());
            Panel::new(title, Vec::new(), vec![("Tab", "complete"), ("Enter", "run")])
        }
        _ => Panel::new("Files", Vec::new(), vec![("Tab", "attach"), ("Esc", "close")]),
    };
    completion.menu.add_to(&mut panel, room, theme);
    if panel.rows.is_empty() {
        let is_listing = completion.of == Of::FilesToCome;
        let text = if is_listing { "Listing the files" } else { "No file matches" };
        panel.rows.push(Span::styled(text, theme.muted).into());
    }
    Some(panel)
}

/// Gives its caret if one is open.
fn draw_dialog(app: &mut App, buffer: &mut Buffer, body: Rect) -> Option<Option<Position>> {
    let (dialog, theme) = (app.dialog.as_mut()?, app.look.theme);
    let columns = match dialog.placement() {
        Placement::Middle => DIALOG_COLUMNS,
        Placement::Wide => WIDE_DIALOG_COLUMNS,
        Placement::Low => return None,
    };
    let is_roomy = body.width >= columns + 4 && body.height > 16;
    let most = if is_roomy { body.inner(Margin::new(2, 1)) } else { body };
    let width = most.width.min(columns);
    let most = Rect { x: (body.width - width) / 2, width, ..most };
    let panel = dialog.panel(Room::inside(most), &app.look);
    let height = panel.height().min(most.height);
    buffer.set_style(body, theme.border.not_bold());
    app.mouse.targets.retain(|(_, target)| matches!(target, Target::Frame(_) | Target::Body(_)));
    // Its top stays where it is while a filter changes its height.
    let area = Rect { y: most.y + (most.height - height).min(most.height / 8), height, ..most };
    // A wide character that ends under the border would hide it.
    Clear.render(area.outer(Margin::new(1, 0)).intersection(body), buffer);
    Some(draw_panel(app, buffer, &panel, area, theme.accent))
}

fn draw_panel(
    app: &mut App,
    buffer: &mut Buffer,
    panel: &Panel,
    area: Rect,
    border: Style,
) -> Option<Position> {
    let inner = area.inner(Margin::new(2, 1));
    app.mouse.targets.push((inner, Target::Dialog));
    if let Some((rows, selected)) = &panel.choices {
        let choices = Rect { y: inner.y + rows.start as u16, height: rows.len() as u16, ..inner };
        let selected = inner.y + *selected as u16;
        app.mouse.targets.push((choices.intersection(inner), Target::Choices { selected }));
    }
    panel.draw(buffer, area, border, &app.look.theme)
}

/// What is done to the frame as a whole.
fn finish(app: &mut App, buffer: &mut Buffer) {
    if let Some(selection) = &mut app.mouse.selection {
        selection.rows().for_each(|row| buffer.set_style(row, Style::new().reversed()));
        let text =
            std::mem::take(&mut selection.is_to_copy).then(|| copied(buffer, selection.rows()));
        text.filter(|text| !text.is_empty()).into_iter().for_each(|text| app.copy(text));
    }
    app.look.theme.fill_in(buffer);
    if app.look.ascii {
        glyphs::to_ascii(buffer);
    }
}
