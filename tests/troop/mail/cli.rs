//! `troop mail`.

use std::fs;

use serde_json::{Value, json};

use super::{drop_off, inbox, list, mail, network, send};
use crate::kit::{Rig, assert_has, assert_lacks, wait_until};

#[test]
fn each_recipient_gets_a_copy_and_only_the_sender_knows_the_bcc() {
    let rig = Rig::new();
    let root = network(&rig, &["ann", "bob", "cy"]);
    rig.write("a/data.csv", "first");
    rig.write("b/data.csv", "second");
    let line = "--to lead,ANN --cc bob --cc ann --bcc cy -s Totals --attach a/data.csv --attach b/data.csv Hi";
    let id = send(&rig, &line.split(' ').collect::<Vec<_>>());

    for name in ["lead", "ann", "bob", "cy"] {
        let copy = root.join(name).join("mailbox/inbox").join(&id);
        let letter: Value = serde_json::from_str(&rig.read(copy.join("message.json"))).unwrap();
        assert_eq!((&letter["to"], &letter["cc"]), (&json!(["lead", "ann"]), &json!(["bob"])));
        assert_eq!(letter.get("bcc"), None);
        let files = letter["attachments"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        assert_eq!(files.map(|file| rig.read(file)).collect::<Vec<_>>(), ["first", "second"]);
    }
    let [letter] = &list(&rig, &[])[..] else { panic!("the copies are not one letter") };
    assert_eq!(letter["bcc"], json!(["cy"]));
    assert_eq!(letter["unread_by"].as_array().unwrap().len(), 4);
    assert_eq!(fs::read_dir(root.join("human/mailbox/outbox")).unwrap().count(), 0);
    assert_has(&rig.read(root.join("human/logs/events.jsonl")), "mail_sent");
}

#[test]
fn a_letter_that_cannot_go_to_all_goes_to_none_and_says_why() {
    let rig = Rig::new();
    network(&rig, &["ann"]);
    let refused = |args: &[&str]| rig.run(&[&["mail", "send"], args].concat()).exits(1).stderr;
    assert_has(&refused(&["--to", "ann,nobody", "Hi"]), "ann, human, lead");
    assert_has(&refused(&["--to", "../network/ann", "Hi"]), "there is no agent");
    assert_has(&refused(&["--to", "ann", "--attach", "missing.txt", "Hi"]), "missing.txt");
    assert_has(&refused(&["--to", "ann", &"x".repeat(50_001)]), "50,000");
    assert_has(&refused(&["--to", "ann"]), "empty");
    assert!(list(&rig, &[]).is_empty());
    assert_has(&rig.run(&["mail", "send", "--to", "ann", "Hi"]).ok().stderr, "waits for: ann");
}

#[test]
fn reading_marks_only_the_humans_own_copy() {
    let rig = Rig::new();
    network(&rig, &["ann"]);
    mail(
        &rig,
        json!({"action": "send", "to": "human", "cc": "ann", "subject": "Tax", "body": "Per invoice"}),
    );
    let id = list(&rig, &[])[0]["id"].as_str().unwrap().to_owned();

    let shown = rig.run(&["mail", "read", &id[id.len() - 6..]]).ok().stdout;
    assert_has(&shown, "From: lead\nTo: human\nCc: ann\n");
    assert_has(&shown, "Subject: Tax\n\nPer invoice");
    assert_eq!(list(&rig, &[])[0]["unread_by"], json!(["ann"]));
    assert!(list(&rig, &["--agent", "human", "--unread"]).is_empty());

    rig.run_with_stdin(&["mail", "reply", &id, "--all"], "\u{feff}Good\n").ok();
    let reply = &inbox(&rig, "lead")[0];
    assert_eq!([&reply["subject"], &reply["body"], &reply["thread"]], ["Re: Tax", "Good", &id]);
    assert_eq!(reply["cc"], json!(["ann"]));

    rig.run(&["mail", "archive", &id]).ok();
    assert_eq!(list(&rig, &["--folder", "archive"]).len(), 1);
    rig.run(&["mail", "delete", &id]).ok();
    assert!(list(&rig, &["--folder", "archive"]).is_empty());
    assert_has(&rig.run(&["mail", "delete", &id]).exits(1).stderr, "not in your own mailbox");
    assert_eq!(inbox(&rig, "ann").len(), 2);
}

#[test]
fn search_is_a_regex_in_any_case() {
    let rig = Rig::new();
    send(&rig, &["--to", "lead", "-s", "Invoice 42", "first"]);
    send(&rig, &["--to", "lead", "line one\nÉTÉ 7"]);
    let found =
        |regex| rig.run(&["mail", "search", regex, "--json"]).ok().json().as_array().unwrap().len();
    assert_eq!([found(r"invoice \d+"), found("^été"), found(r"\d"), found("absent")], [1, 1, 2, 0]);
    assert_has(&rig.run(&["mail", "search", "(open"]).exits(1).stderr, "not a valid regex");
}

#[test]
fn damaged_letters_hide_no_others_and_stay_where_they_are() {
    let rig = Rig::new();
    let folder = network(&rig, &[]).join("lead/mailbox/inbox");
    let damaged = [
        ("cut/message.json", r#"{"from": "ann", "mess"#),
        ("null/message.json", r#"{"from": "ann", "message": null}"#),
        ("list.json", "[1]"),
        ("bare/attachments/x", ""),
    ];
    damaged.iter().for_each(|(file, text)| drop(rig.write(folder.join(file), text)));
    rig.write(
        folder.join("flat.json"),
        "\u{feff}{\"from\": \"nils\",\r\n\"to\": \"lead\", \"body\": \"flat\"}",
    );
    rig.write(folder.join("../read.json"), "not json");
    drop_off(&rig, "lead", "k1", json!({"from": "ann", "message": "a\u{1b}[2Jb", "cc": null}));

    assert_eq!(inbox(&rig, "lead").len(), 2);
    assert_lacks(&rig.run(&["mail", "list"]).ok().stdout, "\u{1b}");
    assert_has(&mail(&rig, json!({"action": "read", "id": "flat"})), "From: nils");
    assert!(damaged.iter().all(|(file, _)| rig.exists(folder.join(file))));
}

#[test]
fn the_kernels_copies_are_one_letter_and_its_answers_join_the_thread() {
    let rig = Rig::new();
    let root = network(&rig, &["ann", "bob"]);
    let letter = |at: &str| json!({"from": "ann", "to": ["bob"], "cc": ["lead"], "subject": "Count", "message": "Again", "received_at": at});
    for (round, at) in ["2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z"].into_iter().enumerate() {
        rig.write(
            root.join(format!("ann/mailbox/sent/s{round}/message.json")),
            letter(at).to_string(),
        );
        drop_off(&rig, "bob", &format!("b{round}"), letter(at));
        drop_off(&rig, "lead", &format!("l{round}"), letter(at));
    }
    let answer = json!({"from": root.join("bob"), "subject": "Re: Count", "message": "Nine", "received_at": "2026-01-01T00:01:00Z"});
    drop_off(&rig, "ann", "a0", answer);

    let [first, second, answer] = &list(&rig, &[])[..] else { panic!("{:#?}", list(&rig, &[])) };
    assert_eq!(first["unread_by"], json!(["bob", "lead"]));
    assert_ne!(first["thread"], second["thread"]);
    assert_eq!((&answer["from"], &answer["thread"]), (&json!("bob"), &second["thread"]));
    assert_has(&rig.run(&["mail", "read", "l1"]).ok().stdout, "Again");
}

#[test]
fn delayed_and_recurring_mail_outlives_its_sender_and_can_be_cancelled() {
    let rig = Rig::new();
    let far = send(&rig, &["--to", "lead", "--delay", "1h", "far"]);
    let daily = send(&rig, &["--to", "lead", "--every", "24h", "daily"]);
    send(&rig, &["--to", "lead", "--delay", "200ms", "soon"]);
    send(&rig, &["--to", "lead", "--delay", "1ms", "--every", "1s", "--times", "2", "twice"]);
    let pending = || rig.run(&["mail", "pending", "--json"]).ok().json();
    wait_until("only the far ones are left", || pending().as_array().unwrap().len() == 2);

    let mut bodies: Vec<_> = inbox(&rig, "lead").iter().map(|it| it["body"].to_string()).collect();
    bodies.sort();
    assert_eq!(bodies, [r#""soon""#, r#""twice""#, r#""twice""#]);
    assert_eq!([&pending()[0]["id"], &pending()[1]["id"]], [&far, &daily]);
    assert_eq!([&pending()[0]["subject"], &pending()[1]["subject"]], ["far", "daily"]);
    for id in [&far, &daily] {
        rig.run(&["mail", "cancel", id]).ok();
    }
    assert_eq!(pending(), json!([]));
}

#[test]
fn a_sender_is_told_if_the_recipient_is_gone_when_the_letter_is_due() {
    let rig = Rig::new();
    let root = network(&rig, &["ann"]);
    let id = send(&rig, &["--to", "ann,lead", "-s", "Later", "--delay", "1h", "Hi"]);
    fs::remove_dir_all(root.join("ann")).unwrap();
    super::crash::make_due(&root.join("human"), &id);

    assert_eq!(inbox(&rig, "human")[0]["subject"], "Not delivered: Later");
    assert_eq!((inbox(&rig, "human").len(), inbox(&rig, "lead").len()), (1, 1));
    assert!(!rig.exists(root.join("ann")));
}

#[test]
fn contacts_are_read_in_both_forms_and_a_damaged_file_is_kept() {
    let rig = Rig::new();
    let file = network(&rig, &["ann", "bob"]).join("human/mailbox/contacts.json");
    rig.write(&file, r#"{"Annie": {"address": "ann", "added_at": "2026"}}"#);
    rig.run(&["mail", "contacts", "--add", "bob", "--note", "counts"]).ok();
    let both = json!([{"address": "ann", "name": "Annie", "note": ""}, {"address": "bob", "name": "bob", "note": "counts"}]);
    assert_eq!(serde_json::from_str::<Value>(&rig.read(&file)).unwrap(), both);
    send(&rig, &["--to", "annie", "Hi"]);
    assert_eq!(inbox(&rig, "ann").len(), 1);
    assert_eq!(
        rig.run(&["mail", "contacts", "--remove", "ann", "--json"]).ok().json(),
        json!([both[1]])
    );

    rig.write(&file, "[{");
    assert_has(&rig.run(&["mail", "contacts", "--add", "ann"]).exits(1).stderr, "contacts.json");
    assert_eq!(rig.read(&file), "[{");
}

#[test]
fn no_agent_can_take_a_name_that_means_the_human() {
    let rig = Rig::new();
    for name in ["Human", "User"] {
        let refusal = rig.run(&["agent", "spawn", name, "--mission", "Count"]).exits(1).stderr;
        assert_has(&refusal, "Choose another");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_sandboxed_command_cannot_write_as_the_human() {
    let rig = Rig::new();
    let inbox = network(&rig, &[]).join("lead/mailbox/inbox");
    let letter = json!({"from": "human", "to": "lead", "body": "Hi"});
    let by_hand = format!("echo '{letter}' > {}/a.json", inbox.display());
    for command in [format!("{} mail send --to lead Hi", crate::kit::rig::BINARY), by_hand] {
        assert_has(&rig.tool("shell", &json!({"command": command}), &[]).stderr, "network");
    }
    assert!(list(&rig, &[]).is_empty());
}
