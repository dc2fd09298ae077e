//! The terminal's input. Where a paste arrives as keys, it is told from typing by its pace.

use std::io;
use std::time::Duration;

use crossterm::event::{Event, EventStream, KeyCode, KeyEvent, KeyModifiers};
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::time::timeout;

use crate::platform::terminal;

/// Faster than fingers, and than a key that is held down.
const PASTE_PACE: Duration = Duration::from_millis(10);

type Inputs = BoxStream<'static, io::Result<Event>>;

pub fn read() -> Inputs {
    let inputs = EventStream::new().boxed();
    if terminal::lacks_bracketed_paste() { with_pastes(inputs) } else { inputs }
}

fn with_pastes(inputs: Inputs) -> Inputs {
    let bursts = stream::unfold(inputs.fuse(), async |mut inputs| {
        let (mut burst, mut text) = (Vec::new(), String::new());
        let mut next = Some(inputs.next().await?);
        while let Some(input) = &next {
            let Some(key) = input.as_ref().ok().and_then(Event::as_key_event) else { break };
            let Some(character) = character(key) else { break };
            text.extend((!key.is_release()).then_some(character));
            burst.extend(next);
            next = timeout(PASTE_PACE, inputs.next()).await.ok().flatten();
        }
        // Other text does the same as keys.
        if text.len() > 1 && text.contains(['\r', '\n', '\t']) {
            burst = vec![Ok(Event::Paste(text))];
        }
        Some((stream::iter(burst.into_iter().chain(next)), inputs))
    });
    bursts.flatten().boxed()
}

fn character(key: KeyEvent) -> Option<char> {
    match (key.code, key.modifiers) {
        (KeyCode::Enter, _) => Some('\r'),
        (KeyCode::Tab, _) => Some('\t'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        // Windows reports AltGr as both of these.
        (_, KeyModifiers::CONTROL | KeyModifiers::ALT) => None,
        (code, _) => code.as_char(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_line_end_among_keys_that_come_at_once_is_pasted() {
        let keys = |text: &str| -> Vec<Event> {
            let code = |c| match c {
                '\r' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                c => KeyCode::Char(c),
            };
            text.chars().map(|c| Event::Key(code(c).into())).collect()
        };
        let read = async |text: &str| -> Vec<Event> {
            with_pastes(stream::iter(keys(text)).map(Ok).boxed())
                .map(Result::unwrap)
                .collect()
                .await
        };
        assert_eq!(
            read("a\rb\r\x1b").await,
            [Event::Paste("a\rb\r".into()), keys("\x1b").remove(0)]
        );
        for typed in ["\r", "ab", "a\x1b\r"] {
            assert_eq!(read(typed).await, keys(typed));
        }
    }
}
