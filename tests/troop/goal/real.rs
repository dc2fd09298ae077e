//! One goal on a real model. The test that sets up a real Ollama calls this.

use crate::kit::{Rig, Run};

/// Needs python3.
pub fn reaches_verified(rig: &Rig) {
    let folder = rig.workspace.join("goal");
    rig.write(folder.join("calc.py"), "def add(a, b):\n    return a - b\n");
    rig.write(
        folder.join("check.py"),
        "from calc import add\n\nassert add(2, 3) == 5, 'add(2, 3) must be 5'\n",
    );
    let text = "The function add in calc.py subtracts. Make it add.";
    let limits = ["--max-rounds", "4", "--max-steps", "6", "--timeout", "12m", "--json"];
    let arguments = [&["goal", "run", text, "--check", "python3 check.py"][..], &limits].concat();
    let run = Run::of(rig.command(&arguments).current_dir(&folder).spawn().unwrap());
    println!("{}{}", run.stderr, run.stdout);
    assert_eq!(run.ok().json()["state"], "verified");
}
