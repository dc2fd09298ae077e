//! Looks through commands that run other commands.
//!
//! Rules that restrict see every layer. Rules that allow see through a layer only if it gives the
//! inner command no new power: `timeout 5 make` is `make`, and `sudo make` is not.

use super::parse::Reader;
use super::script::{Clarity, Part};
use super::word::{Kind, Word, has_option, is_one_of, join};

const MOST_WRAPPERS: usize = 16;

struct Wrapper {
    name: &'static str,
    /// Short options that take a value.
    valued: &'static str,
    /// Short options that give no new power. `None` if the wrapper itself does.
    harmless: Option<&'static str>,
    /// How many operands come before the command.
    operands: usize,
}

const fn wrapper(name: &'static str, valued: &'static str, harmless: &'static str) -> Wrapper {
    Wrapper { name, valued, harmless: Some(harmless), operands: 0 }
}

const WRAPPERS: &[Wrapper] = &[
    wrapper("builtin", "", ""),
    wrapper("command", "", "p"),
    wrapper("env", "aCPu", ""),
    wrapper("exec", "a", ""),
    wrapper("ionice", "cn", "cn"),
    wrapper("nice", "n", "n"),
    wrapper("nohup", "", ""),
    wrapper("stdbuf", "eio", "eio"),
    wrapper("time", "fo", "p"),
    wrapper("xargs", "adEIJLnPs", "0dLnPrt"),
    Wrapper { operands: 1, ..wrapper("timeout", "ks", "ksv") },
    Wrapper { harmless: None, ..wrapper("busybox", "", "") },
    Wrapper { harmless: None, ..wrapper("doas", "Cu", "") },
    Wrapper { harmless: None, ..wrapper("setsid", "", "") },
    Wrapper { harmless: None, ..wrapper("sudo", "CDghpRrTtUu", "") },
];

pub const SHELLS: &str = "bash sh dash ash zsh ksh fish";

/// These run some of their arguments, each in a syntax of its own.
const RUNNERS: &str = "alias bunx chroot chrt coproc faketime fakeroot flock hash ltrace npx \
    nsenter parallel pkexec pwsh runuser script ssh strace su taskset trap unbuffer unshare uvx \
    valgrind watch";
/// These do so after one of [`RUNNING_VERBS`].
const MANAGERS: &str = "bundle conda direnv docker git mise npm pdm pipenv pnpm podman poetry \
    rustup uv yarn";
const RUNNING_VERBS: &str = "run exec dlx foreach --exec -x";

/// The grammar reads these as programs in some places where bash does not.
const KEYWORDS: &str = "! { } [[ case coproc do done elif else esac fi for function if select \
    then until while";

/// Variables that change only how a program reports.
const HARMLESS_VARIABLES: &str = "CARGO_TERM_COLOR CI FORCE_COLOR LANG LC_ALL NO_COLOR NODE_ENV \
    PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TZ";

/// Whether a program's job is to run its arguments.
pub fn runs_arguments(program: &str) -> bool {
    WRAPPERS.iter().any(|wrapper| wrapper.name == program)
        || is_one_of(program, RUNNERS)
        || program == "eval"
}

impl Reader {
    pub fn command(&mut self, words: &[Word]) {
        if self.wrappers == MOST_WRAPPERS {
            return self.script.blur(Clarity::Opaque);
        }
        let within_part = self.within_part;
        self.wrappers += 1;
        self.layer(words);
        self.wrappers -= 1;
        self.within_part = within_part;
    }

    fn layer(&mut self, whole: &[Word]) {
        let count = whole.iter().take_while(|word| word.assignment().is_some()).count();
        let (variables, words) = whole.split_at(count);
        let Some((first, arguments)) = words.split_first() else { return self.part(whole) };
        self.script.commands.push(words.to_vec());
        let Some(program) = first.program().filter(|name| !is_one_of(name, KEYWORDS)) else {
            return self.script.blur(Clarity::Opaque);
        };
        if !variables.iter().all(is_harmless_variable) {
            self.part(whole);
        }
        if !first.is_exact() || first.trusted_name() != program {
            self.part(words);
        }
        match program.as_str() {
            "eval" => {
                self.inline(arguments.strip_prefix(&[Word::exact("--")]).unwrap_or(arguments))
            }
            "command" if arguments.first().is_some_and(|word| is_one_of(&word.text, "-v -V")) => {
                self.part(words);
            }
            "source" | "." => self.script_file(words, arguments),
            "find" => self.find(words),
            shell if is_one_of(shell, SHELLS) => self.shell(words),
            _ => match WRAPPERS.iter().find(|wrapper| wrapper.name == program) {
                Some(wrapper) => self.unwrap(wrapper, words),
                None => {
                    self.part(words);
                    let is_verb = |word: &Word| is_one_of(&word.text, RUNNING_VERBS);
                    if is_one_of(&program, RUNNERS) {
                        self.guess(&join(arguments));
                    } else if is_one_of(&program, MANAGERS)
                        && let Some(verb) = arguments.iter().position(is_verb)
                    {
                        self.guess(&join(&arguments[verb + 1..]));
                    }
                }
            },
        }
    }

