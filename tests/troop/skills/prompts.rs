//! What a prompt selects or runs.

use serde_json::json;
use troop::protocol::{Command, EventKind, SkillCommand, SkillEvent};

use super::{sent, skill};
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks};

fn stocked() -> Rig {
    let rig = Rig::new();
    for (name, description) in [
        ("pdf", "Use for PDF files: extract text and tables, merge, split, fill forms."),
        ("release-notes", "Draft release notes from merged pull requests."),
        ("docs-style", "House style for README files and other documentation."),
        ("deploy", "Deploy the service to staging or production."),
        ("oncall", "Triage a pager alert about database replication lag."),
    ] {
        skill(&rig, format!(".agents/skills/{name}"), description, &format!("Steps of {name}."));
    }
    rig
}

#[test]
fn only_a_clear_match_is_selected() {
    let rig = stocked();
    for (prompt, expected) in [
        ("hi", ""),
        ("Fix the spelling mistake in README.md", ""),
        ("Which commit broke the review page?", ""),
        ("Make the failing tests pass", ""),
        ("Explain the release notes", ""),
        ("Split and merge the text", ""),
        ("Rename the variable in deploy/main.py", ""),
        ("Why is this slow?\n\ndeploy staging production", ""),
        ("Tidy the imports, and don't deploy to staging", ""),
        ("Extract the tables from report.pdf", "pdf"),
        ("Write the release notes for 2.1", "release-notes"),
        ("Deploying to staging, please", "deploy"),
        ("Triage this replication lag alert", "oncall"),
        ("Look at intro.txt with the docs-style skill", "docs-style"),
        ("Please review my changes", "review"),
        ("Commit this", "commit"),
    ] {
        let text = sent(&rig, prompt, &[]);
        let notes = text.split("<note from=\"skill ").skip(1);
        let selected: Vec<_> = notes.map(|note| note.split('"').next().unwrap()).collect();
        assert_eq!(selected.join(" "), expected, "{prompt}");
    }
}

#[test]
fn a_thousand_skills_leave_the_request_as_it_was() {
    let rig = Rig::new();
    sent(&rig, "Convert the invoice", &[]);
    for n in 0..1_000 {
        skill(&rig, format!(".agents/skills/s{n}"), "Convert an invoice ledger", "Steps.");
    }
    sent(&rig, "Convert the invoice", &[]);
    assert_eq!(rig.model.chats()[0].json(), rig.model.chats()[1].json());
    assert_lacks(&sent(&rig, "Convert the invoice ledger", &[]), "<note");
    let list = rig.tool("skill", &json!({"action": "list"}), &["--context", "4096"]).ok().stdout;
    assert!(list.len() <= 2_560, "{}", list.len());
    assert_has(&list, "more; narrow the list");
}

#[test]
fn a_skill_too_long_for_the_window_is_only_named() {
    let rig = Rig::new();
    skill(&rig, ".agents/skills/deploy", "Deploy to staging.", &"A long step.\n".repeat(1_000));
    assert_has(&sent(&rig, "deploy to staging", &[]), "A long step.");
    let small = sent(&rig, "deploy to staging", &["--context", "8192"]);
    assert_lacks(&small, "A long step.");
    assert_has(&small, r#"use_tool skill {"action":"load","name":"deploy"}"#);
    assert_has(&sent(&rig, "/deploy", &["--context", "8192"]), "more bytes: use_tool skill");
}

#[test]
fn a_command_file_gets_its_arguments_and_runs_nothing() {
    let rig = Rig::new();
    let text = "---\nargument-hint: [id] [who]\n---\nFix $1 for $2 ($ARGUMENTS). !`touch ran`";
    rig.write(rig.home.join(".claude/commands/team/fix.md"), text);
    for name in ["team:fix", "Fix"] {
        let text = sent(&rig, &format!("/{name} 12 \"Ann Lee\""), &[]);
        assert_has(&text, "Fix 12 for Ann Lee (12 \"Ann Lee\").");
        assert_has(&text, "have not run");
    }
    assert!(!rig.exists("ran"));
}

#[test]
fn an_unknown_name_is_reported_and_a_path_is_not() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("ok"));
    assert_has(&rig.run(&["-p", "/nope x"]).ok().stderr, "/nope is no skill or command");
    assert_lacks(&rig.run(&["-p", "/srv/app is full"]).ok().stderr, "no skill");
}

#[test]
fn a_space_before_the_slash_makes_it_text() {
    let rig = Rig::new();
    assert_has(&sent(&rig, "/debug-test", &[]), "/debug-test means");
    assert_lacks(&sent(&rig, " /debug-test is what I typed", &[]), "/debug-test means");
    rig.model.say([Say::text("ok")]);
    assert_lacks(&rig.run(&["-p", " /quit"]).ok().stderr, "no skill");
}

#[test]
fn a_skill_for_the_user_alone_waits_for_its_name_and_outlasts_a_molt() {
    let rig = Rig::new();
    skill(&rig, ".claude/skills/deploy", "Deploy.\ndisable-model-invocation: true", "Push it.");
    let load = json!({"action": "load", "name": "deploy"});
    assert_lacks(&sent(&rig, "deploy", &[]), "Push it.");
    assert_has(&rig.tool("skill", &load, &[]).exits(1).stderr, "Only the user");
    let molt = Say::call("molt", json!({"handover": "Half done."}));
    rig.model.say([molt, Say::call("skill", load), Say::text("ok")]);
    rig.run(&["-p", "/deploy"]).ok();
    let messages = rig.model.last_messages();
    assert_has(&messages[0].1, "To read what /deploy asks");
    assert_eq!(messages.last().unwrap().1, "Push it.");
}

#[test]
fn a_session_sees_new_and_changed_skills_and_warns_once() {
    let rig = Rig::new();
    rig.model.script(|_| Say::text("ok"));
    let mut live = Live::start(&rig, |_| {});
    live.turn("hi");
    rig.write(".agents/skills/cracked/SKILL.md", "No front matter");
    for (description, body) in [("Old", "First way."), ("Newer", "Second way.")] {
        skill(&rig, ".agents/skills/zz-ship", description, body);
        live.turn("/zz-ship");
        assert_has(&rig.model.chats().last().unwrap().text(), body);
        live.send(Command::Skill(SkillCommand::ListSkills));
        let skills = live.until(|event| match event {
            EventKind::Skill(SkillEvent::Skills { skills }) => Some(skills.clone()),
            _ => None,
        });
        assert!(skills.iter().any(|it| it.name == "zz-ship" && it.description == description));
    }
    rig.model.assert_each_request_extends_the_last();
    let warns = |event: &&EventKind| matches!(event, EventKind::Notice { text, .. } if text.contains("cracked"));
    assert_eq!(live.seen.iter().filter(warns).count(), 1);
    live.quit();
}
