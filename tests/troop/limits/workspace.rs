//! The limits of the file tools, the git tools, undo and goals.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::MIB;
use super::tools::{patch, tool};
use crate::kit::{Rig, Run, Say, assert_has, assert_lacks, wait_until};

/// Takes no room on disk.
fn sized(rig: &Rig, path: &str, bytes: usize) {
    File::create(rig.write(path, "")).unwrap().set_len(bytes as u64).unwrap();
}

fn shell(rig: &Rig, command: &str) -> Run {
    let arguments = json!({"command": command}).to_string();
    rig.run_capped(&["tool", "run", "shell", "-", "--sandbox", "off", "--yes"], arguments).ok()
}

fn preview(rig: &Rig) -> Value {
    rig.run_capped(&["undo", "--dry-run", "--json"], "").json()
}

/// Each path, after a turn that changes another.
fn left_out(rig: &Rig) -> Vec<String> {
    shell(rig, "echo >> turns");
    let path = |it: &Value| it["path"].as_str().unwrap().to_owned();
    preview(rig)["left_out"].as_array().unwrap().iter().map(path).collect()
}

fn checkpoints(rig: &Rig) -> rusqlite::Connection {
    let mut workspaces = fs::read_dir(rig.troop_home.join("data/workspaces")).unwrap();
    let folder = workspaces.next().unwrap().unwrap().path();
    rusqlite::Connection::open(folder.join("checkpoints/checkpoints.db")).unwrap()
}

#[test]
fn an_edit_cannot_make_one_byte_or_line_too_many() {
    let rig = Rig::new();
    for (text, new) in
        [("a".repeat(1024), "b".repeat(32 << 10)), ("a".repeat(2000), "\n".repeat(2000))]
    {
        rig.write("f", format!("{text}\n"));
        let edit = json!({"path": "f", "old_string": "a", "new_string": new, "replace_all": true});
        assert_has(&tool(&rig, "edit", edit).exits(1).stderr, "32 MiB and 4000000 lines");
    }
}

#[test]
fn a_patch_is_refused_past_its_files_size_and_its_search() {
    let rig = Rig::new();
    (0..8).for_each(|number| sized(&rig, &number.to_string(), 32 * MIB));
    sized(&rig, "8", 1);
    let deletions: String = (0..9).map(|number| format!("*** Delete File: {number}\n")).collect();
    assert_has(&tool(&rig, "apply_patch", json!({"patch": deletions})).exits(1).stderr, "256 MiB");

    // An anchor that is nowhere is looked for twice in all 10,000 lines.
    rig.write("f", "\n".repeat(10_000));
    assert_has(
        &patch(&rig, &"@@ nowhere\n+a\n".repeat(1001)).exits(1).stderr,
        "Hunk 1001 for f takes the patch past 20000000",
    );
}

#[test]
fn a_search_names_what_it_gave_up() {
    let rig = Rig::new();
    rig.write("a", "needle\n");
    rig.write("long", "x".repeat(64 * MIB + 1) + "needle\n");
    rig.write("ruled/b", "needle\n");
    let grep = || tool(&rig, "grep", json!({"pattern": "needle"})).ok().stdout;
    assert!(grep().ends_with(
        "ruled/b:1:needle\n[Not searched in full, as it is unreadable or past a limit: long]\n"
    ));
    rig.write("long", "");
    rig.write("ruled/.gitignore", "#".repeat(4 * MIB));
    assert_lacks(&grep(), "Not searched");
    rig.write("ruled/.gitignore", "#".repeat(4 * MIB + 1));
    assert_has(&grep(), "past a limit: ruled]");
    assert_has(&tool(&rig, "glob", json!({"pattern": "*"})).ok().stdout, "past a limit: ruled]");
}

