//! Whom jobs and mail reach, as the people who are heard change.

use serde_json::json;

use super::{ANN, BOB, add_channel, make_due, telegram};
use crate::kit::chat::GROUP;
use crate::kit::served::Served;
use crate::kit::server::Gate;
use crate::kit::{Say, assert_lacks, wait_until};

#[test]
fn one_who_has_become_a_tenant_gets_no_job_of_the_owners() {
    let (rig, chat) = telegram();
    rig.model.say(["Hello.", "The owner's report."].map(Say::text));
    let served = Served::start(&rig, &[]);
    chat.say(ANN, "Hi");
    chat.wait_for(ANN, "Hello.");
    served.stop();

    add_channel(&rig, &chat, &["--tenants"]).ok();
    let served = Served::start(&rig, &[]);
    rig.run(&["cron", "add", "--in", "1s", "Report"]).ok();
    served.wait_for_log("a job is due in session");
    wait_until("the job has run", || rig.model.chats().len() == 2);
    assert_eq!(chat.replies(ANN), ["Hello."]);
}

#[test]
fn a_denied_senders_messages_are_dropped_and_their_jobs_wait_also_in_a_group() {
    let ((rig, chat), gate) = (telegram(), Gate::default());
    let list = |verb| rig.run(&["channel", verb, "telegram", &chat.sender(BOB)]).ok();
    rig.model.say([Say::text("One.").and_wait(&gate), Say::text("Tea.")]);
    list("allow");
    let served = Served::start(&rig, &[]);
    for text in ["/cron in 1h Brew", "First", "Queued", "/status"] {
        chat.say_in_group(BOB, text, true);
    }
    wait_until("the first runs", || rig.model.chats().len() == 1);
    chat.say_in_group(ANN, "/cron", true);
    chat.wait_for(GROUP, "There are no jobs");
    list("deny");
    gate.open();
    chat.say_in_group(ANN, "/help", true);
    chat.wait_for(GROUP, "Write to me");
    make_due(&rig);
    served.wait_for_log("wait until that chat is heard again");
    assert_eq!(rig.model.chats().len(), 1);
    served.stop();

    // A start while he is shut out drops whatever the stop left.
    let served = Served::start(&rig, &[]);
    served.wait_for_log("wait until that chat is heard again");
    served.stop();
    list("allow");
    let _served = Served::start(&rig, &[]);
    chat.wait_for(GROUP, "Tea.");
    assert_lacks(&rig.model.chats().last().unwrap().text(), "Queued");
}

#[test]
fn the_leads_mail_goes_to_the_private_chat_that_used_mail_last() {
    let (rig, chat) = telegram();
    rig.run(&["channel", "allow", "telegram", &chat.sender(BOB)]).ok();
    rig.model.script(|request| {
        let messages = request.json()["messages"].clone();
        let last = messages.as_array().unwrap().last().unwrap().clone();
        match last["content"].as_str().unwrap() {
            _ if last["role"] == "tool" => Say::text("Looked."),
            text if text.contains("Look") => Say::call("mail", json!({"action": "contacts"})),
            _ => Say::text("A letter came."),
        }
    });
    let _served = Served::start(&rig, &[]);
    let holder = || rig.run(&["agent", "list", "--json"]).ok().stdout;
    for user in [BOB, ANN] {
        chat.say(user, "Look");
        chat.wait_for(user, "Looked.");
        chat.say(user, "/status");
        let status = chat.wait_for(user, "in session ");
        let session = &status.split_once("in session ").unwrap().1[..10];
        wait_until("it has the lease", || holder().contains(session));
    }
    chat.say_in_group(BOB, "Look", true);
    chat.wait_for(GROUP, "Looked.");
    rig.run(&["mail", "send", "--to", "lead", "Private"]).ok();
    chat.wait_for(ANN, "A letter came.");
    assert_eq!((chat.replies(GROUP).len(), chat.replies(BOB).len()), (1, 2));
}
