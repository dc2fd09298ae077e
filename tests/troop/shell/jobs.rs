//! Commands that run on in the background.

use serde_json::json;

use super::{HOLD, Lifeline, Paused, results};
use crate::kit::{Rig, Say, assert_has};

fn start(command: &str) -> Say {
    Say::call("shell", json!({"command": command, "background": true}))
}

fn job(action: &str, id: u32) -> Say {
    Say::call("use_tool", json!({"name": "jobs", "arguments": {"action": action, "id": id}}))
}

fn list() -> Say {
    Say::call("jobs", json!({"action": "list"}))
}

fn await_file(name: &str) -> String {
    format!("until [ -e {name} ]; do sleep 0.01; done")
}

#[test]
fn a_child_that_holds_the_pipe_becomes_a_job() {
    let rig = Rig::new();
    let lifeline = Lifeline::new(&rig);
    let server = format!("({}; echo later; : >said; sleep 600) &", await_file("go"));
    let calls = [
        Say::shell(&format!("{HOLD} {server} echo ok")),
        Say::shell(&format!(": >go; {}", await_file("said"))),
        job("read", 1),
        list(),
        job("kill", 1),
    ];
    let _troop = Paused::after(&rig, calls);
    lifeline.assert_ends();
    let results = rig.model.tool_results();
    assert!(results[0].starts_with("ok\n[running in the background as job 1;"), "{}", results[0]);
    assert_eq!(results[2], "later\n[job 1: running]");
    assert!(results[3].starts_with("job 1 (running): exec"), "{}", results[3]);
    assert_eq!(results[4], "[job 1: killed; no new output]");
}

#[test]
fn a_child_that_floods_or_lets_go_of_the_pipe_does_not_hold_up_the_call() {
    let calls = [Say::shell("sleep 600 >/dev/null 2>&1 & echo ok"), Say::shell("yes &"), list()];
    let results = results(&Rig::new(), &[], calls);
    assert_has(&results[2], "job 1 (running): sleep");
    assert_has(&results[2], "job 2 (running): yes");
}

#[test]
fn a_read_gives_only_what_is_new_and_stdin_is_at_its_end() {
    let script = format!("cat; echo one; : >1; {}; echo two; : >2; sleep 600", await_file("go"));
    let calls = [
        start(&script),
        Say::shell(&await_file("1")),
        job("read", 1),
        job("read", 1),
        Say::shell(&format!(": >go; {}", await_file("2"))),
        job("kill", 1),
        job("read", 7),
    ];
    let results = results(&Rig::new(), &[], calls);
    assert_eq!(results[2..4], ["one\n[job 1: running]", "[job 1: running; no new output]"]);
    assert_eq!(results[5], "two\n[job 1: killed]");
    assert!(results[6].starts_with("There is no job 7.\njob 1 (killed)"), "{}", results[6]);
}

#[test]
fn a_job_that_has_ended_gives_its_status() {
    let rig = Rig::new();
    let mut step = 0;
    rig.model.script(move |request| {
        step += 1;
        match step {
            1 => start("printf failed; exit 4"),
            _ if request.text().contains("[job 1: exit") => Say::text("Done."),
            _ if request.text().contains("job 1 (exit") => job("read", 1),
            _ => Say::shell(&format!("sleep 0.01 # {step}"))
                .and_call("jobs", json!({"action": "list"})),
        }
    });
    rig.run(&["-p", "go", "--yes"]).ok();
    assert_eq!(rig.model.tool_results().last().unwrap(), "failed\n[job 1: exit status 4]");
}

#[test]
fn jobs_end_with_the_session() {
    let rig = Rig::new();
    let lifeline = Lifeline::new(&rig);
    let calls = [start(&format!("{HOLD} sleep 600 & : >up; wait")), Say::shell(&await_file("up"))];
    results(&rig, &[], calls);
    lifeline.assert_ends();
}

#[test]
fn the_number_of_running_jobs_is_limited() {
    let starts = (1..=17).map(|job| start(&format!("sleep 600 # {job}")));
    let results = results(&Rig::capped(), &[], starts.chain([job("kill", 3), start("sleep 601")]));
    assert_has(&results[16], "16 jobs are running");
    assert_has(&results[18], "job 17");
}
