//! Starting, changing and ending the workbench's own session.

use super::Driver;
use crate::frontend::tui::app::Message;
use crate::frontend::tui::dialogs::quit::is_working;
use crate::frontend::tui::update::update;
use crate::platform::signals::StopSignal;
use crate::protocol::{Command, Event, EventKind, Level, NetworkCommand, ScheduleCommand};
use crate::runtime::{self, Resume, Session};

pub fn greet(session: &Session) {
    session.commands.send(Command::WarmUp);
    session.commands.send(Command::Network(NetworkCommand::WatchNetwork));
    session.commands.send(Command::Schedule(ScheduleCommand::WatchJobs));
}

impl Driver {
    /// The other session keeps the model and the sandbox level that the user picked. If it cannot
    /// be opened, this one goes on.
    pub(super) async fn open(&mut self, resume: Resume) {
        let mut settings = self.settings.clone();
        settings.options.resume = resume;
        settings.options.sandbox = self.app.sandbox_asked.or(settings.options.sandbox);
        let settings = match settings.reload() {
            Ok(settings) => settings,
            Err(error) => return self.app.notice(Level::Error, &format!("{error:#}")),
        };
        let mut session = runtime::start(settings.clone());
        let first = match session.events.next().await {
            Some(Event { kind: EventKind::SessionEnd { error, .. }, .. }) => {
                return self.app.notice(Level::Error, &error.unwrap_or_default());
            }
            first => first,
        };
        let complaints = self.end_session().await;
        let resume = self.resume_command();
        (self.settings, self.home) = (settings, session);
        greet(&self.home);
        self.app.forget_session();
        complaints.iter().for_each(|text| self.app.notice(Level::Error, text));
        self.app.hint = resume.map(|command| format!("To go back: {command}"));
        if let Some(event) = first {
            let message = self.heard(event);
            self.app.effects = update(&mut self.app, message, super::now());
        }
    }

    /// While the session opens, the events that wait come with this one.
    pub(super) fn heard(&mut self, event: Event) -> Message {
        if self.app.home().status.session.is_some() {
            return Message::Event(event);
        }
        let mut events = self.home.events.take_ready();
        events.push_front(event);
        Message::Opening(events)
    }

    /// Waits until the session is saved, unless told once more to stop. Gives what went wrong.
    pub(super) async fn end_session(&mut self) -> Vec<String> {
        self.visited = None;
        self.home.commands.send(Command::Quit);
        let mut complaints = Vec::new();
        loop {
            let event = tokio::select! {
                event = self.home.events.next() => event,
                // A closing terminal sends more than one of these.
                signal = self.signals.next() => match signal {
                    StopSignal::Hangup => continue,
                    StopSignal::Interrupt | StopSignal::Terminate => None,
                },
            };
            let Some(event) = event else { return complaints };
            self.app.home_mut().status.fold(&event);
            match event.kind {
                EventKind::Notice { level: Level::Error, text } => complaints.push(text),
                EventKind::Returned { text } => self.app.composer.take_back(&text),
                _ => {}
            }
        }
    }

    /// What is left on the terminal.
    pub(super) fn farewell(&self) -> Vec<String> {
        let working = self.app.other_agents.iter().filter(|agent| is_working(agent));
        let working = working.map(|agent| agent.name.as_str()).collect::<Vec<_>>().join(", ");
        let working = (!working.is_empty())
            .then(|| format!("Still working: {working}. To stop one: troop agent suspend NAME"));
        let way_back = match self.is_detaching {
            true => "The work goes on in the background. To watch it, or see how it ended",
            false => "To go on with this session",
        };
        let resume = self.resume_command().map(|command| format!("{way_back}: {command}"));
        working.into_iter().chain(resume).collect()
    }

    fn resume_command(&self) -> Option<String> {
        let status = &self.app.home().status;
        let session = status.session.as_ref().filter(|_| status.is_saved)?;
        let folder = self.settings.options.workspace.as_ref().and_then(|_| {
            let quoted = shlex::try_quote(self.settings.workspace().to_str()?).ok()?;
            Some(format!(" -C {quoted}"))
        });
        Some(format!("troop{} --resume {session}", folder.unwrap_or_default()))
    }
}
