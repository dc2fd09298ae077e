//! `--print`: one turn with no terminal. The answer goes to stdout and all else to stderr.

use std::io::{self, IsTerminal, Read};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Serialize;

use super::console;
use crate::capability::files::mentions;
use crate::platform::blocking;
use crate::platform::signals::StopSignals;
use crate::protocol::text::{fenced, one_line};
use crate::protocol::{
    Command, EventKind, LeftOut, Outcome, ToolStatus, UndoEvent, Usage, calls_of, text_of,
};
use crate::runtime::{self, Session, Settings};

const MAX_STDIN_BYTES: usize = 16 << 20;
const STDIN_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    /// The answer
    #[default]
    Text,
    /// One object when the run ends
    Json,
    /// One event a line
    StreamJson,
}

#[derive(Serialize)]
struct Report {
    /// `None` if nothing was saved.
    session: Option<String>,
    text: String,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    steps: u32,
    usage: Usage,
}

/// The prompt, followed by whatever is piped in.
pub async fn with_stdin(prompt: String) -> anyhow::Result<String> {
    if io::stdin().is_terminal() {
        return Ok(prompt);
    }
    let mut reading = pin!(blocking(|| {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_STDIN_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    }));
    let bytes = match tokio::time::timeout(STDIN_PATIENCE, &mut reading).await {
        Ok(read) => read,
        Err(_) => {
            console::err("troop: waiting for stdin to end. Add </dev/null to skip it");
            reading.await
        }
    };
    let bytes = bytes.context("cannot read stdin. Add </dev/null to skip it")?;
    ensure!(
        bytes.len() <= MAX_STDIN_BYTES,
        "stdin has more than 16 MiB. Save it in a file and name the file in the prompt"
    );
    let piped = encoding_rs::UTF_8.decode(&bytes).0;
    let parts = [&prompt, piped.trim_end()].into_iter().filter(|part| !part.trim().is_empty());
    let joined = parts.collect::<Vec<_>>().join("\n\n");
    // After a prompt, what is piped in is data, and must not attach files.
    if !prompt.trim().is_empty() && mentions(&joined).count() > mentions(&prompt).count() {
        return Ok(format!("{prompt}\n{}", fenced("text", &piped)));
    }
    Ok(joined)
}

pub async fn run(settings: Settings, prompt: String, output: Output) -> anyhow::Result<ExitCode> {
    let mut signals = StopSignals::listen()?;
    let must_match = settings.options.output_schema.is_some();
    let Session { commands, mut events } = runtime::start(settings);
    commands.send(Command::prompt(prompt));
    let mut report = Report {
        session: None,
        text: String::new(),
        outcome: Outcome::Interrupted,
        reason: None,
        steps: 0,
        usage: Usage::default(),
    };
    let (mut in_turn, mut is_over) = (false, false);
    let mut written = Ok(());
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            _ = signals.next() => {
                commands.send(Command::Quit);
                continue;
            }
        };
        let Some(event) = event else { break };
        if output == Output::StreamJson {
            written = written.and_then(|()| console::json(&event));
        } else if in_turn {
            narrate(&event.kind);
        }
        warn(&event.kind);
        match event.kind {
            // Mail may start another turn before the session ends.
            _ if is_over && !matches!(event.kind, EventKind::SessionEnd { .. }) => {}
            EventKind::TurnStart => in_turn = true,
            // A turn that a crash left open ends before ours starts.
            EventKind::TurnEnd { .. } if !in_turn => {}
            kind => {
                is_over |= matches!(kind, EventKind::TurnEnd { .. });
                if is_over || written.is_err() {
                    commands.send(Command::Quit);
                }
                report.add(kind);
            }
        }
    }
    // A reader that has gone is no fault in itself, but the status must say that the run was cut.
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )?;
    if must_match && !matches!(report.outcome, Outcome::Done | Outcome::Refused) {
        report.text.clear();
    }
    match output {
        Output::Text if !report.text.is_empty() => console::out(&report.text)?,
        Output::Json => console::json(&report)?,
        _ => {}
    }
    if report.outcome != Outcome::Done {
        console::err(format_args!("troop: {}", report.reason.as_deref().unwrap_or("interrupted")));
    }
    Ok(report.outcome.exit_status().into())
}

impl Report {
    fn add(&mut self, event: EventKind) {
        match event {
            EventKind::SessionStart { session, .. } => self.session = Some(session),
            EventKind::Reply(reply) if calls_of(&reply.blocks).next().is_none() => {
                self.text = text_of(&reply.blocks).trim().to_owned();
            }
            EventKind::Molt(molt) => self.usage += molt.usage,
            EventKind::StepStart { .. } => self.text.clear(),
            EventKind::StepEnd { usage, .. } => {
                self.steps += 1;
                self.usage += usage;
            }
            EventKind::TurnEnd { outcome, reason } => {
                (self.outcome, self.reason) = (outcome, reason)
            }
            EventKind::SessionEnd { saved, error } => {
                self.session.take_if(|_| !saved);
                if error.is_some() {
                    (self.outcome, self.reason) = (Outcome::Failed, error);
                }
            }
            _ => {}
        }
    }
}

/// Tells stderr what the user must know, whatever the output.
pub fn warn(event: &EventKind) {
    match event {
        EventKind::Notice { text, .. } => console::err(format_args!("troop: {text}")),
        EventKind::Undo(UndoEvent::Checkpoint { left_out, .. }) => {
            for LeftOut { path, reason, .. } in left_out.iter().filter(|it| it.changed) {
                console::err(format_args!("troop: undo cannot bring back {path}: {reason}"));
            }
        }
        _ => {}
    }
}

/// Tells stderr what the agent is doing.
pub fn narrate(event: &EventKind) {
    match event {
        EventKind::Reply(reply) if calls_of(&reply.blocks).next().is_some() => {
            let text = text_of(&reply.blocks);
            if !text.trim().is_empty() {
                console::err(text.trim());
            }
        }
        EventKind::ToolCall { name, title, .. } => console::err(format_args!("> {name} {title}")),
        EventKind::ToolResult { result, .. } if result.status != ToolStatus::Ok => {
            console::err(format_args!("  {}: {}", result.name, one_line(&result.text, 160)));
        }
        EventKind::Notification(news) if !news.from.is_empty() => {
            console::err(format_args!(
                "< {} from {}: {}",
                news.source,
                one_line(&news.from, 80),
                one_line(&news.subject, 120)
            ));
        }
        EventKind::Molt(molt) => {
            console::err(format_args!("troop: molted at {} tokens", molt.tokens_before))
        }
        EventKind::Retry { wait_ms, reason, .. } => {
            console::err(format_args!("troop: {reason}. Trying again in {wait_ms} ms"));
        }
        _ => {}
    }
}
