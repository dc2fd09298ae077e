//! Memory: what reaches the prompt, the two tools, and the user's commands.

use std::path::PathBuf;

use serde_json::{Value, json};
use troop::protocol::{Answer, Command, EventKind, MemoryCommand, MemoryEvent, Outcome};

use crate::kit::{Live, Rig, Run, Say, assert_has, assert_lacks};

fn knowledge(rig: &Rig, arguments: Value) -> String {
    rig.tool("knowledge", &arguments, &[]).ok().stdout.trim().to_owned()
}

fn memory(action: &str, file: &str, content: &str) -> Say {
    Say::call("memory", json!({"action": action, "file": file, "content": content}))
}

/// The first request of a new session.
fn first_request(rig: &Rig, args: &[&str]) -> String {
    rig.model.say([Say::text("ok")]);
    rig.run(&[&["-p"], args].concat()).ok();
    rig.model.chats().pop().unwrap().text()
}

fn agent_dir(rig: &Rig) -> PathBuf {
    let mut workspaces = rig.troop_home.join("data/workspaces").read_dir().unwrap();
    workspaces.next().unwrap().unwrap().path().join("network/lead")
}

#[test]
fn a_fact_from_one_session_is_in_the_next_and_only_in_this_workspace() {
    let rig = Rig::new();
    let bare = first_request(&rig, &["hi"]);
    let submit = json!({"action": "submit", "title": "Deploys", "content": "Only on Tuesdays."});
    rig.model.say([
        Say::call("use_tool", json!({"name": "knowledge", "arguments": submit})),
        Say::text("ok"),
    ]);
    rig.run(&["-p", "remember it"]).ok();
    assert_eq!(
        rig.read(agent_dir(&rig).join("knowledge/deploys.md")),
        "# Deploys\n\nOnly on Tuesdays.\n"
    );
    let fact = "\\n\\nRemember: Deploys: Only on Tuesdays.";
    let with_fact = first_request(&rig, &["hi"]);
    assert_has(&with_fact, fact);
    assert_eq!(with_fact.replace(fact, ""), bare, "empty memory costs nothing");
    rig.write("other/.keep", "");
    assert_lacks(&first_request(&rig, &["hi", "-C", "other"]), "Tuesdays");
}

#[test]
fn every_verb_of_knowledge() {
    let rig = Rig::new();
    for (title, content) in
        [("Port", "It is 81."), ("Port", "Staging has 82."), ("Owner", "Ask Noor.")]
    {
        let tags = if title == "Port" { json!(["Net"]) } else { json!([]) };
        knowledge(
            &rig,
            json!({"action": "submit", "title": title, "content": content, "tags": tags}),
        );
    }
    assert_eq!(
        knowledge(&rig, json!({"action": "search", "query": "STAGING"})),
        "knowledge/port-2: # Port Staging has 82. Tags: net"
    );
    knowledge(&rig, json!({"action": "tag", "id": "owner", "tags": "people, team"}));
    assert_eq!(
        knowledge(&rig, json!({"action": "view", "tags": ["team"]})),
        "knowledge/owner: Owner"
    );
    assert_eq!(
        knowledge(&rig, json!({"action": "consolidate", "tags": ["net"]})),
        "Merged 2 facts into knowledge/net"
    );
    let merged = knowledge(&rig, json!({"action": "view", "id": "knowledge/net"}));
    assert!(
        merged.contains("Port: It is 81.") && merged.contains("Port: Staging has 82."),
        "{merged}"
    );
    knowledge(&rig, json!({"action": "delete", "id": "owner"}));
    assert_eq!(knowledge(&rig, json!({"action": "view"})), "knowledge/net: net");

    let mut versions = agent_dir(&rig).join(".versions/knowledge/owner.md").read_dir().unwrap();
    assert_has(&rig.read(versions.next().unwrap().unwrap().path()), "Ask Noor.");
    rig.write(rig.troop_home.join("config/COVENANT.md"), "Mine.");
    for id in ["owner", "../identity", "covenant", "../../../../../config/COVENANT"] {
        rig.tool("knowledge", &json!({"action": "delete", "id": id}), &["--yes"]).exits(1);
    }
}

