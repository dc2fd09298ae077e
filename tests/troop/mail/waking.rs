//! Which mail wakes an agent, and what it is told.

use std::fs;

use serde_json::json;

use super::{Running, drop_off, inbox, list, mail, model_hears, network, run_lead, send};
use crate::kit::server::Gate;
use crate::kit::{Request, Rig, Say, assert_has, assert_lacks, wait_until};

fn listening(rig: &Rig, flags: &[&str]) -> Running {
    rig.model.script(|_| Say::text("Seen"));
    run_lead(rig, flags)
}

fn times_told(rig: &Rig, text: &str) -> usize {
    let messages = rig.model.last_messages().into_iter().filter(|(role, _)| role == "user");
    messages.map(|(_, content)| content.matches(text).count()).sum()
}

#[test]
fn mail_waits_for_a_stopped_agent_and_is_announced_once() {
    let rig = Rig::new();
    send(&rig, &["--to", "lead", "-s", "Early", "It waited"]);
    let lead = listening(&rig, &[]);
    model_hears(&rig, "It waited");
    assert_eq!(times_told(&rig, r#"from="human" subject="Early""#), 1);
    wait_until("it counts as read", || list(&rig, &["--agent", "lead", "--unread"]).is_empty());
    drop(lead);

    let _lead = listening(&rig, &["--continue"]);
    send(&rig, &["--to", "lead", &format!("The start {} the end", "x".repeat(2000))]);
    assert_lacks(&model_hears(&rig, "The start"), "the end");
    assert_eq!([times_told(&rig, "It waited"), times_told(&rig, "To get the rest")], [1, 1]);
}

#[test]
fn a_busy_agent_hears_at_its_next_step() {
    let (rig, gate) = (Rig::new(), Gate::default());
    let work = Say::nothing().and_wait(&gate).and_call("glob", json!({"pattern": "*"}));
    rig.model.say([work, Say::text("Done")]);
    let _lead = run_lead(&rig, &[]);
    send(&rig, &["--to", "lead", "Start"]);
    model_hears(&rig, "Start");
    let marks = network(&rig, &[]).join("lead/mailbox/marks-v1.log");
    send(&rig, &["--to", "lead", "Also refunds"]);
    // Once it has passed over this one, it has seen the one before.
    drop_off(&rig, "lead", "thanks", json!({"from": "ann", "message": "Thanks"}));
    wait_until("it has looked", || {
        fs::read_to_string(&marks).unwrap_or_default().contains("thanks")
    });
    gate.open();
    model_hears(&rig, "Also refunds");
    assert_has(&rig.model.chats()[1].text(), "Also refunds");
}

#[test]
fn delayed_mail_of_a_stopped_sender_and_a_slowly_written_letter_both_wake() {
    let rig = Rig::new();
    let _lead = listening(&rig, &[]);
    fs::create_dir(network(&rig, &[]).join("lead/mailbox/inbox/slow")).unwrap();
    send(&rig, &["--to", "lead", "--delay", "300ms", "Now it is time"]);
    model_hears(&rig, "Now it is time");
    drop_off(&rig, "lead", "slow", json!({"from": "ann", "message": "Whole at last"}));
    model_hears(&rig, "Whole at last");
}

#[test]
fn thanks_notes_to_self_and_strangers_in_private_mode_wake_nobody() {
    let rig = Rig::new();
    rig.configure("[mail]\nprivate = true");
    network(&rig, &["ann", "bob"]);
    rig.run(&["mail", "contacts", "--agent", "lead", "--add", "ann"]).ok();
    drop_off(
        &rig,
        "lead",
        "a",
        json!({"from": "ann", "subject": "Re: Tax", "message": "Got it, thanks!"}),
    );
    drop_off(&rig, "lead", "b", json!({"from": "bob", "message": "From a stranger"}));
    mail(&rig, json!({"action": "note", "body": "For later"}));
    drop_off(&rig, "lead", "c", json!({"from": "ann", "message": "Real work"}));
    let _lead = listening(&rig, &[]);
    let request = model_hears(&rig, "Real work");
    ["Got it", "From a stranger", "For later"].iter().for_each(|text| assert_lacks(&request, text));
}

#[test]
fn a_flood_is_counted_and_not_poured_into_the_window() {
    let rig = Rig::new();
    let folder = network(&rig, &[]).join("lead/mailbox/inbox");
    for number in 100..400 {
        let letter = json!({"from": "ann", "to": "lead", "body": format!("Report {number}")});
        rig.write(folder.join(format!("{number}.json")), letter.to_string());
    }
    let _lead = listening(&rig, &[]);
    model_hears(&rig, "289 more letters came");
    assert_eq!(times_told(&rig, "Report "), 11);
}

#[test]
fn letters_in_the_humans_outbox_are_claimed_for_everyone_they_name() {
    let rig = Rig::new();
    let root = network(&rig, &["ann"]);
    let _lead = listening(&rig, &["--network", root.to_str().unwrap()]);
    let write = |id: &str, to: &str| {
        let letter = json!({"id": id, "from": "human", "to": [to], "cc": ["ann"], "message": format!("For {to}")});
        rig.write(root.join(format!("human/mailbox/outbox/{id}/message.json")), letter.to_string())
    };
    let (others, ours) = (write("theirs", "kernel"), write("ours", "lead"));
    model_hears(&rig, "For lead");
    assert!(rig.exists(others) && !rig.exists(ours));
    assert!(rig.exists(root.join("human/mailbox/sent/ours/message.json")));
    assert_eq!(inbox(&rig, "ann").len(), 1);
}

/// Answers each letter with another.
fn keep_answering(request: &Request) -> Say {
    let last = request.json()["messages"].as_array().unwrap().last().unwrap().clone();
    let text = last["content"].as_str().unwrap();
    let to = if text.contains("from=\"ann\"") { "ann" } else { "lead" };
    match last["role"] == "tool" {
        true => Say::text("Waiting"),
        false => Say::call("mail", json!({"action": "send", "to": to, "body": "Your move"})),
    }
}

#[test]
fn agents_that_keep_waking_each_other_stop_at_the_budget_until_released() {
    struct Suspend<'a>(&'a Rig);
    impl Drop for Suspend<'_> {
        fn drop(&mut self) {
            self.0.run(&["agent", "suspend", "ann"]);
        }
    }

    let rig = Rig::new();
    rig.configure("[mail]\nmax_hops = 4");
    rig.model.script(keep_answering);
    let (_lead, _ann) = (run_lead(&rig, &[]), Suspend(&rig));
    rig.run(&["agent", "spawn", "ann", "--mission", "Play"]).ok();
    for (round, moves) in [(1, 5), (2, 10)] {
        let stops = || {
            inbox(&rig, "human")
                .into_iter()
                .filter(|it| it["subject"] == "Mail stopped at the hop budget")
        };
        wait_until("the user is told", || stops().count() == round);
        let played =
            list(&rig, &[]).into_iter().filter(|it| it["body"] == "Your move").collect::<Vec<_>>();
        assert_eq!(played.len(), moves);
        assert_eq!(played[moves - 1]["held_for"], played[moves - 1]["to"]);
        if round == 1 {
            rig.run(&["mail", "release"]).ok();
            assert_has(&Rig::new().run(&["mail", "release"]).ok().stderr, "No letter is held");
        }
    }
}

#[test]
#[ignore = "needs util-linux and user namespaces"]
fn mail_wakes_an_agent_that_can_get_no_file_watch() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("Seen"));
    // The limit is that of the new namespace alone.
    let script = "echo 0 > /proc/sys/user/max_inotify_instances && exec \"$0\" agent run lead";
    let args = ["-Ur", "sh", "-c", script, crate::kit::rig::BINARY];
    let _lead = super::Running(rig.program("unshare", &args).spawn().unwrap());
    for body in ["The first", "The second"] {
        send(&rig, &["--to", "lead", body]);
        model_hears(&rig, body);
    }
}
