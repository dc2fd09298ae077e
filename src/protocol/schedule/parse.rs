//! Reads what is typed after `/cron`.

use std::str::FromStr;

use super::time::{Moment, span};
use super::{JobRequest, ScheduleCommand};

const USAGE: &str = "try /cron in 5m TEXT, /cron at 17:00 TEXT, /cron every 1h TEXT, \
    /cron \"0 9 * * 1-5\" TEXT or /cron remove ID";
const QUOTES: [char; 6] = ['"', '\'', '`', '\u{201c}', '\u{201d}', '\u{2019}'];
/// As in `on monday at 9:30 pm`.
const MOST_WORDS: usize = 6;

impl FromStr for ScheduleCommand {
    type Err = String;

    /// The options of `troop cron` work too, as in `add --in 5m TEXT`.
    fn from_str(line: &str) -> Result<Self, String> {
        let (mut request, mut rest) = (JobRequest::default(), line.trim());
        match word(rest) {
            (verb, "") if ["", "list"].contains(&&*verb) => return Ok(Self::ListJobs),
            (verb, id) if verb == "remove" && !id.is_empty() => {
                return Ok(Self::RemoveJob { id: id.into() });
            }
            (verb, after) if verb == "add" => rest = after,
            _ => {}
        }
        let is_span = |text: &str| span(text).map(drop);
        let is_moment = |text: &str| Moment::parse(text).map(drop);
        let text = match word(rest) {
            (name, after) if name == "in" => take(after, is_span, &mut request.delay)?,
            (name, after) if name == "at" => take(after, is_moment, &mut request.at)?,
            (name, after) if name == "every" => {
                let text = take(after, is_span, &mut request.every)?;
                match word(text) {
                    (name, after) if name == "at" => take(after, is_moment, &mut request.at)?,
                    _ => text,
                }
            }
            (name, after) => {
                let (cron, text) =
                    quoted(if name == "cron" { after } else { rest }).ok_or(USAGE)?;
                request.cron = Some(cron.into());
                text
            }
        };
        request.text = quoted(text).filter(|it| it.1.is_empty()).map_or(text, |it| it.0).into();
        Ok(Self::AddJob(request))
    }
}

/// The first word, in lower case and without an option's dashes, and what follows it.
fn word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word.trim_start_matches('-').to_lowercase(), rest.trim_start())
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    let (inside, rest) = text.strip_prefix(QUOTES)?.split_once(QUOTES)?;
    Some((inside, rest.trim_start()))
}

/// Takes the most words that pass the check, so that `9:00 pm` is not read as `9:00`.
fn take<'a>(
    text: &'a str,
    check: impl Fn(&str) -> anyhow::Result<()>,
    value: &mut Option<String>,
) -> Result<&'a str, String> {
    let ends = text.match_indices(char::is_whitespace).map(|(at, _)| at).chain([text.len()]);
    let cuts: Vec<_> = ends.take(MOST_WORDS).map(|end| text.split_at(end)).collect();
    let longest = cuts.iter().rfind(|(head, _)| check(head).is_ok());
    let (head, rest) = quoted(text).or(longest.or(cuts.first()).copied()).ok_or(USAGE)?;
    check(head).map_err(|error| error.to_string())?;
    *value = Some(head.trim().into());
    Ok(rest.trim_start())
}
