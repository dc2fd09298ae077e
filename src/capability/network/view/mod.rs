//! The live picture of a network that feeds the panes: its agents and its mail.
//!
//! File events drive it, and only what they name is read again. With nothing happening, and no
//! agent of another runtime alive, it sets no timer.

mod picture;

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::Network;
use super::mail::MailConfig;
use crate::agent::Emitter;
use crate::platform::blocking;
use crate::protocol::MailCommand;
use picture::{Job, Picture};

/// Lets the events of a burst gather, so that a busy network costs a few updates a second.
const BREATH: Duration = Duration::from_millis(20);

/// Stops when it is dropped.
pub struct View {
    jobs: mpsc::UnboundedSender<Job>,
    _task: AbortOnDropHandle<()>,
}

impl View {
    /// Returns at once. The agents come first, then the newest letters, then all of the mail.
    pub fn start(network: &Network, config: &MailConfig, emitter: &Emitter) -> Self {
        let (jobs, waiting) = mpsc::unbounded_channel();
        let picture = Picture::new(network, config, emitter);
        Self { jobs, _task: AbortOnDropHandle::new(tokio::spawn(keep_current(picture, waiting))) }
    }

    /// Sends everything again, for a frontend that has just attached.
    pub fn refresh(&self) {
        let _ = self.jobs.send(Job::Resend);
    }

    pub fn serve(&self, command: MailCommand) {
        let _ = self.jobs.send(Job::Command(command));
    }
}

async fn keep_current(mut picture: Picture, mut waiting: mpsc::UnboundedReceiver<Job>) {
    let mut job = Job::Open;
    loop {
        let is_event = matches!(job, Job::Changed(_));
        picture = blocking(move || {
            picture.work(job);
            picture
        })
        .await;
        if is_event {
            sleep(BREATH).await;
        }
        let alarm = picture.alarm();
        job = tokio::select! {
            Some(job) = waiting.recv() => job,
            paths = picture.changed() => Job::Changed(paths),
            () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => Job::Alarm,
        };
    }
}
