//! `git_status` and `git_diff`.

use serde_json::{Value, json};

use crate::kit::{Rig, Run, assert_has, assert_lacks};

/// Runs a script as the user would, outside troop.
pub fn sh(rig: &Rig, script: &str) {
    Run::of(rig.program("bash", &["-ec", script]).spawn().unwrap()).ok();
}

/// A repository whose branch `main` has `a.txt` and every file written so far.
pub fn init(rig: &Rig) {
    rig.write("a.txt", "one\n");
    sh(
        rig,
        "git init -qb main; git config user.name Test; git config user.email test@localhost
         git add -A; git commit -qm first",
    );
}

fn status(rig: &Rig, flags: &[&str]) -> String {
    rig.tool("git_status", &json!({}), flags).ok().stdout
}

fn diff(rig: &Rig, arguments: Value) -> String {
    rig.tool("git_diff", &arguments, &[]).ok().stdout
}

#[test]
#[ignore = "needs git"]
fn changes_are_shown_by_stage_path_and_base() {
    let rig = Rig::new();
    let odd = "-it's $(touch made) *.txt";
    rig.write(odd, "old\n");
    init(&rig);
    assert_eq!(status(&rig, &[]), "## main\nNo changes.\n");
    assert_has(&diff(&rig, json!({})), "No changes");
    sh(&rig, "echo two >a.txt; git add a.txt; mkdir new; : >new/file");
    rig.write(odd, "odd\n");
    assert_eq!(
        status(&rig, &["--sandbox", "read-only"]),
        format!("## main\n M {odd}\nM  a.txt\n?? new/\n")
    );
    for (arguments, has_two, has_odd) in [
        (json!({}), false, true),
        (json!({"staged": true}), true, false),
        (json!({"base": "main"}), true, true),
        (json!({"base": "HEAD", "path": odd}), false, true),
        (json!({"base": "HEAD", "path": rig.workspace.join("a.txt")}), true, false),
    ] {
        let text = diff(&rig, arguments);
        assert_eq!((text.contains("+two"), text.contains("+odd")), (has_two, has_odd), "{text}");
    }
    assert_has(&diff(&rig, json!({"staged": true, "stat": true})), "1 file changed");
    assert!(!rig.exists("made"));
}

#[test]
#[ignore = "needs git"]
fn hidden_files_are_not_shown() {
    let rig = Rig::new();
    rig.write("app [1]/.env", "KEY=old\n");
    rig.write(".env", "KEY=old\n");
    init(&rig);
    sh(&rig, "echo KEY=new | tee .env app*/.env; echo two >a.txt; git add .env");
    let mut texts = vec![status(&rig, &[])];
    for arguments in [json!({}), json!({"staged": true}), json!({"base": "HEAD", "path": ".env"})] {
        texts.push(diff(&rig, arguments));
    }
    for text in &texts {
        assert_has(text, "not shown");
        assert_lacks(text, ".env");
        assert_lacks(text, "KEY");
    }
    assert_has(&texts[1], "+two");
    for base in ["HEAD:.env", "--output=made"] {
        rig.tool("git_diff", &json!({"base": base, "path": "a.txt"}), &[]).exits(1);
    }
}

#[test]
#[ignore = "needs git"]
fn a_workspace_inside_a_repository_shows_only_its_own_files() {
    let rig = Rig::new();
    rig.write("sub/b.txt", "one\n");
    rig.write("sub/.env", "KEY=old\n");
    init(&rig);
    sh(&rig, "echo two | tee a.txt sub/b.txt sub/.env");
    assert_eq!(status(&rig, &["-C", "sub"]), "## main\n M b.txt\n[1 hidden file not shown]\n");
    let text = rig.tool("git_diff", &json!({}), &["-C", "sub"]).ok().stdout;
    assert_eq!(text.matches("diff --git").count(), 1, "{text}");
    assert_has(&text, "+++ b/b.txt");
    rig.tool("git_diff", &json!({"path": "../a.txt"}), &["-C", "sub"]).exits(1);
}

#[test]
#[ignore = "needs git"]
fn the_repository_runs_no_program_and_its_index_is_left_alone() {
    let rig = Rig::new();
    rig.write("same.txt", "same\n");
    rig.write("b.md", "one\n");
    rig.write(".gitattributes", "*.txt filter=a.b diff=x\n*.md filter=long\n");
    init(&rig);
    sh(
        &rig,
        "for key in core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command \
             filter.a.b.clean filter.long.process; do git config $key 'touch ran; false'; done
         git config filter.a.b.required true
         echo two | tee a.txt b.md; touch -t 200001010000 same.txt",
    );
    let index = || std::fs::read(rig.workspace.join(".git/index")).unwrap();
    let before = index();
    assert_eq!(status(&rig, &["--sandbox", "off"]), "## main\n M a.txt\n M b.md\n");
    let text = rig.tool("git_diff", &json!({}), &["--sandbox", "off"]).ok().stdout;
    assert_eq!(
        (text.matches("+two").count(), text.matches("diff --git").count()),
        (2, 2),
        "{text}"
    );
    assert!(!rig.exists("ran") && index() == before);
    sh(&rig, "git status || test -e ran");
    assert!(rig.exists("ran"), "plain git should have run the programs");
}

#[test]
#[ignore = "needs git"]
fn outside_a_repository_the_error_says_so() {
    for tool in ["git_status", "git_diff"] {
        assert_has(&Rig::new().tool(tool, &json!({}), &[]).exits(1).stderr, "not a git repository");
    }
}
