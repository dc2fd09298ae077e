//! The loop guard, and replies with nothing in them.

use serde_json::json;

use crate::kit::{Rig, Say, assert_has, assert_lacks};

fn look(pattern: &str) -> Say {
    Say::call("glob", json!({"pattern": pattern}))
}

fn warnings(rig: &Rig) -> usize {
    rig.model
        .last_messages()
        .iter()
        .filter(|(_, text)| text.contains("<note from=\"troop\">"))
        .count()
}

#[test]
fn a_repeated_call_or_cycle_is_warned_once_and_then_stopped() {
    for (cycle, requests) in [(vec!["a"], 4), (vec!["a", "b"], 8), (vec!["a", "b", "c"], 12)] {
        let rig = Rig::new();
        rig.model.say(cycle.iter().cycle().take(40).map(|pattern| look(pattern)));
        assert_has(&rig.run(&["-p", "go"]).exits(3).stderr, "kept repeating the same calls");
        assert_eq!((rig.model.chats().len(), warnings(&rig)), (requests, 1), "{cycle:?}");
    }
}

#[test]
fn a_model_that_heeds_the_warning_finishes() {
    let rig = Rig::new();
    rig.model.say([look("a"), look("a"), look("a"), Say::text("Nothing there.")]);
    rig.run(&["-p", "go"]).ok();
    assert_eq!(warnings(&rig), 1);
}

#[test]
fn the_same_check_after_each_new_edit_is_left_alone() {
    let rig = Rig::new();
    let rounds = (0..8).flat_map(|n| {
        [Say::call("write", json!({"path": "a", "content": n.to_string()})), look("a")]
    });
    rig.model.say(rounds.chain([Say::text("done")]));
    rig.run(&["-p", "go"]).ok();
    assert_eq!(warnings(&rig), 0);
}

#[test]
fn a_run_of_failures_is_warned_and_then_stopped() {
    let rig = Rig::new();
    rig.model.say((0..40).map(|n| Say::call("read", json!({"path": format!("missing{n}")}))));
    assert_has(&rig.run(&["-p", "go"]).exits(3).stderr, "kept failing");
    assert_eq!((rig.model.chats().len(), warnings(&rig)), (10, 1));
}

#[test]
fn a_flood_of_calls_is_cut_and_a_second_one_stopped() {
    let rig = Rig::new();
    let flood = |from: usize| {
        (from..from + 40).fold(Say::nothing(), |say, n| {
            say.and_call("write", json!({"path": format!("f{n}"), "content": "x"}))
        })
    };
    rig.model.say([flood(0), flood(100)]);
    assert_has(&rig.run(&["-p", "go"]).exits(3).stderr, "too many calls");
    assert!(rig.exists("f31") && !rig.exists("f32"));
    assert_has(&rig.model.tool_results()[39], "at most 32 calls");
}

#[test]
fn endless_repetition_in_a_reply_is_cut_off() {
    let rig = Rig::new();
    rig.model.script(|_| {
        (0..300).fold(Say::nothing(), |say, _| say.and_text("Let me try that again. ")).and_stall()
    });
    assert_has(&rig.run(&["-p", "go"]).exits(3).stderr, "one phrase without end");
    assert_eq!(rig.model.chats().len(), 2);
    assert_lacks(&rig.model.chats()[1].text(), "try that again");
}

#[test]
fn a_long_regular_reply_is_not_taken_for_repetition() {
    let rig = Rig::new();
    rig.model
        .say([(0..2000)
            .fold(Say::nothing(), |say, n| say.and_text(&format!("| row {n} | 0 | 0 |\n")))]);
    assert_has(&rig.run(&["-p", "go"]).ok().stdout, "row 1999");
}

#[test]
fn an_empty_reply_is_nudged_twice_and_never_counts_as_done() {
    let rig = Rig::new();
    rig.model.script(|_| Say::nothing().and_thinking("I wonder.").and_text("\n"));
    assert_has(&rig.run(&["-p", "go"]).exits(1).stderr, "empty replies");
    assert_eq!(rig.model.chats().len(), 3);
    rig.model.assert_each_request_extends_the_last();

    rig.model.say([Say::nothing(), Say::text("Here.")]);
    assert_eq!(rig.run(&["-p", "go"]).ok().stdout, "Here.\n");
}
