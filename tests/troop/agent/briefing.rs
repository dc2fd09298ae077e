//! Instruction files.

use serde_json::json;

use crate::kit::{Rig, Say, assert_has, assert_lacks};

fn system_prompt(rig: &Rig, flags: &[&str]) -> String {
    rig.model.say([Say::text("ok")]);
    rig.run(&[&["-p", "hi"], flags].concat()).ok();
    rig.model.last_messages().remove(0).1
}

#[test]
fn the_users_and_the_repositorys_files_are_in_the_prompt_outermost_first() {
    let rig = Rig::new();
    rig.write(rig.troop_home.join("config/AGENTS.md"), "Rule of the user.");
    rig.write(rig.root.join("AGENTS.md"), "Rule outside the repository.");
    rig.write(".git/HEAD", "ref: refs/heads/main\n");
    rig.write("AGENTS.md", "Rule of the root.");
    rig.write("CLAUDE.md", "Rule that AGENTS.md replaces.");
    rig.write("web/CLAUDE.md", "Rule of web.");
    let prompt = system_prompt(&rig, &["-C", "web"]);
    let rules: Vec<_> = prompt.lines().filter(|line| line.starts_with("Rule")).collect();
    assert_eq!(rules, ["Rule of the user.", "Rule of the root.", "Rule of web."]);
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_prompt() {
    let rig = Rig::new();
    rig.write("AGENTS.md", "One.\nTwo.\n");
    let clean = system_prompt(&rig, &[]);
    let utf16: Vec<u8> = "\u{feff}One.\r\nTwo.".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["\u{feff}\r\nOne.\r\nTwo.\r\n\r\n".as_bytes(), &utf16] {
        rig.write("AGENTS.md", saved);
        assert_eq!(system_prompt(&rig, &[]), clean);
    }
}

#[test]
fn a_subfolders_file_is_appended_once_when_the_agent_works_there() {
    let rig = Rig::new();
    rig.write("api/AGENTS.md", "Rule of api.");
    rig.write("api/src/a.rs", "a");
    rig.write("api/b.rs", "b");
    let read = |path: &str| Say::call("read", json!({"path": path}));
    rig.model.say([
        read("api/src/a.rs"),
        read("api/b.rs"),
        Say::text("ok"),
        read("api/b.rs"),
        Say::text("ok"),
    ]);
    rig.run(&["-p", "go"]).ok();
    rig.run(&["-p", "again", "--continue"]).ok();
    let counts: Vec<_> =
        rig.model.chats().iter().map(|it| it.text().matches("Rule of api.").count()).collect();
    assert_eq!(counts, [0, 1, 1, 1, 1]);
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn changed_instructions_and_a_new_date_are_appended() {
    let rig = Rig::new().with_env("TZ", "AAA12");
    rig.write("AGENTS.md", "Old rule.");
    system_prompt(&rig, &[]);
    rig.write("AGENTS.md", "New rule.");
    let rig = rig.with_env("TZ", "BBB-12");
    assert_lacks(&system_prompt(&rig, &["--continue"]), "New rule.");
    let last = rig.model.last_messages().pop().unwrap().1;
    assert_has(&last, "New rule.");
    assert_has(&last, "Today is ");
    rig.model.assert_each_request_extends_the_last();
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_project_is_not_followed() {
    let rig = Rig::new();
    let secret = rig.write(rig.home.join("diary.txt"), "private words");
    std::os::unix::fs::symlink(secret, rig.workspace.join("AGENTS.md")).unwrap();
    assert_lacks(&system_prompt(&rig, &[]), "private words");
}

#[test]
fn a_rule_that_is_removed_is_taken_back_also_after_a_restart() {
    let rig = Rig::new();
    rig.write("AGENTS.md", "Use tabs.\nAlways push.");
    rig.write(rig.troop_home.join("config/AGENTS.md"), "Be brief.");
    rig.write(rig.troop_home.join("config/USER.md"), "Likes tea.");
    system_prompt(&rig, &[]);
    let appended = || {
        system_prompt(&rig, &["--continue"]);
        rig.model.last_messages().pop().unwrap().1
    };
    rig.write("AGENTS.md", "Use tabs.");
    assert_has(&appended(), "Use tabs.\n(This replaces the earlier text.)");
    std::fs::remove_file(rig.workspace.join("AGENTS.md")).unwrap();
    assert_has(&appended(), "no longer holds");
    assert_eq!(appended(), "hi");
}

#[test]
fn a_huge_file_in_a_subfolder_is_cut_to_the_window() {
    let rig = Rig::new();
    rig.write("api/AGENTS.md", "A rule.\n".repeat(5000));
    rig.write("api/a", "a");
    rig.model.say([Say::call("read", json!({"path": "api/a"})), Say::text("ok")]);
    rig.run(&["-p", "go", "--context", "8192"]).ok();
    assert!((5000..5500).contains(&rig.model.last_messages().pop().unwrap().1.len()));
}
