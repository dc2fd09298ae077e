//! Streamable HTTP, and signing in.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::fake::Fake;
use super::guarded::{guarded, log_in};
use super::{call, configure, results, show};
use crate::kit::server::dead_url;
use crate::kit::{Response, Rig, Server, assert_has, assert_lacks};

#[test]
fn a_sealed_header_goes_to_its_server_and_to_no_other() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let other = Server::start(|_| Response::bytes(404, ""));
    let (serving, away) = (fake.clone(), other.url());
    let server = Server::start(move |request| match &*request.path {
        "/mcp" => Response::bytes(307, "").header("location", "/mcp/"),
        "/moved" => Response::bytes(307, "").header("location", &away),
        _ if request.headers["authorization"] != "Bearer 0123456789abc" => Response::bytes(401, ""),
        _ => serving.over_http(request),
    });
    let add = |name: &str, path: &str, key: &str| {
        let (url, header) = (server.url() + path, format!("Authorization: Bearer {key}"));
        rig.run(&["mcp", "add", name, "--url", &url, "--header", &header]).ok();
    };
    add("web", "/mcp", "0123456789abc");
    add("moved", "/moved", "0123456789abc");
    add("wrong", "/mcp/?key=in-the-address", "other");
    for secret in ["0123456789abc", "in-the-address"] {
        rig.assert_nowhere_on_disk(secret);
    }

    let calls =
        ["web__grow", "web__grown", "web__crash", "web__echo"].map(|it| call(it, json!({})));
    let results = results(&rig, &[], calls).1;
    assert_eq!([&results[1], &results[3]], ["grown got {}", "echo got {}"]);
    assert_has(&results[2], "outcome is unknown");
    assert_eq!(fake.heard("tools/call").len(), 4);
    assert_has(&show(&rig, "wrong").exits(1).stdout, "refused its Authorization header");
    assert_has(&show(&rig, "moved").exits(1).stdout, "307");
    assert!(other.requests().is_empty());
}

#[test]
fn a_server_that_is_down_or_of_the_old_kind_says_so() {
    let (rig, old) = (Rig::new(), Server::start(|_| Response::bytes(405, "")));
    let down = dead_url() + "/mcp?key=0123456789abc";
    configure(
        &rig,
        json!({"down": {"url": down}, "old": {"type": "sse", "url": old.url() + "/sse"}}),
    );
    let shown = show(&rig, "down").exits(1).stdout;
    assert_has(&shown, "cannot connect");
    assert_lacks(&shown, "0123456789abc");
    assert_has(&show(&rig, "old").exits(1).stdout, "old SSE transport");
}

#[test]
fn a_sign_in_is_sealed_refreshed_and_forgotten() {
    let (rig, valid) =
        (Rig::new().with_env("BROWSER", "true"), Arc::new(Mutex::new("first-token".into())));
    let server = guarded(&valid);
    rig.run(&["mcp", "add", "web", "--url", &(server.url() + "/mcp")]).ok();
    let echo = || rig.tool("web__echo", &json!({}), &[]);
    assert_has(&echo().exits(1).stderr, "troop mcp login web");
    assert_has(&log_in(&rig, "error=access_denied").exits(1).stderr, "access_denied");
    log_in(&rig, "code=1").ok();
    echo().ok();

    *valid.lock().unwrap() = "second-token".into();
    echo().ok();
    echo().ok();
    let asked = server.requests().into_iter().filter(|request| request.path == "/token");
    let asked: Vec<_> = asked.map(|request| request.text()).collect();
    assert_eq!(asked.len(), 2);
    assert_has(&asked[0], "code_verifier=");
    assert_has(&asked[1], "refresh_token=to-refresh");
    for secret in ["second-token", "to-refresh"] {
        rig.assert_nowhere_on_disk(secret);
    }

    rig.run(&["mcp", "logout", "web"]).ok();
    assert_has(&echo().exits(1).stderr, "not signed in");
}

#[test]
fn a_clients_secret_goes_neither_to_a_new_service_nor_to_one_without_https_or_pkce() {
    let (rig, valid) = (Rig::new().with_env("BROWSER", "true"), Arc::new(Mutex::new("a".into())));
    let server = guarded(&valid);
    let oauth = json!({"clientId": "id", "clientSecret": "secret"});
    configure(&rig, json!({"web": {"url": server.url() + "/mcp", "oauth": oauth}}));
    log_in(&rig, "code=1").ok();
    for (state, told) in [
        ("in clear", "has no HTTPS"),
        ("no PKCE", "it has PKCE"),
        ("moved", "another sign-in service"),
    ] {
        *valid.lock().unwrap() = state.into();
        assert_has(&rig.run(&["mcp", "login", "web"]).exits(1).stderr, told);
    }
    assert!(server.requests().iter().all(|request| request.path != "/new/token"));
}

#[test]
fn a_call_that_is_turned_away_for_its_rate_is_known_not_to_have_run() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let server = Server::start(move |request| match request.json()["method"].as_str() {
        Some("tools/call") => Response::bytes(429, ""),
        _ => fake.over_http(request),
    });
    configure(&rig, json!({"web": {"url": server.url()}}));
    let said = rig.tool("web__echo", &json!({}), &[]).exits(1).stderr;
    ["Not run", "limiting requests"].iter().for_each(|part| assert_has(&said, part));
}

#[test]
fn an_empty_cursor_is_followed_unless_it_leads_back() {
    for (second, count) in [(Some("b"), 2), (Some("a"), 1), (None, 1)] {
        let (rig, fake) = (Rig::new(), Fake::start());
        let server = Server::start(move |request| {
            let message = request.json();
            let page =
                |name| json!({"tools": [super::fake::tool(name, "", true)], "nextCursor": ""});
            let (key, value) = match (message["params"]["cursor"].as_str(), second) {
                _ if message["method"] != "tools/list" => return fake.over_http(request),
                (None, _) => ("result", page("a")),
                (_, Some(name)) => ("result", page(name)),
                _ => ("error", json!({"code": -32602, "message": "Invalid cursor"})),
            };
            Response::json(200, &json!({"jsonrpc": "2.0", "id": message["id"], key: value}))
        });
        configure(&rig, json!({"web": {"url": server.url()}}));
        let run = rig.tool("mcp", &json!({"server": "web"}), &[]).ok();
        assert_eq!((run.stdout.matches("web__").count(), &*run.stderr), (count, ""));
    }
}
