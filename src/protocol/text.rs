//! Making untrusted text short and safe to show.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

/// Stands in for a secret.
pub const MASK: &str = "[redacted]";

/// A secret, and how it shows in an address or anywhere in base64, as in a header or a manifest.
pub fn spellings(secret: &str) -> Vec<String> {
    /// A shorter piece of base64 could turn up by chance.
    const SHORTEST_ENCODED: usize = 12;
    let in_address = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let mut spellings = vec![secret.into(), secret.bytes().map(in_address).collect()];
    spellings.dedup();
    // Only whole groups of three bytes are encoded the same whatever stands beside them.
    let groups = (0..3).filter_map(|skipped| secret.as_bytes().get(skipped..));
    let encoded = groups.map(|it| BASE64_STANDARD.encode(it.as_chunks::<3>().0.as_flattened()));
    spellings.extend(encoded.filter(|it| it.len() >= SHORTEST_ENCODED));
    spellings
}

/// Drops escape sequences and control characters, but keeps line feeds and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    struct Keep(String);

    impl anstyle_parse::Perform for Keep {
        fn print(&mut self, c: char) {
            if !is_unprintable(c) {
                self.0.push(c);
            }
        }

        fn execute(&mut self, byte: u8) {
            self.print(char::from(byte));
        }
    }

    if is_plain(text.as_bytes()) || !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut kept = Keep(String::with_capacity(text.len()));
    for line in text.split_inclusive('\n') {
        // A parser for each line, so that an unfinished sequence cannot hide the lines after it.
        let mut parser = anstyle_parse::Parser::<anstyle_parse::DefaultCharAccumulator>::new();
        line.trim_end_matches('\n').bytes().for_each(|byte| parser.advance(&mut kept, byte));
        kept.0.extend(line.ends_with('\n').then_some('\n'));
    }
    Cow::Owned(kept.0)
}

/// No byte can start an unprintable character. Eight at a time is far faster than decoding them.
fn is_plain(bytes: &[u8]) -> bool {
    const EACH: u64 = u64::MAX / 0xff;
    /// For bytes below 128, this sets the top bit of those that are at least `least`.
    const fn from(bytes: u64, least: u64) -> u64 {
        bytes + (0x80 - least) * EACH
    }
    let (mut words, rest) = bytes.as_chunks::<8>();
    let mut last = [b' '; 8];
    last[..rest.len()].copy_from_slice(rest);
    let mut word = u64::from_ne_bytes(last);
    loop {
        let low = word & (0x7f * EACH);
        let control = !from(low, 0x09) | (from(low, 0x0b) & !from(low, 0x20)) | from(low, 0x7f);
        // 0xc2 and 0xe2 start the others, and differ in one bit.
        let lead = !from((low | (0x20 * EACH)) ^ (0x62 * EACH), 1);
        if (control & !word | lead & word) & (0x80 * EACH) != 0 {
            return false;
        }
        let [next, more @ ..] = words else { return true };
        (word, words) = (u64::from_ne_bytes(*next), more);
    }
}

/// Controls, and the marks that make a terminal draw text in another order than it has.
pub fn is_unprintable(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One printable line of at most `max_chars` characters, with "..." where it was cut.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let text = text.trim_start();
    let start = &text[..text.floor_char_boundary(max_chars.saturating_mul(16))];
    let line = printable(start).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= max_chars && start.len() == text.len() {
        return line;
    }
    line.chars().take(max_chars.saturating_sub(3)).chain("...".chars()).collect()
}

/// One line around the first place where the lower-case `word` occurs, in any case.
pub fn excerpt(text: &str, word: &str, max_chars: usize) -> String {
    let found = text.to_lowercase().find(word).unwrap_or(0);
    one_line(&text[text.floor_char_boundary(found.saturating_sub(max_chars / 4))..], max_chars)
}

/// Keeps the start and the end of a text that is longer than `max_bytes`.
pub fn clip_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(max_bytes / 2);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 2);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// As many of the lines as fit in `max_bytes`, and a count of the rest. `None` if there are none.
pub fn lines_within(lines: impl Iterator<Item = String>, max_bytes: usize) -> Option<String> {
    let mut lines = lines.peekable();
    let mut text = lines.next()?;
    while let Some(line) = lines.next_if(|line| text.len() + line.len() < max_bytes) {
        text.extend(["\n", &line]);
    }
    match lines.count() {
        0 => Some(text),
        more => Some(format!("{text}\n[{more} more; narrow the search]")),
    }
}

/// About `max_bytes` of a text from `offset` on, and how to get the rest. It ends after a
/// paragraph, else a line, else a word, if that wastes under half of the room.
pub fn page(text: &str, offset: usize, max_bytes: usize) -> Result<String, String> {
    let (size, start) = (text.len(), text.floor_char_boundary(offset));
    if offset >= size {
        return Err(format!("The text has only {size} bytes. Give a smaller offset, or none."));
    }
    let most = &text[start..text.ceil_char_boundary(start.saturating_add(max_bytes))];
    if start + most.len() == size {
        return Ok(most.into());
    }
    let after =
        |gap: &str| most.rfind(gap).filter(|at| *at > max_bytes / 2).map(|at| at + gap.len());
    let length = ["\n\n", "\n", " "].into_iter().find_map(after).unwrap_or(most.len());
    Ok(format!("{}\n[{size} bytes in all; go on with offset {}]", &most[..length], start + length))
}

/// The fence is longer than any inside the text, so the text cannot close it.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("\n{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

pub(crate) fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// "1 step", "2 steps".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_controls_are_dropped() {
        assert_eq!(printable("a\x1b[31mb\x1b]0;title\x07c\r\n\td\u{9b}\u{202e}é"), "abc\n\tdé");
    }

    #[test]
    fn every_unprintable_character_is_found_at_every_place() {
        for (c, at) in ('\0'..='\u{2100}').flat_map(|c| (0..10).map(move |at| (c, at))) {
            let text = format!("{}{c}{}", "a".repeat(at), "\n".repeat(9 - at));
            let may_start_one = matches!(text.as_bytes()[at], 0xc2 | 0xe2);
            assert_eq!(is_plain(text.as_bytes()), !is_unprintable(c) && !may_start_one, "{c:?}");
        }
    }

    #[test]
    fn an_unfinished_sequence_hides_only_its_own_line() {
        assert_eq!(printable("a\x1b]0;never ends\nnext"), "a\nnext");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(one_line("  한국어\n한국어 ", 6), "한국어...");
        assert_eq!(clip_middle("ééééé", 6), "é\n[6 bytes left out]\né");
    }

    #[test]
    fn no_unprintable_character_passes_for_plain() {
        for c in ('\0'..=char::MAX).filter(|c| is_unprintable(*c)) {
            assert!(!is_plain(c.to_string().as_bytes()), "{c:?}");
        }
        assert!(is_plain("a\tß 語\n".as_bytes()));
    }
}
