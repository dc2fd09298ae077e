//! Ten times a heavy user's history, workspace, log and mail, or a share of that.

use std::path::Path;

use crate::kit::{Rig, Say};
use crate::network;

const SESSIONS: usize = 5_000;
const SESSION_BYTES: usize = 200_000;
const FILES: usize = 500_000;
const LOG_BYTES: usize = 1_000_000_000;
const LETTERS: usize = 100_000;
const LINE: &str = "12:00:01 INFO served /orders/4711 to 10.0.0.7 in 12 ms, from the cache\n";

/// With a folder, the inputs stay there for the next run.
pub fn rig(share: usize, folder: Option<&Path>) -> Rig {
    let mut rig = Rig::new();
    if let Some(root) = folder {
        (rig.root, rig.workspace) = (root.into(), root.join("project"));
        rig.troop_home = root.join("troop");
        rig.env.push(("TROOP_HOME".into(), rig.troop_home.clone().into()));
        std::fs::create_dir_all(&rig.workspace).unwrap();
        // So that the first turn is the first again.
        let _ = std::fs::remove_dir_all(rig.troop_home.join("data/workspaces"));
    }
    if !rig.exists("../network") {
        fill(&rig, share);
    }
    rig
}

fn fill(rig: &Rig, share: usize) {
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
    for n in 0..FILES / share {
        let name = if n == 77 { "needle".into() } else { format!("item_{n}") };
        let path = format!("d{}/e{}/f{}.rs", n / 5_000, n / 50 % 100, n % 50);
        rig.write(path, format!("pub fn {name}() -> usize {{\n    {n}\n}}\n"));
    }
    rig.write("../app.log", LINE.repeat(LOG_BYTES / share / LINE.len()) + "needle\n");
    network::fill(rig, &rig.root.join("network"), 100, LETTERS / share);
}
