//! Every dialect at every split, and the properties that hold for any input.

mod written;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::scanner::Found;
use super::*;
use crate::protocol::ToolSpec;
use crate::provider::fuzz;

fn tools() -> Vec<ToolSpec> {
    let tool = |name: &str, description: &str, properties| ToolSpec {
        name: name.into(),
        description: description.into(),
        parameters: json!({"type": "object", "properties": properties}),
    };
    vec![
        tool("read", "", json!({"path": {"type": "string"}, "limit": {"type": "integer"}})),
        tool("use_tool", "Call another. Tools: git_diff (changes, staged or not), jobs", json!({})),
    ]
}

fn show(delta: Delta<'_>, shown: &mut String) {
    if let Delta::Text(text) = delta {
        shown.push_str(text);
    }
}

/// What a reply came to, and what was streamed as text.
fn scan<'a>(chunks: impl IntoIterator<Item = &'a str>, is_constrained: bool) -> (Found, String) {
    let tools = tools();
    let (mut scanner, mut answer) = (Scanner::new(Offered(&tools)), AnswerReader::default());
    let (mut whole, mut streamed) = (String::new(), String::new());
    let sink: DeltaSink<'_> = &mut |delta| show(delta, &mut streamed);
    for chunk in chunks {
        whole.push_str(chunk);
        if is_constrained {
            answer.push(chunk, &mut scanner, sink);
        } else {
            scanner.push(chunk, sink);
        }
    }
    let found = answer.finish().or_else(|| scanner.finish(sink));
    (found.unwrap_or(Found { text: whole, ..Found::default() }), streamed)
}

fn characters(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(|_| true)
}

#[track_caller]
fn at_every_split(reply: &str, is_constrained: bool) -> Found {
    let (found, streamed) = scan([reply], is_constrained);
    assert_eq!(streamed.trim_end(), found.text.trim_end(), "{reply}");
    assert_eq!(scan(characters(reply), is_constrained).0, found, "{reply}");
    for (at, _) in reply.char_indices() {
        let (split, shown) = scan([&reply[..at], &reply[at..]], is_constrained);
        assert_eq!(split, found, "{reply} at {at}");
        let has_lone_end = reply.contains("</think>") && !reply.contains("<think>");
        assert!(shown == streamed || has_lone_end, "{reply} at {at} showed {shown}");
    }
    found
}

/// Each call as `[name, arguments]`, or `[name, null]` if it must not run.
fn calls(found: &Found) -> Value {
    let calls = found.calls.iter();
    calls.map(|call| json!([call.name, call.fault.is_none().then_some(&call.arguments)])).collect()
}

/// Each is a call of `read` with the path `a, b` and the limit 5.
const MARKED: &[&str] = &[
    r#"<tool_call>{"name":"read","arguments":{"path":"a, b","limit":5}}</tool_call>"#,
    "<tool_call>\n```json\n{name: 'read', arguments: {path: 'a, b', limit: 5,},}\n```\n</tool_call>",
    r#"<tool_call>{"arguments":"{\"path\":\"a, b\",\"limit\":5}","name":"read"}"#,
    r#"<tool_call>[{"name":"read","arguments":{"path":"a, b","limit":5}}]</tool_call>"#,
    "<tool_call>\n<function=read>\n<parameter=path>\na, b\n</parameter>\n<parameter=limit>\n5\n</parameter>\n</function>\n</tool_call>",
    "<function=read><parameter=path>a, b</parameter><parameter=limit>5</parameter></function></tool_call>",
    r#"<function=read>{"path":"a, b","limit":5}</function>"#,
    r#"<|python_tag|>{"name":"read","parameters":{"path":"a, b","limit":5}}<|eom_id|>"#,
    r#"<|python_tag|>[read(path="a, b", limit=5)]"#,
    r#"[TOOL_CALLS][{"name":"read","arguments":{"path":"a, b","limit":5},"id":"abcdefghi"}]"#,
    r#"[TOOL_CALLS]read{"path":"a, b","limit":5}"#,
    r#"[TOOL_CALLS]read[ARGS]{"path":"a, b","limit":5}"#,
    r#"<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path":"a, b","limit":5}<|call|>"#,
    r#"<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{"path":"a, b","limit":5}<|call|>"#,
    r#"<|channel|>analysis to=functions.read<|message|>{"path":"a, b","limit":5}"#,
    "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"read\">\n<｜DSML｜parameter name=\"path\" string=\"true\">a, b</｜DSML｜parameter>\n<｜DSML｜parameter name=\"limit\" string=\"false\">5</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
    r#"<｜｜DSML｜｜tool_calls><||DSML||invoke name="read"><|DSML|parameter name="path" string="true">a, b</|DSML|parameter><|DSML|parameter name="limit">5</|DSML|parameter></||DSML||invoke></｜｜DSML｜｜tool_calls>"#,
    r#"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path":"a, b","limit":5}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"#,
    "<｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\n{\"path\":\"a, b\",\"limit\":5}\n```<｜tool▁call▁end｜>",
    r#"<|tool_call>call:read{path:<|"|>a, b<|"|>,limit:5}<tool_call|>"#,
    "```tool_code\nprint(read(path='a, b', limit=5))\n```",
];

