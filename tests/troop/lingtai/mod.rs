//! One network with the real `lingtai` and `lingtai-node` packages.
//!
//! `LINGTAI_VENV` and `LINGTAI_NODE_VENV` name a Python environment with each. They cannot share
//! one: the kernel needs `mcp>=2` and the node `mcp<2`.

mod kernel;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::kit::pty::Terminal;
use crate::kit::{Rig, Say, assert_has, wait_until};
use crate::mail::client::Client;
use crate::mail::{list, model_hears, run_lead};
use kernel::Kernel;

fn environment(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable}")).into()
}

fn network_in(rig: &Rig) -> String {
    let root = rig.workspace.join(".lingtai");
    std::fs::create_dir(&root).unwrap();
    root.to_str().unwrap().into()
}

fn state_of(rig: &Rig, network: &str, name: &str) -> Value {
    let agents = rig.run(&["agent", "list", "--json", "--network", network]).ok().json();
    let agent = agents.as_array().unwrap().iter().find(|agent| agent["name"] == name);
    agent.map_or(Value::Null, |agent| agent["state"].clone())
}

#[track_caller]
fn wait_until_alive(rig: &Rig, network: &str, name: &str) {
    wait_until(&format!("{name} is alive"), || {
        state_of(rig, network, name).as_str().is_some_and(|state| state != "suspended")
    });
}

fn email(action: &str, input: Value) -> (&'static str, Value) {
    ("email", json!({"action": action, "input": input, "reasoning": "as asked"}))
}

#[test]
#[ignore = "needs the lingtai package, in LINGTAI_VENV"]
fn a_kernel_and_troop_mail_each_other_and_see_each_other_alive() {
    let rig = Rig::new();
    let network = network_in(&rig);
    let file = rig.write("counts.csv", "word,7");
    let answer = json!({"address": "lead", "subject": "Re: Count", "message": "Seven words. 请核对。", "cc": ["human"], "attachments": [file]});
    let alice =
        Kernel::start(&rig, &network, "alice", vec![("How many words", email("send", answer))]);
    let ask =
        json!({"action": "send", "to": "alice", "subject": "Count", "body": "How many words?"});
    rig.model.say([Say::call("mail", ask), Say::text("Asked"), Say::text("Seven")]);
    let _lead = run_lead(&rig, &["--network", &network]);
    wait_until_alive(&rig, &network, "alice");
    wait_until_alive(&rig, &network, "lead");

    rig.run(&["mail", "send", "--to", "lead", "Ask alice", "--network", &network]).ok();
    // The kernel delivers only to an agent that it finds alive.
    model_hears(&rig, "Seven words. 请核对。");
    let between = || list(&rig, &["--network", &network, "--agent", "alice"]);
    wait_until("the kernel has filed its letter", || between().len() == 2);
    let [question, answer] = &between()[..] else { unreachable!() };
    assert_eq!(answer["thread"], question["thread"]);
    assert_eq!(rig.read(answer["attachments"][0].as_str().unwrap()), "word,7");

    rig.run(&["mail", "send", "--to", "alice", "From the user", "--network", &network]).ok();
    alice.hears("From the user");
    rig.run(&["agent", "suspend", "alice", "--network", &network]).ok();
    wait_until("the kernel has stopped", || state_of(&rig, &network, "alice") == "suspended");
}

#[test]
#[ignore = "needs the lingtai package, in LINGTAI_VENV"]
fn the_panes_show_a_network_that_lingtai_made() {
    let rig = Rig::new();
    let network = network_in(&rig);
    let letter =
        json!({"address": "bob", "subject": "Word counts", "message": "Please check them"});
    let _alice =
        Kernel::start(&rig, &network, "alice", vec![("Write to bob", email("send", letter))]);
    let bob = Kernel::start(&rig, &network, "bob", Vec::new());
    ["alice", "bob"].iter().for_each(|name| wait_until_alive(&rig, &network, name));
    rig.write(".lingtai/alice/.prompt", "Write to bob");
    bob.hears("Please check them");

    let terminal = Terminal::open(&rig, &["--network", &network]);
    terminal.wait_until("both panes show the kernels", |screen| {
        let has_row =
            |parts: &[&str]| screen.lines().any(|row| parts.iter().all(|it| row.contains(it)));
        let is_up = |name| ["idle", "active", "asleep"].iter().any(|state| has_row(&[name, state]));
        is_up("alice") && is_up("bob") && has_row(&["alice", "bob", "Word counts"])
    });
}

