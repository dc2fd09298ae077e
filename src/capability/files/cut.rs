//! Where to cut a line that is too long. Keys are masked only when whole, so a cut keeps words whole.

/// Longer than any provider's key.
const LONGEST_WORD: usize = 200;

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.+/".contains(byte)
}

/// How far the word at the start of `bytes` goes. One too long for a key may be cut anywhere.
pub fn word_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take(LONGEST_WORD).take_while(|byte| is_in_word(byte)).count() % LONGEST_WORD
}

/// The start of `text`, in at most `max_bytes`.
pub fn head(text: &str, max_bytes: usize) -> &str {
    let (kept, rest) = text.split_at(text.floor_char_boundary(max_bytes));
    let splits_word = rest.as_bytes().first().is_some_and(is_in_word);
    &kept[..kept.len() - if splits_word { word_length(kept.as_bytes().iter().rev()) } else { 0 }]
}
