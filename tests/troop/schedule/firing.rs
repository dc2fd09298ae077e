//! Once, whatever happens.

use troop::protocol::{Command, EventKind, Notification, Outcome, ScheduleCommand, ScheduleEvent};

use super::{jobs, jobs_file, make_due};
use crate::kit::pty::Terminal;
use crate::kit::{Live, Rig, Say, assert_has, wait_until};

fn send(live: &Live, line: &str) {
    live.send(Command::Schedule(line.parse().unwrap()));
}

/// The texts of the session's jobs. Its earlier commands are done by then.
fn list(live: &mut Live) -> Vec<String> {
    send(live, "list");
    live.until(|event| match event {
        EventKind::Schedule(ScheduleEvent::Jobs { jobs }) => {
            Some(jobs.iter().map(|it| it.text.clone()).collect())
        }
        _ => None,
    })
}

fn fire(live: &Live, chat: Option<&str>) {
    live.send(Command::Schedule(ScheduleCommand::FireJobs { chat: chat.map(Into::into) }));
}

fn heard(live: &Live) -> Vec<&Notification> {
    let news = live.seen.iter().filter_map(|event| match event {
        EventKind::Notification(news) => Some(news),
        _ => None,
    });
    news.collect()
}

#[test]
fn missed_runs_fire_once_and_say_that_they_are_late() {
    let rig = Rig::new();
    rig.model.say([Say::text("Done.")]);
    rig.run(&["cron", "add", "--cron", "0 0 1 1 *", "yearly"]).ok();
    make_due(&rig, 5 * 366 * 86_400);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Schedule(ScheduleCommand::WatchJobs));
    assert_eq!(live.turn_end(), Outcome::Done);
    assert_eq!(heard(&live).iter().map(|it| &it.subject).collect::<Vec<_>>(), ["(late) yearly"]);
    assert_has(&rig.model.last_messages().pop().unwrap().1, "This job is late by");
    assert_has(&rig.run(&["session", "list"]).ok().stdout, "(late) yearly");
    assert!(jobs(&rig)[0]["next"].as_i64().unwrap() > jiff::Timestamp::now().as_millisecond());
}

#[test]
fn a_job_that_recurs_faster_than_the_agent_works_takes_a_turn_each_time() {
    let rig = Rig::new();
    let nap = Say::call("system", serde_json::json!({"action": "nap", "seconds": 2}));
    rig.model.say([nap, Say::text("One."), Say::text("Two.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Schedule(ScheduleCommand::WatchJobs));
    send(&live, "every 1s tick");
    for runs in 1..=2 {
        assert_eq!(live.turn_end(), Outcome::Done);
        assert_eq!(heard(&live).len(), runs);
    }
}

#[test]
fn several_processes_fire_each_job_once() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("Done."));
    let mut terminals = [(); 3].map(|()| Terminal::open(&rig, &[]));
    terminals.iter().for_each(|terminal| drop(terminal.wait_for("sandbox:")));
    let ids = [(); 10].map(|()| rig.run(&["cron", "add", "--in", "1s", "x"]).ok().stdout);
    wait_until("all have fired", || jobs(&rig).is_empty());
    terminals.iter_mut().for_each(|terminal| {
        terminal.close();
        terminal.wait_for_exit();
    });
    let sessions = rig.run(&["session", "list", "--json"]).ok().json();
    let export = |it: &serde_json::Value| {
        rig.run(&["session", "export", "--json", it["id"].as_str().unwrap()])
    };
    let history: String =
        sessions.as_array().unwrap().iter().map(|it| export(it).ok().stdout).collect();
    for id in ids {
        assert_eq!(history.matches(&format!("\"id\":\"{}-", id.trim())).count(), 1, "{history}");
    }
}

#[test]
fn a_session_that_dies_with_a_run_neither_loses_nor_repeats_it() {
    let rig = Rig::new();
    rig.model.say([Say::text("Busy").and_stall(), Say::text("Done.")]);
    rig.run(&["cron", "add", "--in", "1h", "tea"]).ok();
    make_due(&rig, 1);
    let mut busy = Live::start(&rig, |_| {});
    busy.send(Command::prompt("work"));
    busy.wait_for(|event| matches!(event, EventKind::Text { .. }));
    fire(&busy, None);
    list(&mut busy);
    let before = rig.read(jobs_file(&rig));
    let mut next = Live::start(&rig, |_| {});
    fire(&next, None);
    list(&mut next);
    assert_eq!(rig.read(jobs_file(&rig)), before, "a second session took the run");

    // It dies before the run is in its history.
    drop(busy);
    fire(&next, None);
    assert_eq!(next.turn_end(), Outcome::Done);
    assert!(jobs(&rig).is_empty());

    // It dies after that, and before the job has moved on.
    let mut book: serde_json::Value = serde_json::from_str(&before).unwrap();
    let EventKind::SessionStart { session, .. } = next.seen[0].clone() else { panic!() };
    next.quit();
    book["jobs"][0]["handed"]["session"] = session.into();
    rig.write(jobs_file(&rig), book.to_string());
    let mut last = Live::start(&rig, |_| {});
    fire(&last, None);
    assert!(list(&mut last).is_empty());
    rig.model.say([Say::text("Hello.")]);
    last.turn("hi");
    assert!(heard(&last).is_empty());
}

#[test]
fn a_chat_has_its_own_jobs_and_gets_them_after_a_restart() {
    let rig = Rig::new();
    rig.model.say([Say::text("Tea time.")]);
    let open = |chat: &str| Live::start(&rig, |options| options.chat = Some(chat.into()));
    let (mut ann, mut bob) = (open("ann"), open("bob"));
    send(&ann, "in 1h tea");
    assert_eq!(list(&mut ann), ["tea"]);
    ann.quit();
    make_due(&rig, 1);
    send(&bob, &format!("remove {}", jobs(&rig)[0]["id"].as_str().unwrap()));
    fire(&bob, Some("bob"));
    fire(&bob, None);
    assert!(list(&mut bob).is_empty());
    assert_eq!(jobs(&rig)[0]["chat"], "ann");

    let mut ann = open("ann");
    fire(&ann, Some("ann"));
    assert_eq!(ann.turn_end(), Outcome::Done);
    assert!(heard(&ann)[0].subject.ends_with("tea"));
    assert!(jobs(&rig).is_empty());
}
