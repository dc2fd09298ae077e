//! Corrects the name of a converted model's pre-tokenizer.
//!
//! Ollama's converter recognises only pre-tokenizers that are written as regular expressions, and
//! names the rest "default". That rule splits punctuation from the space before it, so a model
//! trained on GPT-2's rule meets tokens in code and JSON that it never saw together.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

pub const UNRECOGNISED: &str = "default";
const KEY: &str = "tokenizer.ggml.pre";
/// The name comes before the vocabulary, or at worst after its merges.
const HEAD_BYTES: u64 = 32 << 20;
/// A multiple of any alignment in use, so that tensors moved by this much stay aligned.
const ALIGNMENT: usize = 256;
const ENTRY_COUNT: std::ops::Range<usize> = 16..24;
const STRING_TYPE: u32 = 8;

/// The GGUF name of the rule in a `tokenizer.json`, if it is one that the converter misses.
pub fn true_name(tokenizer: &[u8]) -> Option<&'static str> {
    #[derive(serde::Deserialize)]
    struct Tokenizer {
        pre_tokenizer: Value,
    }

    let rule = serde_json::from_slice::<Tokenizer>(tokenizer).ok()?.pre_tokenizer;
    let steps = rule["pretokenizers"].as_array().map_or(std::slice::from_ref(&rule), Vec::as_slice);
    let is_gpt2 = |step: &Value| step["type"] == "ByteLevel" && step["use_regex"] != false;
    let splits_digits =
        |step: &Value| step["type"] == "Digits" && step["individual_digits"] == true;
    match steps {
        [only] if is_gpt2(only) => Some("gpt-2"),
        [first, second] if splits_digits(first) && is_gpt2(second) => Some("smollm"),
        _ => None,
    }
}

/// The start of the file with the name corrected, and the file at the place where that ends.
pub fn renamed(gguf: &Path, name: &str) -> io::Result<(Vec<u8>, File)> {
    let mut file = File::open(gguf)?;
    let mut head = Vec::new();
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    rename(&mut head, name).ok_or_else(|| io::Error::other("its header has another form"))?;
    Ok((head, file))
}

/// Tensors are placed relative to the aligned end of the header, so one more entry pads the
/// change to a whole number of alignments and nothing else needs rewriting.
fn rename(head: &mut Vec<u8>, name: &str) -> Option<()> {
    head.strip_prefix(b"GGUF\x03\0\0\0")?;
    let old = entry(KEY, UNRECOGNISED);
    let at = memchr::memmem::find(head, &old).filter(|&at| at >= ENTRY_COUNT.end)?;
    let padded = |spaces| [entry(KEY, name), entry("troop.padding", &" ".repeat(spaces))].concat();
    let new = padded(old.len() + ALIGNMENT - padded(0).len());
    head.splice(at..at + old.len(), new);
    let count = u64::from_le_bytes(head[ENTRY_COUNT].try_into().ok()?).checked_add(1)?;
    head[ENTRY_COUNT].copy_from_slice(&count.to_le_bytes());
    Some(())
}

fn entry(key: &str, value: &str) -> Vec<u8> {
    let string = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    [string(key), STRING_TYPE.to_le_bytes().into(), string(value)].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_rules_with_an_exact_name_are_renamed() {
        let name = |rule| true_name(json!({"pre_tokenizer": rule}).to_string().as_bytes());
        let bytes = json!({"type": "ByteLevel", "use_regex": true});
        let after = |first| json!({"type": "Sequence", "pretokenizers": [first, bytes]});
        assert_eq!(name(bytes.clone()), Some("gpt-2"));
        assert_eq!(
            name(after(json!({"type": "Digits", "individual_digits": true}))),
            Some("smollm")
        );
        assert_eq!(name(after(json!({"type": "Split"}))), None);
        assert_eq!(name(json!({"type": "ByteLevel", "use_regex": false})), None);
        assert_eq!(name(Value::Null), None);
    }
}
