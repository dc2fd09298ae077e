//! `troop node`.

use serde_json::{Value, json};

use super::client::Client;
use super::{inbox, mail, network};
use crate::kit::{Rig, assert_has};

fn error(result: &Value) -> &str {
    result["error"].as_str().unwrap_or_else(|| panic!("no error in {result}"))
}

#[test]
fn it_offers_nine_tools_beats_and_leaves_cleanly() {
    let rig = Rig::new();
    let dir = network(&rig, &[]).join("claude-code");
    let mut node = Client::node(&rig, &[]);
    let tools = node.request("tools/list", json!({}))["tools"].as_array().unwrap().clone();
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names.join(" "),
        "email codex library node_info mapping avatar covenant system contract"
    );
    assert!(tools.iter().all(|tool| tool["inputSchema"]["type"] == "object"));

    let info = node.call("node_info", json!({}));
    assert_eq!([&info["status"], &info["heartbeat"]["status"]], ["ok", "alive"]);
    assert_eq!(info["contract_validation"]["valid"], true);
    let misfit =
        node.request("tools/call", json!({"name": "email", "arguments": {"action": "fly"}}));
    assert_eq!(misfit["isError"], true);
    assert_has(&rig.run(&["node"]).exits(1).stderr, "--name");
    assert_has(&rig.run(&["node", "--name", "lead"]).exits(1).stderr, "--name");

    drop(node.child.stdin.take());
    assert!(node.child.wait().unwrap().success());
    assert!(!rig.exists(dir.join(".heartbeat")) && !rig.exists(dir.join(".agent.heartbeat")));
}

#[test]
fn it_exchanges_mail_with_troops_own_agents() {
    let rig = Rig::new();
    let mut node = Client::node(&rig, &["--name", "guest"]);
    let mut email = |arguments| node.call("email", arguments);
    assert_has(
        error(&email(json!({"action": "send", "to": "nobody", "body": "Hi"}))),
        "guest, human",
    );
    let sent = email(json!({"action": "send", "to": "lead", "subject": "Tax", "body": "Rate?"}));
    mail(&rig, json!({"action": "reply", "id": sent["id"], "body": "Seven percent"}));

    let checked = email(json!({"action": "check"}));
    let id = checked["emails"][0]["id"].clone();
    assert_eq!((&checked["unread"], &checked["emails"][0]["thread_id"]), (&json!(1), &sent["id"]));
    assert_eq!(email(json!({"action": "read", "id": id}))["email"]["body"], "Seven percent");
    assert_eq!(email(json!({"action": "check"}))["unread"], 0);
    assert_eq!(email(json!({"action": "reply", "id": id, "body": "Sure?"}))["status"], "sent");
    assert_eq!(inbox(&rig, "lead")[1]["subject"], "Re: Tax");
    assert_eq!(email(json!({"action": "search", "query": "s.VEN|rate", "limit": 1}))["total"], 2);
    assert_eq!(email(json!({"action": "archive", "id": id}))["status"], "archived");
    assert_eq!(email(json!({"action": "check", "folder": "archive"}))["total"], 1);
    assert_eq!(email(json!({"action": "delete", "id": id}))["status"], "deleted");

    email(json!({"action": "add_contact", "name": "Boss", "address": "lead"}));
    email(
        json!({"action": "edit_contact", "name": "Boss", "new_name": "User", "new_address": "human"}),
    );
    assert_eq!(
        email(json!({"action": "contacts"}))["contacts"],
        json!({"User": {"address": "human", "note": ""}})
    );
    email(json!({"action": "remove_contact", "address": "human"}));
    assert_eq!(email(json!({"action": "contacts"}))["contacts"], json!({}));
}

#[test]
fn each_runtime_has_its_own_files() {
    let rig = Rig::new();
    let cases = [
        ("claude-code", "CLAUDE.md", "memory.md"),
        ("openai-codex", "AGENTS.md", "memory.md"),
        ("lingtai", "system/lingtai.md", "system/pad.md"),
        ("hermes", "identity.md", "goals.md"),
        ("openclaw", "SOUL.md", "AGENTS.md"),
    ];
    for (runtime, identity, memory) in cases {
        let dir = rig.root.join("net").join(runtime);
        let config =
            rig.write("node.json", json!({"agent_dir": dir, "runtime": runtime}).to_string());
        let mut command = rig.command(&["node"]);
        command.env("LINGTAI_NODE_CONFIG", config);
        let mut node = Client::start(command);
        node.call("mapping", json!({"action": "set_character", "content": "Careful"}));
        node.call("mapping", json!({"action": "set_memory", "content": "Seven"}));
        assert_eq!(
            [rig.read(dir.join(identity)), rig.read(dir.join(memory))],
            ["Careful", "Seven"]
        );
        assert_eq!(node.call("mapping", json!({"action": "get_memory"}))["content"], "Seven");
        assert_has(
            node.call("contract", json!({"action": "read"}))["content"].as_str().unwrap(),
            identity,
        );

        std::fs::remove_file(dir.join(identity)).unwrap();
        let report = node.call("contract", json!({"action": "validate"}));
        assert_eq!(report["valid"], false);
        assert_has(report["errors"][0].as_str().unwrap(), identity);
    }
}

