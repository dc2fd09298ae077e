//! What each release stored must open whole.
//!
//! Each archive here is a troop home and its workspace as that release left them, with what its
//! commands then printed. Before a release, `RECORD=1 cargo test stored` adds one. None may change.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

/// Sessions and checkpoints belong to a workspace's path, so that has to stay the same.
const ROOT: &str = "/tmp/troop-stored";
const KEY: &str = "sk-a-key-for-this-test";
const LISTINGS: [&str; 9] = [
    "session list",
    "session search greeting",
    "goal list",
    "provider list",
    "agent list",
    "mail list --agent lead",
    "cron list",
    "channel list",
    "mcp list",
];

#[test]
fn every_release_opens_whole() {
    let turn = File::create(format!("{ROOT}.lock")).unwrap();
    turn.lock().unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/troop/stored");
    if std::env::var_os("RECORD").is_some() {
        record(&folder.join(concat!(env!("CARGO_PKG_VERSION"), ".tar")));
    }
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<_> =
        files.filter(|it| it.extension().is_some_and(|it| it == "tar")).collect();
    assert!(!archives.is_empty());
    archives.iter().for_each(|archive| check(archive));
    fs::remove_dir_all(ROOT).unwrap();
}

fn empty_rig() -> Rig {
    let _ = fs::remove_dir_all(ROOT);
    let (workspace, troop_home) = (Path::new(ROOT).join("project"), Path::new(ROOT).join("troop"));
    fs::create_dir_all(&workspace).unwrap();
    let mut rig = Rig::new().with_env("TROOP_HOME", &troop_home).with_env("TZ", "UTC");
    (rig.workspace, rig.troop_home) = (workspace, troop_home);
    rig
}

fn run(rig: &Rig, line: &str) -> crate::kit::Run {
    let words = shlex::split(line).unwrap();
    rig.run_with_stdin(&words.iter().map(String::as_str).collect::<Vec<_>>(), "").ok()
}

fn printed() -> PathBuf {
    Path::new(ROOT).join("printed.json")
}

fn record(archive: &Path) {
    let rig = empty_rig();
    let with_key = |line: &str| rig.run_with_stdin(&line.split(' ').collect::<Vec<_>>(), KEY).ok();
    with_key("provider add groq --model m --key-stdin");
    run(&rig, "provider use ollama");
    with_key("channel add discord --url http://127.0.0.1:1");
    run(&rig, "mcp add docs --url http://127.0.0.1:1/mcp");
    run(&rig, "cron add --at '2090-01-01 09:00' 'water the plants'");
    run(&rig, r#"tool run knowledge '{"action":"submit","content":"Deploy on Tuesdays"}'"#);

    rig.model.say([Say::text("There are twelve.")]);
    run(&rig, "agent spawn scout --mission 'Count the words'");
    wait_until("it has reported", || run(&rig, "mail list --agent lead").stdout.contains("scout"));
    run(&rig, "agent suspend scout");
    rig.write("hello", "before\n");
    rig.model.script(|request| match request.text().contains("tool_call_id") {
        true => Say::text("Done."),
        false => Say::call(
            "edit",
            json!({"path": "hello", "old_string": "before", "new_string": "after"}),
        ),
    });
    run(&rig, "goal run 'Change the greeting' --check 'grep after hello' --yes");

    let sessions = run(&rig, "session list --json").json();
    let shown = sessions.as_array().unwrap().iter().map(|it| format!("session show {}", it["id"]));
    let lines = LISTINGS.map(String::from).into_iter().chain(shown);
    let outputs: BTreeMap<_, _> =
        lines.map(|it| (it.clone(), run(&rig, &(it + " --json")).json())).collect();
    fs::write(printed(), json!(outputs).to_string()).unwrap();
    let mut tar = tar::Builder::new(File::create_new(archive).unwrap());
    tar.append_dir_all(".", ROOT).unwrap();
    tar.finish().unwrap();
}

fn check(archive: &Path) {
    let rig = empty_rig();
    tar::Archive::new(File::open(archive).unwrap()).unpack(ROOT).unwrap();
    let outputs: BTreeMap<String, Value> = serde_json::from_str(&rig.read(printed())).unwrap();
    for (line, before) in outputs {
        let now = run(&rig, &format!("{line} --json")).json();
        assert!(before != json!([]) && holds(&now, &before), "{line}: {before:#}\nbecame {now:#}");
    }
    rig.write("key", KEY);
    assert_lacks(&run(&rig, r#"tool run read '{"path":"key"}'"#).stdout, KEY);
    // This opens the service's database, which no listing does.
    run(&rig, "channel pair discord");
    run(&rig, "undo");
    assert_eq!(rig.read("hello"), "before\n");

    rig.model.script(|_| Say::text("Yes."));
    run(&rig, "--continue -p 'Are you there?'");
    for part in ["Change the greeting", "Deploy on Tuesdays"] {
        assert_has(&rig.model.chats()[0].text(), part);
    }
    run(&rig, "agent revive scout");
    run(&rig, "mail send --to scout 'And now?'");
    wait_until("the avatar answers", || rig.model.chats().len() == 2);
    assert_has(&rig.model.chats()[1].text(), "There are twelve.");
}

/// A later release may add fields.
fn holds(now: &Value, before: &Value) -> bool {
    match (now, before) {
        (Value::Object(_), Value::Object(before)) => {
            before.iter().all(|(name, it)| holds(&now[name], it))
        }
        (Value::Array(now), Value::Array(before)) => {
            now.len() == before.len() && now.iter().zip(before).all(|(now, it)| holds(now, it))
        }
        _ => now == before,
    }
}
