//! Jobs that fire at a time, HEARTBEAT.md, and the `cron` and `time` tools.
//!
//! A job belongs to a workspace, and to a chat if it was made in one. An [`Alarm`] says when one
//! is due, and a session's [`Schedule`] fires it.

mod alarm;
mod book;
mod config;
mod cron_tool;
mod firing;
mod heartbeat;
mod rule;
mod time_tool;

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Context;
use tokio_util::task::AbortOnDropHandle;

pub use self::alarm::{Alarm, Due};
pub use self::book::{Added, Book, Origin};
pub use self::config::ScheduleConfig;
use self::firing::Claim;
use crate::agent::{AnyTool, Emitter, Inbox};
use crate::capability::network::HUMAN;
use crate::platform::sandbox::Sandbox;
use crate::platform::store::Store;
use crate::protocol::{EventKind, Level, ScheduleCommand, ScheduleEvent};

/// One session's hold on its workspace's jobs.
pub struct Schedule {
    book: Book,
    chat: Option<String>,
    sandbox: Arc<Sandbox>,
    store: Store,
    inbox: Inbox,
    emitter: Emitter,
    claims: Mutex<Vec<Claim>>,
    watching: OnceLock<AbortOnDropHandle<Option<()>>>,
}

/// Only the lead keeps a schedule: no other agent is sure to be there when a job is due.
pub fn tools(schedule: &Arc<Schedule>, is_lead: bool) -> Vec<Box<dyn AnyTool>> {
    let time = Box::new(time_tool::TimeTool(schedule.book.config.clone())) as _;
    let cron = is_lead.then(|| Box::new(cron_tool::CronTool(schedule.clone())) as _);
    cron.into_iter().chain([time]).collect()
}

impl Schedule {
    pub fn new(
        book: Book,
        chat: Option<String>,
        sandbox: &Arc<Sandbox>,
        store: &Store,
        inbox: &Inbox,
        emitter: &Emitter,
    ) -> Arc<Self> {
        Arc::new(Self {
            book,
            chat,
            sandbox: sandbox.clone(),
            store: store.clone(),
            inbox: inbox.clone(),
            emitter: emitter.clone(),
            claims: Mutex::default(),
            watching: OnceLock::new(),
        })
    }

    pub async fn serve(self: &Arc<Self>, command: ScheduleCommand, session: &str, is_idle: bool) {
        self.report(self.carry_out(command, session, is_idle).await);
    }

    async fn carry_out(
        self: &Arc<Self>,
        command: ScheduleCommand,
        session: &str,
        is_idle: bool,
    ) -> anyhow::Result<()> {
        let (book, chat) = (&self.book, self.chat.clone());
        match command {
            ScheduleCommand::AddJob(request) => {
                let added = book.add(request, self.origin(session, HUMAN)).await?;
                self.emitter.notice(Level::Info, format!("Added job {}", added.job));
                added.warning.iter().for_each(|text| self.emitter.notice(Level::Warning, *text));
            }
            ScheduleCommand::ListJobs => {
                let jobs = book.list(chat).await?;
                self.emitter.emit(EventKind::Schedule(ScheduleEvent::Jobs { jobs }));
            }
            ScheduleCommand::RemoveJob { id } => {
                let job = book.remove(&id, chat).await?;
                self.emitter.notice(Level::Info, format!("Removed job {job}"));
            }
            ScheduleCommand::WatchJobs => self.watch(session),
            ScheduleCommand::FireJobs { chat } => {
                self.fire(session, chat, is_idle && !self.inbox.has_prompts()).await?;
            }
        }
        Ok(())
    }

    /// Until the session ends. A chat's session leaves this to its service.
    pub fn watch(self: &Arc<Self>, session: &str) {
        if self.chat.is_some() {
            return;
        }
        let (schedule, book, session) =
            (Arc::downgrade(self), self.book.clone(), session.to_owned());
        let watch = async move {
            let begin = async {
                let mut alarm = Alarm::for_session(&session)?;
                alarm.watch(book).await.map(|()| alarm)
            };
            let begun = begin.await.context("no job can fire in this session");
            let mut alarm = schedule.upgrade()?.report(begun)?;
            loop {
                alarm.next().await;
                let schedule = schedule.upgrade()?;
                schedule.report(schedule.fire(&session, None, false).await);
            }
        };
        self.watching.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(watch)));
    }

    fn origin(&self, session: &str, author: &str) -> Origin {
        let session = Some(session.to_owned()).filter(|session| !session.is_empty());
        Origin { chat: self.chat.clone(), session, author: author.into() }
    }

    fn report<T>(&self, outcome: anyhow::Result<T>) -> Option<T> {
        outcome.inspect_err(|error| self.emitter.notice(Level::Error, format!("{error:#}"))).ok()
    }
}
