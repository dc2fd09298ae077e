//! Focus, zoom, sizes, scrolling and selection, by keyboard and by mouse.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseEventKind};

use super::panes::samples::{goal_at_work, mail, troop};
use super::{Bench, lacks, script, shows};
use crate::frontend::tui::app::Effect;

fn wide() -> Bench {
    let mut bench = Bench::new();
    bench.resize(120, 36).hear(script::work()).draw();
    bench
}

fn alt(code: KeyCode, more: KeyModifiers) -> KeyEvent {
    KeyEvent::new(code, KeyModifiers::ALT | more)
}

#[test]
fn keys_resize_zoom_and_hide_a_pane() {
    let mut bench = wide();
    let (column, row) = (bench.find("╭ Trace").0, bench.find("╭ Mail").1);
    bench.press(alt(KeyCode::Char('3'), KeyModifiers::NONE)).draw();
    bench
        .press(alt(KeyCode::Left, KeyModifiers::SHIFT))
        .press(alt(KeyCode::Up, KeyModifiers::SHIFT));
    assert_eq!(bench.find("╭ Mail"), (column - 4, row - 2));
    lacks(bench.press(KeyCode::F(2)), "I will look at the totals.");
    bench.press(KeyCode::F(2)).keys("/layout\n").press(KeyCode::Down).keys(" ");
    lacks(&mut bench, "╭ Trace");
    assert_eq!(bench.keys("r").press(KeyCode::Esc).find("╭ Mail"), (column, row));
}

#[test]
fn the_mouse_resizes_zooms_and_hides_a_pane() {
    let mut bench = wide();
    let (x, y) = bench.find("╭ Mail");
    assert_eq!(bench.drag((x, 10), (x - 10, 10)).find("╭ Mail"), (x - 10, y));
    assert_eq!(bench.drag((110, y), (110, y - 5)).find("╭ Mail"), (x - 10, y - 5));
    lacks(bench.click_on("Trace").click_on("×"), "╭ Trace");
    shows(bench.click_on("Trace"), &["╭ Trace"]);
    shows(bench.wait(1000).click_on("Mail").click_on("Mail"), &["Trace  3 calls", "Whole network"]);
}

#[test]
fn the_wheel_scrolls_what_is_under_the_pointer() {
    let mut bench = wide();
    let turn = |bench: &mut Bench, x| bench.draw().mouse(MouseEventKind::ScrollUp, x, 6).screen();
    assert!(!turn(bench.resize(120, 20), 100).contains("↓ "));
    assert!(turn(&mut bench, 10).contains("↓ more"));
}

#[test]
fn a_selection_is_copied_without_borders_margins_or_wrapping() {
    let long = "word ".repeat(30) + "last";
    let answer = format!("First {long}\n\n```sh\nif true; then\n  ls\nfi\n```");
    let mut bench = Bench::new();
    bench.resize(120, 36).hear(script::start("go")).hear([script::reply("", &answer)]);
    let (from, (_, y)) = (bench.find("First"), bench.find("│ fi"));
    let copied = Effect::Copy(format!("First {long}\n\nif true; then\n  ls\nfi"));
    assert!(bench.drag(from, (110, y)).effects.contains(&copied), "{:?}", bench.effects);
}

#[test]
fn tabs_tell_of_the_panes_behind_them() {
    let mut bench = Bench::new();
    bench.hear(goal_at_work()).hear([troop(), mail()]);
    shows(&mut bench, &["Goal ● │ Trace │ Mail ●1 │ Agents 3"]);
}

#[test]
fn help_starts_with_the_keys_of_the_focused_pane() {
    let mut bench = Bench::new();
    shows(bench.keys("/mail\n").press(KeyCode::F(1)), &["reply to all"]);
    lacks(Bench::new().press(KeyCode::F(1)), "reply to all");
}

#[test]
fn search_finds_folded_text_and_unfolds_it() {
    let mut bench = wide();
    lacks(&mut bench, "case_2");
    shows(bench.ctrl('f').keys("CASE_2"), &["1 of 1", "test case_2 ... ok"]);
    shows(bench.keys("x"), &["no match"]);
}
