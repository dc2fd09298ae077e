//! What a chat is to be told, as a fold over its session's events. It does no I/O, and reads the
//! stored events after a crash as it would have read them live.

use std::mem::take;

use crate::protocol::{
    Agenda, Event, EventKind, GoalEvent, GoalOutcome, Outcome, ScheduleEvent, Stop, calls_of,
    is_quiet, text_of,
};

const CUT_OFF: &str = "The goal was cut off when troop stopped. `/goal resume` goes on with it.";

/// What the session was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    Prompt,
    Goal,
    Cron,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Report {
    /// To the message that the session was given.
    Answer(String),
    /// Of a reminder, of mail or of a goal. It may be blank.
    News(String),
}

#[derive(Default)]
pub struct Progress {
    agenda: Agenda,
    /// Later events have not been heard.
    seen: u64,
    /// The stored events are through.
    is_live: bool,
    is_in_turn: bool,
    /// The session has not shown yet that it has this.
    errand: Option<Errand>,
    has_message: bool,
    has_news: bool,
    /// What the news was, for when the model fails to say. A heartbeat just comes again.
    subjects: Vec<String>,
    /// A turn that something joins has more than one answer.
    answers: Vec<String>,
    last_answer: Option<String>,
}

impl Progress {
    pub fn after(told: u64, errand: Option<Errand>) -> Self {
        Self { seen: told, errand, ..Self::default() }
    }

    pub fn seen(&self) -> u64 {
        self.seen
    }

    pub fn is_live(&self) -> bool {
        self.is_live
    }

    pub fn is_in_goal(&self) -> bool {
        self.agenda.goal.as_ref().is_some_and(|goal| goal.running)
    }

    pub fn is_busy(&self) -> bool {
        self.is_in_turn || self.is_unfinished() || self.is_in_goal()
    }

    /// A turn that the chat must hear of has begun, and has not ended.
    pub fn is_unfinished(&self) -> bool {
        self.has_message || self.has_news
    }

    pub fn goal_report(&self) -> Option<String> {
        self.agenda.report_text()
    }

    pub fn expect(&mut self, errand: Errand) {
        self.errand = Some(errand);
    }

    /// Says whether an errand never reached the session.
    pub fn withdraw(&mut self) -> bool {
        self.errand.take().is_some()
    }

    pub fn hear(&mut self, event: &Event) -> Option<Report> {
        self.agenda.apply(event);
        if let EventKind::SessionStart { .. } = event.kind {
            // A crash frees the numbers of the events that it kept off the disk.
            (self.seen, self.is_live, self.is_in_turn) = (event.seq, true, false);
            let is_answered = self.last_answer.is_some();
            return is_answered.then(|| self.conclude(None)).flatten();
        }
        // Also what a rewind sends again.
        if event.seq <= self.seen {
            return None;
        }
        self.seen = event.seq;
        if let Some(answer) = self.errand.and_then(|errand| self.receipt(errand, &event.kind)) {
            self.errand = None;
            return Some(Report::Answer(answer));
        }
        match &event.kind {
            EventKind::Goal(GoalEvent::GoalPaused) => return Some(Report::News(CUT_OFF.into())),
            EventKind::Goal(GoalEvent::GoalEnd(end)) => {
                return match end.outcome == GoalOutcome::Stopped && !self.is_live {
                    true => Some(Report::News(CUT_OFF.into())),
                    false => self.goal_report().map(Report::News),
                };
            }
            // A goal's turns answer nobody, and a reminder must not get lost in one.
            EventKind::Notification(news) if self.is_in_goal() && news.source == "cron" => {
                return Some(Report::News(format!("Due now: {}", news.subject)));
            }
            _ if self.is_in_goal() => {}
            kind => return self.follow_turn(kind),
        }
        None
    }

    /// The answer to an errand that takes no turn of its own.
    fn receipt(&self, errand: Errand, event: &EventKind) -> Option<String> {
        Some(match (errand, event) {
            (Errand::Prompt, EventKind::Returned { .. }) => "Stopped.".into(),
            (Errand::Prompt, EventKind::User { .. }) if self.is_in_goal() => {
                "The goal has your message.".into()
            }
            (Errand::Goal, EventKind::Goal(step)) => match step {
                GoalEvent::GoalStart { .. } | GoalEvent::GoalResume { .. } => {
                    "The goal is running. I will write when it ends or needs you.".into()
                }
                GoalEvent::GoalRefused { reason } => format!("The goal did not start: {reason}."),
                _ => return None,
            },
            (Errand::Cron, EventKind::Schedule(ScheduleEvent::Jobs { jobs })) => {
                let lines: Vec<_> = jobs.iter().map(|job| format!("- {job}")).collect();
                if lines.is_empty() { "There are no jobs.".into() } else { lines.join("\n") }
            }
            (Errand::Cron, EventKind::Notice { text, .. }) => text.clone(),
            _ => return None,
        })
    }

