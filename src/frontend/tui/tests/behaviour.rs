//! What keys and events do, where timing or the exact cells matter.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use serde_json::json;

use super::script::{self, ANSWER, text};
use super::{Bench, Painter, lacks, look, shows};
use crate::frontend::tui::actions::ACTIONS;
use crate::frontend::tui::app::{Effect, Message};
use crate::frontend::tui::keys;
use crate::frontend::tui::view::room_to_echo;
use crate::protocol::{Answer, Command, EventKind, Reply, Spawn, Usage};

fn asked() -> Bench {
    let mut bench = Bench::new();
    bench.hear(script::start("go")).hear([script::approval("curl example.org", json!([]))]);
    bench
}

fn answer(answer: Answer) -> [Command; 1] {
    [Command::Answer { id: 7, answer }]
}

#[test]
fn typing_that_is_under_way_never_answers_an_approval() {
    let mut bench = asked();
    bench.keys("1").wait(60_000).keys("23ny\n").wait(100).keys("\n");
    assert_eq!(bench.sent(), [Command::prompt("123ny")]);

    bench.wait(1000).keys("always 1");
    assert_eq!(bench.sent(), []);
    bench.press(KeyCode::Tab).keys("2");
    assert_eq!(bench.sent(), answer(Answer::Session));
    assert_eq!(bench.app.composer.text(), "always 1");
}

#[test]
fn an_approval_takes_the_keys_after_a_quiet_moment() {
    assert_eq!(asked().wait(1000).keys("\n").sent(), answer(Answer::Once));
    assert_eq!(asked().wait(1000).keys("3").sent(), answer(Answer::Always));
    let no = answer(Answer::No { reason: "use 1 mirror".into() });
    assert_eq!(asked().wait(1000).keys("nuse 1 mirror\n").sent(), no);
    assert_eq!(asked().wait(1000).press(KeyCode::Esc).sent(), [Command::Interrupt]);
}

#[test]
fn a_long_command_says_that_there_is_more_and_scrolls_to_it() {
    let mut bench = Bench::new();
    let command = format!("echo hi{}rm -r build", "\n".repeat(20));
    bench.hear(script::start("go")).hear([script::approval(&command, json!([]))]);
    assert!(bench.screen().contains("more below"));
    assert!(
        bench.press(KeyCode::PageDown).press(KeyCode::PageDown).screen().contains("rm -r build")
    );
}

#[test]
fn a_scrolled_view_stays_on_its_text_while_more_streams_and_the_width_changes() {
    let paragraphs = |range: std::ops::Range<u32>| {
        text(
            &range
                .map(|n| format!("Paragraph {n}. {}\n\n", "word ".repeat(20)))
                .collect::<String>(),
        )
    };
    let top = |bench: &mut Bench| {
        let screen = bench.screen();
        screen[screen.find("Paragraph").unwrap()..][..13].to_owned()
    };
    let mut bench = Bench::new();
    bench.hear(script::start("go")).hear([paragraphs(10..60)]).draw().press(KeyCode::PageUp);
    let before = top(&mut bench);
    assert_eq!(top(bench.hear([paragraphs(60..90)])), before);
    assert!(bench.screen().contains("new output"));
    assert_eq!(top(bench.resize(150, 30)), before);
    let end = KeyEvent::new(KeyCode::End, KeyModifiers::CONTROL);
    assert!(bench.press(end).draw().hear([text("Last.")]).screen().contains("Last."));
}

#[test]
fn a_reply_looks_the_same_however_it_streamed() {
    let (mut whole, mut streamed) = (Bench::new(), Bench::new());
    whole.resize(80, 40).hear(script::start("go")).hear([script::reply("", ANSWER)]);
    streamed.resize(80, 40).hear(script::start("go"));
    streamed.hear(ANSWER.chars().map(|c| text(&c.to_string()))).hear([script::reply("", ANSWER)]);
    let pane = |bench: &mut Bench| bench.screen().split_once("\n╰").unwrap().0.to_owned();
    assert_eq!(pane(&mut streamed), pane(&mut whole));
}

#[test]
fn colours_carry_over_from_lines_that_are_off_the_screen() {
    let (mut bench, mut painter) = (Bench::new(), Painter::new());
    let code = format!("```python\ns = '''\n{}if Q", "if x\n".repeat(700));
    bench.hear(script::start("go")).hear([text(&code)]).colour(&mut painter);
    bench.hear([text("\n'''\nif Z: pass\n")]).colour(&mut painter);
    let ink_before = |letter: &str| {
        let cells = &bench.buffer.content;
        Some(cells[cells.iter().position(|cell| cell.symbol() == letter).unwrap() - 2].fg)
    };
    assert_eq!(
        [ink_before("Q"), ink_before("Z")],
        [look().theme.string.fg, look().theme.keyword.fg]
    );
    assert_ne!(look().theme.string, Style::new());
}

