//! What a molt carries over besides the user's words.

use serde_json::json;

use crate::kit::images::png;
use crate::kit::model::VISION_MODEL;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};
use crate::mail::run_lead;

fn molt() -> Say {
    Say::call("molt", json!({"handover": "Halfway."}))
}

fn overflow() -> Say {
    Say::error(400, "the input length exceeds the context length")
}

fn images_in_each_request(rig: &Rig) -> Vec<usize> {
    rig.model.chats().iter().map(|it| it.text().matches("iVBORw0KGgo").count()).collect()
}

#[test]
fn the_images_of_a_request_last_until_it_is_answered() {
    let rig = Rig::new().with_env("TROOP_MODEL", VISION_MODEL);
    rig.write("flag.png", png(8, 8));
    rig.model.say([molt(), Say::text("Red."), molt(), Say::text("Yes.")]);
    rig.run(&["-p", "Describe @flag.png"]).ok();
    rig.run(&["-p", "Sure?", "--continue"]).ok();
    assert_eq!(images_in_each_request(&rig), [1, 1, 1, 0]);
}

#[test]
fn an_image_that_does_not_fit_is_given_up_openly() {
    let rig = Rig::new().with_env("TROOP_MODEL", VISION_MODEL);
    rig.write("flag.png", png(8, 8));
    rig.model.say([molt(), overflow(), Say::text("I cannot see it.")]);
    assert_has(&rig.run(&["-p", "Describe @flag.png"]).ok().stderr, "no room for 1 image");
    assert_eq!(images_in_each_request(&rig), [1, 1, 0]);
    assert_has(&rig.model.chats()[2].text(), "Do not guess");
}

#[test]
fn old_mail_of_a_long_turn_gives_way_and_can_be_looked_up() {
    let rig = Rig::new();
    let letter = |n| {
        let body = format!("Parcel {n} is here. {}", "Filler. ".repeat(50));
        rig.command(&["mail", "send", "--to", "lead", &body])
    };
    let mut letters: Vec<_> = (0..20).map(letter).collect();
    letters[0].output().unwrap();
    let mut last = [molt(), Say::call("history", json!({"query": "parcel 3"}))].into_iter();
    let (mut heard, mut step) = (0, 0);
    // Each letter is sent when the one before has been heard, all in one turn.
    rig.model.script(move |request| {
        if request.text().contains(&format!("Parcel {heard} is")) {
            heard += 1;
            letters.get_mut(heard).map(|next| next.output().unwrap());
        }
        step += 1;
        match heard {
            20 => last.next().unwrap_or_else(|| Say::text("Done.")),
            _ => Say::call("glob", json!({"pattern": format!("{step}*")})),
        }
    });
    let _lead = run_lead(&rig, &["--context", "8192"]);
    let has_looked = || rig.model.chats().iter().any(|it| it.text().contains("Newest first"));
    wait_until("it has looked the mail up", has_looked);
    let opening = &rig.model.last_messages()[1].1;
    assert_has(opening, "earlier messages");
    assert_has(opening, "Parcel 19 is");
    assert_lacks(opening, "Parcel 3 is");
    assert_has(&rig.model.tool_results().pop().unwrap(), "Parcel 3 is");
}
