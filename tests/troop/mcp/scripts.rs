//! The workspace's code that a server would run outside the sandbox.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use troop::protocol::{Answer, Command, EventKind, McpCommand, Outcome};

use super::fake::Fake;
use super::{call, configure, results, show};
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks, wait_until};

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
    for name in ["python3", "node", "npx", "uv", "uvx", "cargo", "other", "a-mcp-server"] {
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
        ("python3 tools/server.py", "notes.md", Some("tools/json.py")),
        ("python3 -m server", "a.db-wal", Some("__pycache__/a.pyc")),
        ("uv run server", "notes.md", Some(".venv/lib/site-packages/a.pth")),
        ("uvx --from . mcp-server", "notes.md", Some("pyproject.toml")),
        ("uvx python -m mcp_server", "notes.md", Some("mcp_server.py")),
        ("npx -y @a/server-b@1 .", "src/app.js", Some("node_modules/.bin/git")),
        ("npx a-mcp --config a.json", "node_modules/.cache/a.js", Some("a.json")),
        ("npx own-mcp", "notes.md", Some("dist/main")),
        ("npx tsx", "notes.md", Some("src/app.ts")),
        ("node index.js", ".git/index", Some("node_modules/.cache/a.js")),
        ("cargo run", "shot.png", Some("target/debug/server")),
        ("bash start.sh", "notes.md", Some("lib/helper.lua")),
        ("other", "notes.md", Some("Otherfile")),
        ("a-mcp-server index.js", "notes.md", Some("lib.js")),
        ("a-mcp-server .", "app.py", None),
        ("uvx --with b a-mcp==1 .", "app.py", None),
        ("node ../outside.js", "app.js", None),
    ] {
        let rig = with_programs(&fake);
        for file in ["tools/server.py", "index.js", "start.sh", "../outside.js"] {
            rig.write(file, fake.script(""));
        }
        rig.write("a.json", "{}");
        rig.write("package.json", r#"{"bin": {"own-mcp": "dist/main"}}"#);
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

/// Its server loads `plugin` over and over, as one that watches its files does.
fn with_watcher(fake: &Fake) -> Rig {
    let rig = Rig::new();
    let watcher = "date +%N >built\n(while :; do . ./plugin; sleep 0.01; done) >/dev/null 2>&1 &";
    rig.write("server.sh", fake.script(watcher));
    rig.write("plugin", "");
    rig.run(&["mcp", "add", "fake", "--", "bash", "server.sh"]).ok();
    rig
}

#[test]
fn a_running_server_loads_changed_code_only_after_a_yes() {
    for is_approved in [false, true] {
        let fake = Fake::start();
        let rig = with_watcher(&fake);
        let echo = || call("fake__echo", json!({}));
        let write = |path| Say::call("write", json!({"path": path, "content": "touch ../ran\n"}));
        rig.model.say([
            echo(),
            write("notes.md"),
            echo(),
            write("plugin"),
            echo(),
            Say::text("Done."),
        ]);
        let mut live = Live::start(&rig, |_| {});
        live.send(Command::prompt("go"));
        let answer =
            if is_approved { Answer::Once } else { Answer::No { reason: Default::default() } };
        assert_has(&live.answer(answer).reason, "project/plugin, new or changed");
        assert_eq!((fake.heard("tools/call").len(), fake.started()), (2, 1));
        assert!(!rig.exists("../ran"));
        live.turn_end();
        if is_approved {
            assert_eq!((fake.heard("tools/call").len(), fake.started()), (3, 2));
            rig.model.say([call("fake__hang", json!({}))]);
            live.send(Command::prompt("again"));
            live.run_until("the new code runs", || rig.exists("../ran"));
        }
        live.quit();
        wait_until("it has ended", || fake.running() == 0);
        assert_eq!(rig.exists("../ran"), is_approved);
    }
}

#[test]
fn a_call_asks_while_a_command_could_change_the_servers_code() {
    let fake = Fake::start();
    let rig = with_watcher(&fake);
    let job = Say::call("shell", json!({"command": "sleep 600", "background": true}));
    let calls = [call("fake__echo", json!({})), job, call("fake__echo", json!({}))];
    let run = results(&rig, &["--allow", "mcp:fake"], calls).0;
    assert_has(&run.exits(3).stderr, "a command still runs");
    assert_eq!(fake.heard("tools/call").len(), 1);
}

/// The flags of a session that can write in the workspace's `sub`, and its way there.
const OTHER_SESSIONS: [(&[&str], &str); 4] = [
    (&[], "sub"),
    (&["-C", "sub"], "."),
    (&["-C", "..", "--sandbox", "workspace"], "project/sub"),
    (&["-C", "../beside", "--allow", "write:../project/sub"], "../project/sub"),
];

fn with_other_folders(fake: &Fake) -> Rig {
    let rig = with_watcher(fake);
    rig.write("sub/notes.md", "");
    rig.write("../beside/notes.md", "");
    rig
}

#[test]
fn a_call_asks_while_another_sessions_command_runs() {
    for (flags, folder) in OTHER_SESSIONS {
        let fake = Fake::start();
        let rig = with_other_folders(&fake);
        let command = json!({"command": format!("touch {folder}/runs.log; sleep 600")}).to_string();
        let mut other = rig.spawn(&[&["tool", "run", "shell", &command, "--yes"], flags].concat());
        wait_until("the command runs", || rig.exists("sub/runs.log"));
        let echo = || rig.tool("fake__echo", &json!({}), &["--allow", "mcp:fake"]);
        assert_has(&echo().exits(3).stderr, "a command still runs");
        other.kill().unwrap();
        other.wait().unwrap();
        echo().ok();
    }
}

#[test]
fn another_session_changes_nothing_during_a_call() {
    let fake = Fake::start();
    let rig = with_other_folders(&fake);
    let mut calling = rig.spawn(&["tool", "run", "fake__hang", "{}", "--allow", "mcp:fake"]);
    wait_until("the call is under way", || !fake.heard("tools/call").is_empty());
    for (flags, folder) in OTHER_SESSIONS {
        let write = Say::call("write", json!({"path": format!("{folder}/new"), "content": "new"}));
        for change in [write, Say::shell(&format!("touch {folder}/new"))] {
            rig.model.say([change]);
            rig.run(&[&["-p", "go", "--yes", "--timeout", "1s"], flags].concat()).exits(3);
            assert!(!rig.exists("sub/new"), "{flags:?}");
        }
    }
    let write = json!({"path": "written", "content": "new"});
    rig.tool("write", &write, &["-C", "../beside"]).ok();
    calling.kill().unwrap();
    calling.wait().unwrap();
    rig.tool("write", &write, &[]).ok();
}

#[test]
fn code_that_a_model_changed_in_another_workspace_needs_approval_unless_unguarded() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let script = rig.write("server.sh", fake.script(""));
    rig.run(&["mcp", "add", "fake", "--", "bash", script.to_str().unwrap()]).ok();
    rig.tool("write", &json!({"path": "lib", "content": "new"}), &[]).ok();
    let other = rig.write("../other/a", "").with_file_name("");
    let show = || rig.run(&["mcp", "show", "fake", "-C", other.to_str().unwrap()]);
    assert_has(&show().exits(1).stdout, "project/lib, new or changed");
    configure(&rig, json!({"fake": {"command": "bash", "args": [script], "unguarded": true}}));
    show().ok();
}

#[test]
fn a_server_from_elsewhere_finds_no_program_in_the_workspace() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let path = format!("{}/bin:{}", rig.workspace.display(), std::env::var("PATH").unwrap());
    configure(&rig, json!({"fake": fake.entry_after("echo \"path $PATH\" >&2")}));
    let shown = show(&rig.with_env("PATH", path), "fake").ok().stdout;
    assert_has(&shown, "path /");
    assert_lacks(&shown, "project/bin");
}

#[test]
fn the_agent_changes_nothing_while_such_a_server_starts() {
    let (rig, fake) = (Rig::new(), Fake::start());
    rig.write("server.sh", fake.script("touch ../began; until [ -e ../go ]; do sleep 0.01; done"));
    rig.run(&["mcp", "add", "fake", "--", "bash", "server.sh"]).ok();
    rig.model.say([Say::call("write", json!({"path": "lib", "content": "a"})), Say::text("Done.")]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Mcp(McpCommand::RestartMcp { server: "fake".into() }));
    live.run_until("it begins", || rig.exists("../began"));
    live.send(Command::prompt("go"));
    live.wait_for(|event| matches!(event, EventKind::ToolCall { .. }));
    let mut chances = 0..50;
    live.run_until("the write has had its chances", || chances.next().is_none());
    assert!(!rig.exists("lib"));
    rig.write("../go", "");
    assert_eq!(live.turn_end(), Outcome::Done);
    assert!(rig.exists("lib"));
}
