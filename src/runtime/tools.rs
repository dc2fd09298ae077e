//! Listing the tools, and running one with no model, under the same policy as an agent.

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::equipment::equip;
use super::{Events, LEAD, Settings};
use crate::agent::{Caller, Journal, TurnInfo, event_stream, output_budget};
use crate::platform::store::SessionKey;
use crate::protocol::{Arguments, ToolCall, ToolSpec};

#[derive(Debug, Serialize)]
pub struct ToolEntry {
    #[serde(flatten)]
    pub spec: ToolSpec,
    /// The model always sees it; the others sit behind `use_tool`.
    pub core: bool,
}

pub fn list(settings: &Settings) -> anyhow::Result<Vec<ToolEntry>> {
    let (body, _) = equip(settings, &event_stream(LEAD).0)?;
    Ok(body.toolbox.all().map(|(spec, core)| ToolEntry { spec: spec.clone(), core }).collect())
}

/// Runs the call to its end, and gives the events that it made.
pub async fn run(
    settings: &Settings,
    name: String,
    arguments: Arguments,
    cancel: CancellationToken,
) -> anyhow::Result<Events> {
    let (emitter, events) = event_stream(LEAD);
    let (body, equipment) = equip(settings, &emitter)?;
    let key =
        SessionKey { id: String::new(), workspace: settings.workspace.clone(), agent: LEAD.into() };
    let mut journal = Journal::new(key, None, emitter.clone());
    let title = format!("troop tool run {name}");
    let turn = TurnInfo { session: String::new(), seq: 0, title, cancel, emitter };
    let call = ToolCall { id: "call".into(), name, arguments, ..ToolCall::default() };
    let budget =
        output_budget(settings.options.context.or(settings.config.context).map(Into::into));
    body.run(&[call], Caller::User, budget, &turn, &mut journal).await?;
    body.after_turn(&turn).await;
    equipment.mcp.close().await;
    turn.emitter.close();
    Ok(events)
}
