//! Ten times a heavy user's history, workspace, log, mail and notes, or a share of that.

use std::path::Path;

use serde_json::json;

use crate::kit::{Rig, Say};
use crate::network;

const SESSIONS: usize = 5_000;
const SESSION_BYTES: usize = 200_000;
const LONG_SESSION_MESSAGES: usize = 100_000;
const FILES: usize = 500_000;
const TABLE_ROWS: usize = 500_000;
const LOG_BYTES: usize = 1_000_000_000;
const SOUND_BYTES: usize = 20_000_000;
const LETTERS: usize = 100_000;
const NOTES: usize = 5_000;
const SKILLS: usize = 2_000;
const LINE: &str = "12:00:01 INFO served /orders/4711 to 10.0.0.7 in 12 ms, from the cache\n";

/// It takes the share.
type Make = fn(&Rig, usize);

/// With a folder, the inputs stay there for the next run.
pub fn rig(share: usize, folder: Option<&Path>) -> Rig {
    let mut rig =
        Rig::new().with_env("BROWSER", "true").with_env("OPENCLAW_GATEWAY_TOKEN", "token");
    if let Some(root) = folder {
        (rig.root, rig.workspace) = (root.into(), root.join("project"));
        rig.troop_home = root.join("troop");
        rig.env.push(("TROOP_HOME".into(), rig.troop_home.clone().into()));
        std::fs::create_dir_all(&rig.workspace).unwrap();
        // So that the first turn is the first again.
        let _ = std::fs::remove_dir_all(rig.troop_home.join("data/workspaces"));
        rig.configure("");
    }
    let parts: [(&str, Make); _] = [
        ("../troop/data/history.db", sessions),
        ("../app.log", |rig, share| {
            rig.write("../app.log", LINE.repeat(LOG_BYTES / share / LINE.len()) + "needle\n");
        }),
        ("../network", |rig, share| {
            network::fill(rig, &rig.root.join("network"), 100, LETTERS / share)
        }),
        (".git", repository),
        ("../pottery", |rig, share| {
            long_session(rig, share);
            notes(rig, share);
        }),
    ];
    parts.iter().filter(|(made, _)| !rig.exists(made)).for_each(|(_, make)| make(&rig, share));
    obey(&rig);
    rig
}

/// The model makes the call that the last message names. A molt repeats that message.
fn obey(rig: &Rig) {
    let mut has_called = false;
    rig.model.script(move |request| {
        let last = request.json()["messages"].as_array_mut().unwrap().pop().unwrap();
        let line = last["content"].as_str().unwrap().lines().last().unwrap_or_default();
        let call =
            line.strip_prefix("Call ").and_then(|it| it.split_once(' ')).filter(|_| !has_called);
        has_called = call.is_some();
        call.map_or(Say::text("Hello."), |(tool, arguments)| {
            Say::call(tool, serde_json::from_str(arguments).unwrap())
        })
    });
}

fn sessions(rig: &Rig, share: usize) {
    let mut session = 0_usize;
    rig.model.script(move |_| {
        session += 1;
        let words =
            (0..SESSION_BYTES / 10).map(|at| format!("word{} ", (at * at + session) % 99_991));
        Say::text(&words.chain((session == 3).then(|| "needle".into())).collect::<String>())
    });
    for number in 0..SESSIONS / share {
        rig.run(&["--print", &format!("Question {number}")]).ok();
    }
}

/// Records eleven turns of four messages, the last with a molt, and stores them again and again.
fn long_session(rig: &Rig, share: usize) {
    obey(rig);
    rig.run(&["--print", "A marathon"]).ok();
    for turn in 0..11 {
        let read = format!("Call read {}", json!({"path": format!("d0/e0/f{turn}.rs")}));
        let molt = format!("Call molt {}", json!({"handover": "All is read."}));
        rig.run(&["--continue", "--print", if turn < 10 { &read } else { &molt }]).ok();
    }
    let history = rusqlite::Connection::open(rig.troop_home.join("data/history.db")).unwrap();
    let copies = LONG_SESSION_MESSAGES / share / 44;
    let sql = format!(
        "CREATE TEMP TABLE latest AS SELECT * FROM sessions ORDER BY number DESC LIMIT 1;
         WITH RECURSIVE copies (n) AS (SELECT 1 UNION SELECT n + 1 FROM copies LIMIT {copies})
         INSERT INTO events
             SELECT key + n * last_seq, json_set(json, '$.seq', (key & 0xffffffff) + n * last_seq)
             FROM copies, latest, events WHERE key > number << 32;
         UPDATE sessions SET last_seq = last_seq * ({copies} + 1)
             WHERE number = (SELECT number FROM latest);"
    );
    history.execute_batch(&sql).unwrap();
}

/// Paths, each with its text.
fn sources(share: usize) -> impl Iterator<Item = (String, String)> {
    let rows = (0..TABLE_ROWS / share).map(|n| format!("row {n} and its neighbours, in order\n"));
    let code = (0..FILES / share).map(|n| {
        let name = if n == 77 { "needle".into() } else { format!("item_{n}") };
        let path = format!("d{}/e{}/f{}.rs", n / 5_000, n / 50 % 100, n % 50);
        (path, format!("pub fn {name}() -> usize {{\n    {n}\n}}\n"))
    });
    let table = ("table.txt".into(), rows.collect::<String>() + "last row\n");
    code.chain([table, ("Makefile".into(), "test:\n\ttrue\n".into())])
}

/// `git add` would write half a million more files.
fn repository(rig: &Rig, share: usize) {
    let mut commit = String::from("commit refs/heads/main\ncommitter a <a> 0 +0000\ndata 0\n");
    for (path, text) in sources(share) {
        commit += &format!("M 644 inline {path}\ndata {}\n{text}", text.len());
        rig.write(path, text);
    }
    rig.write("../commit", commit);
    let script = "git init -qb main && git fast-import --quiet < ../commit && git reset -q";
    assert!(rig.program("sh", &["-c", script]).status().unwrap().success());
}

fn notes(rig: &Rig, share: usize) {
    let text =
        |n: usize| format!("How to fire kiln {n} with {}", ["hay", "needle"][usize::from(n == 1)]);
    for n in 0..NOTES / share {
        let note = format!("# {}\n\n{}", text(n), LINE.repeat(10));
        rig.write(format!("../network/lead/knowledge/kiln-{n}.md"), note);
    }
    let skill = |n| format!("---\ndescription: {}\n---\n{}", text(n), LINE.repeat(40));
    for n in 0..SKILLS / share {
        rig.write(format!("../troop/config/skills/kiln-{n}/SKILL.md"), skill(n));
    }
    let servers = json!({"mcpServers": {"imported": {"command": "true"}}});
    rig.write("../servers.json", servers.to_string());
    rig.write(
        "../memo.wav",
        [b"RIFF\x24\0\0\0WAVEfmt ", &vec![0; SOUND_BYTES / share][..]].concat(),
    );
    rig.write("../pottery/SKILL.md", skill(0));
}
