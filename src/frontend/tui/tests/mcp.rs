//! Snapshots of /mcp.

use serde_json::json;

use super::script::event;
use super::{Bench, check};

#[test]
fn the_servers_and_one_in_detail() {
    let server = |name: &str, state: &str, reason: &str| {
        json!({
            "name": name, "source": "user", "target": "npx -y a-server", "state": state,
            "reason": reason, "tools": [], "prompts": [], "resources": [], "schema_tokens": 0,
            "log": [],
        })
    };
    let mut files = server("files", "ready", "");
    files["tools"] = json!([{"name": "files__read", "description": "Read a file"}]);
    (files["schema_tokens"], files["log"]) = (2_400.into(), json!(["Listening on stdio"]));
    let failed = server("db", "failed", "it exited with status 1");
    let servers = [server("files", "starting", ""), failed, server("old", "disabled", "")];
    let mut bench = Bench::new();
    bench.keys("/mcp\n").hear([
        event(json!({"type": "mcp_servers", "servers": servers})),
        event(json!({"type": "mcp_changed", "server": files})),
    ]);
    check("mcp", &mut bench);
    check("mcp_server", bench.keys("\n"));
}
