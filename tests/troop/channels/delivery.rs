//! An answer is never lost unnoticed, and a repeat never passes for a new one.

use super::chats::{ANN, exchange, joined};
use super::echoing;
use crate::kit::chat::Fault;
use crate::kit::chat::Service::{Discord, Feishu, Telegram};
use crate::kit::served::Served;
use crate::kit::{assert_has, wait_until};

const BLOCKED: Fault = Fault::Refuse(r#"{"ok": false, "description": "bot was blocked"}"#);

#[test]
fn a_send_in_doubt_is_found_in_the_chat_or_marked_and_an_earlier_twin_does_not_pass_for_it() {
    let (plain, marked) = ("Heard probe-1.", "(Possibly sent before)\n\nHeard probe-1.");
    for (service, fault, expected) in [
        (Discord, Fault::LoseAnswer, &[plain, plain][..]),
        (Discord, Fault::HangUp, &[plain, marked]),
        (Feishu, Fault::LoseAnswer, &[plain, plain]),
        (Feishu, Fault::HangUp, &[plain, marked]),
        (Telegram, Fault::LoseAnswer, &[plain, plain, marked]),
    ] {
        let rig = echoing();
        let chat = joined(&rig, service);
        let served = Served::start(&rig, &[]);
        exchange(&chat, "probe-1");
        [fault, Fault::Stall].into_iter().for_each(|fault| chat.fail_next_send(fault));
        chat.say(ANN, "probe-1");
        wait_until("it is tried again", || !chat.has_faults_left());
        drop(served);

        let ledger = rusqlite::Connection::open(rig.troop_home.join("data/serve.db")).unwrap();
        let hours_pass = "UPDATE outbox SET in_doubt_since = in_doubt_since - 7200";
        assert_eq!(ledger.execute(hours_pass, []), Ok(1));
        chat.forget_keys();
        let _served = Served::start(&rig, &[]);
        exchange(&chat, "probe-2");
        let expected = [expected, &["Heard probe-2."]].concat();
        assert_eq!(chat.replies(ANN), expected, "{service:?} {fault:?}");
    }
}

#[test]
fn a_refused_answer_comes_when_the_chat_next_writes_or_else_the_chat_is_told() {
    let rig = echoing();
    let chat = joined(&rig, Telegram);
    let served = Served::start(&rig, &[]);
    let refuse = |probe, times| {
        chat.fail_next_send(BLOCKED);
        chat.say(ANN, probe);
        wait_until("it is kept", || served.log().matches("kept until they write").count() == times);
    };
    refuse("probe-1", 1);
    exchange(&chat, "probe-2");
    assert_eq!(chat.replies(ANN), ["Heard probe-1.", "Heard probe-2."]);

    refuse("probe-3", 2);
    chat.fail_next_send(BLOCKED);
    exchange(&chat, "probe-4");
    assert_has(&chat.replies(ANN)[2], "could not be delivered: Telegram refuses: bot was blocked");
}
