//! Lays out the screen and draws it. It does no I/O, and changes only where windows stand.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::app::App;
use super::chrome;
use super::text::fit;
use super::widgets::{Panel, Room, frame, paint};

/// From here up the panes stand side by side. Below it they are tabs.
const SIDE_BY_SIDE_COLUMNS: u16 = 100;
const DIALOG_COLUMNS: u16 = 96;
const COMPOSER_ROWS: u16 = 10;
const COMPLETION_ROWS: u16 = 10;
/// The border, the padding and the prompt mark.
const COMPOSER_MARGIN: u16 = 6;

/// Gives the place of the caret.
pub fn view(app: &mut App, buffer: &mut Buffer) -> Option<Position> {
    let (mut body, theme) = (buffer.area, app.look.theme);
    let width = usize::from(body.width);
    if body.height >= 8 {
        paint(buffer, take_bottom(&mut body, 1), &[chrome::status_line(app, width)]);
        paint(buffer, body, &[chrome::header(&app.status, width, &theme)]);
        body = Rect { y: body.y + 1, height: body.height - 1, ..body };
    }

    let has_tabs = body.width < SIDE_BY_SIDE_COLUMNS || app.is_zoomed;
    let side_width = if has_tabs { 0 } else { (body.width / 3).clamp(38, 64) };
    let mut main = Rect { width: body.width - side_width, ..body };
    let side = Rect { x: main.right(), width: side_width, ..body };

    let most_rows = COMPOSER_ROWS.min(body.height / 3);
    let draft_rows =
        app.composer.editor.height(main.width.saturating_sub(COMPOSER_MARGIN), most_rows);
    let mut caret = draw_composer(app, buffer, take_bottom(&mut main, draft_rows + 2));
    if let Some(approval) = &mut app.approval {
        let most = if main.height > 24 { main.height - 6 } else { main.height };
        let panel = approval.panel(Room::inside(Rect { height: most, ..main }), &app.look);
        let answer =
            panel.draw(buffer, take_bottom(&mut main, panel.height()), theme.warning, &theme);
        caret = if approval.has_keys { answer } else { caret };
    }

    app.panes().for_each(|pane| pane.window().area = Rect::ZERO);
    if has_tabs {
        draw_pane(app, app.focus, true, buffer, main);
    } else {
        draw_pane(app, 0, false, buffer, main);
        let mut rest = side;
        for pane in (1..=app.side_panes.len()).rev() {
            let share = rest.height / pane as u16;
            draw_pane(app, pane, false, buffer, take_bottom(&mut rest, share));
        }
    }

    if let Some(menu) = &mut app.completions {
        let room = Room::inside(Rect { height: main.height.min(COMPLETION_ROWS + 2), ..main });
        let hints = vec![("Tab", "complete"), ("Enter", "run")];
        let panel = Panel::new("Commands", menu.rows(room, &theme), hints);
        panel.draw(buffer, take_bottom(&mut main, panel.height()), theme.border, &theme);
    }
    if let Some(dialog) = &mut app.dialog {
        let is_roomy = body.width > 60 && body.height > 16;
        let most = if is_roomy { body.inner(Margin::new(2, 1)) } else { body };
        let width = most.width.min(DIALOG_COLUMNS);
        let most = Rect { x: (body.width - width) / 2, width, ..most };
        let panel = dialog.panel(Room::inside(most), &app.look);
        let height = panel.height().min(most.height);
        buffer.set_style(body, theme.muted);
        // Its top stays where it is while a filter changes its height.
        let area = Rect { y: most.y + (most.height - height).min(most.height / 8), height, ..most };
        // A wide character that ends under the border would hide it.
        Clear.render(area.outer(Margin::new(1, 0)).intersection(body), buffer);
        caret = panel.draw(buffer, area, theme.accent, &theme);
    }
    caret
}

fn take_bottom(area: &mut Rect, rows: u16) -> Rect {
    let height = rows.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

fn draw_composer(app: &App, buffer: &mut Buffer, area: Rect) -> Option<Position> {
    let theme = &app.look.theme;
    let has_keys = !app.approval.as_ref().is_some_and(|approval| approval.has_keys);
    let border = if has_keys { theme.accent } else { theme.border };
    let inner = frame(buffer, area, border, &chrome::activity(app), &[]);
    paint(buffer, inner, &[Span::styled("❯", border).into()]);
    let draft = Rect { x: inner.x + 2, width: inner.width.saturating_sub(2), ..inner };
    let caret = app.composer.editor.draw(buffer, draft);
    if app.composer.is_empty() {
        let is_busy = app.status.activity.is_some();
        let text = if is_busy { "Add to the task" } else { "Ask a question, or describe a change" };
        paint(buffer, draft, &[fit(&[Span::styled(text, theme.muted)], draft.width.into())]);
    }
    caret
}

fn draw_pane(app: &mut App, which: usize, with_tabs: bool, buffer: &mut Buffer, area: Rect) {
    let (look, focus, theme) = (app.look, app.focus, app.look.theme);
    let mut title = Vec::new();
    for (at, pane) in app.panes().enumerate().filter(|(at, _)| with_tabs || *at == which) {
        title.extend((!title.is_empty()).then(|| Span::styled(" │ ", theme.border)));
        title.push(Span::styled(
            pane.name(),
            if at == focus { theme.selected } else { theme.muted },
        ));
        let summary = pane.summary();
        title.extend(
            (!summary.is_empty()).then(|| Span::styled(format!("  {summary}"), theme.muted)),
        );
    }
    title.extend(with_tabs.then(|| Span::styled("  (Tab)", theme.muted)));
    let Some(pane) = app.panes().nth(which) else { return };
    let rows = pane.rows(Room::inside(area), &look);
    let window = pane.window();
    window.area = area;
    window.has_news &= window.scroll.has_more;
    let foot = match (window.scroll.has_more, window.has_news) {
        (true, true) => Some(Span::styled("↓ new output (Ctrl+End)", theme.selected)),
        (true, false) => Some(Span::styled("↓ more (Ctrl+End)", theme.muted)),
        (false, _) => None,
    };
    let inner = frame(buffer, area, theme.border, &title, foot.as_slice());
    paint(buffer, inner, &rows);
}
