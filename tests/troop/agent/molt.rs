//! Molting: a long session in a small window, and each way that it can go wrong.

use serde_json::{Value, json};
use troop::protocol::{Command, EventKind, MoltCause, Outcome};

use crate::kit::{Live, Request, Rig, Say, assert_has, assert_lacks};

const WINDOW: usize = 8192;
const TASK: &str = "Read every \"chapter\", in order.\n  Keep  this spacing.";
const ASKS_FOR_HANDOVER: &str = "Write a handover";

/// Counts like a server whose tokens are 3.5 bytes each.
fn tokens(request: &Request) -> usize {
    request.body.len() * 2 / 7
}

fn wants_handover(request: &Request) -> bool {
    request.text().contains(ASKS_FOR_HANDOVER)
}

fn is_overflow(request: &Request) -> bool {
    tokens(request) > WINDOW
}

/// Reads one file after another for `steps` steps, and answers requests for a handover so.
fn reader(rig: &Rig, steps: usize, handover: impl Fn() -> Say + Send + 'static) {
    for n in 0..20 {
        rig.write(format!("chapter{n}"), format!("The words of chapter {n}.\n").repeat(1 + n * n));
    }
    let mut step = 0;
    rig.model.script(move |request| {
        if is_overflow(request) {
            return Say::error(400, "the input length exceeds the context length");
        }
        if wants_handover(request) {
            return handover();
        }
        step += 1;
        let say = if step < steps {
            Say::call("read", json!({"path": format!("chapter{}", step * 7 % 20)}))
        } else {
            Say::text("All read.")
        };
        say.ending_with("prompt_eval_count", tokens(request))
    });
}

fn run_task(rig: &Rig) -> Vec<Value> {
    let args = ["-p", TASK, "--context", "8192", "--max-steps", "600", "--output", "stream-json"];
    rig.run(&args).ok().events().into_iter().filter(|event| event["type"] == "molt").collect()
}

#[test]
fn five_hundred_steps_in_a_small_window() {
    let rig = Rig::new();
    reader(&rig, 500, || Say::text("Halfway through the chapters."));
    let molts = run_task(&rig);
    assert!(molts.len() > 20 && molts.iter().all(|molt| molt["mechanical"] == false), "{molts:#?}");

    let chats = rig.model.chats();
    assert_eq!(chats.len(), 500 + molts.len());
    let verbatim = json!(TASK).to_string();
    for request in &chats {
        assert!(!is_overflow(request));
        assert_has(&request.text(), verbatim.trim_matches('"'));
    }
    for pair in chats.windows(2) {
        let (before, after) = (pair[0].text(), pair[1].text());
        assert_eq!(
            after.starts_with(before.strip_suffix("]}").unwrap()),
            !wants_handover(&pair[0])
        );
        if wants_handover(&pair[0]) {
            assert_has(&after, "Halfway through the chapters.");
            assert_eq!(after.matches("\"role\":\"system\"").count(), 1);
        }
    }
    assert!(chats.iter().any(|request| request.text().contains("Your context is filling up")));
}

#[test]
fn a_handover_that_will_not_do_gives_way_to_the_latest_steps() {
    let useless: [fn() -> Say; 5] = [
        Say::nothing,
        || Say::text(&(0..3000).map(|n| format!("{n} ")).collect::<String>()),
        || Say::text("Half a sent").ending_with("done_reason", "length"),
        || Say::call("write", json!({"path": "never", "content": "x"})),
        || Say::error(400, "no"),
    ];
    for handover in useless {
        let rig = Rig::new();
        reader(&rig, 16, handover);
        let molts = run_task(&rig);
        assert!(
            !molts.is_empty() && molts.iter().all(|molt| molt["mechanical"] == true),
            "{molts:#?}"
        );
        assert_has(molts[0]["handover"].as_str().unwrap(), "You called read: {\"path\":\"chapter");
        assert_eq!(rig.model.chats().len(), 16 + molts.len());
        assert!(!rig.exists("never"));
    }
}

