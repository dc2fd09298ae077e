//! The workbench's state, what can happen to it, and what it can ask for.

use std::path::Path;
use std::time::Duration;

use super::composer::Composer;
use super::dialogs::{Approval, Dialog};
use super::panes::{self, Conversation, Pane};
use super::slash::Skills;
use super::status::Status;
use super::text::highlight::{Coloured, Job};
use super::theme::Look;
use super::widgets::Menu;
use crate::protocol::{Command, Event, SandboxMode};

#[derive(Debug)]
pub enum Message {
    Input(crossterm::event::Event),
    Event(Event),
    /// A frame is about to be drawn.
    Frame,
    Drawn,
    Coloured(Vec<Coloured>),
    /// The workspace's earlier prompts, newest first.
    History(Result<Vec<String>, String>),
    /// Setup has ended, with the name of a model or a reason.
    SetUp(Result<String, String>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Send(Command),
    /// Answered by [`Message::Coloured`].
    Highlight(Vec<Job>),
    /// Answered by [`Message::History`].
    LoadHistory,
    /// Answered by [`Message::SetUp`].
    SetUp,
    NewSession,
    CaptureMouse(bool),
    Repaint,
    Suspend,
    Quit,
    Fail(String),
}

pub struct App {
    pub look: Look,
    pub status: Status,
    pub conversation: Conversation,
    pub side_panes: Vec<Box<dyn Pane>>,
    /// The pane that scrolls, and that shows where only one fits. The conversation is 0.
    pub focus: usize,
    pub is_zoomed: bool,
    pub composer: Composer,
    /// The commands that the draft is the start of.
    pub completions: Option<Menu<String>>,
    pub skills: Skills,
    /// Takes the keys while it is open.
    pub dialog: Option<Box<dyn Dialog>>,
    pub approval: Option<Approval>,
    /// Shown in the status line until the next key.
    pub hint: Option<String>,
    pub captures_mouse: bool,
    /// The level last asked for, which the status may not have caught up with.
    pub sandbox_asked: Option<SandboxMode>,
    /// The level to go back to from read-only.
    pub sandbox_before: SandboxMode,
    pub last_key_at: i64,
    /// The last key was a Ctrl+C that had nothing to clear or stop.
    pub is_about_to_quit: bool,
    pub is_highlighting: bool,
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
            status: Status::new(workspace.display().to_string()),
            conversation: Conversation::new(),
            side_panes: panes::beside_the_conversation(),
            focus: 0,
            is_zoomed: false,
            composer: Composer::default(),
            completions: None,
            skills: Skills::default(),
            dialog: None,
            approval: None,
            hint: None,
            captures_mouse: true,
            sandbox_asked: None,
            sandbox_before: SandboxMode::Workspace,
            last_key_at: 0,
            is_about_to_quit: false,
            is_highlighting: false,
            effects: Vec::new(),
        }
    }

    pub fn send(&mut self, command: Command) {
        self.effects.push(Effect::Send(command));
    }

    pub fn open(&mut self, dialog: impl Dialog + 'static) {
        self.dialog = Some(Box::new(dialog));
    }

    pub fn panes(&mut self) -> impl Iterator<Item = &mut dyn Pane> {
        let side = self.side_panes.iter_mut().map(|pane| &mut **pane as &mut dyn Pane);
        std::iter::once(&mut self.conversation as &mut dyn Pane).chain(side)
    }

    pub fn show_conversation(&mut self) {
        (self.focus, self.is_zoomed) = (0, false);
    }

    pub fn empty_panes(&mut self) {
        self.conversation = Conversation::new();
        self.side_panes = panes::beside_the_conversation();
    }

    pub fn forget_session(&mut self) {
        self.empty_panes();
        self.show_conversation();
        self.status = Status::new(std::mem::take(&mut self.status.workspace));
        self.approval = None;
    }

    /// How long after a frame the screen changes by itself, if it does.
    pub fn next_tick(&self) -> Option<Duration> {
        let is_moving = match &self.approval {
            Some(approval) => !approval.has_keys && self.could_answer(),
            None => self.status.activity.is_some(),
        };
        let tick = self.look.tick_ms();
        is_moving.then(|| Duration::from_millis((tick - self.look.now.rem_euclid(tick)) as u64))
    }

    /// Nothing is being written that an approval could cut into.
    pub fn could_answer(&self) -> bool {
        self.composer.is_empty() && self.dialog.is_none()
    }
}
