//! Just past each of the workbench's limits, within a gigabyte and 20 s of CPU.

use super::{last_prompt, turn};
use crate::kit::pty::{Terminal, key};
use crate::kit::{Rig, Say};

#[test]
fn nothing_is_lost_past_them() {
    let rig = Rig::capped();
    let code = format!("```rust\n{}// end\n```", "1+".repeat(500));
    rig.model.say([Say::text(&code)]);
    let terminal = Terminal::open(&rig, &[]);
    terminal.wait_for("scripted");

    let long = "x".repeat(50_001);
    terminal.paste(&long).paste(&long).wait_for("[paste 1: 1 line][paste 2: 1 line]");
    turn(&terminal, "", "end");
    assert_eq!(last_prompt(&rig), long.repeat(2));

    let field = format!("{}AB", "y".repeat((16 << 10) - 1));
    terminal.send(key::ctrl('f')).paste(&field).send("C").wait_for("yyAC");
}

#[test]
fn every_file_can_be_mentioned_however_many_there_are() {
    let rig = Rig::capped();
    // Links are quicker to make than files, and one file takes only so many.
    for folder in 0..8 {
        let first = rig.write(format!("{folder}/needle"), "");
        for at in 0..29_000 {
            std::fs::hard_link(&first, first.with_file_name(at.to_string())).unwrap();
        }
    }
    let terminal = Terminal::open(&rig, &[]);
    terminal.wait_for("scripted");
    terminal.send("@needle").wait_until("all show", |text| text.matches("/needle").count() == 8);
}

#[test]
fn pickers_hold_the_newest() {
    let rig = Rig::capped();
    rig.model.say([Say::text("Hello.")]);
    rig.run(&["-p", "haystack"]).ok();
    let history = rusqlite::Connection::open(rig.troop_home.join("data/history.db")).unwrap();
    let copies = "
        CREATE TEMP TABLE counts AS
            WITH RECURSIVE up (n) AS (SELECT 2 UNION SELECT n + 1 FROM up LIMIT 1000) SELECT n FROM up;
        CREATE TEMP TABLE prompt AS SELECT json FROM events WHERE json ->> 'type' = 'user';
        INSERT INTO sessions (number, id, workspace, agent, title, created_at, updated_at, last_seq)
            SELECT n, 's' || n, workspace, agent, 'older', n, n, 1 FROM sessions, counts LIMIT 201;
        INSERT INTO events SELECT number << 32 | 1, json_set(json, '$.seq', 1, '$.text', 'straw')
            FROM sessions, prompt WHERE number > 1;
        INSERT INTO events
            SELECT 1 << 32 | (100 + n), json_set(json, '$.seq', 100 + n, '$.text', 'hay ' || n)
            FROM counts, prompt;
        UPDATE sessions SET last_seq = 1101 WHERE number = 1;";
    history.execute_batch(copies).unwrap();
    let terminal = Terminal::open(&rig, &["-c"]);
    terminal.wait_for("hay 1001");
    for (command, shown) in [("/history", "Earlier prompts  (1000)"), ("/copy", "Copy  (200)")] {
        terminal.enter(command).wait_for(shown);
        terminal.send(key::ESC).wait_for_no(shown);
    }
    terminal.enter("/sessions straw").wait_for("│ s202 ");
    terminal.send(key::UP).wait_for("│ s3 ");
}
