//! Sending sound to a server: to be transcribed, or with a question.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::Response;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use super::failure::Failure;
use super::server::Server;
use crate::protocol::Usage;
use crate::provider::{Endpoint, Kind, ProviderError, ollama};

const MAX_REPLY_MIB: usize = 8;

pub struct Audio {
    bytes: Vec<u8>,
    /// The usual ending of its file, by which servers tell the format.
    format: &'static str,
}

pub struct Heard {
    pub text: String,
    /// The model's limit of tokens ended it.
    pub is_cut: bool,
    pub usage: Usage,
}

/// For a model that has no endpoint for transcription.
pub fn order_to_transcribe(language: Option<&str>) -> String {
    let hint = language.map(|it| format!(" Their language is {it}.")).unwrap_or_default();
    format!("Write down the spoken words exactly, and nothing else.{hint}")
}

impl Audio {
    /// `None` for anything but sound, so that no other file leaves the machine this way.
    pub fn of(bytes: Vec<u8>) -> Option<Self> {
        let head = bytes.first_chunk::<12>()?;
        let format = match (&head[..4], &head[4..8], &head[8..]) {
            (b"RIFF", _, b"WAVE") => "wav",
            (b"FORM", _, b"AIFF" | b"AIFC") => "aiff",
            (b"fLaC", ..) => "flac",
            (b"OggS", ..) => "ogg",
            // Photos come in the same container.
            (_, b"ftyp", [b'h', b'e', ..] | b"avif" | b"avis" | b"mif1" | b"msf1" | b"crx ") => {
                return None;
            }
            (_, b"ftyp", _) => "m4a",
            ([0x1a, 0x45, 0xdf, 0xa3], ..) => "webm",
            ([0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, ..], ..) => "aac",
            (
                [b'I', b'D', b'3', 2..=4] | [0xff, 0xe2 | 0xe3 | 0xf2 | 0xf3 | 0xfa | 0xfb, ..],
                ..,
            ) => "mp3",
            _ => return None,
        };
        Some(Self { bytes, format })
    }
}

pub async fn transcribe(
    endpoint: Endpoint,
    audio: Audio,
    language: Option<&str>,
) -> Result<Heard, ProviderError> {
    if endpoint.kind == Kind::Gemini {
        return ask(endpoint, audio, &order_to_transcribe(language)).await;
    }
    let (model, server) = (endpoint.model.clone(), server_of(endpoint)?);
    let mut form = Form::new().text("response_format", "json");
    // It takes `en`, and refuses `en-US`.
    let language = language.and_then(|it| it.split(['-', '_']).next()).map(str::to_lowercase);
    for (name, value) in [("model", model), ("language", language)] {
        if let Some(value) = value {
            form = form.text(name, value);
        }
    }
    let file = Part::bytes(audio.bytes).file_name(format!("audio.{}", audio.format));
    let request = server.access.client.post(server.url(&["audio", "transcriptions"]));
    let response = server.send(request.multipart(form.part("file", file))).await;
    heard_in(response, &server).await
}

pub async fn ask(endpoint: Endpoint, audio: Audio, question: &str) -> Result<Heard, ProviderError> {
    let model = endpoint.model.clone().ok_or_else(|| {
        let name = &endpoint.profile;
        ProviderError::fatal(format!(
            "profile {name} names no model. Set one with `troop provider edit {name} --model M`"
        ))
    })?;
    let (server, data) = (server_of(endpoint)?, BASE64.encode(&audio.bytes));
    let (url, body) = if server.kind == Kind::Gemini {
        let method = format!("{}:generateContent", model.trim_start_matches("models/"));
        let sound = json!({"mimeType": format!("audio/{}", audio.format), "data": data});
        let parts = json!([{"text": question}, {"inlineData": sound}]);
        (server.url(&["models", &method]), json!({"contents": [{"role": "user", "parts": parts}]}))
    } else {
        let sound = json!({"data": data, "format": audio.format});
        let parts = json!([
            {"type": "text", "text": question},
            {"type": "input_audio", "input_audio": sound},
        ]);
        let body = json!({"model": model, "messages": [{"role": "user", "content": parts}]});
        (server.url(&["chat", "completions"]), body)
    };
    let response = server.post(url, body.to_string().into()).await;
    heard_in(response, &server).await
}

/// Ollama takes sound at its OpenAI-style endpoints.
fn server_of(mut endpoint: Endpoint) -> Result<Server, ProviderError> {
    match endpoint.kind {
        Kind::Anthropic => {
            return Err(ProviderError::fatal(format!(
                "profile {} is of the kind anthropic, which takes no sound. Name another under [media]",
                endpoint.profile
            )));
        }
        Kind::Ollama => endpoint.url = Some(ollama::Server::new(&endpoint)?.url().clone()),
        _ => {}
    }
    Server::new(&endpoint)
}

async fn heard_in(
    response: Result<Response, Failure>,
    server: &Server,
) -> Result<Heard, ProviderError> {
    let read = async { read(&server.json(response?, MAX_REPLY_MIB).await?) };
    read.await.map_err(|failure| failure.explain(server))
}

/// A transcription, a chat completion or Gemini's candidates.
fn read(reply: &Value) -> Result<Heard, Failure> {
    let (choice, candidate) = (&reply["choices"][0], &reply["candidates"][0]);
    let ending = choice["finish_reason"].as_str().or(candidate["finishReason"].as_str());
    let is_cut = matches!(ending, Some("length" | "MAX_TOKENS"));
    let is_filtered =
        |it: &&str| *it == "content_filter" || candidate.is_object() && *it != "STOP" && !is_cut;
    let refusal = reply["promptFeedback"]["blockReason"].as_str();
    let refusal = refusal.or(choice["message"]["refusal"].as_str()).filter(|it| !it.is_empty());
    if let Some(reason) = refusal.or(ending.filter(is_filtered)) {
        return Err(Failure::Withheld(reason.into()));
    }
    let text: String = match reply["text"].as_str().or(choice["message"]["content"].as_str()) {
        Some(text) => text.into(),
        None if candidate.is_object() => {
            let parts = candidate["content"]["parts"].as_array().into_iter().flatten();
            let said = parts.filter(|part| part["thought"] != true);
            said.filter_map(|part| part["text"].as_str()).collect()
        }
        None if !reply["error"].is_null() => {
            return Err(Failure::in_stream(reply["error"].clone()));
        }
        None => return Err(Failure::Unreadable),
    };
    let counts = reply.get("usage").unwrap_or(&reply["usageMetadata"]);
    let sum = |names: &[&str]| {
        names.iter().filter_map(|name| counts[*name].as_u64()).fold(0, u64::saturating_add)
    };
    let first = |names: [&str; 2]| names.iter().find_map(|name| counts[*name].as_u64());
    let usage = Usage {
        input_tokens: first(["prompt_tokens", "input_tokens"])
            .unwrap_or_else(|| sum(&["promptTokenCount"])),
        output_tokens: first(["completion_tokens", "output_tokens"])
            .unwrap_or_else(|| sum(&["candidatesTokenCount", "thoughtsTokenCount"])),
        ..Usage::default()
    };
    Ok(Heard { text: text.trim().into(), is_cut, usage })
}
