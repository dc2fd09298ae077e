//! A session for programs that want answers and no events.

use anyhow::{anyhow, bail};

use super::Session;
use crate::protocol::{Answer, Command, EventKind, Outcome, text_of};

impl Session {
    /// Sends a prompt and gives the turn's last reply. A turn that is not done is an error that
    /// says why. It uses up the events, so what needs approval is refused, and `replay` must be off.
    pub async fn ask(&mut self, prompt: impl Into<String>) -> anyhow::Result<String> {
        self.commands.send(Command::prompt(prompt));
        // Until the prompt is taken up, a turn that ends is one that mail began.
        let (mut is_taken_up, mut answer) = (false, String::new());
        while let Some(event) = self.events.next().await {
            match event.kind {
                EventKind::User { .. } | EventKind::Returned { .. } => is_taken_up = true,
                EventKind::Reply(reply) => answer = text_of(&reply.blocks).trim().into(),
                EventKind::Approval { id, .. } => {
                    let answer = Answer::No { reason: String::new() };
                    self.commands.send(Command::Answer { id, answer });
                }
                EventKind::TurnEnd { outcome: Outcome::Done, .. } if is_taken_up => {
                    return Ok(answer);
                }
                EventKind::TurnEnd { reason, .. } if is_taken_up => {
                    bail!(reason.unwrap_or_else(|| "the turn was interrupted".into()))
                }
                EventKind::SessionEnd { error: Some(why), .. } => bail!(why),
                _ => {}
            }
        }
        Err(anyhow!("the session has ended"))
    }

    /// Ends the session, and returns once it is saved.
    pub async fn close(mut self) -> anyhow::Result<()> {
        self.commands.send(Command::Quit);
        while let Some(event) = self.events.next().await {
            if let EventKind::SessionEnd { error: Some(why), .. } = event.kind {
                bail!(why);
            }
        }
        Ok(())
    }
}
