//! Telling a letter that only thanks or acknowledges, which is not worth a model's turn.
//!
//! Words that can answer a question, such as "ok", "yes" and "done", are no courtesy by themselves.

use crate::protocol::Letter;

const MAX_BYTES: usize = 200;

/// One of these must occur.
const COURTESIES: [&str; 14] = [
    "thanks",
    "thank you",
    "you re welcome",
    "you are welcome",
    "my pleasure",
    "no problem",
    "got it",
    "noted",
    "acknowledged",
    "ack",
    "understood",
    "much appreciated",
    "standing by",
    "idle",
];

/// These may stand around them.
const PADDING: [&str; 17] = [
    "let me know if you need anything else",
    "for letting me know",
    "for the update",
    "for the report",
    "for your help",
    "happy to help",
    "very much",
    "so much",
    "a lot",
    "i am",
    "i m",
    "many",
    "again",
    "and",
    "now",
    "too",
    "hi",
];

pub fn is_courtesy(letter: &Letter) -> bool {
    // The subject of a reply is the other side's; any other may be the message itself.
    let subject = if letter.is_reply() { "" } else { &letter.subject[..] };
    let is_long = letter.body.len().max(subject.len()) > MAX_BYTES;
    if is_long || letter.body.contains('?') || !letter.attachments.is_empty() {
        return false;
    }
    let spaced = |text: &str| -> String {
        let lower = text.to_lowercase();
        let words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.flat_map(|word| [word, " "]).collect()
    };
    let text = spaced(&format!("{subject} {}", letter.body));
    let names: Vec<_> = letter.recipients().chain([&*letter.from]).map(spaced).collect();
    let (mut rest, mut has_courtesy) = (text.as_str(), false);
    while !rest.is_empty() {
        let after = |phrase: &str| rest.strip_prefix(phrase.trim_end())?.strip_prefix(' ');
        let courtesy = COURTESIES.into_iter().find_map(after);
        let padding =
            || PADDING.into_iter().chain(names.iter().map(String::as_str)).find_map(after);
        let Some(shorter) = courtesy.or_else(padding) else { return false };
        (rest, has_courtesy) = (shorter, has_courtesy || courtesy.is_some());
    }
    has_courtesy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_letter_that_says_nothing_else_is_a_courtesy() {
        let cases = [
            ("", "Thanks!", true),
            ("Re: Totals", "Got it, thank you very much, Scout.", true),
            ("Thanks", "You're welcome. Let me know if you need anything else.", true),
            ("", "I'm idle and standing by.", true),
            ("Review the totals", "Thanks", false),
            ("Re: May I?", "OK, thanks", false),
            ("Re: Totals", "Thanks. Now fix the tax.", false),
            ("", "Got it?", false),
            ("", "done", false),
            ("", "scout", false),
            ("", "谢谢, 请继续", false),
        ];
        for (subject, body, expected) in cases {
            let (subject, to) = (subject.into(), vec!["scout".into()]);
            let letter = Letter { subject, body: body.into(), to, ..Letter::default() };
            assert_eq!(is_courtesy(&letter), expected, "{body}");
        }
    }
}
