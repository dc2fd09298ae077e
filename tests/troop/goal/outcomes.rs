//! Each outcome, and the way to it.

use serde_json::json;

use super::*;
use crate::kit::model::SMALL_MODEL;
use crate::kit::{assert_has, assert_lacks};

#[test]
fn the_third_try_is_verified_and_one_undo_takes_back_all_three() {
    let rig = project();
    let tries = [put("notes.txt", "hm\n"), put("calc.sh", HALF_FIXED), put("calc.sh", FIXED)];
    rig.model.say(tries.into_iter().flat_map(|change| [change, done()]));
    let report = ended(run(&rig, &[]), "verified");
    let failing = report["runs"].as_array().unwrap().iter().map(|run| &run["tests"]["failed"]);
    assert_eq!(failing.collect::<Vec<_>>(), [2, 2, 1, 0]);
    assert_eq!((&report["spend"]["rounds"], &report["spend"]["tokens"]), (&json!(3), &json!(606)));
    assert_eq!(report["items"], json!([{"id": 1, "text": "Fix add and mul", "status": "done"}]));
    assert_has(&last_request(&rig), "fails:\nFAIL tests/mul.sh\n1 passed, 1 failed");
    rig.model.assert_each_request_extends_the_last();

    let shown = rig.run(&["goal", "show"]).ok().stdout;
    for part in
        ["Goal verified", "changed calc.sh", "created notes.txt", "round 3: passing", "606 tokens"]
    {
        assert_has(&shown, part);
    }
    assert_has(&rig.run(&["goal", "list"]).ok().stdout, "verified  3/20");
    assert_has(&rig.run(&["goal", "resume"]).exits(1).stderr, "nothing to resume");
    assert_has(&rig.run(&["undo"]).ok().stdout, "Undo of \"goal: Fix add and mul\": 2 paths");
    assert!(rig.read("calc.sh") == BROKEN && !rig.exists("notes.txt"));
    rig.run(&["redo"]).ok();
    assert_eq!(rig.read("calc.sh"), FIXED);

    rig.model.say([done()]);
    rig.run(&["--continue", "-p", "What now?"]).ok();
    assert_has(&last_request(&rig), "ended as verified. It changed calc.sh, notes.txt.");
}

#[test]
fn a_model_that_lies_or_stalls_is_blocked_after_three_rounds() {
    for words in ["Done. All tests pass.", "Continuing."] {
        let rig = project();
        rig.model.script(move |_| Say::text(words));
        let run = run(&rig, &[]);
        assert_has(&run.stderr, "blocked. `sh check.sh` still fails");
        assert_eq!(ended(run, "blocked")["report"]["files"], json!([]));
        assert_eq!(rig.model.chats().len(), 3);
    }
}

#[test]
fn a_model_that_loops_is_blocked() {
    let rig = project();
    rig.model.script(|_| Say::call("read", json!({"path": "calc.sh"})));
    assert_eq!(ended(run(&rig, &[]), "blocked")["spend"]["rounds"], 3);
}

#[test]
fn stalled_repairs_go_back_to_the_best_round_with_a_fresh_context() {
    let rig = project();
    let worse =
        ["a", "b", "c"].map(|name| Say::shell(&format!("echo {name} | tee junk > calc.sh")));
    let rounds = [put("calc.sh", HALF_FIXED)].into_iter().chain(worse);
    let last = [Say::shell("cp calc.sh found"), put("calc.sh", FIXED), done()];
    rig.model.say(rounds.flat_map(|change| [change, Say::text("Old words.")]).chain(last));
    assert_eq!(ended(run(&rig, &[]), "verified")["retreated_to"], 1);
    assert!(rig.read("found") == HALF_FIXED && !rig.exists("junk"));
    let request = last_request(&rig);
    assert_lacks(&request, "Old words.");
    for part in
        ["An earlier attempt got this far", "Your goal: Fix add and mul", "1 passed, 1 failed"]
    {
        assert_has(&request, part);
    }
    rig.run(&["undo"]).ok();
    assert!(rig.read("calc.sh") == BROKEN && !rig.exists("found"));
}

#[test]
fn each_budget_ends_the_goal_and_a_resume_grants_it_again() {
    for (flags, limit) in
        [(["--max-rounds", "1"], "1 round"), (["--max-tokens", "200"], "200 tokens")]
    {
        let rig = project();
        rig.model.say([put("calc.sh", HALF_FIXED), done(), put("calc.sh", FIXED), done()]);
        let report = ended(run(&rig, &flags), "budget spent");
        assert_has(report["report"]["reason"].as_str().unwrap(), limit);
        assert_eq!(rig.model.chats().len(), 2);
        let report = ended(rig.run(&["goal", "resume", "--json", "--yes"]), "verified");
        assert_eq!(
            (&report["spend"]["rounds"], &report["spend"]["tokens"]),
            (&json!(2), &json!(404))
        );
    }
}

