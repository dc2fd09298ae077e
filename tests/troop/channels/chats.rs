//! Telegram, Discord and Feishu, against their stand-ins.

use serde_json::json;

use super::{add, echoing, images_seen, png, prompts};
use crate::kit::chat::Service::{self, Discord, Feishu, Telegram};
use crate::kit::chat::{Chat, Fault, GROUP, SECRET};
use crate::kit::model::VISION_MODEL;
use crate::kit::served::Served;
use crate::kit::server::{Gate, Part};
use crate::kit::{Response, Rig, Say, Server, assert_has, assert_lacks, wait_until};

pub const ANN: u64 = 41;

pub fn joined(rig: &Rig, service: Service) -> Chat {
    let chat = Chat::start(service);
    add(rig, &chat.add_args(), &chat.sender(ANN), SECRET).ok();
    chat
}

/// Runs a test on each service at once, with troop serving.
fn on_each(services: &[Service], test: fn(&Rig, &Chat)) {
    std::thread::scope(|scope| {
        for &service in services {
            scope.spawn(move || {
                let rig = echoing().with_env("TROOP_MODEL", VISION_MODEL);
                let chat = joined(&rig, service);
                chat.quicken_pulse();
                let _served = Served::start(&rig, &[]);
                chat.wait_connected();
                test(&rig, &chat);
            });
        }
    });
}

fn on_all(test: fn(&Rig, &Chat)) {
    on_each(&[Telegram, Discord, Feishu], test);
}

#[track_caller]
pub fn exchange(chat: &Chat, probe: &str) {
    chat.say(ANN, probe);
    chat.wait_for(ANN, &format!("Heard {probe}."));
}

#[test]
fn the_test_command_names_the_bot_or_says_that_the_secret_is_wrong() {
    for service in [Telegram, Discord, Feishu] {
        let rig = Rig::new();
        let chat = joined(&rig, service);
        assert_has(&rig.run(&["channel", "test", &chat.add_args()[0]]).ok().stdout, "troop_bot");

        let args = [chat.add_args(), vec!["--name".into(), "wrong".into()]].concat();
        add(&rig, &args, "1", "654321:mistaken").ok();
        let error = rig.run(&["channel", "test", "wrong"]).exits(1).stderr;
        assert_has(&error, "add the channel again");
        assert_lacks(&error, "mistaken");
    }
}

#[test]
fn a_service_that_is_down_is_reported_without_the_token() {
    let rig = Rig::new();
    let args = ["telegram".into(), "--url".into(), crate::kit::server::dead_url()];
    add(&rig, &args, "1", SECRET).ok();
    let error = rig.run(&["channel", "test", "telegram"]).exits(1).stderr;
    assert_has(&error, "cannot reach the service");
    assert_lacks(&error, SECRET);
}

#[test]
fn each_message_is_answered_once_through_repeats_and_dropped_connections() {
    on_all(|rig, chat| {
        exchange(chat, "probe-1");
        chat.repeat_last();
        exchange(chat, "probe-2");
        chat.drop_connection();
        exchange(chat, "probe-3");
        assert_eq!(chat.replies(ANN), ["Heard probe-1.", "Heard probe-2.", "Heard probe-3."]);
        assert_eq!(prompts(rig).matches("probe-1").count(), 1);
        assert!(chat.logins() <= 1, "it logged in again instead of resuming");
        wait_until("all is acknowledged", || chat.is_settled());
    });
}

#[test]
fn a_connection_that_has_gone_silent_is_replaced() {
    on_each(&[Discord, Feishu], |_, chat| {
        chat.go_silent();
        chat.wait_connected();
        exchange(chat, "probe-1");
    });
}

#[test]
fn an_expired_session_or_token_is_renewed() {
    on_each(&[Discord, Feishu], |_, chat| {
        chat.expire_login();
        chat.drop_connection();
        exchange(chat, "probe-1");
        assert_eq!(chat.logins(), 2);
    });
}

#[test]
fn discords_session_is_resumed_after_a_kill() {
    let rig = echoing();
    let chat = joined(&rig, Discord);
    let served = Served::start(&rig, &[]);
    exchange(&chat, "probe-1");
    drop(served);
    chat.say(ANN, "probe-2");
    let _served = Served::start(&rig, &[]);
    chat.wait_for(ANN, "Heard probe-2.");
    assert_eq!((chat.logins(), prompts(&rig).matches("probe-1").count()), (1, 1));
}

#[test]
fn a_send_waits_out_a_429_and_is_repeated_after_a_broken_connection() {
    on_all(|_, chat| {
        chat.fail_next_send(Fault::Throttle);
        chat.fail_next_send(Fault::HangUp);
        exchange(chat, "probe-1");
        assert_eq!((chat.replies(ANN).len(), chat.impatient_sends()), (1, 0));
        chat.fail_next_send(Fault::Throttle);
        exchange(chat, "probe-2");
        assert_eq!(chat.replies(ANN)[1], "Heard probe-2.", "a 429 leaves no doubt");
    });
}

