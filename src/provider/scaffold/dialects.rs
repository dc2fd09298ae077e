//! The ways in which model families write a tool call as text.

use serde_json::Value;

use super::cursor::Cursor;
use super::offered::Offered;
use super::sloppy::{self, call};
use crate::protocol::{Arguments, ToolCall};

/// The name of a call that broke off before its own.
const UNNAMED: &str = "unknown";

/// Tags that announce calls and say nothing else.
const OPENERS: &[&str] = &[
    "<tool_call>",
    "<|tool_call>",
    "<|python_tag|>",
    "[TOOL_CALLS]",
    "<|DSML|tool_calls>",
    "<|DSML|function_calls>",
    "<|tool_calls_begin|>",
    "<|tool_call_begin|>",
    "```tool_code",
];

const CLOSERS: &[&str] = &[
    "</tool_call>",
    "<tool_call|>",
    "</function>",
    "</|DSML|tool_calls>",
    "</|DSML|function_calls>",
    "<|tool_call_end|>",
    "<|tool_calls_end|>",
    "<|call|>",
    "<|eom_id|>",
    "<|eot_id|>",
];

const NAME_KEYS: [&str; 2] = ["name", "tool"];
const ARGUMENT_KEYS: [&str; 3] = ["arguments", "parameters", "args"];
const OTHER_KEYS: [&str; 3] = ["type", "id", "function"];

pub enum Marked {
    Calls(Vec<ToolCall>),
    /// Well-formed, but for a tool that was not offered.
    Foreign,
}

pub fn starts_markup(cursor: &mut Cursor<'_>) -> bool {
    cursor.sees(|cursor| cursor.eat_any(OPENERS) || cursor.eat_any(&["<function=", "<|DSML|inv"]))
}

/// The calls in markup that follow each other from here on.
pub fn marked(cursor: &mut Cursor<'_>, tools: Offered<'_>) -> Option<Marked> {
    let is_ours = |calls: &Vec<ToolCall>| {
        calls.iter().all(|call| tools.has(&call.name) || call.name == UNNAMED && is_broken(call))
    };
    let mut calls = cursor.attempt(|cursor| one_marked(cursor, tools))?;
    if !is_ours(&calls) {
        return (!calls.iter().any(is_broken)).then_some(Marked::Foreign);
    }
    while let Some(more) = cursor.attempt(|cursor| {
        starts_markup(cursor.skip_space()).then(|| one_marked(cursor, tools))?.filter(is_ours)
    }) {
        calls.extend(more);
    }
    Some(Marked::Calls(calls))
}

/// Calls with no markup, which count only if they are all the rest of the reply.
pub fn bare(cursor: &mut Cursor<'_>, tools: Offered<'_>) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    while cursor.skip_space().peek().is_some() {
        let more = sloppy::fenced(cursor, |cursor| unmarked(cursor, false))?;
        if more.is_empty() || !more.iter().all(|call| tools.has(&call.name)) {
            return None;
        }
        if more.iter().any(is_broken) {
            skip_broken(cursor);
        }
        calls.extend(more);
        skip_closers(cursor);
    }
    Some(calls)
}

/// The arguments of a call whose name has been read.
pub fn with_json_arguments(cursor: &mut Cursor<'_>, name: &str) -> ToolCall {
    call(name, sloppy::fenced(cursor, sloppy::value).and_then(sloppy::into_arguments))
}

/// Passes what is left of the calls just read.
pub fn close(cursor: &mut Cursor<'_>, calls: &[ToolCall]) {
    if calls.iter().any(is_broken) {
        skip_broken(cursor);
    }
    skip_closers(cursor);
}

fn is_broken(call: &ToolCall) -> bool {
    call.fault.is_some()
}

fn skip_broken(cursor: &mut Cursor<'_>) {
    cursor.until(|cursor| cursor.eat_any(CLOSERS));
}

fn skip_closers(cursor: &mut Cursor<'_>) {
    while cursor.attempt(|cursor| cursor.skip_space().eat_any(CLOSERS).then_some(())).is_some() {}
}

