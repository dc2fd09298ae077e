//! The text of a `SKILL.md` or a command file: YAML front matter, then Markdown.
//!
//! The YAML is read as a stream of events and no tree is built, so an alias is never expanded.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, ScanError};

use crate::platform::fs;
use crate::protocol::text::printable;

pub const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_FRONT_BYTES: usize = 32 << 10;
const MAX_ALIASES: usize = 32;
const MAX_DEPTH: usize = 32;
const MAX_NAME_CHARS: usize = 64;

pub struct Document<'a> {
    /// The top-level keys that hold text, in lower case and with `-` for `_`.
    fields: HashMap<String, String>,
    pub body: &'a str,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> anyhow::Result<Self> {
        let is_fence = |line: &str| line.trim_end() == "---";
        let text = text.trim();
        let Some((_, rest)) = text.split_once('\n').filter(|(first, _)| is_fence(first)) else {
            return Ok(Self { fields: HashMap::new(), body: text });
        };
        let lines = rest.split_inclusive('\n').take_while(|line| !is_fence(line));
        let (front, rest) = rest.split_at(lines.map(str::len).sum());
        let body = rest.strip_prefix("---").context("its front matter has no closing `---`")?;
        ensure!(front.len() <= MAX_FRONT_BYTES, "its front matter is larger than 32 KiB");
        let fields = fields_of(front).or_else(|error| match error.downcast_ref::<ScanError>() {
            Some(fault) => fields_of(&with_values_as_text(front)).or_else(|_| {
                let (line, fault) = (fault.marker().line(), fault.info());
                bail!("line {line} of its front matter is not valid YAML: {fault}")
            }),
            None => Err(error),
        })?;
        Ok(Self { fields, body: body.trim() })
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        let value = self.field(key)?.to_ascii_lowercase();
        Some(matches!(&*value, "true" | "yes" | "on"))
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.contains_key(key)
    }
}

/// The text of a file whose path has no links, with Unix line ends and no colour codes.
pub fn read(file: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::with_capacity(16 << 10);
    fs::open(file)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "it is larger than 1 MiB");
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8 text; save it as UTF-8");
    let text = if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text
    };
    Ok(printable(&text).into())
}

/// A name as it is typed after `/`: lower case, with `-` for spaces and most punctuation.
pub fn name_from(title: &str) -> anyhow::Result<String> {
    let title = title.to_lowercase();
    let parts = title.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | ':' | '.'));
    let name = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
    let name = name.trim_matches(|c: char| !c.is_alphanumeric());
    ensure!(
        (1..=MAX_NAME_CHARS).contains(&name.chars().count()),
        "its name must have 1 to {MAX_NAME_CHARS} letters, digits and hyphens"
    );
    Ok(name.into())
}

fn fields_of(front: &str) -> anyhow::Result<HashMap<String, String>> {
    let mut parser = Parser::new_from_str(front);
    let mut anchors = HashMap::new();
    // The keys and values of the top mapping, in turn. One that is not text is left empty.
    let mut items: Vec<String> = Vec::new();
    let (mut depth, mut aliases) = (0, 0);
    loop {
        let is_top = depth == 1;
        match parser.next_token()?.0 {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                items.extend(is_top.then(String::new));
                depth += 1;
                ensure!(depth <= MAX_DEPTH, "its front matter nests more than {MAX_DEPTH} deep");
            }
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(text, _, anchor, _) => {
                if anchor != 0 {
                    anchors.insert(anchor, text.clone());
                }
                items.extend(is_top.then_some(text));
            }
            Event::Alias(anchor) => {
                aliases += 1;
                ensure!(aliases <= MAX_ALIASES, "its front matter has over {MAX_ALIASES} aliases");
                items.extend(is_top.then(|| anchors.get(&anchor).cloned().unwrap_or_default()));
            }
            _ => {}
        }
    }
    let mut items = items.into_iter();
    let pair = || Some((items.next()?.to_lowercase().replace('_', "-"), items.next()?));
    Ok(std::iter::from_fn(pair).collect())
}

/// Rewrites `key: Use when: asked` as a block, since other agents accept it though YAML does not.
fn with_values_as_text(front: &str) -> String {
    let mut in_block = false;
    let rewrite = |line: &str| {
        if line.is_empty() || line.starts_with([' ', '\t']) {
            return if in_block { format!("  {}", line.trim()) } else { line.replace('\t', "  ") };
        }
        let pair = line.split_once(':').filter(|_| !line.starts_with(['#', '-']));
        let pair = pair.and_then(|(key, value)| Some((key, as_text(value.trim())?)));
        in_block = pair.is_some();
        pair.map_or_else(|| line.into(), |(key, text)| format!("{key}: >-\n  {text}"))
    };
    front.lines().map(rewrite).collect::<Vec<_>>().join("\n")
}

