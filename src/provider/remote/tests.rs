//! What holds for the streamed reply of every wire format, Ollama's included.

use clap::ValueEnum;
use futures_util::stream;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use tokio_tungstenite::tungstenite::http;

use super::*;
use crate::protocol::{Arguments, Block, calls_of};
use crate::provider::{Delta, fuzz, ollama};

/// What a model says in one reply, and how the server sends it.
#[derive(Debug, Clone)]
struct Story {
    kind: Kind,
    thinking: String,
    text: String,
    calls: Vec<Arguments>,
    /// Where each text is parted into deltas.
    deltas: Vec<Index>,
    line_end: &'static str,
    /// Lines that mean nothing, before and after each event's data.
    noise: [&'static str; 2],
}

fn story() -> impl Strategy<Value = Story> {
    let said = (fuzz::text(), fuzz::text(), prop::collection::vec(fuzz::arguments(), 0..3));
    let noise = || select(&["", "", ": ping\n", "event: delta\n", "id: 7\n", "x-trace: 1\n"][..]);
    let deltas = prop::collection::vec(any::<Index>(), 0..4);
    let framing = (deltas, select(&["\n", "\r\n"][..]), [noise(), noise()]);
    (select(Kind::value_variants()), said, framing).prop_map(
        |(kind, (thinking, text, calls), (deltas, line_end, noise))| Story {
            kind,
            thinking,
            text,
            calls,
            deltas,
            line_end,
            noise,
        },
    )
}

impl Story {
    fn each(&self, text: &str, event: impl Fn(&str) -> Value) -> Vec<Value> {
        fuzz::pieces(text, &self.deltas).into_iter().map(event).collect()
    }

    fn events(&self) -> Vec<Value> {
        match self.kind {
            Kind::Ollama => self.as_ollama(),
            Kind::Openai => self.as_chat(),
            Kind::Responses => self.as_responses(),
            Kind::Anthropic => self.as_anthropic(),
            Kind::Gemini => self.as_gemini(),
        }
    }

    fn as_ollama(&self) -> Vec<Value> {
        let mut all = self.each(&self.thinking, |it| json!({"message": {"thinking": it}}));
        all.extend(self.each(&self.text, |it| json!({"message": {"content": it}, "done": false})));
        all.extend(self.calls.iter().map(
            |it| json!({"message": {"tool_calls": [{"function": {"name": "t", "arguments": it}}]}}),
        ));
        all.push(json!({"done": true, "done_reason": "stop", "prompt_eval_count": 90}));
        all
    }

