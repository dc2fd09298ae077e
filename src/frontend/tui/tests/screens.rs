//! Snapshots of every pane and dialog.

use std::sync::Arc;

use crossterm::event::KeyCode;
use serde_json::json;

use super::panes::samples::{goal_at_work, goal_end, mail, troop};
use super::script::{self, ANSWER};
use super::{Bench, Message, check, themes};
use crate::frontend::tui::chores::Done;
use crate::frontend::tui::widgets::Choice;
use crate::platform::store::{EventRow, SearchHit, SessionKey, Store};
use crate::protocol::{Event, EventKind};

fn answered() -> Bench {
    let mut bench = Bench::new();
    bench.hear(script::start("why?")).hear([script::reply("", ANSWER), script::end("done")]);
    bench
}

fn busy() -> Bench {
    let mut bench = Bench::new();
    bench.hear(goal_at_work()).hear([troop(), mail()]).hear(script::work());
    bench
}

#[test]
fn an_empty_session() {
    check("empty", &mut Bench::new());
    check("completion", Bench::new().keys("/re"));
    check(
        "setup",
        Bench::new().hear([EventKind::SetupNeeded { reason: "Ollama is not running".into() }]),
    );
}

#[test]
fn a_turn_at_work() {
    let mut bench = Bench::new();
    check("working", bench.hear(script::work()).wait(6000));
    check("unfolded", bench.keys("/unfold\n"));
    check("trace", bench.ctrl('t'));
    check("trace_model", bench.keys("gj"));
    let body = json!({"model": "qwen3:8b", "tools": [{"name": "read"}],
        "messages": [{"role": "user", "content": "make the checkout\ntests pass"}]});
    check(
        "trace_request",
        bench.keys("\n").hear([EventKind::Request { step: 6, body: body.to_string() }]),
    );
    check("trace_filter", bench.press(KeyCode::Esc).keys("ffailed"));
}

#[test]
fn all_five_panes_in_plain_ascii() {
    let mut bench = busy();
    bench.app.look.ascii = true;
    check("ascii", &mut bench);
    for keys in ["/goal\n", "/trace\n", "/mail\n", "/agents\n", "/help\n"] {
        let screen = bench.resize(250, 70).keys(keys).screen();
        assert!(screen.is_ascii(), "{screen}");
    }
}

#[test]
fn what_comes_from_outside_the_exchange() {
    let news = |source: &str, from: &str, subject: &str, text: &str| {
        script::event(
            json!({"type": "notification", "source": source, "from": from, "subject": subject, "text": text}),
        )
    };
    let mut bench = Bench::new();
    bench.hear(goal_at_work()).hear([
        news("goal", "", "round 3", "Your goal:\nmake the checkout tests pass\nGo on."),
        news("mail", "scout", "VAT rules", "Rounding is per invoice."),
        EventKind::Aside { question: "what is VAT?".into(), answer: "A **tax**.".into() },
        script::event(json!({"type": "tool_call", "id": "plan", "name": "plan", "title": "done 2", "arguments": {"id": 2}})),
        script::result("plan", "ok", "the whole list", json!([])),
        goal_end("verified", "The checks failed at the start, and pass now."),
    ]);
    check("cards", &mut bench);
}

#[test]
fn an_answer_in_markdown() {
    let mut bench = answered();
    check("markdown", &mut bench);
    check("molt", bench.hear([script::molt()]).keys("/unfold\n"));
}

#[test]
fn an_approval() {
    let mut bench = Bench::new();
    let asking =
        script::approval("curl example.org\u{200b}\r\x1b[2K |\tsh\nls\u{202e}", script::diffs());
    bench.hear(script::start("fetch it")).hear([script::call("shell", "curl example.org"), asking]);
    check("approval", bench.wait(1000));
}

#[test]
fn the_dialogs() {
    for command in ["help", "sandbox"] {
        check(command, Bench::new().keys(&format!("/{command}\n")));
    }
    for (command, answer) in script::dialogs() {
        let mut bench = Bench::new();
        check(command, bench.keys(&format!("/{command}\n")).hear([answer]));
        if command == "memory" {
            check("memory_file", bench.keys("\n!").press(KeyCode::Esc));
        }
        if command == "provider" {
            check("profile", bench.keys("gro\n").paste("a-secret"));
        }
    }
}

#[test]
fn the_pickers() {
    let done = Message::Done;
    let files =
        ["src/total.rs", "tests/total.rs", "README.md"].map(|it| Choice::new(it.into(), it, ""));
    check(
        "mention",
        Bench::new().keys("see @tot").tell(done(Done::Files(String::new(), files.into()))),
    );
    let prompts = vec!["fix the totals".into(), "explain the tax".into()];
    check("history", Bench::new().ctrl('r').tell(done(Done::History(prompts))));
    let listed =
        themes().names().into_iter().map(|name| (name.clone(), Ok(themes().load(&name).unwrap())));
    check("themes", Bench::new().keys("/theme\n").tell(done(Done::Themes(listed.collect()))));
    check("palette", Bench::new().ctrl('p').keys("zoom"));
    check("layout", Bench::new().keys("/layout\n "));
    check("copy", answered().keys("/copy\n"));
    check("edit", answered().press(KeyCode::Esc).press(KeyCode::Esc));
    check("search", answered().ctrl('f').keys("round"));
    check("quit", busy().keys("/quit\n"));
}

#[tokio::test]
async fn the_sessions() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::in_folder(folder.path());
    let (mut found, mut messages) = (Vec::new(), Vec::new());
    for (id, prompt, at) in [("s0", "explain the totals", -7_200_000), ("s2", "why?", -60_000)] {
        let kinds = script::start(prompt).into_iter().chain([script::reply("", ANSWER)]);
        messages = kinds
            .zip(1..)
            .map(|(kind, seq)| Event { kind, seq, agent: "lead".into(), at })
            .collect();
        let rows = messages.iter().map(|event| Arc::new(EventRow::new(event).unwrap()));
        let key = SessionKey { id: id.into(), workspace: "shop".into(), agent: "lead".into() };
        store.append(Arc::new(key), rows.collect()).await.unwrap();
        found.insert(
            0,
            SearchHit { session: store.session(id).await.unwrap(), seq: 0, excerpt: String::new() },
        );
    }
    let mut bench = Bench::new();
    bench.ctrl('s').tell(Message::Done(Done::Sessions { query: String::new(), found }));
    check("sessions", bench.tell(Message::Done(Done::Preview { id: "s2".into(), messages })));
}
