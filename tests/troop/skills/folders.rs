//! Where skills are found, which one wins, and what is refused.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{instructions, skill};
use crate::kit::{Rig, assert_has, assert_lacks};

fn names(rig: &Rig) -> Vec<String> {
    let list = rig.run(&["skill", "list", "--json"]).ok().json();
    list.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
}

#[test]
fn four_skills_are_built_in() {
    assert_eq!(names(&Rig::new()), ["commit", "debug-test", "review", "write-skill"]);
}

#[test]
fn each_folder_wins_over_those_after_it() {
    let rig = Rig::new();
    let own = json!({"action": "write", "name": "review", "description": "d", "content": "own"});
    rig.tool("skill", &own, &[]).ok();
    assert_eq!(instructions(&rig, "review"), "own");
    let usual = [".troop/skills", ".agents/skills", ".claude/skills"];
    let mut folders = Vec::from(usual.map(|folder| rig.workspace.join(folder)));
    folders.push(rig.troop_home.join("config/skills"));
    folders.extend(usual.map(|folder| rig.home.join(folder)));
    for folder in folders.iter().rev() {
        skill(&rig, folder.join("review"), "d", folder.to_str().unwrap());
        assert_eq!(instructions(&rig, "review"), folder.to_str().unwrap());
    }
}

#[test]
fn a_subfolder_of_a_repository_has_the_repositorys_skills() {
    let rig = Rig::new();
    rig.write(".git/HEAD", "ref: refs/heads/main\n");
    rig.write("web/index.html", "");
    skill(&rig, ".agents/skills/team/ship", "d", "Ship it.");
    assert_has(&rig.run(&["-C", "web", "skill", "show", "ship"]).ok().stdout, "Ship it.");
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let clean = "---\nname: Ship It\ndescription: Use when: shipping\nextra: [1]\n---\nOne\nTwo\n";
    let windows = format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, bytes) in
        [("SKILL.md", clean.as_bytes()), ("skill.md", windows.as_bytes()), ("Skill.MD", &utf16)]
    {
        let rig = Rig::new();
        let path = rig.write(format!(".claude/skills/ship/{file}"), bytes);
        let expected = json!({
            "name": "ship-it", "description": "Use when: shipping", "kind": "skill",
            "source": "workspace", "path": path, "instructions": "One\nTwo",
        });
        assert_eq!(rig.run(&["skill", "show", "ship", "--json"]).ok().json(), expected);
    }
}

#[test]
fn a_broken_skill_is_named_with_its_reason_and_the_others_load() {
    let rig = Rig::new();
    skill(&rig, ".agents/skills/sound", "d", "b");
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let bomb =
        format!("---\na0: &a0 x\n{}description: d\n---", (1..12).map(level).collect::<String>());
    let cases = [
        ("bare", "Only text".into(), "no description"),
        ("open", "---\ndescription: d\nText".into(), "no closing"),
        ("yaml", "---\ndescription: [d\n---".into(), "not valid YAML"),
        ("bomb", bomb, "aliases"),
        ("deep", format!("---\na:\n{}x\n---", "- ".repeat(5_000)), "nests"),
        ("huge", format!("---\ndescription: d\n---\n{}", "x".repeat(1 << 20)), "1 MiB"),
    ];
    for (name, text, _) in &cases {
        rig.write(format!(".agents/skills/{name}/SKILL.md"), text);
    }
    let run = rig.run(&["skill", "list"]).ok();
    assert_has(&run.stdout, "sound");
    for (name, _, reason) in cases {
        let line = run.stderr.lines().find(|line| line.contains(&format!("/{name}/SKILL.md")));
        assert_has(line.unwrap_or(name), reason);
        assert_has(&rig.run(&["skill", "show", name]).exits(1).stderr, reason);
    }
}

#[test]
fn a_workspace_cannot_link_in_what_the_agent_may_not_read() {
    let rig = Rig::new();
    let outside = skill(&rig, rig.root.join("outside"), "SECRET", "SECRET");
    skill(&rig, "docs/inside", "d", "Linked within the project.");
    rig.write(".env", "SECRET=1");
    for folder in [".claude/skills/file", ".claude/commands", ".agents"] {
        fs::create_dir_all(rig.workspace.join(folder)).unwrap();
    }
    let link =
        |target: &std::path::Path, at: &str| symlink(target, rig.workspace.join(at)).unwrap();
    link(&outside, ".claude/skills/file/SKILL.md");
    link(outside.parent().unwrap(), ".claude/skills/folder");
    link(&rig.root, ".agents/skills");
    link("../../.env".as_ref(), ".claude/commands/env.md");
    link("../../docs/inside".as_ref(), ".claude/skills/inside");
    link(".".as_ref(), ".claude/skills/loop");
    let run = rig.run(&["skill", "list"]).ok();
    assert_lacks(&run.stdout, "SECRET");
    assert_has(&run.stdout, "inside");
    assert_eq!(run.stderr.matches("links to a place outside").count(), 3, "{}", run.stderr);
    assert_has(&run.stderr, "env.md is left out: it is hidden");
}

#[test]
fn the_users_own_links_are_followed_but_not_to_keys() {
    let rig = Rig::new();
    skill(&rig, rig.root.join("dotfiles/ship"), "d", "Ship it.");
    let key = rig.write(rig.home.join(".ssh/id"), "SECRET");
    for (target, at) in
        [(rig.root.join("dotfiles/ship"), ".claude/skills/ship"), (key, ".claude/commands/key.md")]
    {
        fs::create_dir_all(rig.home.join(at).parent().unwrap()).unwrap();
        symlink(target, rig.home.join(at)).unwrap();
    }
    assert_eq!(names(&rig), ["commit", "debug-test", "review", "ship", "write-skill"]);
}

#[test]
fn colour_codes_change_nothing_and_show_names_a_broken_skill_under_any_name() {
    let rig = Rig::new();
    let lines = ["---", "name: two", "description: d", "---", "Body"];
    let coloured = lines.map(|line| format!("\u{1b}[32m{line}\u{1b}[0m\n")).concat();
    rig.write(".claude/skills/one/SKILL.md", coloured);
    assert_eq!(instructions(&rig, "two"), "Body");
    rig.write(".claude/skills/one/SKILL.md", "---\nname: two\n---\nBody");
    assert_has(&rig.run(&["skill", "show", "two"]).exits(1).stderr, "has no description");
}
