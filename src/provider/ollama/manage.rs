//! Getting models onto a server: pulling them from a library, and creating them from files.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::CONTENT_LENGTH;
use reqwest::{Body, Method};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Server;
use crate::protocol::Arguments;
use crate::provider::lines::Lines;
use crate::provider::{ErrorKind, ProviderError};

/// A transfer is given up after this many tries in a row that got no further.
const FRUITLESS_TRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);

/// What is being done, and the bytes done and in all. A total of zero is unknown.
pub type Progress = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

/// Lets a transfer that was cut off resume for as long as it advances.
#[derive(Default)]
pub struct Persistence {
    furthest: u64,
    fruitless: u32,
}

impl Persistence {
    /// Pauses if it is worth trying again after a try that got as far as `reached`.
    pub async fn goes_on(&mut self, reached: u64) -> bool {
        self.fruitless = if reached > self.furthest { 0 } else { self.fruitless + 1 };
        self.furthest = self.furthest.max(reached);
        if self.fruitless == FRUITLESS_TRIES {
            return false;
        }
        tokio::time::sleep(FIRST_PAUSE * 3u32.pow(self.fruitless)).await;
        true
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PullError {
    #[error(
        "Ollama cannot reach its library ({0}). Check the connection and run this again, which \
         resumes, or import from Hugging Face with `troop model pull hf:ORG/REPO`"
    )]
    LibraryUnreachable(String),
    /// Another model may still be had.
    #[error("{0}")]
    NotAvailable(String),
    #[error(transparent)]
    Server(#[from] ProviderError),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Version {
    version: String,
}

impl Version {
    /// A build from source calls itself 0.0.0, and is taken to be new.
    pub fn is_before(&self, release: [u32; 3]) -> bool {
        let numbers = self.version.split(['.', '-']).map_while(|part| part.parse().ok());
        let numbers: Vec<u32> = numbers.take(3).collect();
        numbers.iter().any(|&number| number > 0) && numbers[..] < release[..]
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.version)
    }
}

/// What a model is made from: uploaded files or another model.
#[derive(Debug, Default, Serialize)]
pub struct Recipe {
    /// File names, with the digests of their uploads.
    #[serde(skip_serializing_if = "Arguments::is_empty")]
    pub files: Arguments,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantize: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// One of the server's built-in prompt formats, and the parser that goes with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renderer: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parser: Option<&'static str>,
    #[serde(skip_serializing_if = "Arguments::is_empty")]
    pub parameters: Arguments,
}

impl Recipe {
    pub fn add_file(&mut self, name: &str, sha256: &str) {
        self.files.insert(name.into(), format!("sha256:{sha256}").into());
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    status: String,
    total: u64,
    completed: u64,
    error: Option<String>,
}

/// How a stream of statuses ended short of success.
enum Halt {
    Said(String),
    Failed(ProviderError),
}

impl Server {
    pub async fn version(&self) -> Result<Version, ProviderError> {
        self.describe(self.request(Method::GET, "/api/version")).await.map_err(|error| {
            let is_missing = error.kind == ErrorKind::UnknownModel;
            if is_missing { self.not_ollama("it has no version") } else { error }
        })
    }

    /// The server keeps what it has of each layer, so pulling again resumes.
    pub async fn pull(&self, name: &str, progress: &Progress) -> Result<(), PullError> {
        let mut persistence = Persistence::default();
        loop {
            let mut reached = 0;
            let mut report = |status: &Status| {
                reached = reached.max(status.completed);
                let label = if status.total > 0 { name } else { &status.status };
                progress(label, status.completed, status.total);
            };
            let body = json!({"model": name}).to_string();
            let (error, may_pass) = match self.follow("/api/pull", body, &mut report).await {
                Ok(()) => return Ok(()),
                Err(Halt::Failed(error)) => {
                    let may_pass = matches!(error.kind, ErrorKind::Passing { .. });
                    let message =
                        format!("cannot pull {name}: {error}. Running this again resumes");
                    (
                        if may_pass { ProviderError::passing(message) } else { error }.into(),
                        may_pass,
                    )
                }
                Err(Halt::Said(text)) => {
                    let error = explain_pull(name, text);
                    let was_cut_off = matches!(error, PullError::LibraryUnreachable(_));
                    (error, was_cut_off && reached > 0)
                }
            };
            if !may_pass || !persistence.goes_on(reached).await {
                return Err(error);
            }
        }
    }