#[test]
fn discords_limit_is_kept_before_it_is_hit() {
    on_each(&[Discord], |rig, chat| {
        chat.fail_next_send(Fault::UseUp);
        rig.model.say([Say::text(&format!("{}The end.", "A word. ".repeat(300)))]);
        chat.say(ANN, "go");
        chat.wait_for(ANN, "The end.");
        assert_eq!((chat.replies(ANN).len(), chat.impatient_sends()), (2, 0));
    });
}

#[test]
fn a_bot_that_another_program_polls_is_reported() {
    let server = Server::start(|request| match request.path.ends_with("getMe") {
        true => {
            let bot = json!({"id": 7, "is_bot": true, "first_name": "Troop"});
            Response::json(200, &json!({"ok": true, "result": bot}))
        }
        false => Response::json(409, &json!({"ok": false, "description": "Conflict"})),
    });
    let rig = Rig::new();
    add(&rig, &["telegram".into(), "--url".into(), server.url()], "1", SECRET).ok();
    Served::start(&rig, &[]).wait_for_log("another program has this bot's messages");
}

#[test]
fn a_send_whose_answer_was_lost_is_not_posted_twice() {
    on_each(&[Discord, Feishu], |_, chat| {
        chat.fail_next_send(Fault::LoseAnswer);
        exchange(chat, "probe-1");
        exchange(chat, "probe-2");
        assert_eq!(chat.replies(ANN), ["Heard probe-1.", "Heard probe-2."]);
    });
}

#[test]
fn a_long_answer_arrives_whole_and_in_order() {
    on_all(|rig, chat| {
        let lines: Vec<_> =
            (0..500).map(|n| format!("{n} \"한\u{1d11e}\" <a> & _b_ {}", n * n)).collect();
        rig.model.say([Say::text(&format!("```\n{}\n```\nThe end.", lines.join("\n")))]);
        chat.say(ANN, "go");
        chat.wait_for(ANN, "The end.");
        let parts = chat.replies(ANN);
        let got = parts.iter().flat_map(|part| part.lines()).filter(|line| line.contains('한'));
        assert!(parts.len() > 2 && got.eq(&lines), "{parts:#?}");
    });
}

#[test]
fn in_a_group_it_hears_only_its_name_and_cannot_ping_everyone() {
    on_all(|rig, chat| {
        let shout =
            r#"@everyone <at user_id="all"></at> <AT user_id="all"> https://example.test/a"#;
        rig.model.say([Say::text(shout)]);
        chat.say_in_group(ANN, "among ourselves", false);
        chat.say_in_group(ANN, "tell them all", true);
        chat.wait_for(GROUP, "@everyone");
        assert!(chat.sent().iter().all(|sent| !sent.has_side_effects), "{:?}", chat.sent());
        let heard = prompts(rig);
        assert_has(&heard, "tell them all");
        ["among ourselves", "troop_bot", "<@7>", "@_user"]
            .iter()
            .for_each(|it| assert_lacks(&heard, it));
    });
}

#[test]
fn an_image_reaches_the_model_and_typing_shows_meanwhile() {
    on_all(|rig, chat| {
        let gate = Gate::default();
        rig.model.say([Say::nothing().and_wait(&gate).and_text("A black square.")]);
        chat.show(ANN, "What is this?", &png());
        wait_until("typing shows", || chat.typings() > 0);
        gate.open();
        chat.wait_for(ANN, "A black square.");
        assert_has(&prompts(rig), "What is this?");
        assert_eq!(images_seen(rig), 1);
    });
}

#[test]
fn markdown_is_styled_on_telegram() {
    on_each(&[Telegram], |rig, chat| {
        rig.model.say([Say::text("Run **all** of `a_b*c`.")]);
        chat.say(ANN, "go");
        assert_eq!(chat.wait_for(ANN, "Run"), "Run all of a_b*c.");
        let entities = json!([
            {"type": "bold", "offset": 4, "length": 3}, {"type": "code", "offset": 11, "length": 5},
        ]);
        assert_eq!(chat.sent()[0].body["entities"], entities);
    });
}

#[test]
fn markdown_that_feishu_refuses_goes_as_plain_text() {
    on_each(&[Feishu], |rig, chat| {
        rig.model.say([Say::text("See ![chart](chart.png)")]);
        chat.say(ANN, "go");
        chat.wait_for(ANN, "![chart](chart.png)");
        assert_eq!(chat.sent()[0].body["msg_type"], "text");
    });
}

