//! The loop around the state: all of the workbench's I/O and timing.
//!
//! A key is drawn at once, and one that adds a letter to the draft even before it is handled.
//! Events are left to merge in their queue until a frame is due. Once at rest there is no timer.

mod effects;
mod flood;
mod inputs;
mod pictures;
mod sessions;

use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use crossterm::event::Event as Input;
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use self::flood::Flood;
use super::app::{App, Message};
use super::chores::{Chore, Done};
use super::keeper::{self, Keeper};
use super::keymap::Keymap;
use super::keys;
use super::layout::to_remember;
use super::screen::Screen;
use super::text::highlight::Job;
use super::theme::{self, Look, Themes};
use super::update::update;
use super::view::{room_to_echo, view};
use crate::frontend::{console, wizard};
use crate::platform::signals::StopSignals;
use crate::platform::{give_back_memory, terminal};
use crate::protocol::{Command, Event, Level, Outcome};
use crate::runtime::{self, Resume, Session, Settings};

/// Text that streams faster than this cannot be read, and frames are most of its cost.
const EVENT_FRAME: Duration = Duration::from_millis(66);
/// In a flood, a frame has little in common with the one before.
const FLOOD_FRAME: Duration = Duration::from_millis(200);
/// Keys that come faster than anybody types share a frame.
const KEY_FRAME: Duration = Duration::from_millis(3);
/// The most typing that a crash can lose.
const KEEP_AFTER: Duration = Duration::from_millis(250);
/// A save that is due this soon follows the frame, when the next key is furthest off.
const KEEP_EARLY: Duration = Duration::from_millis(150);
/// With no frame for this long, spare memory goes back to the system.
const REST_AFTER: Duration = Duration::from_secs(1);

/// With `visit`, that agent is on show first.
pub async fn run(
    settings: Settings,
    prompt: Option<String>,
    visit: Option<String>,
) -> anyhow::Result<ExitCode> {
    let colors = settings.config.workbench.colors.unwrap_or_else(terminal::colors);
    let themes = Themes { folder: settings.dirs.config.join("themes"), colors };
    let mut app = new_app(&settings, &themes)?;

    let signals = StopSignals::listen()?;
    let mut screen = Screen::enter(!app.mouse.is_free).context("cannot use this terminal")?;
    screen.draw(|buffer| view(&mut app, buffer))?;

    let home = runtime::start(settings.clone());
    sessions::greet(&home);
    prompt.into_iter().for_each(|text| home.commands.send(Command::prompt(text)));
    let (post, mailbox) = mpsc::unbounded_channel();
    let (keeper, [draft, letters]) = Keeper::start(&settings, app.layout.clone());
    if !draft.is_empty() {
        let _ = post.send(Message::Done(Done::Recovered(draft)));
    }
    app.network_panes.iter_mut().for_each(|pane| pane.recover(&letters));
    let mut driver = Driver {
        app,
        settings,
        themes,
        home,
        visited: None,
        is_detaching: false,
        first_visit: visit,
        signals,
        post,
        mailbox,
        keeper,
        highlighter: None,
        repository_reader: None,
    };
    driver.start(Chore::ReadRepository);
    let ending = driver.serve(screen).await;

    for complaint in driver.end_session().await {
        console::err(format_args!("troop: {complaint}"));
    }
    driver.keep();
    driver.farewell().into_iter().for_each(console::err);
    driver.keeper.finish().await;
    Ok(ending?.exit_status().into())
}

