//! Commands that plainly change nothing, run nothing else, and read only the files that they name.
//!
//! Everything is listed by what is allowed, so an option that is unknown here is never plain. That
//! leaves out recursive searches, which read hidden files, and most of git, which runs programs
//! named in a repository's config.

use super::word::{Word, is_one_of};

/// The program, its short options without a value, and those with one.
const READERS: &[(&str, &str, &str)] = &[
    ("cat", "AbEensTtv", ""),
    ("cmp", "bls", ""),
    ("cut", "s", "bcdf"),
    ("du", "achkms", "d"),
    ("grep", "abcEFGHhIiLlnoPqsvwx", "ABCem"),
    ("head", "0123456789qv", "cn"),
    ("ls", "1AadFGhilpRrSst", ""),
    ("nl", "", "bnsw"),
    ("sort", "bdfghMnrsuV", "kt"),
    ("stat", "", "cf"),
    ("tail", "0123456789qv", "cn"),
    ("wc", "clLmw", ""),
];

/// These read no file, whatever their arguments.
const TALKERS: &str =
    "basename dirname echo false id pwd seq sleep tr true type uname which whoami";

const FIND_TESTS: &str = "-a -and -depth -empty -iname -ipath -maxdepth -mindepth -mmin -mtime \
    -name -not -o -or -path -print -print0 -prune -regex -size -type";

/// The words that may be paths it reads, if the command is plainly read-only.
pub fn paths(command: &[Word]) -> Option<Vec<&str>> {
    let (program, arguments) =
        command.split_first().filter(|_| command.iter().all(Word::is_exact))?;
    let texts: Vec<_> = arguments.iter().map(|word| word.text.as_str()).collect();
    match (program.trusted_name(), texts.as_slice()) {
        (talker, _) if is_one_of(talker, TALKERS) => Some(Vec::new()),
        ("date" | "uniq", [])
        | ("uniq", ["-c" | "-d" | "-u"])
        | ("command", ["-v", _])
        | ("git", ["branch", "--show-current"] | ["rev-parse", "HEAD" | "--show-toplevel"]) => {
            Some(Vec::new())
        }
        ("cd", [folder]) if !folder.starts_with('-') && !folder.contains("..") => Some(texts),
        ("sed", ["-n", lines, files @ ..]) if prints_lines(lines) => operands(files, "", ""),
        ("find", _) => {
            let is_known = |text: &&str| {
                !text.starts_with('-') || is_one_of(text, FIND_TESTS) || text.parse::<i32>().is_ok()
            };
            let folders = texts.iter().copied().take_while(|text| !text.starts_with('-'));
            texts.iter().all(is_known).then(|| folders.collect())
        }
        (name, _) => {
            let (_, flags, valued) = READERS.iter().find(|reader| reader.0 == name)?;
            operands(&texts, flags, valued)
        }
    }
}

/// A script such as `10,20p`.
fn prints_lines(script: &str) -> bool {
    script.strip_suffix('p').is_some_and(|lines| lines.chars().all(|c| "0123456789,$".contains(c)))
}

/// An option's separate value counts as an operand, which errs on the side of asking.
fn operands<'a>(arguments: &[&'a str], flags: &str, valued: &str) -> Option<Vec<&'a str>> {
    let is_known = |argument: &&str| {
        let letters = argument.strip_prefix('-').unwrap_or_default();
        letters.chars().take_while(|c| !valued.contains(*c)).all(|c| flags.contains(c))
    };
    arguments.iter().all(is_known).then(|| arguments.to_vec())
}
