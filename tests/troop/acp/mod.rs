//! `troop acp`, driven by the official SDK and line by line.

mod editor;
mod sessions;
mod turns;

use serde_json::{Value, json};

use crate::kit::rig::BINARY;
use crate::kit::{Rig, Run, Say};

#[test]
#[ignore = "needs node, and in ACP_SDK a copy of acp/sdk with its packages installed"]
fn the_official_sdk_drives_a_session() {
    let (rig, sdk) = (Rig::new(), std::env::var("ACP_SDK").unwrap());
    let outside = rig.root.join("outside.txt");
    rig.write("price.txt", "price = 1\n");
    rig.model.say([
        Say::nothing()
            .and_thinking("Hm.")
            .and_call("plan", json!({"action": "set", "items": ["Edit", "Tell"]})),
        Say::call("read", json!({"path": "price.txt"})),
        Say::call("edit", json!({"path": "price.txt", "old_string": "1", "new_string": "2"})),
        Say::call("write", json!({"path": outside, "content": "told\n"})),
        Say::text("It is ").and_text("2 now."),
        Say::text("Pondering").and_stall(),
    ]);
    let script = include_str!("sdk/editor.js");
    let args = ["--input-type=module", "-e", script, BINARY, rig.workspace.to_str().unwrap()];
    let run = Run::of(rig.program("node", &args).current_dir(&sdk).spawn().unwrap()).ok();
    assert_eq!([rig.read("price.txt"), rig.read(outside)], ["price = 2\n", "told\n"]);

    // The SDK passes over a field that it cannot read, and the schema does not.
    let schema =
        rig.read(format!("{sdk}/node_modules/@agentclientprotocol/sdk/schema/v1/schema.json"));
    let schema: Value = serde_json::from_str(&schema).unwrap();
    for (method, name) in [
        ("session/update", "SessionNotification"),
        ("session/request_permission", "RequestPermissionRequest"),
    ] {
        let one = json!({"$ref": format!("#/$defs/{name}"), "$defs": schema["$defs"]});
        let validator = jsonschema::validator_for(&one).unwrap();
        let sent: Vec<_> = run.events().into_iter().filter(|it| it["method"] == method).collect();
        assert!(!sent.is_empty() && !validator.is_valid(&json!({})));
        for message in sent {
            assert!(validator.is_valid(&message["params"]), "{message}");
        }
    }
}
