//! What a server tells of its models. Each names the same facts differently, so they are looked
//! up by path rather than read into one struct.

use std::collections::BTreeSet;

use serde_json::Value;

use super::failure::Failure;
use super::server::Server;
use crate::provider::{ErrorKind, Kind, ProviderError};

const MAX_PAGES: usize = 50;

/// The window in use, never the trained one where the two can differ.
const WINDOW: &[&str] = &[
    "/meta/n_ctx",                        // llama.cpp
    "/default_generation_settings/n_ctx", // llama.cpp's /props
    "/loaded_context_length",             // LM Studio
    "/max_model_len",                     // vLLM
    "/context_length",                    // OpenRouter, Kimi
    "/context_window",                    // Groq
    "/max_input_tokens",                  // Anthropic
    "/inputTokenLimit",                   // Gemini
];
const VISION: &[&str] =
    &["/capabilities/vision", "/capabilities/image_input/supported", "/modalities/vision"];
const THINKING: &[&str] =
    &["/thinking", "/capabilities/thinking/supported", "/capabilities/reasoning"];
/// Words in the names of models that do not chat, on servers that say no more about them.
const NOT_FOR_CHAT: &[&str] =
    &["embed", "rerank", "whisper", "tts", "transcribe", "moderation", "dall-e", "gpt-image"];

/// The servers whose requests differ from the usual in ways that they would not complain of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Vendor {
    OpenAi,
    Mistral,
    /// DeepSeek, GLM and Kimi switch thinking with `thinking.type`.
    ThinkingType,
    Qwen,
    /// llama.cpp and vLLM pass settings on to the model's chat template.
    Template,
    #[default]
    Other,
}

const HOSTS: &[(&str, Vendor)] = &[
    (".openai.com", Vendor::OpenAi),
    (".openai.azure.com", Vendor::OpenAi),
    (".mistral.ai", Vendor::Mistral),
    (".deepseek.com", Vendor::ThinkingType),
    (".z.ai", Vendor::ThinkingType),
    (".bigmodel.cn", Vendor::ThinkingType),
    (".moonshot.ai", Vendor::ThinkingType),
    (".moonshot.cn", Vendor::ThinkingType),
    (".aliyuncs.com", Vendor::Qwen),
];

pub struct Facts {
    pub vendor: Vendor,
    pub window: Option<u32>,
    pub output_limit: Option<u32>,
    pub parameters: Option<f64>,
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub thinking: bool,
}

pub async fn chat_models(server: &Server) -> Result<Vec<String>, ProviderError> {
    let entries = entries(server).await.map_err(|failure| {
        let mut error = failure.explain(server);
        error.message.insert_str(0, "cannot list the models: ");
        error
    })?;
    let chats = |entry: &&Value| {
        lists(&entry["supportedGenerationMethods"], "generateContent") != Some(false)
            && entry["capabilities"]["completion_chat"] != false
    };
    let names = entries.iter().filter(chats).filter_map(name_of);
    let names = names.filter(|name| !NOT_FOR_CHAT.iter().any(|word| name.contains(word)));
    Ok(names.map(String::from).collect::<BTreeSet<_>>().into_iter().collect())
}

