//! The limits of prompts and settings.

use super::{MIB, past};
use crate::kit::{Rig, Say, assert_has, assert_lacks};

#[test]
fn mentions_that_attach_nothing_are_told() {
    let rig = Rig::new();
    (1..=17).for_each(|n| _ = rig.write(format!("f{n}"), format!("content {n}.")));
    let files: String = (1..=17).map(|n| format!("@f{n} ")).collect();
    for (prompt, told, last) in [
        (files, "first 16 files", "content 16."),
        ("@nobody ".repeat(199) + "@f1 @f17", "first 200", "content 1."),
    ] {
        rig.model.say([Say::text("Seen.")]);
        assert_has(&rig.run_capped(&["-p"], prompt).ok().stderr, told);
        let request = rig.model.chats().pop().unwrap().text();
        assert_has(&request, last);
        assert_lacks(&request, "content 17.");
    }
}

#[test]
fn a_workspaces_file_that_cannot_be_used_is_named() {
    for name in [".troop/config.toml", ".mcp.json", ".cursor/mcp.json", ".env"] {
        let rig = Rig::new();
        for (content, cause) in [(past(MIB).into_bytes(), "1 MiB"), (vec![0xff], "UTF-8")] {
            rig.write(name, content);
            let said = rig.run_capped(&["trust"], "").ok().stderr;
            assert_has(&said, &format!("{name} is ignored"));
            assert_has(&said, cause);
        }
        assert_has(&rig.run(&["doctor"]).stdout, &format!("{name} is ignored"));
    }
}

#[test]
fn a_profile_is_not_stored_in_part() {
    let rig = Rig::new();
    for (name, key, told) in [("a".into(), past(64 << 10), "64 KiB"), (past(64), "k".into(), "64")]
    {
        let line = ["provider", "add", &name, "--url", "http://127.0.0.1:1", "--key-stdin"];
        assert_has(&rig.run_capped(&line, key).exits(1).stderr, told);
        assert!(!rig.troop_home.join("config/config.toml").exists());
    }
}
