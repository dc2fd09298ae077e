//! `troop doctor`.

use super::mocks::Ollama;
use crate::kit::server::dead_url;
use crate::kit::{Rig, Say, assert_has, assert_lacks};

/// The subject and text of each problem.
fn problems(rig: &Rig) -> Vec<String> {
    let report = rig.run(&["doctor"]).exits(1).stdout;
    report.lines().filter_map(|line| Some(line.strip_prefix("FAIL")?.trim().into())).collect()
}

#[test]
fn a_sound_installation_passes() {
    let report = Rig::new().run(&["doctor"]).ok().stdout;
    assert_has(&report, "Ollama 0.24.0 at http://127.0.0.1");
    assert_has(&report, "scripted, with a window of 32768 tokens and native tool calls");
    assert_has(&report, "sandbox  workspace");
    assert_lacks(&report, "FAIL");
}

#[test]
fn every_problem_is_listed_with_its_fix() {
    let ollama = Ollama::start();
    ollama.stock().version = "0.9.6";
    let rig = ollama.rig();
    rig.write("../troop/cache", "a file in the folder's place");
    rig.write("../troop/data/history.db", "not a database".repeat(100));
    let found = problems(&rig);
    assert_eq!(found.len(), 4, "{found:?}");
    let fixes = ["set TROOP_HOME", "history was damaged", "Update Ollama", "troop setup"];
    found.iter().zip(fixes).for_each(|(problem, fix)| assert_has(problem, fix));
}

#[test]
fn no_server_and_a_broken_config_are_named() {
    let rig = Rig::new().with_env("OLLAMA_HOST", dead_url());
    assert_has(&problems(&rig).concat(), "`troop setup`");
    rig.configure("model = \n");
    assert_has(&problems(&rig).concat(), "config.toml, line 1");
}

#[test]
fn a_damaged_page_of_the_history_is_found() {
    for table in ["events", "search_data"] {
        let rig = Rig::new();
        rig.model.say([Say::text("Hello.")]);
        rig.run(&["-p", "hi"]).ok();
        assert_has(&rig.run(&["doctor"]).stdout, "the database is sound");
        let file = rig.troop_home.join("data/history.db");
        let sql =
            "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
        // Closing it folds the log into the file.
        let history = rusqlite::Connection::open(&file).unwrap();
        let page: u32 = history.query_row(sql, [table], |row| row.get(0)).unwrap();
        history.close().unwrap();
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[page as usize] = 0xff;
        std::fs::write(&file, bytes).unwrap();
        assert_has(&rig.run(&["doctor"]).exits(1).stdout, "history-damaged");
    }
}
