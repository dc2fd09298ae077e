//! Sending the draft: as a message, a shell command, a slash command or a skill.

use super::actions::ACTIONS;
use super::app::App;
use super::completion::{self, Of};
use crate::protocol::{Command, SkillCommand, SkillSummary};

/// The skills that `/NAME` can run. They are listed anew each time the completions open.
#[derive(Default)]
pub struct Skills {
    pub known: Vec<SkillSummary>,
    /// The draft that no command was found for, until the list says whether it is a skill.
    in_doubt: Option<(String, When)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// During a turn, with its next step.
    Now,
    AfterTheTurn,
}

pub fn submit(app: &mut App, when: When) {
    if completion::accept(app) == Some(Of::Files) {
        return;
    }
    let text = app.composer.text();
    let Some((name, words)) = command_in(&text) else { return send_draft(app, when) };
    if let Some(action) = ACTIONS.iter().find(|action| action.name == name) {
        // One with words may be wanted again, or have a mistake in it.
        if words.is_empty() {
            app.composer.clear()
        } else {
            app.composer.put_aside()
        }
        (action.run)(app, words);
    } else if app.skills.has(&name) {
        send_draft(app, when);
    } else {
        app.skills.in_doubt = Some((text, when));
        app.send(Command::Skill(SkillCommand::ListSkills));
    }
}

pub fn learn_skills(app: &mut App, mut skills: Vec<SkillSummary>) {
    skills.retain(|skill| ACTIONS.iter().all(|it| it.name.strip_prefix('/') != Some(&skill.name)));
    let has_changed = app.skills.known != skills;
    app.skills.known = skills;
    let doubt = app.skills.in_doubt.take().filter(|(text, _)| *text == app.composer.text());
    match doubt.and_then(|(text, when)| Some((command_in(&text)?.0, when))) {
        Some((name, when)) if app.skills.has(&name) => send_draft(app, when),
        Some((name, _)) => {
            app.hint = Some(format!("No command {name}. To send it, put a space first"))
        }
        None if has_changed => completion::suggest(app),
        None => {}
    }
}

impl Skills {
    fn has(&self, name: &str) -> bool {
        self.known.iter().any(|skill| skill.name == name[1..])
    }
}

/// The name in lower case, and the words after it. A path such as /etc/hosts is no command.
fn command_in(text: &str) -> Option<(String, &str)> {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_name = word.strip_prefix('/')?.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    is_name.then(|| (word.to_lowercase(), rest.trim()))
}

/// A message that starts with a Markdown image is no command.
pub fn shell_command(text: &str) -> Option<&str> {
    text.strip_prefix('!')
        .filter(|rest| !rest.starts_with('[') || rest.starts_with("[ ") || rest.starts_with("[[ "))
}

fn send_draft(app: &mut App, when: When) {
    let draft = app.composer.text();
    let (text, status) = (draft.trim_end(), &app.scene.status);
    let command = match shell_command(text).map(str::trim) {
        Some("") => return,
        Some(command) => {
            app.hint = status.activity.as_ref().map(|_| "It runs when this turn ends".into());
            Command::Shell { command: command.into() }
        }
        None if text.is_empty() => return,
        None if when == When::AfterTheTurn && status.activity.is_some() => {
            app.scene.conversation.expect_follow_up(text);
            Command::FollowUp { text: text.into() }
        }
        None => Command::prompt(text),
    };
    app.composer.put_aside();
    app.send(command);
    app.show_the_end();
}
