//! Active, idle, stuck, asleep and suspended.

use serde_json::json;

use super::{
    agent, cast, letters, mail, network, process_id, requests_of, spawn, spawn_call, wait_for_state,
};
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

fn act(rig: &Rig, verb: &str, name: &str) -> String {
    rig.run(&["agent", verb, name]).ok().stderr
}

#[test]
fn a_stuck_avatar_tries_three_times_and_sleeps_until_mail() {
    let rig = Rig::new();
    rig.configure("[agents]\nretry_seconds = [0, 0, 0]");
    let mut replies = vec![Say::error(400, "out of memory"); 4];
    replies.push(Say::text("Counted."));
    cast(&rig, [("scout", replies)]);
    spawn(&rig, "scout", &[]).ok();
    assert_has(&letters(&rig, "lead", 1)[0], "out of memory");
    wait_for_state(&rig, "scout", "asleep");
    assert_eq!(requests_of(&rig, "scout").len(), 4);
    mail(&rig, "scout", "The server is back. Try again.");
    assert_eq!(letters(&rig, "human", 1), ["Counted."]);
}

#[test]
fn a_stuck_avatar_says_why_and_can_be_called_off() {
    let rig = Rig::new();
    rig.configure("[agents]\nretry_seconds = [3600]");
    cast(&rig, [("scout", vec![Say::error(400, "out of memory")])]);
    spawn(&rig, "scout", &[]).ok();
    wait_for_state(&rig, "scout", "stuck");
    assert_has(&rig.run(&["agent", "list"]).ok().stdout, "out of memory");
    act(&rig, "interrupt", "scout");
    wait_for_state(&rig, "scout", "idle");
}

#[test]
fn sleep_ends_the_turn_and_wake_starts_one() {
    let rig = Rig::new();
    let sleep = Say::call("system", json!({"action": "sleep"}));
    cast(&rig, [("scout", vec![Say::shell("sleep 600"), sleep])]);
    spawn(&rig, "scout", &[]).ok();
    wait_until("its tool shows", || agent(&rig, "scout")["tool"] == "shell sleep 600");
    act(&rig, "sleep", "scout");
    wait_for_state(&rig, "scout", "asleep");
    act(&rig, "wake", "scout");
    wait_until("it has put itself to sleep", || agent(&rig, "scout")["reason"] == "it chose to");
    assert_eq!(requests_of(&rig, "scout").len(), 2);
}

#[test]
fn suspend_reaches_descendants_and_mail_waits_for_revival() {
    let rig = Rig::new();
    let scout = vec![spawn_call("child"), Say::text("Delegated."), Say::text("Back again.")];
    cast(&rig, [("scout", scout), ("child", vec![Say::shell("sleep 600")])]);
    spawn(&rig, "scout", &[]).ok();
    letters(&rig, "lead", 1);
    wait_for_state(&rig, "child", "active");
    assert_eq!(act(&rig, "suspend", "scout"), "Suspended scout, child\n");
    assert_has(&rig.run(&["agent", "wake", "scout"]).exits(1).stderr, "troop agent revive scout");
    mail(&rig, "scout", "Are you there?");
    act(&rig, "revive", "scout");
    assert_eq!(letters(&rig, "human", 1), ["Back again."]);
    assert_has(&requests_of(&rig, "scout")[2], "Delegated.");
    assert_eq!(agent(&rig, "child")["state"], "suspended");
    assert_has(&rig.run(&["agent", "run", "scout"]).exits(1).stderr, "another troop");
}

#[test]
fn a_killed_avatar_is_suspended_and_goes_on_when_run_again() {
    let rig = Rig::new();
    cast(
        &rig,
        [(
            "scout",
            vec![Say::shell("echo once >> log"), Say::nothing().and_stall(), Say::text("Done.")],
        )],
    );
    spawn(&rig, "scout", &[]).ok();
    wait_until("it waits for the model", || requests_of(&rig, "scout").len() == 2);
    rig.program("sh", &["-c", "kill -9 \"$0\"", &process_id(&rig, "lead")]).status().unwrap();
    wait_for_state(&rig, "scout", "suspended");
    // As the dying process may, this has the session's lease for a moment longer.
    let lease = rig.troop_home.join("data/leases").read_dir().unwrap().next().unwrap().unwrap();
    let lease = std::fs::File::open(lease.path()).unwrap();
    lease.lock().unwrap();
    let foreground = rig.spawn(&["agent", "run", "scout"]);
    std::thread::sleep(std::time::Duration::from_millis(200));
    drop(lease);
    assert_eq!(letters(&rig, "lead", 1), ["Done."]);
    assert_eq!(rig.read("log"), "once\n");
    act(&rig, "destroy", "scout");
    crate::kit::Run::of(foreground).ok();
    assert!(!network(&rig).join("scout").exists());
}

