//! Plans, their approval, and the user's changes while a goal runs.

use troop::protocol::{Answer, GoalOutcome, ItemStatus, LimitChoices};

use super::*;
use crate::kit::assert_has;
use crate::kit::server::Gate;

fn plan_question(live: &mut Live) -> (u64, String) {
    until(live, |event| match event {
        EventKind::Approval { id, question, .. } if question.reason.contains("high risk") => {
            Some((*id, question.action.clone()))
        }
        _ => None,
    })
}

#[test]
fn a_high_risk_plan_changes_nothing_until_it_is_approved() {
    let rig = project();
    let risky =
        plan(&["Rewrite it all"], "high").and_call("shell", json!({"command": "touch early"}));
    rig.model.say([
        risky,
        plan(&["Rewrite it all"], "low"),
        done(),
        put("calc.sh", FIXED),
        finish_item(1),
        done(),
    ]);
    let mut live = start_live(&rig, CHECK);
    for _ in ["as high", "and then as low"] {
        let (id, action) = plan_question(&mut live);
        assert_eq!(action, "[>] 1. Rewrite it all");
        live.send(Command::Answer { id, answer: Answer::No { reason: "too much".into() } });
    }
    assert_eq!(report(&mut live).outcome, GoalOutcome::Blocked);
    assert!(!rig.exists("early"));

    live.send(Command::Goal(GoalCommand::ResumeGoal));
    let (id, _) = plan_question(&mut live);
    live.send(Command::Answer { id, answer: Answer::Once });
    assert_eq!(report(&mut live).outcome, GoalOutcome::Verified);
    assert_has(&last_request(&rig), "which the user approved");
}

#[test]
fn the_user_changes_the_items_and_steers_while_it_runs() {
    let (rig, gate) = (project(), Gate::default());
    let work = put("calc.sh", FIXED).and_wait(&gate);
    rig.model.say([
        plan(&["Mend add", "Mend mul"], "low"),
        work,
        finish_item(1),
        done(),
        finish_item(3),
        done(),
    ]);
    let mut live = start_live(&rig, CHECK);
    until(&mut live, |event| matches!(event, EventKind::StepStart { step: 2 }).then_some(()));
    let changes = [
        GoalCommand::AddItem { text: "Say hello".into() },
        GoalCommand::EditItem { id: 3, text: "Say goodbye".into() },
        GoalCommand::MoveItem { id: 3, to: 0 },
        GoalCommand::MarkItem { id: 2, status: ItemStatus::Skipped },
    ];
    changes.into_iter().for_each(|change| live.send(Command::Goal(change)));
    live.send(Command::prompt("Keep it short"));
    live.wait_for(|event| matches!(event, EventKind::Queued { .. }));
    gate.open();
    let report = report(&mut live);
    assert_eq!((report.outcome, report.spend.rounds), (GoalOutcome::Verified, 2));
    let request = last_request(&rig);
    for part in [
        "[ ] 3. Say goodbye\n[>] 1. Mend add\n[-] 2. Mend mul",
        "Keep it short",
        "mark each done:\n[>] 3.",
    ] {
        assert_has(&request, part);
    }

    live.send(Command::Goal(GoalCommand::DiffGoal));
    let diffs = live.until(|event| match event {
        EventKind::Goal(GoalEvent::GoalDiff { diffs, .. }) => Some(diffs.clone()),
        _ => None,
    });
    assert_has(&diffs[0].hunks, "+mul() { echo $(($1 * $2)); }");
}

#[test]
fn a_list_outside_a_goal_lasts_with_the_session() {
    let rig = Rig::new();
    rig.model.say([plan(&["One", "Two"], "high"), finish_item(7), finish_item(1), done(), done()]);
    rig.run(&["-p", "Keep a list"]).ok();
    assert_has(&rig.model.tool_results()[1], "there is no item 7");
    rig.run(&["--continue", "-p", "Go on"]).ok();
    assert_has(&last_request(&rig), "Your plan:\n[x] 1. One\n[>] 2. Two");
}

#[test]
fn what_follows_the_slash_command_is_read_as_people_type_it() {
    let start = |text: &str, checks: &[&str], rounds| {
        let checks = checks.iter().map(|check| (*check).into()).collect();
        Ok(GoalCommand::StartGoal {
            text: text.into(),
            checks,
            limits: LimitChoices { rounds, ..LimitChoices::default() },
        })
    };
    let cases = [
        (" Resume\r\n", Ok(GoalCommand::ResumeGoal)),
        ("stop the leak", start("stop the leak", &[], None)),
        (
            "don't crash --check cargo test -- --quiet",
            start("don't crash", &["cargo test -- --quiet"], None),
        ),
        (
            "x --check 'cargo fmt --check' --check=make --max-rounds 3",
            start("x", &["cargo fmt --check", "make"], Some(3)),
        ),
        (
            "\"add a --check flag\" --check \"./my test\" -q",
            start("add a --check flag", &["\"./my test\" -q"], None),
        ),
    ];
    for (line, expected) in cases {
        assert_eq!(line.parse::<GoalCommand>(), expected, "{line}");
    }
    for line in ["", "--check make", "x --check", "x --check black --check .", "x --max-rounds 0"] {
        assert!(line.parse::<GoalCommand>().is_err(), "{line}");
    }
}