    /// Makes these words a part as they stand, so that nothing inside them is another.
    fn part(&mut self, words: &[Word]) {
        if !std::mem::replace(&mut self.within_part, true) && !words.is_empty() {
            self.script.parts.push(Part { words: words.to_vec(), writes_file: false });
        }
    }

    fn unwrap(&mut self, wrapper: &Wrapper, words: &[Word]) {
        let (mut harmless, mut is_unclear) = (wrapper.harmless.is_some(), false);
        let mut at = 1;
        while let Some(option) = words.get(at).filter(|word| word.text.starts_with('-')) {
            at += 1;
            if option.text == "--" {
                break;
            }
            let letters = option.letters().unwrap_or_default();
            // A long option may take the next word, and `env -S` splits a string into words.
            is_unclear |= letters.is_empty() || letters.contains('S');
            for (offset, letter) in letters.char_indices() {
                harmless &= wrapper.harmless.is_some_and(|known| known.contains(letter));
                if wrapper.valued.contains(letter) {
                    at += usize::from(offset + 1 == letters.len());
                    break;
                }
            }
        }
        if is_unclear {
            self.guess(&join(&words[1..]).replace("-S", " "));
            harmless = false;
        }
        let (own, inner) = words.split_at(words.len().min(at + wrapper.operands));
        if !harmless || inner.is_empty() || !own.iter().all(Word::is_exact) {
            self.part(words);
        }
        let mut inner = inner.to_vec();
        if wrapper.name == "xargs" && !inner.is_empty() {
            inner.push(Word { text: "...".into(), kind: Kind::Unknown });
        }
        self.command(&inner);
    }

    fn shell(&mut self, words: &[Word]) {
        let mut at = 1;
        while let Some(option) = words.get(at).filter(|word| word.text.starts_with(['-', '+'])) {
            at += 1 + match option.text.strip_prefix("--") {
                Some(long) => usize::from(is_one_of(long, "rcfile init-file")),
                None => option.text.matches(['o', 'O']).count(),
            };
        }
        let (own, operands) = words.split_at(at.min(words.len()));
        if !has_option(own, "c", &[]) {
            let only_reports = has_option(own, "", &["--version", "--help"]);
            let call = if has_option(own, "s", &[]) { &[] } else { operands };
            return if only_reports { self.part(words) } else { self.script_file(words, call) };
        }
        let is_usual = |word: &Word| {
            word.letters().is_some_and(|letters| letters.chars().all(|c| "celoux".contains(c)))
                || word.text == "pipefail"
        };
        if !is_one_of(words[0].trusted_name(), "bash sh") || !own[1..].iter().all(is_usual) {
            self.part(words);
        }
        self.inline(&operands[..operands.len().min(1)]);
    }

    /// A script in a file is a program like any other. One that is piped in could be anything.
    fn script_file(&mut self, words: &[Word], call: &[Word]) {
        self.part(words);
        match call.first() {
            Some(file) if file.program().is_some() && !file.text.starts_with("/dev/") => {
                self.script.commands.push(call.to_vec());
            }
            _ => self.script.blur(Clarity::Opaque),
        }
    }

    fn inline(&mut self, words: &[Word]) {
        let text = words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        if !words.iter().all(Word::is_exact) {
            self.script.blur(Clarity::Opaque);
        }
        self.source(&text);
    }

    fn find(&mut self, words: &[Word]) {
        self.part(words);
        for action in words.split(|word| is_one_of(&word.text, "-exec -execdir -ok -okdir")).skip(1)
        {
            let end = action.iter().position(|word| is_one_of(&word.text, "; +"));
            self.command(&action[..end.unwrap_or(action.len())]);
        }
    }
}

fn is_harmless_variable(word: &Word) -> bool {
    let is_harmless =
        |(name, value): (&str, &str)| is_one_of(name, HARMLESS_VARIABLES) && !value.contains('/');
    word.is_exact() && word.assignment().is_some_and(is_harmless)
}