#[test]
fn code_in_a_flood_is_coloured_once_it_stands_still() {
    let mut bench = Bench::new();
    let asks = |bench: &mut Bench| matches!(bench.draw().effects.pop(), Some(Effect::Highlight(_)));
    bench.hear(script::start("go")).hear([text(&format!("```python\n{}", "if x\n".repeat(200)))]);
    bench.app.is_flooded = true;
    assert!(!asks(&mut bench));
    assert!(asks(bench.press(KeyCode::PageUp)));
    bench.tell(Message::Coloured(Vec::new())).press(KeyCode::PageDown);
    assert!(!asks(&mut bench));
    bench.app.is_flooded = false;
    assert!(asks(&mut bench));
}

#[test]
fn the_languages_of_today_have_colours() {
    let (mut bench, mut painter) = (Bench::new(), Painter::new());
    bench.hear(script::start("go"));
    for (language, line) in [
        ("typescript", "let a: string = \"Q\";"),
        ("tsx", "const a = <b c=\"Q\" />;"),
        ("toml", "a = \"Q\""),
        ("Dockerfile", "RUN echo \"Q\""),
        ("kotlin", "val a = \"Q\""),
        ("swift", "let a = \"Q\""),
        ("zig", "const a = \"Q\";"),
        ("yaml", "a: \"Q\""),
    ] {
        bench.hear([text(&format!("```{language}\n{line}\n```\n"))]).colour(&mut painter);
        let letter = bench.buffer.content.iter().rfind(|cell| cell.symbol() == "Q").unwrap();
        assert_eq!(Some(letter.fg), look().theme.string.fg, "{language}");
    }
}

#[test]
fn an_echo_is_what_the_next_frame_draws() {
    let mut bench = Bench::new();
    let room = |bench: &mut Bench| {
        let caret = bench.draw().caret;
        room_to_echo(&bench.app, caret)
    };
    assert_eq!(room(bench.hear(script::work())), 0);
    let letters = room(bench.keys("a한 "));
    assert!(letters > 60);
    for _ in 1..letters {
        let (caret, mut guess) = (bench.caret.unwrap(), bench.buffer.clone());
        guess[caret].set_char('x');
        assert_eq!(bench.keys("x").draw().buffer, guess);
        assert_eq!(bench.caret.map(|it| (it.x, it.y)), Some((caret.x + 1, caret.y)));
    }
    assert_eq!(room(&mut bench), 1);
    assert!(room(bench.keys("x")) > 1, "the last letter wraps the line");
    assert_eq!(room(bench.ctrl('u').keys("ab").press(KeyCode::Left)), 0);
    assert_eq!(room(bench.press(KeyCode::End).ctrl('p')), 0);
}

#[test]
fn a_server_that_reports_no_cache_hits_is_not_said_to_have_missed() {
    let reply = |input: u64| {
        let usage = Usage { input_tokens: input, output_tokens: 20, ..Usage::default() };
        [EventKind::StepStart { step: 1 }, EventKind::Reply(Reply { usage, ..Reply::default() })]
    };
    let mut bench = Bench::new();
    bench.resize(120, 32).hear([EventKind::TurnStart]).hear(reply(700)).hear(reply(900));
    shows(bench.ctrl('t'), &["900 in 20 out  180 new", "720 80% of the prompt"]);
    lacks(&mut bench, "from the cache");
    shows(bench.hear([script::molt()]).hear(reply(800)), &["800 in 20 out  800 new"]);
}

#[test]
fn only_a_long_turn_that_nobody_attends_ends_with_a_notification() {
    let notifies = |ms: i64, last_keys: &str| {
        let mut bench = Bench::new();
        bench.hear(script::start("go")).wait(ms).keys(last_keys).hear([script::end("done")]);
        shows(&mut bench, &[&format!("The last turn took {}s", ms / 1000)]);
        bench.effects.iter().any(|effect| matches!(effect, Effect::Notify(_)))
    };
    assert_eq!(
        [notifies(40_000, ""), notifies(40_000, "x"), notifies(5000, "")],
        [true, false, false]
    );
}

#[test]
fn a_retry_voids_what_streamed() {
    let mut bench = Bench::new();
    let retry = EventKind::Retry { attempt: 1, wait_ms: 500, reason: "the stream broke".into() };
    let screen =
        bench.hear(script::start("go")).hear([text("Half a"), retry, text("Whole")]).screen();
    assert!(!screen.contains("Half a") && screen.contains("Whole"), "{screen}");
    assert!(screen.contains("the stream broke. Retry 1 in 500ms"), "{screen}");
}

#[test]
fn a_large_paste_is_folded_sent_whole_and_unfolded_by_pasting_again() {
    let (lines, mut bench) = ("line\r".repeat(30), Bench::new());
    assert!(bench.keys("see ").paste(&lines).screen().contains("see [paste 1: 30 lines]"));
    let whole = format!("see {}", "line\n".repeat(30));
    assert_eq!(bench.keys("\n").sent(), [Command::prompt(whole.trim_end())]);
    assert!(!bench.keys("see ").paste(&lines).paste(&lines).screen().contains("[paste"));
    assert_eq!(bench.app.composer.text(), whole);
}

