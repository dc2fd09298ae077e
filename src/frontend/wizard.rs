//! First-run setup and downloads, as questions and progress on a plain terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use async_trait::async_trait;
use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use crate::platform::signals::StopSignals;
use crate::platform::{blocking, lock};
use crate::protocol::text::one_line;
use crate::runtime::setup::{self, Guide, Progress};
use crate::runtime::{ApprovalMode, Settings};

const BAR: &str =
    "{msg} [{wide_bar}] {decimal_bytes}/{decimal_total_bytes} {decimal_bytes_per_sec} {eta} left";
const SPINNER: &str = "{msg} {spinner} {elapsed}";
const TICK: Duration = Duration::from_millis(200);

/// The user pressed Ctrl+C. A thread may still be reading stdin, so the program should end.
#[derive(Debug, thiserror::Error)]
#[error("interrupted. Running this again resumes")]
pub struct Interrupted;

/// Ends with a running server and a model that can use tools, and gives that model's name.
/// With `yes`, every default is taken unasked.
pub async fn run(settings: &Settings, yes: bool) -> anyhow::Result<String> {
    let terminal = Terminal { yes, meter: Arc::default() };
    terminal.attend(setup::run(settings, &terminal)).await
}

/// Downloads a model, and gives the name that it has on the server.
pub async fn pull(settings: &Settings, name: &str) -> anyhow::Result<String> {
    let terminal =
        Terminal { yes: settings.options.approvals == ApprovalMode::Accept, meter: Arc::default() };
    terminal.attend(setup::models::pull(settings, name, &terminal)).await
}

struct Terminal {
    yes: bool,
    meter: Arc<Mutex<Meter>>,
}

impl Terminal {
    async fn attend<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let mut signals = StopSignals::listen()?;
        let outcome = tokio::select! {
            // Ctrl+C reaches an installer too, and its failure must not lead on to the next.
            biased;
            _ = signals.next() => Err(Interrupted.into()),
            outcome = work => outcome,
        };
        lock(&self.meter).clear();
        outcome
    }

    /// The typed line, which is empty for the default, or `None` at the end of input.
    async fn ask(&self, question: &str, choices: &str) -> anyhow::Result<Option<String>> {
        if self.yes {
            self.tell(&format!("{question} yes"));
            return Ok(Some(String::new()));
        }
        ensure!(
            io::stdin().is_terminal(),
            "there is no terminal to answer \"{question}\" on. Run `troop setup --yes` to accept \
             the defaults"
        );
        lock(&self.meter).clear();
        write!(io::stderr(), "{} [{choices}] ", one_line(question, 300))?;
        let line = blocking(|| io::stdin().lines().next().transpose()).await?;
        if line.is_none() {
            console::err("");
        }
        Ok(line.map(|line| line.trim().into()))
    }
}

fn yes_or_no(answer: &str) -> Option<bool> {
    match answer.to_lowercase().as_str() {
        "" | "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

#[async_trait]
impl Guide for Terminal {
    fn tell(&self, text: &str) {
        lock(&self.meter).clear();
        console::err(text);
    }

    fn progress(&self) -> Progress {
        let meter = self.meter.clone();
        Arc::new(move |label, done, total| lock(&meter).show(label, done, total))
    }

    async fn confirm(&self, question: &str) -> anyhow::Result<bool> {
        while let Some(answer) = self.ask(question, "Y/n").await? {
            if let Some(agreed) = yes_or_no(&answer) {
                return Ok(agreed);
            }
        }
        Ok(false)
    }

    async fn choose_model(&self, suggestion: &str) -> anyhow::Result<Option<String>> {
        let answer = self.ask(&format!("Download {suggestion}?"), "Y/n/another name").await?;
        Ok(answer.and_then(|answer| match yes_or_no(&answer) {
            Some(agreed) => agreed.then(|| suggestion.into()),
            None => Some(answer),
        }))
    }
}

/// One bar at a time on a terminal. In a log, a line for each step and each tenth of it.
#[derive(Default)]
struct Meter {
    step: Option<(String, u64)>,
    bar: Option<ProgressBar>,
    tenths_logged: u64,
}

impl Meter {
    fn show(&mut self, label: &str, done: u64, total: u64) {
        let is_new =
            self.step.as_ref().is_none_or(|step| (step.0.as_str(), step.1) != (label, total));
        if is_new {
            self.clear();
            self.step = Some((label.into(), total));
            self.bar = io::stderr().is_terminal().then(|| bar(label, done, total));
        }
        if let Some(bar) = &self.bar {
            return bar.set_position(done);
        }
        let tenths = done.min(total).saturating_mul(10).checked_div(total).unwrap_or(0);
        if total == 0 && is_new {
            console::err(one_line(label, 100));
        } else if is_new || tenths > self.tenths_logged {
            console::err(format_args!(
                "{}: {}% of {}",
                one_line(label, 100),
                tenths * 10,
                setup::size(total)
            ));
        }
        self.tenths_logged = tenths;
    }

    fn clear(&mut self) {
        if let Some(bar) = std::mem::take(self).bar {
            bar.finish_and_clear();
        }
    }
}

fn bar(label: &str, done: u64, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(if total > 0 { BAR } else { SPINNER });
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(total).with_style(style.progress_chars("=> ").tick_chars("|/-\\ "));
    let bar = bar.with_message(one_line(label, 34)).with_position(done);
    // Bytes from an earlier run are no sign of the speed.
    bar.tick();
    bar.reset_eta();
    bar.enable_steady_tick(TICK);
    bar
}
