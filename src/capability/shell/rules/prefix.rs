//! The words that a rule or a grant names, and the commands that they match.
//!
//! A prefix that allows is read to the letter. One that restricts is read generously.

use super::word::{Kind, Word, could_expand_to, has_option, is_one_of, join};
use super::wrappers::{SHELLS, runs_arguments};

/// Programs whose first operand says what they will do.
const WITH_VERBS: &str = "apt apt-get brew bun bundle cargo composer conda deno docker dotnet gem \
    gh git go gradle gradlew helm just kubectl make mix mvn npm pip pip3 pnpm podman poetry \
    rustup swift systemctl terraform uv yarn zig";
/// Verbs that need the next word too.
const OPEN_VERBS: &str = "run run-script exec x dlx tool compose pip pr issue repo stash remote \
    submodule worktree";
const INTERPRETERS: &str = "python node nodejs ruby perl php lua rscript osascript source .";
/// One more argument would make these do something else altogether.
const NEVER_GRANTED: &str = "awk chgrp chmod chown cp curl dd find kill killall ln mv pkill rm \
    rsync scp sed shred tar tee truncate wget";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// It depends on a variable.
    Perhaps,
    Yes,
}

#[derive(Debug, Clone)]
pub struct Prefix(pub Vec<Word>);

impl Prefix {
    /// A last `*`, as other tools' rules have, adds nothing to a prefix and is dropped.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let words =
            shlex::split(text.strip_suffix(":*").or(text.strip_suffix(" *")).unwrap_or(text))?;
        let is_simple = words.first().is_some_and(|program| !program.contains('*'))
            && !words.iter().any(|word| is_one_of(word, "| || && ; & > >> <"));
        is_simple.then(|| Self(words.into_iter().map(Word::exact).collect()))
    }

    pub fn allows(&self, command: &[Word]) -> bool {
        let starts = |command: &[Word]| {
            command.first().is_some_and(|program| {
                program.is_exact() && program.trusted_name() == self.0[0].trusted_name()
            }) && command[1..].starts_with(&self.0[1..])
        };
        starts(command) || starts(&without_git_folder(command))
    }

    /// Options match in any order and place, and others may stand between the operands.
    pub fn restricts(&self, command: &[Word]) -> Match {
        let Some((program, arguments)) = command.split_first() else { return Match::No };
        let (options, operands): (Vec<_>, Vec<_>) =
            self.0[1..].iter().partition(|it| it.is_option());
        let is_given = |option: &&Word| match option.letters() {
            Some(letters) => letters.chars().all(|c| has_option(arguments, &c.to_string(), &[])),
            None => has_option(arguments, "", &[&option.text]) || arguments.contains(option),
        };
        if program.program() != self.0[0].program() || !options.iter().all(is_given) {
            return Match::No;
        }
        let mut wanted = operands.into_iter().peekable();
        let mut may_be_value = false;
        for word in arguments {
            let Some(next) = wanted.peek() else { break };
            let is_option = word.text.starts_with(['-', '+']);
            if word.text == next.text
                || (word.kind == Kind::Pattern && could_expand_to(&word.text, &next.text))
            {
                wanted.next();
            } else if !is_option && !may_be_value {
                return if word.kind == Kind::Unknown { Match::Perhaps } else { Match::No };
            }
            may_be_value = word.is_option() && !word.text.contains('=');
        }
        if wanted.peek().is_none() { Match::Yes } else { Match::No }
    }

    /// The prefix to offer for a lasting yes, if there is one that is narrow enough.
    pub fn narrow(command: &[Word]) -> Option<Self> {
        let command = without_git_folder(command);
        let variables = command.iter().take_while(|word| word.assignment().is_some()).count();
        let (first, arguments) = command[variables..].split_first()?;
        let program = first.program()?;
        let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let operand =
            |at: usize| arguments.get(at).filter(|word| !word.text.starts_with(['-', '+']));
        let is_interpreter = |name: &str| is_one_of(name, INTERPRETERS) || is_one_of(name, SHELLS);
        let count = if program.is_empty() || is_interpreter(program) {
            let is_module = program == "python" && arguments.first()?.text == "-m";
            if is_module { operand(1).map(|_| 2)? } else { operand(0).map(|_| 1)? }
        } else if is_one_of(program, "npx bunx uvx") {
            operand(0).map(|_| 1)?
        } else if is_one_of(program, NEVER_GRANTED) || runs_arguments(program) {
            return None;
        } else if is_one_of(program, WITH_VERBS) {
            match operand(0) {
                Some(verb) if program == "cargo" || !is_one_of(&verb.text, OPEN_VERBS) => 1,
                Some(_) if operand(1).is_some_and(|next| is_interpreter(&next.text)) => {
                    operand(2).map(|_| 3)?
                }
                Some(_) => operand(1).map(|_| 2)?,
                None if arguments.is_empty() && program != "make" => return None,
                None => arguments.len(),
            }
        } else {
            arguments.len()
        };
        let words = &command[..=variables + count];
        words.iter().all(Word::is_exact).then(|| Self(words.to_vec()))
    }
}

impl std::fmt::Display for Prefix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&join(&self.0))
    }
}

/// `git -C sub diff` does what `cd sub && git diff` does.
fn without_git_folder(command: &[Word]) -> Vec<Word> {
    let Some((git, mut rest)) = command.split_first().filter(|it| it.0.trusted_name() == "git")
    else {
        return command.to_vec();
    };
    loop {
        rest = match rest {
            [option, rest @ ..] if option.text == "--no-pager" => rest,
            [option, folder, rest @ ..] if option.text == "-C" && folder.is_exact() => rest,
            _ => return std::iter::once(git).chain(rest).cloned().collect(),
        };
    }
}
