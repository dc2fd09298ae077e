use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use super::write_outside;
use crate::kit::served::{Served, token};
use crate::kit::server::Gate;
use crate::kit::{Rig, Say, assert_has};

fn start(rig: &Rig) -> (Served, String) {
    (Served::start(rig, &[]), token(rig, None))
}

#[test]
fn only_the_token_and_listed_origins_get_in() {
    let rig = Rig::new();
    rig.configure("[serve]\norigins = ['http://LocalHost:3000/']");
    let (served, token) = start(&rig);
    let bearer = format!("Authorization: bearer {token}");
    for wrong in ["", "x", &token[1..], &format!("ann.{token}")] {
        assert_eq!(served.try_connect(wrong, "").err(), Some(401));
    }
    for origin in ["http://localhost:3001", "null", "http://localhost:3000.example.invalid"] {
        assert_eq!(served.get("/ws", &[&bearer, &format!("Origin: {origin}")]).0, 403);
    }
    assert_eq!(served.get("/health", &[]), (200, json!({"status": "ok"})));
    let (_, health) = served.get("/health", &[&bearer, "Origin: http://localhost:3000"]);
    assert_eq!((&health["connections"], &health["channels"]), (&json!(0), &json!({})));

    assert_eq!(served.get("/", &[&bearer]).0, 404);
    assert_eq!(served.get("/ws", &[&bearer]).0, 400);
    assert_eq!(served.try_connect(&token, "&sesion=1").err(), Some(400));
    assert_has(&rig.run(&["serve", "--listen", "127.0.0.1:0"]).exits(1).stderr, "running already");
}

#[test]
fn bad_input_is_explained_and_the_session_goes_on() {
    let rig = Rig::new();
    rig.model.say([Say::text("Hello.")]);
    let (served, token) = start(&rig);
    let mut client = served.connect(&token, "");
    for (text, complaint) in [("hello", "not JSON"), (r#"{"type":"prompt"}"#, "no command")] {
        client.socket.send(Message::text(text)).unwrap();
        assert_has(client.wait_for("notice")["text"].as_str().unwrap(), complaint);
    }
    assert_eq!(client.turn("Hi"), "Hello.");

    let mut lost = served.connect(&token, "&session=nosuch");
    assert_has(lost.wait_for("session_end")["error"].as_str().unwrap(), "no session nosuch");
    assert_eq!(lost.wait_for_close(), 1008);
    let mut polite = served.connect(&token, "");
    polite.socket.close(Some(CloseFrame { code: 4000.into(), reason: "".into() })).unwrap();
    assert_eq!(polite.wait_for_close(), 4000);
    let closing = std::thread::spawn(move || client.wait_for_close());
    served.stop();
    assert_eq!(closing.join().unwrap(), 1001);
}

#[test]
fn a_client_that_comes_back_gets_what_it_missed_and_the_open_question() {
    let (rig, gate) = (Rig::new(), Gate::default());
    rig.model.say([Say::text("One."), write_outside(&rig).and_wait(&gate), Say::text("Two.")]);
    let (served, token) = start(&rig);
    let mut first = served.connect(&token, "");
    let session = first.session();
    first.turn("Count");
    let end = first.seen.last().unwrap().clone();
    assert_eq!(end["stored"], true);
    first.prompt("Go on");
    first.wait_for("step_start");
    drop(first);
    gate.open();

    let since = format!("&session={session}&after={}", end["seq"]);
    let mut second = served.connect(&token, &since);
    let id = second.wait_for("approval")["id"].clone();
    assert_eq!(second.seen[0]["type"], "turn_start");
    second.send(&json!({"type": "answer", "id": id, "answer": {"choice": "once"}}));
    second.wait_for("turn_end");
    assert_eq!(second.answers(), ["Two."]);
    assert!(rig.root.join("outside").exists());

    drop(second);
    served.stop();
    let served = Served::start(&rig, &[]);
    let mut third = served.connect(&token, &since);
    third.session();
    assert_eq!(third.answers(), ["Two."]);
    let mut astray = served.connect(&token, &format!("&session={session}&after=9999"));
    astray.session();
    assert_eq!(astray.seen[0]["type"], "rewound");
    assert_eq!(astray.answers(), ["One.", "Two."]);
}

#[test]
fn a_client_that_does_not_read_holds_nobody_up_and_misses_nothing() {
    let rig = Rig::new();
    // With the stored reply that follows it, more than the sockets between can hold.
    let long = (0..600).fold(Say::nothing(), |say, at| {
        say.and_thinking(&(0..1000).map(|word| format!("{at}w{word} ")).collect::<String>())
    });
    rig.model.say([long.and_text("Thought.")]);
    let (served, token) = start(&rig);
    let mut slow = served.connect(&token, "");
    let mut quick = served.connect(&token, &format!("&session={}", slow.session()));
    quick.prompt("Think");
    let end = quick.wait_for("turn_end");
    assert_eq!((&slow.wait_for("turn_end"), &end["outcome"]), (&end, &json!("done")));
    let thoughts = slow.seen.iter().filter(|event| event["type"] == "think");
    let thought: String = thoughts.map(|event| event["text"].as_str().unwrap()).collect();
    assert_eq!(thought.split_whitespace().count(), 600_000);
}

#[test]
fn a_job_with_no_chat_fires_in_the_session_of_the_last_client() {
    let rig = Rig::new();
    rig.model.say([Say::text("Tea is ready.")]);
    let (served, token) = start(&rig);
    let mut client = served.connect(&token, "");
    client.session();
    rig.run(&["cron", "add", "--in", "1s", "Tea"]).ok();
    assert_eq!(client.wait_for("notification")["source"], "cron");
    client.wait_for("turn_end");
    assert_eq!(client.answers(), ["Tea is ready."]);
}

#[test]
#[ignore = "needs Python's websockets"]
fn a_stock_client_holds_a_conversation() {
    let rig = Rig::new();
    rig.model.say([Say::text("Grüße aus Köln.")]);
    let (served, token) = start(&rig);
    let url = format!("ws://{}/ws?token={token}", served.address);
    let mut python = rig.program("python3", &["-u", "-m", "websockets", &url]);
    let mut python = python.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
    let mut keys = python.stdin.take().unwrap();
    let mut screen = BufReader::new(python.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut wait_for = |part: &str| screen.find(|line| line.contains(part)).expect(part);
    wait_for("session_start");
    writeln!(keys, "{}", json!({"type": "prompt", "text": "Hallo"})).unwrap();
    assert_has(&wait_for(r#""type":"reply""#), "Grüße aus Köln.");
    wait_for("turn_end");
    drop(keys);
    assert_has(&wait_for("Connection closed"), "1000");
    python.wait().unwrap();
}
