//! The list above the composer: commands after `/`, and files after `@`.

use crossterm::event::KeyCode;

use super::actions::ACTIONS;
use super::app::App;
use super::chores::Chore;
use super::widgets::{Choice, Menu};
use crate::protocol::order::Order;
use crate::protocol::{Command, SkillCommand};
use crate::runtime::workspace::MOST_FILES;

pub struct Completion {
    pub menu: Menu<String>,
    pub of: Of,
    /// The menu has the files that match this.
    listed: String,
    /// There were too many to list them all.
    is_partial: bool,
}

impl Completion {
    fn new(menu: Menu<String>, of: Of) -> Self {
        Self { menu, of, listed: String::new(), is_partial: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Of {
    Commands,
    /// The files are being listed, which happens anew for each mention.
    FilesToCome,
    Files,
}

/// Call when the draft has changed.
pub fn suggest(app: &mut App) {
    let is_shell = app.composer.editor.area.lines().first().is_some_and(|it| it.starts_with('!'));
    match app.composer.mention().filter(|_| !is_shell) {
        Some(typed) => suggest_files(app, typed.into()),
        None => suggest_commands(app),
    }
}

fn suggest_files(app: &mut App, typed: String) {
    let open = app.completion.take().filter(|it| it.of != Of::Commands);
    let lacks_files = open.as_ref().is_none_or(|it| {
        let has_all = typed == it.listed || !it.is_partial && typed.starts_with(&it.listed);
        it.of == Of::Files && !has_all
    });
    let mut completion = open.unwrap_or_else(|| Completion::new(Menu::new([]), Of::Files));
    if lacks_files {
        completion.of = Of::FilesToCome;
        app.start(Chore::ListFiles(typed.clone()));
    }
    completion.menu.narrow(typed);
    app.completion = Some(completion);
}

fn suggest_commands(app: &mut App) {
    if app.completion.is_none() && app.composer.only_line() == Some("/") {
        app.send(Command::Skill(SkillCommand::ListSkills));
    }
    let line = app.composer.only_line().filter(|line| line.starts_with('/'));
    let menu = line.map(str::to_lowercase).map(|typed| {
        let commands = ACTIONS.iter().map(|action| (action.name.to_owned(), action.help));
        let skills = app.skills.known.iter().map(|it| (format!("/{}", it.name), &*it.description));
        let mut all: Vec<_> =
            commands.chain(skills).filter(|it| it.0.starts_with(&typed)).collect();
        all.order_by_key(|(name, _)| *name != typed);
        Menu::new(all.iter().map(|(name, help)| {
            let key = app.look.keys.keys(name).first().map_or("", String::as_str);
            Choice::new(name.clone(), name, help).with_key(key)
        }))
    });
    let menu = menu.filter(|menu| !menu.is_empty());
    app.completion = menu.map(|menu| Completion::new(menu, Of::Commands));
}

pub fn learn_files(app: &mut App, listed: String, files: Vec<Choice<String>>) {
    if let Some(completion) = app.completion.as_mut().filter(|it| it.of == Of::FilesToCome) {
        let resources = app.resources.values().flatten().map(|it| {
            let mention = it.name.trim_start_matches('@');
            Choice::new(mention.to_owned(), mention, &it.description)
        });
        (completion.listed, completion.is_partial) = (listed, files.len() >= MOST_FILES);
        completion.menu.fill(files.into_iter().chain(resources));
        completion.of = Of::Files;
        suggest(app);
    }
}

/// Says whether the key moved the selection.
pub fn step(app: &mut App, key: KeyCode) -> bool {
    app.completion.as_mut().is_some_and(|it| it.menu.selected().is_some() && it.menu.step(key))
}

/// Puts the selection in the draft. Gives its kind, unless all of it was typed already.
pub fn accept(app: &mut App) -> Option<Of> {
    let Completion { menu, of, .. } = app.completion.take()?;
    let chosen = menu.selected()?;
    let is_typed = app.composer.mention() == Some(chosen);
    match of {
        Of::Commands => app.composer.set(&format!("{chosen} ")),
        Of::Files | Of::FilesToCome => app.composer.complete_mention(chosen),
    }
    (!is_typed).then_some(of)
}
