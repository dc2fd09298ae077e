//! The fold of a session's events into the updates that an editor draws. No I/O.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    self as acp, ContentChunk, PlanEntryStatus, SessionUpdate, ToolCallStatus, ToolCallUpdateFields,
};

use super::calls;
use crate::platform::random_id;
use crate::protocol::text::{fenced, one_line};
use crate::protocol::{
    Agenda, Answer, Block, Event, EventKind, GoalEvent, Item, ItemStatus, Level, MailEvent,
    Outcome, Question, Reply, SkillEvent, SkillSummary, text_of,
};

/// An update replaces a call's output, so only its end is sent while it runs.
const LIVE_OUTPUT_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Updates {
    pub is_in_turn: bool,
    workspace: PathBuf,
    shows_notices: bool,
    /// The past has been told. From here on the editor shows the user's words by itself.
    is_live: bool,
    ready: Vec<SessionUpdate>,
    agenda: Agenda,
    window: Option<u32>,
    /// What has streamed in this step.
    streamed: String,
    has_thought: bool,
    /// The last thing on show is text of the agent's, so other text needs a new paragraph.
    ends_in_text: bool,
    /// The calls that run, with the end of their output.
    running: HashMap<String, String>,
    /// The call that waits for an approval.
    held: Option<String>,
}

impl Updates {
    pub fn new(workspace: &Path, shows_notices: bool) -> Self {
        Self { workspace: workspace.into(), shows_notices, ..Self::default() }
    }

    pub fn take(&mut self) -> Vec<SessionUpdate> {
        std::mem::take(&mut self.ready)
    }

    pub fn go_live(&mut self) {
        self.is_live = true;
    }

