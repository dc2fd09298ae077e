//! Splits a patch into a section for each file: unified diffs, and the "*** Begin Patch" form.

use super::hunk::{self, Hunk, Mark};
use crate::capability::files::document::with_lf;
use crate::capability::files::matching::{lines_of, push_lines};
use crate::protocol::text::one_line;

const MAX_BYTES: usize = 8 << 20;
const MAX_LINES: usize = 1_000_000;
const MAX_SECTIONS: usize = 200;
const MAX_HUNKS: usize = 2000;
const FENCE_LOOKAHEAD: usize = 100;
const NO_FILE: &str = "/dev/null";
const FORM: &str =
    "The form is:\n--- a/PATH\n+++ b/PATH\n@@\n unchanged line\n-old line\n+new line";

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Update,
    Add,
    Delete,
    Move(String),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Section {
    pub path: String,
    pub action: Action,
    pub hunks: Vec<Hunk>,
    pub executable: Option<bool>,
}

impl Section {
    /// A diff from an empty file may name the file on both sides.
    pub fn can_create(&self) -> bool {
        let from_empty =
            matches!(&self.hunks[..], [only] if only.line == Some(0) && only.old().is_empty());
        self.action == Action::Add || self.action == Action::Update && from_empty
    }

    /// The content of a new file.
    pub fn added_text(&self) -> String {
        let mut text = String::new();
        self.hunks.iter().for_each(|hunk| push_lines(&mut text, &hunk.new_lines()));
        if self.hunks.last().is_some_and(|hunk| hunk.final_newline == Some(false)) {
            text.pop();
        }
        text
    }

    fn check(&self) -> Result<(), String> {
        let path = one_line(&self.path, 200);
        let mut lines = self.hunks.iter().flat_map(|hunk| &hunk.lines);
        let is_change = |(mark, _): &(Mark, String)| matches!(mark, Mark::Added | Mark::Removed);
        match self.action {
            _ if path.is_empty() || path == NO_FILE => Err(format!("A file has no name. {FORM}")),
            Action::Add if lines.any(|(mark, text)| *mark != Mark::Added && !text.is_empty()) => {
                Err(format!("Every line of the new file {path} must start with +."))
            }
            Action::Update if self.executable.is_none() && !lines.any(is_change) => {
                Err(format!("There is no line to add or remove in {path}. {FORM}"))
            }
            _ => Ok(()),
        }
    }
}

pub fn parse(patch: &str) -> Result<Vec<Section>, String> {
    if patch.len() > MAX_BYTES || patch.lines().count() > MAX_LINES {
        return Err(format!(
            "A patch can have {} MiB and {MAX_LINES} lines; split it.",
            MAX_BYTES >> 20
        ));
    }
    let patch = with_lf(patch.trim_start_matches('\u{feff}'));
    let lines = unwrap(&patch);
    let mut sections = Vec::new();
    let mut rest = &lines[..];
    while !rest.is_empty() {
        let (mut section, header_length) = match directive(rest[0]) {
            Some(_) => read_directives(rest)?,
            None => read_diff_header(rest)?,
        };
        rest = &rest[header_length..];
        let length = (0..rest.len()).find(|at| starts_section(&rest[*at..])).unwrap_or(rest.len());
        section.hunks = hunk::parse(&rest[..length]);
        section.check()?;
        sections.push(section);
        rest = &rest[length..];
    }
    match sections.len() {
        0 => Err(format!("The patch names no file. {FORM}")),
        count
            if count > MAX_SECTIONS
                || sections.iter().map(|it| it.hunks.len()).sum::<usize>() > MAX_HUNKS =>
        {
            Err(format!("A patch can have {MAX_SECTIONS} files and {MAX_HUNKS} hunks; split it."))
        }
        _ => Ok(sections),
    }
}

/// The lines of the sections, without the prose, fences, envelopes and indentation around them.
fn unwrap(patch: &str) -> Vec<&str> {
    let lines = lines_of(patch);
    let is_header = |line: &&&str| {
        let line = line.trim_start();
        directive(line).is_some() || line.starts_with("--- ") || line.starts_with("diff ")
    };
    let indent = lines
        .iter()
        .find(is_header)
        .map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    let lines: Vec<_> =
        lines.iter().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
    let (mut kept, mut inside, mut fenced) = (Vec::new(), false, false);
    for (at, line) in lines.iter().enumerate() {
        let next = lines.get(at + 1);
        // A fence that added lines follow belongs to the file's own text.
        let goes_on = || {
            let ahead = (at + 1..lines.len()).take(FENCE_LOOKAHEAD);
            ahead
                .take_while(|at| !starts_section(&lines[*at..]))
                .any(|at| lines[at].starts_with('+'))
        };
        let is_fence = line.starts_with("```") && (!inside || fenced && !goes_on());
        fenced ^= is_fence;
        let is_signature =
            *line == "-- " && next.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        let ends = is_fence
            || is_signature
            || line.trim_end_matches([' ', '*']).eq_ignore_ascii_case("*** End Patch")
            || *line == "EOF" && next.is_none()
            || line.starts_with("Index: ") && next.is_some_and(|it| it.starts_with("====="));
        // A hunk after an end still belongs to the last file, and must not be dropped in silence.
        inside = !ends && (inside || starts_section(&lines[at..]) || line.starts_with("@@"));
        kept.extend(inside.then_some(*line));
    }
    kept
}

