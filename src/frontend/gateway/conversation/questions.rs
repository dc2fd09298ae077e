//! The approvals that wait for a chat's answer: its agent's own, and those of avatars.

use crate::platform::random_id;
use crate::protocol::text::{clip_middle, fenced, printable};
use crate::protocol::{Answer, Command, Event, EventKind, NetworkCommand, NetworkEvent, Question};

const CODE_CHARS: usize = 3;
const DIFF_BYTES: usize = 2_000;

#[derive(Default)]
pub struct Questions(Vec<Open>);

struct Open {
    code: String,
    /// Set if the question is in another session.
    avatar: Option<String>,
    id: u64,
    text: String,
    is_answered: bool,
}

impl Questions {
    /// Gives the questions that are new, as the chat is to read them.
    pub fn hear(&mut self, event: &Event) -> Vec<String> {
        match &event.kind {
            EventKind::Approval { id, question, .. } => {
                return vec![self.add(&event.agent, None, *id, question)];
            }
            EventKind::Answered { id, .. } => {
                self.0.retain(|open| open.avatar.is_some() || open.id != *id);
            }
            EventKind::Network(NetworkEvent::Agents { agents }) => {
                let avatars = agents.iter().filter(|agent| agent.parent.is_some());
                let asking = avatars.filter_map(|it| Some((&it.name, it.status.asking.as_ref()?)));
                let is =
                    |open: &Open, name, id| open.avatar.as_ref() == Some(name) && open.id == id;
                self.0.retain(|open| {
                    open.avatar.is_none() || asking.clone().any(|(name, it)| is(open, name, it.id))
                });
                let mut texts = Vec::new();
                for (name, asked) in asking {
                    if !self.0.iter().any(|open| is(open, name, asked.id)) {
                        texts.push(self.add(name, Some(name.clone()), asked.id, &asked.question));
                    }
                }
                return texts;
            }
            _ => {}
        }
        Vec::new()
    }

    fn add(&mut self, agent: &str, avatar: Option<String>, id: u64, question: &Question) -> String {
        let code = random_id(CODE_CHARS);
        let mut lines = vec![format!("{agent} asks for approval:"), block(&question.action)];
        lines.extend(question.diffs.iter().map(|it| block(&clip_middle(&it.hunks, DIFF_BYTES))));
        lines.push(format!("Why: {}", question.reason));
        lines.push(format!("- `/yes {code}` allows it once"));
        if !question.grants.is_empty() {
            let grants: Vec<_> = question.grants.iter().map(|it| format!("`{it}`")).collect();
            lines.push(format!("- `/always {code}` grants {} for good", grants.join(", ")));
        }
        lines.push(format!("- `/no {code}` refuses; a reason may follow"));
        let text = lines.join("\n");
        self.0.push(Open { code, avatar, id, text: text.clone(), is_answered: false });
        text
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|open| !open.is_answered).map(|open| open.text.as_str())
    }

    /// The question that holds up the chat's own agent.
    pub fn blocking(&self) -> Option<&str> {
        let own = self.0.iter().find(|open| open.avatar.is_none() && !open.is_answered);
        own.map(|open| open.text.as_str())
    }

    /// The command that carries an answer, or else what to tell the chat.
    pub fn answer(&mut self, code: &str, answer: Answer) -> Result<Command, String> {
        let needs_no_code = code.is_empty() && matches!(answer, Answer::No { .. });
        let is_meant = |open: &&mut Open| !open.is_answered && (needs_no_code || open.code == code);
        let Some(open) = self.0.iter_mut().find(is_meant) else {
            return Err(match self.texts().next() {
                Some(text) => format!("Answer with the question's code.\n\n{text}"),
                None => "Nothing waits for approval.".into(),
            });
        };
        open.is_answered = true;
        Ok(match open.avatar.clone() {
            Some(agent) => {
                Command::Network(NetworkCommand::AnswerFor { agent, id: open.id, answer })
            }
            None => Command::Answer { id: open.id, answer },
        })
    }
}

fn block(text: &str) -> String {
    fenced("", &printable(text)).trim().into()
}
