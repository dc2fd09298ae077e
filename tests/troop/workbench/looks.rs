//! Themes, what the terminal can show, and the user's own keys.

use vt100::Color;

use super::open;
use crate::kit::pty::{Terminal, key};
use crate::kit::{Rig, assert_has, assert_lacks, wait_until};

const DUSK: Color = Color::Rgb(0x16, 0x19, 0x25);

#[track_caller]
fn wait_for_paper(terminal: &Terminal, paper: Color) {
    wait_until(&format!("the paper is {paper:?}"), || {
        terminal.screen().cell(5, 5).unwrap().bgcolor() == paper
    });
}

#[test]
fn a_theme_is_tried_live_and_kept_only_on_enter() {
    let rig = Rig::new().with_env("COLORTERM", "truecolor");
    let terminal = open(&rig, &[]);
    terminal.enter("/theme").wait_for("in use");
    wait_for_paper(terminal.send(key::DOWN), DUSK);
    wait_for_paper(terminal.send(key::ESC), Color::Default);
    terminal.enter("/theme DUSK").wait_for("The theme is dusk");
    wait_for_paper(&open(&rig, &[]), DUSK);
}

#[test]
fn a_terminal_gets_no_colour_and_no_glyph_that_it_lacks() {
    let output = |term: &str| {
        let rig = Rig::new().with_env("TERM", term);
        rig.configure("[workbench]\ntheme = 'dusk'\n");
        open(&rig, &[]).output()
    };
    let [indexed, sixteen] = ["xterm-256color", "linux"].map(output);
    assert_has(&indexed, ";48;5;");
    assert_lacks(&indexed, "8;2;");
    assert_has(&sixteen, ";36m");
    assert_lacks(&sixteen, "8;5;");
    assert!(sixteen.is_ascii(), "{sixteen}");
}

#[test]
fn keys_are_rebound_and_a_mistake_is_named() {
    let rig = Rig::new();
    rig.configure("[workbench.keys]\npalette = 'ctrl+k'\n");
    let terminal = open(&rig, &[]);
    assert_lacks(&terminal.wait_for("Ctrl+K palette"), "Ctrl+P");
    terminal.send(key::ctrl('k')).send("trace").send(key::ENTER).wait_for("Requests to the model");

    rig.configure("[workbench.keys]\npallete = 'ctrl+k'\n");
    assert_has(&open(&rig, &[]).wait_for("has no action pallete"), "Ctrl+P palette");
}

#[test]
fn keys_inside_panes_are_rebound() {
    let rig = Rig::new();
    rig.configure("[workbench.keys]\nmail-compose = 'N'\nmail-find = 'r'\nmail-send = 'F5'\n");
    let terminal = open(&rig, &[]);
    let hints = terminal.enter("/mail").wait_for("N compose");
    assert_has(&hints, "r find");
    assert_lacks(&hints, "r reply");
    terminal.send("N").wait_for("F5 send");
    terminal.send("Nrc").wait_for("Nrc");

    for (line, mistake) in [
        ("mail-replay = 'x'", "mail-reply-to-all"),
        ("mail-send = 'x'", "cannot give mail-send"),
        ("list-up = 'x'\ngoal-add = 'x'", "has x twice"),
    ] {
        rig.configure(&format!("[workbench.keys]\n{line}\n"));
        open(&rig, &[]).wait_for(mistake);
    }
}
