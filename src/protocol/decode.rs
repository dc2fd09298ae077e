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
struct Stamp<'a> {
    #[serde(rename = "type")]
    tag: &'a str,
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
        let Stamp { tag, seq, agent, at } = serde_json::from_slice(json)?;
        let mut fields = serde_json::Deserializer::from_slice(json);
        let tagged = MapDeserializer::new(once((tag, Fields(&mut fields))));
        let kind = Common::deserialize(MapAccessDeserializer::new(tagged))
            .or_else(|_| serde_json::from_slice(json))?;
        Ok(Self { kind, seq, agent, at })
    }
}