fn starts_section(lines: &[&str]) -> bool {
    match lines {
        [first, ..] if directive(first).is_some() || first.starts_with("diff -") => true,
        [old, new, rest @ ..] if old.starts_with("--- ") && new.starts_with("+++ ") => {
            // Without a hunk header, these could be a removed and an added line.
            let (old, new) = header_paths(&old[4..], &new[4..]);
            let next = rest.iter().find(|line| !line.is_empty());
            next.is_some_and(|it| it.starts_with("@@"))
                || old == new
                || old == NO_FILE
                || new == NO_FILE
        }
        _ => false,
    }
}

/// The verb, in lower case, and the path of a line such as `*** Add File: PATH`.
fn directive(line: &str) -> Option<(String, &str)> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(':')?;
    Some((verb.trim().to_ascii_lowercase(), path.trim()))
}

/// The section that starts here, and how many lines its header has.
fn read_directives(lines: &[&str]) -> Result<(Section, usize), String> {
    let (verb, path) = directive(lines[0]).unwrap_or_default();
    let next = lines.iter().enumerate().skip(1).find(|(_, line)| !line.is_empty());
    let moved = next.and_then(|(at, line)| {
        Some((at, directive(line).filter(|(verb, _)| verb == "move to")?.1))
    });
    let (action, length) = match (verb.as_str(), moved) {
        ("update file", Some((at, to))) => (Action::Move(to.into()), at + 1),
        ("update file", None) => (Action::Update, 1),
        ("add file", _) => (Action::Add, 1),
        ("delete file", _) => (Action::Delete, 1),
        _ => {
            return Err(format!(
                "`{}` is not understood. Use *** Add File, *** Delete File, or *** Update File with an optional *** Move to.",
                one_line(lines[0], 80)
            ));
        }
    };
    // Models mix the two forms, and name the file again as a unified diff would.
    let named_again = matches!(&lines[length..], [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "));
    Ok((
        Section { path: path.into(), action, ..Section::default() },
        length + 2 * usize::from(named_again),
    ))
}

fn read_diff_header(lines: &[&str]) -> Result<(Section, usize), String> {
    let mut section = Section::default();
    let (mut old, mut new, mut length) = (String::new(), String::new(), 0);
    while let Some(line) =
        lines.get(length).filter(|line| length == 0 || !line.starts_with("diff -"))
    {
        if let Some((from, to)) = line
            .strip_prefix("--- ")
            .zip(lines.get(length + 1).and_then(|it| it.strip_prefix("+++ ")))
        {
            (old, new) = header_paths(from, to);
            length += 2;
            break;
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            // Without a rename, the two names are equally long.
            let (from, to) = names.split_at(names.floor_char_boundary(names.len() / 2));
            (old, new) = header_paths(from, to);
        } else if let Some(path) = line.strip_prefix("rename from ") {
            old = unquote(path);
        } else if let Some(path) = line.strip_prefix("rename to ") {
            new = unquote(path);
            section.action = Action::Move(new.clone());
        } else if line.starts_with("deleted file mode ") {
            section.action = Action::Delete;
        } else if let Some(mode) =
            line.strip_prefix("new file mode 100").or(line.strip_prefix("new mode 100"))
        {
            section.executable = Some(mode.starts_with('7'));
            if line.starts_with("new file") {
                section.action = Action::Add;
            }
        } else if ["Binary files ", "GIT binary patch", "copy from ", "new file mode ", "new mode "]
            .iter()
            .any(|it| line.starts_with(it))
            || line.starts_with("index ")
                && (line.ends_with(" 120000") || line.ends_with(" 160000"))
        {
            return Err("A patch cannot copy files or hold binary files, links or submodules; use shell for those.".into());
        } else if line.starts_with(['@', '+', '-', ' ', '*']) {
            break;
        }
        length += 1;
    }
    let is_copy_of = |copy: &str, path: &str| {
        [".orig", ".old", ".bak", ".new", "~"]
            .iter()
            .any(|end| copy.strip_suffix(end) == Some(path))
    };
    (section.path, section.action) = match section.action {
        _ if old == NO_FILE => (new, Action::Add),
        _ if new == NO_FILE => (old, Action::Delete),
        Action::Update if is_copy_of(&old, &new) => (new, Action::Update),
        Action::Update if old != new && !is_copy_of(&new, &old) => (old, Action::Move(new)),
        action => (old, action),
    };
    Ok((section, length))
}

/// The two paths of a header, without time stamps, quotes and git's `a/` and `b/`.
fn header_paths(old: &str, new: &str) -> (String, String) {
    let [old, new] = [old, new].map(|it| unquote(it.split('\t').next().unwrap_or(it)));
    let bare = |path: &str, prefix: &str| {
        path.strip_prefix(prefix).or((path == NO_FILE).then_some(path)).map(str::to_owned)
    };
    bare(&old, "a/").zip(bare(&new, "b/")).unwrap_or((old, new))
}

/// git quotes a path with unusual characters as C would, with bytes in octal.
fn unquote(path: &str) -> String {
    let path = path.trim();
    let Some(mut rest) =
        path.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map(str::as_bytes)
    else {
        return path.into();
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, after) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = after;
    }
}
