//! Sending sound to a server: to be transcribed, or with a question.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::Response;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use super::failure::Failure;
use super::server::{Server, start_of};
use crate::provider::{Endpoint, Kind, ProviderError, ollama};

/// For a model that has no endpoint for transcription.
pub const TRANSCRIBE: &str = "Write down the spoken words exactly, and nothing else.";
const MAX_REPLY_BYTES: usize = 8 << 20;

pub struct Audio {
    bytes: Vec<u8>,
    /// The usual ending of its file, by which servers tell the format.
    format: &'static str,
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
) -> Result<String, ProviderError> {
    if endpoint.kind == Kind::Gemini {
        return ask(endpoint, audio, TRANSCRIBE).await;
    }
    let (model, server) = (endpoint.model.clone(), server_of(endpoint)?);
    let mut form = Form::new().text("response_format", "json");
    for (name, value) in [("model", model), ("language", language.map(String::from))] {
        if let Some(value) = value {
            form = form.text(name, value);
        }
    }
    let file = Part::bytes(audio.bytes).file_name(format!("audio.{}", audio.format));
    let request = server.access.client.post(server.url(&["audio", "transcriptions"]));
    let response = server.send(request.multipart(form.part("file", file))).await;
    text_in(response, &server, |reply| reply["text"].as_str().map(String::from)).await
}

pub async fn ask(
    endpoint: Endpoint,
    audio: Audio,
    question: &str,
) -> Result<String, ProviderError> {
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
    text_in(response, &server, |reply| {
        let Some(parts) = reply["candidates"][0]["content"]["parts"].as_array() else {
            return reply["choices"][0]["message"]["content"].as_str().map(String::from);
        };
        let said = parts.iter().filter(|part| part["thought"] != true);
        Some(said.filter_map(|part| part["text"].as_str()).collect())
    })
    .await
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

async fn text_in(
    response: Result<Response, Failure>,
    server: &Server,
    find: impl FnOnce(&Value) -> Option<String>,
) -> Result<String, ProviderError> {
    let read = async {
        let reply: Value = serde_json::from_slice(&start_of(response?, MAX_REPLY_BYTES).await)?;
        let reasons = ["/promptFeedback/blockReason", "/choices/0/message/refusal"];
        let withheld = reasons.into_iter().find_map(|at| reply.pointer(at)?.as_str());
        match (find(&reply), withheld) {
            (Some(text), _) => Ok(text.trim().to_owned()),
            (None, Some(reason)) => Err(Failure::Withheld(reason.into())),
            _ if !reply["error"].is_null() => Err(Failure::in_stream(reply["error"].clone())),
            _ => Err(Failure::Unreadable),
        }
    };
    read.await.map_err(|failure| failure.explain(server))
}