/// A mistake in a theme or a key binding is told, and the defaults serve meanwhile.
fn new_app(settings: &Settings, themes: &Themes) -> anyhow::Result<App> {
    let (config, mut mistakes) = (&settings.config.workbench, Vec::new());
    let theme_name = config.theme.as_deref().unwrap_or(theme::DEFAULT);
    let (theme, _) = themes.load(theme_name).or_else(|error| {
        mistakes.push(error);
        themes.built_in(theme::DEFAULT)
    })?;
    let keys = Keymap::new(&config.keys).or_else(|error| {
        mistakes.push(error);
        Keymap::new(&Default::default())
    })?;
    let look = Look {
        theme,
        keys: Box::leak(Box::new(keys)),
        now: now(),
        unfolded: false,
        animated: config.animation != Some(false)
            && terminal::variable("TROOP_NO_ANIMATION").is_none(),
        ascii: config.ascii.unwrap_or_else(terminal::lacks_unicode),
    };
    let mut app = App::new(look, settings.workspace(), settings.dirs.home.as_deref());
    (app.theme_name, app.layout) = (theme_name.to_lowercase(), keeper::layout(settings));
    app.mouse.is_free = config.mouse == Some(false);
    app.scene.status.provider.clone_from(&settings.options.provider);
    mistakes.extend(settings.offer.problems.iter().cloned().map(anyhow::Error::msg));
    mistakes.iter().for_each(|error| app.notice(Level::Warning, &format!("{error:#}")));
    // The start of a stored session is far off the screen.
    let is_resumed = settings.options.resume != Resume::No;
    app.hint = mistakes.first().filter(|_| is_resumed).map(|error| format!("{error:#}"));
    Ok(app)
}

/// Why the workbench lets go of the terminal.
enum Leave {
    ForGood(Outcome),
    ToSuspend,
    ForSetup,
    ForEditor,
}

struct Driver {
    app: App,
    settings: Settings,
    themes: Themes,
    home: Session,
    visited: Option<Session>,
    is_detaching: bool,
    /// It waits until the workbench knows its own agent's name.
    first_visit: Option<String>,
    signals: StopSignals,
    /// Work in the background reports here.
    post: mpsc::UnboundedSender<Message>,
    mailbox: mpsc::UnboundedReceiver<Message>,
    keeper: Keeper,
    highlighter: Option<std::sync::mpsc::Sender<Vec<Job>>>,
    repository_reader: Option<tokio::task::JoinHandle<()>>,
}

