//! Quitting while there is still work going on.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Span;

use super::{Dialog, Reaction, waiting};
use crate::frontend::tui::app::{App, Effect};
use crate::frontend::tui::text::{Row, fit};
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};
use crate::protocol::{
    Act, AgentInfo, AgentState, Command, EventKind, GoalCommand, NetworkCommand, NetworkEvent,
    Runtime,
};

const TITLE: &str = "Still working";
const MOST_LISTED: usize = 8;

#[derive(Clone, Copy)]
enum Way {
    Quit,
    Suspend,
    Detach,
    StopGoal,
}

struct Quitting {
    /// Who, and at what.
    working: Vec<(String, String)>,
    menu: Menu<Way>,
    /// Those that have been told to suspend and have not answered.
    suspending: Vec<String>,
}

pub fn is_working(agent: &AgentInfo) -> bool {
    agent.runtime == Runtime::Troop && matches!(agent.state, AgentState::Active | AgentState::Stuck)
}

pub fn ask(app: &mut App) {
    let doing =
        |agent: &AgentInfo| agent.status.tool.clone().unwrap_or_else(|| agent.mission.clone());
    let others = app.other_agents.iter().filter(|agent| is_working(agent));
    let mut working: Vec<_> = others.map(|agent| (agent.name.clone(), doing(agent))).collect();
    let (has_others, status) = (!working.is_empty(), &app.home().status);
    let has_goal = status.is_in_goal;
    if !has_others && !has_goal {
        return app.effects.push(Effect::Quit);
    }
    working.extend(has_goal.then(|| (status.agent.clone(), "its goal".into())));
    let ways = [
        (has_goal, Way::Detach, "Quit, and let the goal go on in the background"),
        (has_others, Way::Quit, "Quit, and leave the other agents working"),
        (has_others, Way::Suspend, "Suspend them, and quit"),
        (!has_others, Way::StopGoal, "Stop the goal, and quit. It can be resumed"),
    ];
    let ways =
        ways.into_iter().filter(|way| way.0).map(|(_, way, text)| Choice::new(way, text, ""));
    app.open(Quitting { working, menu: Menu::new(ways), suspending: Vec::new() });
}

impl Dialog for Quitting {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        match (key.code, self.menu.selected()) {
            _ if !self.suspending.is_empty() => return Reaction::Stay,
            (KeyCode::Enter, Some(Way::Detach)) => app.send_home(Command::Detach),
            (KeyCode::Enter, Some(Way::Suspend)) if app.other_agents.iter().any(is_working) => {
                let others = app.other_agents.iter().filter(|agent| is_working(agent));
                self.suspending = others.map(|agent| agent.name.clone()).collect();
                for agent in self.suspending.iter().cloned() {
                    app.send_home(Command::Network(NetworkCommand::Act {
                        agent,
                        act: Act::Suspend,
                    }));
                }
                return Reaction::Stay;
            }
            // A goal that runs in another process would outlast a plain quit.
            (KeyCode::Enter, Some(Way::StopGoal)) => {
                app.send_home(Command::Goal(GoalCommand::StopGoal));
                app.effects.push(Effect::Quit);
            }
            (KeyCode::Enter, _) => app.effects.push(Effect::Quit),
            (code, _) => {
                self.menu.step(code);
                return Reaction::Stay;
            }
        }
        Reaction::Close
    }

    fn hear(&mut self, event: &EventKind, app: &mut App) -> Reaction {
        if let EventKind::Network(NetworkEvent::Acted { name, succeeded, .. }) = event
            && self.suspending.extract_if(.., |agent| agent == name).next().is_some()
        {
            app.other_agents.retain(|agent| !*succeeded || agent.name != *name);
            app.effects.extend(self.suspending.is_empty().then_some(Effect::Quit));
        }
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        if !self.suspending.is_empty() {
            return waiting(TITLE, "Suspending them", look);
        }
        let theme = &look.theme;
        let row = |(name, doing): &(String, String)| {
            let doing = Span::styled(format!("  {doing}"), theme.muted);
            fit(
                &[Span::styled("● ", theme.ok), Span::styled(name, theme.strong), doing],
                room.width,
            )
        };
        let listed = self.working.iter().take(MOST_LISTED.min(room.less(4).height));
        let rows = listed.map(row).chain([Row::default()]).collect();
        let title = format!("{TITLE}  ({})", self.working.len());
        let mut panel = Panel::new(title, rows, vec![("Enter", "confirm"), ("Esc", "stay")]);
        self.menu.add_to(&mut panel, room, theme);
        panel
    }
}
