//! Each fault gives a short message with the cause and the next step, and loses nothing.

use std::fs;

use crate::kit::server::dead_url;
use crate::kit::{Rig, Say, assert_has, assert_lacks};

#[track_caller]
fn assert_fails(rig: &Rig, args: &[&str], cause: &str, next_step: &str) {
    let run = rig.run(args).exits(1);
    let last = run.stderr.lines().last().unwrap();
    assert_has(last, cause);
    assert_has(last, next_step);
    assert!(last.len() < 450, "too long: {last}");
}

#[track_caller]
fn assert_prompt_survived(rig: &Rig, prompt: &str) {
    rig.model.say([Say::text("Recovered.")]);
    assert_eq!(rig.run(&["-p", "--continue"]).ok().stdout, "Recovered.\n");
    assert_eq!(rig.model.last_messages().pop().unwrap().1, prompt);
}

#[test]
fn no_server() {
    let mut rig = Rig::new().with_env("OLLAMA_HOST", dead_url());
    assert_fails(&rig, &["-p", "my long prompt"], "127.0.0.1", "troop setup");
    rig.env.pop();
    assert_prompt_survived(&rig, "my long prompt");
}

#[test]
fn an_unknown_model() {
    let rig = Rig::new();
    assert_fails(&rig, &["-p", "my long prompt", "--model", "nonesuch"], "nonesuch", "troop model");
    assert_prompt_survived(&rig, "my long prompt");
}

#[test]
fn a_dropped_stream_is_retried_without_doubled_text() {
    let rig = Rig::new();
    rig.model.say([Say::text("Hel").and_hang_up(), Say::text("Hello.")]);
    let run = rig.run(&["-p", "hi"]).ok();
    assert_eq!(run.stdout, "Hello.\n");
    assert_has(&run.stderr, "Trying again");
    assert_eq!(rig.model.chats()[0].body, rig.model.chats()[1].body);
}

#[test]
fn a_stream_that_keeps_dropping() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("Hel").and_hang_up());
    assert_fails(&rig, &["-p", "my long prompt"], "after 3 retries", "--continue");
    assert_eq!(rig.model.chats().len(), 4);
    assert_prompt_survived(&rig, "my long prompt");
}

#[test]
fn a_prompt_larger_than_the_window_is_refused_and_the_session_stays_usable() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("ok"));
    rig.run(&["-p", "first"]).ok();
    let run = rig.run_with_stdin(&["-p", "--continue"], "many words ".repeat(50_000)).exits(3);
    assert_has(&run.stderr, "too long for the model's window of 32768 tokens");
    rig.run(&["-p", "second", "--continue"]).ok();
    assert_lacks(&rig.model.chats()[1].text(), "many words");
}

#[test]
fn a_broken_config_file() {
    let rig = Rig::new();
    for (text, cause) in [
        ("model = \"a\"\nmax_steps = many\n", "line 2"),
        ("\n\nmodle = \"a\"\n", "line 3: unknown field `modle`"),
        ("context = -4\n", "line 1"),
        ("[sandbox]\nmode = \"on\"\n", "read-only"),
        ("[providers.x]\nurl = \"http://a\"\nwindwo = 4\n", "`windwo`"),
    ] {
        rig.configure(text);
        assert_fails(&rig, &["-p", "x"], cause, "Correct the file");
        assert_eq!(rig.read(rig.troop_home.join("config/config.toml")), text);
    }
}

#[test]
fn a_config_file_as_windows_saves_it_works() {
    let rig = Rig::new().with_env("TROOP_MODEL", "");
    rig.configure(
        "\u{feff}# mine\r\n\r\nmodel = \"seeing\"\r\n[sandbox]\r\nmode = \"Read-Only\"\r\n",
    );
    rig.model.say([Say::text("ok")]);
    rig.run(&["-p", "x"]).ok();
    assert_eq!(rig.model.chats()[0].json()["model"], "seeing");
    assert_has(&rig.model.chats()[0].text(), "Read-only mode");
}

#[test]
fn a_damaged_database_is_set_aside_and_the_run_goes_on() {
    let rig = Rig::new();
    let damaged = "this was a database once ".repeat(400);
    rig.write(rig.troop_home.join("data/history.db"), &damaged);
    rig.model.say([Say::text("Fresh.")]);
    let run = rig.run(&["-p", "x"]).ok();
    assert_eq!(run.stdout, "Fresh.\n");
    let moved =
        run.stderr.split_once("moved it to ").unwrap().1.split_once(" and began").unwrap().0;
    assert_eq!(fs::read_to_string(moved).unwrap(), damaged);
    assert_eq!(rig.run(&["session", "list", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn damage_deep_in_the_file_is_set_aside_too() {
    let rig = Rig::new();
    rig.model.say([Say::text(&"word ".repeat(20)), Say::text("ok")]);
    rig.run(&["-p", "x"]).ok();
    let file = rig.troop_home.join("data/history.db");
    rusqlite::Connection::open(&file)
        .unwrap()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes[4096..].fill(0x55);
    fs::write(&file, bytes).unwrap();
    assert_fails(&rig, &["session", "list"], "history-damaged-", ".recover");
    rig.run(&["-p", "x"]).ok();
}

#[test]
fn a_database_from_a_newer_troop_is_left_alone() {
    let rig = Rig::new();
    rig.run(&["session", "list"]).ok();
    let database = rusqlite::Connection::open(rig.troop_home.join("data/history.db")).unwrap();
    database.pragma_update(None, "user_version", 99).unwrap();
    assert_fails(&rig, &["-p", "x"], "newer troop", "Upgrade");
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(99));
}

/// Runs in a mount namespace of its own, on a small disk that it fills and then frees.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk() {
    let rig = Rig::new();
    fs::create_dir(&rig.troop_home).unwrap();
    rig.model.script(|_| Say::text("Answered."));
    let script = r#"mount -t tmpfs -o size=2m none "$TROOP_HOME" && "$0" -p first || exit
        cat /dev/zero > "$TROOP_HOME/ballast" 2> /dev/null
        "$0" -p second --continue; echo "status $?"
        rm "$TROOP_HOME/ballast"; "$0" -p third --continue"#;
    let child =
        rig.program("unshare", &["-rm", "sh", "-c", script, crate::kit::rig::BINARY]).spawn();
    let run = crate::kit::Run::of(child.unwrap()).ok();
    assert_eq!(run.stdout, "Answered.\nstatus 1\nAnswered.\n");
    assert_has(&run.stderr, "is full. Free some space");
    assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    rig.model.assert_each_request_extends_the_last();
}
