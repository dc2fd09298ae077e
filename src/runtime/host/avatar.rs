//! What a host does for an avatar: its mission, its budget, its retries and its reports.

use std::time::Duration;

use tokio::time::Instant;

use super::Host;
use crate::protocol::text::one_line;
use crate::protocol::{AgentState, Command, Notification, Outcome};
use crate::runtime::agents::Birth;

impl Host {
    pub(super) fn begin_as_avatar(&mut self, birth: &Birth, resumed: bool) {
        let life = self.desk.equipment.life.clone();
        self.renew_budget();
        if !resumed {
            let (source, from, text) =
                ("mission".into(), birth.parent.clone(), birth.mission.clone());
            let subject = one_line(&text, 60);
            self.desk.inbox.notify(Notification { source, from, subject, text, id: String::new() });
        } else if self.agent.journal.awaits_reply() {
            life.owe_parent(&birth.mission);
            self.desk.later.push_back(Command::prompt(""));
        }
        life.set_busy(!resumed);
    }

    /// A word from the user starts the count of hops and an avatar's budget anew.
    pub(super) fn heard_from_user(&mut self) {
        self.desk.equipment.post.heard_from_human();
        self.renew_budget();
    }

    fn is_avatar(&self) -> bool {
        self.desk.settings.birth.is_some() && self.desk.settings.worker.is_none()
    }

    fn renew_budget(&mut self) {
        if self.is_avatar() {
            let (meter, budget) =
                (&self.agent.body.meter, self.desk.settings.config.agents.avatar_tokens);
            meter.set_limit(Some(meter.tokens().saturating_add(budget)));
            self.failures = 0;
        }
    }

    pub(super) async fn conclude_for_avatar(&mut self, outcome: Outcome) {
        let settings = &self.desk.settings;
        // A lead that runs by itself has nobody to try again for it either.
        if !settings.is_resident || settings.worker.is_some() || outcome == Outcome::Interrupted {
            return;
        }
        self.desk.equipment.sandbox.rest();
        let (life, journal) = (&self.desk.equipment.life, &self.agent.journal);
        let reason = journal.last_ending().unwrap_or_default();
        let wait = self.desk.settings.config.agents.retry_seconds.get(self.failures);
        let failures = std::mem::take(&mut self.failures);
        match (outcome, wait) {
            (Outcome::Done, _) => {
                life.report(journal.last_answer().unwrap_or_default(), false).await
            }
            (Outcome::Refused, _) => {
                life.report(
                    format!("{}\n\n({reason})", journal.last_answer().unwrap_or_default()),
                    false,
                )
                .await;
            }
            (Outcome::Failed, Some(seconds))
                if journal.awaits_reply() || self.desk.inbox.has_held() =>
            {
                life.rest(AgentState::Stuck, &reason);
                self.desk.retry_at = Some(Instant::now() + Duration::from_secs((*seconds).into()));
                self.failures = failures + 1;
            }
            (Outcome::BudgetSpent, _) => {
                let reason =
                    format!("{reason}. A message from the user in `troop agent attach` renews it");
                life.rest(AgentState::Asleep, &reason);
                // Each letter wakes it to the same end, which the parent needs to hear only once.
                if failures != usize::MAX {
                    life.report(format!("I stopped: {reason}."), true).await;
                }
                self.failures = usize::MAX;
            }
            _ => {
                life.rest(AgentState::Asleep, &reason);
                life.report(format!("I stopped, and sleep until mail wakes me: {reason}."), true)
                    .await;
            }
        }
    }
}
