//! `--print`: outputs, stdin and exit statuses.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::kit::model::SMALL_MODEL;
use crate::kit::{Rig, Run, Say, assert_has, assert_lacks, wait_until};

fn read_then_answer(rig: &Rig) {
    rig.write("a.txt", "alpha\n");
    let look = Say::nothing()
        .and_thinking("Hmm.")
        .and_text("Looking.")
        .and_call("read", json!({"path": "a.txt"}));
    rig.model.say([look, Say::text("It says ").and_text("alpha.")]);
}

#[test]
fn the_answer_alone_goes_to_stdout() {
    let rig = Rig::new();
    read_then_answer(&rig);
    let run = rig.run(&["-p", "what is in a.txt?"]).ok();
    assert_eq!(run.stdout, "It says alpha.\n");
    assert_eq!(run.stderr, "Looking.\n> read a.txt\n");
}

#[test]
fn json_is_one_object() {
    let rig = Rig::new();
    read_then_answer(&rig);
    let report = rig.run(&["-p", "go", "--output", "json"]).ok().json();
    let id = rig.run(&["session", "list", "--json"]).json()[0]["id"].clone();
    let usage = json!({"input_tokens": 200, "output_tokens": 2, "cached_tokens": 0});
    assert_eq!(
        report,
        json!({"session": id, "text": "It says alpha.", "outcome": "done", "steps": 2, "usage": usage})
    );
}

#[test]
fn stream_json_is_numbered_events_that_parse_back() {
    let rig = Rig::new();
    read_then_answer(&rig);
    let events = rig.run(&["-p", "go", "--output", "stream-json"]).ok().events();
    let mut types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    types.dedup();
    let expected = "session_start turn_start model prefix user step_start waiting think text reply \
                    tool_call tool_result step_end step_start waiting text reply step_end turn_end session_end";
    assert_eq!(types.join(" "), expected);
    assert!(events.windows(2).all(|pair| pair[0]["seq"].as_u64() < pair[1]["seq"].as_u64()));
    for event in events {
        let typed: troop::protocol::Event = serde_json::from_value(event.clone()).unwrap();
        assert_eq!(&*typed.agent, "lead");
        assert_eq!(serde_json::to_value(typed).unwrap(), event);
    }
}

#[test]
fn the_first_request_is_small() {
    let rig = Rig::new();
    rig.model.say([Say::text("Hello.")]);
    rig.run(&["-p", "hi"]).ok();
    let request = &rig.model.chats()[0];
    assert!(request.body.len() <= 3600, "{} bytes:\n{}", request.body.len(), request.text());
    let tools = request.json()["tools"].as_array().unwrap().clone();
    let mut names: Vec<_> =
        tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, ["edit", "glob", "grep", "read", "shell", "use_tool", "write"]);
    assert_eq!(rig.model.last_messages().len(), 2, "a large model gets no examples");
}

#[test]
fn a_small_model_gets_examples_after_the_one_system_message() {
    let rig = Rig::new();
    rig.model.say([Say::text("Hello.")]);
    rig.run(&["-p", "hi", "--model", SMALL_MODEL]).ok();
    let roles: Vec<_> = rig.model.last_messages().into_iter().map(|(role, _)| role).collect();
    assert_eq!(roles[..4], ["system", "user", "assistant", "tool"]);
    assert_eq!(roles.iter().filter(|role| *role == "system").count(), 1);
}

#[test]
fn piped_input_follows_the_prompt() {
    let rig = Rig::new();
    for (args, input, expected) in [
        (&["-p", "explain"][..], &b"line one\n"[..], "explain\n\nline one"),
        (&["-p"], b"\xef\xbb\xbfjust this\r\n", "just this"),
        (&["-p"], b"\xff\xfeh\0i\0", "hi"),
    ] {
        rig.model.say([Say::text("ok")]);
        rig.run_with_stdin(args, input).ok();
        assert_eq!(rig.model.last_messages().pop().unwrap().1, expected);
    }
}

#[test]
fn only_the_users_own_words_attach_a_file() {
    let rig = Rig::new();
    rig.write("a.txt", "apples");
    for (prompt, input, is_attached) in [
        ("explain", "see @a.txt", false),
        ("explain", "```\n````\n@a.txt\n```", false),
        ("left open\n```", "```\n@a.txt", false),
        ("```py\n@a.txt\n```", "", false),
        ("```py\nx\n```\n```y``` and @a.txt", "", true),
        ("explain @a.txt", "@b.txt", true),
        ("", "see @a.txt", true),
    ] {
        rig.model.say([Say::text("ok")]);
        rig.run_with_stdin(&["-p", prompt], input).ok();
        let sent = rig.model.last_messages().pop().unwrap().1;
        assert_has(&sent, input);
        assert_eq!(sent.contains("apples"), is_attached, "{sent}");
    }
}

