//! How events change the state: those of the workbench's own session, and of a visited one.

use std::collections::VecDeque;

use super::app::{App, Effect, Scene};
use super::chores::Chore;
use super::dialogs::{Approval, Setup};
use super::panes::{self, Conversation, Pane, reach};
use super::update::tell_dialog;
use super::{layout, slash};
use crate::protocol::{
    AgentInfo, Event, EventKind, GoalEvent, Level, MailEvent, McpEvent, NetworkEvent, Question,
    SkillEvent, UndoEvent,
};

/// After this long with no key, the user is likely to be in another window.
const AWAY_MS: i64 = 30_000;

/// Of a stored session, only the end is laid out.
pub fn hear_opening(app: &mut App, events: &VecDeque<Event>) {
    let home = app.home_mut();
    if home.status.is_blank()
        && let Some(step) = reach::first_kept(events.iter())
    {
        home.conversation.skip_to(step);
        home.panes.iter_mut().for_each(|pane| pane.skip_to(step));
    }
    events.iter().for_each(|event| hear_home(app, event));
}

pub fn hear_home(app: &mut App, event: &Event) {
    let (is_news, mut effects) = (app.home().status.is_news(event), Vec::new());
    fold(app.home_mut(), event, &mut effects);
    app.network_panes.iter_mut().for_each(|pane| pane.fold(event, &mut effects));
    app.take_effects(effects, true);
    if app.away_from.is_none() || matches!(event.kind, EventKind::Network(_)) {
        hear_shown(app, event, is_news);
    }
    match &event.kind {
        EventKind::SessionStart { .. } => {
            let agent = &app.scene.status.agent;
            app.network_panes.iter_mut().for_each(|pane| pane.visiting(agent));
            layout::go_back_to_where_it_was_left(app);
        }
        // Only a resumed session's prompts come before its start.
        EventKind::User { text, .. } if app.home().status.session.is_none() => {
            app.composer.remember(text.clone());
        }
        EventKind::Approval { id, question, .. } => ask(app, *id, &event.agent, question, false),
        EventKind::Answered { id, .. } => {
            keep_approvals(app, |approval| approval.other_agent.is_some() || approval.id != *id);
        }
        EventKind::Network(NetworkEvent::Agents { agents }) => learn_agents(app, agents),
        EventKind::SetupNeeded { reason } if app.dialog.is_none() => {
            app.open(Setup { reason: reason.clone() });
        }
        EventKind::Goal(GoalEvent::GoalEnd(report)) if is_news => {
            app.effects.push(Effect::Notify(format!("goal {}: {}", report.outcome, report.reason)));
        }
        EventKind::Mail(MailEvent::MailChanged { arrived, .. }) => {
            if let Some(letter) = arrived.iter().rfind(|letter| letter.is_unread_by("human")) {
                let text = format!("mail from {}: {}", letter.from, letter.subject);
                app.effects.push(Effect::Notify(text));
            }
        }
        EventKind::Notification(news) if is_news && news.source == "cron" => {
            app.effects.push(Effect::Notify(news.subject.clone()));
        }
        EventKind::TurnEnd { .. } if is_news => {
            app.start(Chore::ReadRepository);
            if app.home().status.last_turn_ms.min(app.look.now - app.last_key_at) >= AWAY_MS {
                app.effects.push(Effect::Notify(format!("{} has ended its turn", event.agent)));
            }
        }
        EventKind::Undo(UndoEvent::Restore(_)) if is_news => app.start(Chore::ReadRepository),
        EventKind::SessionEnd { error, .. } => {
            app.effects.push(error.clone().map_or(Effect::Quit, Effect::Fail));
        }
        _ => {}
    }
}

/// Its approvals come through the network, as those of agents that are not on show do.
pub fn hear_visited(app: &mut App, event: &Event) {
    if app.away_from.is_none() {
        return;
    }
    let (is_news, mut effects) = (app.scene.status.is_news(event), Vec::new());
    let agent = app.scene.status.agent.clone();
    fold(&mut app.scene, event, &mut effects);
    app.scene.status.agent.clone_from(&agent);
    app.take_effects(effects, false);
    hear_shown(app, event, is_news);
    if let EventKind::SessionEnd { error, .. } = &event.kind {
        app.turn_to(&app.home().status.agent.clone());
        match error {
            Some(error) => app.notice(Level::Error, error),
            None => app.hint = Some(format!("{agent} has stopped, which ends the visit")),
        }
    }
}

fn fold(scene: &mut Scene, event: &Event, effects: &mut Vec<Effect>) {
    if let EventKind::Rewound { .. } = event.kind {
        (scene.conversation, scene.panes) = (Conversation::new(), panes::of_the_agent());
    }
    scene.status.fold(event);
    scene.conversation.fold(event, effects);
    scene.panes.iter_mut().for_each(|pane| pane.fold(event, effects));
}

/// Answers to what the user did with the session on show.
fn hear_shown(app: &mut App, event: &Event, is_news: bool) {
    tell_dialog(app, |dialog, app| dialog.hear(&event.kind, app));
    match &event.kind {
        EventKind::Returned { text } => app.composer.take_back(text),
        EventKind::Skill(SkillEvent::Skills { skills }) => slash::learn_skills(app, skills.clone()),
        EventKind::Mcp(McpEvent::McpChanged { server }) => {
            app.resources.insert(server.name.clone(), server.resources.clone());
        }
        EventKind::Undo(UndoEvent::Restore(report)) if !report.preview => {
            report.prompt.iter().for_each(|prompt| app.draft(prompt));
        }
        EventKind::Network(NetworkEvent::Acted { succeeded, text, .. }) => {
            let level = if *succeeded { Level::Info } else { Level::Error };
            app.notice(level, text);
        }
        // The conversation may be behind another pane.
        EventKind::Notice { level: Level::Error, text } if is_news && app.focus != 0 => {
            app.hint = Some(text.clone());
        }
        _ => {}
    }
}

fn ask(app: &mut App, id: u64, agent: &str, question: &Question, is_other: bool) {
    let other_agent = is_other.then(|| agent.to_owned());
    if !app.approvals.iter().any(|it| (it.id, &it.other_agent) == (id, &other_agent)) {
        let approval = app.approvals.push_back_mut(Approval::new(id, agent, question, &app.look));
        approval.other_agent = other_agent;
        app.effects.push(Effect::Notify(format!("{agent} asks for approval")));
    }
}

fn keep_approvals(app: &mut App, is_open: impl Fn(&Approval) -> bool) {
    let is_first_gone = app.approvals.front().is_some_and(|first| !is_open(first));
    app.approvals.retain(is_open);
    if let Some(next) = app.approvals.front_mut().filter(|_| is_first_gone) {
        next.come_forward(app.look.now);
    }
}

fn learn_agents(app: &mut App, agents: &[AgentInfo]) {
    let session = &app.home().status.session;
    let others = agents.iter().filter(|agent| agent.status.session != *session);
    let others: Vec<_> = others.cloned().collect();
    let asking = || others.iter().filter_map(|it| Some((&it.name, it.status.asking.as_ref()?)));
    keep_approvals(app, |approval| {
        let is_asked = |agent| asking().any(|(name, it)| (name, it.id) == (agent, approval.id));
        approval.other_agent.as_ref().is_none_or(is_asked)
    });
    asking().for_each(|(name, asking)| ask(app, asking.id, name, &asking.question, true));
    app.other_agents = others;
}
