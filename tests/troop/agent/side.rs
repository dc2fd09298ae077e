//! What the user can do besides a plain prompt: queue, run a command, ask aside, mention a file.

use serde_json::json;
use troop::protocol::{Command, EventKind, Outcome};

use crate::kit::model::{SMALL_MODEL, VISION_MODEL};
use crate::kit::server::Gate;
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks};

fn is_text(event: &EventKind) -> bool {
    matches!(event, EventKind::Text { .. })
}

#[test]
fn a_follow_up_waits_for_the_end_of_the_turn() {
    let (rig, gate) = (Rig::new(), Gate::default());
    let first = Say::text("Looking.").and_wait(&gate).and_call("glob", json!({"pattern": "*"}));
    rig.model.say([first, Say::text("One."), Say::text("Two.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("first"));
    live.wait_for(is_text);
    live.send(Command::FollowUp { text: "afterwards".into() });
    live.wait_for(|event| matches!(event, EventKind::Queued { .. }));
    gate.open();
    assert_eq!([live.turn_end(), live.turn_end()], [Outcome::Done; 2]);
    let chats = rig.model.chats();
    assert_lacks(&chats[1].text(), "afterwards");
    assert_has(&chats[2].text(), "afterwards");
}

#[test]
fn an_interrupt_gives_waiting_prompts_back() {
    let rig = Rig::new();
    rig.model.say([Say::text("Half").and_stall(), Say::text("Done.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("first"));
    live.wait_for(is_text);
    [
        Command::prompt("steer it"),
        Command::FollowUp { text: "afterwards".into() },
        Command::Interrupt,
    ]
    .into_iter()
    .for_each(|it| live.send(it));
    assert_eq!(live.turn_end(), Outcome::Interrupted);
    for text in ["steer it", "afterwards"] {
        assert!(live.seen.contains(&EventKind::Returned { text: text.into() }));
    }
    live.turn("other");
    assert_lacks(&rig.model.chats()[1].text(), "steer it");
}

#[test]
fn the_users_command_runs_with_no_model_and_the_model_is_told() {
    let rig = Rig::new();
    rig.model.say([Say::text("Seen.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Shell { command: "echo $((6 * 7)) | tee made".into() });
    assert_eq!(live.turn_end(), Outcome::Done);
    assert!(rig.model.chats().is_empty() && rig.exists("made"));
    live.turn("what did it print?");
    assert_has(&rig.model.last_messages()[1].1, "tee made\n42");
}

#[test]
fn a_side_question_stays_out_of_the_history_and_a_request_can_be_shown_again() {
    let rig = Rig::new();
    rig.model.say(["One.", "By the way, yes.", "Two."].map(Say::text));
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("first"));
    live.wait_for(|event| matches!(event, EventKind::StepStart { .. }));
    let step = live.last_seq;
    live.turn_end();
    live.send(Command::Aside { question: "is it so?".into() });
    live.wait_for(
        |event| matches!(event, EventKind::Aside { answer, .. } if answer == "By the way, yes."),
    );
    live.turn("second");
    let chats = rig.model.chats();
    assert!(chats[1].text().starts_with(chats[0].text().strip_suffix("]}").unwrap()));
    assert_lacks(&chats[2].text(), "is it so?");

    live.send(Command::ShowRequest { step });
    let body = live.until(|event| {
        if let EventKind::Request { body, .. } = event { Some(body.clone()) } else { None }
    });
    assert_eq!(body, chats[0].text());
}

#[test]
fn mentions_attach_files_and_images_but_no_secrets() {
    let rig = Rig::new();
    rig.write("src/a.txt", "first text");
    rig.write("my notes", "second text");
    rig.write("example.com", "third text");
    rig.write(".env", "TOKEN=hunter2");
    rig.write("shot.png", crate::kit::images::png(1, 1));
    rig.model.say([
        Say::call("write", json!({"path": "src/a.txt", "content": "new"})),
        Say::text("Done."),
    ]);
    rig.run(&[
        "-p",
        "See @src/a.txt, @\"my notes\" @.env @shot.png @nothing me@example.com",
        "-m",
        VISION_MODEL,
    ])
    .ok();
    let sent = rig.model.chats()[0].text();
    ["first text", "second text", "\"images\"", "Not attached"]
        .into_iter()
        .for_each(|part| assert_has(&sent, part));
    ["third text", "hunter2"].into_iter().for_each(|part| assert_lacks(&sent, part));
    assert_eq!(rig.read("src/a.txt"), "new");
}

#[test]
fn a_small_models_blind_guess_becomes_a_read() {
    let rig = Rig::new();
    rig.write("f", "Teh end\n");
    rig.write("g", "kept\n");
    let edit =
        |old: &str| Say::call("edit", json!({"path": "f", "old_string": old, "new_string": "The"}));
    let overwrite = Say::call("write", json!({"path": "g", "content": "a guess"}));
    let done = || Say::text("Done.");
    rig.model.say([edit("a guess"), edit("wrong"), edit("Teh"), overwrite, done(), done()]);
    rig.run(&["-p", "fix it", "-m", SMALL_MODEL]).ok();
    let told = rig.model.tool_results();
    assert_eq!([&told[0], &told[2], &told[3]], ["Teh end\n", "Edited f", "kept\n"]);
    assert_has(&told[1], "old_string was not found");
    assert_lacks(&rig.model.chats()[4].text(), "a guess");
    rig.model.assert_each_request_extends_the_last();
}
