//! Just past each of the workbench's limits, within a gigabyte and 20 s of CPU.

use super::{last_prompt, turn};
use crate::kit::pty::{Terminal, key};
use crate::kit::rig::CAPPED;
use crate::kit::{Rig, Say};

#[test]
fn nothing_is_lost_past_them() {
    let rig = Rig::new();
    let code = format!("```rust\n{}// end\n```", "1+".repeat(500));
    rig.model.say([Say::text(&code)]);
    let terminal = Terminal::of_program(&rig, "sh", &CAPPED, (120, 40));
    terminal.wait_for("scripted");

    let long = "x".repeat(50_001);
    terminal.paste(&long).paste(&long).wait_for("[paste 1: 1 line][paste 2: 1 line]");
    turn(&terminal, "", "end");
    assert_eq!(last_prompt(&rig), long.repeat(2));

    let field = format!("{}AB", "y".repeat((16 << 10) - 1));
    terminal.send(key::ctrl('f')).paste(&field).send("C").wait_for("yyAC");
}
