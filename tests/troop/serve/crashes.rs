//! Wherever a message ends the process, it does not do so for ever. A kill stands in for the crash.

use super::{ANN, all_replies, telegram};
use crate::kit::chat::{Chat, Fault};
use crate::kit::served::Served;
use crate::kit::{PATIENCE, Rig, Say, assert_has, assert_lacks, wait_until};

fn crash_while_stalled(rig: &Rig, chat: &Chat) {
    for _ in 0..6 {
        chat.fail_next_send(Fault::Stall);
        let _served = Served::start(rig, &[]);
        wait_until("it is tried", || !chat.has_faults_left());
    }
}

#[test]
fn a_turn_is_given_up_and_so_is_the_history_that_holds_it() {
    let (rig, chat) = telegram();
    rig.model.script(|_| Say::nothing().and_stall());
    chat.say(ANN, "Doom");
    for attempt in 1..=6 {
        let _served = Served::start(&rig, &[]);
        wait_until("it is tried", || rig.model.chats().len() == attempt);
    }
    rig.model.say([Say::text("Hello.")]);
    let _served = Served::start(&rig, &[]);
    chat.wait_for(ANN, "given this up");
    chat.say(ANN, "Hi");
    chat.wait_for(ANN, "Hello.");
    assert_lacks(&rig.model.chats().pop().unwrap().text(), "Doom");
}

#[test]
fn an_attachment_is_given_up() {
    let (rig, chat) = telegram();
    rig.model.say([Say::text("Hello.")]);
    chat.show(ANN, "Doom", b"image");
    chat.say(ANN, "Hi");
    crash_while_stalled(&rig, &chat);
    let _served = Served::start(&rig, &[]);
    chat.wait_for(ANN, "Hello.");
    assert!(chat.replies(ANN)[0].contains("given this up"));
    assert_lacks(&rig.model.chats()[0].text(), "Doom");
}

#[test]
fn an_answer_is_given_up() {
    let (rig, chat) = telegram();
    chat.say(ANN, "/help");
    crash_while_stalled(&rig, &chat);
    let served = Served::start(&rig, &[]);
    served.wait_for_log("is given up");
    chat.say(ANN, "/status");
    chat.wait_for(ANN, "I am idle");
    assert_eq!(chat.replies(ANN).len(), 2);
    assert_has(&chat.replies(ANN)[0], "could not be delivered");
}

#[test]
fn a_message_during_whose_reading_troop_keeps_ending_is_skipped() {
    let (rig, chat) = telegram();
    chat.withhold(true);
    chat.say(ANN, "Doom");
    for attempt in 1..=3 {
        let served = Served::start(&rig, &[]);
        served.wait_for_log("connected");
        // The message cannot be filed while this holds the ledger.
        let ledger = rusqlite::Connection::open(rig.troop_home.join("data/serve.db")).unwrap();
        ledger.busy_timeout(PATIENCE).unwrap();
        ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
        chat.withhold(false);
        wait_until("it is read", || {
            let trials = rig.troop_home.join("data/serve.trials").read_dir().into_iter().flatten();
            trials.flatten().flat_map(|it| it.metadata()).any(|it| it.len() == attempt)
        });
        drop(served);
        chat.withhold(true);
    }
    chat.withhold(false);
    let served = Served::start(&rig, &[]);
    served.wait_for_log("a message is skipped");
    assert_eq!((all_replies(&chat).len(), rig.model.chats().len()), (0, 0));
}

#[test]
fn a_session_that_cannot_be_read_is_left_and_the_next_message_answered() {
    let (rig, chat) = telegram();
    rig.model.say(["One.", "Two."].map(Say::text));
    let served = Served::start(&rig, &[]);
    chat.say(ANN, "Doom");
    chat.wait_for(ANN, "One.");
    let session = served.log().split_once("in session ").unwrap().1[..10].to_owned();
    served.stop();
    // As six crashes while it is opened leave it.
    let work = blake3::hash(format!("telegram:1 opens Some({session:?})").as_bytes());
    rig.write(rig.troop_home.join(format!("data/serve.trials/{work}")), [0; 6]);
    chat.say(ANN, "Hi");
    let _served = Served::start(&rig, &[]);
    chat.wait_for(ANN, &format!("kept in session {session}"));
    chat.wait_for(ANN, "Two.");
    assert_lacks(&rig.model.chats()[1].text(), "Doom");
}
