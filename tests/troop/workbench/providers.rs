//! Getting a model: setup, the pickers and the profile form.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::{open, turn};
use crate::kit::model::describe;
use crate::kit::pty::{Terminal, key};
use crate::kit::{Model, Response, Rig, Say, Server, assert_has, assert_lacks};

#[test]
fn the_model_picker_filters_as_you_type() {
    let rig = Rig::new();
    rig.model.say([Say::text("Hello.")]);
    let terminal = open(&rig, &[]);
    terminal.enter("/model").wait_for("in use");
    assert_lacks(&terminal.send("SEE").wait_for("❯ seeing"), "  plain");
    terminal.send(key::ENTER).wait_for("Now using seeing");
    turn(&terminal, "hi", "Hello.");
    assert_has(rig.model.chats()[0].json()["model"].as_str().unwrap(), "seeing");
}

#[test]
fn the_form_adds_a_profile_whose_key_goes_to_its_server_and_never_to_the_screen() {
    const KEY: &str = "key-0123456789abcdef";
    let (rig, other) = (Rig::new(), Model::start());
    other.say([Say::text("From the lab.")]);
    let terminal = open(&rig, &[]);
    terminal.enter("/provider another").wait_for("❯ Add another");
    terminal.send(key::ENTER).enter("lab").send(key::ctrl('u')).enter("nonsense");
    terminal.enter(&other.server.url()).send(key::ENTER).paste(KEY).send(key::ENTER).wait_for("✗ ");

    terminal
        .send(key::UP.repeat(3))
        .send(key::ctrl('u'))
        .enter("ollama")
        .send(key::ENTER.repeat(3));
    terminal.wait_for("Models of lab");
    terminal.send("scripted").wait_for("❯ scripted");
    terminal.send(key::ENTER).wait_for("on lab");
    turn(&terminal, "hi", "From the lab.");
    assert_has(&other.chats()[0].headers["authorization"], KEY);
    assert_lacks(&terminal.output(), "0123456789");
}

#[test]
fn setup_runs_on_the_plain_terminal_and_then_the_first_prompt_is_answered() {
    let has_model = AtomicBool::new(false);
    let server = Server::start(move |request| match (&*request.path, has_model.load(SeqCst)) {
        ("/api/pull", _) => {
            has_model.store(true, SeqCst);
            Response::bytes(200, "{\"status\":\"success\"}\n")
        }
        ("/api/tags", false) => Response::json(200, &json!({"models": []})),
        ("/api/show", false) => Response::json(404, &json!({"error": "model not found"})),
        ("/api/chat", true) => Say::text("At last.").into_response(),
        _ => describe(request),
    });
    let rig = Rig::new().with_env("OLLAMA_HOST", server.url()).with_env("TROOP_MODEL", "");
    let terminal = Terminal::open(&rig, &["hello"]);
    terminal.wait_until("setup is offered", |text| {
        text.contains("Enter set up") && text.contains("┃ hello")
    });
    terminal.send(key::ENTER).wait_for("[Y/n/another name]");
    assert!(!terminal.screen().alternate_screen());
    assert_has(&terminal.enter("scripted").wait_for("At last."), "┃ hello");
    terminal.send("keys work").wait_for("❯ keys work");
}
