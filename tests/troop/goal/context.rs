//! The files that a goal starts with.

use super::*;
use crate::kit::{assert_has, assert_lacks};

fn ranked(rig: &Rig, text: &str) -> Vec<Value> {
    serde_json::from_value(rig.run(&["goal", "context", text, "--json"]).ok().json()).unwrap()
}

#[test]
fn the_model_starts_with_the_files_and_the_user_sees_why() {
    let rig = project();
    let filler = "filler\n".repeat(5_000);
    rig.write("big.sh", format!("{filler}mul 1 2\n{filler}"));
    rig.write("other.txt", "unrelated\n");
    rig.write(".env", "MUL=mul-is-a-secret\n");
    rig.write(".gitignore", "out\n");
    rig.write("out/mul.sh", "mul, generated\n");
    rig.model.say([put("calc.sh", FIXED), done()]);
    let run = run(&rig, &[]);
    assert_has(&run.stderr, "context: tests/mul.sh (named in the failing output; matches mul");
    ended(run, "verified");
    let request = last_request(&rig);
    assert_has(&request, &format!("== calc.sh ==\n{BROKEN}"));
    assert_has(&request, "== big.sh (not in full) ==\n5001: mul 1 2");
    for part in ["unrelated", "a-secret", "generated"] {
        assert_lacks(&request, part);
    }
}

#[test]
fn recent_messages_count() {
    let rig = Rig::new();
    rig.write("billing.py", "def invoice(): pass\n");
    rig.write("other.py", "def other(): pass\n");
    rig.model.script(|_| done());
    rig.run(&["-p", "The invoices are wrong"]).ok();
    let report = ended(rig.run(&["--continue", "goal", "run", "Fix it", "--json"]), "unverified");
    assert_eq!(
        report["context"],
        json!([{"path": "billing.py", "reason": "matches invoices", "included": true}])
    );
}

#[test]
fn a_definition_comes_before_its_uses_in_any_spelling() {
    let rig = Rig::new();
    rig.write("a.js", "run(parseHeader(text))\n");
    rig.write("b.js", "function parseHeader(text) {}\r\n");
    rig.write("c.js", "sparse\n");
    let paths: Vec<_> =
        ranked(&rig, "Parsing HEADERS crashes").iter_mut().map(|it| it["path"].take()).collect();
    assert_eq!(paths, ["b.js", "a.js"]);
    assert_eq!(ranked(&rig, "?"), [] as [Value; 0]);
}

#[test]
#[ignore = "needs git"]
fn git_changes_count() {
    let rig = Rig::new();
    let script = "git init -q; echo total | tee a.py b.py > c.py; git add .; git commit -qm one
        echo total. > b.py; git commit -qam two
        echo 2 > pins; git add .; git commit -qm 'Raise the runtime version'; echo total. > c.py";
    let names =
        ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
    let mut git = rig.program("sh", &["-ec", script]);
    Run::of(git.envs(names.map(|name| (name, "a"))).spawn().unwrap()).ok();
    let files = ranked(&rig, "total");
    assert_eq!(files.iter().map(|it| &it["path"]).collect::<Vec<_>>(), ["c.py", "b.py", "a.py"]);
    assert_has(files[0]["reason"].as_str().unwrap(), "has uncommitted changes");
    assert_eq!(ranked(&rig, "Raise the version of the runtime again")[0]["path"], "pins");
}