/// `None` for a value that opens a block, is well quoted, or has a bracket or quote that its line
/// does not close.
fn as_text(value: &str) -> Option<&str> {
    let (first, rest) = (value.chars().next()?, value.get(1..).unwrap_or_default());
    match first {
        '|' | '>' | '#' => None,
        '"' | '\'' if fields_of(&format!("key: {value}")).is_ok() => None,
        '"' | '\'' => rest.strip_suffix(first).or(rest.contains(first).then_some(value)),
        '[' | '{' => rest.contains([']', '}']).then_some(value),
        // A comment ends a value that was valid as it stood.
        _ => value.split(" #").next().filter(|it| !it.contains(": ")).or(Some(value)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn descriptions_are_read_as_their_authors_meant_them() {
        for (front, meant) in [
            ("description: Use when: asked", "Use when: asked"),
            ("description: Use when: asked\n\tor told", "Use when: asked or told"),
            ("description: >\n  One\n  two\nargument-hint: [a] [b]", "One two"),
            ("description: |-\n  One\n  ---\n  two", "One\n---\ntwo"),
            ("description: \"Say \"hi\" first\"", "Say \"hi\" first"),
            ("description: [Beta] `x` and *y*", "[Beta] `x` and *y*"),
            ("Description: 1.10\nmetadata:\n  description: inner\ntags: [a, b]", "1.10"),
            ("title: &t Shared\ndescription: *t", "Shared"),
        ] {
            let text = format!("\n--- \n{front}\n---\nBody\n---\nMore\n");
            let document = Document::parse(&text).unwrap();
            assert_eq!(document.field("description"), Some(meant), "{front}");
            assert_eq!(document.body, "Body\n---\nMore");
        }
    }

    #[test]
    fn one_loose_value_does_not_change_the_others() {
        let text = "---\ndescription: Use when: asked #1\ndisable-model-invocation: true # risky\n\
                    name: 'it''s' # short\n---";
        let document = Document::parse(text).unwrap();
        assert_eq!(document.flag("disable-model-invocation"), Some(true));
        let fields = ["name", "description"].map(|key| document.field(key).unwrap());
        assert_eq!(fields, ["it's", "Use when: asked #1"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), ..Config::default() })]

        #[test]
        fn any_front_matter_leaves_the_body_whole(front in "[a-cé:&*\\[\\]{}'\"|>#?! \t\n]{0,40}") {
            let text = format!("---\n{front}\n---\nBody");
            match Document::parse(&text) {
                Ok(document) => prop_assert_eq!(document.body, "Body"),
                Err(error) => prop_assert!(error.to_string().contains("front matter")),
            }
        }

        #[test]
        fn a_description_is_read_in_any_style_beside_any_other_line(
            description in "[a-cé][a-cé ,.'\"*&()-]{0,12}[a-c]",
            style in 0..5_usize,
            other in prop::sample::select(&[
                "", "# note", "when: Use when: asked", "hint: [a] [b]", "tags:\n  - a\n  - b",
                "metadata:\n\tdescription: inner", "say: \"a \"b\" c\"", "tools: `x` @y",
            ][..]),
            comment in "( # note)?",
            is_first: bool,
        ) {
            let value = match style {
                0 => format!("{description}{comment}"),
                1 => format!("{}{comment}", serde_json::json!(description)),
                2 => format!("'{}'{comment}", description.replace('\'', "''")),
                3 => format!(">-{comment}\n  {description}"),
                _ => format!("{comment}\n  {description}"),
            };
            let mut lines = [format!("description: {value}"), other.into()];
            lines.rotate_left(usize::from(is_first));
            let text = format!("---\n{}\n---\nBody", lines.join("\n"));
            let document = Document::parse(&text).unwrap();
            prop_assert_eq!(document.field("description"), Some(&*description));
        }

        #[test]
        fn a_name_is_stable_and_never_a_path(title in "[a-cÉ./\\\\:_ -]{0,12}") {
            if let Ok(name) = name_from(&title) {
                prop_assert!(!name.contains(['/', '\\']) && !name.starts_with('.'));
                prop_assert_eq!(name_from(&name).unwrap(), name);
            }
        }
    }
}