    fn as_chat(&self) -> Vec<Value> {
        let delta = |delta| json!({"choices": [{"delta": delta, "finish_reason": null}]});
        let mut all = self.each(&self.thinking, |it| {
            let details = json!([{"type": "reasoning.text", "index": 0, "text": it}]);
            delta(json!({"reasoning": it, "reasoning_details": details}))
        });
        all.extend(self.each(&self.text, |it| delta(json!({"content": it}))));
        for (index, call) in self.calls.iter().enumerate() {
            let start =
                json!({"index": index, "id": format!("c{index}"), "function": {"name": "t"}});
            all.push(delta(json!({"tool_calls": [start]})));
            all.extend(self.each(&json!(call).to_string(), |it| {
                delta(json!({"tool_calls": [{"index": index, "function": {"arguments": it}}]}))
            }));
        }
        all.push(json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}));
        all.push(json!({"choices": [], "usage": {"prompt_tokens": 90, "total_tokens": 97}}));
        all
    }

    fn as_responses(&self) -> Vec<Value> {
        let reasoning = json!({"type": "reasoning", "id": "r", "encrypted_content": "sealed"});
        let mut items = vec![
            (reasoning, "reasoning_summary_text", self.thinking.clone()),
            (json!({"type": "message", "id": "m"}), "output_text", self.text.clone()),
        ];
        items.extend(self.calls.iter().enumerate().map(|(id, call)| {
            let item = json!({"type": "function_call", "call_id": id.to_string(), "name": "t"});
            (item, "function_call_arguments", json!(call).to_string())
        }));
        let mut all = Vec::new();
        for (at, (item, kind, text)) in items.into_iter().enumerate() {
            all.push(
                json!({"type": "response.output_item.added", "output_index": at, "item": item}),
            );
            let kind = format!("response.{kind}.delta");
            all.extend(
                self.each(&text, |it| json!({"type": kind, "output_index": at, "delta": it})),
            );
            all.push(
                json!({"type": "response.output_item.done", "output_index": at, "item": item}),
            );
        }
        all.push(
            json!({"type": "response.completed", "response": {"usage": {"input_tokens": 90}}}),
        );
        all
    }

    fn as_anthropic(&self) -> Vec<Value> {
        let thinking = json!({"type": "thinking", "signature": "sealed"});
        let mut blocks = vec![
            (thinking, ["thinking_delta", "thinking"], self.thinking.clone()),
            (json!({"type": "text", "text": ""}), ["text_delta", "text"], self.text.clone()),
        ];
        blocks.extend(self.calls.iter().map(|call| {
            let start = json!({"type": "tool_use", "id": "c", "name": "t", "input": {}});
            (start, ["input_json_delta", "partial_json"], json!(call).to_string())
        }));
        let usage = json!({"input_tokens": 26, "cache_read_input_tokens": 64});
        let mut all = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        for (at, (start, [kind, field], text)) in blocks.into_iter().enumerate() {
            all.push(json!({"type": "content_block_start", "index": at, "content_block": start}));
            all.extend(self.each(&text, |it| {
                json!({"type": "content_block_delta", "index": at, "delta": {"type": kind, field: it}})
            }));
            all.push(json!({"type": "content_block_stop", "index": at}));
        }
        all.push(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}));
        all.push(json!({"type": "message_stop"}));
        all
    }

    fn as_gemini(&self) -> Vec<Value> {
        let part = |part| json!({"candidates": [{"content": {"parts": [part]}}]});
        let mut all = self.each(&self.thinking, |it| part(json!({"text": it, "thought": true})));
        all.extend(self.each(&self.text, |it| part(json!({"text": it}))));
        all.extend(self.calls.iter().map(|it| {
            part(json!({"functionCall": {"name": "t", "args": it}, "thoughtSignature": "sealed"}))
        }));
        let usage = json!({"promptTokenCount": 90});
        all.push(json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}));
        all
    }

    fn framed(&self, events: &[Value]) -> Vec<u8> {
        let [before, after] = self.noise;
        let frame = |event| match self.kind {
            Kind::Ollama => format!("{event}\n"),
            _ => format!("{before}data: {event}\n{after}\n"),
        };
        let end = if self.kind == Kind::Openai { "data: [DONE]\n\n" } else { "" };
        let all: String = events.iter().map(frame).chain([end.into()]).collect();
        all.replace('\n', self.line_end).into_bytes()
    }

    #[track_caller]
    fn assert_is_told_by(&self, reply: &Reply) {
        let (mut thinking, mut text) = (String::new(), String::new());
        for block in &reply.blocks {
            match block {
                Block::Thinking { text: more, .. } => thinking += more,
                Block::Text { text: more } => text += more,
                _ => {}
            }
        }
        let calls = calls_of(&reply.blocks).filter(|call| call.name == "t" && call.fault.is_none());
        let calls: Vec<_> = calls.map(|call| call.arguments.clone()).collect();
        assert_eq!((&thinking, &text, &calls), (&self.thinking, &self.text, &self.calls));
    }
}

thread_local! {
    /// They are never connected to: they only put errors into words.
    static SERVERS: (Server, ollama::Server) = {
        let endpoint = Endpoint { url: "http://127.0.0.1:1".parse().ok(), ..Endpoint::default() };
        (Server::new(&endpoint).unwrap(), ollama::Server::new(&endpoint).unwrap())
    };
    static RUNTIME: tokio::runtime::Runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
}

/// The reply, and the text that was streamed.
fn decode(kind: Kind, bytes: &[u8], cuts: &[Index]) -> (Result<Reply, ProviderError>, String) {
    let chunks = fuzz::parts(bytes.len(), cuts).into_iter().map(|it| bytes[it].to_vec());
    let chunks: Vec<std::io::Result<_>> = chunks.map(Ok).collect();
    let response = http::Response::new(reqwest::Body::wrap_stream(stream::iter(chunks))).into();
    let mut streamed = String::new();
    let sink: DeltaSink<'_> = &mut |delta| {
        if let Delta::Text(text) = delta {
            streamed += text;
        }
    };
    let reply = SERVERS.with(|(remote, ollama)| {
        let reading = async {
            if kind == Kind::Ollama {
                return ollama.read_reply(response, sink).await;
            }
            let reading =
                reader::read(response, wire_of(kind).reader(), Draft::new("", sink), false);
            reading.await.map_err(|failure| failure.explain(remote))
        };
        RUNTIME.with(|runtime| runtime.block_on(reading))
    });
    (reply, streamed)
}

