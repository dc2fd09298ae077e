use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::protocol::text::is_unprintable;

const SECRETS: [&str; 4] = ["sk-12345", "sk-12345-long", "45-lo", "line one\r\nline two"];

const PIECES: &[&[u8]] = &[
    b"a",
    b" ",
    b"\n",
    b"\r",
    b"\r\n",
    b"\0",
    b"\x07",
    b"\x1b[31m",
    b"\x1b[",
    b"\x1b]0;title\x07",
    b"\x1b",
    b"\xff",
    b"\xe2\x82",
    b"\xe2\x82\xac",
    b"\xc2\x9b",
    b"sk-12345",
    b"sk-1",
    b"2345",
    b"-long",
    b"line one\n",
    b"line two",
];

/// The kept text, and what the user saw on the way.
fn transcribe<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (String, String) {
    let mut transcript = Transcript::new(&SECRETS.map(String::from));
    let (mut live, mut seen) = (Live::new(), String::new());
    for chunk in chunks {
        live.push(&transcript.push(chunk));
        seen += &live.take(&transcript.unfinished());
    }
    live.push(&transcript.finish());
    (transcript.take().into_text(), seen + &live.take(""))
}

#[test]
fn text_comes_out_as_a_terminal_would_leave_it() {
    let cases: [(&[u8], &str); 9] = [
        (b"\x1b[1;32mok\x1b[0m\n", "ok\n"),
        (b"10%\r50%\r100%\ndone", "100%\ndone"),
        (b"a\r\nb\r\r\n", "a\nb\n"),
        (b"saved\r\x1b[K\n", "saved\n"),
        (b"a\0b\x07\x08", "a b"),
        (b"caf\xe9 \xe2\x82\xac", "caf\u{fffd} \u{20ac}"),
        (b"key=sk-\x1b[31m123\x1b[0m45.", "key=[redacted]."),
        (b"sk-12345-long sk-12345-lo sk-123", "[redacted] [redacted] sk-123"),
        (b"line one\nline two\n", "[redacted]\n"),
    ];
    for (bytes, text) in cases {
        assert_eq!(transcribe([bytes]).0, text);
        assert_eq!(transcribe(bytes.chunks(1)).0, text);
    }
}

#[test]
fn a_line_is_shown_while_it_grows_and_no_start_of_a_secret_is() {
    let mut transcript = Transcript::new(&["sk-12345".into()]);
    transcript.push(b"key sk-123");
    assert_eq!(transcript.unfinished(), "key ");
    assert_eq!(transcribe([&b"a"[..], b"b", b"c\nd"]).1, "abc\nd");
    assert_eq!(transcribe([&b"1%"[..], b"\r2%", b"\r3%\n"]).1, "1%\n3%\n");
}

#[test]
fn a_very_long_line_loses_nothing_at_its_seams() {
    let line = "\x1b[31m\u{20ac}\x1b[0m sk-12345 ".repeat(8000);
    for size in [4093, 65_536, usize::MAX] {
        let text = transcribe(line.as_bytes().chunks(size)).0;
        assert!(text == "\u{20ac} [redacted] ".repeat(8000), "in chunks of {size}");
    }
}

#[test]
fn an_endless_progress_bar_leaves_one_line() {
    let bar: String = (0..=30_000).map(|step| format!("\r{step} done")).collect();
    assert_eq!(transcribe(bar.as_bytes().chunks(5000)).0, "30000 done");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_gives_the_same_safe_text(
        pieces in prop::collection::vec(select(PIECES), 0..40),
        cut: Index,
        size in 1..9usize,
    ) {
        let bytes = pieces.concat();
        let whole = transcribe([&bytes[..]]).0;
        let (before, after) = bytes.split_at(cut.index(bytes.len() + 1));
        for (text, seen) in [transcribe([before, after]), transcribe(bytes.chunks(size))] {
            prop_assert_eq!(&text, &whole);
            for shown in [text, seen] {
                prop_assert!(!shown.contains(is_unprintable) && !shown.contains("sk-12345"));
            }
        }
    }

    #[test]
    fn the_ends_and_the_gap_add_up(text in "[a\u{20ac}\n]{0,300}", room in 0..400usize) {
        let mut kept = Kept::default();
        kept.push(&text);
        let (head, left_out, tail) = kept.ends(room);
        prop_assert!(text.starts_with(head) && text.ends_with(tail));
        prop_assert!(head.len() + tail.len() <= room);
        prop_assert_eq!(head.len() + left_out + tail.len(), text.len());
    }
}