/// The same call in the forms that count only as a whole reply.
const BARE: &[&str] = &[
    r#"{"name": "read", "parameters": {"path": "a, b", "limit": 5}}"#,
    "\n```json\n{\"name\": \"read\", \"arguments\": {\"path\": \"a, b\", \"limit\": 5}}\n```\n",
    r#"{"type":"function","function":{"name":"read","arguments":{"path":"a, b","limit":5}}}"#,
    r#"[read(path="a, b", limit=5)]"#,
    r#" to=functions.read<|channel|>commentary<|message|>{"path":"a, b","limit":5}<|call|>"#,
];

fn the_call() -> Value {
    json!(["read", {"path": "a, b", "limit": 5}])
}

#[test]
fn every_dialect_is_recovered_and_hidden() {
    for reply in MARKED.iter().chain(BARE) {
        let found = at_every_split(reply, false);
        assert_eq!((calls(&found), &*found.text), (json!([the_call()]), ""), "{reply}");
    }
}

#[test]
fn prose_around_calls_is_kept() {
    for call in MARKED {
        let found = at_every_split(&format!("Is `a` < [b]?\n{call}\n{call}\nSoon."), false);
        assert_eq!(calls(&found), json!([the_call(), the_call()]), "{call}");
        assert_eq!(found.text, "Is `a` < [b]?\nSoon.");
    }
}

#[test]
fn examples_and_unknown_tools_stay_text() {
    for call in MARKED.iter().chain(BARE) {
        let mut replies =
            vec![format!("Like this:\n````\n{call}\n````"), call.replace("read", "weather")];
        if !call.contains('\n') {
            replies.push(format!("Write `{call}`"));
            replies.push(format!("The file says:\n> {call}"));
            replies.push(format!("A model writes {call} to see a file."));
        }
        for reply in replies {
            let found = at_every_split(&reply, false);
            assert_eq!(found, Found { text: reply, ..Found::default() });
        }
    }
    for reply in [
        r#"{"name": "read", "version": "1.0"}"#,
        r#"{"name": "read", "description": "A tool", "parameters": {}}"#,
        r#"{"name": "read", "arguments": {}} is what I would send."#,
        "[read(2)](https://example.com) is a system call",
        "The <tool_call> tag and the </think> tag are markup, as is <think>.",
    ] {
        assert_eq!(at_every_split(reply, false), Found { text: reply.into(), ..Found::default() });
    }
}

#[test]
fn a_call_cut_off_anywhere_never_runs_with_other_arguments() {
    for reply in MARKED.iter().chain(BARE) {
        for (at, _) in reply.char_indices() {
            let found = scan([&reply[..at]], false).0;
            let runs = found.calls.iter().any(|call| call.fault.is_none());
            assert!(!runs || calls(&found) == json!([the_call()]), "{}", &reply[..at]);
        }
        if !reply.contains(r#""function""#) && !reply.contains(r#"{"arguments""#) {
            let found = at_every_split(&reply[..reply.find(", b").unwrap()], false);
            assert_eq!((calls(&found), &*found.text), (json!([["read", null]]), ""), "{reply}");
        }
    }
}