fn one_marked(cursor: &mut Cursor<'_>, tools: Offered<'_>) -> Option<Vec<ToolCall>> {
    let is_fenced = cursor.sees(|cursor| cursor.eat("```"));
    while cursor.eat_any(OPENERS) {
        cursor.skip_space();
    }
    let calls = if cursor.eat("<function=") {
        vec![qwen_coder(cursor, tools)?]
    } else if cursor.eat("<|DSML|invoke") {
        vec![deepseek(cursor, tools)?]
    } else if is_fenced {
        let mut calls = vec![python(cursor)?];
        while let Some(next) = cursor.attempt(|cursor| python(cursor.skip_space())) {
            calls.push(next);
        }
        cursor.attempt(|cursor| cursor.expect("```"));
        calls
    } else if let Some(call) = cursor.attempt(name_then_json).or_else(|| cursor.attempt(python)) {
        vec![call]
    } else {
        sloppy::fenced(cursor, |cursor| unmarked(cursor, true))?
    };
    close(cursor, &calls);
    (!calls.is_empty()).then_some(calls)
}

/// JSON objects, alone or in a list, or a list of Python calls.
fn unmarked(cursor: &mut Cursor<'_>, is_announced: bool) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    if !cursor.eat("[") {
        calls.push(json(cursor, is_announced)?);
        // Llama puts semicolons between its calls.
        while let Some(next) = cursor.attempt(|cursor| {
            cursor.expect(";")?;
            json(cursor.skip_space(), is_announced)
        }) {
            calls.push(next);
        }
        return Some(calls);
    }
    let closed = sloppy::list(cursor, "]", |cursor| {
        let next = cursor.attempt(python).or_else(|| json(cursor, is_announced))?;
        let goes_on = !is_broken(&next);
        calls.push(next);
        goes_on.then_some(())
    });
    let is_cut_off = cursor.peek().is_none();
    (closed.is_some() || is_cut_off || is_announced).then_some(calls)
}

/// `{"name": .., "arguments": ..}`. With no tag to announce it, it must have just that shape.
fn json(cursor: &mut Cursor<'_>, is_announced: bool) -> Option<ToolCall> {
    let is_call_key = |key: &str| {
        NAME_KEYS.iter().chain(&ARGUMENT_KEYS).chain(&OTHER_KEYS).any(|known| *known == key)
    };
    // Deciding on the first key lets an answer in JSON stream.
    let may_be_call = cursor.sees(|cursor| {
        cursor.eat("{")
            && (is_announced || sloppy::key(cursor.skip_space()).is_some_and(|k| is_call_key(&k)))
    });
    if !may_be_call {
        return None;
    }
    let mut members = Arguments::new();
    let is_whole = sloppy::object(cursor, &mut members, 0).is_some();
    if let Some(Value::Object(function)) = members.get_mut("function") {
        members = std::mem::take(function);
    }
    let fits = members.keys().all(|key| is_call_key(key));
    let name = NAME_KEYS.iter().find_map(|key| members.shift_remove(*key));
    let arguments = ARGUMENT_KEYS.iter().find_map(|key| members.shift_remove(*key));
    match (name.as_ref().and_then(Value::as_str), arguments) {
        _ if !fits && !is_announced => None,
        (None, _) => (is_announced && cursor.peek().is_none()).then(|| call(UNNAMED, None)),
        (Some(name), _) if !is_whole => Some(call(name, None)),
        (Some(name), Some(arguments)) => Some(call(name, sloppy::into_arguments(arguments))),
        (Some(name), None) => is_announced.then(|| call(name, Some(members))),
    }
}

/// Mistral's `t{..}` and `t[ARGS]{..}`, Gemma's `call:t{..}`, and DeepSeek's `t<sep>{..}` and
/// `function<sep>t {..}`.
fn name_then_json(cursor: &mut Cursor<'_>) -> Option<ToolCall> {
    cursor.eat_any(&["call:", "function<|tool_sep|>"]);
    let name = cursor.word()?;
    if cursor.eat("[CALL_ID]") {
        cursor.word();
    }
    cursor.eat_any(&["[ARGS]", "<|tool_sep|>"]);
    matches!(cursor.skip_space().peek(), Some('{' | '`') | None)
        .then(|| with_json_arguments(cursor, name))
}

