use serde_json::json;

use super::{ANN, BOB, add_channel, all_replies, code_in, make_due, telegram, write_outside};
use crate::kit::chat::{Chat, Fault, Service};
use crate::kit::pty::Terminal;
use crate::kit::served::Served;
use crate::kit::server::Gate;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

#[test]
fn nobody_is_heard_until_paired_and_a_code_works_once() {
    let (rig, chat) = (Rig::new(), Chat::start(Service::Telegram));
    let code = add_channel(&rig, &chat, &[]).ok().stdout.trim().to_uppercase();
    rig.model.say([Say::text("Hello, Ann.")]);
    let served = Served::start(&rig, &[]);
    chat.say(ANN, "Before");
    chat.say(ANN, "/pair 000000000000");
    chat.say(ANN, &format!("/pair {code}"));
    chat.say(BOB, &code);
    chat.say(BOB, "Me too");
    chat.say(ANN, "After");
    chat.wait_for(ANN, "Hello, Ann.");
    assert_has(&chat.replies(ANN)[0], "You are paired");
    assert_eq!((chat.replies(BOB).len(), rig.model.chats().len()), (0, 1));
    assert_lacks(&rig.model.chats()[0].text(), "Before");
    assert_eq!(served.log().matches("is not heard").count(), 2);

    rig.run(&["channel", "deny", "telegram", &chat.sender(ANN)]).ok();
    rig.run(&["channel", "allow", "telegram", &chat.sender(BOB)]).ok();
    chat.say(ANN, "/status");
    chat.say(BOB, "/status");
    chat.wait_for(BOB, "I am idle");
    assert_eq!(chat.replies(ANN).len(), 2);
}

#[test]
fn messages_are_answered_once_each_and_in_order_whatever_the_service_does() {
    let ((rig, chat), gate) = (telegram(), Gate::default());
    rig.model.say([
        Say::text("One.").and_wait(&gate),
        Say::error(400, "no good"),
        Say::text("Three."),
    ]);
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "First");
    wait_until("typing shows", || chat.typings() > 0);
    chat.repeat_last();
    chat.say(ANN, "Second");
    chat.drop_connection();
    chat.say(ANN, "Third");
    chat.fail_next_send(Fault::Throttle);
    gate.open();
    let replies = all_replies(&chat);
    assert_eq!((replies.len(), &*replies[0], &*replies[2]), (3, "One.", "Three."), "{replies:?}");
    assert_has(&replies[1], "no good");
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn an_approval_takes_its_own_code() {
    let (rig, chat) = telegram();
    rig.model.say([write_outside(&rig), write_outside(&rig), Say::text("Written.")]);
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "/yes");
    chat.wait_for(ANN, "Nothing waits");
    chat.say(ANN, "Write it");
    let question = chat.wait_for(ANN, "asks for approval");
    assert_has(&question, rig.root.join("outside").to_str().unwrap());
    chat.say(ANN, &format!("/no {} think again", code_in(&question)));
    let questions = || chat.replies(ANN).into_iter().filter(|it| it.starts_with("lead asks"));
    wait_until("it asks again", || questions().count() == 2);
    assert_has(&rig.model.tool_results()[0], "think again");

    chat.say(ANN, "/yes");
    chat.wait_for(ANN, "Answer with the question's code");
    assert!(!rig.root.join("outside").exists());
    chat.say(ANN, &format!("/Yes {}", code_in(&questions().next_back().unwrap())));
    chat.wait_for(ANN, "Written.");
    assert!(rig.root.join("outside").exists());
}

#[test]
fn an_avatars_question_and_its_report_reach_the_chat() {
    let (rig, chat) = telegram();
    let spawn = Say::call("avatar", json!({"action": "spawn", "name": "scout", "mission": "Go"}));
    let mut lead = vec![Say::text("Scout is done."), Say::text("Sent."), spawn];
    let mut scout = vec![Say::text("Written."), write_outside(&rig)];
    rig.model.script(move |request| match request.text().contains("You are scout") {
        true => scout.pop().unwrap(),
        false => lead.pop().unwrap(),
    });
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "Send a scout");
    let question = chat.wait_for(ANN, "scout asks for approval");
    chat.say(ANN, &format!("/yes {}", code_in(&question)));
    chat.wait_for(ANN, "Scout is done.");
    assert!(rig.root.join("outside").exists());
}

