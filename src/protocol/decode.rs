//! Reads stored events fast, which is most of opening a long session.
//!
//! Deserializing an [`Event`] copies each field up to four times, to find the tag and to try the
//! untagged kinds. Here the tag is read first, and the common kinds then straight from the text.

use std::iter::once;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};

use super::{Arguments, Event, EventKind, FileDiff, Image, Outcome, Reply, ToolResult, Usage};

#[derive(Deserialize)]
struct Stamp {
    seq: u64,
    agent: Arc<str>,
    at: i64,
}

/// The compiler holds these to the fields of [`EventKind`].
#[derive(Deserialize)]
#[serde(remote = "EventKind", rename_all = "snake_case")]
enum Common {
    TurnStart {},
    User {
        text: String,
        #[serde(default)]
        images: Vec<Image>,
    },
    StepStart {
        step: u32,
    },
    Reply(Reply),
    ToolCall {
        id: String,
        name: String,
        title: String,
        arguments: Arguments,
    },
    ToolResult {
        #[serde(flatten)]
        result: ToolResult,
        #[serde(default)]
        diffs: Vec<FileDiff>,
        elapsed_ms: u64,
    },
    StepEnd {
        step: u32,
        usage: Usage,
    },
    TurnEnd {
        outcome: Outcome,
        reason: Option<String>,
    },
}

/// The text of an event, as the value of its tag.
struct Fields<'a, 'de>(&'a mut serde_json::Deserializer<serde_json::de::SliceRead<'de>>);

impl<'a, 'de> serde::de::IntoDeserializer<'de, serde_json::Error> for Fields<'a, 'de> {
    type Deserializer = &'a mut serde_json::Deserializer<serde_json::de::SliceRead<'de>>;

    fn into_deserializer(self) -> Self::Deserializer {
        self.0
    }
}

impl Event {
    pub(crate) fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        Self::of_common_kind(json).map_or_else(|| serde_json::from_slice(json), Ok)
    }

    /// troop writes the tag first and the stamp last.
    fn of_common_kind(json: &[u8]) -> Option<Self> {
        let tag = json.strip_prefix(br#"{"type":""#)?.split(|byte| *byte == b'"').next()?;
        let mut fields = serde_json::Deserializer::from_slice(json);
        let tagged = MapDeserializer::new(once((tag, Fields(&mut fields))));
        let kind = Common::deserialize(MapAccessDeserializer::new(tagged)).ok()?;
        let stamp = &json[memchr::memmem::rfind(json, br#""seq":"#)?..];
        let Stamp { seq, agent, at } = serde_json::from_slice(&[b"{", stamp].concat()).ok()?;
        Some(Self { kind, seq, agent, at })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_way_is_taken_and_gives_the_same_event() {
        let arguments = [("seq".into(), r#""seq":3"#.into())].into_iter().collect();
        let [id, name, title] = ["a", "b", r#"{"type":"user""#].map(String::from);
        let kinds = [
            EventKind::TurnStart,
            EventKind::User { text: r#","seq":1}"#.into(), images: Vec::new() },
            EventKind::ToolCall { id, name, title, arguments },
            EventKind::TurnEnd { outcome: Outcome::Done, reason: None },
        ];
        for kind in kinds {
            let event = Event { kind, seq: 7, agent: "lead".into(), at: 9 };
            assert_eq!(Event::of_common_kind(&serde_json::to_vec(&event).unwrap()), Some(event));
        }
    }
}