#[derive(Debug, Clone)]
enum Damage {
    /// Puts a value at the end of a path into an event.
    Replace(Vec<Index>, Value),
    Drop,
    CopyTo(Index),
    Fail(Value),
}

fn damage() -> impl Strategy<Value = Vec<(Index, Damage)>> {
    let path = prop::collection::vec(any::<Index>(), 1..8);
    let one = prop_oneof![
        6 => (path, fuzz::value()).prop_map(|(path, value)| Damage::Replace(path, value)),
        2 => Just(Damage::Drop),
        4 => any::<Index>().prop_map(Damage::CopyTo),
        1 => fuzz::value().prop_map(Damage::Fail),
    ];
    prop::collection::vec((any::<Index>(), one), 0..4)
}

fn replace(target: &mut Value, path: &[Index], value: Value) {
    let inner = match (path.first(), &mut *target) {
        (Some(at), Value::Array(items)) if !items.is_empty() => Some(at.get_mut(items)),
        (Some(at), Value::Object(fields)) if !fields.is_empty() => {
            let at = at.index(fields.len());
            fields.values_mut().nth(at)
        }
        _ => None,
    };
    match inner {
        Some(inner) => replace(inner, &path[1..], value),
        None => *target = value,
    }
}

proptest! {
    #![proptest_config(fuzz::config(300))]

    #[test]
    fn a_reply_arrives_whole_however_it_is_sent(story in story(), cuts in fuzz::cuts()) {
        let (reply, streamed) = decode(story.kind, &story.framed(&story.events()), &cuts);
        let reply = reply.unwrap();
        story.assert_is_told_by(&reply);
        prop_assert_eq!((streamed, reply.usage.input_tokens), (story.text, 90));
    }

    #[test]
    fn a_stream_that_ends_early_is_whole_or_is_tried_again(story in story(), end: Index) {
        let bytes = story.framed(&story.events());
        let bytes = &bytes[..end.index(bytes.len())];
        match decode(story.kind, bytes, &[]).0 {
            Ok(reply) => story.assert_is_told_by(&reply),
            // Until then it could be anything.
            Err(_) if memchr::memmem::find(bytes, b"{").is_none() => {}
            Err(error) => prop_assert_eq!(&error, &ProviderError::passing(&error.message)),
        }
    }

    #[test]
    fn a_damaged_stream_reads_the_same_however_it_is_split(
        story in story(),
        damage in damage(),
        bytes_hit in prop::collection::vec(any::<(Index, u8)>(), 0..2),
        cuts in fuzz::cuts(),
    ) {
        let mut events = story.events();
        for (at, damage) in damage {
            let at = at.index(events.len());
            match damage {
                Damage::Replace(path, value) => replace(&mut events[at], &path, value),
                Damage::Drop => events[at] = json!({}),
                Damage::CopyTo(to) => events.insert(to.index(events.len()), events[at].clone()),
                Damage::Fail(error) => events[at] = json!({"error": error}),
            }
        }
        let mut bytes = story.framed(&events);
        bytes_hit.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        let whole = decode(story.kind, &bytes, &[]);
        prop_assert_eq!(&decode(story.kind, &bytes, &cuts), &whole);
        if let Ok(reply) = whole.0 {
            let stored = serde_json::to_string(&reply).unwrap();
            prop_assert_eq!(serde_json::from_str::<Reply>(&stored).unwrap(), reply);
        }
    }
}

#[test]
fn an_unknown_field_is_ignored_and_cut_off_counts_lose_no_reply() {
    let last = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]});
    for rest in ["x-trace: 1\n\n", "\ndata: {\"usage\": {", "\ndata: [DO"] {
        let (reply, _) = decode(Kind::Openai, format!("data: {last}\n{rest}").as_bytes(), &[]);
        assert_eq!(reply.unwrap().blocks, [Block::text("Hi")], "{rest}");
    }
}
