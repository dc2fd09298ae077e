//! An agent's letters to email addresses.

use mail_parser::MimeHeaders;
use serde_json::{Value, json};

use super::email::{answer, join, parse};
use super::{add, echoing, prompts};
use crate::kit::postal::{PASSWORD, Postal};
use crate::kit::served::Served;
use crate::kit::{Rig, assert_has, wait_until};
use crate::mail::list;

fn letter(to: &str) -> Value {
    json!({"action": "send", "to": [to], "subject": "Totals", "body": "probe-1"})
}

#[track_caller]
fn arrival(rig: &Rig, body: &str) -> Value {
    let find = || {
        list(rig, &["--agent", "lead", "--folder", "inbox"])
            .into_iter()
            .find(|it| it["body"] == body)
    };
    wait_until(&format!("the lead has {body:?}"), || find().is_some());
    find().unwrap()
}

#[test]
fn a_letter_that_cannot_leave_is_refused_and_not_filed_as_sent() {
    let rig = Rig::new();
    let refusal = |run: crate::kit::Run| run.stdout + &run.stderr;
    let mut letter = letter("bob@bob.test");
    assert_has(&refusal(rig.tool("mail", &letter, &["--yes"]).exits(1)), "troop channel add email");
    letter["delay"] = 60.into();
    assert_has(&refusal(rig.tool("mail", &letter, &["--yes"]).exits(1)), "no delay");
    assert_has(
        &rig.run(&["mail", "send", "--to", "bob@bob.test", "hi"]).exits(1).stderr,
        "outside",
    );
    assert_eq!(list(&rig, &[]), [] as [Value; 0]);
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn a_letter_leaves_once_allowed_and_only_its_recipient_can_answer_it() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    rig.write("sums.csv", "1,2\n");
    let mut letter = letter("Bob@bob.test");
    letter["subject"] = "Totals\r\nBcc: eve@eve.test".into();
    (letter["cc"], letter["attachments"]) = (json!(["human"]), json!(["sums.csv"]));
    let refused = rig.tool("mail", &letter, &["--allow", "mail:ann@ann.test"]).exits(3);
    assert_has(&(refused.stdout + &refused.stderr), "--allow mail:bob@bob.test");
    let bounced = rig.tool("mail", &self::letter("nobody@bob.test"), &["--yes"]).exits(1);
    assert_has(&(bounced.stdout + &bounced.stderr), "no such user");

    let allow = ["--allow", "mail:bob@bob.test"];
    rig.tool("mail", &letter, &allow).ok();
    let raw = postal.wait_for("bob", "probe-1");
    let mail = parse(&raw);
    let file = mail.attachment(0).unwrap();
    assert_eq!((file.attachment_name(), file.contents()), (Some("sums.csv"), &b"1,2\n"[..]));
    assert_eq!((postal.inbox("bob").len(), postal.inbox("eve").len()), (1, 0));
    assert_eq!(list(&rig, &[]).len(), 1);
    assert_eq!(list(&rig, &["--agent", "human", "--folder", "inbox"]).len(), 1);

    let _served = Served::start(&rig, &[]);
    postal.submit("eve", "eve", "bot", answer(&raw, "Not hers to answer"));
    postal.submit(
        "bob",
        "bob",
        "bot",
        format!("Message-ID: <1@bob.test>\r\n{}", answer(&raw, "They add up")),
    );
    let arrived = arrival(&rig, "They add up");
    assert_eq!(arrived["from"], "bob@bob.test");
    assert_eq!(list(&rig, &[]).len(), 2);
    rig.tool("mail", &json!({"action": "reply", "id": arrived["id"], "body": "probe-2"}), &allow)
        .ok();
    assert_has(&postal.wait_for("bob", "probe-2"), "In-Reply-To: <1@bob.test>");
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn an_answer_past_its_limit_loses_its_middle() {
    let (rig, postal) = (Rig::capped(), Postal::start());
    join(&rig, &postal, "ann");
    rig.tool("mail", &letter("bob@bob.test"), &["--yes"]).ok();
    let half = "123456789\r\n".repeat(10_000);
    let long = answer(&postal.wait_for("bob", "probe-1"), &format!("A{half}middle{half}Z"));
    let _served = Served::start(&rig, &[]);
    postal.submit("bob", "bob", "bot", long);
    let inbox = || list(&rig, &["--agent", "lead", "--folder", "inbox"]);
    wait_until("it has come", || !inbox().is_empty());
    let id = inbox()[0]["id"].take();
    let body =
        rig.run(&["mail", "read", id.as_str().unwrap(), "--json"]).ok().json()["body"].take();
    let body = body.as_str().unwrap();
    assert!(body.starts_with('A') && body.ends_with('Z') && !body.contains("middle"));
    assert!((200_000..200_050).contains(&body.len()));
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn a_letter_that_is_sent_again_after_a_lost_receipt_is_acted_on_once() {
    let (here, far, postal) = (echoing(), echoing(), Postal::start());
    let args = [postal.add_args("bot"), vec!["--set".into(), postal.lossy_smtp()]].concat();
    add(&here, &args, &postal.address("far"), PASSWORD).ok();
    add(&far, &postal.add_args("far"), &postal.address("bot"), PASSWORD).ok();
    let send = || here.tool("mail", &letter("far@far.test"), &["--yes"]);
    let unsure = send().exits(1);
    assert_has(&(unsure.stdout + &unsure.stderr), "may or may not have left");
    send().ok();
    // Once it is known to have left, the same words are a new letter.
    send().ok();
    wait_until("all have come", || postal.inbox("far").len() == 3);
    let _served = Served::start(&far, &[]);
    postal.submit("bot", "bot", "far", "\r\nprobe-2\r\n");
    postal.wait_for("bot", "Heard probe-2.");
    assert_eq!(prompts(&far).matches("probe-1").count(), 2);
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn two_networks_talk_by_email_and_do_not_answer_each_other_for_ever() {
    let (here, far, postal) = (echoing(), echoing(), Postal::start());
    join(&here, &postal, "far");
    add(&far, &postal.add_args("far"), &postal.address("bot"), PASSWORD).ok();
    let _served = [&here, &far].map(|rig| Served::start(rig, &[]));
    here.tool("mail", &letter("far@far.test"), &["--yes"]).ok();
    let id = arrival(&here, "Heard probe-1.")["id"].take();
    here.tool("mail", &json!({"action": "reply", "id": id, "body": "probe-2"}), &["--yes"]).ok();
    arrival(&here, "Heard probe-2.");
    assert_eq!([postal.inbox("far").len(), postal.inbox("bot").len()], [2, 2]);
}
