//! The `time` tool. The prompt has only the date, so that it stays the same all day.

use async_trait::async_trait;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ScheduleConfig;
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};

pub struct TimeTool(pub ScheduleConfig);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    time_zone: Option<String>,
}

#[async_trait]
impl Tool for TimeTool {
    type Args = Args;

    const NAME: &'static str = "time";
    const DESCRIPTION: &'static str =
        "The date and time now, for the user or in a time_zone such as Asia/Tokyo.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        args.time_zone.clone().unwrap_or_default()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        let zone = self.0.zone(args.time_zone.as_deref()).map_err(ToolError::explain)?;
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        let name = zone.iana_name().map(|name| format!(" in {name}")).unwrap_or_default();
        Ok(ToolOutput::text(format!("{}{name}", now.strftime("%A %F %T (UTC%:z)"))))
    }
}
