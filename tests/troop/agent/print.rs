//! `--print`: outputs, stdin and exit statuses.

use crate::kit::{Rig, Say};

#[test]
fn the_answer_alone_goes_to_stdout() {
    let rig = Rig::new();
    rig.model.say([Say::nothing().and_thinking("Hmm.").and_text("Hel").and_text("lo.")]);
    let run = rig.run(&["-p", "hi"]).ok();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("Hello.\n", ""));
}
