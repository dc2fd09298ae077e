//! An approval, put to the editor's user.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{self as acp, PermissionOptionKind as Kind};
use futures_util::future::BoxFuture;

use super::Editor;
use crate::protocol::{Answer, Command, Question};

/// Dropping it withdraws the question.
pub struct Asking {
    id: u64,
    reply: BoxFuture<'static, Result<acp::RequestPermissionResponse, Error>>,
}

impl Asking {
    pub fn new(
        editor: &Editor,
        session: acp::SessionId,
        id: u64,
        call: acp::ToolCallUpdate,
        question: &Question,
    ) -> Self {
        let grants: Vec<_> = question.grants.iter().map(ToString::to_string).collect();
        let grants = grants.join(", ");
        let option =
            |id: &'static str, name: String, kind| acp::PermissionOption::new(id, name, kind);
        let mut options = vec![option("once", "Allow once".into(), Kind::AllowOnce)];
        if !grants.is_empty() {
            options.extend([
                option("session", format!("Allow {grants} for this session"), Kind::AllowAlways),
                option(
                    "always",
                    format!("Always allow {grants} in this workspace"),
                    Kind::AllowAlways,
                ),
            ]);
        }
        options.push(option("no", "Refuse".into(), Kind::RejectOnce));
        let request = acp::RequestPermissionRequest::new(session, call, options);
        Self { id, reply: Box::pin(editor.send_request(request).block_task()) }
    }

    /// `None` if the user cancelled the turn. Anything but a clear yes is a no. Safe to cancel.
    pub async fn answer(&mut self) -> Option<Command> {
        let chosen = match (&mut self.reply).await.map(|reply| reply.outcome) {
            Ok(acp::RequestPermissionOutcome::Cancelled) => return None,
            Ok(acp::RequestPermissionOutcome::Selected(chosen)) => chosen.option_id.to_string(),
            _ => String::new(),
        };
        let answer = match chosen.as_str() {
            "once" => Answer::Once,
            "session" => Answer::Session,
            "always" => Answer::Always,
            _ => Answer::No { reason: String::new() },
        };
        Some(Command::Answer { id: self.id, answer })
    }
}
