//! The loop around the state: all of the workbench's I/O and timing.
//!
//! A key is drawn at once. Events are left to merge in their queue until a frame is due. With
//! nothing running there is no timer.

use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use crossterm::event::{Event as Input, EventStream};
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::app::{App, Effect, Message};
use super::screen::Screen;
use super::text::highlight::{self, Job};
use super::theme::{Look, Theme};
use super::update::update;
use super::view::view;
use crate::frontend::{console, wizard};
use crate::platform::signals::{StopSignal, StopSignals};
use crate::platform::terminal;
use crate::protocol::{Command, EventKind, Level, Outcome};
use crate::runtime::{self, Resume, Session, Settings};

/// Text that streams faster than this cannot be read, and frames are most of its cost.
const EVENT_FRAME: Duration = Duration::from_millis(66);
/// Keys that come faster than anybody types share a frame.
const KEY_FRAME: Duration = Duration::from_millis(3);
const HISTORY_LIMIT: usize = 500;

pub async fn run(
    settings: Settings,
    prompt: Option<String>,
    _visit: Option<String>,
) -> anyhow::Result<ExitCode> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let theme = Theme::built_in(!is_set("NO_COLOR"))?;
    let look = Look { theme, now: now(), unfolded: false, animated: !is_set("TROOP_NO_ANIMATION") };
    let mut app = App::new(look, settings.workspace(), settings.dirs.home.as_deref());
    app.status.provider.clone_from(&settings.options.provider);

    let signals = StopSignals::listen()?;
    let mut screen = Screen::enter(app.captures_mouse).context("cannot use this terminal")?;
    screen.draw(|buffer| view(&mut app, buffer))?;

    let session = runtime::start(settings.clone());
    session.commands.send(Command::WarmUp);
    prompt.into_iter().for_each(|text| session.commands.send(Command::prompt(text)));
    let (post, mailbox) = mpsc::unbounded_channel();
    let mut driver = Driver { app, settings, session, signals, post, mailbox, highlighter: None };
    let ending = driver.serve(screen).await;

    for complaint in driver.end_session().await {
        console::err(format_args!("troop: {complaint}"));
    }
    if let Some(command) = driver.resume_command() {
        console::err(format_args!("To go on with this session: {command}"));
    }
    Ok(ending?.exit_status().into())
}

/// Why the workbench lets go of the terminal.
enum Leave {
    ForGood(Outcome),
    ToSuspend,
    ForSetup,
}

struct Driver {
    app: App,
    settings: Settings,
    session: Session,
    signals: StopSignals,
    /// Work in the background reports here.
    post: mpsc::UnboundedSender<Message>,
    mailbox: mpsc::UnboundedReceiver<Message>,
    highlighter: Option<std::sync::mpsc::Sender<Vec<Job>>>,
}

impl Driver {
    async fn serve(&mut self, mut screen: Screen) -> anyhow::Result<Outcome> {
        loop {
            match self.show(screen).await? {
                Leave::ForGood(outcome) => return Ok(outcome),
                Leave::ToSuspend => terminal::suspend(),
                Leave::ForSetup => match wizard::run(&self.settings, false).await {
                    // A thread may still be waiting for a line, and would take the next keys.
                    Err(error) if error.is::<wizard::Interrupted>() => {
                        return Ok(Outcome::Interrupted);
                    }
                    model => {
                        _ = self.post.send(Message::SetUp(model.map_err(|it| format!("{it:#}"))))
                    }
                },
            }
            screen = Screen::enter(self.app.captures_mouse)?;
        }
    }

    /// When this returns, the terminal is restored and nothing reads from it.
    async fn show(&mut self, mut screen: Screen) -> anyhow::Result<Leave> {
        let mut inputs = EventStream::new();
        let mut closed = pin!(terminal::closed());
        let mut drawn = Instant::now();
        let mut due = Some(drawn);
        loop {
            let is_due = due.is_some_and(|due| due <= Instant::now());
            let tick = self.app.next_tick().map(|wait| drawn + wait);
            let (message, frame) = if is_due {
                (self.session.events.ready().map_or(Message::Frame, Message::Event), EVENT_FRAME)
            } else {
                tokio::select! {
                    biased;
                    _ = self.signals.next() => return Ok(Leave::ForGood(Outcome::Interrupted)),
                    () = &mut closed => return Ok(Leave::ForGood(Outcome::Interrupted)),
                    Some(input) = inputs.next() => (Message::Input(input?), KEY_FRAME),
                    Some(message) = self.mailbox.recv() => (message, EVENT_FRAME),
                    event = self.session.events.next(), if due.is_none() => {
                        (Message::Event(event.context("the agent stopped unexpectedly")?), EVENT_FRAME)
                    }
                    () = sleep_until(due.or(tick).unwrap_or(drawn)), if due.or(tick).is_some() => {
                        due = Some(drawn);
                        continue;
                    }
                }
            };
            if let Message::Input(Input::Resize(..)) = message {
                screen.start_over()?;
            }
            due = Some(due.map_or(drawn + frame, |due| due.min(drawn + frame)));
            let is_frame = matches!(message, Message::Frame);
            let mut effects = update(&mut self.app, message, now());
            if is_frame {
                screen.draw(|buffer| view(&mut self.app, buffer))?;
                (drawn, due) = (Instant::now(), None);
                effects.extend(update(&mut self.app, Message::Drawn, now()));
            }
            for effect in effects {
                if let Some(leave) = self.perform(effect, &mut screen).await? {
                    return Ok(leave);
                }
            }
        }
    }

