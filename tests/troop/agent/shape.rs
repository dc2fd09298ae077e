//! `--output-schema`.

use serde_json::json;

use crate::kit::{Rig, Say, assert_has};

const ARGS: [&str; 4] = ["-p", "count", "--output-schema", "schema.json"];

fn rig_with_schema() -> Rig {
    let rig = Rig::new();
    let schema =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    rig.write("schema.json", format!("\u{feff}{schema}\r\n"));
    rig
}

#[test]
fn a_fenced_answer_comes_out_as_bare_json() {
    let rig = rig_with_schema();
    rig.model
        .say([Say::call("glob", json!({"pattern": "*"})), Say::text("```json\n{\"n\": 1}\n```")]);
    assert_eq!(rig.run(&ARGS).ok().stdout, "{\"n\": 1}\n");
    assert_has(&rig.model.chats()[0].text(), "matches this schema");
    assert!(rig.model.chats().iter().all(|request| request.json()["format"].is_null()));
}

#[test]
fn a_wrong_answer_is_asked_for_again_under_the_schema() {
    let rig = rig_with_schema();
    rig.model.say([Say::text("{\"n\": \"one\"}"), Say::text("{\"n\": 1}")]);
    assert_eq!(rig.run(&ARGS).ok().json(), json!({"n": 1}));
    assert_has(&rig.model.last_messages().pop().unwrap().1, "at `/n`");
    assert_eq!(rig.model.chats()[1].json()["format"]["required"], json!(["n"]));
}

#[test]
fn an_answer_that_never_matches_fails_and_prints_nothing() {
    let rig = rig_with_schema();
    rig.model.script(|_| Say::text("There is one."));
    let run = rig.run(&ARGS).exits(1);
    assert_eq!((run.stdout.as_str(), rig.model.chats().len()), ("", 3));
    assert_has(&run.stderr, "does not match the output schema");
}

#[test]
fn a_bad_schema_is_refused_before_any_request() {
    let rig = Rig::new();
    assert_has(&rig.run(&ARGS).exits(1).stderr, "no file schema.json");
    let remote = json!({"$ref": format!("{}/schema", rig.model.server.url())}).to_string();
    for (text, cause) in [("{", "not JSON"), ("{\"type\": 5}", "not valid"), (&remote, "not valid")]
    {
        rig.write("schema.json", text);
        assert_has(&rig.run(&ARGS).exits(1).stderr, cause);
    }
    assert!(rig.model.server.requests().is_empty());
}