#[test]
#[ignore = "needs the lingtai package, in LINGTAI_VENV"]
fn a_kernel_and_troop_node_mail_each_other() {
    let rig = Rig::new();
    let network = network_in(&rig);
    let answer = json!({"address": "guest", "subject": "Re: Hello", "message": "Welcome aboard"});
    let _alice =
        Kernel::start(&rig, &network, "alice", vec![("I am new here", email("send", answer))]);
    wait_until_alive(&rig, &network, "alice");
    let mut guest = Client::node(&rig, &["--name", "guest", "--network", &network]);
    guest.call(
        "email",
        json!({"action": "send", "to": "alice", "subject": "Hello", "body": "I am new here"}),
    );
    wait_until("the answer comes", || {
        guest.call("email", json!({"action": "search", "query": "aboard"}))["total"] == 1
    });
}

fn real_node(rig: &Rig, network: &str, name: &str) -> Client {
    let dir = PathBuf::from(network).join(name);
    std::fs::create_dir_all(&dir).unwrap();
    let config = rig.write("node.json", json!({"agent_dir": dir}).to_string());
    let python = environment("LINGTAI_NODE_VENV").join("bin/python");
    let mut server = rig.program(python.to_str().unwrap(), &["-m", "lingtai_node"]);
    server.env("LINGTAI_NODE_CONFIG", config);
    Client::start(server)
}

#[test]
#[ignore = "needs the lingtai-node package, in LINGTAI_NODE_VENV"]
fn lingtai_node_and_troop_mail_each_other_and_see_each_other_alive() {
    let rig = Rig::new();
    let network = network_in(&rig);
    let answer =
        json!({"action": "send", "to": "nora", "subject": "Re: Hello", "body": "Received"});
    rig.model.say([Say::call("mail", answer), Say::text("Answered")]);
    let _lead = run_lead(&rig, &["--network", &network]);
    let mut nora = real_node(&rig, &network, "nora");
    wait_until_alive(&rig, &network, "nora");
    wait_until_alive(&rig, &network, "lead");
    let nodes =
        nora.call("system", json!({"action": "list_nodes"}))["nodes"].as_array().unwrap().clone();
    assert_eq!(nodes.iter().find(|node| node["name"] == "lead").unwrap()["alive"], true);

    nora.call(
        "email",
        json!({"action": "send", "to": "lead", "subject": "Hello", "body": "A flat letter"}),
    );
    model_hears(&rig, "A flat letter");
    let mut search = || nora.call("email", json!({"action": "search", "query": "received"}));
    wait_until("the answer comes", || search()["total"] == 1);
    let id = search()["matches"][0]["id"].clone();
    assert_eq!(
        nora.call("email", json!({"action": "read", "id": id}))["email"]["body"],
        "Received"
    );
    let letters = list(&rig, &["--network", &network, "--agent", "nora"]);
    assert_eq!(
        (&letters[1]["thread"], &letters[1]["unread_by"]),
        (&letters[0]["thread"], &json!([]))
    );
}

#[test]
#[ignore = "needs the lingtai-node package, in LINGTAI_NODE_VENV"]
fn troop_node_takes_every_call_that_lingtai_node_takes() {
    let rig = Rig::new();
    let network = network_in(&rig);
    let tools = |mut client: Client| {
        client.request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    };
    let (theirs, ours) = (tools(real_node(&rig, &network, "nora")), tools(Client::node(&rig, &[])));
    assert_eq!(theirs.len(), ours.len());
    for tool in theirs {
        let own = &ours.iter().find(|it| it["name"] == tool["name"]).unwrap()["inputSchema"];
        for (name, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            let own = &own["properties"][name];
            assert_eq!(own["type"], schema["type"], "{} {name}", tool["name"]);
            let choices = schema["enum"].as_array().into_iter().flatten();
            choices.for_each(|choice| assert_has(&own["enum"].to_string(), &choice.to_string()));
        }
    }
}
