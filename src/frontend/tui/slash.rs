//! Sending the draft: as a message, or as a slash command or skill, with their completion.

use super::actions::ACTIONS;
use super::app::App;
use super::widgets::{Choice, Menu, Move};
use crate::protocol::{Command, SkillCommand, SkillSummary};

/// The skills that `/NAME` can run. They are listed anew each time the completions open.
#[derive(Default)]
pub struct Skills {
    known: Vec<SkillSummary>,
    /// The draft that Enter found no command for, until the list says whether it is a skill.
    in_doubt: Option<String>,
}

/// Call when the draft has changed.
pub fn suggest(app: &mut App) {
    if app.completions.is_none() && app.composer.only_line() == Some("/") {
        app.send(Command::Skill(SkillCommand::ListSkills));
    }
    let line = app.composer.only_line().filter(|line| line.starts_with('/'));
    let menu = line.map(str::to_lowercase).map(|typed| {
        let commands = ACTIONS.iter().map(|action| (action.command.to_owned(), action.help));
        let skills = app.skills.known.iter().map(|it| (format!("/{}", it.name), &*it.description));
        let mut all: Vec<_> =
            commands.chain(skills).filter(|it| it.0.starts_with(&typed)).collect();
        all.sort_by_key(|(name, _)| *name != typed);
        Menu::new(all.iter().map(|(name, help)| Choice::new(name.clone(), name, help)))
    });
    app.completions = menu.filter(|menu| !menu.is_empty());
}

/// Says whether there was something to complete.
pub fn complete(app: &mut App) -> bool {
    let chosen = app.completions.take().and_then(|menu| menu.selected().cloned());
    chosen.inspect(|name| app.composer.set(&format!("{name} "))).is_some()
}

pub fn submit(app: &mut App, _: &str) {
    complete(app);
    let text = app.composer.text();
    let Some((name, words)) = command_in(&text) else { return send_draft(app) };
    if let Some(action) = ACTIONS.iter().find(|action| action.command == name) {
        app.composer.clear();
        (action.run)(app, words);
    } else if app.skills.has(&name) {
        send_draft(app);
    } else {
        app.skills.in_doubt = Some(text);
        app.send(Command::Skill(SkillCommand::ListSkills));
    }
}

pub fn learn_skills(app: &mut App, mut skills: Vec<SkillSummary>) {
    skills.retain(|it| ACTIONS.iter().all(|action| action.command.get(1..) != Some(&it.name)));
    let has_changed = app.skills.known != skills;
    app.skills.known = skills;
    let text = app.skills.in_doubt.take().filter(|text| *text == app.composer.text());
    match text.as_deref().and_then(command_in) {
        Some((name, _)) if app.skills.has(&name) => send_draft(app),
        Some((name, _)) => {
            app.hint = Some(format!("No command {name}. To send it, put a space first"))
        }
        None if has_changed => suggest(app),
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

fn send_draft(app: &mut App) {
    let text = app.composer.text();
    if !text.trim().is_empty() {
        app.composer.put_aside();
        app.send(Command::prompt(text.trim_end()));
        app.hint = app.status.is_on_errand().then(|| "It is sent when the molt ends".into());
        app.show_conversation();
        app.panes().for_each(|pane| pane.window().scroll.go(Move::End));
    }
}