/// Fails only if the server cannot be reached: it may list no models, or not this one's alias.
pub async fn facts(server: &Server, name: &str) -> Result<Facts, ProviderError> {
    let entry = match entry_of(server, short_name(name)).await {
        Err(Failure::Other(error)) if error.kind == ErrorKind::Unreachable => return Err(error),
        other => other.unwrap_or_default(),
    };
    let owner = entry["owned_by"].as_str().unwrap_or_default();
    let more = match owner {
        "llamacpp" => server.get(server.url(&["..", "props"])).await.ok(),
        // LM Studio
        "organization_owner" => {
            let all = server.get(server.url(&["..", "api", "v0", "models"])).await.ok();
            all.and_then(|all| items(all)?.into_iter().find(|it| name_of(it) == Some(name)))
        }
        _ => None,
    };
    let more = more.unwrap_or_default();
    let found = |paths: &'static [&str]| {
        paths.iter().flat_map(|path| [entry.pointer(path), more.pointer(path)]).flatten()
    };
    let tokens = |paths| found(paths).find_map(|it| u32::try_from(it.as_u64()?).ok());
    let flag = |paths| found(paths).find_map(Value::as_bool);

    let host = server.base.host_str().unwrap_or_default();
    let vendor = match owner {
        "llamacpp" | "vllm" => Vendor::Template,
        "mistralai" => Vendor::Mistral,
        "deepseek" | "moonshot" => Vendor::ThinkingType,
        _ => HOSTS.iter().find(|it| host.ends_with(it.0)).map(|it| it.1).unwrap_or_default(),
    };
    let window = tokens(if vendor == Vendor::Mistral { &["/max_context_length"] } else { WINDOW });
    let supports = |parameter| lists(&entry["supported_parameters"], parameter);
    Ok(Facts {
        vendor,
        window: window.filter(|tokens| *tokens > 0),
        output_limit: tokens(&["/max_tokens"]).filter(|tokens| *tokens > 0),
        parameters: entry["meta"]["n_params"].as_f64().or_else(|| size_in(name)),
        tools: flag(&["/capabilities/function_calling"]).or(supports("tools")),
        vision: flag(VISION)
            .or(lists(&entry["architecture"]["input_modalities"], "image"))
            .or(more["type"].as_str().map(|kind| kind == "vlm")),
        thinking: flag(THINKING).or(supports("reasoning")).unwrap_or_default(),
    })
}

async fn entry_of(server: &Server, name: &str) -> Result<Value, Failure> {
    if matches!(server.kind, Kind::Anthropic | Kind::Gemini) {
        return server.get(server.url(&["models", name])).await;
    }
    let all = entries(server).await?;
    // llama.cpp serves its one model under any name.
    let is_only = |entry: &Value| all.len() == 1 && entry["owned_by"] == "llamacpp";
    Ok(all.iter().find(|it| name_of(it) == Some(name) || is_only(it)).cloned().unwrap_or_default())
}

async fn entries(server: &Server) -> Result<Vec<Value>, Failure> {
    let (size, after) = match server.kind {
        Kind::Gemini => (Some(("pageSize", "1000")), "pageToken"),
        Kind::Anthropic => (Some(("limit", "1000")), "after_id"),
        _ => (None, "after"),
    };
    let (mut all, mut cursor) = (Vec::new(), None::<String>);
    for _ in 0..MAX_PAGES {
        let mut url = server.url(&["models"]);
        for (key, value) in size.into_iter().chain(cursor.as_deref().map(|at| (after, at))) {
            url.query_pairs_mut().append_pair(key, value);
        }
        let page = server.get(url).await?;
        let next = &page[if page["has_more"] == true { "last_id" } else { "nextPageToken" }];
        let next = next.as_str().filter(|at| !at.is_empty() && Some(*at) != cursor.as_deref());
        cursor = next.map(String::from);
        all.extend(items(page).into_iter().flatten());
        if cursor.is_none() {
            return Ok(all);
        }
    }
    let message = format!("{server} lists over {MAX_PAGES} pages of models. Name one with --model");
    Err(ProviderError::fatal(message).into())
}

fn items(page: Value) -> Option<Vec<Value>> {
    match page {
        Value::Array(items) => Some(items),
        Value::Object(mut page) => items(page.remove("data").or_else(|| page.remove("models"))?),
        _ => None,
    }
}

fn name_of(entry: &Value) -> Option<&str> {
    entry["id"].as_str().or(entry["name"].as_str()).map(short_name)
}

/// Gemini puts `models/` before each name.
pub fn short_name(name: &str) -> &str {
    name.strip_prefix("models/").filter(|_| !name.ends_with(".gguf")).unwrap_or(name)
}

fn lists(array: &Value, item: &str) -> Option<bool> {
    Some(array.as_array()?.iter().any(|it| it == item))
}

/// The parameter count in a name such as `qwen3-1.7b`.
fn size_in(name: &str) -> Option<f64> {
    let billions = |word: &str| word.strip_suffix(['b', 'B'])?.parse::<f64>().ok();
    name.split(['-', '_', ':', '/']).find_map(billions).map(|count| count * 1e9)
}
