//! Listings that open only some of the letters, and what they say of unreadable ones.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use serde_json::json;

use super::client::Client;
use super::{drop_off, list, mail, network, send};
use crate::kit::pty::Terminal;
use crate::kit::rig::BINARY;
use crate::kit::{Rig, assert_has, assert_lacks};

const LETTERS: usize = 2000;

fn id(number: usize) -> String {
    let at = jiff::Timestamp::from_second(1_790_000_000 + number as i64).unwrap();
    format!("{}-{number:04}", at.strftime("%Y%m%dT%H%M%S"))
}

/// All are read but the second. The first is damaged, so whatever opens it says so.
fn fill(rig: &Rig, mailbox: &Path) {
    for number in 1..LETTERS {
        let at = jiff::Timestamp::from_second(1_790_000_000 + number as i64).unwrap().to_string();
        let letter =
            json!({"id": id(number), "from": "ann", "body": format!("Part {number}."), "date": at});
        rig.write(mailbox.join(format!("inbox/{}.json", id(number))), letter.to_string());
    }
    rig.write(mailbox.join(format!("inbox/{}.json", id(0))), "{");
    let read: Vec<_> = (0..LETTERS).filter(|number| *number != 1).map(id).collect();
    rig.write(mailbox.join("read.json"), json!(read).to_string());
}

/// The ids in a table, which must come with no complaint.
#[track_caller]
fn rows(rig: &Rig, args: &[&str]) -> Vec<String> {
    let run = rig.run(&[&["mail"], args].concat()).ok();
    assert_lacks(&run.stderr, "unreadable");
    run.stdout.lines().skip(1).map(|row| row.split(' ').next().unwrap().into()).collect()
}

#[test]
fn a_command_opens_only_what_it_needs() {
    let rig = Rig::new();
    let root = network(&rig, &["ann"]);
    fill(&rig, &root.join("lead/mailbox"));
    assert_eq!(rows(&rig, &["list", "--limit", "2"]), [id(1998), id(1999)]);
    assert_eq!(rows(&rig, &["list", "--unread"]), [id(1)]);
    assert_eq!(rows(&rig, &["search", "part 77"]).len(), 11);
    assert!(rows(&rig, &["list", "--agent", "ann"]).is_empty());
    assert_eq!(list(&rig, &["--limit", "1"])[0]["id"], id(1999));
    assert_has(&rig.run(&["mail", "read", &id(7)]).ok().stdout, "Part 7.");

    let all = rig.run(&["mail", "list"]).ok();
    assert_eq!(all.stdout.lines().count(), LETTERS);
    assert_has(&all.stderr, "1 unreadable letter");
    let terminal = Terminal::of_program(&rig, BINARY, &["mail", "list"], (100, 110));
    assert_eq!(terminal.wait_for("the newest 100").matches("Part ").count(), 100);
}

#[test]
fn an_agent_is_shown_its_unread_and_newest_letters_and_a_count_of_the_rest() {
    let rig = Rig::new();
    let root = network(&rig, &[]);
    fill(&rig, &root.join("lead/mailbox"));
    let checked = mail(&rig, json!({"action": "check"}));
    let lines: Vec<_> = checked.lines().collect();
    assert_has(lines[0], &format!("{} unread", id(1)));
    assert_has(lines[1], &id(1999));
    assert_has(lines.last().unwrap(), &format!("[{} more", LETTERS + 1 - lines.len()));

    let mut node = Client::node(&rig, &["--name", "guest"]);
    fill(&rig, &root.join("guest/mailbox"));
    let checked = node.call("email", json!({"action": "check", "limit": 2}));
    assert_eq!([&checked["total"], &checked["unread"]], [LETTERS, 1]);
    assert_eq!([&checked["emails"][0]["id"], &checked["emails"][1]["id"]], [&id(1999), &id(1998)]);
    let found = node.call("email", json!({"action": "search", "query": "^part 7\\."}));
    assert_eq!(found["total"], 1);
    assert_has(found["warning"].as_str().unwrap(), &id(0));
}

#[test]
fn a_search_finds_what_json_escapes_and_what_only_one_copy_names() {
    let rig = Rig::new();
    let root = network(&rig, &["ann", "cy"]);
    let escaped = r#"{"from": "ann", "to": "lead", "body": "\u00c9t\u00e9\nsaid \"a\/b\""}"#;
    rig.write(root.join("lead/mailbox/inbox/e.json"), escaped);
    for query in ["été", "^said", "\"a/b\"", "absent|SAID"] {
        assert_eq!(rows(&rig, &["search", query]), ["e"], "{query}");
    }
    assert!(rows(&rig, &["search", "body"]).is_empty());
    drop_off(&rig, "cy", "blind", json!({"from": "ann", "to": ["lead"], "message": "Hi"}));
    let own = send(&rig, &["--to", "lead", "--bcc", "cy", "Quietly"]);
    assert_eq!(rows(&rig, &["search", "cy"]), ["blind", &own]);
    assert_has(&rig.run(&["mail", "search", "quietly"]).ok().stdout, "lead, cy  unread");
}

#[test]
fn an_unreadable_file_is_named_wherever_it_is_left_out() {
    let rig = Rig::new();
    let root = network(&rig, &[]);
    let [letter, ..] = [
        "lead/mailbox/inbox/cut.json",
        "human/mailbox/outbox/o.json",
        "lead/mailbox/schedules/s.json",
    ]
    .map(|name| {
        let file = rig.write(root.join(name), r#"{"from": "ann", "mess"#);
        File::options()
            .write(true)
            .open(&file)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
        file
    });
    let listed = rig.run(&["mail", "list"]).ok().stderr;
    ["cut.json (not JSON", "o.json", "s.json"].iter().for_each(|name| assert_has(&listed, name));
    assert_has(&rig.run(&["mail", "read", "cut"]).exits(1).stderr, "cut.json");
    assert_has(&rig.run(&["agent", "graph"]).ok().stderr, "cut.json");
    assert_has(&mail(&rig, json!({"action": "check"})), "cut.json");
    Terminal::of_program(&rig, BINARY, &[], (400, 40)).wait_for("cut.json");
    assert!(rig.exists(letter));
}
