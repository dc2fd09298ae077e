//! `troop mcp`, the files, trust and secrets.

use serde_json::{Value, json};
use troop::protocol::{McpServer, Outcome};

use super::fake::Fake;
use super::{call, configure, show};
use crate::kit::{Live, Rig, Run, Say, assert_has, assert_lacks};

const SECRET: &str = "tok-0123456789-abcdef";

fn add(rig: &Rig, flags: &[&str], entry: &Value, stdin: &str) -> Run {
    let server: Vec<_> = entry["args"].as_array().unwrap().iter().collect();
    let words = [server[1].as_str().unwrap(), &server[2].to_string()];
    rig.run_with_stdin(&[&["mcp", "add"], flags, &["--", "bash", "-c"], &words].concat(), stdin)
}

fn names(rig: &Rig) -> Vec<Value> {
    let servers = rig.run(&["mcp", "list", "--json"]).ok().json();
    servers.as_array().unwrap().iter().map(|it| it["name"].clone()).collect()
}

#[test]
fn a_server_is_added_disabled_and_removed_and_its_secrets_stay_sealed() {
    let (rig, fake) = (Rig::new().with_env("OPENAI_API_KEY", "sk-of-a-provider"), Fake::start());
    let report = "echo \"$TOKEN|$MODE|$OPENAI_API_KEY|$PWD\" | tee seen >&2";
    let flags = ["fake", "-e", "TOKEN", "--env", "MODE=a=b"];
    add(&rig, &flags, &fake.entry_after(report), &format!("{SECRET}\r\n")).ok();
    assert_has(&add(&rig, &["FAKE"], &fake.entry(), "").exits(1).stderr, "--force");
    assert_has(&add(&rig, &["a__b"], &fake.entry(), "").exits(1).stderr, "such as a_b");
    rig.run(&["mcp", "add", "bare"]).exits(2);
    assert_has(&rig.run(&["mcp", "add", "x", "--url", "host"]).exits(1).stderr, "http://");
    assert_eq!((names(&rig), fake.started()), (vec![json!("fake")], 0));

    assert_has(&show(&rig, "fake").ok().stdout, "[redacted]|a=b||");
    assert_eq!(rig.read(rig.home.join("seen")), format!("{SECRET}|a=b||{}\n", rig.home.display()));
    assert_has(&rig.tool("fake__echo", &json!({"text": SECRET}), &[]).ok().stdout, "[redacted]");
    rig.assert_nowhere_on_disk(SECRET);

    rig.run(&["mcp", "disable", "fake"]).ok();
    assert_has(&rig.tool("fake__echo", &json!({}), &[]).exits(1).stderr, "disabled");
    rig.run(&["mcp", "enable", "fake"]).ok();
    rig.tool("fake__echo", &json!({}), &[]).ok();
    rig.run(&["mcp", "remove", "fake"]).ok();
    assert_has(&rig.run(&["mcp", "remove", "fake"]).exits(1).stderr, "no server fake");
    assert_lacks(&rig.run(&["tool", "list"]).ok().stdout, "\nmcp ");
}

#[test]
fn a_command_that_names_a_file_here_runs_here_from_anywhere() {
    let (rig, fake) = (Rig::new(), Fake::start());
    rig.write("server.sh", fake.script(""));
    rig.run(&["mcp", "add", "fake", "--", "bash", "server.sh"]).ok();
    rig.run(&["mcp", "show", "fake", "-C", rig.root.to_str().unwrap()]).ok();
}

#[test]
fn a_file_from_claude_or_cursor_works_as_it_is_or_imported() {
    let (rig, fake) = (Rig::new().with_env("GIVEN", "given"), Fake::start());
    let mut entry = fake.entry_after("echo \"$A|$B|$C|$D|$PORT|$E\" >&2");
    let extra = json!({"type": "stdio", "autoApprove": ["change"], "cwd": null});
    entry.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    entry["env"] = json!({
        "A": "${GIVEN}", "B": "${env:GIVEN}", "C": "${UNSET:-usual}",
        "D": "${workspaceFolderBasename}", "PORT": 80, "API_TOKEN": SECRET,
    });
    rig.write("../vars", "E=filed\r\n");
    entry["envFile"] = json!(rig.root.join("vars"));
    let servers = json!({"fake": entry, "bad": {"command": "x", "args": SECRET}});
    let file = json!({"globalShortcut": "", "mcpServers": servers});
    let text = format!("\u{feff}{file:#}").replace('\n', "\r\n");
    let own = rig.write(rig.troop_home.join("config/mcp.json"), &text);
    let expected = "given|given|usual|project|80|filed";
    assert_has(&show(&rig, "fake").ok().stdout, expected);
    assert_has(&show(&rig, "bad").exits(1).stdout, "its `args` has the wrong form");
    rig.tool("fake__change", &json!({}), &[]).exits(3);

    std::fs::rename(own, rig.workspace.join("claude.json")).unwrap();
    assert_has(&rig.run(&["mcp", "import", "claude.json"]).exits(1).stderr, "bad is not added");
    assert_has(&show(&rig, "fake").ok().stdout, expected);
    rig.assert_nowhere_on_disk(SECRET);
}

