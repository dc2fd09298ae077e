//! The `[schedule]` table of `config.toml`.

use anyhow::Context;
use jiff::SpanRelativeTo;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::protocol::schedule::time::span;
use crate::protocol::text::one_line;

const USUAL_HEARTBEAT_MS: i64 = 30 * 60_000;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleConfig {
    time_zone: Option<String>,
    heartbeat: Option<Pulse>,
}

/// Milliseconds between heartbeats, or none for `off`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Pulse(Option<i64>);

impl TryFrom<String> for Pulse {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(Self(None));
        }
        let whole_days = SpanRelativeTo::days_are_24_hours();
        let length = span(&text).ok().and_then(|span| span.to_duration(whole_days).ok());
        let seconds = length.map(|length| length.as_secs()).filter(|seconds| *seconds > 0);
        Ok(Self(Some(seconds.ok_or("expected a time such as 30m or 2h, or off")? * 1000)))
    }
}

impl ScheduleConfig {
    pub fn overlay(&mut self, workspace: Self) {
        self.time_zone = workspace.time_zone.or(self.time_zone.take());
        self.heartbeat = workspace.heartbeat.or(self.heartbeat);
    }

    pub(super) fn heartbeat_ms(&self) -> Option<i64> {
        self.heartbeat.map_or(Some(USUAL_HEARTBEAT_MS), |pulse| pulse.0)
    }

    /// The zone that is named, else the configured one, else the system's.
    pub(super) fn zone(&self, named: Option<&str>) -> anyhow::Result<TimeZone> {
        let named = named.map(str::trim).filter(|name| !name.is_empty());
        let Some(name) = named.or(self.time_zone.as_deref()) else { return Ok(TimeZone::system()) };
        TimeZone::get(name).ok().with_context(|| {
            let place = if named.is_some() { "" } else { " (time_zone under [schedule])" };
            let name = one_line(name, 60);
            format!("there is no time zone `{name}`{place}. Name one such as Europe/Berlin")
        })
    }
}
