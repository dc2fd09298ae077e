//! Stand-ins for Telegram, Discord and Feishu, written from their API docs. Each refuses what its
//! service refuses, and can drop connections, throttle and repeat itself.

mod discord;
mod feishu;
mod socket;
mod telegram;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::server::{Gate, Part};
use super::{Response, Server, wait_until};

pub const SECRET: &str = "123456:stand-in-secret";
/// The chat of [`Chat::say_in_group`]. A private chat has its user's number, and a higher one is
/// another group.
pub const GROUP: u64 = 900_000;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Telegram,
    Discord,
    Feishu,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// A 429 that asks for a pause of a second.
    Throttle,
    /// The connection breaks, and the message is not posted.
    HangUp,
    /// The message is posted, and then the connection breaks.
    LoseAnswer,
    /// The message is posted, and Discord's headers say that no other may be for a second.
    UseUp,
    /// A send or a download is never answered.
    Stall,
    /// A 400 with this body, and the message is not posted.
    Refuse(&'static str),
}

/// A message that the bot has posted.
#[derive(Debug, Clone)]
pub struct Sent {
    pub chat: u64,
    pub text: String,
    /// Everyone in the chat was notified, or the service fetched a link in it.
    pub has_side_effects: bool,
    pub body: Value,
    at: i64,
}

#[derive(Clone, Default)]
struct Written {
    id: usize,
    at: i64,
    user: u64,
    chat: u64,
    text: String,
    names_bot: bool,
    image: Option<Vec<u8>>,
}

#[derive(Default)]
struct State {
    /// One for each delivery, so a repeated message is here twice.
    written: Vec<Written>,
    /// How many of those the service will not offer afresh.
    settled: usize,
    sent: Vec<Sent>,
    keys: BTreeSet<String>,
    faults: VecDeque<Fault>,
    paused_until: Option<Instant>,
    impatient_sends: usize,
    typings: usize,
    is_connected: bool,
    /// A connection that began under an earlier number is dropped.
    era: usize,
    is_silent: bool,
    has_quick_pulse: bool,
    logins: usize,
    is_logged_in: bool,
    /// The events of Discord's session.
    events: Vec<Value>,
    file_host: String,
    /// The time of the latest message, in Unix milliseconds.
    clock: i64,
    is_withholding: bool,
}

impl State {
    /// No two messages have the same time.
    fn tick(&mut self) -> i64 {
        self.clock = jiff::Timestamp::now().as_millisecond().max(self.clock + 1);
        self.clock
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn image(&self, id: &str) -> Response {
        let mut state = self.state();
        if state.faults.pop_front_if(|fault| *fault == Fault::Stall).is_some() {
            return stall();
        }
        let message = state.written.iter().find(|it| it.id.to_string() == id);
        message
            .and_then(|it| it.image.clone())
            .map_or(Response::bytes(404, ""), |it| Response::bytes(200, it))
    }

    fn tick(&self) -> i64 {
        self.state().tick()
    }

    /// Posts a message unless a fault is due or its `key` has been seen.
    fn post(&self, sent: Sent, key: Option<&str>, done: Response, throttled: Response) -> Response {
        let mut state = self.state();
        if state.paused_until.is_some_and(|until| Instant::now() < until) {
            state.impatient_sends += 1;
            return throttled;
        }
        let fault = state.faults.pop_front();
        if matches!(fault, None | Some(Fault::LoseAnswer | Fault::UseUp))
            && key.is_none_or(|key| state.keys.insert(key.into()))
        {
            state.sent.push(sent);
        }
        if matches!(fault, Some(Fault::Throttle | Fault::UseUp)) {
            state.paused_until = Some(Instant::now() + PAUSE);
        }
        match fault {
            None => done,
            Some(Fault::Throttle) => throttled,
            Some(Fault::UseUp) => done
                .header("x-ratelimit-remaining", 0)
                .header("x-ratelimit-reset-after", PAUSE.as_secs_f32()),
            Some(Fault::Stall) => stall(),
            Some(Fault::Refuse(body)) => Response::bytes(400, body),
            Some(_) => Response::stream([Part::HangUp]),
        }
    }
}

fn stall() -> Response {
    Response::stream([Part::Wait(Gate::default())])
}

pub struct Chat {
    pub service: Service,
    server: Server,
    shared: Arc<Shared>,
}

impl Chat {
    pub fn start(service: Service) -> Self {
        let shared = Arc::<Shared>::default();
        let server = match service {
            Service::Telegram => telegram::start(shared.clone()),
            Service::Discord => discord::start(shared.clone()),
            Service::Feishu => feishu::start(shared.clone()),
        };
        Self { service, server, shared }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// What follows `troop channel add`.
    pub fn add_args(&self) -> Vec<String> {
        let mut args =
            vec![format!("{:?}", self.service).to_lowercase(), "--url".into(), self.url()];
        if self.service == Service::Feishu {
            args.extend(["--set".into(), format!("app_id={}", feishu::APP)]);
        }
        args
    }

    /// As the allow list holds it.
    pub fn sender(&self, user: u64) -> String {
        format!("{}{user}", if self.service == Service::Feishu { "ou_" } else { "" })
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.shared.state());
        self.shared.changed.notify_all();
    }