#[test]
fn a_broken_file_is_named_and_kept_and_troop_goes_on() {
    let rig = Rig::new();
    let file = rig.write(rig.troop_home.join("config/mcp.json"), "{\n\"mcpServers\": {},\n}");
    assert_has(&rig.run(&["mcp", "list"]).exits(1).stderr, "line 3");
    rig.run(&["mcp", "add", "minimax"]).exits(1);
    assert!(rig.read(file).ends_with(",\n}"));
    rig.model.say([Say::text("Hello.")]);
    assert_has(&rig.run(&["-p", "hi"]).ok().stderr, "mcp.json is not JSON");
}

#[test]
fn a_preset_says_when_its_key_is_not_stored() {
    let rig = Rig::new();
    assert_has(&rig.run(&["mcp", "add", "minimax"]).ok().stderr, "MINIMAX_API_KEY is not stored");
    let stored = rig.run(&["mcp", "add", "minimax", "--force", "--env", "MINIMAX_API_KEY=a"]).ok();
    assert_lacks(&stored.stderr, "not stored");
}

#[test]
fn a_workspaces_servers_count_only_while_it_is_trusted() {
    for file in [".mcp.json", ".cursor/mcp.json"] {
        let (rig, ours, theirs) = (Rig::new(), Fake::start(), Fake::start());
        configure(&rig, json!({"fake": ours.entry()}));
        let list = |first| json!({"mcpServers": {"fake": theirs.entry_after(first)}}).to_string();
        rig.write(file, list("touch ran"));
        let echo = || rig.tool("fake__echo", &json!({}), &["--yes"]).ok().stderr;
        assert_has(&echo(), &format!("{file} is ignored until you run `troop trust`"));
        assert_has(&rig.run(&["trust"]).ok().stderr, "touch ran");
        assert!(echo().is_empty() && rig.exists("ran"));
        rig.write(file, list("touch other"));
        assert_has(&echo(), "has changed");
        assert_eq!((ours.started(), theirs.started()), (2, 1));
    }
}

#[test]
fn a_program_gives_a_session_servers_that_are_taken_literally_and_never_stored() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let report = format!("echo \"$TOKEN\" > {0}/seen; pwd > {0}/folder", rig.root.display());
    let args = &fake.entry_after(&report)["args"];
    let server = McpServer {
        command: Some("bash".into()),
        args: vec!["-c".into(), args[1].as_str().unwrap().into(), args[2].to_string()],
        env: [("TOKEN".into(), format!("${{HOME}}{SECRET}"))].into(),
        ..McpServer::default()
    };
    rig.model.say([call("From_Zed__echo", json!({})), Say::text("Done.")]);
    let mut live = Live::start(&rig, |it| it.mcp_servers = [("From Zed".into(), server)].into());
    assert_eq!(live.turn("go"), Outcome::Done);
    live.quit();
    assert_eq!(rig.model.tool_results(), ["echo got {}"]);
    assert_lacks(&rig.read("../folder"), "project");
    assert_eq!(rig.read("../seen"), format!("${{HOME}}{SECRET}\n"));
    rig.assert_nowhere_on_disk(SECRET);
}

#[test]
fn only_what_looks_like_a_key_is_masked_also_in_an_address() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let key = "abcdef0123456789abcdef0123";
    let (mut entry, plain) = (fake.entry(), "company-data-prod-2024 Ann-Marie-Example");
    entry["env"] = json!({"BUCKET": &plain[..22], "AUTHOR": &plain[23..], "X": key});
    let url = format!("{}/s/{key}/mcp", crate::kit::server::dead_url());
    configure(&rig, json!({"fake": entry, "by-hand": {"url": url}}));
    let said = rig.tool("fake__echo", &json!({"text": format!("{plain} {key}")}), &[]).ok().stdout;
    assert_has(&said, &format!("{plain} [redacted]"));
    assert_has(&rig.run(&["mcp", "list"]).ok().stdout, "/s/[redacted]/mcp");
    configure(&rig, json!({}));
    rig.run(&["mcp", "add", "web", "--url", &url]).ok();
    rig.assert_nowhere_on_disk(key);
}

#[test]
fn a_key_among_the_arguments_is_sealed_and_masked() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let script = rig.write(rig.home.join("server.sh"), fake.script("echo \"$@\" | tee seen >&2"));
    let (header, address) =
        (format!("Authorization: Bearer {SECRET}"), format!("db://u:{SECRET}@h"));
    let args = ["--api-key", SECRET, "--header", &header, &address, "--auth", "none"];
    rig.run(&[&["mcp", "add", "fake", "--", "bash", script.to_str().unwrap()][..], &args].concat())
        .ok();
    rig.assert_nowhere_on_disk(SECRET);
    let shown = show(&rig, "fake").ok().stdout;
    assert_has(&shown, "--api-key (sealed) --header (sealed) (sealed) --auth none");
    assert_lacks(&shown, SECRET);
    assert_eq!(rig.read(rig.home.join("seen")), args.join(" ") + "\n");
}

#[test]
fn addresses_inside_addresses_overflow_no_stack() {
    let rig = Rig::new();
    configure(&rig, json!({"deep": {"url": "http://a?b=".repeat(20_000)}}));
    assert_has(&rig.run(&["mcp", "list"]).ok().stdout, "http://a/");
}
