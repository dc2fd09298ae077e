//! HEARTBEAT.md under `troop serve`.
#![cfg(unix)]

use super::jobs;
use crate::kit::served::{Served, token};
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

const NO_TASKS: &str = "\u{feff}# Tasks\r\n\r\n<!-- one a line,\r\nlike this -->\r\n- [X] Renew\r\n\
    1. [x] Pay\r\n- [ ]\r\n---\r\n";

fn beating() -> Rig {
    let rig = Rig::new();
    rig.configure("[schedule]\nheartbeat = '1s'");
    rig.model.script(|_| Say::text("HEARTBEAT_OK"));
    rig
}

#[test]
fn only_a_file_with_a_task_costs_a_model_call() {
    let rig = beating();
    rig.write("HEARTBEAT.md", NO_TASKS);
    let _served = Served::start(&rig, &[]);
    let added = rig.run(&["cron", "add", "--in", "3s", "two beats have passed"]).ok();
    assert_lacks(&added.stderr, "troop serve");
    wait_until("the job fires", || !rig.model.chats().is_empty());
    assert_has(&rig.model.chats()[0].text(), "two beats have passed");
    assert_lacks(&rig.model.chats()[0].text(), "HEARTBEAT");

    rig.write("HEARTBEAT.md", format!("{NO_TASKS}# More\r- [ ] Water the fern\r\n"));
    wait_until("it beats twice", || rig.model.chats().len() > 2);
    assert_has(&rig.model.last_messages().pop().unwrap().1, "Water the fern");
    assert!(jobs(&rig).is_empty());
}

#[test]
fn a_link_out_of_the_workspace_is_not_followed() {
    let rig = beating();
    let private = rig.write(rig.home.join("diary"), "dear diary");
    std::os::unix::fs::symlink(private, rig.workspace.join("HEARTBEAT.md")).unwrap();
    let served = Served::start(&rig, &[]);
    let notice = served.connect(&token(&rig, None), "").wait_for("notice");
    assert_has(&notice.to_string(), "HEARTBEAT.md is left out");
    assert!(rig.model.chats().is_empty());
}

#[test]
fn an_answer_that_tells_something_is_not_quiet() {
    let [before, after] = ["Disk 95% full. HEARTBEAT_OK", "HEARTBEAT_OK, but all is not well"];
    let quiet =
        ["HEARTBEAT_OK", " **HEARTBEAT_OK**.\n", "All is well. HEARTBEAT_OK", "Nothing to do.", ""];
    assert!(quiet.into_iter().all(troop::protocol::is_quiet));
    assert!(
        ![before, after, "The fern is dry.", "Nothing to do but wait."]
            .into_iter()
            .any(troop::protocol::is_quiet)
    );
}
