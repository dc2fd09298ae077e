//! The sandbox's policy, as the file tools keep it.

use serde_json::json;

use super::{at, content, done, failed, pattern, refused, swap};
use crate::kit::{Rig, assert_has, assert_lacks};

#[test]
fn a_write_outside_the_workspace_needs_a_grant_for_its_real_path() {
    let rig = Rig::new();
    let outside = rig.home.join("notes");
    for path in ["../home/notes", "~/notes", "missing/../../home/notes"] {
        assert_has(
            &refused(&rig, "write", content(path, "a")),
            &format!("write:{}", outside.display()),
        );
    }
    assert!(!outside.exists() && !rig.exists("missing"));
    let grant = format!("write:{}", outside.display());
    rig.tool("write", &content("~/notes", "a"), &["--allow", &grant]).ok();
    rig.tool("write", &content("~/other", "a"), &["--allow", &grant]).exits(3);
    refused(&rig, "edit", swap("~/notes", "a", "b"));
    assert_eq!(done(&rig, "read", at("~/notes")), "a");
}

#[test]
fn read_only_mode_changes_nothing() {
    let rig = Rig::new();
    rig.write("f", "a\n");
    let calls = [
        ("write", content("new", "b")),
        ("edit", swap("f", "a", "b")),
        ("apply_patch", json!({"patch": "*** Delete File: f"})),
    ];
    for (tool, arguments) in calls {
        assert_has(
            &rig.tool(tool, &arguments, &["--sandbox", "read-only"]).exits(3).stderr,
            "read-only",
        );
    }
    assert_eq!(rig.tool("grep", &pattern("."), &["--sandbox", "read-only"]).ok().stdout, "f:1:a\n");
}

#[test]
fn no_tool_shows_an_env_file_until_it_is_allowed() {
    let rig = Rig::new();
    let file = rig.write(".env", "MOOD=quiet\n");
    let calls = [
        ("read", at(".env")),
        ("edit", swap(".env", "MOOD=loud", "x")),
        ("write", content(".env", "MOOD=loud\n")),
        ("grep", json!({"pattern": "MOOD", "path": ".env"})),
        ("apply_patch", json!({"patch": "*** Update File: .env\n*** Move to: plain"})),
    ];
    for (tool, arguments) in calls {
        assert_lacks(&refused(&rig, tool, arguments), "quiet");
    }
    assert_eq!(
        done(&rig, "grep", pattern("MOOD")),
        "No matches (not searched: 1 protected or unreadable)."
    );
    let grant = format!("read:{}", file.display());
    assert_eq!(rig.tool("read", &at(".env"), &["--allow", &grant]).ok().stdout, "MOOD=quiet\n");
    assert_eq!(
        rig.tool("grep", &pattern("MOOD"), &["--allow", &grant]).ok().stdout,
        ".env:1:MOOD=quiet\n"
    );
}

#[test]
fn a_key_store_is_neither_read_nor_listed_nor_searched() {
    let rig = Rig::new();
    rig.write(rig.home.join(".ssh/id_test"), "needle\n");
    rig.write(rig.home.join("notes"), "needle\n");
    refused(&rig, "read", at("~/.ssh/id_test"));
    refused(&rig, "read", at("~/.ssh"));
    let notes = rig.home.join("notes").display().to_string();
    assert_eq!(done(&rig, "glob", pattern("~/**")), notes);
    assert_eq!(done(&rig, "grep", json!({"pattern": "needle", "path": "~"})), notes + ":1:needle");
}

#[test]
fn git_hooks_git_config_and_troops_own_folder_are_not_writable() {
    let rig = Rig::new();
    rig.write(".git/config", "[core]\n");
    for path in [".git/hooks/pre-commit", ".git/config", ".troop/config.toml", "a/../.troop/x"] {
        refused(&rig, "write", content(path, "a"));
    }
    refused(&rig, "apply_patch", json!({"patch": "*** Delete File: .git/config"}));
    assert_eq!(rig.read(".git/config"), "[core]\n");
    assert!(!rig.exists(".git/hooks") && !rig.exists(".troop"));
}

#[test]
fn a_masked_key_is_neither_shown_in_part_nor_overwritten_by_its_mask() {
    let key = format!("sk-made-up-{}", "Q".repeat(150));
    let rig = Rig::new().with_env("OPENAI_API_KEY", &key);
    let text = format!("{key} ").repeat(200);
    rig.write("f", &text);
    for shown in [done(&rig, "read", at("f")), done(&rig, "grep", pattern("up"))] {
        assert_has(&shown, "[redacted]");
        assert_lacks(&shown, "QQ");
    }
    assert_has(&failed(&rig, "write", content("f", "[redacted] new")), "would be lost");
    assert_eq!(rig.read("f"), text);
}
