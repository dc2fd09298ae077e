//! The limits of the service, each tried just past it, within a gigabyte and 20 s of CPU.

use std::io::Write;

use tokio_tungstenite::tungstenite::Message;

use super::{ANN, all_replies, telegram};
use crate::kit::served::{Served, token};
use crate::kit::{Rig, Say, assert_has, wait_until};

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
    (0..105).for_each(|number| chat.say(ANN, &format!("Message {number}")));
    chat.wait_for(ANN, "Too many messages");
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
    let rig = Rig::new();
    rig.configure("[schedule]\nheartbeat = '1s'");
    rig.write("HEARTBEAT.md", "x".repeat((32 << 10) + 1));
    let served = Served::capped(&rig);
    assert_eq!(served.get("/ws", &[&format!("Cookie: {}", "x".repeat(17 << 10))]).0, 431);
    let mut client = served.connect(&token(&rig, None), "");
    assert_has(&client.wait_for("notice").to_string(), "32 K");
    let long = format!("{}11 * * * *", "1,".repeat(496));
    assert_has(&rig.run(&["cron", "add", "--cron", &long, "x"]).exits(1).stderr, "1000 bytes");
}
