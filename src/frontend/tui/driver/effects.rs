//! Carrying out what `update` asks for.

use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::{Driver, Leave};
use crate::frontend::tui::app::{Effect, Message};
use crate::frontend::tui::chores::{Chore, Done};
use crate::frontend::tui::screen::Screen;
use crate::frontend::tui::text::highlight;
use crate::platform::dirs::{create_private, read_optional};
use crate::platform::signals::StopSignal;
use crate::platform::terminal;
use crate::protocol::{Command, Outcome};
use crate::runtime;

/// Asking git costs processes, which must not slow the start or the next turn's first step.
const REPOSITORY_DELAY: Duration = Duration::from_millis(300);

impl Driver {
    pub(super) async fn perform(
        &mut self,
        effect: Effect,
        screen: &mut Screen,
    ) -> anyhow::Result<Option<Leave>> {
        match effect {
            Effect::Send(command) => match &self.visited {
                Some(visited) => visited.commands.send(command),
                None => self.send_home(command),
            },
            Effect::SendHome(command) => self.send_home(command),
            Effect::Visit(agent) => {
                // A visit that is asked for again goes on.
                let is_away = self.app.away_from.is_some();
                if !is_away || self.app.scene.status.session.is_none() {
                    self.visited = is_away.then(|| runtime::visit(&self.settings, &agent));
                }
            }
            Effect::Copy(text) => {
                screen.copy(&text)?;
                self.start(Chore::Copy(text));
            }
            Effect::Notify(_) if self.settings.config.workbench.notifications == Some(false) => {}
            Effect::Notify(text) => screen.notify(&text)?,
            Effect::Highlight(jobs) => {
                let post = self.post.clone();
                let answer = move |coloured| _ = post.send(Message::Coloured(coloured));
                let _ = self.highlighter.get_or_insert_with(|| highlight::start(answer)).send(jobs);
            }
            Effect::Chore(chore) => self.start(chore),
            Effect::Open(resume) => self.open(resume).await,
            Effect::CaptureMouse(capture) => screen.capture_mouse(capture)?,
            Effect::Repaint => screen.start_over()?,
            Effect::Suspend => return Ok(Some(Leave::ToSuspend)),
            Effect::SetUp => return Ok(Some(Leave::ForSetup)),
            Effect::EditDraft => return Ok(Some(Leave::ForEditor)),
            Effect::Quit => return Ok(Some(Leave::ForGood(Outcome::Done))),
            Effect::Fail(error) => bail!(error),
            Effect::Draft(_) | Effect::Hint(_) | Effect::Zoom(_) | Effect::Recall { .. } => {}
        }
        Ok(None)
    }

    fn send_home(&mut self, command: Command) {
        if let Command::SetModel { provider, model } = &command {
            let options = &mut self.settings.options;
            options.provider = provider.clone().or(options.provider.take());
            options.model.clone_from(model);
        }
        let status = &self.app.home().status;
        self.is_detaching |= command == Command::Detach && (status.is_in_turn || status.is_in_goal);
        self.home.commands.send(command);
    }

    pub(super) fn start(&mut self, chore: Chore) {
        let (settings, themes, post) =
            (self.settings.clone(), self.themes.clone(), self.post.clone());
        let is_repository = chore == Chore::ReadRepository;
        let task = tokio::spawn(async move {
            if is_repository {
                tokio::time::sleep(REPOSITORY_DELAY).await;
            }
            let _ = post.send(Message::Done(chore.perform(settings, themes).await));
        });
        if is_repository && let Some(earlier) = self.repository_reader.replace(task) {
            earlier.abort();
        }
    }

    /// `None` if troop was told to stop meanwhile.
    pub(super) async fn edit_draft(&mut self) -> Option<Done> {
        let editing = edit(&self.settings.dirs.data, self.app.composer.text());
        let mut editing = std::pin::pin!(editing);
        loop {
            tokio::select! {
                biased;
                // Ctrl+C is the editor's.
                signal = self.signals.next() => (signal == StopSignal::Interrupt).then_some(())?,
                edited = &mut editing => {
                    return Some(edited.map_or_else(|it| Done::Failed(format!("{it:#}")), Done::Edited));
                }
            }
        }
    }
}

/// The file is in `folder`, where no sandboxed command can read or change it.
async fn edit(folder: &std::path::Path, draft: String) -> anyhow::Result<String> {
    create_private(folder)?;
    let file = tempfile::Builder::new().prefix("draft-").suffix(".md").tempfile_in(folder)?;
    let file = file.into_temp_path();
    std::fs::write(&file, draft)?;
    let advice = "cannot start the editor. Set EDITOR to one, such as nano or \"code --wait\"";
    let mut editor = tokio::process::Command::from(terminal::editor(&file).context(advice)?);
    let status = editor.kill_on_drop(true).status().await.context(advice)?;
    ensure!(status.success(), "the editor ended with {status}, so the draft is as it was");
    read_optional(&file)?.context("the editor deleted its file, so the draft is as it was")
}
