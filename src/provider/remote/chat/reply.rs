//! The chunks of a chat completion. Any field may be missing or null.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Carrier;
use crate::protocol::{Arguments, Stop, Usage};
use crate::provider::ProviderError;
use crate::provider::remote::Reader;
use crate::provider::remote::draft::{Draft, OpenCall};
use crate::provider::remote::failure::Failure;

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Piece>,
    /// From a server that does not stream.
    message: Option<Piece>,
    finish_reason: Option<String>,
    /// Kimi's place for it.
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Piece {
    content: Option<Body>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Arguments>>,
    tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Body {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    thinking: Option<Vec<Part>>,
    signature: Option<String>,
}

#[derive(Deserialize)]
struct CallPiece {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

/// Token counts, under the names of both of OpenAI's APIs.
#[derive(Deserialize)]
pub struct Counts {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<u64>,
    cached_tokens: Option<u64>,
    /// Dollars on OpenRouter, an object elsewhere.
    #[serde(default)]
    cost: Value,
    /// xAI's ten-billionths of a dollar.
    cost_in_usd_ticks: Option<f64>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let input_tokens = counts.prompt_tokens.or(counts.input_tokens).unwrap_or_default();
        let written = counts.completion_tokens.or(counts.output_tokens).unwrap_or_default();
        // Some servers count reasoning only in the total.
        let rest = counts.total_tokens.unwrap_or_default().saturating_sub(input_tokens);
        let details = counts.prompt_tokens_details.or(counts.input_tokens_details);
        let cached = details.and_then(|details| details.cached_tokens);
        let cached = cached.or(counts.prompt_cache_hit_tokens).or(counts.cached_tokens);
        Self {
            input_tokens,
            output_tokens: written.max(rest),
            cached_tokens: cached.unwrap_or_default(),
            cost: counts.cost.as_f64().or(counts.cost_in_usd_ticks.map(|ticks| ticks / 1e10)),
        }
    }
}

#[derive(Default)]
pub struct Chunks {
    carrier: Option<Carrier>,
    details: Vec<Arguments>,
}

impl Reader for Chunks {
    fn read(&mut self, event: &[u8], draft: &mut Draft<'_>) -> Result<(), Failure> {
        let Chunk { choices, mut usage, error } = serde_json::from_slice(event)?;
        if let Some(error) = error {
            return Err(Failure::in_stream(error));
        }
        if let Some(choice) = choices.into_iter().flatten().next() {
            usage = usage.or(choice.usage);
            if let Some(piece) = choice.delta.or(choice.message) {
                self.add(piece, draft);
            }
            match choice.finish_reason.as_deref().unwrap_or_default() {
                "" => {}
                "length" | "model_length" => draft.stop = Some(Stop::Length),
                reason @ ("content_filter" | "sensitive") => {
                    return Err(Failure::Withheld(reason.into()));
                }
                reason @ ("error" | "network_error" | "insufficient_system_resource" | "abort") => {
                    let message = format!("the server broke off the reply ({reason})");
                    return Err(ProviderError::passing(message).into());
                }
                _ => draft.stop = Some(Stop::Done),
            }
        }
        draft.usage = usage.map_or(draft.usage, Usage::from);
        Ok(())
    }

    fn finish(&mut self, draft: &mut Draft<'_>) {
        let details: Vec<_> = self.details.drain(..).map(Value::from).collect();
        let details = (!details.is_empty()).then_some(Carrier::ReasoningDetails(details));
        if let Some(carrier) = details.or(self.carrier.take()) {
            draft.seal_first(json!(carrier));
        }
    }
}

impl Chunks {
    fn add(&mut self, piece: Piece, draft: &mut Draft<'_>) {
        // Some servers send the same reasoning in both fields.
        let fields = [
            (piece.reasoning_content, Carrier::ReasoningContent),
            (piece.reasoning, Carrier::Reasoning),
        ];
        let has_text =
            |field: &(Option<String>, _)| field.0.as_ref().is_some_and(|it| !it.is_empty());
        if let Some((Some(text), carrier)) = fields.into_iter().find(has_text) {
            draft.think(&text);
            self.carrier.get_or_insert(carrier);
        }
        piece.reasoning_details.into_iter().flatten().for_each(|detail| self.add_detail(detail));
        match piece.content {
            Some(Body::Text(text)) => draft.text(&text),
            Some(Body::Parts(parts)) => parts.into_iter().for_each(|it| self.add_part(it, draft)),
            None => {}
        }
        draft.text(&piece.refusal.unwrap_or_default());
        piece.tool_calls.into_iter().flatten().for_each(|call| add_to_call(call, draft));
    }

    fn add_part(&mut self, part: Part, draft: &mut Draft<'_>) {
        draft.text(&part.text.unwrap_or_default());
        if let Some(thoughts) = part.thinking {
            thoughts.into_iter().filter_map(|it| it.text).for_each(|text| draft.think(&text));
            if part.signature.is_some() || self.carrier.is_none() {
                self.carrier = Some(Carrier::Part(part.signature));
            }
        }
    }

    /// A detail's text comes in pieces, and its signature with the last.
    fn add_detail(&mut self, detail: Arguments) {
        let goes_on = |last: &&mut Arguments| {
            ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
                && !detail.contains_key("data")
                && last.get("signature").and_then(Value::as_str).is_none_or(str::is_empty)
        };
        let Some(last) = self.details.last_mut().filter(goes_on) else {
            return self.details.push(detail);
        };
        for (key, value) in detail.into_iter().filter(|(_, value)| !value.is_null()) {
            match (last.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    text.push_str(&more);
                }
                (_, value) => _ = last.insert(key, value),
            }
        }
    }
}

fn add_to_call(piece: CallPiece, draft: &mut Draft<'_>) {
    let Function { name, arguments } = piece.function.unwrap_or_default();
    let (id, name) = (piece.id.unwrap_or_default(), name.unwrap_or_default());
    let is_whole = |call: &OpenCall| {
        call.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
    };
    let calls = &draft.calls;
    let last = calls.len().checked_sub(1);
    let at_index = calls.iter().rposition(|call| call.index == piece.index);
    let known = match (id.as_str(), name.as_str()) {
        // Its index may have drifted, even to that of a call which is finished.
        ("", "") => at_index.filter(|at| Some(*at) == last || !is_whole(&calls[*at])).or(last),
        (id, "") => calls.iter().rposition(|call| call.id == id),
        // A name may be repeated with each piece, and an id may be reused for the next call.
        (id, name) => at_index.filter(|at| {
            let call = &calls[*at];
            let starts_anew =
                arguments.is_object() || arguments.as_str().is_some_and(|it| it.starts_with('{'));
            (id.is_empty() || id == call.id)
                && (call.name.is_empty() || name == call.name)
                && !((starts_anew || id.is_empty()) && is_whole(call))
        }),
    };
    let call = match known {
        Some(at) => &mut draft.calls[at],
        None => draft.open_call(OpenCall { index: piece.index, id, ..OpenCall::default() }),
    };
    if call.name.is_empty() {
        call.name = name;
    }
    call.add_arguments(arguments);
    call.seal = piece.extra_content.or(call.seal.take());
}
