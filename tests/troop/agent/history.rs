//! Resuming, crashes and many processes on one database.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::kit::model::SMALL_MODEL;
use crate::kit::{Rig, Run, Say, assert_has, wait_until};

#[test]
fn every_request_extends_the_last_also_after_a_restart() {
    let rig = Rig::new();
    rig.write("a.txt", "caf\u{e9} \"quoted\" \u{1}\n");
    let odd = json!({"zeta": 0.1, "path": "a.txt", "alpha": [1e21, -0.0]});
    rig.model.say([
        Say::nothing()
            .and_thinking("Think.")
            .and_text("Look.")
            .and_call("read", json!({"path": "a.txt"})),
        Say::call("read", odd),
        Say::text("One."),
        Say::text("Two."),
        Say::text("Three."),
    ]);
    let id = rig.run(&["-p", "first", "--output", "json"]).ok().json()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    rig.run(&["-p", "second", "--continue"]).ok();
    rig.run(&["-p", "third", "--resume", &id[..5].to_uppercase()]).ok();
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn a_session_keeps_its_model_and_a_new_one_takes_the_last_used() {
    let rig = Rig::new().with_env("TROOP_MODEL", "");
    rig.model.script(|_| Say::text("ok"));
    let model_of = |args: &[&str]| {
        rig.run(args).ok();
        rig.model.chats().pop().unwrap().json()["model"].as_str().unwrap().to_owned()
    };
    assert_eq!(model_of(&["-p", "x", "--model", SMALL_MODEL]), SMALL_MODEL);
    assert_eq!(model_of(&["-p", "x"]), SMALL_MODEL);
    rig.configure("model = \"seeing\"");
    assert_eq!(model_of(&["-p", "x", "--continue"]), SMALL_MODEL);
    assert_eq!(model_of(&["-p", "x"]), "seeing");
}

#[cfg(unix)]
#[test]
fn a_call_that_a_crash_cut_off_is_marked_and_not_run_again() {
    let rig = Rig::new();
    rig.model.say([Say::shell("echo once >> ran; sleep 600"), Say::text("Resumed.")]);
    let mut child = rig.spawn(&["-p", "go", "--yes"]);
    wait_until("the command runs", || rig.exists("ran") && !rig.read("ran").is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(rig.run(&["-p", "--continue"]).ok().stdout, "Resumed.\n");
    assert_has(&rig.model.tool_results()[0], "Interrupted");
    assert_eq!(rig.read("ran"), "once\n");
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn a_kill_after_any_event_loses_no_finished_step() {
    const STEPS: usize = 4;
    let steps_in =
        |request: &crate::kit::Request| request.text().matches("\"tool_call_id\"").count();
    // Event 7 is the first that is sent with the prompt on disk.
    for kill_after in 7..7 + 6 * STEPS {
        let rig = Rig::new();
        rig.model.script(move |request| match steps_in(request) {
            STEPS.. => Say::text("All done."),
            n => Say::call("write", json!({"path": format!("f{n}"), "content": "x"})),
        });
        let mut child = rig.spawn(&["-p", "go", "--output", "stream-json"]);
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut seen: Vec<_> = lines.by_ref().take(kill_after).collect();
        child.kill().unwrap();
        child.wait().unwrap();
        seen.extend(lines);
        let finished = seen.iter().filter(|line| line.starts_with(r#"{"type":"step_end""#)).count();

        assert_eq!(rig.run(&["-p", "carry on", "--continue"]).ok().stdout, "All done.\n");
        let results = rig.model.tool_results();
        assert_eq!(results.len(), STEPS, "killed after event {kill_after}");
        for (n, result) in results.iter().enumerate().take(finished) {
            assert_has(result, &format!("Created f{n}"));
        }
        rig.model.assert_each_request_extends_the_last();
    }
}

#[test]
fn twenty_runs_share_one_new_database() {
    let rig = Rig::new();
    rig.model.script(|request| match request.text().matches("\"tool_call_id\"").count() {
        3.. => Say::text("ok"),
        n => Say::call("glob", json!({"pattern": format!("*.{n}")})),
    });
    let children: Vec<_> = (0..20).map(|n| rig.spawn(&["-p", &format!("run {n}")])).collect();
    for child in children {
        let run = Run::of(child).ok();
        assert!(run.stderr.lines().all(|line| line.starts_with("> glob")), "{}", run.stderr);
    }
    let sessions = rig.run(&["session", "list", "--json"]).json();
    assert_eq!(sessions.as_array().unwrap().len(), 20);
    for session in sessions.as_array().unwrap() {
        let shown: Value =
            rig.run(&["session", "show", session["id"].as_str().unwrap(), "--json"]).json();
        assert_eq!(shown["steps"], 4);
    }
}

#[test]
fn a_session_in_use_cannot_be_resumed_or_deleted() {
    let rig = Rig::new();
    rig.model.say([Say::nothing().and_stall()]);
    let mut child = rig.spawn(&["-p", "go"]);
    wait_until("the request is sent", || rig.model.chats().len() == 1);
    let id = rig.run(&["session", "list", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    for args in [&["-p", "x", "--continue"][..], &["session", "delete", &id]] {
        assert_has(&rig.run(args).exits(1).stderr, "open in another troop");
    }
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn resuming_what_is_not_there_says_what_to_do() {
    let rig = Rig::new();
    assert_has(&rig.run(&["-p", "x", "--continue"]).exits(1).stderr, "Leave out --continue");
    assert_has(&rig.run(&["-p", "x", "--resume", "nope"]).exits(1).stderr, "troop session list");

    rig.model.say([Say::text("ok")]);
    let id = rig.run(&["-p", "x", "--output", "json"]).ok().json()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_has(&rig.run(&["-p", "--continue"]).exits(1).stderr, "no unfinished turn");
    rig.write("other/.keep", "");
    assert_has(
        &rig.run(&["-p", "x", "-C", "other", "--resume", &id]).exits(1).stderr,
        "Resume it there",
    );
}

#[test]
fn the_lead_has_a_directory_outside_the_workspace() {
    let rig = Rig::new();
    rig.model.say([Say::text("ok")]);
    rig.run(&["-p", "x"]).ok();
    let folder =
        rig.troop_home.join("data/workspaces").read_dir().unwrap().next().unwrap().unwrap();
    assert!(folder.path().join("network/lead").is_dir());
    assert_eq!(rig.workspace.read_dir().unwrap().count(), 0);
}
