//! What a chat message asks for.

use crate::protocol::{Answer, GoalCommand, ScheduleCommand};

pub const HELP: &str = "Write to me, or use a command:\n\
    - `/goal TEXT --check COMMAND` works until the check passes; `/goal resume` goes on\n\
    - `/stop` stops the work and drops the messages that wait\n\
    - `/new` starts a new conversation\n\
    - `/cron` lists the reminders and jobs\n\
    - `/status` shows what I am doing";

#[derive(Debug, Clone, PartialEq)]
pub enum Order {
    Prompt,
    Goal(GoalCommand),
    Cron(ScheduleCommand),
    New,
    Stop,
    Status,
    /// The code names a question, so that a yes cannot land on one that came after it was typed.
    Answer {
        code: String,
        answer: Answer,
    },
    /// Needs no more than this reply.
    Say(String),
}

impl Order {
    /// A word that is no command, such as a path or a skill's name, is for the agent.
    pub fn of(text: &str) -> Self {
        let Some(line) = text.trim().strip_prefix('/') else { return Self::Prompt };
        let (name, rest) = first_word(line);
        let (code, reason) = first_word(rest);
        let answer = |answer| Self::Answer { code: code.to_lowercase(), answer };
        match name.to_lowercase().as_str() {
            "stop" => Self::Stop,
            "new" => Self::New,
            "status" => Self::Status,
            "help" | "start" => Self::Say(HELP.into()),
            "pair" => Self::Say("You are paired already.".into()),
            "yes" => answer(Answer::Once),
            "always" => answer(Answer::Always),
            "no" => answer(Answer::No { reason: reason.into() }),
            "cron" => rest.parse().map_or_else(Self::Say, Self::Cron),
            "goal" if rest.is_empty() => Self::Status,
            "goal" => match as_typed(rest).parse() {
                Ok(GoalCommand::StopGoal) => Self::Stop,
                Ok(command) => Self::Goal(command),
                Err(usage) => Self::Say(usage),
            },
            _ => Self::Prompt,
        }
    }

    /// It waits until the messages before it are answered.
    pub fn takes_its_turn(&self) -> bool {
        matches!(self, Self::Prompt | Self::Goal(_) | Self::Cron(_) | Self::New)
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

/// A phone's keyboard joins two hyphens into a dash, and curls quotes.
fn as_typed(text: &str) -> String {
    let text = text.replace("\u{2014}check", "--check").replace("\u{2014}max-", "--max-");
    text.replace(['\u{201c}', '\u{201d}'], "\"").replace(['\u{2018}', '\u{2019}'], "'")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::{damaged, seeded};

    #[test]
    fn commands_are_read_as_a_phone_types_them() {
        let plain = Order::of("/goal fix it --check \"make test\"");
        assert!(
            matches!(&plain, Order::Goal(GoalCommand::StartGoal { checks, .. }) if checks == &["make test"])
        );
        assert_eq!(Order::of(" /Goal\nfix it \u{2014}check \u{201c}make test\u{201d}\r\n"), plain);
        let no = Answer::No { reason: "not that file".into() };
        assert_eq!(
            Order::of("/NO K3f  not that file"),
            Order::Answer { code: "k3f".into(), answer: no }
        );
        assert_eq!(Order::of("/goal stop"), Order::Stop);
        assert_eq!(Order::of("/etc/hosts is broken"), Order::Prompt);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn space_around_a_message_means_nothing_and_only_a_slash_starts_a_command(
            text in damaged("/(goal|cron|yes|no|stop)( |\n|--check|\u{2014}max-rounds|resume|in|at|every|5m|9am|[0-9\"'\\\\\u{201c}*İ]){0,12}"),
        ) {
            let text = String::from_utf8_lossy(&text);
            prop_assert_eq!(Order::of(&format!(" {text}\r\n")), Order::of(&text));
            prop_assert_eq!(Order::of(&format!("a {text}")), Order::Prompt);
        }
    }
}
