//! Getting Ollama running with a model, and checking that everything works.
//!
//! Nothing here prints or reads the terminal: it all goes through a [`Guide`]. Nothing is
//! downloaded or installed without the guide's yes, and dropping a future at any point leaves a
//! state from which the next run resumes.

mod catalog;
pub mod doctor;
mod download;
mod hub;
mod install;
mod launch;
pub mod models;
mod release;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;

use self::catalog::{Candidate, Capacity, Catalog};
use super::Settings;
use crate::platform::{blocking, machine};
pub use crate::provider::ollama::Progress;
use crate::provider::ollama::{PullError, Server, Version};
use crate::provider::{Endpoint, ErrorKind, Kind};

/// Older releases ignore `truncate` and `shift`.
const OLDEST_GOOD_VERSION: [u32; 3] = [0, 12, 4];

/// The user's side of a setup.
#[async_trait]
pub trait Guide: Sync {
    fn tell(&self, text: &str);

    fn progress(&self) -> Progress;

    /// Yes is the default.
    async fn confirm(&self, question: &str) -> anyhow::Result<bool>;

    /// The model that the user wants, which by default is the suggested one.
    async fn choose_model(&self, suggestion: &str) -> anyhow::Result<Option<String>>;
}

/// "6.6 GB", in the decimal units that model hubs use.
pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes >= 1e9 => format!("{:.1} GB", bytes / 1e9),
        bytes => format!("{:.0} MB", (bytes / 1e6).ceil()),
    }
}

/// Ends with a running server that has a model to work with, and gives that model's name.
pub async fn run(settings: &Settings, guide: &dyn Guide) -> anyhow::Result<String> {
    let (endpoint, server) = ollama_of(settings)?;
    let version = launch::ensure_running(settings, &server, guide).await?;
    guide.tell(&format!("Ollama {version} is running at {server}."));
    if let Some(warning) = age_warning(&version) {
        guide.tell(&format!("{warning}. Update Ollama."));
    }

    let provider = match settings.connect_to(endpoint.clone()).await {
        Err(error) if matches!(error.kind, ErrorKind::NoModel | ErrorKind::UnknownModel) => {
            let name = match &endpoint.model {
                Some(name) => {
                    let question = format!("{name} is not installed. Download it?");
                    ensure!(guide.confirm(&question).await?, declined());
                    models::fetch(settings, &server, name, guide).await?
                }
                None => fetch_suggestion(settings, &server, guide).await?,
            };
            settings.connect_to(Endpoint { model: Some(name), ..endpoint }).await?
        }
        connected => connected?,
    };
    let model = provider.model();
    let remembered = settings.remember_model(&model.provider, &model.name).await;
    remembered.context("cannot record the chosen model. Check the folders with `troop doctor`")?;
    guide.tell(&format!("Ready: {}.", models::summary(model)));
    Ok(model.name.clone())
}

fn ollama_of(settings: &Settings) -> anyhow::Result<(Endpoint, Server)> {
    let endpoint = settings.endpoint()?;
    ensure!(
        endpoint.kind == Kind::Ollama,
        "profile {} is not an Ollama server, and only those take downloads. Add --provider ollama",
        endpoint.profile
    );
    let server = Server::new(&endpoint)?;
    Ok((endpoint, server))
}

fn age_warning(version: &Version) -> Option<String> {
    version.is_before(OLDEST_GOOD_VERSION).then(|| {
        format!("Ollama {version} silently drops the start of a conversation that grows too long")
    })
}

fn declined() -> &'static str {
    "no model was downloaded. Get one with `troop model pull NAME`, or use another server with \
     `troop provider add`"
}

async fn fetch_suggestion(
    settings: &Settings,
    server: &Server,
    guide: &dyn Guide,
) -> anyhow::Result<String> {
    let (capacity, basis) = capacity(settings, server).await;
    let catalog = Catalog::fitting(capacity)?;
    guide.tell(&format!("There is no model yet. {basis}"));
    for candidate in &catalog.library {
        let bytes = size(candidate.download_bytes());
        guide.tell(&format!("Suggested for coding: {}, a download of {bytes}.", candidate.name));
        let name = guide.choose_model(&candidate.name).await?.context(declined())?;
        let error = match models::fetch(settings, server, &name, guide).await {
            Ok(name) => return Ok(name),
            Err(error) => error,
        };
        match error.downcast_ref() {
            Some(PullError::LibraryUnreachable(cause)) => {
                guide.tell(&format!("Ollama's library cannot be reached ({cause})."));
                break;
            }
            Some(PullError::NotAvailable(reason)) => guide.tell(&format!("{reason}.")),
            _ => return Err(error),
        }
    }
    import_suggestion(settings, server, &catalog.hugging_face, guide).await
}

async fn import_suggestion(
    settings: &Settings,
    server: &Server,
    candidates: &[Candidate],
    guide: &dyn Guide,
) -> anyhow::Result<String> {
    for candidate in candidates {
        let (name, bytes) = (&candidate.name, size(candidate.download_bytes()));
        let question = format!("Get {name} from Hugging Face, a download of {bytes}?");
        if guide.confirm(&question).await? {
            match models::fetch(settings, server, name, guide).await {
                Ok(name) => return Ok(name),
                Err(error) => guide.tell(&format!("{error:#}.")),
            }
        }
    }
    bail!(declined())
}

/// What the server's machine can hold, and a sentence that says so.
async fn capacity(settings: &Settings, server: &Server) -> (Capacity, String) {
    let Some(memory) = server.is_local().then(machine::total_memory).flatten() else {
        return (Capacity::USUAL, "The server's memory is unknown, so 16 GB is assumed.".into());
    };
    let graphics = blocking(machine::graphics_memory).await;
    let disk = models::folder(settings, server).and_then(|folder| machine::free_space(&folder));
    let card = graphics.map(|bytes| format!(" and {} GB on its graphics card", whole_gb(bytes)));
    let basis =
        format!("This machine has {} GB of memory{}.", whole_gb(memory), card.unwrap_or_default());
    (
        Capacity { memory, graphics_memory: graphics.unwrap_or(0), disk: disk.unwrap_or(u64::MAX) },
        basis,
    )
}

/// Memory as it is sold. The system reports a little less.
fn whole_gb(bytes: u64) -> u64 {
    bytes.div_ceil(1 << 30)
}
