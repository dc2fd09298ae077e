//! How requests to one model are put together: the profile, what the server said of the model,
//! and what its refusals have taught.

use std::borrow::Cow;

use serde_json::Value;

use super::catalog::{Facts, Vendor};
use super::remedy::Remedy;
use super::server::Server;
use crate::protocol::{
    Arguments, Block, Image, Message, ModelInfo, Prefix, Role, Seal, ToolResult,
};
use crate::provider::{Endpoint, Request, Thinking, Tuning, http};

const SMALL_PARAMETERS: f64 = 4e9;
const LEFT_OUT: &str = "[An image is left out: this model cannot take it.]";

#[derive(Clone)]
pub struct Plan {
    pub model: ModelInfo,
    pub tuning: Tuning,
    pub vendor: Vendor,
    /// The most tokens that the model can write in one reply.
    pub output_limit: Option<u32>,
    /// A seal goes back only to the model and server that made it.
    pub issuer: String,
    /// Each with the epoch and the number of messages at which it was needed.
    remedies: Vec<(Remedy, u64, usize)>,
}

impl Plan {
    pub fn new(endpoint: &Endpoint, server: &Server, name: &str, facts: &Facts) -> Self {
        let tuning = endpoint.tuning.clone();
        let native_tools = tuning.native_tools.or(facts.tools).unwrap_or(true);
        let is_small = facts.parameters.is_some_and(|count| count < SMALL_PARAMETERS);
        let model = ModelInfo {
            provider: endpoint.profile.clone(),
            name: name.into(),
            window: tuning.window.or(facts.window),
            native_tools,
            vision: tuning.vision.or(facts.vision).unwrap_or(true),
            thinking: tuning.thinking.map_or(facts.thinking, |level| level != Thinking::Off),
            small: tuning.small.unwrap_or(is_small || !native_tools),
            local: http::is_loopback(&server.base) && !name.ends_with("cloud"),
        };
        let origin = server.base.origin().ascii_serialization();
        let issuer = format!("{} {origin} {name}", endpoint.kind);
        let (vendor, output_limit) = (facts.vendor, facts.output_limit);
        Self { model, tuning, vendor, output_limit, issuer, remedies: Vec::new() }
    }

    pub fn with(&self, remedy: Remedy, request: Request<'_>) -> Self {
        let mut plan = self.clone();
        let count = request.prefix.examples.len() + request.messages.len();
        plan.remedies.push((remedy, request.epoch, count));
        plan
    }

    pub fn has(&self, remedy: Remedy) -> bool {
        self.remedies.iter().any(|(known, ..)| *known == remedy)
    }

    /// The value of an optional field, unless the server has refused that field.
    pub fn optional<T>(&self, field: &'static str, value: T) -> Option<T> {
        (!self.has(Remedy::Without(field))).then_some(value)
    }

    /// Whether the model's name has one of these in it.
    pub fn is_named(&self, families: &[&str]) -> bool {
        let name = self.model.name.to_lowercase();
        families.iter().any(|family| name.contains(family))
    }

    /// Sends requests that start alike to the machine which has that start cached.
    pub fn cache_key(&self, prefix: &Prefix) -> Option<String> {
        self.optional("prompt_cache_key", digest(&prefix.system, 32))
    }

    /// The message at `position`, counted from 1.
    pub fn past<'a>(&'a self, message: &'a Message, epoch: u64, position: usize) -> Past<'a> {
        let is_old = |remedy| {
            self.remedies.iter().any(|it| (it.0, it.1) == (remedy, epoch) && position <= it.2)
        };
        Past {
            plan: self,
            role: message.role,
            blocks: &message.blocks,
            keeps_seals: !is_old(Remedy::NoOldSeals),
            keeps_images: self.model.vision && !is_old(Remedy::NoOldImages),
        }
    }

    pub fn add_options(&self, head: &mut Value) {
        self.tuning.options.iter().for_each(|options| merge(head, options));
    }
}

/// A message of the history, with what may be sent of it.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    pub plan: &'a Plan,
    pub role: Role,
    pub blocks: &'a [Block],
    keeps_seals: bool,
    keeps_images: bool,
}

/// What a user message or a tool result is made of.
pub enum Content<'a> {
    Text(&'a str),
    Image(&'a Image),
}

impl<'a> Past<'a> {
    /// The data of a seal, if it is this model's own.
    pub fn open(self, seal: &'a Option<Seal>) -> Option<&'a Value> {
        let own = seal.as_ref().filter(|seal| self.keeps_seals && seal.issuer == self.plan.issuer);
        own.map(|seal| &seal.data)
    }

    /// `None` for other blocks, and for blank text, which servers refuse.
    pub fn content(self, block: &'a Block) -> Option<Content<'a>> {
        match block {
            Block::Text { text } if !text.trim().is_empty() => Some(Content::Text(text)),
            Block::Image(image) => Some(self.image(image)),
            _ => None,
        }
    }

    pub fn images_of(self, result: &'a ToolResult) -> impl Iterator<Item = Content<'a>> {
        result.images.iter().map(move |image| self.image(image))
    }

    pub fn results(self) -> impl Iterator<Item = &'a ToolResult> {
        self.blocks.iter().filter_map(|block| match block {
            Block::ToolResult(result) => Some(result),
            _ => None,
        })
    }

    fn image(self, image: &'a Image) -> Content<'a> {
        if self.keeps_images { Content::Image(image) } else { Content::Text(LEFT_OUT) }
    }
}

impl Content<'_> {
    /// All of it as one string, if there is no image in it. Every server takes that form.
    pub fn joined(parts: &[Self]) -> Option<String> {
        let texts = parts.iter().map(|part| match part {
            Self::Text(text) => Some(*text),
            Self::Image(_) => None,
        });
        Some(texts.collect::<Option<Vec<_>>>()?.join("\n\n"))
    }
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// The level as OpenAI names it.
pub fn effort(level: Thinking) -> &'static str {
    match level {
        Thinking::Off => "none",
        Thinking::Low => "low",
        Thinking::Medium => "medium",
        Thinking::High => "high",
    }
}

/// The level in tokens, for the models that take it so.
pub fn budget(level: Thinking) -> u32 {
    match level {
        Thinking::Off => 0,
        Thinking::Low => 2048,
        Thinking::Medium => 8192,
        Thinking::High => 24_576,
    }
}

/// An id or a tool's name that another model wrote, in the letters and length that all APIs take.
pub fn portable(name: &str) -> Cow<'_, str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_plain && (1..=64).contains(&name.len()) {
        return name.into();
    }
    format!("x{}", digest(name, 16)).into()
}

/// `length` letters and digits that stand for `text`.
pub fn digest(text: &str, length: usize) -> String {
    blake3::hash(text.as_bytes()).to_hex().chars().take(length).collect()
}

/// An object without its null and empty fields, or null if it has no others.
pub fn sparse(mut object: Value) -> Value {
    let Some(fields) = object.as_object_mut() else { return object };
    fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    if fields.is_empty() { Value::Null } else { object }
}

/// Objects are merged, null removes a field, and any other value replaces it.
fn merge(target: &mut Value, options: &Arguments) {
    let Some(fields) = target.as_object_mut() else { return };
    for (key, value) in options {
        match (fields.get_mut(key), value) {
            (Some(own @ Value::Object(_)), Value::Object(nested)) => merge(own, nested),
            (_, Value::Null) => _ = fields.shift_remove(key),
            _ => _ = fields.insert(key.clone(), value.clone()),
        }
    }
}
