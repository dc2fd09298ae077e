//! An Ollama that takes pulls and imports, and a Hugging Face to import from.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use ring::digest;
use serde_json::{Value, json};

use crate::kit::server::{Part, dead_url};
use crate::kit::{Request, Response, Rig, Say, Server};

pub fn sha256(bytes: &[u8]) -> String {
    hex(&digest::SHA256, bytes)
}

fn hex(algorithm: &'static digest::Algorithm, bytes: &[u8]) -> String {
    digest::digest(algorithm, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn lines(frames: impl IntoIterator<Item = Value>) -> Response {
    Response::stream(frames.into_iter().map(|it| Part::Bytes(format!("{it}\n").into())))
}

/// What `/api/show` says of an 8B model with these capabilities.
pub fn shown(capabilities: &[&str]) -> Value {
    json!({
        "details": {}, "capabilities": capabilities, "template": "{{ .Messages }}",
        "model_info": {
            "general.architecture": "llama", "general.parameter_count": 8_000_000_000_u64,
            "llama.context_length": 16_384,
        },
    })
}

pub struct Stock {
    pub version: &'static str,
    /// Names with no `:latest`, and what `/api/show` says of each.
    pub models: BTreeMap<String, Value>,
    /// What it says of a model that was pulled or created.
    pub fresh: Value,
    pub blobs: BTreeMap<String, Vec<u8>>,
    /// Answers to the next pulls. After them, any pull succeeds.
    pub pulls: VecDeque<Response>,
    pub create_error: Option<&'static str>,
}

/// Starts with no models.
pub struct Ollama {
    pub server: Server,
    stock: Arc<Mutex<Stock>>,
}

impl Ollama {
    pub fn start() -> Self {
        let stock = Arc::new(Mutex::new(Stock {
            version: "0.24.0",
            models: BTreeMap::new(),
            fresh: shown(&["completion", "tools"]),
            blobs: BTreeMap::new(),
            pulls: VecDeque::new(),
            create_error: None,
        }));
        let served = stock.clone();
        Self { server: Server::start(move |request| served.lock().unwrap().answer(request)), stock }
    }

    /// A rig that names no model, and that can reach nothing but this server.
    pub fn rig(&self) -> Rig {
        let rig = Rig::new().with_env("OLLAMA_HOST", self.server.url()).with_env("TROOP_MODEL", "");
        rig.with_env("HF_ENDPOINT", dead_url()).with_env("TROOP_OLLAMA_RELEASE", dead_url())
    }

    pub fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap()
    }

    pub fn install(&self, name: &str, shown: Value) {
        self.stock().models.insert(name.into(), shown);
    }

    pub fn names(&self) -> Vec<String> {
        self.stock().models.keys().cloned().collect()
    }

    pub fn bodies(&self, path: &str) -> Vec<Value> {
        self.server.requests().iter().filter(|it| it.path == path).map(Request::json).collect()
    }
}

impl Stock {
    fn answer(&mut self, request: &Request) -> Response {
        let name = request.json()["model"].as_str().unwrap_or_default().replace(":latest", "");
        let missing =
            || Response::json(404, &json!({"error": format!("model '{name}' not found")}));
        if let Some(digest) = request.path.strip_prefix("/api/blobs/sha256:") {
            if request.method == "POST" && sha256(&request.body) == digest {
                self.blobs.insert(digest.into(), request.body.clone());
            }
            return Response::bytes(if self.blobs.contains_key(digest) { 200 } else { 404 }, "");
        }
        match request.path.as_str() {
            "/api/version" => Response::json(200, &json!({"version": self.version})),
            "/api/tags" => {
                let tags = self.models.iter().map(|(name, shown)| {
                    let name = if name.contains(':') { name.clone() } else { format!("{name}:latest") };
                    json!({"name": name, "size": 50_000_000, "remote_host": shown["remote_host"].as_str().unwrap_or_default()})
                });
                Response::json(200, &json!({"models": tags.collect::<Vec<_>>()}))
            }
            "/api/show" => {
                self.models.get(&name).map_or_else(missing, |it| Response::json(200, it))
            }
            "/api/delete" => {
                self.models.remove(&name).map_or_else(missing, |_| Response::bytes(200, ""))
            }
            "/api/chat" => Say::text("Hello.").into_response(),
            "/api/pull" if !self.pulls.is_empty() => self.pulls.pop_front().unwrap(),
            "/api/create" if self.create_error.is_some() => {
                lines([json!({"error": self.create_error})])
            }
            "/api/pull" | "/api/create" => {
                self.models.insert(name, self.fresh.clone());
                lines([json!({"status": "writing manifest"}), json!({"status": "success"})])
            }
            _ => Response::bytes(404, "404 page not found"),
        }
    }
}

/// Answers with a file, or with the end of it that the request asks for.
pub fn serve_file(request: &Request, content: &[u8]) -> Response {
    let range = request.headers.get("range");
    let start = range.map_or(0, |it| it["bytes=".len()..].trim_end_matches('-').parse().unwrap());
    let status = if range.is_some() { 206 } else { 200 };
    Response::bytes(status, &content[start..]).header("content-length", content.len() - start)
}

/// Serves one repository, whose listing has a page for each file. `fault` may change any answer.
pub fn hub(
    id: &'static str,
    files: &[(&str, &[u8])],
    fault: impl FnMut(&Request, Response) -> Response + Send + 'static,
) -> Server {
    let files: Vec<_> =
        files.iter().map(|(path, bytes)| (path.to_string(), bytes.to_vec())).collect();
    let fault = Mutex::new(fault);
    Server::start(move |request| {
        let path = request.path.replacen(id, "REPO", 1);
        let file = files.iter().find(|(name, _)| path == format!("/REPO/resolve/c0ffee/{name}"));
        let response = if let Some((_, content)) = file {
            serve_file(request, content)
        } else if path == "/api/models/REPO" {
            let gguf = json!({"chat_template": "<|im_start|>{{ role }}<|im_end|>"});
            Response::json(200, &json!({"sha": "c0ffee", "gated": false, "gguf": gguf}))
        } else if let Some(query) = path.strip_prefix("/api/models/REPO/tree/c0ffee?") {
            listing(&files, query.strip_prefix("cursor=").map_or(0, |it| it.parse().unwrap()))
        } else {
            Response::json(401, &json!({"error": "Invalid username or password."}))
        };
        fault.lock().unwrap()(request, response)
    })
}

fn listing(files: &[(String, Vec<u8>)], page: usize) -> Response {
    let (path, content) = &files[page];
    let blob = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
    let oid = hex(&digest::SHA1_FOR_LEGACY_USE_ONLY, &blob);
    let mut entry = json!({"type": "file", "path": path, "size": content.len(), "oid": oid});
    if path.ends_with(".gguf") || path.ends_with(".safetensors") {
        entry["lfs"] = json!({"oid": sha256(content)});
    }
    let response = Response::json(200, &json!([entry]));
    let next = format!("<{}/elsewhere?cursor={}>; rel=\"next\"", dead_url(), page + 1);
    if page + 1 < files.len() { response.header("link", next) } else { response }
}
