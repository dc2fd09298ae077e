//! Which commands run at once, which ask first, and which never run.
//!
//! The rules see a command's text, not what a program does once it runs: that is the sandbox's
//! job. Whatever cannot be read with certainty is never read-only and never allowed by a prefix.

#[cfg(test)]
mod fuzz;
mod lasting;
mod parse;
mod place;
mod prefix;
mod read_only;
mod script;
mod syntax;
#[cfg(test)]
mod tests;
mod word;
mod wrappers;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Context;

use crate::platform::process::POWERSHELL;
use crate::platform::sandbox::{Sandbox, SandboxConfig};
use crate::protocol::text::one_line;
use crate::protocol::{Grant, SandboxMode};
use place::Place;
use prefix::{Match, Prefix};
use script::{Clarity, Part, Script};
use word::Word;

/// A command up to this size is judged in well under a millisecond.
pub const SHORT_COMMAND: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Run,
    /// With no grants, a yes holds only once.
    Ask {
        reason: String,
        grants: Vec<Grant>,
    },
    Refuse(String),
}

pub struct Rules {
    allow: Vec<Prefix>,
    ask: Vec<Prefix>,
    deny: Vec<Prefix>,
}

/// What a command is judged against, besides the rules.
pub struct Situation<'a> {
    pub sandbox: &'a Sandbox,
    /// The kernel holds commands to the sandbox's mode.
    pub enforced: bool,
    pub grants: &'a [Grant],
    /// Whether other agents may be at work in the same repository.
    pub has_company: &'a dyn Fn() -> bool,
}

impl Rules {
    pub fn new(config: &SandboxConfig) -> anyhow::Result<Self> {
        let read = |key: &str, rules: &[String]| -> anyhow::Result<Vec<Prefix>> {
            let read_one = |rule: &String| {
                Prefix::parse(rule).with_context(|| {
                    format!(
                        "sandbox.{key} in config.toml has {rule:?}, which is not a rule. Write the \
                         first words of one command, such as \"git push\""
                    )
                })
            };
            rules.iter().map(read_one).collect()
        };
        Ok(Self {
            allow: read("allow", &config.allow)?,
            ask: read("ask", &config.ask)?,
            deny: read("deny", &config.deny)?,
        })
    }

    pub fn judge(&self, command: &str, situation: &Situation) -> Verdict {
        let script = read(command);
        let denial = best_match(&self.deny, &script);
        if let Some((Match::Yes, rule)) = denial {
            return Verdict::Refuse(format!(
                "the user's rules deny `{rule}`. Do not try it another way"
            ));
        }
        let place = Place::new(&script, situation.sandbox);
        let is_read_only = situation.sandbox.mode() == SandboxMode::ReadOnly;
        if is_read_only && !situation.enforced && !place.is_read_only(&script) {
            return Verdict::Refuse(
                "the session is read-only and this system has no sandbox, so only commands that \
                 plainly just read may run. Use the read, grep and glob tools"
                    .into(),
            );
        }
        let granted = situation.grants.iter().filter_map(|grant| match grant {
            Grant::Command(words) => Prefix::parse(words),
            _ => None,
        });
        let allowed: Vec<_> = self.allow.iter().cloned().chain(granted).collect();
        let has_rules = !self.deny.is_empty() || !self.ask.is_empty();
        let reason = match (best_match(&self.ask, &script), denial) {
            (Some((Match::Yes, rule)), _) => format!("your rules ask before `{rule}`"),
            (_, Some((_, rule))) | (Some((_, rule)), _) => {
                format!("it may run `{rule}`, which your rules restrict")
            }
            _ => match lasting_harm(&script, &allowed, &place.folders) {
                Some(harm) => format!("it may {harm}, which undo cannot bring back"),
                None if sweeps_work(&script, &allowed) && (situation.has_company)() => {
                    "it may take away the work of another agent".into()
                }
                None if !situation.enforced => return unconfined(&script, &allowed, &place),
                None if has_rules && script.clarity == Clarity::Opaque => {
                    "what it runs cannot be checked against your rules".into()
                }
                None => return Verdict::Run,
            },
        };
        Verdict::Ask { reason, grants: Vec::new() }
    }
}

/// Whether a command surely changes nothing, so that it may run beside other calls.
pub fn changes_nothing(command: &str) -> bool {
    if command.len() > SHORT_COMMAND {
        return false;
    }
    let script = read(command);
    // A pause is there to hold back the calls that follow it.
    let only_reads = |part: &Part| {
        read_only::paths(&part.words).is_some() && part.words[0].trusted_name() != "sleep"
    };
    script.clarity == Clarity::Plain
        && script.writes.is_empty()
        && script.parts.iter().all(only_reads)
}

fn read(command: &str) -> Script {
    if POWERSHELL { Script::foreign(command) } else { parse::parse(command) }
}

fn best_match<'a>(rules: &'a [Prefix], script: &Script) -> Option<(Match, &'a Prefix)> {
    let strength = |rule: &Prefix| script.suspects().map(|words| rule.restricts(words)).max();
    let matches = rules.iter().filter_map(|rule| Some((strength(rule)?, rule)));
    matches.filter(|(strength, _)| *strength != Match::No).max_by_key(|(strength, _)| *strength)
}

/// Only a prefix that spells out the harm allows it: `git branch -D` does, `git branch` does not.
fn lasting_harm(script: &Script, allowed: &[Prefix], folders: &[PathBuf]) -> Option<&'static str> {
    let is_allowed = |words: &[Word]| {
        allowed.iter().any(|it| it.allows(words) && lasting::harm(&it.0, folders).is_some())
    };
    script.suspects().find_map(|words| lasting::harm(words, folders).filter(|_| !is_allowed(words)))
}

fn sweeps_work(script: &Script, allowed: &[Prefix]) -> bool {
    let is_allowed =
        |words: &[Word]| allowed.iter().any(|it| it.allows(words) && lasting::sweeps(&it.0));
    script.suspects().any(|words| lasting::sweeps(words) && !is_allowed(words))
}

/// With no sandbox, each part must be plainly read-only or allowed.
fn unconfined(script: &Script, allowed: &[Prefix], place: &Place) -> Verdict {
    let ask = |cause: &str, grants| Verdict::Ask {
        reason: format!("no sandbox is in force, and {cause}"),
        grants,
    };
    if script.clarity != Clarity::Plain {
        return ask("what this command does cannot be told from its words", Vec::new());
    }
    if !place.may_redirect(script) {
        return ask("it redirects to or from a file that needs your approval", Vec::new());
    }
    let is_covered = |part: &&Part| {
        place.only_reads(part) || allowed.iter().any(|prefix| prefix.allows(&part.words))
    };
    let open: Vec<_> = script.parts.iter().filter(|part| !is_covered(part)).collect();
    let Some(first) = open.first() else { return Verdict::Run };
    // Grants that leave a part uncovered would let that part through, once they are held.
    let prefixes: Option<Vec<_>> = open.iter().map(|part| Prefix::narrow(&part.words)).collect();
    let mut known = HashSet::new();
    let words = prefixes.iter().flatten().map(Prefix::to_string);
    let grants = words.filter(|it| known.insert(it.clone())).map(Grant::Command).collect();
    let shown = one_line(&word::join(&first.words), 60);
    ask(&format!("`{shown}` is not plainly read-only"), grants)
}
