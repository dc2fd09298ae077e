use std::io::Write;
use std::os::unix::net::UnixStream;

use serde_json::json;

use super::{ANN, all_replies, make_due, telegram};
use crate::kit::chat::Fault;
use crate::kit::served::Served;
use crate::kit::{Say, assert_has, wait_until};

#[test]
fn a_reminder_set_in_a_chat_comes_back_there_after_a_restart() {
    let (rig, chat) = telegram();
    let job = json!({"action": "add", "in": "5m", "text": "Remind Ann of the tea"});
    rig.model.say([Say::call("cron", job), Say::text("I will."), Say::text("Your tea is ready.")]);
    let served = Served::start(&rig, &[]);
    chat.say(ANN, "Remind me of the tea in five minutes");
    chat.wait_for(ANN, "I will.");
    served.stop();

    make_due(&rig);
    let _served = Served::start(&rig, &[]);
    chat.wait_for(ANN, "Your tea is ready.");
    assert_has(&rig.model.last_messages().last().unwrap().1, "Remind Ann of the tea");
    assert_eq!(all_replies(&chat), ["I will.", "Your tea is ready."]);
    assert_eq!(rig.run(&["cron", "list", "--json"]).ok().json(), json!([]));
}

#[test]
fn accepted_messages_are_answered_once_after_a_crash_or_a_stop_in_mid_turn() {
    for end in [drop, Served::stop] {
        let (rig, chat) = telegram();
        let write = Say::call("write", json!({"path": "note", "content": "x"}));
        rig.model.say([write, Say::nothing().and_stall(), Say::text("One."), Say::text("Two.")]);
        let served = Served::start(&rig, &[]);
        chat.say(ANN, "First");
        chat.say(ANN, "Second");
        wait_until("the turn is under way", || rig.model.chats().len() == 2);
        end(served);

        chat.repeat_last();
        let _served = Served::start(&rig, &[]);
        assert_eq!(all_replies(&chat), ["One.", "Two."]);
        let history = rig.model.last_messages().into_iter().map(|(_, text)| text);
        assert_eq!(history.filter(|text| text.contains("First")).count(), 1);
        assert_eq!((rig.model.chats().len(), rig.model.tool_results().len()), (4, 1));
    }
}

#[test]
fn an_undelivered_answer_outlasts_the_process_and_costs_no_new_request() {
    let (rig, chat) = telegram();
    rig.model.say([Say::text("One.")]);
    chat.fail_next_send(Fault::Throttle);
    let served = Served::start(&rig, &[]);
    chat.say(ANN, "First");
    served.wait_for_log("has to wait");
    served.stop();
    let _served = Served::start(&rig, &[]);
    assert_eq!((all_replies(&chat), rig.model.chats().len()), (vec!["One.".to_owned()], 1));
}

#[test]
fn an_answer_that_waited_for_days_while_troop_was_off_outlasts_a_failure() {
    let (rig, chat) = telegram();
    chat.fail_next_send(Fault::Stall);
    let served = Served::start(&rig, &[]);
    chat.say(ANN, "/help");
    wait_until("it is sent", || !chat.has_faults_left());
    drop(served);
    let ledger = rusqlite::Connection::open(rig.troop_home.join("data/serve.db")).unwrap();
    assert_eq!(ledger.execute("UPDATE outbox SET at = at - 4 * 86400", []), Ok(1));
    chat.fail_next_send(Fault::HangUp);
    let _served = Served::start(&rig, &[]);
    chat.wait_for(ANN, "Write to me");
}

#[test]
fn a_goal_that_was_cut_off_is_offered_again() {
    for end in [drop, Served::stop] {
        let (rig, chat) = telegram();
        rig.configure("[sandbox]\nmode = 'off'\nallow = ['test']");
        rig.model.script(|_| Say::nothing().and_stall());
        let served = Served::start(&rig, &[]);
        chat.say(ANN, "/goal leave a note --check \"test -f note\"");
        wait_until("the goal works", || rig.model.chats().len() == 1);
        end(served);

        let _served = Served::start(&rig, &[]);
        chat.wait_for(ANN, "/goal resume");
        assert_eq!(rig.model.chats().len(), 1);
        chat.say(ANN, "/goal resume");
        wait_until("the goal works again", || rig.model.chats().len() == 2);
        chat.say(ANN, "/stop");
        chat.wait_for(ANN, "Goal stopped");
    }
}

#[test]
fn a_session_that_has_closed_opens_again_for_a_message_and_for_a_job() {
    let (rig, chat) = telegram();
    rig.model.say(["One.", "Two.", "Tea."].map(Say::text));
    let served = Served::start(&rig, &[]);
    // As it does by itself after half an hour.
    let close = || {
        let id = &served.log().split_once("in session ").unwrap().1[..10].to_owned();
        let mut host =
            UnixStream::connect(rig.troop_home.join(format!("data/run/{id}.sock"))).unwrap();
        host.write_all(b"{\"replay\":false}\n{\"type\":\"quit\"}\n").unwrap();
        std::io::copy(&mut host, &mut std::io::sink()).unwrap();
    };
    chat.say(ANN, "First");
    chat.wait_for(ANN, "One.");
    close();
    chat.say(ANN, "Second");
    chat.say(ANN, "/cron in 2s Tea");
    chat.wait_for(ANN, "Added job");
    close();
    chat.wait_for(ANN, "Tea.");
    assert_eq!(all_replies(&chat).len(), 4);
    assert_has(&rig.model.chats().last().unwrap().text(), "First");
}
