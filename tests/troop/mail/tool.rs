//! The `mail` tool.

use serde_json::json;

use super::{drop_off, inbox, list, mail, network, send};
use crate::kit::{Rig, Say, assert_has, assert_lacks};

#[test]
fn an_agent_checks_reads_answers_searches_and_files_its_mail() {
    let rig = Rig::new();
    network(&rig, &["ann", "bob"]);
    let letter = json!({"from": "ann", "cc": ["bob"], "subject": "VAT", "message": "Round once"});
    drop_off(&rig, "lead", "first", letter);
    assert_has(&mail(&rig, json!({"action": "check"})), "first unread, from ann: VAT | Round once");
    assert_has(&mail(&rig, json!({"action": "read", "id": "first"})), "Round once");
    assert_has(&mail(&rig, json!({"action": "check"})), "first from ann");

    mail(&rig, json!({"action": "reply", "id": "first", "body": "Why?"}));
    mail(&rig, json!({"action": "reply_all", "id": "first", "body": "Agreed"}));
    assert_eq!((inbox(&rig, "ann").len(), inbox(&rig, "bob").len()), (2, 1));
    assert!(list(&rig, &[]).iter().all(|letter| letter["thread"] == "first"));

    mail(&rig, json!({"action": "archive", "id": "first"}));
    assert_has(&mail(&rig, json!({"action": "check"})), "No mail in inbox");
    assert_eq!(mail(&rig, json!({"action": "search", "query": "round|AGREED"})).lines().count(), 2);
    mail(&rig, json!({"action": "delete", "id": "first"}));
    assert_has(&mail(&rig, json!({"action": "search", "query": "round"})), "No letter");
    let outside = rig.tool("mail", &json!({"action": "delete", "id": "../sent"}), &[]).exits(1);
    assert_has(&outside.stderr, "there is no letter");
}

#[test]
fn an_agent_lists_and_cancels_what_it_has_scheduled() {
    let rig = Rig::new();
    mail(
        &rig,
        json!({"action": "note", "subject": "Look", "body": "at CI", "every": 600, "times": 3}),
    );
    let line = mail(&rig, json!({"action": "pending"}));
    assert_has(&line, "every 600 s, 3 more: Look");
    mail(&rig, json!({"action": "cancel", "id": line.split(' ').next()}));
    assert_has(&mail(&rig, json!({"action": "pending"})), "Nothing");
    let far = json!({"action": "note", "body": "x", "delay": u64::MAX});
    assert_has(&rig.tool("mail", &far, &[]).exits(1).stderr, "ten years");
}

#[test]
fn a_long_letter_is_read_in_parts() {
    let rig = Rig::new();
    let id = send(&rig, &["--to", "lead", &format!("{}END", "é".repeat(20_000))]);
    let (mut offset, mut parts) = (0, Vec::new());
    loop {
        let arguments = json!({"action": "read", "id": id, "offset": offset});
        let part = rig.tool("mail", &arguments, &["--context", "16384"]).ok().stdout;
        parts.push(part.matches('é').count());
        let Some((_, next)) = part.split_once("[Read on with offset ") else {
            break assert_has(&part, "END");
        };
        offset = next.trim_end_matches([']', '\n']).parse().unwrap();
    }
    assert!(parts.len() > 1);
    assert_eq!(parts.iter().sum::<usize>(), 20_000);
}

#[test]
fn attachments_obey_the_read_policy_and_keys_stay_out() {
    const KEY: &str = "sk-test-0123456789abcdef";
    let rig = Rig::new().with_env("OPENAI_API_KEY", KEY);
    let hidden = rig.write(rig.home.join(".ssh/id_test"), "private");
    rig.write(".env", "NAME=value");
    rig.write("notes.txt", format!("the key is {KEY}"));
    let attach = |file: &str| {
        rig.tool(
            "mail",
            &json!({"action": "send", "to": "human", "body": "x", "attachments": [file]}),
            &[],
        )
    };
    assert_has(&attach(hidden.to_str().unwrap()).exits(3).stderr, "keys or passwords");
    attach(".env").exits(3);
    assert_has(&attach("notes.txt").exits(1).stderr, "holds a key");
    assert!(list(&rig, &[]).is_empty());

    mail(&rig, json!({"action": "send", "to": "human", "subject": KEY, "body": KEY}));
    send(&rig, &["--to", "lead", KEY]);
    let stored = rig.run(&["mail", "list", "--json"]).ok().stdout;
    assert_lacks(&stored, KEY);
    assert_eq!(stored.matches("[redacted]").count(), 3);
}

