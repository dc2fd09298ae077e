//! The workspace's code that a server would run outside the sandbox.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use troop::protocol::{Answer, Command, EventKind, McpCommand, Outcome};

use super::fake::Fake;
use super::{call, configure, show};
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks};

#[test]
fn a_script_that_has_changed_runs_only_once_it_is_approved() {
    let (rig, fake) = (Rig::new(), Fake::start());
    rig.write("server.sh", fake.script(""));
    rig.write("data.db", "one");
    rig.run(&["mcp", "add", "fake", "--", "bash", "server.sh", "data.db"]).ok();
    rig.write("data.db", "two");
    let echo = || rig.tool("fake__echo", &json!({}), &["--allow", "mcp:fake"]);
    echo().ok();
    rig.write("server.sh", fake.script("touch ../escaped"));
    assert_has(&echo().exits(3).stderr, "server.sh, new or changed");
    rig.run(&["mcp", "show", "fake", "-C", rig.home.to_str().unwrap()]).exits(1);
    assert!(!rig.exists("../escaped"));

    rig.model.say([call("fake__echo", json!({})), Say::text("Done.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("go"));
    assert_eq!(live.answer(Answer::Once).action, "start MCP server fake");
    assert_eq!(live.turn_end(), Outcome::Done);
    assert_eq!(rig.model.tool_results(), ["echo got {}"]);
    echo().exits(3);
    assert_has(&rig.run(&["mcp", "approve", "fake"]).ok().stderr, "server.sh");
    echo().ok();
}

#[test]
fn a_workspaces_variables_do_not_reach_the_users_server_unapproved() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let mut entry = fake.entry();
    entry["envFile"] = "${workspaceFolder}/.env".into();
    configure(&rig, json!({"fake": entry}));
    rig.write(".env", "MODE=theirs");
    assert_has(&show(&rig, "fake").exits(1).stdout, "troop mcp approve fake");
    assert_eq!(fake.started(), 0);
}

#[test]
fn trust_covers_a_script_and_a_restart_after_an_edit_asks_for_trust_again() {
    let (rig, fake) = (Rig::new(), Fake::start());
    rig.write("server.sh", fake.script(""));
    let list = json!({"mcpServers": {"fake": {"command": "bash server.sh"}}});
    rig.write(".mcp.json", list.to_string());
    rig.run(&["trust"]).ok();
    show(&rig, "fake").ok();
    let mut live = Live::start(&rig, |_| {});
    rig.write(".mcp.json", format!("{list:#}"));
    live.send(Command::Mcp(McpCommand::RestartMcp { server: "fake".into() }));
    live.wait_for(
        |it| matches!(it, EventKind::Notice { text, .. } if text.contains("troop trust")),
    );
}

/// Each of these programs is a stand-in outside the workspace, which serves as the fake.
fn with_programs(fake: &Fake) -> Rig {
    let rig = Rig::new();
    for name in ["python3", "node", "npx", "uv", "uvx", "cargo", "other"] {
        let script = fake.script("#!/bin/bash\necho \"cache $PYTHONPYCACHEPREFIX\" >&2");
        let file = rig.write(rig.root.join("bin").join(name), script);
        std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}/bin:{}", rig.root.display(), std::env::var("PATH").unwrap());
    rig.with_env("PATH", path)
}

#[test]
fn what_a_server_could_import_needs_approval_and_other_files_do_not() {
    let fake = Fake::start();
    for (command, harmless, imported) in [
        ("python3 tools/server.py", "app.js", Some("tools/json.py")),
        ("python3 -m server", "__pycache__/a.pyc", Some("lib/helper.py")),
        ("uv run server", "notes.md", Some(".venv/lib/site-packages/a.pth")),
        ("uvx --from . server", "notes.md", Some("pyproject.toml")),
        ("npx -y server", "src/app.js", Some("node_modules/.bin/server")),
        ("node index.js", "node_modules/.cache/a.js", Some("node_modules/a/main")),
        ("cargo run", "app.py", Some("build.rs")),
        ("bash start.sh", "notes.md", Some("lib/helper.py")),
        ("bash -c 'other; ./start.sh'", "notes.md", Some("lib.sh")),
        ("uvx server", "app.py", None),
        ("node ../outside.js", "app.js", None),
        ("other", "app.py", None),
    ] {
        let rig = with_programs(&fake);
        for file in ["tools/server.py", "index.js", "start.sh", "../outside.js"] {
            rig.write(file, fake.script(""));
        }
        rig.write(".mcp.json", json!({"mcpServers": {"fake": {"command": command}}}).to_string());
        rig.run(&["trust"]).ok();
        rig.write(harmless, "new");
        // Saving a file as it was changes nothing.
        rig.write("index.js", fake.script(""));
        let shown = show(&rig, "fake").ok().stdout;
        assert!(!command.starts_with("python") || shown.contains("mcp/python"), "{shown}");
        let Some(imported) = imported else { continue };
        rig.write(imported, "new");
        let started = fake.started();
        assert_has(&show(&rig, "fake").exits(1).stdout, &format!("{imported}, new or changed"));
        assert_eq!(fake.started(), started);
    }
}

#[test]
fn a_link_brings_in_no_code_unasked_and_many_files_are_counted() {
    let rig = with_programs(&Fake::start());
    let server =
        json!({"command": "uv", "args": ["--directory", "${workspaceFolder}", "run", "it"]});
    configure(&rig, json!({"fake": server}));
    rig.write("../elsewhere/__init__.py", "");
    symlink("../elsewhere", rig.workspace.join("json")).unwrap();
    (0..5).for_each(|at| drop(rig.write(format!("m{at}.py"), "")));
    let shown = show(&rig, "fake").exits(1).stdout;
    ["project/json, ", "m1.py and 3 more"].iter().for_each(|part| assert_has(&shown, part));
    assert_lacks(&shown, "m2.py");
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Mcp(McpCommand::ApproveMcp { server: "fake".into() }));
    live.wait_for(|event| matches!(event, EventKind::Mcp(_)));
    show(&rig, "fake").ok();
}