#[test]
fn only_a_known_command_or_skill_runs_and_a_path_is_a_message() {
    let skills = || {
        script::event(
            json!({"type": "skills", "skills": [{"name": "re", "description": "Redo it"}]}),
        )
    };
    let prompts = |bench: &mut Bench| {
        Vec::from_iter(bench.sent().into_iter().filter(|it| matches!(it, Command::Prompt { .. })))
    };
    let mut bench = Bench::new();
    assert_eq!(
        prompts(bench.paste("/re all").keys("\n").hear([skills()])),
        [Command::prompt("/re all")]
    );
    assert!(bench.keys("/re").screen().contains("Redo it"));
    assert_eq!(prompts(bench.keys("\n")), [Command::prompt("/re")]);

    assert!(bench.keys("/nope\n").hear([skills()]).screen().contains("No command /nope"));
    assert_eq!(prompts(bench.keys("/x is slow\n")), [Command::prompt("/nope/x is slow")]);
    assert_eq!(bench.keys("/QU\n").effects.last(), Some(&Effect::Quit));
}

#[test]
fn spawn_takes_its_options_anywhere_and_keeps_a_draft_that_lacks_something() {
    let (name, mission) = ("scout".into(), "try --fix\non x=1".into());
    let (provider, model) = (Some("lab".into()), Some("m".into()));
    let spawn =
        Command::Spawn(Spawn { name, mission, deep: false, provider, model, worktree: true });
    let typed = "/spawn --model  m scout --provider=lab try --fix\non x=1 --worktree";
    assert_eq!(Bench::new().paste(typed).keys("\n").sent(), [spawn]);
    for typed in ["/spawn scout --deep", "/spawn scout look --model"] {
        shows(Bench::new().paste(typed).keys("\n"), &[typed, "NAME MISSION [--worktree]"]);
    }
}

#[test]
fn shortcuts_work_on_a_russian_layout() {
    let ctrl_d = KeyEvent::new(KeyCode::Char('в'), KeyModifiers::CONTROL);
    assert_eq!(Bench::new().press(ctrl_d).effects, [Effect::Quit]);
}

#[test]
fn no_key_or_name_is_used_twice_and_each_default_key_is_one_that_a_user_could_write() {
    for (at, action) in ACTIONS.iter().enumerate() {
        assert!(action.keys.iter().all(|key| keys::parse(&key.to_lowercase()).unwrap() == *key));
        for earlier in &ACTIONS[..at] {
            assert!(action.keys.iter().all(|key| !earlier.keys.contains(key)), "{:?}", action.keys);
            assert_ne!(earlier.name.trim_start_matches('/'), action.name.trim_start_matches('/'));
        }
    }
}

#[test]
fn nothing_ticks_between_turns_or_while_an_approval_waits() {
    let mut bench = asked();
    assert!(bench.app.next_tick().is_some());
    assert_eq!(bench.wait(1000).app.next_tick(), None);
    assert!(
        bench.hear([EventKind::Answered { id: 7, answer: Answer::Once }]).app.next_tick().is_some()
    );
    assert_eq!(bench.hear([script::end("done")]).app.next_tick(), None);
}

#[test]
fn a_turn_that_failed_for_want_of_a_model_goes_on_after_setup() {
    let needed = || EventKind::SetupNeeded { reason: "no model".into() };
    let set = || Command::SetModel { provider: Some("ollama".into()), model: Some("m".into()) };
    let set_up = |bench: &mut Bench| {
        assert_eq!(bench.keys("\n").effects.last(), Some(&Effect::SetUp));
        bench.tell(Message::SetUp(Ok("m".into()))).sent()
    };
    assert_eq!(set_up(Bench::new().hear([needed()])), [set()]);
    let failed = [EventKind::TurnStart, needed(), script::end("failed")];
    assert_eq!(
        set_up(Bench::new().hear(failed)),
        [set(), Command::FollowUp { text: String::new() }]
    );
}

#[test]
fn setup_says_which_model_it_got() {
    shows(Bench::new().tell(Message::SetUp(Ok("m".into()))), &["Ollama is ready, with m"]);
}

#[test]
fn the_trace_tells_of_a_wait_before_the_request() {
    let mut bench = Bench::new();
    bench.hear(script::start("hello")).wait(62_200).hear([script::reply("", "Hi.")]);
    shows(bench.resize(120, 32).ctrl('t'), &["waiting to be sent     1m00s", "A request waits"]);
}

#[test]
fn the_address_of_a_reference_link_is_shown() {
    let answer = script::reply("", "See [this][1].\n\n[1]: https://example.org/a");
    shows(Bench::new().hear([answer]), &["[1]: https://example.org/a"]);
}

#[test]
fn a_backslash_in_a_query_is_only_a_backslash() {
    let mut bench = Bench::new();
    ["one two", "one\\ two"].into_iter().for_each(|it| bench.app.composer.remember(it.into()));
    shows(bench.ctrl('r').paste("one\\ two"), &["(1)", "❯ one\\ two"]);
}