#[test]
fn signal_files_clear_and_refresh_it() {
    let rig = Rig::new();
    cast(&rig, [("scout", vec![Say::text("a"), Say::text("The handover."), Say::text("b")])]);
    spawn(&rig, "scout", &[]).ok();
    letters(&rig, "lead", 1);
    let dir = network(&rig).join("scout");
    rig.write(dir.join(".clear"), "human");
    wait_until("it has molted", || rig.read(dir.join("logs/events.jsonl")).contains("psyche_molt"));
    rig.configure("context = 5000");
    rig.write(dir.join(".refresh"), "");
    rig.write(dir.join(".prompt"), "Go on");
    letters(&rig, "lead", 2);
    let last = requests_of(&rig, "scout").pop().unwrap();
    assert_has(&last, "The handover.");
    assert_has(&last, "\"num_ctx\":5000");
}

#[test]
fn unread_mail_outlasts_a_molt() {
    let rig = Rig::new();
    mail(&rig, "lead", &"A letter too long to show whole. ".repeat(200));
    rig.model.say([Say::call("molt", json!({"handover": "Half done"})), Say::text("Done.")]);
    rig.run(&["-p", "work"]).ok();
    let messages = rig.model.last_messages();
    assert_has(&messages[0].1.to_lowercase(), "unread");
    assert_has(&messages[1].1, "Half done");
}

#[test]
fn a_letter_that_an_interrupted_turn_never_came_to_waits_for_the_next() {
    let rig = Rig::new();
    cast(&rig, [("scout", vec![Say::shell("sleep 600"), Say::text("Both done.")])]);
    spawn(&rig, "scout", &[]).ok();
    wait_until("its tool shows", || agent(&rig, "scout")["tool"] == "shell sleep 600");
    mail(&rig, "scout", "Count the lines too.");
    act(&rig, "interrupt", "scout");
    wait_for_state(&rig, "scout", "idle");
    let session = agent(&rig, "scout")["session"].as_str().unwrap().to_owned();
    assert_lacks(&rig.run(&["session", "show", &session]).ok().stdout, "Count the lines");
    act(&rig, "wake", "scout");
    assert_eq!(letters(&rig, "human", 1), ["Both done."]);
    assert_eq!(requests_of(&rig, "scout")[1].matches("Count the lines too.").count(), 1);
}

#[test]
fn a_report_is_owed_until_it_is_given_and_outlives_its_parent() {
    let rig = Rig::new();
    let child = vec![Say::call("system", json!({"action": "sleep"})), Say::text("Counted.")];
    cast(&rig, [("scout", vec![spawn_call("child"), Say::text("Delegated.")]), ("child", child)]);
    spawn(&rig, "scout", &[]).ok();
    letters(&rig, "lead", 1);
    wait_for_state(&rig, "child", "asleep");
    act(&rig, "destroy", "scout");
    act(&rig, "revive", "child");
    act(&rig, "wake", "child");
    assert!(letters(&rig, "lead", 2).contains(&"Counted.".into()));
}

#[test]
fn a_lead_that_runs_by_itself_tries_again() {
    let rig = Rig::new();
    rig.configure("[agents]\nretry_seconds = [0]");
    cast(
        &rig,
        [(
            "lead",
            vec![Say::error(400, "out of memory"), Say::shell("touch done"), Say::text("a")],
        )],
    );
    mail(&rig, "lead", "Do it.");
    let lead = rig.spawn(&["agent", "run", "lead"]);
    wait_until("it has tried again", || rig.exists("done"));
    act(&rig, "suspend", "lead");
    crate::kit::Run::of(lead).ok();
}

#[test]
fn a_suspended_turn_does_not_count_as_called_off() {
    let rig = Rig::new();
    cast(&rig, [("scout", vec![Say::nothing().and_stall(), Say::text("Counted.")])]);
    spawn(&rig, "scout", &[]).ok();
    wait_until("it waits for the model", || requests_of(&rig, "scout").len() == 1);
    act(&rig, "suspend", "scout");
    let session = agent(&rig, "scout")["session"].as_str().unwrap().to_owned();
    assert_has(
        &rig.run(&["session", "show", &session, "--json"]).ok().stdout,
        "troop stopped during",
    );
    act(&rig, "revive", "scout");
    assert_eq!(letters(&rig, "lead", 1), ["Counted."]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a kernel sandbox"]
fn an_idle_avatar_is_one_process_and_keeps_its_temporary_files() {
    let rig = Rig::new();
    let first = [Say::shell("echo kept > $TMPDIR/a"), Say::shell("true"), Say::text("a")];
    cast(&rig, [("scout", [&first[..], &[Say::shell("cp $TMPDIR/a ."), Say::text("b")]].concat())]);
    spawn(&rig, "scout", &[]).ok();
    letters(&rig, "lead", 1);
    let children = format!("/proc/{0}/task/{0}/children", process_id(&rig, "lead"));
    let is_gone = |id: &str| {
        std::fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default().is_empty()
    };
    wait_until("its helper has gone", || rig.read(&children).split_whitespace().all(is_gone));
    mail(&rig, "scout", "Copy it.");
    letters(&rig, "human", 1);
    assert_eq!(rig.read("a"), "kept\n");
}