#[test]
fn an_overflow_or_a_reply_that_hits_the_end_of_the_window_molts() {
    let cut_off = Say::text("Half")
        .ending_with("done_reason", "length")
        .ending_with("prompt_eval_count", 8191);
    for overflow in [Say::error(400, "the input length exceeds the context length"), cut_off] {
        let rig = Rig::new();
        rig.model.say([
            Say::call("glob", json!({"pattern": "*.rs"})),
            overflow,
            Say::text("Done."),
        ]);
        let molts = run_task(&rig);
        assert_eq!(
            (molts.len(), &molts[0]["cause"], &molts[0]["request"]),
            (1, &json!("overflow"), &json!([TASK]))
        );
    }
}

#[test]
fn the_agent_molts_with_its_own_handover_and_looks_up_what_it_shed() {
    let rig = Rig::new();
    rig.write("notes", format!("{}The vault code is 7391.\n", "Filler.\n".repeat(60)));
    rig.model.say([
        Say::call("read", json!({"path": "notes"})),
        Say::call(
            "use_tool",
            json!({"name": "molt", "arguments": {"handover": "I read the notes."}}),
        ),
        Say::call("history", json!({"query": "VAULT code"})),
        Say::text("7391"),
    ]);
    assert_eq!(run_task(&rig)[0]["cause"], "agent");
    assert_has(&rig.model.chats()[2].text(), "I read the notes.");
    assert_lacks(&rig.model.chats()[2].text(), "7391");
    let found = rig.model.tool_results().pop().unwrap();
    assert_has(&found, "The vault code is 7391.");

    let entry: u64 = found.lines().nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    rig.model.say([Say::call("history", json!({"entry": entry})), Say::text("ok")]);
    let last = rig.model.chats().pop().unwrap().text();
    rig.run(&["-p", "again", "--continue", "--context", "8192"]).ok();
    assert!(rig.model.chats()[4].text().starts_with(last.strip_suffix("]}").unwrap()));
    assert_eq!(rig.model.tool_results().pop().unwrap().matches("Filler.").count(), 60);
}

#[test]
fn a_message_that_overflows_alone_is_cut_with_a_pointer() {
    let rig = Rig::new();
    reader(&rig, 1, Say::nothing);
    let message = format!("START {} END", (0..7000).map(|n| format!("{n} ")).collect::<String>());
    let run = rig.run_with_stdin(&["-p", "--context", "8192"], message).ok();
    assert_has(&run.stderr, "can look up the rest");
    let seen = rig.model.last_messages().pop().unwrap().1;
    for part in ["START 0 1", "6999  END", "history tool"] {
        assert_has(&seen, part);
    }
}

#[test]
fn a_prefix_that_cannot_fit_names_what_takes_the_room() {
    let rig = Rig::new();
    reader(&rig, 1, Say::nothing);
    rig.write("AGENTS.md", "A rule.\n".repeat(4000));
    let run = rig.run(&["-p", "hi", "--context", "8192"]).exits(3);
    assert_has(&run.stderr, "largest parts, in tokens: AGENTS.md");
    rig.write("AGENTS.md", "A rule.");
    assert_eq!(rig.run(&["-p", "--continue", "--context", "8192"]).ok().stdout, "All read.\n");
}