#[test]
fn what_was_written_on_discord_while_troop_was_off_is_read_from_the_history() {
    let rig = echoing();
    let chat = joined(&rig, Discord);
    let served = Served::start(&rig, &[]);
    exchange(&chat, "probe-1");
    chat.say_in_group(ANN, "probe-2", true);
    chat.wait_for(GROUP, "Heard probe-2.");
    served.stop();
    ["probe-3", "probe-4"].iter().for_each(|text| chat.say(ANN, text));
    (0..150).for_each(|_| chat.say_in_group(ANN, "probe-chatter", false));
    chat.say_in_group(ANN, "probe-5", true);
    chat.lose_session();

    let _served = Served::capped(&rig);
    chat.wait_for(GROUP, "Heard probe-5.");
    chat.wait_for(ANN, "Heard probe-4.");
    assert_eq!(chat.replies(ANN), ["Heard probe-1.", "Heard probe-3.", "Heard probe-4."]);
    assert_eq!((chat.replies(GROUP).len(), chat.logins()), (2, 2));
}

#[test]
fn discord_is_caught_up_on_in_any_number_of_chats_and_messages_heard_before_or_not() {
    let rig = echoing();
    let chat = joined(&rig, Discord);
    let served = Served::start(&rig, &[]);
    served.wait_for_log("connected");
    served.stop();
    chat.say(ANN, "probe-1");
    (0..1001).for_each(|_| chat.say_in_group(ANN, "probe-chatter", false));
    (0..=101).for_each(|number| chat.say_in(GROUP + number, ANN, "/help"));
    chat.lose_session();

    let _served = Served::capped(&rig);
    chat.wait_for(ANN, "Heard probe-1.");
    (0..=101).for_each(|number| drop(chat.wait_for(GROUP + number, "Write to me")));
    assert_eq!(chat.sent().len(), 103);
}

#[test]
fn what_feishu_has_given_up_on_is_read_from_the_history_and_nothing_twice() {
    let rig = echoing();
    let chat = joined(&rig, Feishu);
    let served = Served::start(&rig, &[]);
    exchange(&chat, "probe-1");
    chat.say_in_group(ANN, "probe-2", true);
    chat.wait_for(GROUP, "Heard probe-2.");
    served.stop();
    // However long troop was off.
    let ledger = rusqlite::Connection::open(rig.troop_home.join("data/serve.db")).unwrap();
    assert_eq!(ledger.execute("UPDATE messages SET at = at - 31 * 86400", []), Ok(2));
    (0..50).for_each(|_| chat.say(ANN, " "));
    chat.say(ANN, "probe-3");
    chat.lose_session();

    let _served = Served::capped(&rig);
    chat.wait_for(ANN, "Heard probe-3.");
    assert_eq!(chat.replies(ANN), ["Heard probe-1.", "Heard probe-3."]);
}

#[test]
fn an_answer_is_not_lost_over_its_form() {
    on_all(|rig, chat| {
        let refusals = match chat.service {
            Telegram => &[r#"{"ok": false, "description": "ENTITIES_TOO_LONG"}"#][..],
            Discord => &[r#"{"code": 160002, "message": "Cannot reply without permission"}"#],
            Feishu => &[r#"{"code": 230049, "msg": "The message is being sent."}"#; 2],
        };
        refusals.iter().for_each(|body| chat.fail_next_send(Fault::Refuse(body)));
        rig.model.say([Say::text("**Here.**"), Say::text(&"`a` ".repeat(101))]);
        chat.say_in_group(ANN, "go", true);
        chat.wait_for(GROUP, "**Here.**");
        chat.say(ANN, "go");
        chat.wait_for(ANN, "`a` `a`");
    });
}

#[test]
fn an_update_that_is_too_deep_to_read_holds_up_no_other() {
    let server = Server::start(|request| {
        let ann = json!({"id": ANN, "is_bot": false, "first_name": "Ann"});
        let (chat, deep) =
            (json!({"id": ANN, "type": "private"}), "[".repeat(200) + &"]".repeat(200));
        let next = json!({"message_id": 2, "from": ann, "chat": chat, "text": "/help"});
        let result = match request.path.rsplit('/').next() {
            Some("getUpdates") if request.json()["timeout"] == 0 => format!(
                r#"[{{"update_id": 1, "message": {{"rich_message": {deep}}}}},
                    {{"update_id": 2, "message": {next}}}]"#
            ),
            Some("getUpdates") => return Response::stream([Part::Wait(Gate::default())]),
            _ => ann.to_string(),
        };
        Response::bytes(200, format!(r#"{{"ok": true, "result": {result}}}"#))
    });
    let rig = Rig::new();
    add(&rig, &["telegram".into(), "--url".into(), server.url()], "41", SECRET).ok();
    let _served = Served::start(&rig, &[]);
    wait_until("it answers", || {
        server.requests().iter().any(|it| it.text().contains("Write to me"))
    });
}
