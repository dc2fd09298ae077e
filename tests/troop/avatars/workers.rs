//! Workers.

use serde_json::{Value, json};
use troop::protocol::{Answer, Command, EventKind, Outcome, Wait};

use super::{cast, requests_of};
use crate::kit::server::Gate;
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks, wait_until};

fn worker(arguments: Value) -> Say {
    Say::call("worker", arguments)
}

fn start(tasks: &[&str]) -> Say {
    worker(json!({"action": "start", "tasks": tasks}))
}

#[test]
fn workers_run_side_by_side_up_to_the_limit_and_each_reports_once() {
    let rig = Rig::new();
    rig.configure("[agents]\ntake_turns = false\nworkers_at_once = 2");
    let gate = Gate::default();
    let held = |text: &str| vec![Say::text(text).and_wait(&gate)];
    let mut lead = vec![start(&["one", "two", "three"])];
    lead.extend(vec![Say::text("Noted."); 4]);
    cast(
        &rig,
        [
            ("lead", lead),
            ("one", held("result 1")),
            ("two", held("result 2")),
            ("three", held("result 3")),
        ],
    );
    let run = rig.spawn(&["-p", "split it"]);
    let started = || ["one", "two", "three"].map(|task| requests_of(&rig, task).len());
    wait_until("two workers are asking", || {
        started()[..2] == [1, 1] && requests_of(&rig, "lead").len() == 2
    });
    assert_eq!(started()[2], 0);
    gate.open();
    crate::kit::Run::of(run).ok();
    let last = requests_of(&rig, "lead").pop().unwrap();
    assert_eq!(["result 1", "result 2", "result 3"].map(|it| last.matches(it).count()), [1; 3]);
}

#[test]
fn a_worker_has_no_memory_mail_or_means_to_spawn_and_its_steps_are_limited() {
    let rig = Rig::new();
    rig.configure("[agents]\nworker_steps = 2");
    rig.write(rig.troop_home.join("config/COVENANT.md"), "Never push.");
    rig.tool("knowledge", &json!({"action": "submit", "content": "Deploy on Tuesdays"}), &[]).ok();
    let tries = ["knowledge", "memory", "mail", "avatar", "worker"].iter();
    let tries = tries.fold(Say::nothing(), |say, name| say.and_call(name, json!({})));
    let lead = vec![start(&["job"]), Say::text("Waiting."), Say::text("It failed.")];
    cast(&rig, [("lead", lead), ("job", vec![tries, Say::shell("echo made > file")])]);
    assert_eq!(rig.run(&["-p", "split it"]).ok().stdout, "It failed.\n");
    let second = &requests_of(&rig, "job")[1];
    assert_eq!(second.matches("There is no tool").count(), 5);
    assert_lacks(second, "Tuesdays");
    assert_has(second, "Never push.");
    assert_has(&requests_of(&rig, "lead")[2], "Not finished: stopped at the limit of 2 steps");
    rig.run(&["undo"]).ok();
    assert!(!rig.exists("file"));
}

#[test]
fn a_worker_can_be_checked_asked_and_reclaimed() {
    let rig = Rig::new();
    let long = format!("{}the middle{}", "a ".repeat(600), " b".repeat(600));
    let lead = vec![
        start(&["job"]),
        Say::text("Waiting."),
        worker(json!({"action": "check", "id": "w1"})),
        worker(json!({"action": "ask", "id": "lead/w1", "question": "Why?"})),
        Say::text("Waiting."),
        worker(json!({"action": "list"})),
        worker(json!({"action": "reclaim"})),
        worker(json!({"action": "check", "id": "w1"})),
        Say::text("Done."),
    ];
    cast(&rig, [("lead", lead), ("job", vec![Say::text(&long), Say::text("Because.")])]);
    rig.run(&["-p", "split it"]).ok();
    let asked = requests_of(&rig, "lead");
    assert_lacks(&asked[2], "the middle");
    for part in
        ["the middle", "Because.", "lead/w1 (done): job", "Reclaimed 1 worker", "no such worker"]
    {
        assert_has(&asked[8], part);
    }
    assert_has(&requests_of(&rig, "job")[1], "the middle");
}

#[test]
fn a_workers_question_reaches_the_user_and_an_interrupt_ends_it() {
    let rig = Rig::new();
    let outside = rig.root.join("outside");
    let write = Say::call("write", json!({"path": outside, "content": "x"}));
    let lead = vec![
        start(&["job"]),
        Say::text("Waiting."),
        worker(json!({"action": "list"})),
        Say::text("Ok."),
    ];
    cast(&rig, [("lead", lead), ("job", vec![write, Say::shell("touch began; sleep 600")])]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("split it"));
    live.wait_for(|event| matches!(event, EventKind::Waiting { on: Wait::Workers }));
    live.answer(Answer::Once);
    assert_eq!(live.last_agent, "lead/w1");
    live.run_until("its command runs", || rig.exists("began"));
    live.send(Command::Interrupt);
    assert_eq!(live.turn_end(), Outcome::Interrupted);
    assert_eq!(live.turn("and now?"), Outcome::Done);
    assert_has(&requests_of(&rig, "lead")[3], "lead/w1 (stopped short)");
    assert_has(&requests_of(&rig, "lead")[2], "will not report: lead/w1");
    assert!(outside.exists());
}

#[test]
fn a_batch_past_the_limit_starts_no_worker() {
    let rig = Rig::capped();
    cast(&rig, [("lead", vec![start(&["count"; 33]), Say::text("Too many.")])]);
    rig.run(&["-p", "split it"]).ok();
    assert_has(&requests_of(&rig, "lead")[1], "At most 32 workers");
    assert_eq!(rig.model.chats().len(), 2);
}