    pub fn push(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(_) => self.ends_in_text = true,
            SessionUpdate::UserMessageChunk(_)
            | SessionUpdate::AgentThoughtChunk(_)
            | SessionUpdate::ToolCall(_) => self.ends_in_text = false,
            _ => {}
        }
        self.ready.push(update);
    }

    pub fn fold(&mut self, event: &Event) {
        self.agenda.apply(event);
        match &event.kind {
            EventKind::Model(model) => self.window = model.window,
            EventKind::TurnStart => self.is_in_turn = true,
            EventKind::User { .. } if self.is_live => self.ends_in_text = false,
            EventKind::User { text, images } => {
                let images =
                    images.iter().map(|it| acp::ImageContent::new(&it.base64, &it.media_type));
                for block in [text.into()].into_iter().chain(images.map(acp::ContentBlock::Image)) {
                    self.push(SessionUpdate::UserMessageChunk(ContentChunk::new(block)));
                }
            }
            EventKind::Notification(news) if !news.from.is_empty() => {
                self.remark(&format!("{} from {}: {}", news.source, news.from, news.subject));
            }
            EventKind::Mail(MailEvent::MailToHuman { letter }) => {
                self.remark(&format!("Mail to you: {}\n\n{}", letter.subject, letter.body));
            }
            EventKind::StepStart { .. } => (self.streamed, self.has_thought) = Default::default(),
            EventKind::Think { text } => self.think(text),
            EventKind::Text { text } => self.stream(text),
            EventKind::Retry { reason, .. } => {
                self.streamed.clear();
                self.notice(Level::Warning, &format!("{reason}. Trying again"));
            }
            EventKind::Reply(reply) => self.conclude(reply),
            EventKind::ToolCall { id, name, title, arguments } => {
                self.running.insert(id.clone(), String::new());
                self.push(SessionUpdate::ToolCall(calls::started(
                    id,
                    name,
                    title,
                    arguments,
                    &self.workspace,
                )));
            }
            EventKind::ToolOutput { id, text } => self.show_output(id, text),
            EventKind::Answered { answer, .. } => self.release(answer),
            EventKind::ToolResult { result, diffs, .. } => {
                if self.running.remove(&result.id).is_none() {
                    self.push(SessionUpdate::ToolCall(acp::ToolCall::new(
                        result.id.clone(),
                        &result.name,
                    )));
                }
                self.change(&result.id, calls::ended(result, diffs, &self.workspace));
            }
            EventKind::TurnEnd { outcome, reason } => {
                self.is_in_turn = false;
                // A failure is the prompt's own answer.
                let is_told = *outcome == Outcome::Failed && self.is_live;
                reason.iter().filter(|_| !is_told).for_each(|reason| self.remark(reason));
            }
            EventKind::Goal(step) => self.follow_goal(step),
            EventKind::Skill(SkillEvent::Skills { skills }) => self.push(commands(skills)),
            EventKind::Molt(_) => {
                self.notice(Level::Info, "The context was shed, and a handover kept")
            }
            EventKind::SetupNeeded { reason } => self.notice(Level::Error, reason),
            EventKind::Notice { level, text } => self.notice(*level, text),
            _ => {}
        }
    }

    pub fn notice(&mut self, level: Level, text: &str) {
        if !self.shows_notices || !self.is_live {
            return self.remark(text);
        }
        let severity = match level {
            Level::Info => acp::NoticeSeverity::Info,
            Level::Warning => acp::NoticeSeverity::Warning,
            Level::Error => acp::NoticeSeverity::Error,
        };
        self.push(SessionUpdate::Notice(acp::Notice::new(severity, text)));
    }

    /// Describes the call that a question is about. One of a worker or a goal is new to the editor.
    pub fn hold(&mut self, call: &str, agent: &str, question: &Question) -> acp::ToolCallUpdate {
        let (mut id, title) = (call.to_owned(), one_line(&question.action, 200));
        if !self.running.contains_key(call) {
            id = format!("approval_{}", random_id(9));
            self.push(SessionUpdate::ToolCall(acp::ToolCall::new(id.clone(), &title)));
        }
        let text =
            format!("{agent} asks, because {}:\n{}", question.reason, fenced("", &question.action));
        let content =
            [text.into()].into_iter().chain(calls::changes(&question.diffs, &self.workspace).0);
        let fields = ToolCallUpdateFields::new().title(title).status(ToolCallStatus::Pending);
        self.held = Some(id.clone());
        acp::ToolCallUpdate::new(id, fields.content(content.collect::<Vec<_>>()))
    }

    fn release(&mut self, answer: &Answer) {
        let Some(id) = self.held.take() else { return };
        let status = match answer {
            Answer::No { .. } => ToolCallStatus::Failed,
            _ if self.running.contains_key(&id) => ToolCallStatus::InProgress,
            _ => ToolCallStatus::Completed,
        };
        self.change(&id, ToolCallUpdateFields::new().status(status));
    }

    fn change(&mut self, id: &str, fields: ToolCallUpdateFields) {
        self.push(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id.to_owned(), fields)));
    }

    fn show_output(&mut self, id: &str, more: &str) {
        let Some(output) = self.running.get_mut(id) else { return };
        output.push_str(more);
        output.drain(..output.ceil_char_boundary(output.len().saturating_sub(LIVE_OUTPUT_BYTES)));
        let content: Vec<acp::ToolCallContent> = vec![fenced("", output).into()];
        self.change(id, ToolCallUpdateFields::new().content(content));
    }

    fn think(&mut self, text: &str) {
        self.has_thought = true;
        self.push(SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into())));
    }

    fn stream(&mut self, text: &str) {
        self.say(text, self.streamed.is_empty());
        self.streamed.push_str(text);
    }

    fn say(&mut self, text: &str, is_new: bool) {
        let gap = if is_new && self.ends_in_text { "\n\n" } else { "" };
        self.push(SessionUpdate::AgentMessageChunk(ContentChunk::new(
            format!("{gap}{text}").into(),
        )));
    }

    /// What troop itself says, as a quotation.
    fn remark(&mut self, text: &str) {
        self.say(&format!("> {}\n\n", text.trim().replace('\n', "\n> ")), true);
        self.ends_in_text = false;
    }

    /// Sends what did not stream, which for a stored reply is all of it.
    fn conclude(&mut self, Reply { blocks, usage, .. }: &Reply) {
        if !self.has_thought {
            for block in blocks {
                if let Block::Thinking { text, .. } = block {
                    self.think(text);
                }
            }
        }
        let whole = text_of(blocks);
        if let Some(rest) =
            whole.trim().strip_prefix(self.streamed.trim_start()).filter(|it| !it.is_empty())
        {
            self.stream(rest);
        }
        if let Some(window) = self.window.filter(|_| usage.input_tokens > 0) {
            let used = usage.input_tokens.saturating_add(usage.output_tokens);
            self.push(SessionUpdate::UsageUpdate(acp::UsageUpdate::new(used, window.into())));
        }
    }

    fn follow_goal(&mut self, step: &GoalEvent) {
        match step {
            GoalEvent::GoalStart { text, .. } if !self.is_live => {
                self.push(SessionUpdate::UserMessageChunk(ContentChunk::new(
                    format!("/goal {text}").into(),
                )));
            }
            GoalEvent::Items { items } => self.push(plan(items)),
            GoalEvent::GoalChecked(run) => self.remark(&run.to_string()),
            GoalEvent::GoalEnd(_) => {
                let report = self.agenda.report_text().unwrap_or_default();
                self.say(&fenced("", &report), true);
            }
            _ => {}
        }
    }
}

/// The protocol has no status for an item that was skipped, and it was not completed.
fn plan(items: &[Item]) -> SessionUpdate {
    let entries = items.iter().filter_map(|item| {
        let status = match item.status {
            ItemStatus::Pending => PlanEntryStatus::Pending,
            ItemStatus::Active => PlanEntryStatus::InProgress,
            ItemStatus::Done => PlanEntryStatus::Completed,
            ItemStatus::Skipped => return None,
        };
        Some(acp::PlanEntry::new(&item.text, acp::PlanEntryPriority::Medium, status))
    });
    SessionUpdate::Plan(acp::Plan::new(entries.collect()))
}

fn commands(skills: &[SkillSummary]) -> SessionUpdate {
    let command = |name: &str, help: &str, hint: &str| {
        let input =
            acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(hint));
        acp::AvailableCommand::new(name, help).input(input)
    };
    let goal = command("goal", "Work until a check passes", "TEXT [--check COMMAND], or resume");
    let skills = skills.iter().filter(|skill| skill.name != "goal");
    let skills = skills.map(|skill| command(&skill.name, &skill.description, "anything to add"));
    let all = [goal].into_iter().chain(skills).collect();
    SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(all))
}
