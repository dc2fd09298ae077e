//! Images in the workbench.

use base64::prelude::*;
use serde_json::json;
use vt100::Color;

use crate::kit::images::png;
use crate::kit::model::VISION_MODEL;
use crate::kit::pty::Terminal;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

/// The workbench, after the model has read an image of 20 columns and 4 rows.
fn showing(rig: &Rig) -> Terminal {
    rig.write("a.png", png(160, 64));
    rig.model.say([Say::call("read", json!({"path": "a.png"})), Say::text("A flag.")]);
    let terminal = Terminal::open(rig, &["-m", VISION_MODEL, "Look"]);
    terminal.wait_for("A flag.");
    terminal
}

#[test]
fn half_blocks_have_the_images_shape_and_colours() {
    for (depth, red, blue) in [
        ("truecolor", Color::Rgb(255, 0, 0), Color::Rgb(0, 0, 255)),
        ("", Color::Idx(196), Color::Idx(21)),
    ] {
        let rig = Rig::new().with_env("COLORTERM", depth);
        let terminal = showing(&rig);
        let text = terminal.wait_until("it is drawn", |text| text.matches('▀').count() == 80);
        let row = text.lines().position(|line| line.contains(&"▀".repeat(20))).unwrap();
        let column = text.lines().nth(row).unwrap().chars().position(|it| it == '▀').unwrap();
        let screen = terminal.screen();
        let cell = |down: usize| screen.cell((row + down) as u16, column as u16).unwrap();
        assert_eq!([cell(0).fgcolor(), cell(3).bgcolor()], [red, blue]);
        assert_lacks(&terminal.output(), "\x1b_G");
    }
}

#[test]
fn kitty_is_sent_the_image_once_and_again_after_a_resize() {
    const START: &str = "\x1b_Ga=T,U=1,f=100,i=65536,c=20,r=4,q=2,m=0;";
    let rig = Rig::new().with_env("TERM", "xterm-ghostty");
    let terminal = showing(&rig);
    let uploads = || terminal.output().matches("\x1b\\").count();
    wait_until("it is sent", || uploads() == 1);
    terminal.send("typing").wait_for("typing");
    let output = terminal.output();
    assert_eq!(output.matches(START).count(), 1);
    let payload = output.split_once(START).unwrap().1.split_once('\x1b').unwrap().0;
    let sent = image::load_from_memory(&BASE64_STANDARD.decode(payload).unwrap()).unwrap();
    assert_eq!(sent, image::load_from_memory(&png(160, 64)).unwrap());
    assert_has(&output, "38;2;1;0;0");
    assert_has(&output, &format!("\u{10eeee}\u{310}\u{305}{}", "\u{10eeee}".repeat(19)));
    terminal.resize(110, 38);
    wait_until("it is sent again", || uploads() == 2);
}

#[test]
fn a_plain_terminal_gets_a_line_of_text() {
    let [by_config, by_terminal] = [Rig::new(), Rig::new().with_env("NO_COLOR", "1")];
    by_config.configure("[workbench]\nimages = 'none'");
    for rig in [by_config, by_terminal] {
        let terminal = showing(&rig);
        assert_has(&terminal.send("typing").wait_for("typing"), "[image]");
    }
}
