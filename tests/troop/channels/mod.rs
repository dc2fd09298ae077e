//! The adapters, through `troop serve`, and the two tools that reach outside.

mod chats;
mod delivery;
pub mod email;
mod openclaw;
mod outside;

use std::io::Cursor;

use regex::Regex;

use crate::kit::{Rig, Run, Say};

/// Its model answers "Heard probe-X." for the last such word that it has been sent.
pub fn echoing() -> Rig {
    let (rig, probe) = (Rig::new(), Regex::new("probe-[a-z0-9]+").unwrap());
    rig.model.script(move |request| {
        let text = request.text();
        Say::text(&format!("Heard {}.", probe.find_iter(&text).last().map_or("", |it| it.as_str())))
    });
    rig
}

fn add(rig: &Rig, args: &[String], sender: &str, secret: &str) -> Run {
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    rig.run_with_stdin(&[&["channel", "add", "--sender", sender], &args[..]].concat(), secret)
}

/// What the user has said, as the model last saw it.
pub fn prompts(rig: &Rig) -> String {
    let messages = rig.model.last_messages().into_iter();
    Vec::from_iter(messages.filter(|(role, _)| role == "user").map(|(_, text)| text)).join("\n")
}

fn images_seen(rig: &Rig) -> usize {
    let request = rig.model.chats().pop().unwrap().json();
    request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["images"].as_array())
        .flatten()
        .count()
}

fn png() -> Vec<u8> {
    let mut png = Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner()
}