    async fn perform(
        &mut self,
        effect: Effect,
        screen: &mut Screen,
    ) -> anyhow::Result<Option<Leave>> {
        match effect {
            Effect::Send(command) => {
                if let Command::SetModel { provider, model } = &command {
                    let options = &mut self.settings.options;
                    options.provider = provider.clone().or(options.provider.take());
                    options.model.clone_from(model);
                }
                self.session.commands.send(command);
            }
            Effect::Highlight(jobs) => {
                let post = self.post.clone();
                let answer = move |coloured| _ = post.send(Message::Coloured(coloured));
                let _ = self.highlighter.get_or_insert_with(|| highlight::start(answer)).send(jobs);
            }
            Effect::LoadHistory => {
                let (Settings { store, workspace, .. }, post) =
                    (self.settings.clone(), self.post.clone());
                tokio::spawn(async move {
                    let prompts = store.recent_prompts(&workspace, "lead", HISTORY_LIMIT).await;
                    let _ = post.send(Message::History(prompts.map_err(|it| it.to_string())));
                });
            }
            Effect::NewSession => self.start_anew().await,
            Effect::CaptureMouse(capture) => screen.capture_mouse(capture)?,
            Effect::Repaint => screen.start_over()?,
            Effect::Suspend => return Ok(Some(Leave::ToSuspend)),
            Effect::SetUp => return Ok(Some(Leave::ForSetup)),
            Effect::Quit => return Ok(Some(Leave::ForGood(Outcome::Done))),
            Effect::Fail(error) => bail!(error),
        }
        Ok(None)
    }

    /// The new session keeps the model and the sandbox level that the user picked.
    async fn start_anew(&mut self) {
        let mut settings = self.settings.clone();
        settings.options.resume = Resume::No;
        settings.options.sandbox = self.app.sandbox_asked.or(settings.options.sandbox);
        match settings.reload() {
            Ok(settings) => self.settings = settings,
            Err(error) => return self.app.conversation.notice(Level::Error, &format!("{error:#}")),
        }
        let complaints = self.end_session().await;
        let resume = self.resume_command();
        self.app.forget_session();
        complaints.iter().for_each(|text| self.app.conversation.notice(Level::Error, text));
        self.app.hint = resume.map(|command| format!("To go back: {command}"));
        self.session = runtime::start(self.settings.clone());
        self.session.commands.send(Command::WarmUp);
    }

    /// Waits until the session is saved, unless told once more to stop. Gives what went wrong.
    async fn end_session(&mut self) -> Vec<String> {
        self.session.commands.send(Command::Quit);
        let mut complaints = Vec::new();
        loop {
            let event = tokio::select! {
                event = self.session.events.next() => event,
                // A closing terminal sends more than one of these.
                signal = self.signals.next() => match signal {
                    StopSignal::Hangup => continue,
                    StopSignal::Interrupt | StopSignal::Terminate => None,
                },
            };
            let Some(event) = event else { return complaints };
            self.app.status.fold(&event);
            if let EventKind::Notice { level: Level::Error, text } = event.kind {
                complaints.push(text);
            }
        }
    }

    fn resume_command(&self) -> Option<String> {
        let session = self.app.status.session.as_ref().filter(|_| self.app.status.is_saved)?;
        let folder = self.settings.options.workspace.as_ref().and_then(|_| {
            let quoted = shlex::try_quote(self.settings.workspace().to_str()?).ok()?;
            Some(format!(" -C {quoted}"))
        });
        Some(format!("troop{} --resume {session}", folder.unwrap_or_default()))
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
