//! When a job fires. No I/O.

use std::fmt;

use anyhow::{Context, anyhow, bail, ensure};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::protocol::JobRequest;
use crate::protocol::schedule::time::{Moment, span};
use crate::protocol::text::one_line;

const MAX_CRON_BYTES: usize = 1_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Rule {
    Once,
    /// Runs are counted from `start`, in Unix milliseconds, so that they do not drift.
    Every {
        span: String,
        start: i64,
    },
    Cron {
        expression: String,
    },
}

impl Rule {
    /// The rule, and its first run.
    pub fn of(request: &JobRequest, now: &ZonedDateTime) -> anyhow::Result<(Self, Timestamp)> {
        let JobRequest { delay, at, every, cron, .. } = request;
        let given = [delay, at, every, cron].map(|it| it.as_deref().filter(|it| !it.is_empty()));
        let after = |span: Span| {
            let later = now.checked_add(span).ok().map(|later| later.timestamp());
            later.context("that is too far ahead. Give a shorter time")
        };
        Ok(match given {
            [Some(delay), None, None, None] => (Self::Once, after(span(delay)?)?),
            [None, Some(at), None, None] => (Self::Once, Moment::parse(at)?.after(now)?),
            [None, at, Some(every), None] => {
                let period = span(every)?;
                let mut first = after(period)?;
                let seconds = first.duration_since(now.timestamp()).as_secs();
                ensure!(seconds > 0, "a job recurs at most once a second");
                let mut start = now.timestamp();
                if let Some(at) = at {
                    first = Moment::parse(at)?.after(now)?;
                    start = first;
                }
                (Self::Every { span: period.to_friendly(), start: start.as_millisecond() }, first)
            }
            [None, None, None, Some(text)] => {
                let expression = text.split_whitespace().collect::<Vec<_>>().join(" ");
                let first = parse_cron(&expression)?.find_next_occurrence(&whole(now), false);
                let first = first.ok().with_context(|| {
                    format!("`{expression}` never comes. Check its day and its month")
                })?;
                (Self::Cron { expression }, first.timestamp())
            }
            _ => bail!("say when, with just one of in, at, every and cron"),
        })
    }

    /// The first run after `now`, so that all runs missed until then count as one.
    pub fn next(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        match self {
            Self::Once => None,
            Self::Cron { expression } => {
                let next = parse_cron(expression).ok()?.find_next_occurrence(&whole(now), false);
                Some(next.ok()?.timestamp())
            }
            Self::Every { span: period, start } => {
                let (period, start) =
                    (span(period).ok()?, Timestamp::from_millisecond(*start).ok()?);
                let from = start.to_zoned_datetime(now.time_zone().clone());
                let run = |count: i64| {
                    Some(from.checked_add(period.checked_mul(count).ok()?).ok()?.timestamp())
                };
                // Days and months vary in length, so the count of past runs is a guess to mend.
                let since_start = |time: Timestamp| time.as_millisecond() - start.as_millisecond();
                let mut count = since_start(now.timestamp()).checked_div(since_start(run(1)?))?;
                while count > 0 && run(count)? > now.timestamp() {
                    count -= 1;
                }
                (count.max(0)..).map_while(run).find(|time| *time > now.timestamp())
            }
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once => f.write_str("once"),
            Self::Every { span, .. } => write!(f, "every {span}"),
            Self::Cron { expression } => write!(f, "cron {expression}"),
        }
    }
}

/// As in Vixie cron, a job at fixed times is neither lost nor doubled when the clocks change.
fn parse_cron(expression: &str) -> anyhow::Result<Cron> {
    ensure!(
        expression.len() <= MAX_CRON_BYTES,
        "a cron expression has at most {MAX_CRON_BYTES} bytes"
    );
    let parser =
        CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard);
    parser.build().parse(expression).map_err(|problem| {
        anyhow!(
            "`{}` is no cron expression ({}). Give minute, hour, day, month and weekday, such as 0 9 * * 1-5",
            one_line(expression, 60),
            one_line(problem.to_string().trim_end_matches('.'), 120)
        )
    })
}

fn whole(time: &ZonedDateTime) -> ZonedDateTime {
    let second = Timestamp::from_second(time.timestamp().as_second()).unwrap_or(time.timestamp());
    second.to_zoned_datetime(time.time_zone().clone())
}

#[cfg(test)]
mod tests;
