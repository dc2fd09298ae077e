use crossterm::event::KeyCode;
use serde_json::json;

use super::samples::{flags, goal_at_work, goal_diff, goal_end, items, phase};
use super::{Bench, lacks, shows};
use crate::frontend::tui::tests::{check, script};
use crate::protocol::{Command, GoalCommand, ItemStatus};

fn zoomed() -> Bench {
    let mut bench = Bench::new();
    bench.hear(goal_at_work()).keys("/goal\n").draw().sent();
    bench
}

#[track_caller]
fn sends<const N: usize>(bench: &mut Bench, commands: [GoalCommand; N]) {
    assert_eq!(bench.draw().sent(), commands.map(Command::Goal));
}

#[test]
fn its_pages() {
    let mut bench = zoomed();
    check("goal", &mut bench);
    check("goal_context", bench.keys("ll"));
    let reason = "The checks pass, but a test was weakened. Review the flag.";
    bench.hear([
        flags("tests/total.rs: an assertion was changed"),
        goal_end("needs_review", reason),
    ]);
    check("goal_flags", bench.keys("l"));
    check("goal_diff", bench.keys("d").hear([goal_diff()]));
}

#[test]
fn items_are_added_edited_skipped_and_moved() {
    let mut bench = zoomed();
    sends(
        bench.keys("aSay /why").paste("\r\nso").keys("\n"),
        [GoalCommand::AddItem { text: "Say /whyso".into() }],
    );
    sends(
        bench.keys("e!\n"),
        [GoalCommand::EditItem { id: 2, text: "Round once, after tax!".into() }],
    );
    sends(bench.keys("anever").press(KeyCode::Esc).keys("a \n"), []);
    sends(bench.keys("js"), [GoalCommand::MarkItem { id: 3, status: ItemStatus::Skipped }]);
    bench.hear([items(["done", "active", "skipped"])]);
    sends(bench.keys("s"), [GoalCommand::MarkItem { id: 3, status: ItemStatus::Pending }]);
    sends(bench.keys("KKK"), [1, 0].map(|to| GoalCommand::MoveItem { id: 3, to }));
}

#[test]
fn an_edit_keeps_to_its_item_while_the_agent_moves_on() {
    let mut bench = zoomed();
    bench.keys("e").hear([items(["done", "done", "active"])]).draw();
    sends(
        bench.keys("!\n"),
        [GoalCommand::EditItem { id: 2, text: "Round once, after tax!".into() }],
    );
}

#[test]
fn the_diff_is_asked_for_only_while_it_shows_and_one_at_a_time() {
    let edited = || [script::result("edit", "ok", "Edited.", script::diffs())];
    let mut bench = zoomed();
    sends(bench.hear(edited()), []);
    sends(bench.keys("d"), [GoalCommand::DiffGoal]);
    sends(bench.hear(edited()), []);
    sends(bench.hear([goal_diff()]), [GoalCommand::DiffGoal]);
    sends(bench.hear([goal_diff()]), []);
    shows(&mut bench, &["sum += line.price"]);
    sends(bench.keys("h").hear(edited()), []);
}

#[test]
fn a_risky_plan_says_that_it_waits() {
    let mut bench = zoomed();
    bench.hear([script::event(json!({"type": "goal_risk", "risk": "high"})), phase("approval")]);
    shows(&mut bench, &["? needs approval", "high risk"]);
    bench.hear([script::event(json!({"type": "goal_approved"})), phase("working")]);
    shows(&mut bench, &["high risk, approved"]);
    lacks(&mut bench, "needs approval");
}

#[test]
fn a_stopped_goal_needs_no_timer_and_can_be_resumed() {
    let mut bench = zoomed();
    assert!(bench.app.next_tick().is_some());
    sends(bench.keys("S"), [GoalCommand::StopGoal]);
    shows(bench.hear([goal_end("stopped", "You stopped it.")]), &["■ stopped  You stopped it."]);
    assert_eq!(bench.app.next_tick(), None);
    sends(bench.keys("r"), [GoalCommand::ResumeGoal]);
}
