//! /cron: adds a job, or lists them to remove one.

use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Reaction, waiting};
use crate::frontend::tui::app::App;
use crate::frontend::tui::theme::Look;
use crate::frontend::tui::widgets::{Choice, Menu, Panel, Room};
use crate::protocol::text::one_line;
use crate::protocol::{Command, EventKind, Level, ScheduleCommand, ScheduleEvent};

const TITLE: &str = "Jobs";
const LIST: Command = Command::Schedule(ScheduleCommand::ListJobs);

struct Jobs(Option<Menu<String>>);

pub fn open(app: &mut App, words: &str) {
    if !app.is_at_home() {
        return;
    }
    match words.parse() {
        Ok(ScheduleCommand::ListJobs) => {
            app.send(LIST);
            app.open(Jobs(None));
        }
        Ok(command) => app.send(Command::Schedule(command)),
        Err(advice) => app.notice(Level::Error, &advice),
    }
}

impl Dialog for Jobs {
    fn key(&mut self, key: KeyEvent, app: &mut App) -> Reaction {
        if let Some(menu) = &mut self.0
            && !menu.step(key.code)
            && matches!(key.code, KeyCode::Delete | KeyCode::Char('d'))
            && let Some(id) = menu.selected().cloned()
        {
            app.send(Command::Schedule(ScheduleCommand::RemoveJob { id }));
            app.send(LIST);
        }
        Reaction::Stay
    }

    fn hear(&mut self, event: &EventKind, _: &mut App) -> Reaction {
        match event {
            EventKind::Schedule(ScheduleEvent::Jobs { jobs }) => {
                self.0 = Some(Menu::new(jobs.iter().map(|job| {
                    let when = format!("{}, {}", job.next_local, job.schedule);
                    Choice::new(job.id.clone(), &one_line(&job.text, 30), &when)
                })));
            }
            // The conversation says why there is no list.
            EventKind::Notice { level: Level::Error, .. } if self.0.is_none() => {
                return Reaction::Close;
            }
            _ => {}
        }
        Reaction::Stay
    }

    fn panel(&mut self, room: Room, look: &Look) -> Panel {
        match &mut self.0 {
            None => waiting(TITLE, "Reading the jobs", look),
            Some(menu) if menu.is_empty() => {
                waiting(TITLE, "No jobs. Add one with /cron in 5m TEXT, or ask the agent.", look)
            }
            Some(menu) => Panel::new(
                TITLE,
                menu.rows(room, &look.theme),
                vec![("d", "remove"), ("Esc", "close")],
            ),
        }
    }
}
