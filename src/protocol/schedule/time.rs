//! Reads lengths of time and moments as people type them.

use anyhow::{Context, ensure};
use jiff::civil::{Date, Time, Weekday};
use jiff::fmt::strtime;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::protocol::text::one_line;

/// `5m`, `1h30m`, `2 days`, `an hour` or `week`.
pub fn span(text: &str) -> anyhow::Result<Span> {
    let lower = text.trim().to_lowercase();
    let unit = ["a ", "an "].iter().find_map(|it| lower.strip_prefix(it)).unwrap_or(&lower);
    let span = lower.parse::<Span>().or_else(|_| format!("1 {unit}").parse());
    // `1:30` could be hours or minutes.
    span.ok().filter(|span| span.is_positive() && !lower.contains(':')).with_context(|| {
        format!("`{}` is no length of time. Write it like 90s, 5m, 1h30m or 2d", one_line(text, 40))
    })
}

pub enum Moment {
    Exact(Timestamp),
    /// On the user's clock.
    Local(Option<Day>, Time),
}

#[derive(Clone, Copy)]
pub enum Day {
    Today,
    Tomorrow,
    Coming(Weekday),
    On(Date),
}

impl Moment {
    /// A time of day, with a day before or after it if wanted, or a time in ISO 8601.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        Self::read(text.trim()).with_context(|| {
            format!(
                "`{}` is no time. Write it like 17:00, 5pm, tomorrow 9:00, monday 9:00 or 2031-03-01 09:00",
                one_line(text, 40)
            )
        })
    }

    fn read(text: &str) -> Option<Self> {
        if let Ok(exact) = text.parse() {
            return Some(Self::Exact(exact));
        }
        let mut lower = text.to_lowercase().replace(',', " ");
        if lower.starts_with(|c: char| c.is_ascii_digit()) && lower.get(10..11) == Some("t") {
            lower.replace_range(10..11, " ");
        }
        let is_filler = |word: &&str| ["at", "on"].contains(word);
        lower.split_whitespace().next_back().filter(|last| !is_filler(last))?;
        let words = lower.split_whitespace().filter(|word| !is_filler(word));
        let (days, clock): (Vec<_>, Vec<_>) = words.partition(|word| day(word).is_some());
        let time = time_of_day(&clock)?;
        (days.len() < 2).then(|| Self::Local(days.first().and_then(|word| day(word)), time))
    }

    /// A time that a change of the clocks skips moves on by the gap; one that it repeats is the first.
    pub fn after(&self, now: &ZonedDateTime) -> anyhow::Result<Timestamp> {
        let moment = match *self {
            Self::Exact(exact) => exact,
            Self::Local(day, time) => {
                let on = |date: Date| now.time_zone().to_timestamp(date.to_datetime(time));
                let today = now.date();
                let is_ahead = on(today)? > now.timestamp();
                on(match day {
                    None if is_ahead => today,
                    Some(Day::Today) => today,
                    None | Some(Day::Tomorrow) => today.tomorrow()?,
                    Some(Day::Coming(weekday)) if is_ahead && weekday == today.weekday() => today,
                    Some(Day::Coming(weekday)) => today.nth_weekday(1, weekday)?,
                    Some(Day::On(date)) => date,
                })?
            }
        };
        ensure!(moment > now.timestamp(), "that time has passed: it is {} now", show(now));
        Ok(moment)
    }
}

/// Only dates with the year first, since 01/02 is two different days.
fn day(word: &str) -> Option<Day> {
    let weekday = || ["%A", "%a"].iter().find_map(|it| strtime::parse(it, word).ok()?.weekday());
    let date = || Date::strptime("%Y-%m-%d", word.replace(['/', '.'], "-")).ok();
    match word {
        "today" => Some(Day::Today),
        "tomorrow" => Some(Day::Tomorrow),
        _ => weekday().map(Day::Coming).or(date().filter(|it| it.year() > 999).map(Day::On)),
    }
}

fn time_of_day(words: &[&str]) -> Option<Time> {
    let text = match words {
        ["noon"] => "12:00".into(),
        ["midnight"] => "0:00".into(),
        [one] => one.replace(".m.", "m"),
        [digits, half] if half.starts_with(['a', 'p']) => {
            [*digits, &half.replace('.', "")].concat()
        }
        _ => return None,
    };
    let forms = ["%H:%M", "%H:%M:%S%.f", "%I%p", "%I:%M%p", "%I:%M:%S%p"];
    forms.iter().find_map(|form| Time::strptime(form, &text).ok())
}

/// Such as `Mon 2031-03-03 09:00 CET`, with seconds if it has any.
pub fn show(time: &ZonedDateTime) -> String {
    let form = if time.second() == 0 { "%a %F %H:%M %Z" } else { "%a %F %T %Z" };
    time.strftime(form).to_string()
}
