//! Workspace trust.

use serde_json::json;

use crate::kit::{Rig, Say, assert_has};

fn run_and_see_model(rig: &Rig, flags: &[&str]) -> (String, String) {
    rig.model.say([Say::text("ok")]);
    let run = rig.run(&[&["-p", "x"], flags].concat()).ok();
    (rig.model.chats().pop().unwrap().json()["model"].as_str().unwrap().to_owned(), run.stderr)
}

#[test]
fn a_workspaces_config_counts_only_while_that_content_is_trusted() {
    let rig = Rig::new().with_env("TROOP_MODEL", "");
    rig.configure("model = \"scripted\"");
    assert_has(&rig.run(&["trust"]).ok().stderr, "Nothing to trust");
    rig.write(".troop/config.toml", "model = \"seeing\"");
    let (model, stderr) = run_and_see_model(&rig, &["--yes"]);
    assert_eq!(model, "scripted");
    assert_has(&stderr, "troop trust");

    assert_has(&rig.run(&["trust"]).ok().stderr, "model = \"seeing\"");
    assert_eq!(run_and_see_model(&rig, &[]), ("seeing".into(), String::new()));
    assert_eq!(run_and_see_model(&rig, &["--model", "small"]).0, "small");

    rig.write(".troop/config.toml", "model = \"small\"");
    assert_eq!(run_and_see_model(&rig, &[]).0, "scripted");
    rig.run(&["trust"]).ok();
    rig.run(&["trust", "--revoke"]).ok();
    assert_eq!(run_and_see_model(&rig, &[]), ("scripted".into(), String::new()));
}

#[test]
fn a_broken_config_that_is_not_trusted_stops_nothing() {
    let rig = Rig::new();
    rig.write(".troop/config.toml", "[[[");
    assert_eq!(run_and_see_model(&rig, &[]).0, "scripted");
}

#[test]
fn a_trusted_workspace_cannot_drop_the_users_deny_rules() {
    let rig = Rig::new();
    rig.configure("[sandbox]\ndeny = [\"touch\"]");
    rig.write(".troop/config.toml", "[sandbox]\ndeny = []\nallow = [\"touch\"]");
    rig.run(&["trust"]).ok();
    rig.tool("shell", &json!({"command": "touch x"}), &["--yes"]).exits(3);
    assert!(!rig.exists("x"));
}

#[test]
fn a_key_in_env_is_used_only_after_trust() {
    let rig = Rig::new();
    let url = rig.model.server.url();
    rig.configure(&format!(
        "[providers.work]\nkind = \"ollama\"\nurl = {url:?}\nkey_env = \"WORK_TOKEN\""
    ));
    rig.write(".env", "\u{feff}# keys\r\nexport WORK_TOKEN=\"from-the-env-file\"\r\nOTHER=1\r\n");
    assert_eq!(run_and_see_model(&rig, &[]).1, "", "a run that needs no key has nothing to say");
    assert_has(&rig.run(&["-p", "x", "--provider", "work"]).exits(1).stderr, "troop trust");

    let shown = rig.run(&["trust"]).ok().stderr;
    assert!(shown.contains("WORK_TOKEN") && !shown.contains("from-the-env-file"), "{shown}");
    run_and_see_model(&rig, &["--provider", "work"]);
    assert_eq!(
        rig.model.chats().pop().unwrap().headers["authorization"],
        "Bearer from-the-env-file"
    );
}

#[test]
fn a_key_is_redacted_in_an_address_and_wherever_it_starts_in_base64() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let key = "sk/0123456789+abcdefghij";
    let rig = Rig::new().with_env("GROQ_API_KEY", key);
    let encoded =
        ["", "a:", "ab:", "abc:"].map(|user| BASE64_STANDARD.encode([user, key].concat()));
    rig.write("notes", format!("?key=sk%2F0123456789%2Babcdefghij\n{}\n", encoded.join("\n")));
    assert_eq!(
        rig.tool("read", &json!({"path": "notes"}), &[]).ok().stdout,
        "?key=[redacted]\n[redacted]\nYTpz[redacted]aWo=\nYWI6[redacted]\nYWJjOnNr[redacted]ag==\n"
    );
}

#[test]
fn a_key_in_an_untrusted_env_is_still_redacted() {
    let rig = Rig::new();
    rig.write(".env", "GROQ_API_KEY=gsk_abcdefabcdef12345\n");
    let read = rig.tool("read", &json!({"path": ".env"}), &["--allow", "read:.env"]).ok();
    assert_eq!(read.stdout, "GROQ_API_KEY=[redacted]\n");
}

#[test]
fn a_stray_quote_in_env_hides_no_key_and_no_variable_is_expanded() {
    let rig = Rig::new().with_env("OTHER", "a-secret-of-the-user");
    let text = "OWNER=O'Brien\nA_API_KEY='abcdef$abcdef12345' \nGROQ_API_KEY=${OTHER}\n";
    rig.write(".env", text);
    let read = rig.tool("read", &json!({"path": ".env"}), &["--allow", "read:.env"]).ok();
    assert_eq!(read.stdout, text.replace("abcdef$abcdef12345", "[redacted]"));
    rig.run(&["trust"]).ok();
    let groq = rig.run(&["provider", "show", "groq", "--json"]).json();
    assert_eq!(groq["key"]["source"], "missing");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_grant_to_read_env_does_not_let_a_command_write_it() {
    let rig = Rig::new();
    let file = rig.write(".env", "A=1\n");
    let command = json!({"command": "echo B=2 >> .env"});
    for flags in [&[][..], &["--allow", "read:.env"]] {
        assert_has(
            &rig.tool("shell", &command, flags).exits(3).stderr,
            &format!("--allow write:{}", file.display()),
        );
    }
    rig.tool("shell", &command, &["--allow", "write:.env"]).ok();
    assert_eq!(rig.read(".env"), "A=1\nB=2\n");
}

#[test]
fn what_cannot_be_used_is_named_when_it_is_trusted() {
    let rig = Rig::new();
    rig.write(".mcp.json", r#"{"mcpServers": {"db": {"command": "db",}}}"#);
    rig.write(".env", "export GROQ_API_KEY=$OTHER\nOPENAI_API_KEY=\"open\nNOTE=\"open\n");
    let said = rig.run(&["trust"]).ok().stderr;
    for part in ["GROQ_API_KEY in .env is left out", "OPENAI_API_KEY in", "trailing comma"] {
        assert_has(&said, part);
    }
    assert!(!said.contains("NOTE"), "{said}");
    assert_has(&rig.run(&["doctor"]).exits(1).stdout, "trailing comma");
}