#[test]
fn time_runs_out_in_a_request_and_in_a_check() {
    let rig = project();
    rig.model.say([Say::nothing().and_stall()]);
    ended(run(&rig, &["--timeout", "1s"]), "budget spent");
    let slow = ["goal", "run", "wait", "--check", "sleep 600", "--timeout", "1", "--json", "--yes"];
    assert_eq!(ended(rig.run(&slow), "budget spent")["runs"], json!([]));
}

#[test]
fn with_no_check_the_outcome_is_unverified() {
    let rig = Rig::new();
    rig.model.say([put("a.txt", "a\n"), done()]);
    let run = rig.run(&["goal", "run", "Write a.txt", "--json", "--yes"]);
    assert_has(&run.stderr, "cannot be verified");
    assert_eq!(
        ended(run, "unverified")["report"]["files"],
        json!([{"path": "a.txt", "kind": "created"}])
    );
}

#[test]
fn a_failing_server_blocks_the_goal_even_if_the_check_always_passed() {
    let rig = project();
    rig.write("calc.sh", FIXED);
    rig.model.say([Say::error(400, "no such luck")]);
    assert_has(
        ended(run(&rig, &[]), "blocked")["report"]["reason"].as_str().unwrap(),
        "no such luck",
    );
}

#[test]
fn a_check_that_a_rule_denies_blocks_the_goal_before_any_request() {
    let rig = project();
    rig.configure("[sandbox]\ndeny = ['sh']");
    assert_has(
        ended(run(&rig, &[]), "blocked")["report"]["reason"].as_str().unwrap(),
        "not allowed",
    );
    assert!(rig.model.chats().is_empty());
}

#[test]
fn no_request_is_sent_while_a_background_build_runs() {
    let rig = Rig::new();
    let build =
        json!({"command": "until [ -e go ]; do sleep 0.02; done; touch built", "background": true});
    rig.model.say([Say::call("shell", build), Say::text("Waiting for the build.")]);
    let mut live = start_live(&rig, "test -e built");
    until(&mut live, |event| {
        matches!(event, EventKind::Notice { text, .. } if text.contains("background job"))
            .then_some(())
    });
    rig.write("go", "");
    assert_eq!(report(&mut live).outcome, troop::protocol::GoalOutcome::Verified);
    assert_eq!(rig.model.chats().len(), 2);
}

#[test]
fn the_goal_and_its_items_come_back_after_a_molt() {
    let rig = project();
    let molt = Say::call("molt", json!({"handover": "Half way."}));
    rig.model.say([
        plan(&["Mend add", "Mend mul"], "low"),
        done(),
        molt,
        put("calc.sh", FIXED),
        finish_item(1),
        finish_item(2),
        done(),
    ]);
    ended(run(&rig, &[]), "verified");
    let request = last_request(&rig);
    assert_lacks(&request, "Before you change anything");
    for part in ["Your goal: Fix add and mul", "$ sh check.sh", "[>] 1. Mend add\n[ ] 2. Mend mul"]
    {
        assert_has(&request, part);
    }
}

#[test]
fn a_small_model_gets_one_plain_request_in_an_empty_context() {
    let rig = project().with_env("TROOP_MODEL", SMALL_MODEL);
    let mut replies =
        [put("calc.sh", HALF_FIXED), Say::text("Old words."), put("calc.sh", FIXED), done()]
            .into_iter();
    rig.model.script(move |_| replies.next().unwrap());
    let run = rig.run(&["goal", "run", "Fix calc.sh", "--check", CHECK, "--json", "--yes"]);
    assert_eq!(ended(run, "verified")["items"].as_array().unwrap().len(), 1);
    let asked = |request: usize| {
        let messages = rig.model.chats()[request].json()["messages"].clone();
        messages.as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
    };
    assert_eq!(asked(0), "Fix calc.sh");
    assert!(
        asked(2).ends_with("1 passed, 1 failed\n[exit status 1]\n\nFix calc.sh"),
        "{}",
        asked(2)
    );
    assert_lacks(&last_request(&rig), "Old words.");
}

#[test]
fn bad_input_is_explained() {
    let rig = project();
    assert_has(&rig.run(&["goal", "run", " "]).exits(1).stderr, "say what the goal is");
    rig.run(&["goal", "run", "x", "--max-rounds", "0"]).exits(2);
    assert_has(&rig.run(&["goal", "resume"]).exits(1).stderr, "has had no goal");
    assert_has(&rig.run(&["goal", "stop"]).exits(1).stderr, "no goal is running");
    assert_has(&rig.run(&["goal", "run", "x", "--model", "absent"]).exits(1).stderr, "absent");
    assert_eq!(rig.run(&["goal", "list", "--json"]).ok().json(), json!([]));
}
