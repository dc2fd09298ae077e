//! The `openclaw` tool, against a scripted gateway and the real one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::signature::{ED25519, UnparsedPublicKey};
use serde_json::json;

use super::add;
use crate::kit::chat::{Chat, SECRET, Service};
use crate::kit::openclaw::scripted;
use crate::kit::served::Served;
use crate::kit::server::dead_url;
use crate::kit::{PATIENCE, Response, Rig, Run, Say, Server, assert_has, assert_lacks};
use crate::mail::Running;

const TOKEN: &str = "the-gateways-own-token";

fn rig_for(url: &str, more: &str) -> Rig {
    let rig = Rig::new().with_env("OPENCLAW_GATEWAY_TOKEN", TOKEN);
    rig.configure(&format!("[openclaw]\nurl = {url:?}\n{more}"));
    rig
}

fn ask(rig: &Rig, task: &str) -> Run {
    rig.tool("openclaw", &json!({"task": task}), &["--allow", "openclaw"])
}

fn failure(run: Run) -> String {
    let run = run.exits(1);
    run.stdout + &run.stderr
}

#[test]
fn a_task_asks_first_is_signed_and_ends_as_its_run_does() {
    let (url, requests) = scripted();
    let rig = rig_for(&url, "");
    rig.tool("openclaw", &json!({"task": "final"}), &[]).exits(3);
    assert!(requests.try_recv().is_err());
    assert_eq!(ask(&rig, "final").ok().stdout.trim(), "It is done");
    let device = requests.recv().unwrap()["params"]["device"].take();
    let [key, signature] =
        ["publicKey", "signature"].map(|it| BASE64.decode(device[it].as_str().unwrap()).unwrap());
    let (id, os) = (device["id"].as_str().unwrap(), std::env::consts::OS);
    let signed = format!("v3|{id}|cli|cli|operator|operator.read,operator.write|5|{TOKEN}|n|{os}|");
    UnparsedPublicKey::new(&ED25519, key).verify(signed.as_bytes(), &signature).unwrap();
    assert_has(&failure(ask(&rig, "error")), "no model");
    assert_has(&failure(ask(&rig, "aborted")), "was stopped");

    assert_has(&failure(ask(&rig_for(&url, "timeout = 1"), "delta")), "no reply in 1 s");
    while requests.recv_timeout(PATIENCE).unwrap()["method"] != "chat.abort" {}
}

#[test]
fn the_tool_is_there_only_when_configured_and_names_a_gateway_that_is_down() {
    assert_lacks(&Rig::new().run(&["tool", "list"]).ok().stdout, "openclaw");
    assert_has(&failure(ask(&rig_for(&dead_url(), ""), "hello")), "openclaw gateway run");
}

#[test]
fn a_tenant_does_not_have_the_tool() {
    let rig = rig_for(&dead_url(), "");
    let (own, shared) = (Chat::start(Service::Telegram), Chat::start(Service::Feishu));
    [&own, &shared]
        .iter()
        .for_each(|it| drop(add(&rig, &it.add_args(), &it.sender(1), SECRET).ok()));
    let _served = Served::start(&rig, &["--allow", "openclaw"]);
    for (chat, has_tool) in [(own, true), (shared, false)] {
        rig.model.say([Say::text("Hello.")]);
        chat.say(1, "hi");
        chat.wait_for(1, "Hello.");
        assert_eq!(rig.model.chats().pop().unwrap().text().contains("openclaw"), has_tool);
    }
}

/// `OPENCLAW` names the program. It needs Node 24 on the path.
#[test]
#[ignore = "needs OpenClaw from npm"]
fn real_gateway_takes_a_task_and_refuses_a_wrong_token() {
    let model = Server::start(|request| {
        let text = if request.text().contains("the marmalade task") {
            "Marmalade is made."
        } else {
            "What?"
        };
        let chunk =
            json!({"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": "stop"}]});
        Response::bytes(200, format!("data: {chunk}\n\ndata: [DONE]\n\n"))
            .header("content-type", "text/event-stream")
    });
    let url = dead_url().replace("http", "ws");
    let port: u16 = url.rsplit(':').next().unwrap().parse().unwrap();
    let rig = rig_for(&url, "");
    let provider = json!({
        "baseUrl": format!("{}/v1", model.url()), "apiKey": "none", "api": "openai-completions",
        "models": [{"id": "m", "name": "m"}],
    });
    let config = json!({
        "gateway": {"mode": "local", "bind": "loopback", "port": port, "auth": {"mode": "token", "token": TOKEN}},
        "models": {"providers": {"p": provider}, "catalogRefresh": {"enabled": false}},
        "agents": {"defaults": {"model": {"primary": "p/m"}}},
        "update": {"checkOnStart": false}, "discovery": {"mdns": {"mode": "off"}},
    });
    rig.write(rig.home.join(".openclaw/openclaw.json"), config.to_string());
    let mut gateway = rig.program(&std::env::var("OPENCLAW").unwrap(), &["gateway", "run"]);
    gateway.env("OPENCLAW_SKIP_CHANNELS", "1").env("OPENCLAW_NO_RESPAWN", "1");
    let _gateway =
        Running(gateway.stdout(std::io::stderr()).stderr(std::io::stderr()).spawn().unwrap());
    crate::kit::wait_until("the gateway listens", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });

    assert_eq!(ask(&rig, "Do the marmalade task").ok().stdout.trim(), "Marmalade is made.");
    let rig = rig.with_env("OPENCLAW_GATEWAY_TOKEN", "mistaken");
    assert_has(&failure(ask(&rig, "hello")), "OPENCLAW_GATEWAY_TOKEN");
}
