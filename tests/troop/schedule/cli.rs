//! `troop cron`, `/cron` and the tools.

use serde_json::json;

use super::{jobs, jobs_file};
use crate::kit::pty::{Terminal, key};
use crate::kit::{Rig, Run, Say, assert_has, assert_lacks};

#[test]
fn jobs_are_added_listed_and_removed() {
    let rig = Rig::new().with_env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    let added =
        rig.run(&["cron", "add", "--at", "2099-07-01 9am", "water", "the\x1b[2J plants"]).ok();
    assert_has(&added.stderr, "Nothing is running to fire it");
    rig.run(&["cron", "add", "--every", "3600", "stretch"]).ok();
    let listed = jobs(&rig);
    assert_eq!(listed[0]["schedule"], "every 3600s");
    assert_eq!(
        listed[1]["next"],
        "2099-07-01T07:00Z".parse::<jiff::Timestamp>().unwrap().as_millisecond()
    );
    let table = rig.run(&["cron", "list"]).ok().stdout;
    assert_has(&table, "Wed 2099-07-01 09:00 CEST");
    assert_has(&table, "water the plants");
    assert_eq!(rig.run(&["cron", "list", "--json", "-C", "../home"]).ok().json(), json!([]));
    rig.run(&["cron", "remove", &added.stdout.trim().to_uppercase()]).ok();
    assert_eq!(jobs(&rig).len(), 1);
}

#[test]
#[ignore = "needs the time zone database"]
fn a_job_keeps_the_zone_that_it_was_made_in() {
    let rig = Rig::new().with_env("TZ", "America/New_York");
    let add = |flags: &[&str]| {
        rig.run(&[&["cron", "add", "--cron", "0 9 1 7 *", "x"], flags].concat()).ok()
    };
    add(&[]);
    rig.configure("[schedule]\ntime_zone = \"Europe/Berlin\"");
    add(&[]);
    add(&["--time-zone", "asia/tokyo"]);
    assert_has(&rig.tool("time", &json!({}), &[]).ok().stdout, "in Europe/Berlin");
    assert_has(
        &rig.tool("time", &json!({"time_zone": "Asia/Tokyo"}), &[]).ok().stdout,
        "(UTC+09:00)",
    );
    let table = rig.with_env("TZ", "UTC").run(&["cron", "list"]).ok().stdout;
    ["09:00 EDT", "09:00 CEST", "09:00 JST"].iter().for_each(|time| assert_has(&table, time));
}

#[test]
fn what_cannot_be_done_says_why_and_loses_nothing() {
    let rig = Rig::new();
    rig.run(&["cron", "add", "--in", "1h", "keep me"]).ok();
    let long = "x".repeat(10_001);
    for (args, status, cause) in [
        (&["add", "x"][..], 2, "--in <DURATION>"),
        (&["add", "--in", "1h", "--every", "1h", "x"], 2, "cannot be used with"),
        (&["add", "--at", "2001-01-01 9:00", "x"], 1, "has passed"),
        (&["add", "--cron", "0 9 * *", "x"], 1, "no cron expression"),
        (&["add", "--in", "1h", "--time-zone", "Mars/Olympus", "x"], 1, "no time zone"),
        (&["add", "--in", "1h", " "], 1, "needs a text"),
        (&["add", "--in", "1h", &long], 1, "at most 10000 bytes"),
        (&["remove", ""], 1, "there is no job"),
    ] {
        assert_has(&rig.run(&[&["cron"], args].concat()).exits(status).stderr, cause);
    }
    assert_eq!(jobs(&rig).len(), 1);
    rig.write(jobs_file(&rig), "{\"jobs\": [");
    assert_has(&rig.run(&["cron", "add", "--in", "1h", "x"]).exits(1).stderr, "Mend or delete");
    assert_eq!(rig.read(jobs_file(&rig)), "{\"jobs\": [");
}

#[test]
fn jobs_added_at_once_are_all_kept_up_to_the_limit() {
    let rig = Rig::new();
    let add = || rig.spawn(&["cron", "add", "--in", "1h", "x"]);
    let batch = |_| [(); 8].map(|()| add()).map(Run::of);
    let refused: Vec<_> = (0..13).flat_map(batch).filter(|run| run.status != Some(0)).collect();
    assert_eq!((jobs(&rig).len(), refused.len()), (100, 4));
    assert_has(&refused[0].stderr, "100 jobs already");
}

#[test]
fn a_headless_run_that_adds_a_job_warns_the_user_itself() {
    let rig = Rig::capped();
    let add =
        json!({"name": "cron", "arguments": {"action": "add", "in": "5 minutes", "text": "tea"}});
    rig.model.say([Say::call("use_tool", add), Say::text("I will remind you.")]);
    assert_has(&rig.run(&["-p", "remind me"]).ok().stderr, "Nothing is running to fire it");
    assert_has(&rig.tool("cron", &json!({"action": "list"}), &[]).ok().stdout, ": tea");
    rig.tool("cron", &json!({"action": "remove", "id": jobs(&rig)[0]["id"]}), &[]).ok();
    assert!(jobs(&rig).is_empty());
}

#[test]
fn the_workbench_adds_fires_lists_and_removes() {
    let rig = Rig::capped();
    rig.model.say([Say::text("Time for tea."), Say::text("The post is here.")]);
    let terminal = Terminal::open(&rig, &[]);
    terminal.wait_for("sandbox:");
    terminal.enter("/cron in 1s tea").wait_for("Time for tea.");
    let added = rig.run(&["cron", "add", "--in", "1s", "post"]).ok();
    assert_has(&added.stderr, "only while troop is open");
    terminal.wait_for("The post is here.");
    assert_lacks(&rig.model.chats()[1].text(), "(late)");

    terminal.enter("/cron every day at 9am stretch").wait_for("stretch");
    terminal.enter("/cron").wait_for("d remove");
    terminal.send("d").wait_for("No jobs.");
    terminal.send(key::ESC).enter("/cron soon").wait_for("try /cron in 5m");
    assert!(jobs(&rig).is_empty());
}