#[test]
fn stop_drops_what_waits_and_new_forgets() {
    let (rig, chat) = telegram();
    rig.model.say([Say::text("Well").and_stall(), Say::text("Fresh.")]);
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "Ponder");
    wait_until("the model is asked", || rig.model.chats().len() == 1);
    chat.say(ANN, "And more");
    chat.say(ANN, "/stop");
    assert_eq!(all_replies(&chat), ["Stopped."]);
    chat.say(ANN, "Again");
    chat.wait_for(ANN, "Fresh.");
    assert_eq!(rig.model.last_messages()[1..], [("user".to_owned(), "Again".to_owned())]);
}

#[test]
fn a_goal_asks_in_the_chat_is_steered_and_reports_there() {
    let ((rig, chat), gate) = (telegram(), Gate::default());
    rig.configure("[sandbox]\nmode = 'off'\nallow = ['test']");
    rig.model.say([
        Say::call("plan", json!({"action": "set", "items": ["Write it"], "risk": "high"})),
        Say::call("write", json!({"path": "note", "content": "x"})).and_wait(&gate),
        Say::call("plan", json!({"action": "done", "id": 1})),
        Say::text("It is written."),
    ]);
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "/goal resume");
    chat.wait_for(ANN, "no goal to resume");
    chat.say(ANN, "/goal leave a note --check \"test -f note\"");
    chat.say(ANN, &format!("/yes {}", code_in(&chat.wait_for(ANN, "asks for approval"))));
    chat.say(ANN, "Keep it short");
    chat.say(ANN, "/status");
    chat.wait_for(ANN, "I am at work");
    gate.open();
    chat.wait_for(ANN, "Goal verified");
    chat.wait_for(ANN, "The goal has your message");
    assert_has(&rig.model.chats().last().unwrap().text(), "Keep it short");
    assert_lacks(&chat.replies(ANN).concat(), "It is written.");
}

#[test]
fn the_workbench_watches_a_chat_and_its_own_words_stay_out_of_it() {
    let (rig, chat) = telegram();
    rig.model.say(["One.", "Two.", "Between us."].map(Say::text));
    let served = Served::start(&rig, &[]);
    chat.say(ANN, "First");
    chat.wait_for(ANN, "One.");
    let log = served.log();
    let terminal =
        Terminal::open(&rig, &["--resume", &log.split_once("in session ").unwrap().1[..10]]);
    terminal.wait_for("One.");
    chat.say(ANN, "Second");
    terminal.wait_for("Two.");
    chat.wait_for(ANN, "Two.");
    terminal.enter("Aside").wait_for("Between us.");
    assert_eq!(all_replies(&chat), ["One.", "Two."]);
}

#[test]
fn jobs_of_no_chat_go_to_the_last_one_also_when_the_model_fails() {
    let (rig, chat) = telegram();
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "/cron");
    chat.wait_for(ANN, "There are no jobs");
    rig.run(&["cron", "add", "--in", "1s", "Water the fern"]).ok();
    assert_has(&chat.wait_for(ANN, "Water the fern"), "the script ran out");
}

#[test]
fn a_heartbeat_writes_only_when_it_has_something_to_say() {
    let (rig, chat) = telegram();
    rig.configure("[schedule]\nheartbeat = '1s'");
    let mut says =
        vec![Say::text("The fern is dry."), Say::error(400, "busy"), Say::text("HEARTBEAT_OK")];
    rig.model.script(move |_| says.pop().unwrap_or_else(|| Say::text("HEARTBEAT_OK")));
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "/cron");
    chat.wait_for(ANN, "There are no jobs");
    rig.write("HEARTBEAT.md", "- Look at the fern");
    chat.wait_for(ANN, "The fern is dry.");
    assert_eq!(chat.replies(ANN).len(), 2);
}

#[test]
fn an_open_question_silences_neither_messages_nor_reminders() {
    let (rig, chat) = telegram();
    rig.model.say([write_outside(&rig), Say::text("Left it."), Say::text("Here.")]);
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "/cron in 1h Pills");
    chat.say(ANN, "Write it");
    let question = chat.wait_for(ANN, "asks for approval");
    make_due(&rig);
    chat.wait_for(ANN, "Due now: Pills");
    chat.say(ANN, "Hello?");
    assert_eq!(code_in(&chat.wait_for(ANN, "Your message waits")), code_in(&question));
    chat.say(ANN, "/no");
    chat.wait_for(ANN, "Here.");
    assert_eq!(chat.replies(ANN).concat().matches("Due now").count(), 1);
}

#[test]
fn a_reminder_arrives_when_the_model_has_no_words_for_it() {
    let (rig, chat) = telegram();
    rig.model.say([Say::text("HEARTBEAT_OK")]);
    let _served = Served::start(&rig, &[]);
    chat.say(ANN, "/cron in 1s Pills");
    wait_until("it arrives", || chat.replies(ANN).last().is_some_and(|text| text == "Pills"));
}