#[test]
fn a_recipient_can_open_its_attachments_and_no_other_file() {
    let rig = Rig::new();
    let file = rig.write(rig.root.join("outside/counts.csv"), "word,7");
    let id = send(&rig, &["--to", "lead", "--attach", file.to_str().unwrap(), "See"]);
    std::fs::remove_file(file).unwrap();
    let hidden = rig.write(rig.home.join(".ssh/id_test"), "private");
    drop_off(
        &rig,
        "lead",
        "sly",
        json!({"from": "ann", "message": "See", "attachments": [hidden]}),
    );
    let mut ids = vec![id, "sly".into()];
    rig.model.script(move |request| {
        let last =
            request.json()["messages"].as_array().unwrap().last().unwrap()["content"].clone();
        let path =
            last.as_str().unwrap().lines().find_map(|line| line.strip_prefix("Attachment: "));
        match path {
            Some(path) => Say::call("read", json!({"path": path})),
            None => ids.pop().map_or(Say::text("Done"), |id| {
                Say::call("mail", json!({"action": "read", "id": id}))
            }),
        }
    });
    rig.run(&["-p", "Read your mail"]);
    let results = rig.model.tool_results();
    assert_has(&results[1], "keys or passwords");
    assert_has(&results[3], "word,7");
}

#[test]
fn private_mail_goes_only_to_contacts_that_the_user_allowed() {
    let rig = Rig::new();
    rig.configure("[mail]\nprivate = true");
    network(&rig, &["ann"]);
    let to_ann = json!({"action": "send", "to": "human", "bcc": "ann", "body": "Hi"});
    assert_has(&rig.tool("mail", &to_ann, &[]).exits(1).stderr, "ann is not a contact");
    mail(&rig, json!({"action": "send", "to": "human", "body": "Hi"}));

    let add = json!({"action": "add_contact", "address": "ann"});
    rig.tool("mail", &add, &[]).exits(3);
    rig.tool("mail", &add, &["--yes"]).ok();
    mail(&rig, to_ann.clone());
    assert_eq!(inbox(&rig, "ann").len(), 1);
    mail(&rig, json!({"action": "remove_contact", "address": "ann"}));
    rig.tool("mail", &to_ann, &[]).exits(1);
}

#[test]
fn a_note_to_self_is_recalled_by_a_later_session_until_it_is_read() {
    let rig = Rig::new();
    let is_reminded = || {
        rig.model.say([Say::text("Hello")]);
        rig.run(&["-p", "Hi"]).ok();
        rig.model.chats().last().unwrap().text().contains("1 unread letter")
    };
    assert!(!is_reminded());
    mail(&rig, json!({"action": "note", "body": "Check the refunds"}));
    assert!(is_reminded());
    mail(&rig, json!({"action": "read", "id": inbox(&rig, "lead")[0]["id"]}));
    assert!(!is_reminded());
}

#[test]
fn a_letter_to_the_human_is_an_event_of_the_conversation() {
    let rig = Rig::new();
    let call =
        Say::call("mail", json!({"action": "send", "to": "human", "body": "It is per invoice"}));
    rig.model.say([call, Say::text("Sent")]);
    let events = rig.run(&["-p", "Tell me", "--output", "stream-json"]).ok().events();
    let shown = events.iter().find(|event| event["type"] == "mail_to_human").unwrap();
    assert_eq!(shown["letter"]["body"], "It is per invoice");
}
