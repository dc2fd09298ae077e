//! JSON as models write it: single quotes, bare keys, trailing commas, raw line feeds, and
//! Python's and Gemma's literals. Nothing that is missing at the end is ever made up.

use serde_json::Value;

use super::cursor::Cursor;
use crate::protocol::{Arguments, ToolCall};

/// Far above real use, and far enough below serde_json's limit for a stored call to be read back.
const MAX_DEPTH: usize = 64;
const GEMMA_QUOTE: &str = "<|\"|>";

/// A call whose arguments came as the text of a JSON object.
pub fn call_from_json(name: &str, arguments: &str) -> ToolCall {
    let cursor = &mut Cursor::new(arguments);
    if cursor.skip_space().peek().is_none() {
        return call(name, Some(Arguments::new()));
    }
    call(name, whole(arguments).and_then(into_arguments))
}

/// A call that is never run if its arguments could not be read.
pub fn call(name: &str, arguments: Option<Arguments>) -> ToolCall {
    let fault = "Not run: the arguments were cut off or malformed. Send the whole call again.";
    let fault = arguments.is_none().then(|| fault.into());
    ToolCall {
        name: name.into(),
        arguments: arguments.unwrap_or_default(),
        fault,
        ..ToolCall::default()
    }
}

/// Some models encode the object once more, as a string.
pub fn into_arguments(value: Value) -> Option<Arguments> {
    match value {
        Value::Object(arguments) => Some(arguments),
        Value::Null => Some(Arguments::new()),
        Value::String(text) if text.is_empty() => Some(Arguments::new()),
        Value::String(text) => whole(&text).filter(Value::is_object).and_then(into_arguments),
        _ => None,
    }
}

/// The one value that `text` holds, perhaps in a code fence.
pub fn whole(text: &str) -> Option<Value> {
    let cursor = &mut Cursor::new(text);
    let value = fenced(cursor, value)?;
    cursor.skip_space().peek().is_none().then_some(value)
}

/// Runs `read` inside a code fence, if there is one.
pub fn fenced<'a, T>(
    cursor: &mut Cursor<'a>,
    read: impl FnOnce(&mut Cursor<'a>) -> Option<T>,
) -> Option<T> {
    let is_fenced = cursor.skip_space().eat_any(&["```json", "```JSON", "```"]);
    let found = read(cursor.skip_space())?;
    if is_fenced {
        cursor.attempt(|cursor| cursor.expect("```"));
    }
    Some(found)
}

pub fn value(cursor: &mut Cursor<'_>) -> Option<Value> {
    nested(cursor, 0)
}

/// Fills `members` as it goes, so that a call which is cut off can still be named.
pub fn object(cursor: &mut Cursor<'_>, members: &mut Arguments, depth: usize) -> Option<()> {
    cursor.expect("{")?;
    list(cursor, "}", |cursor| {
        let key = key(cursor)?;
        cursor.expect(":")?;
        members.insert(key, nested(cursor, depth + 1)?);
        Some(())
    })
}

pub fn key(cursor: &mut Cursor<'_>) -> Option<String> {
    cursor.word().map(String::from).or_else(|| string(cursor))
}

/// Items with commas between them, up to and including `close`.
pub fn list<'a>(
    cursor: &mut Cursor<'a>,
    close: &str,
    mut item: impl FnMut(&mut Cursor<'a>) -> Option<()>,
) -> Option<()> {
    while !cursor.skip_space().eat(close) {
        item(cursor)?;
        if !cursor.skip_space().eat(",") {
            return cursor.expect(close);
        }
    }
    Some(())
}

fn nested(cursor: &mut Cursor<'_>, depth: usize) -> Option<Value> {
    match cursor.skip_space().peek()? {
        _ if depth > MAX_DEPTH => None,
        '{' => {
            let mut members = Arguments::new();
            object(cursor, &mut members, depth).map(|()| members.into())
        }
        '[' => {
            let mut items = Vec::new();
            cursor.next();
            list(cursor, "]", |cursor| nested(cursor, depth + 1).map(|item| items.push(item)))?;
            Some(items.into())
        }
        '"' | '\'' | '<' => string(cursor).map(Value::from),
        _ => match cursor.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) {
            "true" | "True" => Some(true.into()),
            "false" | "False" => Some(false.into()),
            "null" | "None" => Some(Value::Null),
            number => number.parse().ok().map(Value::Number),
        },
    }
}

fn string(cursor: &mut Cursor<'_>) -> Option<String> {
    if cursor.eat(GEMMA_QUOTE) {
        return cursor.until(|cursor| cursor.eat(GEMMA_QUOTE)).map(String::from);
    }
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| cursor.eat(quote))?;
    let mut text = String::new();
    loop {
        text.push_str(cursor.take_while(|c| !matches!(c, '"' | '\'' | '\\')));
        if cursor.eat(quote) {
            return Some(text);
        }
        text.push(character(cursor)?);
    }
}

/// The next character of a string. A backslash that escapes nothing, as in `\d`, stands for itself.
pub fn character(cursor: &mut Cursor<'_>) -> Option<char> {
    match cursor.next()? {
        '\\' => Some(cursor.attempt(escaped).unwrap_or('\\')),
        plain => Some(plain),
    }
}

fn escaped(cursor: &mut Cursor<'_>) -> Option<char> {
    let unit = |cursor: &mut Cursor<'_>| {
        (0..4).try_fold(0, |unit: u16, _| Some(unit << 4 | cursor.next()?.to_digit(16)? as u16))
    };
    match cursor.next()? {
        'n' => Some('\n'),
        't' => Some('\t'),
        'r' => Some('\r'),
        'b' => Some('\u{8}'),
        'f' => Some('\u{c}'),
        'u' => {
            let first = unit(cursor)?;
            char::from_u32(first.into()).or_else(|| {
                let second = cursor.eat("\\u").then(|| unit(cursor))??;
                char::decode_utf16([first, second]).next()?.ok()
            })
        }
        same @ ('"' | '\'' | '\\' | '/') => Some(same),
        _ => None,
    }
}
