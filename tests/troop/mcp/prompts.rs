//! Resources as mentions, and prompts as commands.

use super::rig;
use crate::kit::{Rig, Say, assert_has};

/// What the model was sent with the prompt, and what the user was told.
fn send(rig: &Rig, prompt: &str) -> (String, String) {
    rig.model.say([Say::text("Done.")]);
    let stderr = rig.run(&["-p", prompt]).ok().stderr;
    (rig.model.last_messages().pop().unwrap().1, stderr)
}

#[test]
fn a_mention_attaches_a_resource_and_only_that_starts_its_server() {
    let (rig, fake) = rig();
    send(&rig, "ask ann@fake:home, @fake: or @other:memo://one");
    send(&rig, "```\n@fake:memo://one\n```");
    rig.model.say([Say::text("Done.")]);
    rig.run_with_stdin(&["-p", "explain"], "@fake:memo://one").ok();
    assert_eq!(fake.started(), 0);
    assert_has(&send(&rig, "What is in (@fake:memo://one)?").0, "Buy milk.");
    let (sent, told) = send(&rig, "@fake:memo://two");
    assert_has(&sent, "Not attached");
    assert_has(&told, "@fake:memo://two is not attached: fake answered with an error: Not found");
}

#[test]
fn a_command_runs_a_prompt_with_its_arguments() {
    let (rig, _fake) = rig();
    let (sent, told) = send(&rig, "/fake:greet 'Ann Lee' the new job");
    assert_has(&sent, "Greet {\"who\":\"Ann Lee\",\"about\":\"the new job\"}");
    assert_eq!(told, "");
    assert_has(&send(&rig, "/FAKE:Greet about=it Bo").0, "{\"about\":\"it\",\"who\":\"Bo\"}");
    assert_has(&send(&rig, "/fake:greet").1, "it needs `who`");
    assert_has(&send(&rig, "/fake:nope").1, "fake has no such prompt");
}

#[test]
fn the_minimax_skill_comes_with_its_server() {
    let rig = Rig::new();
    assert!(!send(&rig, "Draw a cat").0.contains("minimax"));
    rig.run(&["mcp", "add", "minimax"]).ok();
    assert_has(&send(&rig, "Draw a cat").0, "minimax__text_to_image");
    assert!(!send(&rig, "Fix the draw loop").0.contains("minimax__"));
    let shown = rig.run(&["mcp", "show", "minimax"]).exits(1).stdout;
    assert_has(&shown, "it needs the variable MINIMAX_API_KEY");
}