    pub async fn has_blob(&self, sha256: &str) -> bool {
        self.send(self.request(Method::HEAD, &blob_path(sha256))).await.is_ok()
    }

    /// The server checks the bytes against `sha256`.
    pub async fn upload(&self, sha256: &str, bytes: u64, body: Body) -> Result<(), ProviderError> {
        let request = self.request(Method::POST, &blob_path(sha256));
        self.send(request.header(CONTENT_LENGTH, bytes).body(body)).await.map(drop)
    }

    /// Replacing a model frees the layers that only it used.
    pub async fn create(
        &self,
        name: &str,
        recipe: &Recipe,
        progress: &Progress,
    ) -> Result<(), ProviderError> {
        let mut body = json!(recipe);
        body["model"] = name.into();
        let mut report = |status: &Status| {
            // The rest is bookkeeping that takes no time.
            let is_step = status.total > 0 || status.status.contains("conver");
            if is_step {
                progress(&status.status, status.completed, status.total);
            }
        };
        self.follow("/api/create", body.to_string(), &mut report).await.map_err(|halt| match halt {
            Halt::Failed(error) => error,
            Halt::Said(text) => ProviderError::fatal(if is_disk_full(&text) {
                format!("Ollama's disk is full ({text}). Free some space and run this again")
            } else {
                format!(
                    "Ollama cannot import these files ({text}). Update Ollama, or choose another \
                     repository; one with GGUF files needs no converting"
                )
            }),
        })
    }

    pub async fn delete(&self, name: &str) -> Result<(), ProviderError> {
        let request = self.request(Method::DELETE, "/api/delete").json(&json!({"model": name}));
        self.send(request).await.map(drop)
    }

    async fn follow(
        &self,
        path: &str,
        body: String,
        report: &mut (dyn FnMut(&Status) + Send),
    ) -> Result<(), Halt> {
        let mut lines = Lines::new(self.send(self.post(path, body)).await.map_err(Halt::Failed)?);
        while let Some(line) = lines.next().await.map_err(Halt::Failed)? {
            match serde_json::from_slice(&line).unwrap_or_default() {
                Status { error: Some(text), .. } => {
                    return Err(Halt::Said(self.access.quote(&text)));
                }
                Status { status, .. } if status == "success" => return Ok(()),
                status => report(&status),
            }
        }
        Err(Halt::Failed(ProviderError::passing("Ollama stopped before it had finished")))
    }
}

fn blob_path(sha256: &str) -> String {
    format!("/api/blobs/sha256:{sha256}")
}

fn is_disk_full(text: &str) -> bool {
    ["no space left", "not enough space", "quota exceeded"].iter().any(|sign| text.contains(sign))
}

fn explain_pull(name: &str, text: String) -> PullError {
    let advice = if text.contains("file does not exist") {
        return PullError::NotAvailable(format!(
            "Ollama's library has no model {name}. Check the name and tag at ollama.com/library; \
             for Hugging Face, write hf:ORG/REPO"
        ));
    } else if text.contains("newer version") {
        "Update Ollama, or choose another model"
    } else if is_disk_full(&text) {
        "Free some space and run this again, which resumes"
    } else if text.contains("permission denied") || text.contains("read-only file system") {
        "Let Ollama write to its models folder, or set OLLAMA_MODELS for it"
    } else if text.contains("manifest: 400") || text.contains("manifest: 401") {
        "Check the name, and that the model is public"
    } else {
        return PullError::LibraryUnreachable(text);
    };
    PullError::NotAvailable(format!("cannot pull {name} ({text}). {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        let is_old = |version: &str| Version { version: version.into() }.is_before([0, 12, 4]);
        assert_eq!(["0.9.6", "0.12.3-rc1"].map(is_old), [true; 2]);
        assert_eq!(["0.12.4", "0.100.0", "1.0.0", "0.0.0", "dev"].map(is_old), [false; 5]);
    }
}