#[test]
fn values_keep_their_type_and_their_text() {
    let cases = [
        ("<function=read><parameter=path>123</parameter></function>", "123"),
        (
            "<function=read><parameter=path>\n x</parameter>y\n\n</parameter></function>",
            " x</parameter>y\n",
        ),
        (
            "<tool_call>{'name':'read','arguments':{'path':'a\n\"\\d\\'</tool_call>'}}",
            "a\n\"\\d'</tool_call>",
        ),
        (r#"[TOOL_CALLS]read{"path":"\u00e9\ud834\udd1e </think>"}"#, "é\u{1d11e} </think>"),
        ("[read(path='''it's''')]", "it's"),
    ];
    for (reply, path) in cases {
        assert_eq!(calls(&at_every_split(reply, false)), json!([["read", {"path": path}]]));
    }
}

#[test]
fn tools_behind_use_tool_count_as_offered() {
    let call = |name| format!(r#"{{"name": "{name}", "arguments": {{}}}}"#);
    assert_eq!(calls(&at_every_split(&call("jobs"), false)), json!([["jobs", {}]]));
    assert_eq!(calls(&at_every_split(&call("staged"), false)), json!([]));
}

#[test]
fn reasoning_is_set_apart() {
    let call = MARKED[0];
    let considered = format!("Maybe\n{call}\nNo.");
    let cases = [
        ("\n<think>\nHm.\n</think>\n\nYes.".to_owned(), "Hm.", "Yes.", 0),
        ("Hm.\n</think>\n\nYes.".into(), "Hm.", "Yes.", 0),
        ("<think>Hm.".into(), "Hm.", "", 0),
        (format!("<think>Hm.\n{call}"), "Hm.", "", 1),
        (format!("<think>Hm.</think>{}", BARE[0]), "Hm.", "", 1),
        (format!("<think>{considered}</think>Yes."), &considered, "Yes.", 0),
        (format!("{considered}</think>Yes."), &considered, "Yes.", 0),
        (
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>".into(),
            "Hm.",
            "Yes.",
            0,
        ),
    ];
    for (reply, thinking, text, calls) in cases {
        let found = at_every_split(&reply, false);
        assert_eq!((&*found.thinking, &*found.text, found.calls.len()), (thinking, text, calls));
    }
}

#[test]
fn a_later_mention_of_the_end_of_reasoning_does_not_undo_a_call() {
    let (call, mention) = (MARKED[0], MARKED[0].replace("a, b", "</think>"));
    for (rest, count) in [(format!("And\n{mention}"), 2), ("It may hold `</think>`.".into(), 1)] {
        let found = at_every_split(&format!("{call}\n{rest}"), false);
        assert_eq!((found.calls.len(), &*found.thinking), (count, ""), "{rest}");
    }
}

#[test]
fn ordinary_text_is_not_held_back() {
    for text in ["Hi", "a < b", "[link](x", "```rust\nfn main", "{\"total\": 1", "```json\n[1, 2"] {
        let (tools, mut shown) = (tools(), String::new());
        let mut scanner = Scanner::new(Offered(&tools));
        characters(text).for_each(|chunk| scanner.push(chunk, &mut |it| show(it, &mut shown)));
        assert_eq!(shown, text);
    }
}

#[test]
fn a_constrained_reply_is_an_answer_or_a_call() {
    let answer =
        "{\n \"name\": \"answer\", \"arguments\": {\"text\": \"\\\"\\ud834\\udd1e\\n<think>\"}}";
    assert_eq!(at_every_split(answer, true).text, "\"\u{1d11e}\n<think>");
    assert_eq!(calls(&at_every_split(BARE[0], true)), json!([the_call()]));
    assert_eq!(at_every_split("Plain.", true).text, "Plain.");
}

#[test]
fn nesting_is_bounded() {
    let deep = format!(r#"{{"path": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert!(call_from_json("read", &deep).fault.is_some());
}

/// Pieces of the replies above, cut anywhere, with any text between them.
fn jumble() -> impl Strategy<Value = Vec<String>> {
    let others = [
        "<think>",
        "</think>",
        "\n```\n",
        "`",
        r#"{"name":"answer","arguments":{"text":"\u00e9"}}"#,
    ];
    let source = prop::sample::select([MARKED, BARE, &others].concat());
    let piece = (source, 0..40usize, 0..200usize).prop_map(|(text, skip, take)| {
        text.chars().skip(skip.saturating_sub(25)).take(take).collect::<String>()
    });
    prop::collection::vec(prop_oneof![4 => piece, 1 => ".{0,6}"], 0..8)
}

proptest! {
    #![proptest_config(fuzz::config(1500))]

    #[test]
    fn chunks_never_change_the_result(pieces in jumble(), is_constrained: bool) {
        let reply = pieces.concat();
        let whole = scan([reply.as_str()], is_constrained).0;
        prop_assert_eq!(&scan(pieces.iter().map(String::as_str), is_constrained).0, &whole);
        prop_assert_eq!(&scan(characters(&reply), is_constrained).0, &whole);
    }
}
