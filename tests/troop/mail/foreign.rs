//! Files as other runtimes really leave them, and those past a limit.

use serde_json::{Value, json};

use super::client::Client;
use super::{drop_off, inbox, list, mail, model_hears, network, run_lead, send};
use crate::kit::pty::Terminal;
use crate::kit::rig::CAPPED;
use crate::kit::{Rig, Run, assert_has, wait_until};

fn capped(rig: &Rig, args: &[&str]) -> Run {
    rig.run_capped(args, "")
}

#[test]
fn a_field_of_the_wrong_type_loses_no_letter_or_contact() {
    let rig = Rig::new();
    let fields = json!({"from": "ann", "subject": 42, "message": "Here", "attachments": "a.txt", "cc": [7, "bob"], "id": 1});
    drop_off(&rig, "lead", "k1", fields);
    let letter = &inbox(&rig, "lead")[0];
    assert_eq!(
        [&letter["subject"], &letter["attachments"], &letter["cc"]],
        [&json!("42"), &json!(["a.txt"]), &json!(["bob"])]
    );
    let file = network(&rig, &[]).join("human/mailbox/contacts.json");
    rig.write(file, r#"[{"address": "lead", "name": "Boss", "note": null}]"#);
    assert_has(&rig.run(&["mail", "contacts"]).ok().stdout, "Boss");
}

#[test]
#[cfg(unix)]
fn a_pipe_in_place_of_a_letter_holds_nothing_up() {
    let rig = Rig::new();
    let pipe = network(&rig, &[]).join("lead/mailbox/inbox/pipe.json");
    assert!(rig.program("mkfifo", &[pipe.to_str().unwrap()]).status().unwrap().success());
    send(&rig, &["--to", "lead", "Hi"]);
    assert_eq!(list(&rig, &[]).len(), 1);
}

#[test]
fn a_claimed_letter_keeps_its_files_and_a_probe_is_left_to_the_kernel() {
    let rig = Rig::new();
    let outbox = network(&rig, &[]).join("human/mailbox/outbox");
    let letter = |body: &str| json!({"from": "human", "to": ["lead"], "message": body, "attachments": ["/gone/a.txt"]});
    rig.write(outbox.join("c1/message.json"), letter("With a file").to_string());
    rig.write(outbox.join("c1/attachments/a.txt"), "kept");
    rig.write(outbox.join("c2/message.json"), letter(r#"{"type": "runtime.probe"}"#).to_string());
    mail(&rig, json!({"action": "check"}));

    let [letter] = &inbox(&rig, "lead")[..] else { panic!("{:#?}", inbox(&rig, "lead")) };
    assert_eq!(rig.read(letter["attachments"][0].as_str().unwrap()), "kept");
    assert!(rig.exists(outbox.join("c2")));
}

#[test]
fn the_contacts_of_a_lingtai_node_stay_a_table() {
    let rig = Rig::new();
    let dir = network(&rig, &[]).join("nora");
    rig.write(dir.join(".agent.json"), r#"{"name": "nora", "runtime": "claude-code"}"#);
    rig.run(&["mail", "contacts", "--agent", "nora", "--add", "lead", "--name", "Boss"]).ok();
    let stored: Value = serde_json::from_str(&rig.read(dir.join("mailbox/contacts.json"))).unwrap();
    assert_eq!(stored["Boss"]["address"], "lead");
}

#[test]
fn a_node_passes_its_covenant_on_and_is_not_said_to_obey_signals() {
    let rig = Rig::capped();
    let root = network(&rig, &[]);
    let mut node = Client::node(&rig, &["--name", "guest"]);
    rig.write(root.join("guest/covenant.md"), "Never push");
    node.call("avatar", json!({"action": "spawn", "name": "heir", "mission": "Count"}));
    assert_eq!(rig.read(root.join("heir/covenant.md")), "Never push");
    assert_has(&rig.run(&["agent", "suspend", "guest"]).exits(1).stderr, "takes no signals");

    let mut refusal = |tool, arguments| node.call(tool, arguments)["error"].to_string();
    let long = |bytes: usize| "x".repeat(bytes + 1);
    assert_has(
        &refusal("avatar", json!({"action": "spawn", "name": "b", "mission": long(50_000)})),
        "50000",
    );
    assert_has(
        &refusal("system", json!({"action": "wake", "target": "heir", "prompt": long(256 << 10)})),
        "256 KiB",
    );
    assert_has(
        &refusal("mapping", json!({"action": "set_memory", "content": long(1 << 20)})),
        "1 MiB",
    );
    assert!(!rig.exists(root.join("b")));
}

#[test]
fn a_damaged_manifest_is_mended_and_a_prompt_that_is_too_long_is_set_aside() {
    let rig = Rig::capped();
    let dir = network(&rig, &[]).join("lead");
    rig.write(dir.join(".agent.json"), "{");
    rig.write(dir.join(".prompt"), "x".repeat((256 << 10) + 1));
    let _lead = run_lead(&rig, &[]);
    model_hears(&rig, "longer than 256 KiB");
    assert!(rig.exists(dir.join(".prompt.refused")));
    wait_until("the lead is one of troop's again", || {
        rig.run(&["agent", "list", "--json"]).ok().json()[0]["runtime"] == "troop"
    });
}

#[test]
fn what_one_file_can_cost_is_bounded() {
    let rig = Rig::capped();
    let names: Vec<_> = (0..200_000).map(|n| n.to_string()).collect();
    let wide = json!({"from": "x".repeat(1 << 20), "to": names, "subject": "y".repeat(1 << 20), "message": "Wide"});
    drop_off(&rig, "lead", "wide", wide);
    drop_off(&rig, "lead", "huge", json!({"from": "ann", "message": "x".repeat(4 << 20)}));
    let listed = capped(&rig, &["mail", "list", "--json"]).ok().json();
    let [letter] = &listed.as_array().unwrap()[..] else { panic!("the huge one was read") };
    assert_eq!(
        (letter["from"].as_str().unwrap().len(), letter["to"].as_array().unwrap().len()),
        (1024, 1000)
    );

    let contacts = network(&rig, &[]).join("human/mailbox/contacts.json");
    rig.write(&contacts, " ".repeat((4 << 20) + 1));
    assert_has(&capped(&rig, &["mail", "contacts"]).exits(1).stderr, "4096 KiB");
}

#[test]
fn input_just_past_each_limit_of_mail_and_agents_is_refused() {
    let rig = Rig::capped();
    let id = send(&rig, &["--to", "lead", "-s", &"s".repeat(201), "--every", "1h", "Hi"]);
    let folder = network(&rig, &[]).join("human/mailbox/schedules");
    let schedule = rig.read(folder.join(format!("{id}.json")));
    assert_has(&schedule, &format!("\"{}...\"", "s".repeat(197)));
    for copy in (1..100).map(|n| format!("s{n}")) {
        rig.write(folder.join(format!("{copy}.json")), schedule.replace(&id, &copy));
    }
    rig.write("a", "a");
    for (line, limit) in [
        ("mail send --to lead Hi --every 1h".into(), "100 letters"),
        ("mail send --to lead Hi --every 999ms".into(), "once a second"),
        ("mail send --to lead Hi --every 1h --attach a".into(), "no attachments"),
        ("mail send --to lead Hi --delay 87841h".into(), "ten years"),
        (format!("mail search {}", "x".repeat(2001)), "2000 bytes"),
        (format!("agent spawn {} --mission Count", "x".repeat(65)), "64 letters"),
    ] {
        assert_has(&capped(&rig, &line.split(' ').collect::<Vec<_>>()).exits(1).stderr, limit);
    }
}

#[test]
fn a_full_event_log_makes_way_for_a_new_one() {
    let rig = Rig::capped();
    let log = rig.write(network(&rig, &[]).join("human/logs/events.jsonl"), "");
    std::fs::File::options().write(true).open(&log).unwrap().set_len((32 << 20) + 1).unwrap();
    capped(&rig, &["mail", "send", "--to", "lead", "Hi"]).ok();
    assert!(rig.read(&log).starts_with(r#"{"type":"mail_sent""#));
    assert!(rig.exists(log.with_extension("jsonl.1")));
}

#[test]
fn the_agents_pane_stops_at_two_thousand() {
    let rig = Rig::capped();
    let names: Vec<_> = (0..1999).map(|n| format!("a{n}")).collect();
    network(&rig, &Vec::from_iter(names.iter().map(String::as_str)));
    // You are one of them, and the lead is one too many.
    let terminal = Terminal::of_program(&rig, "sh", &CAPPED, (200, 40));
    terminal.wait_for("1 not shown  0 of 1999 active");
}
