//! The workbench's state, what can happen to it, and what it can ask for.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use super::chores::{Chore, Done};
use super::completion::Completion;
use super::composer::Composer;
use super::dialogs::{Approval, Dialog};
use super::layout::Layout;
use super::mouse::Mouse;
use super::panes::{self, Conversation, Pane, Showing};
use super::slash::Skills;
use super::status::Status;
use super::text::highlight::{Coloured, Job};
use super::theme::{self, Look};
use super::widgets::Move;
use crate::protocol::{AgentInfo, Command, Event, Level, SandboxMode};
use crate::runtime::Resume;
use crate::runtime::workspace::Repository;

#[derive(Debug)]
pub enum Message {
    Input(crossterm::event::Event),
    /// From the workbench's own session.
    Event(Event),
    /// All that have come from it while it opens, at once.
    Opening(VecDeque<Event>),
    /// From the agent that is being visited.
    Visited(Event),
    /// A frame is about to be drawn.
    Frame,
    Drawn,
    Coloured(Vec<Coloured>),
    Done(Done),
    /// Setup has ended, with the name of a model or a reason.
    SetUp(Result<String, String>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// To the session on show.
    Send(Command),
    /// To the workbench's own session, while another is on show.
    SendHome(Command),
    /// Shows this agent's session. The workbench's own agent's name ends a visit.
    Visit(String),
    /// These four are for panes, and `update` carries them out itself.
    Draft(String),
    Hint(String),
    Zoom(&'static str),
    /// Answered by [`Pane::recall`].
    Recall {
        pane: &'static str,
        before: u64,
    },
    Copy(String),
    Notify(String),
    /// Answered by [`Message::Coloured`].
    Highlight(Vec<Job>),
    /// Answered by [`Message::Done`].
    Chore(Chore),
    /// Answered by [`Message::SetUp`].
    SetUp,
    EditDraft,
    /// In place of the workbench's own session.
    Open(Resume),
    CaptureMouse(bool),
    Repaint,
    Suspend,
    Quit,
    Fail(String),
}

/// What is known of one session.
pub struct Scene {
    pub status: Status,
    pub conversation: Conversation,
    pub panes: Vec<Box<dyn Pane>>,
}

impl Scene {
    pub fn new(agent: &str) -> Self {
        let (conversation, panes) = (Conversation::new(), panes::of_the_agent());
        Self { status: Status::new(agent), conversation, panes }
    }
}

pub struct App {
    pub look: Look,
    pub theme_name: String,
    pub workspace: String,
    pub repository: Option<Repository>,
    /// The session on show.
    pub scene: Scene,
    /// The workbench's own session, while another is on show.
    pub away_from: Option<Scene>,
    pub network_panes: Vec<Box<dyn Pane>>,
    /// All of the network's but the one whose session is the workbench's own.
    pub other_agents: Vec<AgentInfo>,
    pub layout: Layout,
    /// The pane that scrolls, and that shows where only one fits. The conversation is 0.
    pub focus: usize,
    pub is_zoomed: bool,
    /// The focused pane gets the keys, and not the composer.
    pub pane_has_keys: bool,
    pub mouse: Mouse,
    pub composer: Composer,
    pub completion: Option<Completion>,
    pub skills: Skills,
    /// What `@` offers besides files, by MCP server.
    pub resources: std::collections::BTreeMap<String, Vec<crate::protocol::McpItem>>,
    /// Takes the keys while it is open.
    pub dialog: Option<Box<dyn Dialog>>,
    /// Only the first shows.
    pub approvals: VecDeque<Approval>,
    /// Shown in the status line until the next key.
    pub hint: Option<String>,
    pub last_copied: Option<String>,
    /// The level last asked for, which the status may not have caught up with.
    pub sandbox_asked: Option<SandboxMode>,
    /// The level to go back to from read-only.
    pub sandbox_before: SandboxMode,
    pub last_key_at: i64,
    /// The action of the last key, if it does more when it is pressed again.
    pub armed: Option<&'static str>,
    pub is_highlighting: bool,
    /// Code would have scrolled away before its colours came.
    pub is_flooded: bool,
    pub effects: Vec<Effect>,
}

impl App {
    pub fn new(look: Look, workspace: &Path, home: Option<&Path>) -> Self {
        let workspace = match home.and_then(|home| workspace.strip_prefix(home).ok()) {
            Some(rest) => Path::new("~").components().chain(rest.components()).collect(),
            None => workspace.to_owned(),
        };
        Self {
            look,
            theme_name: theme::DEFAULT.into(),
            workspace: workspace.display().to_string(),
            repository: None,
            scene: Scene::new(""),
            away_from: None,
            network_panes: panes::of_the_network(),
            other_agents: Vec::new(),
            layout: Layout::default(),
            focus: 0,
            is_zoomed: false,
            pane_has_keys: false,
            mouse: Mouse::default(),
            composer: Composer::default(),
            completion: None,
            skills: Skills::default(),
            resources: Default::default(),
            dialog: None,
            approvals: VecDeque::new(),
            hint: None,
            last_copied: None,
            sandbox_asked: None,
            sandbox_before: SandboxMode::Workspace,
            last_key_at: 0,
            armed: None,
            is_highlighting: false,
            is_flooded: false,
            effects: Vec::new(),
        }
    }

    pub fn send(&mut self, command: Command) {
        self.effects.push(Effect::Send(command));
    }

    pub fn send_home(&mut self, command: Command) {
        let to = if self.away_from.is_some() { Effect::SendHome } else { Effect::Send };
        self.effects.push(to(command));
    }

    pub fn start(&mut self, chore: Chore) {
        self.effects.push(Effect::Chore(chore));
    }

    pub fn open(&mut self, dialog: impl Dialog + 'static) {
        self.dialog = Some(Box::new(dialog));
        self.completion = None;
    }

    pub fn notice(&mut self, level: Level, text: &str) {
        self.scene.conversation.notice(level, text);
        // The conversation may be behind another pane.
        if self.focus != 0 {
            self.hint = Some(text.into());
        }
    }

    /// The workbench's own session.
    pub fn home(&self) -> &Scene {
        self.away_from.as_ref().unwrap_or(&self.scene)
    }

    pub fn home_mut(&mut self) -> &mut Scene {
        self.away_from.as_mut().unwrap_or(&mut self.scene)
    }

    pub fn panes(&self) -> impl Iterator<Item = &dyn Pane> {
        let side = self.scene.panes.iter().chain(&self.network_panes);
        let side = side.map(|pane| &**pane as &dyn Pane);
        std::iter::once(&self.scene.conversation as &dyn Pane).chain(side)
    }

    pub fn pane_named(&self, name: &str) -> Option<usize> {
        self.panes().position(|pane| pane.name().eq_ignore_ascii_case(name))
    }

    pub fn showing(&self, pane: usize) -> Showing {
        let is_focused = pane == self.focus;
        let is_asked = self.approvals.front().is_some_and(|approval| approval.has_keys);
        let has_keys = is_focused && self.pane_has_keys && self.dialog.is_none() && !is_asked;
        Showing { is_zoomed: is_focused && self.is_zoomed, has_keys }
    }

    /// Calls a pane, and takes the effects that it asks for.
    pub fn tell_pane<T: Default>(
        &mut self,
        which: usize,
        tell: impl FnOnce(&mut dyn Pane, Showing, &mut Vec<Effect>) -> T,
    ) -> T {
        let (showing, mut effects) = (self.showing(which), Vec::new());
        let is_of_network = which > self.scene.panes.len();
        let mut side = self.scene.panes.iter_mut().chain(&mut self.network_panes);
        let answer = match which.checked_sub(1).map(|at| side.nth(at)) {
            None => tell(&mut self.scene.conversation, showing, &mut effects),
            Some(Some(pane)) => tell(&mut **pane, showing, &mut effects),
            Some(None) => T::default(),
        };
        self.take_effects(effects, is_of_network);
        answer
    }

    pub fn take_effects(&mut self, effects: Vec<Effect>, is_for_home: bool) {
        for effect in effects {
            match effect {
                Effect::Send(command) if is_for_home => self.send_home(command),
                Effect::Visit(agent) => self.visit(&agent),
                Effect::Draft(text) => self.draft(&text),
                Effect::Hint(text) => self.hint = Some(text),
                Effect::Zoom(name) => {
                    self.pane_named(name).into_iter().for_each(|it| self.zoom(it))
                }
                Effect::Recall { pane, before } => {
                    if let Some(id) = self.scene.status.session.clone() {
                        self.start(Chore::Recall { id, pane, before });
                    }
                }
                Effect::Copy(text) => self.copy(text),
                other => self.effects.push(other),
            }
        }
    }

    pub fn copy(&mut self, text: String) {
        self.last_copied = Some(text.clone());
        self.effects.push(Effect::Copy(text));
    }

    /// What was in the composer goes to its history.
    pub fn draft(&mut self, text: &str) {
        self.composer.put_aside();
        self.composer.set(text);
        self.completion = None;
        self.start_typing();
    }

    pub fn visit(&mut self, agent: &str) {
        self.show_conversation();
        self.turn_to(agent);
    }

    /// Changes whose session is on show, and leaves the focus where it is.
    pub fn turn_to(&mut self, agent: &str) {
        if agent != self.scene.status.agent {
            if let Some(home) = self.away_from.take() {
                self.scene = home;
            }
            if agent != self.scene.status.agent {
                self.away_from = Some(std::mem::replace(&mut self.scene, Scene::new(agent)));
            }
            self.network_panes.iter_mut().for_each(|pane| pane.visiting(agent));
        }
        self.effects.push(Effect::Visit(agent.into()));
    }

    pub fn go_home(&mut self) {
        if let Some(home) = &self.away_from {
            self.visit(&home.status.agent.clone());
        }
    }

    pub fn focus_on(&mut self, pane: usize) {
        let name = self.panes().nth(pane).map(|pane| pane.name());
        let Some(name) = name else { return };
        if !self.is_zoomed {
            self.layout.hidden.remove(name);
        }
        (self.focus, self.pane_has_keys, self.completion) = (pane, pane != 0, None);
        self.approvals.iter_mut().for_each(|approval| approval.has_keys = false);
        if self.is_zoomed {
            self.tell_pane(pane, |pane, _, effects| pane.zoomed(effects));
        }
    }

    /// A pane that hides the conversation stays on show.
    pub fn start_typing(&mut self) {
        if self.mouse.frame_of(0).is_some() && !self.is_zoomed {
            self.focus = 0;
        }
        self.pane_has_keys = false;
    }

    pub fn zoom(&mut self, pane: usize) {
        self.is_zoomed = true;
        self.focus_on(pane);
    }

    /// A conversation that is zoomed stays so.
    pub fn show_conversation(&mut self) {
        self.is_zoomed &= self.focus == 0;
        (self.focus, self.pane_has_keys) = (0, false);
    }

    pub fn show_the_end(&mut self) {
        self.show_conversation();
        self.scene.conversation.scroll.go(Move::End);
    }

    pub fn forget_session(&mut self) {
        let agent = self.home().status.agent.clone();
        (self.scene, self.away_from) = (Scene::new(&agent), None);
        self.approvals.retain(|approval| approval.other_agent.is_some());
        self.show_conversation();
    }

    /// Says so in the status line if it is not.
    pub fn is_between_turns(&mut self) -> bool {
        let is_busy = self.scene.status.activity.is_some();
        self.refuse(is_busy, "Wait for the turn to end, or interrupt it")
    }

    /// Says so in the status line if it is not.
    pub fn is_at_home(&mut self) -> bool {
        self.refuse(
            self.away_from.is_some(),
            "That is only for your own session. Esc ends the visit",
        )
    }

    fn refuse(&mut self, is_refused: bool, why: &str) -> bool {
        if is_refused {
            self.hint = Some(why.into());
        }
        !is_refused
    }

    /// How long after a frame the screen changes by itself, if it does.
    pub fn next_tick(&self) -> Option<Duration> {
        let is_moving = match self.approvals.front() {
            Some(approval) if !approval.has_keys && self.could_answer() => true,
            Some(approval) if approval.other_agent.is_none() && self.away_from.is_none() => false,
            _ => self.scene.status.activity.is_some(),
        };
        let shown = self.panes().enumerate().filter(|(at, _)| self.mouse.body_of(*at).is_some());
        let waits = shown.filter_map(|(at, pane)| pane.changes_in(self.showing(at), &self.look));
        let wait = waits.chain(is_moving.then(|| self.look.until_tick())).min()?;
        Some(Duration::from_millis(wait.max(1).unsigned_abs()))
    }

    /// The composer has the keys.
    pub fn is_typing(&self) -> bool {
        let is_asked = self.approvals.front().is_some_and(|approval| approval.has_keys);
        !is_asked && !self.pane_has_keys && self.dialog.is_none()
    }

    /// Nothing is under way that an approval could cut into.
    pub fn could_answer(&self) -> bool {
        self.composer.is_empty() && self.dialog.is_none() && !self.pane_has_keys
    }
}
