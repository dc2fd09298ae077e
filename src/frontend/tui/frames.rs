//! The panes in their borders: one on the stage, and the column beside it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::app::App;
use super::layout::{Claim, LEAST_ROWS, share};
use super::mouse::Target;
use super::panes::Pane;
use super::text::{cells, fit};
use super::widgets::{Room, frame, paint};

/// A piece of a title, and what a click on it means.
type Label = (Span<'static>, Option<Target>);

/// The conversation, or with tabs the focused pane. Gives that pane's caret.
pub fn draw_stage(
    app: &mut App,
    buffer: &mut Buffer,
    area: Rect,
    has_tabs: bool,
) -> Option<Position> {
    let (theme, which) = (app.look.theme, if has_tabs { app.focus } else { 0 });
    let room = Room::inside(area).width;
    let (title, corner) = if has_tabs {
        let tabs = |summed: &dyn Fn(usize) -> bool| tabs(app, summed);
        let mut choices = [tabs(&|_| true), tabs(&|at| at == which), tabs(&|_| false)].into_iter();
        (
            choices.find(|it| width(it) <= room).unwrap_or_else(|| name_of(app, which, true)),
            Vec::new(),
        )
    } else {
        let hidden = app.panes().enumerate().filter(|it| app.layout.hidden.contains(it.1.name()));
        let label = |(at, pane): (usize, &dyn Pane)| {
            (Span::styled(format!(" {} ", pane.name()), theme.muted), Some(Target::Tab(at)))
        };
        (name_of(app, 0, true), hidden.map(label).collect())
    };
    let caret = draw_pane(app, buffer, which, area, [title, corner], false);
    let conversation = &app.scene.conversation;
    if which == 0 && conversation.scroll.has_more && area.height > 2 {
        let (what, style) = if conversation.has_news {
            ("new output", theme.selected)
        } else {
            ("more", theme.muted)
        };
        let foot = Span::styled(format!(" ↓ {what} ({}) ", app.look.key("bottom")), style);
        draw_corner(app, buffer, Rect { y: area.bottom() - 1, ..area }, 0, &[(foot, None)]);
    }
    caret
}

/// Gives the focused pane's caret.
pub fn draw_side(app: &mut App, buffer: &mut Buffer, column: Rect) -> Option<Position> {
    if column.is_empty() {
        return None;
    }
    let claim = |(at, pane): (usize, &dyn Pane)| {
        let appetite = pane.wanted_rows(Room::inside(column).width);
        let wanted = u16::try_from(appetite).unwrap_or(u16::MAX).saturating_add(2);
        let fixed = app.layout.heights.get(pane.name()).copied();
        let rows = fixed.unwrap_or(if pane.vacancy().is_some() { LEAST_ROWS } else { wanted });
        (at, Claim { rows, is_fixed: fixed.is_some(), appetite })
    };
    let shown =
        app.panes().enumerate().skip(1).filter(|it| !app.layout.hidden.contains(it.1.name()));
    let (shown, claims): (Vec<_>, Vec<_>) = shown.map(claim).unzip();

    let (mut y, mut above, mut caret) = (column.y, None, None);
    for (which, height) in shown.into_iter().zip(share(&claims, column.height)) {
        let buttons = [(" □ ", Target::ZoomButton(which)), ("× ", Target::HideButton(which))];
        let buttons = buttons.into_iter().filter(|_| app.focus == which);
        let buttons =
            buttons.map(|(text, it)| (Span::styled(text, app.look.theme.accent), Some(it)));
        let labels = [name_of(app, which, true), buttons.collect()];
        let first_target = app.mouse.targets.len();
        caret = caret.or(draw_pane(app, buffer, which, Rect { y, height, ..column }, labels, true));
        if let Some(above) = above.replace(which) {
            // Over the frames, and under the title.
            let edge = (
                Rect { y: y.saturating_sub(1), height: 2, ..column },
                Target::Edge { above, below: which },
            );
            app.mouse.targets.insert(first_target + 1, edge);
        }
        y += height;
    }
    app.mouse.targets.push((Rect { x: column.x - 1, width: 2, ..column }, Target::Divider));
    caret
}

fn width(labels: &[Label]) -> usize {
    labels.iter().map(|(span, _)| span.width()).sum()
}

fn tabs(app: &App, is_summed: &dyn Fn(usize) -> bool) -> Vec<Label> {
    let is_shown =
        |at: usize, name| app.is_zoomed || at == app.focus || !app.layout.hidden.contains(name);
    let shown = app.panes().enumerate().filter(|(at, pane)| is_shown(*at, pane.name()));
    let between = (Span::styled(" │ ", app.look.theme.border), None);
    let tab = |(at, pane): (usize, &dyn Pane)| {
        let (theme, mut labels) = (&app.look.theme, name_of(app, at, is_summed(at)));
        labels[0].0.style = if at == app.focus { theme.selected.underlined() } else { theme.muted };
        let badge = pane.badge(&app.look).filter(|_| !is_summed(at));
        labels.extend(badge.into_iter().flat_map(|badge| [(" ".into(), None), (badge, None)]));
        labels
    };
    shown.map(tab).collect::<Vec<_>>().join(&between)
}

fn name_of(app: &App, which: usize, with_summary: bool) -> Vec<Label> {
    let (theme, agent) = (&app.look.theme, &app.scene.status.agent);
    let Some(pane) = app.panes().nth(which) else { return Vec::new() };
    let name = match which {
        0 if with_summary && !agent.is_empty() => format!("{}: {agent}", pane.name()),
        _ => pane.name().into(),
    };
    let style = match pane.vacancy() {
        _ if which == app.focus => theme.selected,
        Some(_) => theme.muted,
        None => theme.strong,
    };
    let summary = if with_summary { pane.summary(&app.look) } else { Vec::new() };
    let gap = (cells(&summary) > 0).then(|| Span::raw("  "));
    let rest = gap.into_iter().chain(summary).map(|span| (span, None));
    [(Span::styled(name, style), Some(Target::Tab(which)))].into_iter().chain(rest).collect()
}

fn draw_pane(
    app: &mut App,
    buffer: &mut Buffer,
    which: usize,
    area: Rect,
    [title, corner]: [Vec<Label>; 2],
    may_shrink: bool,
) -> Option<Position> {
    let (look, has_keys) = (app.look, app.showing(which).has_keys);
    let spans: Vec<_> = title.iter().map(|(span, _)| span.clone()).collect();
    let border = if has_keys { look.theme.accent } else { look.theme.border };
    let inner = frame(buffer, area, border, &spans, &[]);
    app.mouse.targets.push((area, Target::Frame(which)));
    if inner.is_empty() {
        return None;
    }
    app.mouse.targets.push((inner, Target::Body(which)));
    add_targets(app, Rect { y: area.y, height: 1, ..inner }, &title);
    draw_corner(app, buffer, area, width(&title), &corner);
    let caret =
        app.tell_pane(which, |pane, showing, _| match pane.vacancy().filter(|_| may_shrink) {
            Some(how) => {
                paint(
                    buffer,
                    inner,
                    &[fit(&[Span::styled(how, look.theme.muted)], inner.width.into())],
                );
                None
            }
            None => pane.draw(buffer, inner, showing, &look),
        });
    caret.filter(|caret| has_keys && inner.contains(*caret))
}

/// At the right end of the top row of `area`, if it fits beside what is `taken`.
fn draw_corner(app: &mut App, buffer: &mut Buffer, area: Rect, taken: usize, labels: &[Label]) {
    if width(labels) + taken + 4 <= area.width.into() {
        let width = width(labels) as u16;
        let corner = Rect::new(area.right() - 1 - width, area.y, width, 1);
        Clear.render(corner, buffer);
        paint(buffer, corner, &[labels.iter().map(|(span, _)| span.clone()).collect()]);
        add_targets(app, corner, labels);
    }
}

fn add_targets(app: &mut App, row: Rect, labels: &[Label]) {
    let mut x = row.x;
    for (span, target) in labels {
        let width = span.width().min(row.width.into()) as u16;
        app.mouse.targets.extend(target.map(|it| (Rect { x, width, ..row }.intersection(row), it)));
        x = (x + width).min(row.right());
    }
}