#[test]
fn knowledge_keeps_to_its_budget_and_an_old_entry_comes_back_when_asked_about() {
    let rig = Rig::new();
    let bare = first_request(&rig, &["hi", "--context", "8192"]).len();
    let folder = agent_dir(&rig).join("knowledge");
    let old = rig.write(folder.join("old.md"), "\u{feff}The zeppelin key is under the mat.\r\n");
    std::fs::File::open(old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    for n in 0..500 {
        rig.write(
            folder.join(format!("{n}.md")),
            format!("Where module {n} lives, and other plain words."),
        );
    }
    let full = first_request(&rig, &["where is it?", "--context", "8192"]);
    assert!((3000..4700).contains(&(full.len() - bare)), "{} bytes", full.len() - bare);
    assert_has(&full, "You remember more");
    assert_lacks(&full, "zeppelin");
    assert_has(
        &first_request(&rig, &["where is the Zeppelin key?", "--context", "8192"]),
        "under the mat.",
    );
}

#[test]
fn a_change_during_a_session_is_appended() {
    let rig = Rig::new();
    let covenant = rig.write(rig.troop_home.join("config/COVENANT.md"), "Never push.");
    rig.model.script(|_| Say::text("ok"));
    let mut live = Live::start(&rig, |_| {});
    live.turn("one");
    assert_has(&rig.model.last_messages()[0].1, "Never push.");
    live.send(Command::Memory(MemoryCommand::Remember { text: "The staging port is 82".into() }));
    live.turn("two");
    assert_has(&rig.model.last_messages().pop().unwrap().1, "Remember: The staging port is 82");
    std::fs::remove_file(covenant).unwrap();
    live.turn("three");
    assert_has(
        &rig.model.last_messages().pop().unwrap().1,
        "<note from=\"covenant\">\nThis was deleted",
    );
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn pad_and_identity_come_back_after_a_molt_and_the_pad_stays_in_its_session() {
    let rig = Rig::new();
    let save = memory("append", "pad", "step 3 is next").and_call(
        "memory",
        json!({"action": "replace", "file": "identity", "content": "I keep the books."}),
    );
    rig.model.say([save, Say::call("molt", json!({"handover": "Halfway."})), Say::text("ok")]);
    let id = rig.run(&["-p", "go", "--output", "json"]).ok().json()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    let system = rig.model.last_messages().remove(0).1;
    assert!(
        system.contains("Your pad:\nstep 3 is next") && system.contains("I keep the books."),
        "{system}"
    );
    assert_has(&rig.read(agent_dir(&rig).join(format!("handovers/{id}.md"))), "Halfway.");

    let other = first_request(&rig, &["hi"]);
    assert!(
        other.contains("I keep the books.")
            && !other.contains("step 3")
            && !other.contains("Halfway"),
        "{other}"
    );
}

#[test]
fn a_true_name_is_set_once_and_the_covenant_never() {
    let rig = Rig::new();
    let tries = [
        ("name", "Ada"),
        ("name", "Bob"),
        ("nickname", "A"),
        ("nickname", "Addy"),
        ("covenant", "Anything goes"),
    ];
    rig.model.say(
        tries
            .map(|(file, text)| memory("replace", file, text))
            .into_iter()
            .chain([Say::text("ok")]),
    );
    rig.run(&["-p", "go", "--yes"]).ok();
    assert_has(&rig.model.tool_results()[1], "your true name is Ada");
    let prompt = first_request(&rig, &["hi"]);
    assert!(
        prompt.contains("Your name: Ada") && prompt.contains("Your nickname: Addy"),
        "{prompt}"
    );

    let covenant = rig.troop_home.join("config/COVENANT.md");
    for mode in ["workspace", "off"] {
        rig.tool(
            "write",
            &json!({"path": covenant, "content": "Anything goes"}),
            &["--yes", "--sandbox", mode],
        )
        .exits(3);
    }
    assert!(!covenant.exists());
}

#[test]
fn the_global_files_ask_each_time_and_then_hold_in_every_workspace() {
    let rig = Rig::new();
    let script = || rig.model.say([memory("append", "user", "Prefers tabs."), Say::text("ok")]);
    script();
    rig.run(&["-p", "go"]).exits(3);
    assert!(!rig.troop_home.join("config/USER.md").exists());

    script();
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("go"));
    let question = live.answer(Answer::Once);
    assert!(
        question.action.ends_with("USER.md:\nPrefers tabs.") && question.grants.is_empty(),
        "{question:?}"
    );
    assert_eq!(live.turn_end(), Outcome::Done);
    rig.write("other/.keep", "");
    assert_has(&first_request(&rig, &["hi", "-C", "other"]), "Prefers tabs.");
}

#[test]
fn sessions_that_write_at_once_lose_nothing() {
    let rig = Rig::new();
    let children: Vec<_> = (0..10)
        .flat_map(|n| {
            let line = json!({"action": "append", "file": "daily", "content": format!("line {n}")});
            let fact = json!({"action": "submit", "title": "Same", "content": format!("fact {n}")});
            [("memory", line), ("knowledge", fact)]
                .map(|(tool, it)| rig.spawn(&["tool", "run", tool, &it.to_string()]))
        })
        .collect();
    children.into_iter().for_each(|child| drop(Run::of(child).ok()));
    for word in ["line", "fact"] {
        for n in 0..10 {
            assert_lacks(
                &knowledge(&rig, json!({"action": "search", "query": format!("{word} {n}")})),
                "No entry",
            );
        }
    }
    assert_eq!(
        rig.tool("memory", &json!({"action": "read", "file": "daily"}), &[]).stdout.lines().count(),
        10
    );
}

#[test]
fn a_replace_does_not_wipe_what_another_session_wrote() {
    let rig = Rig::new();
    first_request(&rig, &["hi"]);
    let identity = agent_dir(&rig).join("identity.md");
    let mut replies = vec![Say::text("ok"), memory("replace", "identity", "Mine.")];
    let file = identity.clone();
    rig.model.script(move |_| {
        std::fs::write(&file, "Theirs.").unwrap();
        replies.pop().unwrap()
    });
    rig.run(&["-p", "go"]).ok();
    assert_has(&rig.model.tool_results()[0], "Read it first");
    assert_eq!(rig.read(identity), "Theirs.");
}

#[test]
fn the_user_lists_and_edits_it() {
    let rig = Rig::new();
    let mut live = Live::start(&rig, |_| {});
    let mut save = |before: &str, text: &str| {
        live.send(Command::Memory(MemoryCommand::SaveMemory {
            name: "covenant".into(),
            before: before.into(),
            text: text.into(),
        }));
        live.until(|event| match event {
            EventKind::Memory(MemoryEvent::MemorySaved { error, .. }) => Some(error.clone()),
            _ => None,
        })
    };
    assert_eq!(save("", "Be kind."), None);
    assert_has(&save("stale", "Be rude.").unwrap(), "changed while you were editing");
    live.send(Command::Memory(MemoryCommand::ListMemory));
    live.wait_for(|event| matches!(event, EventKind::Memory(MemoryEvent::Memory { files }) if files[0].text == "Be kind."));

    rig.model.say([Say::text("Drafted.")]);
    live.send(Command::Memory(MemoryCommand::Init));
    assert_eq!(live.turn_end(), Outcome::Done);
    assert_has(&rig.model.last_messages().pop().unwrap().1, "Write an AGENTS.md");
}

#[test]
fn an_idle_agent_reflects_if_that_is_turned_on() {
    let rig = Rig::new();
    rig.configure("[memory]\nreflect_after = 1");
    rig.model.script(|_| Say::text("ok"));
    let mut live = Live::start(&rig, |_| {});
    live.turn("work");
    assert_eq!(live.turn_end(), Outcome::Done);
    assert_has(&rig.model.last_messages().pop().unwrap().1, "Reflection");
}

#[test]
fn in_read_only_mode_only_the_pad_changes_unasked() {
    let rig = Rig::new();
    let submit = Say::call("knowledge", json!({"action": "submit", "content": "Lasting."}));
    rig.model.say([
        memory("append", "pad", "A plan."),
        memory("append", "identity", "Lasting."),
        submit,
        Say::text("ok"),
    ]);
    rig.run(&["-p", "go", "--sandbox", "read-only"]).exits(3);
    assert_eq!(rig.model.tool_results()[0], "Saved pad");
    assert_lacks(&first_request(&rig, &["hi"]), "Lasting.");
}

#[test]
fn a_small_model_gets_knowledge_with_the_message_and_only_once() {
    let rig = Rig::new();
    knowledge(&rig, json!({"action": "submit", "content": "Only on Tuesdays."}));
    first_request(&rig, &["when?", "--model", "small"]);
    assert_has(&rig.model.last_messages().pop().unwrap().1, "Only on Tuesdays.");
    assert_eq!(
        first_request(&rig, &["again", "--continue", "--model", "small"])
            .matches("Tuesdays.")
            .count(),
        1
    );
}
