//! A goal in plain words.

use std::fmt;

use super::{Agenda, CheckRun, Goal, Item, Spend, TestCount};
use crate::protocol::text::{counted, one_line};

const MOST_FILES: usize = 40;
const LINE_CHARS: usize = 200;

impl Agenda {
    /// The last goal: its outcome, items, files, flags, checks and spend.
    pub fn report_text(&self) -> Option<String> {
        let goal = self.goal.as_ref()?;
        let mut lines =
            vec![format!("Goal {}: {}", goal.state(), one_line(&goal.text, LINE_CHARS))];
        lines.extend(goal.report.as_ref().map(|report| report.reason.clone()));
        let mut section = |title: &str, body: Vec<String>| {
            if !body.is_empty() {
                lines.push(format!("\n{title}"));
                lines.extend(body.iter().flat_map(|it| it.lines()).map(|line| format!("  {line}")));
            }
        };
        section("Items", self.items.iter().map(Item::to_string).collect());
        section("Files", goal.file_lines());
        let flags = goal.flags.iter().flat_map(|flag| {
            let diff = flag.diff.as_ref().map(|diff| diff.hunks.clone());
            [one_line(&flag.reason, LINE_CHARS)].into_iter().chain(diff)
        });
        section("Flags", flags.collect());
        let commands = goal.checks.iter().map(|check| format!("$ {check}"));
        section("Checks", commands.chain(goal.runs.iter().map(CheckRun::to_string)).collect());
        let output = goal.runs.last().map(|run| run.output.clone());
        section("Last output", output.into_iter().filter(|text| !text.is_empty()).collect());
        lines.push(format!("\nSpent {}", goal.spend));
        Some(lines.join("\n"))
    }
}

impl Goal {
    fn file_lines(&self) -> Vec<String> {
        let files = self.report.as_ref().map_or(&[][..], |report| &report.files);
        let (shown, rest) = files.split_at(files.len().min(MOST_FILES));
        let lines =
            shown.iter().map(|it| format!("{} {}", it.kind, one_line(&it.path, LINE_CHARS)));
        lines.chain((!rest.is_empty()).then(|| format!("and {} more", rest.len()))).collect()
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}. {}", self.status.mark(), self.id, self.text)
    }
}

impl fmt::Display for CheckRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.round {
            0 => f.write_str("baseline: ")?,
            round => write!(f, "round {round}: ")?,
        }
        match &self.failed {
            Some(command) => write!(f, "`{}` fails", one_line(command, LINE_CHARS))?,
            None => f.write_str("passing")?,
        }
        match self.tests {
            Some(TestCount { passed, failed, skipped }) => {
                write!(f, " ({passed} passed, {failed} failed, {skipped} skipped)")
            }
            None => Ok(()),
        }
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rounds, seconds) = (counted(self.rounds as usize, "round"), self.elapsed_ms / 1000);
        write!(f, "{rounds}, {}m{:02}s, {} tokens", seconds / 60, seconds % 60, self.tokens)?;
        self.cost.map_or(Ok(()), |dollars| write!(f, ", ${dollars:.2}"))
    }
}