#[test]
fn the_user_molts_and_sees_what_fills_the_window() {
    let rig = Rig::new();
    rig.write("AGENTS.md", "Use tabs.");
    rig.model.say([
        Say::text("An old answer.").ending_with("prompt_eval_count", 999),
        Say::text("We talked."),
        Say::text("New."),
    ]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Molt);
    live.wait_for(
        |event| matches!(event, EventKind::Notice { text, .. } if text.contains("nothing to shed")),
    );
    live.turn("an old question");

    live.send(Command::ShowContext);
    let report = live.until(|event| {
        if let EventKind::Context(report) = event { Some(report.clone()) } else { None }
    });
    let names: Vec<_> = report.parts.iter().map(|part| part.name.as_str()).collect();
    assert_eq!(
        names,
        ["system prompt", "AGENTS.md", "date", "mode", "tools", "your messages", "replies"]
    );
    assert!((990..=1000).contains(&report.parts.iter().map(|part| part.tokens).sum::<u64>()));

    live.send(Command::Molt);
    live.send(Command::prompt("a new question"));
    live.wait_for(|event| matches!(event, EventKind::Molt(molt) if molt.cause == MoltCause::User && molt.request.is_empty()));
    assert_eq!(live.turn_end(), Outcome::Done);
    let messages = rig.model.last_messages();
    assert_eq!(messages.len(), 3);
    assert_has(&messages[1].1, "We talked.");
    assert_lacks(&messages[1].1, "Go on with this request");
}

#[test]
fn a_molt_that_would_lose_something_is_put_off() {
    let rig = Rig::new();
    rig.write("notes", "Filler.\n".repeat(60));
    let too_long = Say::call("molt", json!({"handover": "word ".repeat(1000)}));
    let with_a_read =
        Say::call("read", json!({"path": "notes"})).and_call("molt", json!({"handover": "Hm."}));
    rig.model.say([too_long, with_a_read, Say::text("ok")]);
    assert!(run_task(&rig).is_empty());
    assert_eq!(rig.model.chats()[2].text().matches("Not molted").count(), 2);
}

#[test]
fn a_molt_does_not_revive_a_request_that_the_user_interrupted() {
    let rig = Rig::new();
    let molt = Say::call("molt", json!({"handover": "Begun."}));
    rig.model.say([Say::text("I will").and_stall(), molt, Say::text("ok")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("delete the tests"));
    live.wait_for(|event| matches!(event, EventKind::Text { .. }));
    live.send(Command::Interrupt);
    live.turn_end();
    live.turn("sum it up");
    assert_has(
        &rig.model.last_messages().pop().unwrap().1,
        "asks for it.] delete the tests\n\nsum it up",
    );
}

#[test]
fn a_busy_server_is_asked_for_the_handover_again() {
    let rig = Rig::new();
    let full = Say::call("glob", json!({"pattern": "*"})).ending_with("prompt_eval_count", 7000);
    rig.model.say([full, Say::error(503, "busy"), Say::text("My own words."), Say::text("ok")]);
    assert_has(run_task(&rig)[0]["handover"].as_str().unwrap(), "My own words.");
}

#[test]
fn before_a_forced_molt_the_agent_can_save_but_change_nothing_else() {
    let rig = Rig::new();
    let saves = Say::call("memory", json!({"action": "append", "file": "pad", "content": "Chapter 3 is next"}))
        .and_call("use_tool", json!({"name": "knowledge", "arguments": {"action": "submit", "content": "There are 20 chapters"}}))
        .and_call("skill", json!({"action": "write", "name": "skim", "description": "Skim a book", "content": "Read the titles."}))
        .and_call("write", json!({"path": "stray", "content": "x"}));
    rig.model.say([Say::text("Read two."), saves, Say::text("Two are read."), Say::text("Done.")]);
    let mut live = Live::start(&rig, |_| {});
    live.turn(TASK);
    live.send(Command::Molt);
    live.wait_for(|event| matches!(event, EventKind::Molt(molt) if !molt.mechanical));
    live.turn("go on");
    let after = rig.model.chats()[3].text();
    ["Chapter 3 is next", "There are 20 chapters", "Two are read."]
        .into_iter()
        .for_each(|part| assert_has(&after, part));
    assert_has(&rig.run(&["skill", "list"]).ok().stdout, "Skim a book");
    assert!(!rig.exists("stray"));
}
