//! The limits of mail and agents. Those on what other runtimes write are in `mail::foreign`.

use serde_json::json;

use super::MIB;
use crate::avatars::cast;
use crate::kit::{Rig, Run, Say, assert_has, wait_until};
use crate::mail::{list, network};

fn capped(rig: &Rig, line: &str, input: &str) -> Run {
    rig.run_capped(&line.split(' ').collect::<Vec<_>>(), input)
}

#[test]
fn input_at_each_limit_is_taken() {
    let rig = Rig::new();
    rig.write("a", "a");
    rig.write("full", vec![b'a'; 16 * MIB]);
    let (subject, body) = ("é".repeat(200), "é".repeat(50_000));
    let files = " --attach a".repeat(19);
    capped(&rig, &format!("mail send --to lead -s {subject} --attach full{files}"), &body).ok();
    let letter = &list(&rig, &[])[0];
    assert!(letter["subject"] == subject && letter["body"] == body);
    assert_eq!(letter["attachments"].as_array().unwrap().len(), 20);
    capped(&rig, "mail send --to lead Hi --delay 87840h", "").ok();
    capped(&rig, &format!("mail search {}", "x".repeat(2000)), "").ok();
}

#[test]
fn a_file_past_its_limit_is_named() {
    let rig = Rig::new();
    let root = network(&rig, &[]);
    let padded = |json: &str, bytes: usize| json.to_owned() + &" ".repeat(bytes - json.len());
    for (name, past) in [("at", 0), ("past", 1)] {
        let letter = padded(r#"{"from": "ann", "body": "Hi"}"#, 4 * MIB + past);
        rig.write(root.join(format!("lead/mailbox/inbox/{name}.json")), letter);
        rig.write(root.join(name).join(".agent.json"), padded(r#"{"admin": {}}"#, 16 * MIB + past));
    }
    let letters = capped(&rig, "mail list --json", "").ok();
    assert_eq!(letters.json()[0]["id"], "at");
    assert_has(&letters.stderr, "past.json (larger than 4 MiB)");
    let agents = capped(&rig, "agent list --json", "").ok().json();
    assert_eq!(agents[0]["reason"], json!(null));
    assert_has(agents[2]["reason"].as_str().unwrap(), "16 MiB");
}

#[test]
fn a_ledger_of_any_length_gives_the_parents() {
    let rig = Rig::new();
    let root = network(&rig, &[]);
    rig.write(root.join("heir/.agent.json"), r#"{"admin": {}}"#);
    let line =
        |name: &str| format!("{}\n", json!({"working_dir": name, "mission": "x".repeat(50_000)}));
    rig.write(root.join("lead/delegates/ledger.jsonl"), line("gone").repeat(340) + &line("heir"));
    assert_eq!(capped(&rig, "agent list --json", "").ok().json()[0]["parent"], "lead");
}

#[test]
fn a_contacts_note_and_an_avatars_answer_are_cut_where_it_shows() {
    let rig = Rig::new();
    let line = format!("mail contacts --json --add lead --note {}", "n".repeat(501));
    assert_eq!(capped(&rig, &line, "").ok().json()[0]["note"], "n".repeat(497) + "...");

    let answer: String = (0..8000).map(|n| format!("{n:04} ")).collect();
    cast(&rig, [(&"a".repeat(64), vec![Say::text(&(answer + "!"))])]);
    capped(&rig, &format!("agent spawn {} --mission Count", "a".repeat(64)), "").ok();
    wait_until("it reports", || !list(&rig, &[]).is_empty());
    assert_has(list(&rig, &[])[0]["body"].as_str().unwrap(), "[1 bytes left out]");
}
