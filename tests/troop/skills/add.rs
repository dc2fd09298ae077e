//! `troop skill add`.

use std::os::unix::fs::symlink;

use super::{instructions, skill};
use crate::kit::{Rig, Run, assert_has};

#[test]
fn every_sound_skill_of_a_folder_is_copied_without_its_outside_links() {
    let rig = Rig::new();
    skill(&rig, "pack/skills/one", "d", "First.");
    skill(&rig, "pack/.claude/skills/two", "d", "Second.");
    rig.write("pack/skills/one/scripts/run.sh", "echo");
    rig.write("pack/skills/bad/SKILL.md", "Only text");
    let secret = rig.write("secret.txt", "SECRET");
    symlink(secret, rig.workspace.join("pack/skills/one/leak")).unwrap();
    let run = rig.run(&["skill", "add", "pack"]).exits(1);
    assert_eq!(run.stdout, "Added one\nAdded two\n");
    assert_has(&run.stderr, "skills/bad/SKILL.md is left out: it has no description");
    assert_has(&run.stderr, "leak is left out");
    let one = rig.troop_home.join("config/skills/one");
    assert_eq!(rig.read(one.join("scripts/run.sh")), "echo");
    assert!(!rig.exists(one.join("leak")));
}

#[test]
fn a_skill_is_replaced_only_by_force_and_the_earlier_one_is_kept() {
    let rig = Rig::new();
    skill(&rig, "one", "d", "Old.");
    rig.run(&["skill", "add", "one/SKILL.md"]).ok();
    skill(&rig, "one", "d", "New.");
    assert_has(&rig.run(&["skill", "add", "one"]).exits(1).stderr, "--force");
    assert_eq!(instructions(&rig, "one"), "Old.");
    let said = rig.run(&["skill", "add", "one", "--force"]).ok().stdout;
    assert_eq!(instructions(&rig, "one"), "New.");
    let earlier = said.trim().split_once("earlier one is ").unwrap().1;
    assert_has(&rig.read(format!("{earlier}/SKILL.md")), "Old.");
}

#[test]
fn a_source_without_skills_is_explained() {
    let rig = Rig::new();
    assert_has(&rig.run(&["skill", "add", "."]).exits(1).stderr, "no SKILL.md");
    assert_has(&rig.run(&["skill", "add", "nope"]).exits(1).stderr, "neither a folder nor");
}

#[test]
#[ignore = "needs git"]
fn a_repository_is_cloned_with_its_address_as_data() {
    let rig = Rig::new();
    skill(&rig, "skills/one", "d", "First.");
    skill(&rig, "skills/two", "d", "Second.");
    let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm x";
    Run::of(rig.program("sh", &["-c", commit]).spawn().unwrap()).ok();
    let url = format!("file://{}", rig.workspace.display());
    assert_has(&rig.run(&["skill", "add", &url, "--only", "x"]).exits(1).stderr, "one, two");
    assert_eq!(rig.run(&["skill", "add", &url, "--only", "two"]).ok().stdout, "Added two\n");
    assert_eq!(instructions(&rig, "two"), "Second.");
    for address in ["ext::touch ran", "--upload-pack=touch ran/:"] {
        assert_has(&rig.run(&["skill", "add", "--", address]).exits(1).stderr, "could not clone");
        assert!(!rig.exists("ran"));
    }
}
