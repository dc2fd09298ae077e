//! Stopping, detaching and resuming.

use std::sync::mpsc::channel;

use troop::protocol::GoalOutcome;

use super::*;
use crate::kit::server::Gate;
use crate::kit::{PATIENCE, assert_has, wait_until};

fn state(rig: &Rig) -> Value {
    rig.run(&["goal", "show", "--json"]).ok().json()["state"].take()
}

#[test]
fn another_terminal_stops_the_request_and_the_jobs_and_a_resume_goes_on() {
    let rig = project();
    Run::of(rig.program("mkfifo", &["lifeline"]).spawn().unwrap()).ok();
    let job = Say::call(
        "shell",
        json!({"command": "exec 9>lifeline; sleep 600 & sleep 600", "background": true}),
    );
    rig.model.say([
        plan(&["Mend add", "Mend mul"], "low"),
        finish_item(1),
        job,
        Say::nothing().and_stall(),
    ]);
    let troop = rig.spawn(&arguments(&[]));
    let mut lifeline = std::fs::File::open(rig.workspace.join("lifeline")).unwrap();
    let (ended_job, job_ends) = channel();
    std::thread::spawn(move || ended_job.send(std::io::copy(&mut lifeline, &mut std::io::sink())));
    wait_until("the model stalls", || rig.model.chats().len() == 4);
    assert_has(&rig.run(&["goal", "resume"]).exits(1).stderr, "is running");

    assert_has(&rig.run(&["goal", "stop"]).ok().stderr, "stopped");
    job_ends.recv_timeout(PATIENCE).unwrap().unwrap();
    assert_eq!(ended(Run::of(troop), "stopped")["spend"]["tokens"], 303);
    assert_eq!(rig.model.chats().len(), 4);

    rig.model.say([put("calc.sh", FIXED), finish_item(2), done()]);
    let report = ended(rig.run(&["goal", "resume", "--json", "--yes"]), "verified");
    assert_eq!((&report["spend"]["rounds"], &report["spend"]["tokens"]), (&json!(1), &json!(606)));
    assert_eq!(report["items"][0], json!({"id": 1, "text": "Mend add", "status": "done"}));
}

#[test]
fn after_a_stop_no_request_is_sent_for_what_was_typed() {
    let rig = project();
    let mut live = start_live(&rig, "echo on; sleep 600");
    until(&mut live, |event| {
        matches!(event, EventKind::ToolOutput { text, .. } if text.contains("on\n")).then_some(())
    });
    live.send(Command::prompt("Also this"));
    live.send(Command::Goal(GoalCommand::StopGoal));
    assert_eq!(report(&mut live).outcome, GoalOutcome::Stopped);
    assert!(live.seen.iter().any(|event| matches!(event, EventKind::User { .. })));
    live.quit();
    assert!(rig.model.chats().is_empty());
}

#[test]
fn a_detached_goal_goes_on_by_itself_and_can_be_stopped() {
    let (rig, gate) = (project(), Gate::default());
    rig.model.say([Say::nothing().and_stall(), put("calc.sh", FIXED).and_wait(&gate), done()]);
    let session = run(&rig, &["--detach"]).ok().json()["session"].take();
    let is_gone = || !rig.troop_home.join("data/leases").join(session.as_str().unwrap()).exists();
    wait_until("the model is asked", || rig.model.chats().len() == 1);
    assert_eq!(state(&rig), "planning");
    rig.run(&["goal", "stop"]).ok();
    assert_eq!(state(&rig), "stopped");
    wait_until("the process has ended", is_gone);

    rig.run(&["goal", "resume", "--detach", "--yes"]).ok();
    gate.open();
    wait_until("the process has ended", is_gone);
    assert_eq!(state(&rig), "verified");
    rig.run(&["goal", "run", "x", "--detach", "--model", "absent"]).exits(1);
}

#[test]
fn a_goal_that_was_cut_off_waits_to_be_asked_and_keeps_its_grants() {
    let rig = project();
    rig.model.say([Say::nothing().and_stall(), Say::text("Hello."), put("calc.sh", FIXED), done()]);
    let mut troop = rig.spawn(&arguments(&["--allow", "port:4567"]));
    wait_until("the model is asked", || rig.model.chats().len() == 1);
    troop.kill().unwrap();
    troop.wait().unwrap();
    assert_eq!(state(&rig), "paused");
    assert_has(&rig.run(&["--continue", "-p", "Hello"]).ok().stderr, "/goal resume");
    assert_eq!((state(&rig), rig.model.chats().len()), ("paused".into(), 2));

    let mut live = Live::start(&rig, |options| options.resume = troop::runtime::Resume::Latest);
    live.send(Command::Goal(GoalCommand::ResumeGoal));
    assert_eq!(report(&mut live).spend.tokens, 202);
    live.send(Command::ListGrants);
    live.wait_for(|event| matches!(event, EventKind::Grants { grants } if grants[0].grant.to_string() == "port:4567"));
}