    fn follow_turn(&mut self, event: &EventKind) -> Option<Report> {
        match event {
            EventKind::TurnStart => self.is_in_turn = true,
            EventKind::User { .. } if self.errand == Some(Errand::Prompt) => {
                self.keep_answer();
                (self.errand, self.has_message) = (None, true);
            }
            EventKind::Notification(news) if news.source != "worker" => {
                self.keep_answer();
                self.has_news = true;
                self.subjects.extend((news.source != "heartbeat").then(|| news.subject.clone()));
            }
            EventKind::StepStart { .. } => self.last_answer = None,
            EventKind::Reply(reply)
                if reply.stop != Stop::Interrupted && calls_of(&reply.blocks).next().is_none() =>
            {
                self.last_answer = Some(text_of(&reply.blocks).trim().to_owned());
            }
            EventKind::TurnEnd { outcome, reason } if take(&mut self.is_in_turn) => {
                return match (outcome, reason) {
                    (Outcome::Done | Outcome::Refused, _) => self.conclude(None),
                    // The chat would have heard of its own stop, so this was troop's.
                    (Outcome::Interrupted, _) if !self.is_live && self.is_unfinished() => None,
                    (_, Some(reason)) => self.conclude(Some(format!("I stopped: {reason}."))),
                    (_, None) => self.conclude(Some("Stopped.".into())),
                };
            }
            _ => {}
        }
        None
    }

    /// Something joins the turn. What was said to a guest before that is not for the chat.
    fn keep_answer(&mut self) {
        let answer = self.last_answer.take().filter(|_| self.is_unfinished());
        self.answers.extend(answer);
    }

    /// Ends the turn. One that a guest began concerns the chat in nothing.
    fn conclude(&mut self, ending: Option<String>) -> Option<Report> {
        self.keep_answer();
        let (has_message, has_news) = (take(&mut self.has_message), take(&mut self.has_news));
        let mut texts = take(&mut self.answers);
        let count = texts.len();
        texts.retain(|text| !(text.is_empty() || has_news && is_quiet(text)));
        let subjects = take(&mut self.subjects);
        let ending = ending.filter(|_| has_message || !subjects.is_empty());
        // A reminder arrives even if the model has no words for it.
        if ending.is_some() || texts.is_empty() || texts.len() < count {
            texts.extend(subjects);
        }
        texts.extend(ending);
        let text = texts.join("\n\n");
        match (has_message, has_news) {
            (true, _) if text.is_empty() => Some(Report::Answer("Done.".into())),
            (true, _) => Some(Report::Answer(text)),
            (false, _) => has_news.then_some(Report::News(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Block, Notification, Reply};

    fn turn(input: EventKind, answer: &str, outcome: Outcome) -> Vec<EventKind> {
        let reply = Reply { blocks: vec![Block::text(answer)], ..Reply::default() };
        let (step, end) =
            (EventKind::StepStart { step: 1 }, EventKind::TurnEnd { outcome, reason: None });
        vec![EventKind::TurnStart, input, step, EventKind::Reply(reply), end]
    }

    fn user() -> EventKind {
        EventKind::User { text: "hello".into(), images: Vec::new() }
    }

    fn start() -> EventKind {
        EventKind::SessionStart { session: "s".into(), workspace: "/w".into(), resumed: true }
    }

    fn reports(progress: &mut Progress, kinds: Vec<EventKind>) -> Vec<Report> {
        let events =
            (1..).zip(kinds).map(|(seq, kind)| Event { kind, seq, agent: "lead".into(), at: 0 });
        events.filter_map(|event| progress.hear(&event)).collect()
    }

    #[test]
    fn after_a_crash_at_any_event_a_message_is_given_again_taken_up_or_answered() {
        let whole = turn(user(), "Hi.", Outcome::Done);
        for saved in 0..=whole.len() {
            let mut progress = Progress::after(0, Some(Errand::Prompt));
            let told = reports(&mut progress, [&whole[..saved], &[start()]].concat());
            let answers = (saved >= 4).then(|| Report::Answer("Hi.".into()));
            assert_eq!(told, Vec::from_iter(answers), "{saved}");
            assert_eq!(progress.is_unfinished(), (2..4).contains(&saved), "{saved}");
            assert_eq!(progress.withdraw(), saved < 2, "{saved}");
        }
    }

    #[test]
    fn the_chat_hears_of_news_once_and_of_a_guests_turn_never() {
        let news = || {
            EventKind::Notification(Notification {
                source: "cron".into(),
                ..Notification::default()
            })
        };
        let turns = [(news(), "Old."), (user(), "Private."), (news(), "Tea.")];
        let kinds = turns.into_iter().flat_map(|(input, text)| turn(input, text, Outcome::Done));
        let told = reports(&mut Progress::after(5, None), kinds.chain([start()]).collect());
        assert_eq!(told, [Report::News("Tea.".into())]);
    }
}
