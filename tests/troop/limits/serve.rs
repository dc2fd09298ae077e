//! The limits of the gateway, of chats and of schedules.

use std::io::Write;

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use crate::kit::served::{Served, token};
use crate::kit::{Rig, Say, assert_has, wait_until};
use crate::serve::{ANN, all_replies, telegram};

#[test]
fn size_rate_and_connections_are_limited() {
    let rig = Rig::new();
    rig.configure("[serve]\nmax_connections = 3");
    let (served, token) = (Served::capped(&rig), token(&rig, None));
    let [mut large, mut hasty, mut binary] = [(); 3].map(|()| served.connect(&token, ""));
    assert_eq!(served.try_connect(&token, "").err(), Some(503));
    assert_eq!(served.get("/health", &[]).0, 200);

    // Only the head of a text frame of 16 MiB and a byte.
    let head = [&[0x81, 0xff][..], &((16u64 << 20) + 1).to_be_bytes(), &[0; 4]].concat();
    large.socket.get_mut().write_all(&head).unwrap();
    assert_eq!(large.wait_for_close(), 1009);
    (0..99).for_each(|_| hasty.send(&json!({"type": "interrupt"})));
    hasty.send(&json!("the hundredth"));
    while !hasty.wait_for("notice").to_string().contains("the hundredth") {}
    // The allowance grows with time, so a loaded machine needs many more than one.
    for _ in 0..2000 {
        hasty.socket.write(Message::text(r#"{"type":"interrupt"}"#)).unwrap();
    }
    hasty.socket.flush().unwrap();
    assert_eq!(hasty.wait_for_close(), 1008);
    binary.socket.send(Message::binary(vec![1])).unwrap();
    assert_eq!(binary.wait_for_close(), 1003);
    wait_until("there is room again", || served.try_connect(&token, "").is_ok());
}

#[test]
fn a_full_queue_is_told_once_and_still_takes_a_stop() {
    let (rig, chat) = telegram();
    rig.model.say([Say::nothing().and_stall()]);
    let _served = Served::capped(&rig);
    (0..101).for_each(|number| chat.say(ANN, &format!("Message {number}")));
    chat.wait_for(ANN, "Too many messages");
    chat.say(ANN, "One more");
    chat.say(ANN, "/stop");
    chat.wait_for(ANN, "Stopped.");
    assert_eq!(all_replies(&chat).len(), 2);
}

#[test]
fn the_agent_is_told_of_an_attachment_that_is_too_large() {
    let (rig, chat) = telegram();
    rig.model.say([Say::text("A pity.")]);
    let _served = Served::capped(&rig);
    chat.show(ANN, "Look", &vec![0; (20 << 20) + 1]);
    chat.wait_for(ANN, "A pity.");
    assert_has(&rig.model.last_messages().pop().unwrap().1, "larger than 20 MiB");
}

#[test]
fn a_long_request_heartbeat_file_or_cron_expression_is_refused_with_its_limit() {
    let rig = Rig::capped();
    rig.configure("[schedule]\nheartbeat = '1s'");
    rig.write("HEARTBEAT.md", "x".repeat((32 << 10) + 1));
    let served = Served::capped(&rig);
    // The rest of the head has 43 bytes.
    let status =
        |bytes: usize| served.get("/ws", &[&format!("Cookie: {}", "x".repeat(bytes - 43))]).0;
    assert_eq!([status(16 << 10), status((16 << 10) + 1)], [401, 431]);
    let mut client = served.connect(&token(&rig, None), "");
    assert_has(&client.wait_for("notice").to_string(), "32 K");
    let long = format!("{}11 * * * *", "1,".repeat(496));
    assert_has(&rig.run(&["cron", "add", "--cron", &long, "x"]).exits(1).stderr, "1000 bytes");
}

#[test]
fn the_usual_number_of_connections_and_twice_as_many_sessions() {
    let rig = Rig::new();
    let (served, token) = (Served::capped(&rig), token(&rig, None));
    let mut first = served.connect(&token, "");
    let query = format!("&session={}", first.session());
    let others = Vec::from_iter((1..512).map(|_| served.connect(&token, &query)));
    assert_eq!(served.try_connect(&token, "").err(), Some(503));
    drop((served, others));

    rig.configure("[serve]\nmax_connections = 1");
    let served = Served::capped(&rig);
    let connect = || {
        let mut client = None;
        wait_until("there is room", || {
            client = served.try_connect(&token, "").ok();
            client.is_some()
        });
        client.unwrap()
    };
    (0..2).for_each(|_| drop(connect().session()));
    assert_has(&connect().wait_for("session_end").to_string(), "too many sessions");
}

#[test]
fn a_chat_has_a_hundred_jobs_beside_the_workspaces() {
    let (rig, chat) = telegram();
    rig.run(&["cron", "add", "--every", "1h", "Not the chat's"]).ok();
    let _served = Served::capped(&rig);
    (0..100).for_each(|_| chat.say(ANN, "/cron in 1h Tea"));
    wait_until("all are answered", || chat.replies(ANN).len() == 100);
    assert!(chat.replies(ANN).iter().all(|it| it.contains("Added job")));
    chat.say(ANN, "/cron in 1h Tea");
    chat.wait_for(ANN, "100 jobs already");
}

#[test]
fn names_and_periods() {
    let rig = Rig::new();
    for (start, at, past, told) in [
        ("cron add x --every", "1s".into(), "999ms".into(), "once a second"),
        ("cron add --in 1h", "x".repeat(10_000), "x".repeat(10_001), "10000 bytes"),
        ("serve --token --tenant", "x".repeat(64), "x".repeat(65), "1 to 64"),
        ("channel add telegram --name", "x".repeat(32), "x".repeat(33), "1 to 32"),
    ] {
        let run =
            |last: &str| rig.run_capped(&Vec::from_iter(start.split(' ').chain([last])), "1:a");
        run(&at).ok();
        assert_has(&run(&past).exits(1).stderr, told);
    }
}