    fn write(&self, written: Written) {
        self.change(|state| {
            let (id, at) = (state.written.len() + 1, state.tick());
            state.written.push(Written { id, at, ..written });
        });
    }

    pub fn say(&self, user: u64, text: &str) {
        self.write(Written { user, chat: user, text: text.into(), ..Written::default() });
    }

    pub fn say_in_group(&self, user: u64, text: &str, names_bot: bool) {
        self.write(Written {
            user,
            chat: GROUP,
            text: text.into(),
            names_bot,
            ..Written::default()
        });
    }

    /// To the bot, in any group.
    pub fn say_in(&self, chat: u64, user: u64, text: &str) {
        self.write(Written {
            user,
            chat,
            text: text.into(),
            names_bot: true,
            ..Written::default()
        });
    }

    pub fn show(&self, user: u64, caption: &str, image: &[u8]) {
        let (text, image) = (caption.into(), Some(image.into()));
        self.write(Written { user, chat: user, text, image, ..Written::default() });
    }

    pub fn repeat_last(&self) {
        self.change(|state| state.written.extend(state.written.last().cloned()));
    }

    pub fn drop_connection(&self) {
        self.change(|state| (state.era, state.is_connected) = (state.era + 1, false));
    }

    /// The connection stays open, and carries nothing any more.
    pub fn go_silent(&self) {
        self.change(|state| (state.is_silent, state.is_connected) = (true, false));
    }

    /// Later connections are asked for a sign of life each second.
    pub fn quicken_pulse(&self) {
        self.change(|state| state.has_quick_pulse = true);
    }

    /// Ends Discord's session, or the life of Feishu's token.
    pub fn expire_login(&self) {
        self.change(|state| state.is_logged_in = false);
    }

    /// Ends the login, and with it Discord's or Feishu's offer of what has been written so far.
    pub fn lose_session(&self) {
        self.change(|state| (state.is_logged_in, state.settled) = (false, state.written.len()));
    }

    /// As it does some time after a send.
    pub fn forget_keys(&self) {
        self.change(|state| state.keys.clear());
    }

    /// While this holds, Telegram offers no update.
    pub fn withhold(&self, is_withholding: bool) {
        self.change(|state| state.is_withholding = is_withholding);
    }

    pub fn has_faults_left(&self) -> bool {
        !self.shared.state().faults.is_empty()
    }

    pub fn fail_next_send(&self, fault: Fault) {
        self.change(|state| state.faults.push_back(fault));
    }

    /// The sessions that Discord has started, or the tokens that Feishu has issued.
    pub fn logins(&self) -> usize {
        self.shared.state().logins
    }

    /// Those that came before a pause was over.
    pub fn impatient_sends(&self) -> usize {
        self.shared.state().impatient_sends
    }

    pub fn typings(&self) -> usize {
        self.shared.state().typings
    }

    /// The service has had word of every message, and will repeat none.
    pub fn is_settled(&self) -> bool {
        let state = self.shared.state();
        state.settled == state.written.len()
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.shared.state().sent.clone()
    }

    pub fn replies(&self, chat: u64) -> Vec<String> {
        let state = self.shared.state();
        state.sent.iter().filter(|it| it.chat == chat).map(|it| it.text.clone()).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, chat: u64, part: &str) -> String {
        let find = || self.replies(chat).into_iter().find(|text| text.contains(part));
        wait_until(&format!("{:?} gets {part:?} for chat {chat}", self.service), || {
            find().is_some()
        });
        find().unwrap()
    }

    #[track_caller]
    pub fn wait_connected(&self) {
        wait_until(&format!("the bot is on {:?}", self.service), || {
            self.shared.state().is_connected
        });
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        self.drop_connection();
    }
}
