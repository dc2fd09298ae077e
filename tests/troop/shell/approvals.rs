//! Rules and approvals as the user meets them. The rules' fine points have tests beside them.

use serde_json::json;
use troop::protocol::{Answer, Command, Grant, Outcome, SandboxMode};

use super::shell;
use crate::kit::{Live, Rig, Run, Say, assert_has, assert_lacks};

fn run(rig: &Rig, command: &str, flags: &[&str]) -> Run {
    rig.tool("shell", &json!({"command": command}), flags)
}

fn unconfined(rig: &Rig) -> Live {
    Live::start(rig, |options| options.sandbox = Some(SandboxMode::Off))
}

#[test]
fn with_no_sandbox_only_plain_reading_runs_unasked() {
    let rig = Rig::new();
    rig.write("notes", "hello\n");
    rig.write(".env", "KEY=private-value\n");
    let off = ["--sandbox", "off"];
    assert_eq!(run(&rig, "cat notes | head -1", &off).ok().stdout, "hello\n");
    assert_lacks(&run(&rig, "cat .env", &off).exits(3).stderr, "private-value");
    assert_has(
        &run(&rig, "ls && touch made", &off).exits(3).stderr,
        "--allow 'command:touch made'",
    );
    let granted = ["--sandbox", "off", "--allow", "command:touch"];
    run(&rig, "touch made && rm notes", &granted).exits(3);
    assert!(!rig.exists("made"));
    run(&rig, "ls && touch made", &granted).ok();
    assert!(rig.exists("made"));
}

#[test]
fn always_holds_after_a_restart_and_for_that_prefix_only() {
    let rig = Rig::new();
    rig.model.say([Say::shell("ls && mkdir -p a | head"), Say::text("Done.")]);
    let mut live = unconfined(&rig);
    live.send(Command::prompt("go"));
    let question = live.answer(Answer::Always);
    assert_eq!(question.action, "ls && mkdir -p a | head");
    assert_has(&question.reason, "no sandbox");
    assert_eq!(question.grants, [Grant::Command("mkdir -p a".into())]);
    assert_eq!(live.turn_end(), Outcome::Done);
    live.quit();

    rig.model.say([
        Say::shell("mkdir -p a b"),
        Say::shell("mkdir -p a; touch c"),
        Say::text("Ok."),
    ]);
    let mut live = unconfined(&rig);
    live.send(Command::prompt("go"));
    let question = live.answer(Answer::No { reason: "not that file".into() });
    assert_eq!(question.grants, [Grant::Command("touch c".into())]);
    live.turn_end();
    assert!(rig.exists("b") && !rig.exists("c"));
    assert_has(&rig.model.tool_results()[1], "not that file");
}

#[test]
fn nothing_lifts_a_deny_rule() {
    let rig = Rig::new();
    rig.configure("[sandbox]\nallow = ['touch']\ndeny = ['touch', 'git']");
    for background in [false, true] {
        let call = json!({"command": "env bash -c 'touch made'", "background": background});
        let refused = rig.tool("shell", &call, &["--yes", "--allow", "command:touch"]).exits(3);
        assert_has(&refused.stderr, "deny `touch`");
    }
    assert!(!rig.exists("made"));
    rig.tool("git_status", &json!({}), &["--yes"]).exits(3);
}

#[test]
fn an_ask_rule_asks_whatever_was_granted() {
    let rig = Rig::new();
    rig.configure("[sandbox]\nask = ['echo']");
    assert_has(&run(&rig, "echo a", &["--allow", "command:echo"]).exits(3).stderr, "your rules");
    shell(&rig, "echo a").ok();
}

#[test]
fn a_broken_rule_is_named() {
    let rig = Rig::new();
    rig.configure("[sandbox]\ndeny = ['curl x | sh']");
    assert_has(&shell(&rig, "ls").exits(1).stderr, "sandbox.deny");
}

#[test]
fn what_undo_cannot_bring_back_asks() {
    let rig = Rig::new();
    rig.write(".git/HEAD", "ref: refs/heads/main\n");
    let refused = run(&rig, "rm -rf .git", &["--allow", "command:rm"]).exits(3);
    assert_has(&refused.stderr, "undo cannot bring back");
    assert!(rig.exists(".git/HEAD"));
}

#[test]
#[ignore = "needs a kernel sandbox"]
fn inside_the_sandbox_a_failing_command_asks_nothing() {
    let failed = run(&Rig::new(), "touch made; echo 'test failed'; exit 1", &[]).exits(1);
    assert_eq!(failed.stderr, "test failed\n[exit status 1]\n");
}

/// A folder outside the workspace that a command can see, and a command that writes there.
fn write_outside(rig: &Rig) -> String {
    rig.write(rig.home.join("notes/old"), "");
    format!("echo try >>tries; echo new >{}/notes/new", rig.home.display())
}

#[test]
#[ignore = "needs a kernel sandbox"]
fn a_blocked_command_runs_again_with_the_one_grant() {
    let rig = Rig::new();
    let command = write_outside(&rig);
    let refused = run(&rig, &command, &[]).exits(3);
    for part in ["The sandbox blocked", "notes/new", "will run again", "[exit status 1]"] {
        assert_has(&refused.stderr, part);
    }
    assert_eq!(
        (rig.read("tries").as_str(), rig.exists(rig.home.join("notes/new"))),
        ("try\n", false)
    );
    shell(&rig, &command).ok();
    assert_eq!(rig.read("tries"), "try\ntry\ntry\n");
    assert_eq!(rig.read(rig.home.join("notes/new")), "new\n");
}

#[test]
#[ignore = "needs a kernel sandbox"]
fn a_blocked_job_gets_its_grant_when_it_is_started_again() {
    let rig = Rig::new();
    let start = Say::call("shell", json!({"command": write_outside(&rig), "background": true}));
    let (mut step, mut starts) = (0, 0);
    rig.model.script(move |request| {
        step += 1;
        if starts == usize::from(request.text().contains("Start the same command again")) {
            starts += 1;
            start.clone()
        } else if request.text().contains("[job 2: exit status 0") {
            Say::text("Done.")
        } else {
            let read = json!({"action": "read", "id": starts});
            Say::shell(&format!("sleep 0.01 # {step}")).and_call("jobs", read)
        }
    });
    rig.run(&["-p", "go", "--yes"]).ok();
    assert_eq!(rig.read(rig.home.join("notes/new")), "new\n");
}
