//! A session of more steps than the panes hold looks the same as one that they hold whole.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::json;

use super::{Bench, Effect, Message, lacks, script, shows};
use crate::frontend::tui::app::Scene;
use crate::frontend::tui::chores::{Chore, Done};
use crate::frontend::tui::panes::reach::KEPT_STEPS;
use crate::protocol::{Event, EventKind, Level};

const STEPS: usize = KEPT_STEPS * 2 + 20;

/// The first turn is long enough to be cut in two, and some steps are retried or molt.
fn session() -> Vec<Event> {
    let mut kinds = Vec::from(script::opening());
    for step in 0..STEPS {
        match step {
            0 => kinds.extend(script::start("the first prompt")),
            7 | 500 | 501 => {
                kinds.push(script::end("done"));
                kinds.extend(script::start(&format!("prompt at {step}")));
            }
            _ => kinds.push(EventKind::StepStart { step: 2 }),
        }
        if step % 50 == 20 {
            kinds.push(EventKind::Retry { attempt: 1, wait_ms: 9, reason: "busy".into() });
        }
        let status = if step % 9 == 0 { "failed" } else { "ok" };
        kinds.extend([
            script::reply("", &format!("answer {step}.")),
            script::call("read", &format!("file{step}.rs")),
            script::result("read", status, "text", json!([])),
        ]);
        kinds.extend((step % 100 == 99).then(script::molt));
    }
    kinds.push(script::end("done"));
    let stamp = |(kind, seq)| Event { kind, seq, agent: "lead".into(), at: seq as i64 * 10 };
    kinds.into_iter().zip(1..).map(stamp).collect()
}

fn blank() -> Bench {
    let mut bench = Bench::new();
    bench.app.scene = Scene::new("");
    bench
}

fn streamed(events: &[Event]) -> Bench {
    let mut bench = blank();
    events.iter().for_each(|event| _ = bench.tell(Message::Event(event.clone())));
    bench
}

fn resumed(events: &[Event]) -> Bench {
    let mut bench = blank();
    bench.tell(Message::Opening(events.iter().cloned().collect()));
    bench
}

/// Panes that are looked back in drop nothing.
fn whole(events: &[Event]) -> Bench {
    let mut bench = streamed(&events[..20]);
    bench.app.scene.conversation.scroll.hold();
    bench.ctrl('t').draw();
    events[20..].iter().for_each(|event| _ = bench.tell(Message::Event(event.clone())));
    assert!(bench.app.scene.conversation.is_whole());
    bench.press(KeyCode::Esc).press(KeyEvent::new(KeyCode::End, KeyModifiers::CONTROL));
    bench
}

/// Plays the history, and says how often it was read.
fn serve(bench: &mut Bench, events: &[Event]) -> usize {
    let mut reads = 0;
    for effect in std::mem::take(&mut bench.draw().effects) {
        if let Effect::Chore(Chore::Recall { id, pane, before }) = effect {
            let is_wanted = |event: &&Event| event.seq < before && event.kind.is_stored();
            let events = events.iter().filter(is_wanted).cloned().collect();
            bench.tell(Message::Done(Done::Recalled { id, pane, before, events }));
            reads += 1;
        }
    }
    reads
}

#[test]
fn paging_back_shows_the_same_screens() {
    let events = session();
    for opening in [None, Some('t')] {
        let mut benches = [whole(&events), streamed(&events), resumed(&events)];
        let (mut reads, mut last) = ([0; 3], String::new());
        for bench in &mut benches {
            bench.resize(60, 60).draw();
            opening.into_iter().for_each(|letter| _ = bench.ctrl(letter));
        }
        loop {
            let [all, streamed, resumed] = [0, 1, 2].map(|at| {
                reads[at] += serve(&mut benches[at], &events);
                let screen = benches[at].screen();
                benches[at].press(KeyCode::PageUp);
                screen
            });
            assert_eq!(all, streamed);
            assert_eq!(all, resumed);
            if std::mem::replace(&mut last, all) == last {
                break;
            }
        }
        assert!(last.contains("the first prompt"), "{last}");
        assert_eq!(reads, [0, 1, 1]);
    }
}

#[test]
fn search_copy_and_branching_reach_the_start() {
    let events = session();
    let mut bench = resumed(&events);
    shows(bench.ctrl('f').keys("answer 3."), &["reading earlier messages"]);
    serve(&mut bench, &events);
    shows(&mut bench, &["1 of 1", "file3.rs"]);

    shows(resumed(&events).keys("/edit\n"), &["the first prompt"]);

    let is_answer = |event: &Event| matches!(event.kind, EventKind::Reply(_));
    let quiet: Vec<_> = events.into_iter().filter(|it| it.seq < 10 || !is_answer(it)).collect();
    let mut bench = resumed(&quiet);
    serve(bench.keys("/copy\n"), &quiet);
    shows(&mut bench, &["answer 0."]);
}

#[test]
fn what_the_history_lacks_comes_back_too_and_all_is_dropped_again() {
    let mut events = session();
    let aside = EventKind::Aside { question: "why".into(), answer: "Because.".into() };
    let notice = EventKind::Notice { level: Level::Info, text: "Only said once".into() };
    (events[6].kind, events[8].kind) = (aside, notice);
    let mut bench = streamed(&events);
    bench.press(KeyEvent::new(KeyCode::Home, KeyModifiers::CONTROL));
    lacks(&mut bench, "the first prompt");
    serve(&mut bench, &events);
    shows(&mut bench, &["the first prompt", "Because.", "Only said once"]);

    bench.seq = events.len() as u64;
    assert!(bench.hear(script::start("more")).app.scene.conversation.is_whole());
    bench.press(KeyEvent::new(KeyCode::End, KeyModifiers::CONTROL));
    assert!(!bench.hear([EventKind::StepStart { step: 2 }]).app.scene.conversation.is_whole());
}
