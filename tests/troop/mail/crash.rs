//! Exactly once, whenever a sender is killed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Client;
use super::{inbox, list, mail, network, send};
use crate::kit::Rig;

const SENDERS: usize = 8;
const LETTERS_EACH: usize = 1250;
const KILL_EVERY: usize = 40;

/// Has a delayed letter come due, and gives its folder in the outbox.
pub fn make_due(sender: &Path, id: &str) -> PathBuf {
    let outbox = sender.join("mailbox/outbox");
    let parcel = fs::read_dir(&outbox).unwrap().next().unwrap().unwrap().path();
    let due = outbox.join(format!("{id}@0"));
    fs::rename(parcel, &due).unwrap();
    due
}

#[test]
fn a_delivery_cut_short_is_finished_and_a_deleted_copy_does_not_come_back() {
    let rig = Rig::new();
    let root = network(&rig, &["ann"]);
    let id = send(&rig, &["--to", "lead,ann", "--delay", "1h", "Hi"]);
    let parcel = make_due(&root.join("human"), &id);
    fs::rename(parcel.join("to-lead"), root.join("lead/mailbox/inbox").join(&id)).unwrap();
    mail(&rig, json!({"action": "delete", "id": id}));

    assert_eq!((inbox(&rig, "ann").len(), inbox(&rig, "lead").len()), (1, 0));
    assert_eq!(list(&rig, &["--folder", "sent"]).len(), 1);
    assert!(!rig.exists(parcel));
}

#[test]
fn a_recurring_letter_is_not_sent_again_if_its_record_was_not_updated() {
    let rig = Rig::new();
    let id = send(&rig, &["--to", "lead", "--every", "1h", "Hi"]);
    let file = network(&rig, &[]).join(format!("human/mailbox/schedules/{id}.json"));
    let mut schedule: Value = serde_json::from_str(&rig.read(&file)).unwrap();
    schedule["next"] = (schedule["next"].as_i64().unwrap() - 36_000_000).into();
    for _ in 0..2 {
        rig.write(&file, schedule.to_string());
        assert_eq!(inbox(&rig, "lead").len(), 1);
    }
}

#[test]
fn an_inbox_that_cannot_be_written_holds_up_no_other() {
    let rig = Rig::new();
    let obstacle = rig.write(network(&rig, &["ann"]).join("ann/mailbox/inbox"), "a file");
    send(&rig, &["--to", "ann,lead", "Hi"]);
    crate::kit::assert_has(&rig.run(&["mail", "pending"]).ok().stderr, "cannot deliver to ann");
    assert_eq!(inbox(&rig, "lead").len(), 1);
    fs::remove_file(obstacle).unwrap();
    assert_eq!((inbox(&rig, "ann").len(), inbox(&rig, "lead").len()), (1, 1));
}

/// Gives the bodies that were accepted, and how many kills came before an answer.
fn send_and_be_killed(rig: &Rig, sender: usize) -> (Vec<String>, usize) {
    let start = || Client::node(rig, &["--name", &format!("n{sender}")]);
    let (mut client, mut accepted, mut cut_short) = (start(), Vec::new(), 0);
    let mut last_send = Duration::ZERO;
    for attempt in (1..).take_while(|attempt| *attempt < 2 * LETTERS_EACH) {
        let body = format!("{sender}-{attempt}");
        let arguments = json!({"action": "send", "to": "ann, bob", "body": body});
        let asked = Instant::now();
        client.ask("tools/call", json!({"name": "email", "arguments": arguments}));
        let is_killed = sender.is_multiple_of(2) && attempt % KILL_EVERY == 0;
        if is_killed {
            // Spreads the kills over the time that a send takes.
            std::thread::sleep(last_send * (attempt / KILL_EVERY % 10) as u32 / 10);
            client.child.kill().unwrap();
        }
        match client.answer() {
            Some(answer) => {
                crate::kit::assert_has(
                    answer["result"]["content"][0]["text"].as_str().unwrap(),
                    "\"sent\"",
                );
                accepted.push(body);
            }
            None => cut_short += 1,
        }
        last_send = asked.elapsed();
        if accepted.len() == LETTERS_EACH {
            break;
        }
        if is_killed {
            client.child.wait().unwrap();
            client = start();
        }
    }
    (accepted, cut_short)
}

#[test]
#[ignore = "needs minutes of both processor and disk"]
fn ten_thousand_letters_from_eight_processes_arrive_exactly_once_through_kills() {
    let rig = Rig::new();
    let root = network(&rig, &["ann", "bob"]);
    let (accepted, cut_short): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let rig = &rig;
        let senders: Vec<_> =
            (0..SENDERS).map(|it| scope.spawn(move || send_and_be_killed(rig, it))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).unzip()
    });
    let (accepted, cut_short) = (accepted.concat(), cut_short.iter().sum::<usize>());
    assert_eq!(accepted.len(), 10_000);
    assert!(cut_short > 10, "only {cut_short} kills fell during a send");
    assert_eq!(rig.run(&["mail", "pending", "--json"]).ok().json(), json!([]));

    let count_in = |folders: &[String]| {
        let mut counts = HashMap::<String, u32>::new();
        for copy in folders.iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap()) {
            let letter: Value =
                serde_json::from_str(&rig.read(copy.unwrap().path().join("message.json"))).unwrap();
            *counts.entry(letter["message"].as_str().unwrap().into()).or_default() += 1;
        }
        counts
    };
    let sent = count_in(&Vec::from_iter((0..SENDERS).map(|it| format!("n{it}/mailbox/sent"))));
    assert!(accepted.iter().all(|body| sent.contains_key(body)), "a letter was lost");
    assert!(sent.values().all(|count| *count == 1), "a letter was doubled");
    // A letter that was cut short went to both or to neither.
    for name in ["ann", "bob"] {
        assert!(
            count_in(&[format!("{name}/mailbox/inbox")]) == sent,
            "{name}'s inbox differs from what was sent"
        );
    }
    println!(
        "{cut_short} sends were cut short, and {} of those arrived",
        sent.len() - accepted.len()
    );
}