impl Driver {
    async fn serve(&mut self, mut screen: Screen) -> anyhow::Result<Outcome> {
        loop {
            let leave = self.show(screen).await?;
            self.keep();
            match leave {
                Leave::ForGood(outcome) => return Ok(outcome),
                Leave::ToSuspend => terminal::suspend(),
                Leave::ForEditor => {
                    let Some(done) = self.edit_draft().await else {
                        return Ok(Outcome::Interrupted);
                    };
                    let _ = self.post.send(Message::Done(done));
                }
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
            screen = Screen::enter(!self.app.mouse.is_free)?;
        }
    }

    /// When this returns, the terminal is restored and nothing reads from it.
    async fn show(&mut self, mut screen: Screen) -> anyhow::Result<Leave> {
        let mut inputs = inputs::read();
        let mut closed = pin!(terminal::closed());
        let mut drawn = Instant::now();
        // The first key has none before it to share a frame with.
        let (mut due, mut keep_at, mut last_input) = (Some(drawn), None, drawn - KEY_FRAME);
        let (mut echo_room, mut has_rested, mut flood) = (0, false, Flood::new(drawn));
        loop {
            // A session or a pane that is being opened is waited for, and does not stream.
            let is_opening = self.app.scene.status.session.is_none()
                || self.app.panes().any(|pane| pane.is_loading());
            // Nor does the answer to a key, while nothing runs.
            let is_answering =
                last_input.elapsed() < EVENT_FRAME && self.app.scene.status.activity.is_none();
            self.app.is_flooded = flood.is_on(Instant::now());
            let stream_frame = if self.app.is_flooded { FLOOD_FRAME } else { EVENT_FRAME };
            let event_frame = if is_opening || is_answering { KEY_FRAME } else { stream_frame };
            let (message, mut frame) = if due.is_some_and(|due| due <= Instant::now()) {
                (self.waiting_event().unwrap_or(Message::Frame), event_frame)
            } else {
                let wake = due.or_else(|| self.app.next_tick().map(|wait| drawn + wait));
                tokio::select! {
                    biased;
                    _ = self.signals.next() => return Ok(Leave::ForGood(Outcome::Interrupted)),
                    () = &mut closed => return Ok(Leave::ForGood(Outcome::Interrupted)),
                    Some(message) = self.mailbox.recv() => {
                        let frame = if let Message::Coloured(_) = message { stream_frame } else { KEY_FRAME };
                        (message, frame)
                    }
                    () = sleep_until(keep_at.unwrap_or(drawn)), if keep_at.is_some() => {
                        keep_at = None;
                        self.keep();
                        continue;
                    }
                    Some(input) = inputs.next() => (Message::Input(input?), KEY_FRAME),
                    event = self.home.events.next(), if due.is_none() => {
                        (self.heard(event.context("the agent stopped unexpectedly")?), event_frame)
                    }
                    Some(event) = next_of(&mut self.visited), if due.is_none() => {
                        (Message::Visited(event), event_frame)
                    }
                    () = sleep_until(wake.unwrap_or(drawn)), if wake.is_some() => {
                        due = Some(drawn);
                        continue;
                    }
                    () = sleep_until(drawn + REST_AFTER), if !has_rested => {
                        screen.rest();
                        give_back_memory();
                        has_rested = true;
                        continue;
                    }
                }
            };
            if let Message::Event(event) | Message::Visited(event) = &message {
                flood.hear(&event.kind, Instant::now());
            }
            let mut last_shown = drawn;
            if let Message::Input(input) = &message {
                let is_alone = last_input.elapsed() > KEY_FRAME;
                last_input = Instant::now();
                let letter = input.as_key_event().and_then(keys::echoed);
                match letter.filter(|_| echo_room > 0 && self.app.is_typing()) {
                    Some(letter) => {
                        screen.echo(letter)?;
                        (echo_room, last_shown) = (echo_room - 1, Instant::now());
                        if echo_room == 0 {
                            frame = Duration::ZERO;
                        }
                    }
                    // It does not wait for a frame that something else has just had.
                    None if is_alone => (echo_room, frame) = (0, Duration::ZERO),
                    None => echo_room = 0,
                }
            }
            if let Message::Input(Input::Resize(..)) = message {
                screen.start_over()?;
            }
            if let Message::Input(_) | Message::Done(Done::Edited(_)) = message {
                keep_at = keep_at.or_else(|| Some(Instant::now() + KEEP_AFTER));
            }
            due = Some(due.map_or(last_shown + frame, |due| due.min(last_shown + frame)));
            let is_frame = matches!(message, Message::Frame);
            if let Some(agent) =
                self.first_visit.take_if(|_| self.app.scene.status.session.is_some())
            {
                self.app.visit(&agent);
            }
            let mut effects = update(&mut self.app, message, now());
            if is_frame {
                let caret = screen.draw(|buffer| view(&mut self.app, buffer))?;
                self.tend_pictures(&mut screen)?;
                (drawn, due, has_rested) = (Instant::now(), None, false);
                echo_room = room_to_echo(&self.app, caret);
                if keep_at.take_if(|at| *at <= drawn + KEEP_EARLY).is_some() {
                    self.keep();
                }
                effects.extend(update(&mut self.app, Message::Drawn, now()));
            }
            for effect in effects {
                if let Some(leave) = self.perform(effect, &mut screen).await? {
                    return Ok(leave);
                }
            }
        }
    }

    fn waiting_event(&mut self) -> Option<Message> {
        match self.home.events.ready() {
            Some(event) => Some(self.heard(event)),
            None => self.visited.as_mut()?.events.ready().map(Message::Visited),
        }
    }

    fn keep(&self) {
        let letters = self.app.network_panes.iter().find_map(|pane| pane.unsent());
        self.keeper
            .keep([self.app.composer.text(), letters.unwrap_or_default()], to_remember(&self.app));
    }
}

async fn next_of(session: &mut Option<Session>) -> Option<Event> {
    session.as_mut()?.events.next().await
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