/// `t(k="v")`, which Gemma wraps in `print(..)`.
fn python(cursor: &mut Cursor<'_>) -> Option<ToolCall> {
    let is_printed = cursor.eat("print(");
    let name = cursor.word()?;
    cursor.eat("(").then_some(())?;
    let mut arguments = Arguments::new();
    let closed = sloppy::list(cursor, ")", |cursor| {
        let key = cursor.word()?;
        cursor.expect("=")?;
        arguments.insert(key.into(), sloppy::value(cursor)?);
        Some(())
    });
    if closed.is_none() {
        // Anything but a cut-off call is more likely prose, such as the link `[read(2)](..)`.
        return cursor.peek().is_none().then(|| call(name, None));
    }
    if is_printed {
        cursor.expect(")");
    }
    Some(call(name, Some(arguments)))
}

/// What follows `<function=`.
fn qwen_coder(cursor: &mut Cursor<'_>, tools: Offered<'_>) -> Option<ToolCall> {
    const ENDS: &[&str] = &["</function>", "</tool_call>"];

    let name = cursor.word()?;
    cursor.eat(">");
    if cursor.skip_space().peek() == Some('{') {
        return Some(with_json_arguments(cursor, name));
    }
    let arguments = parameters(cursor, ENDS, |cursor| {
        cursor.expect("<parameter=")?;
        let key = cursor.word()?;
        cursor.expect(">")?;
        let text = parameter_text(cursor, "</parameter>", "<parameter=", ENDS)?;
        // The tags stand on lines of their own.
        let text = text.strip_prefix('\n').unwrap_or(text);
        Some((key, tools.typed(name, key, text.strip_suffix('\n').unwrap_or(text))))
    });
    Some(call(name, arguments))
}

/// What follows `<|DSML|invoke`.
fn deepseek<'a>(cursor: &mut Cursor<'a>, tools: Offered<'_>) -> Option<ToolCall> {
    const ENDS: &[&str] = &["</|DSML|invoke>"];

    let attribute = |cursor: &mut Cursor<'a>, start| {
        cursor.expect(start)?;
        cursor.word().filter(|_| cursor.eat("\""))
    };
    let name = attribute(cursor, "name=\"")?;
    cursor.eat(">");
    let arguments = parameters(cursor, ENDS, |cursor| {
        cursor.expect("<|DSML|parameter")?;
        let key = attribute(cursor, "name=\"")?;
        let is_string = attribute(cursor, "string=\"");
        cursor.expect(">")?;
        let text = parameter_text(cursor, "</|DSML|parameter>", "<|DSML|parameter", ENDS)?;
        let stated = is_string.filter(|is| *is == "false").and_then(|_| sloppy::whole(text));
        Some((key, stated.unwrap_or_else(|| tools.typed(name, key, text))))
    });
    Some(call(name, arguments))
}

fn parameters<'a>(
    cursor: &mut Cursor<'a>,
    ends: &[&str],
    mut parameter: impl FnMut(&mut Cursor<'a>) -> Option<(&'a str, Value)>,
) -> Option<Arguments> {
    let mut arguments = Arguments::new();
    while !cursor.skip_space().eat_any(ends) {
        let (key, value) = parameter(cursor)?;
        arguments.insert(key.into(), value);
    }
    Some(arguments)
}

/// A value may hold the closing tag itself: that ends it only before the `next` one or the end.
fn parameter_text<'a>(
    cursor: &mut Cursor<'a>,
    closing: &str,
    next: &str,
    ends: &[&str],
) -> Option<&'a str> {
    cursor.until(|cursor| {
        cursor.eat(closing) && cursor.skip_space().sees(|it| it.eat(next) || it.eat_any(ends))
    })
}
