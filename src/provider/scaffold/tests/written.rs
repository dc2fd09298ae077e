//! Calls with any arguments, written in each dialect and with each habit that is repaired.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::{calls, scan};
use crate::protocol::Arguments;
use crate::provider::fuzz;
use crate::provider::scaffold::call_from_json;

/// Before and after the arguments.
const FRAMES: &[[&str; 2]] = &[
    [r#"<tool_call>{"name": "read", "arguments": "#, "}</tool_call>"],
    ["<tool_call>\n```json\n{name: 'read', parameters: ", "}\n```\n</tool_call>"],
    ["<function=read>", "</function>"],
    [r#"<|python_tag|>{"name": "read", "parameters": "#, "}<|eom_id|>"],
    [r#"[TOOL_CALLS][{"name": "read", "arguments": "#, "}]"],
    ["[TOOL_CALLS]read[ARGS]", ""],
    ["<|channel|>commentary to=functions.read<|message|>", "<|call|>"],
    ["<｜tool▁call▁begin｜>read<｜tool▁sep｜>", "<｜tool▁call▁end｜>"],
    ["<|tool_call>call:read", "<tool_call|>"],
];

#[derive(Debug, Clone, Copy)]
struct Habits {
    quote: &'static str,
    gap: &'static str,
    bare_keys: bool,
    trailing_commas: bool,
    raw_line_feeds: bool,
    python_literals: bool,
}

fn habits() -> impl Strategy<Value = Habits> {
    let quote = select(&["\"", "\"", "'", "'''", "<|\"|>"][..]);
    (quote, select(&["", " ", "\n  ", "\r\n"][..]), any::<[bool; 4]>()).prop_map(
        |(quote, gap, [bare_keys, trailing_commas, raw_line_feeds, python_literals])| Habits {
            quote,
            gap,
            bare_keys,
            trailing_commas,
            raw_line_feeds,
            python_literals,
        },
    )
}

impl Habits {
    fn string(self, text: &str) -> String {
        let quote = self.quote;
        let escape = |c: char| match c {
            // Gemma escapes nothing, so its strings cannot hold its quote's bar.
            _ if quote.starts_with('<') => c.to_string(),
            '\n' if !self.raw_line_feeds => "\\n".into(),
            '\n' | ' '..='~' if c != '\\' && !quote.starts_with(c) => c.to_string(),
            '\\' | '"' | '\'' => format!("\\{c}"),
            _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        };
        if quote.starts_with('<') && text.contains(['|', '｜']) {
            return json!(text).to_string();
        }
        format!("{quote}{}{quote}", text.chars().map(escape).collect::<String>())
    }

    fn list(self, [open, close]: [&str; 2], items: Vec<String>) -> String {
        let last = if self.trailing_commas && !items.is_empty() { "," } else { "" };
        let gap = self.gap;
        format!("{open}{gap}{}{last}{gap}{close}", items.join(&format!(",{gap}")))
    }

    fn write(self, value: &Value) -> String {
        let member = |(key, value): (&String, _)| {
            let is_word = !key.is_empty() && key.bytes().all(|it| it.is_ascii_alphabetic());
            let key = if self.bare_keys && is_word { key.clone() } else { self.string(key) };
            format!("{key}:{}{}", self.gap, self.write(value))
        };
        match value {
            Value::String(text) => self.string(text),
            Value::Array(all) => {
                self.list(["[", "]"], all.iter().map(|it| self.write(it)).collect())
            }
            Value::Object(all) => self.list(["{", "}"], all.iter().map(member).collect()),
            Value::Null if self.python_literals => "None".into(),
            Value::Bool(is) if self.python_literals => if *is { "True" } else { "False" }.into(),
            plain => plain.to_string(),
        }
    }
}

/// A call of `read`, and the arguments that it means.
fn written() -> impl Strategy<Value = (String, Arguments)> {
    let as_json = (select(FRAMES), habits(), fuzz::arguments()).prop_map(
        |([before, after], habits, arguments)| {
            (format!("{before}{}{after}", habits.write(&json!(arguments))), arguments)
        },
    );
    let as_python = (habits(), fuzz::arguments()).prop_map(|(habits, arguments)| {
        let each = arguments.iter().map(|(key, value)| format!("{key}={}", habits.write(value)));
        (format!("<|python_tag|>[read{}]", habits.list(["(", ")"], each.collect())), arguments)
    });
    let as_tags = (fuzz::text(), any::<u32>(), any::<bool>()).prop_map(|(path, limit, is_qwen)| {
        let text = if is_qwen {
            format!(
                "<tool_call>\n<function=read>\n<parameter=path>\n{path}\n</parameter>\n\
                 <parameter=limit>\n{limit}\n</parameter>\n</function>\n</tool_call>"
            )
        } else {
            format!(
                "<｜DSML｜invoke name=\"read\"><｜DSML｜parameter name=\"path\" string=\"true\">{path}\
                 </｜DSML｜parameter><｜DSML｜parameter name=\"limit\" string=\"false\">{limit}\
                 </｜DSML｜parameter></｜DSML｜invoke>"
            )
        };
        (text, Arguments::from_iter([("path".into(), path.into()), ("limit".into(), limit.into())]))
    });
    prop_oneof![4 => as_json, 1 => as_python, 1 => as_tags]
}

proptest! {
    #![proptest_config(fuzz::config(400))]

    #[test]
    fn sloppy_json_means_what_strict_json_does(arguments in fuzz::arguments(), habits in habits()) {
        for text in [json!(arguments).to_string(), habits.write(&json!(arguments))] {
            let call = call_from_json("read", &text);
            prop_assert_eq!((call.fault, &call.arguments), (None, &arguments), "{}", text);
        }
    }

    #[test]
    fn calls_come_out_as_they_were_meant(
        all in prop::collection::vec(written(), 1..3),
        before in select(&["", "I will look.\n", "<think>Hm.</think>"][..]),
        cuts in fuzz::cuts(),
    ) {
        let texts: Vec<_> = all.iter().map(|(text, _)| text.as_str()).collect();
        let reply = format!("{before}{}", texts.join("\n"));
        let (found, streamed) = scan(fuzz::pieces(&reply, &cuts), false);
        let meant: Value = all.iter().map(|(_, arguments)| json!(["read", arguments])).collect();
        prop_assert_eq!(calls(&found), meant, "{}", reply);
        prop_assert_eq!(streamed.as_str(), if before.starts_with('I') { before } else { "" });
    }

    #[test]
    fn a_cut_off_call_runs_as_meant_or_not_at_all((text, meant) in written(), end: Index) {
        let reply = &text[..text.floor_char_boundary(end.index(text.len()))];
        for call in scan([reply], false).0.calls.iter().filter(|call| call.fault.is_none()) {
            prop_assert_eq!(&call.arguments, &meant, "{}", reply);
        }
    }

    #[test]
    fn a_damaged_call_reads_the_same_however_it_is_split(
        (mut reply, _) in written(),
        damage in prop::collection::vec((any::<Index>(), 0..12usize, fuzz::text()), 1..4),
        cuts in fuzz::cuts(),
        is_constrained: bool,
    ) {
        for (at, length, text) in damage {
            let at = at.index(reply.len() + 1);
            let range = reply.floor_char_boundary(at)..reply.floor_char_boundary(at + length);
            reply.replace_range(range, &text);
        }
        let whole = scan([reply.as_str()], is_constrained).0;
        prop_assert_eq!(scan(fuzz::pieces(&reply, &cuts), is_constrained).0, whole, "{}", reply);
    }
}
