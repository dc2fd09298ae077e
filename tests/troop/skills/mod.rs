//! Skills and command files.

mod add;
mod folders;
mod prompts;
mod tool;

use std::path::{Path, PathBuf};

use crate::kit::{Rig, Say};

/// Writes `folder/SKILL.md`, named after the folder.
fn skill(rig: &Rig, folder: impl AsRef<Path>, description: &str, body: &str) -> PathBuf {
    let name = folder.as_ref().file_name().unwrap().display();
    let text = format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n");
    rig.write(folder.as_ref().join("SKILL.md"), text)
}

/// What the model reads after the system prompt.
fn sent(rig: &Rig, prompt: &str, flags: &[&str]) -> String {
    rig.model.say([Say::text("ok")]);
    rig.run(&[&["-p", prompt], flags].concat()).ok();
    rig.model.last_messages().into_iter().skip(1).map(|(_, text)| text + "\n").collect()
}

fn instructions(rig: &Rig, name: &str) -> String {
    rig.run(&["skill", "show", name, "--json"]).ok().json()["instructions"].as_str().unwrap().into()
}