#[test]
fn knowledge_skills_and_the_covenant_are_troops_own() {
    let rig = Rig::new();
    let dir = network(&rig, &[]).join("guest");
    let old = json!([{"id": "1", "title": "Rate", "content": "Seven", "tags": ["tax"]}]);
    rig.write(dir.join("codex/codex.json"), old.to_string());
    rig.write(dir.join(".library/count/SKILL.md"), "Count");
    rig.write(".troop/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ship it\n---\nGo");
    let covenant = rig.write(rig.troop_home.join("config/COVENANT.md"), "Never push");
    let mut node = Client::node(&rig, &["--name", "guest"]);

    let consolidate = json!({"action": "consolidate", "tag": "tax"});
    assert_eq!(node.call("codex", consolidate.clone())["status"], "noop");
    node.call(
        "codex",
        json!({"action": "submit", "title": "Rounding", "content": "Once", "tags": ["tax"]}),
    );
    let merged = node.call("codex", consolidate);
    assert_eq!(merged["merged_count"], 2);
    assert_has(&rig.read(dir.join("knowledge/tax.md")), "Rate: Seven");
    assert_eq!(
        node.call("codex", json!({"action": "delete", "id": merged["id"]}))["status"],
        "deleted"
    );
    assert_has(
        error(&node.call("codex", json!({"action": "delete", "id": "../CLAUDE"}))),
        "no memory",
    );

    let skills = node.call("library", json!({"action": "info"}))["skills"].clone();
    assert_eq!([&skills[0]["files"][0], &skills[1]["name"]], ["SKILL.md", "ship"]);

    assert_eq!(node.call("covenant", json!({"action": "read"}))["covenant"], "Never push");
    node.call("covenant", json!({"action": "acknowledge"}));
    assert_eq!(node.call("covenant", json!({"action": "check"}))["acknowledged"], true);
    rig.write(covenant, "Never force-push");
    assert_eq!(node.call("covenant", json!({"action": "check"}))["acknowledged"], false);

    drop(node);
    let mut again = Client::node(&rig, &["--name", "guest"]);
    assert_eq!(again.call("codex", json!({"action": "view"}))["total"], 0);
}

#[test]
fn it_acts_on_its_own_nodes_and_on_others_only_by_right() {
    let rig = Rig::new();
    let root = network(&rig, &["ann"]);
    let mut node = Client::node(&rig, &[]);
    let mut spawn =
        |name| node.call("avatar", json!({"action": "spawn", "name": name, "mission": "Count"}));
    assert_eq!(spawn("nils")["status"], "spawned");
    assert_has(error(&spawn("ANN")), "already");
    assert_has(error(&spawn("../out")), "letters, digits");
    assert_eq!(rig.read(root.join("nils/.prompt")), "Count");
    assert_eq!(
        node.call("contract", json!({"action": "validate", "node_dir": "nils"}))["valid"],
        true
    );
    assert_eq!(
        node.call("avatar", json!({"action": "terminate", "name": "nils"}))["status"],
        "terminated"
    );
    let nodes =
        node.call("system", json!({"action": "list_nodes"}))["nodes"].as_array().unwrap().clone();
    let having = |key: &str| {
        nodes.iter().filter(|it| it[key] == true).map(|it| it["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!([having("alive"), having("suspended")], [["claude-code"], ["nils"]]);

    let sleep = json!({"action": "sleep", "target": "ann"});
    assert_has(error(&node.call("system", sleep.clone())), "--allow agents");
    assert!(!rig.exists(root.join("ann/.sleep")));
    let mut boss = Client::node(&rig, &["--name", "boss", "--allow", "agents"]);
    assert_eq!(boss.call("system", sleep)["status"], "sleeping");
    boss.call("system", json!({"action": "wake", "target": "ann", "prompt": "Go on"}));
    assert!(rig.exists(root.join("ann/.sleep")) && rig.exists(root.join("ann/.prompt")));
}