#[test]
fn a_silent_pipe_is_announced_and_then_read_to_its_end() {
    let rig = Rig::new();
    rig.model.say([Say::text("ok")]);
    let mut child = rig.command(&["-p", "x"]).stdin(Stdio::piped()).spawn().unwrap();
    let notice = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert_has(&notice, "</dev/null");
    child.stdin.take().unwrap().write_all(b"late").unwrap();
    Run::of(child).ok();
    assert_eq!(rig.model.last_messages().pop().unwrap().1, "x\n\nlate");
}

#[test]
fn too_much_stdin_is_refused() {
    let run = Rig::new().run_with_stdin(&["-p"], vec![b'x'; (16 << 20) + 1]).exits(1);
    assert_has(&run.stderr, "more than 16 MiB");
}

#[test]
fn wrong_usage_exits_2() {
    let rig = Rig::new();
    for (args, advice) in [
        (&["-p"][..], "needs a prompt"),
        (&["hello"], "use --print"),
        (&["-p", "x", "--max-steps", "0"], "--max-steps"),
        (&["-p", "x", "--timeout", "soon"], "90s"),
        (&["-p", "x", "--allow", "everything"], "write:PATH"),
        (&["-p", "x", "--sandbox", "on"], "read-only"),
        (&["--output", "json", "x"], "--print"),
        (&["tool", "run", "read", "a.txt"], "JSON object"),
    ] {
        assert_has(&rig.run(args).exits(2).stderr, advice);
    }
    assert!(rig.model.chats().is_empty());
}

#[test]
fn limits_exit_3_with_the_reason() {
    let rig = Rig::new();
    let mut n = 0;
    rig.model.script(move |_| {
        n += 1;
        Say::call("glob", json!({"pattern": format!("*.{n}")}))
    });
    let run = rig.run(&["-p", "go", "--max-steps", "3", "--output", "json"]).exits(3);
    assert_has(&run.stderr, "--max-steps");
    assert_eq!((&run.json()["outcome"], rig.model.chats().len()), (&json!("step_limit"), 3));

    rig.model.say([Say::nothing().and_stall()]);
    assert_has(&rig.run(&["-p", "go", "--timeout", "50ms"]).exits(3).stderr, "--timeout");
}

#[cfg(unix)]
#[test]
fn a_signal_exits_130_and_the_session_can_go_on() {
    use rustix::process::{Pid, Signal, kill_process};

    for signal in [Signal::INT, Signal::TERM] {
        let rig = Rig::new();
        rig.model.say([Say::nothing().and_stall(), Say::text("Back.")]);
        let child = rig.spawn(&["-p", "go"]);
        wait_until("the request is sent", || rig.model.chats().len() == 1);
        kill_process(Pid::from_child(&child), signal).unwrap();
        Run::of(child).exits(130);
        assert_eq!(rig.run(&["-p", "--continue"]).ok().stdout, "Back.\n");
    }
}

#[test]
fn escape_sequences_never_reach_stderr() {
    let rig = Rig::new();
    let hostile = Say::text("a\x1b]0;title\x07b").and_call("read", json!({"path": "\x1b[2Jx"}));
    rig.model.say([hostile, Say::text("done")]);
    assert_lacks(&rig.run(&["-p", "go"]).ok().stderr, "\x1b");
}

#[test]
fn options_go_before_or_after_a_subcommand() {
    let rig = Rig::new();
    rig.write("sub/b.txt", "beta\n");
    let call = ["tool", "run", "read", r#"{"path":"b.txt"}"#];
    assert_eq!(rig.run(&[&["-C", "sub"], &call[..]].concat()).ok().stdout, "beta\n");
    assert_eq!(rig.run(&[&call[..], &["-C", "sub"]].concat()).ok().stdout, "beta\n");
    assert_has(&rig.run(&["-C", "nowhere", "tool", "list"]).exits(1).stderr, "nowhere");
}

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(&Rig::new().run(&["completions", shell]).ok().stdout, "session");
    }
}

#[test]
fn a_reader_that_goes_away_stops_the_run_and_the_status_says_so() {
    let rig = Rig::new();
    rig.model.say([Say::nothing().and_stall()]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Run::of(rig.command(&["-p", "go", "--output", "stream-json"]).stdout(writer).spawn().unwrap())
        .exits(130);
}

#[test]
fn a_prompt_needs_no_quotes_and_a_mistyped_command_is_no_prompt() {
    let rig = Rig::new();
    rig.model.say([Say::text("ok")]);
    rig.run(&["-p", "fix", "the", "model"]).ok();
    assert_eq!(rig.model.last_messages().pop().unwrap().1, "fix the model");
    assert_has(&rig.run(&["sessions", "list"]).exits(2).stderr, "`troop session`");
}
