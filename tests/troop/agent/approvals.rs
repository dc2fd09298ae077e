//! Asking, grants, and what happens with nobody to ask.

use std::path::PathBuf;

use serde_json::json;
use troop::protocol::{Answer, Command, EventKind, Grant, HeldGrant, Outcome};

use crate::kit::{Live, Rig, Say, assert_has};

/// Scripts a turn that writes outside the workspace, and gives the file.
fn write_outside(rig: &Rig, content: &str) -> PathBuf {
    let file = rig.root.join("outside/note.txt");
    let _ = std::fs::remove_file(&file);
    rig.model
        .say([Say::call("write", json!({"path": file, "content": content})), Say::text("done")]);
    file
}

fn ask(live: &mut Live, answer: Answer) -> troop::protocol::Question {
    live.send(Command::prompt("go"));
    let question = live.answer(answer);
    assert_eq!(live.turn_end(), Outcome::Done);
    question
}

#[test]
fn headless_a_request_is_refused_and_the_run_goes_on() {
    let rig = Rig::new();
    let file = write_outside(&rig, "x");
    let run = rig.run(&["-p", "go"]).exits(3);
    assert_eq!(run.stdout, "done\n");
    assert_has(&run.stderr, &format!("--allow write:{}", file.display()));
    assert_has(&rig.model.tool_results()[0], "nobody is here");
    assert!(!file.exists());

    for flags in [&["--yes"][..], &["--allow", "write:../outside"]] {
        write_outside(&rig, "x");
        rig.run(&[&["-p", "go"], flags].concat()).ok();
        assert!(file.exists());
    }
    write_outside(&rig, "x");
    rig.run(&["-p", "go", "--allow", "write:../out"]).exits(3);
}

#[test]
fn once_asks_again_and_no_tells_the_model_why() {
    let rig = Rig::new();
    let mut live = Live::start(&rig, |_| {});
    let file = write_outside(&rig, "hello\n");
    let question = ask(&mut live, Answer::Once);
    assert_has(&question.diffs[0].hunks, "+hello");
    assert_eq!(question.grants, [Grant::Write(file.clone())]);
    assert!(file.exists());

    write_outside(&rig, "again");
    ask(&mut live, Answer::No { reason: "keep it in the project".into() });
    assert!(!file.exists());
    assert_has(&rig.model.tool_results()[1], "keep it in the project");
}

#[test]
fn session_lasts_for_the_session_and_always_until_it_is_revoked() {
    let rig = Rig::new();
    let mut live = Live::start(&rig, |_| {});
    write_outside(&rig, "1");
    ask(&mut live, Answer::Session);
    write_outside(&rig, "2");
    assert_eq!(live.turn("again"), Outcome::Done);
    live.quit();

    let mut live = Live::start(&rig, |_| {});
    let grant = Grant::Write(write_outside(&rig, "3"));
    ask(&mut live, Answer::Always);
    live.quit();
    write_outside(&rig, "4");
    rig.run(&["-p", "go"]).ok();
    rig.write("other/.keep", "");
    write_outside(&rig, "5");
    rig.run(&["-p", "go", "-C", "other"]).exits(3);

    let mut live = Live::start(&rig, |_| {});
    live.send(Command::ListGrants);
    let held = vec![HeldGrant { grant: grant.clone(), always: true }];
    live.wait_for(|event| *event == EventKind::Grants { grants: held.clone() });
    live.send(Command::Revoke { grant });
    live.wait_for(|event| *event == EventKind::Grants { grants: Vec::new() });
    write_outside(&rig, "6");
    rig.run(&["-p", "go"]).exits(3);
}

#[test]
fn an_interrupt_settles_an_open_question_and_a_late_yes_does_nothing() {
    let rig = Rig::new();
    let mut live = Live::start(&rig, |_| {});
    let file = write_outside(&rig, "x");
    live.send(Command::prompt("go"));
    live.wait_for(|event| matches!(event, EventKind::Approval { id: 1, .. }));
    live.send(Command::Interrupt);
    live.send(Command::Answer { id: 1, answer: Answer::Always });
    assert_eq!(live.turn_end(), Outcome::Interrupted);
    assert!(live.seen.iter().any(|event| matches!(event, EventKind::Answered { id: 1, .. })));
    assert!(!file.exists());
}