#[test]
#[ignore = "needs git"]
fn a_git_tool_refuses_too_long_an_answer() {
    let rig = Rig::new();
    rig.write("f", "");
    Run::of(rig.program("sh", &["-c", "git init -q && git add f"]).spawn().unwrap()).ok();
    rig.write("f", "x".repeat(16 * MIB));
    let diff =
        |arguments: &str| rig.run_capped(&["tool", "run", "git_diff", "-", "--yes"], arguments);
    assert_has(&diff("{}").exits(1).stderr, "16 MiB");
    assert_has(&diff(r#"{"stat": true}"#).ok().stdout, "1 insertion");
}

#[test]
fn a_checkpoint_holds_what_is_at_a_limit_and_names_what_is_past_it() {
    let rig = Rig::new();
    rig.write(".gitignore", "*.out\n");
    for (name, more) in [("at", 0), ("past", 1)] {
        sized(&rig, &format!("file-{name}"), 32 * MIB + more);
        sized(&rig, &format!("bytes-{name}.out/file"), 16 * MIB + more);
        (0..1000 + more).for_each(|it| drop(rig.write(format!("entries-{name}.out/{it}"), "")));
    }
    assert_eq!(left_out(&rig), ["bytes-past.out/", "entries-past.out/", "file-past"]);
}

#[test]
fn a_full_checkpoint_names_the_one_file_too_many() {
    for (count, bytes) in [(32, 32 * MIB), (6 << 10, 256 << 10)] {
        let rig = Rig::new();
        (0..=count).for_each(|number| sized(&rig, &number.to_string(), bytes));
        let left_out = left_out(&rig);
        assert_eq!(left_out.iter().filter(|it| *it != "turns").count(), 1, "{left_out:?}");
    }
}

/// A million files take too long to make, so the store is told that it has seen them.
#[test]
fn a_checkpoint_of_a_million_entries_names_a_new_folder() {
    let rig = Rig::new();
    shell(&rig, "echo > turns");
    let folder_entry = [&[1, 0, b'a', b'd'][..], &[0; 28]].concat();
    let sql = "INSERT INTO folders VALUES (x'61', ?)";
    checkpoints(&rig).execute(sql, [folder_entry.repeat(999_999)]).unwrap();
    assert_has(&shell(&rig, "mkdir new").stderr, "new/: the workspace is larger");
}

#[test]
fn a_folder_that_is_left_out_is_watched_only_so_far() {
    let rig = Rig::new();
    rig.write("node_modules/deep/file", "");
    // Links are made faster than files, but a file can have only so many.
    let sources = ["a", "b"].map(|name| rig.write(format!("node_modules/{name}"), ""));
    let link = |at: usize| {
        fs::hard_link(&sources[at % 2], rig.workspace.join(format!("node_modules/{at}"))).unwrap()
    };
    for (links, is_watched) in [(0..99_996, true), (99_996..99_997, false)] {
        links.for_each(link);
        let made = std::time::Instant::now();
        wait_until("the clock has ticked", || made.elapsed().as_millis() > 25);
        let warning = shell(&rig, "echo >> node_modules/deep/file; echo >> turns").stderr;
        assert_eq!(warning.contains("node_modules/"), is_watched, "{warning}");
        assert_eq!(preview(&rig)["left_out"][0]["path"], "node_modules/");
    }
}

#[test]
fn a_merge_is_made_at_its_limits_and_is_a_conflict_past_them() {
    let rest = "a\nb\nc\nd\n";
    let filler = |bytes: usize| "x".repeat(bytes - rest.len() - "new\n".len());
    let cases = [
        (filler(MIB), ""),
        (filler(MIB + 1), "too large to merge"),
        ("x\n".repeat(20_000), ""),
        ("x\n".repeat(20_001), "too many lines to merge"),
    ];
    for (mine, conflict) in cases {
        let rig = Rig::new();
        rig.write("f", format!("old\n{rest}"));
        tool(&rig, "edit", json!({"path": "f", "old_string": "old", "new_string": "new"})).ok();
        rig.write("f", format!("new\n{rest}{mine}"));
        assert_has(
            &rig.run_capped(&["undo"], "").exits((!conflict.is_empty()).into()).stdout,
            conflict,
        );
        assert!(
            rig.read("f").ends_with(&mine)
                && rig.read("f").starts_with("old") == conflict.is_empty()
        );
    }
}

#[test]
fn a_preview_lists_every_file_and_has_only_so_many_diffs() {
    let rig = Rig::new();
    let counts = || ["restored", "diffs"].map(|it| preview(&rig)[it].as_array().unwrap().len());
    shell(&rig, "for n in $(seq 201); do echo > $n; done");
    assert_eq!(counts(), [201, 200]);
    shell(&rig, "for n in $(seq 17); do seq 20000 > $n; done");
    assert_eq!(counts(), [17, 16]);
}

#[test]
fn the_oldest_of_501_turns_goes() {
    let rig = Rig::new();
    shell(&rig, "echo > turns");
    let copy = "INSERT INTO records (kind, session, seq, title, at)
        SELECT kind, session, seq, 'later', at FROM records LIMIT 1";
    let mut store = checkpoints(&rig);
    let copying = store.transaction().unwrap();
    (0..499).for_each(|_| assert_eq!(copying.execute(copy, []), Ok(1)));
    copying.commit().unwrap();
    shell(&rig, "echo >> turns");
    let kept = "SELECT count(*), count(nullif(title, 'later')) FROM records";
    assert_eq!(store.query_row(kept, [], |row| row.try_into()), Ok((500, 1)));
}

#[test]
fn a_goal_refuses_a_long_item_and_flags_source_that_it_cannot_compare() {
    let rig = Rig::new();
    let plan =
        |length: usize| tool(&rig, "plan", json!({"action": "set", "items": ["x".repeat(length)]}));
    plan(1000).ok();
    assert_has(&plan(1001).exits(1).stderr, "1000 characters");
    for (bytes, state) in [(MIB, "verified"), (MIB + 1, "needs review")] {
        rig.write("big.py", "#".repeat(bytes - 1));
        rig.model.say([Say::shell("echo >> big.py"), Say::text("Done.")]);
        let goal = ["goal", "run", "End the line", "--check", "true", "--json", "--yes"];
        assert_eq!(rig.run_capped(&goal, "").json()["state"], state);
    }
}

#[test]
#[ignore = "needs 2 GiB of disk"]
fn the_oldest_turns_go_when_the_store_is_too_large() {
    let rig = Rig::new();
    shell(&rig, "echo > turns");
    let store = checkpoints(&rig);
    store.execute("CREATE TABLE filler (zeros BLOB)", []).unwrap();
    let number = |sql| store.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap() as usize;
    for (mib, turns) in [(2046, 2), (2049, 1)] {
        while number("PRAGMA page_count") * number("PRAGMA page_size") < mib * MIB {
            store.execute("INSERT INTO filler VALUES (zeroblob(1 << 20))", []).unwrap();
        }
        shell(&rig, "echo >> turns");
        assert_eq!(number("SELECT count(*) FROM records"), turns);
    }
}
