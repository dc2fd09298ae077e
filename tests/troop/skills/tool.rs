//! The `skill` tool.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};

use super::{instructions, sent, skill};
use crate::kit::{Rig, Say, assert_has, assert_lacks};

#[test]
fn a_query_narrows_the_list() {
    let rig = Rig::new();
    skill(&rig, ".agents/skills/sheets", "Edit spreadsheets.", "b");
    let list = rig.tool("skill", &json!({"action": "list", "query": "a spreadsheet"}), &[]).ok();
    assert_eq!(list.stdout, "sheets: Edit spreadsheets.\n");
}

#[test]
fn a_long_skill_comes_in_parts_that_add_up() {
    let rig = Rig::new();
    let body: String = (0..600).map(|n| format!("Étape {n}\n")).collect();
    skill(&rig, ".agents/skills/long", "d", &body);
    let (mut call, mut read) = (json!({"action": "load", "name": "long"}), String::new());
    loop {
        let part = rig.tool("skill", &call, &["--context", "4096"]).ok().stdout;
        assert!(part.len() <= 2_561);
        let Some((text, pointer)) = part.split_once("\n[") else {
            break assert_eq!(read + &part, body);
        };
        read += text;
        call =
            serde_json::from_str(&pointer[pointer.find('{').unwrap()..pointer.len() - 2]).unwrap();
    }
}

#[test]
fn only_files_in_the_skills_folder_are_loaded() {
    let rig = Rig::new();
    let folder = rig.troop_home.join("config/skills/forms");
    skill(&rig, &folder, "d", "b");
    rig.write(folder.join("references/fields.md"), "The fields.");
    let outside = rig.write(rig.root.join("outside.txt"), "SECRET");
    rig.configure("# SECRET");
    symlink(&outside, folder.join("link")).unwrap();
    let load =
        |file| rig.tool("skill", &json!({"action": "load", "name": "forms", "file": file}), &[]);
    assert_eq!(load("references/fields.md").ok().stdout, "The fields.\n");
    for file in ["../../config.toml", "link", outside.to_str().unwrap(), "missing"] {
        assert_has(&load(file).exits(1).stderr, "Cannot read");
    }
}

#[test]
fn a_script_of_a_hidden_skill_runs_in_the_sandbox() {
    let rig = Rig::new();
    let folder = rig.troop_home.join("config/skills/greet");
    skill(&rig, &folder, "d", "Run <<${CLAUDE_SKILL_DIR}/bin/greet>>");
    let script = rig.write(folder.join("bin/greet"), "#!/bin/sh\necho hello $((6 * 7))\n");
    fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
    rig.model.script(|request| {
        let messages = request.json()["messages"].as_array().unwrap().clone();
        if messages.last().unwrap()["role"] == "tool" {
            return Say::text("done");
        }
        let text: String = messages.iter().filter_map(|it| it["content"].as_str()).collect();
        Say::shell(text.rsplit_once("<<").unwrap().1.split_once(">>").unwrap().0)
    });
    rig.run(&["-p", "/greet", "--yes"]).ok();
    assert_has(&rig.model.tool_results()[0], "hello 42");
    assert_lacks(&rig.model.chats()[0].text(), folder.to_str().unwrap());
}

fn writing(name: &str, content: &str) -> Value {
    json!({"action": "write", "name": name, "description": "Bump: the \"version\"", "content": content})
}

#[test]
fn a_written_skill_serves_the_next_session_and_keeps_its_earlier_version() {
    let rig = Rig::new();
    rig.tool("skill", &writing("../Bump Version", "Old way."), &[]).ok();
    rig.tool("skill", &writing("bump-version", "---\nname: x\n---\nNew way."), &[]).ok();
    assert_has(&sent(&rig, "Bump the version", &[]), "\nNew way.");
    let shown = rig.run(&["skill", "show", "bump-version", "--json"]).ok().json();
    assert_eq!(shown["description"], "Bump: the \"version\"");
    let versions = Path::new(shown["path"].as_str().unwrap()).with_file_name(".versions");
    let mut kept = fs::read_dir(versions).unwrap().map(|entry| rig.read(entry.unwrap().path()));
    assert!(kept.any(|text| text.contains("Old way.")));
}

#[test]
fn a_write_that_would_mislead_is_refused() {
    let rig = Rig::new();
    skill(&rig, ".agents/skills/ship", "d", "The user's.");
    for (call, flags, reason) in [
        (writing("ship", "Mine."), &[][..], "Choose another name"),
        (writing("new", " "), &[], "give content"),
        (writing("..", "Mine."), &[], "its name must"),
        (writing("new", "Mine."), &["--sandbox", "read-only"], "read-only"),
    ] {
        assert_has(&rig.tool("skill", &call, flags).exits(1).stderr, reason);
    }
    assert_eq!(instructions(&rig, "ship"), "The user's.");
}
