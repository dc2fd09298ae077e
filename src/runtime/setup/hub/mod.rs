//! Imports a model from Hugging Face into Ollama.
//!
//! Each file is downloaded, checked, uploaded and removed before the next. The model is built
//! under a draft name, and gets its own only when it is finished.

mod format;
mod plan;
mod repo;
mod tokenizer;

use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::ReaderStream;

use self::plan::{Plan, Weights, total_bytes};
use self::repo::{Entry, Repo};
use super::download::{Checksum, Folder, ensure_room, if_large, sha256_of};
use super::{Guide, Progress, models, size};
use crate::platform::blocking;
use crate::provider::ollama::{DRAFT_TAG, Recipe, Server};
use crate::runtime::Settings;

const FIRST_TO_JOIN_PARTS: [u32; 3] = [0, 30, 0];
/// The longest repository name that Ollama takes.
const MAX_NAME_BYTES: usize = 80;
/// For the files that troop reads itself. The largest tokenizers are about 35 MB.
const MAX_READ_BYTES: u64 = 256 << 20;
const UPLOAD_CHUNK_BYTES: usize = 1 << 20;

/// `given` is `ORG/REPO` or `ORG/REPO:LEVEL`.
pub async fn import(
    settings: &Settings,
    server: &Server,
    given: &str,
    name: &str,
    guide: &dyn Guide,
) -> anyhow::Result<()> {
    let (id, level) = parse(given).with_context(|| {
        format!("hf:{given} names no repository. Write hf:ORG/REPO or hf:ORG/REPO:QUANT")
    })?;
    let version = server.version().await?;
    let repo = Repo::open(id).await?;
    let files = repo.files().await?;
    let plan = plan::choose(&files, level).with_context(|| format!("cannot import {id}"))?;
    ensure!(
        plan.weights != Weights::Gguf
            || plan.files.len() == 1
            || !version.is_before(FIRST_TO_JOIN_PARTS),
        "this build of {id} comes in parts, which Ollama {version} cannot join. Update Ollama, \
         or choose a smaller build with hf:{id}:QUANT"
    );
    let folder = Folder::claim(&settings.dirs, id)?;
    let draft = format!("hf.co/{id}:{DRAFT_TAG}");
    let job = Import { server, repo, folder, draft, guide, progress: guide.progress() };
    let missing = job.missing(&plan, models::folder(settings, server)).await?;
    guide.tell(&format!("Importing {id}: {} to download.", size(total_bytes(missing))));

    let outcome = job.build(&plan, &files, name).await;
    // There may be no draft yet, and one that stays is replaced by the next try.
    let _ = server.delete(&job.draft).await;
    outcome?;
    job.folder.remove().await;
    Ok(())
}

fn parse(given: &str) -> Option<(&str, Option<&str>)> {
    let (id, level) = given.split_once(':').map_or((given, None), |(id, it)| (id, Some(it)));
    let (owner, repo) = id.split_once('/')?;
    let is_name = |part: &str| {
        part.len() <= MAX_NAME_BYTES
            && part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_valid = [owner, repo].into_iter().chain(level).all(is_name);
    is_valid.then_some((id, level.filter(|&level| level != "latest")))
}

struct Import<'a> {
    server: &'a Server,
    repo: Repo,
    folder: Folder,
    draft: String,
    guide: &'a dyn Guide,
    progress: Progress,
}

impl Import<'_> {
    /// The files that the server lacks, once it is clear that the disks can take them.
    async fn missing<'p>(
        &self,
        plan: &'p Plan,
        store: Option<PathBuf>,
    ) -> anyhow::Result<Vec<&'p Entry>> {
        let (mut missing, mut largest_download) = (Vec::new(), 0);
        for file in &plan.files {
            let checksum = self.repo.checksum_of(file)?;
            if self.uploaded(&checksum).await.is_none() {
                let rest = file.size.saturating_sub(self.folder.bytes_of(&checksum));
                largest_download = largest_download.max(rest);
                missing.push(file);
            }
        }
        ensure_room(self.folder.path(), largest_download)?;
        // The converter writes its result twice, after the downloads have gone.
        let is_converted = plan.weights != Weights::Gguf;
        let scratch = if is_converted {
            total_bytes(&plan.files).saturating_mul(2)
        } else {
            largest_download
        };
        let needed = total_bytes(missing.iter().copied()).saturating_add(scratch);
        store.map_or(Ok(()), |store| ensure_room(&store, needed))?;
        Ok(missing)
    }

    async fn build(&self, plan: &Plan, files: &[Entry], name: &str) -> anyhow::Result<()> {
        let mut sources = Recipe::default();
        let mut weight_sums = Vec::new();
        let mut pre_tokenizer = None;
        if let Some(file) = plan.files.iter().find(|file| file.path == "tokenizer.json") {
            let content = self.read(file).await?;
            pre_tokenizer = blocking(move || tokenizer::true_name(&content)).await;
        }
        for file in &plan.files {
            let sha256 = self.transfer(file).await?;
            sources.add_file(file.name(), &sha256);
            weight_sums.extend(file.path.ends_with(".safetensors").then_some(sha256));
        }
        self.create(&self.draft, &sources).await?;
        if let Weights::Safetensors { quantize: quantize @ Some(_) } = plan.weights {
            // As a step of its own, this makes the server drop the unrounded copy.
            self.create(&self.draft, &Recipe { quantize, ..self.on_draft() }).await?;
        }

        let facts = self.server.facts(&self.draft).await?;
        let weights = facts.weights_file().filter(|_| self.server.is_local());
        if let Some(weights) = weights {
            remove_uploads(weights, weight_sums).await;
        }
        if let Some(rule) = pre_tokenizer
            && facts.pre_tokenizer() == Some(tokenizer::UNRECOGNISED)
            && let Err(error) = self.rename_pre_tokenizer(weights, rule).await
        {
            self.guide.tell(&format!(
                "Ollama mislabels this model's tokenizer, and troop cannot correct that here \
                 ({error:#}). A GGUF copy of the model will write better code."
            ));
        }

        let mut recipe = self.on_draft();
        self.add_own_settings(&mut recipe, files).await?;
        if recipe.template.is_none()
            && facts.can_chat()
            && !facts.has_chat_format()
            && !format::supply(&mut recipe, facts.architecture(), &self.repo.chat_template())
        {
            self.guide.tell(
                "Ollama knows no chat format for this model, so it may answer badly. Update \
                 Ollama, or choose an instruct model.",
            );
        }
        self.create(name, &recipe).await
    }

    /// A repository may hold a `template` and `params` meant for Ollama.
    async fn add_own_settings(&self, recipe: &mut Recipe, files: &[Entry]) -> anyhow::Result<()> {
        for file in files {
            match file.path.as_str() {
                "template" => recipe.template = String::from_utf8(self.read(file).await?).ok(),
                "params" => {
                    recipe.parameters =
                        serde_json::from_slice(&self.read(file).await?).unwrap_or_default();
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn rename_pre_tokenizer(
        &self,
        weights: Option<&Path>,
        rule: &'static str,
    ) -> anyhow::Result<()> {
        const LABEL: &str = "correcting the tokenizer";

        let path = weights.context("the model is on another machine")?.to_owned();
        (self.progress)(LABEL, 0, 0);
        let (sha256, bytes, head, rest) = blocking(move || -> std::io::Result<_> {
            let (head, mut rest) = tokenizer::renamed(&path, rule)?;
            let start = rest.stream_position()?;
            let sha256 = sha256_of(Read::chain(head.as_slice(), &mut rest))?;
            let bytes = head.len() as u64 + rest.stream_position()? - start;
            rest.seek(std::io::SeekFrom::Start(start))?;
            Ok((sha256, bytes, head, rest))
        })
        .await?;
        let content = AsyncReadExt::chain(Cursor::new(head), tokio::fs::File::from_std(rest));
        self.upload(LABEL.into(), &sha256, bytes, content).await?;
        let mut recipe = Recipe::default();
        recipe.add_file("model.gguf", &sha256);
        self.create(&self.draft, &recipe).await
    }

    /// Puts a file on the server, and gives its SHA-256.
    async fn transfer(&self, file: &Entry) -> anyhow::Result<String> {
        if let Some(sha256) = self.uploaded(&self.repo.checksum_of(file)?).await {
            return Ok(sha256);
        }
        let (path, sha256) = self.download(file).await?;
        let label = format!("giving {} to Ollama", file.name());
        self.upload(label, &sha256, file.size, tokio::fs::File::open(&path).await?).await?;
        tokio::fs::remove_file(path).await?;
        Ok(sha256)
    }

    async fn uploaded(&self, checksum: &Checksum) -> Option<String> {
        let Checksum::Sha256(sha256) = checksum else { return None };
        self.server.has_blob(sha256).await.then(|| sha256.clone())
    }

    async fn read(&self, file: &Entry) -> anyhow::Result<Vec<u8>> {
        ensure!(
            file.size <= MAX_READ_BYTES,
            "{} has over 256 MiB, too much to be what its name says. Choose another repository",
            file.path
        );
        Ok(tokio::fs::read(self.download(file).await?.0).await?)
    }

    async fn download(&self, file: &Entry) -> anyhow::Result<(PathBuf, String)> {
        let (url, checksum) = (self.repo.url_of(file), self.repo.checksum_of(file)?);
        let download = self.repo.source.download(
            url,
            Some(file.size),
            &checksum,
            &self.folder,
            &self.progress,
        );
        download.await.map_err(|error| self.repo.explain(error))
    }

    async fn upload(
        &self,
        label: String,
        sha256: &str,
        bytes: u64,
        content: impl AsyncRead + Send + 'static,
    ) -> anyhow::Result<()> {
        // The server would answer before it has read the body, which looks like a dropped line.
        if self.server.has_blob(sha256).await {
            return Ok(());
        }
        let (progress, mut done) = (if_large(bytes, &self.progress), 0);
        let chunks =
            ReaderStream::with_capacity(content, UPLOAD_CHUNK_BYTES).inspect_ok(move |chunk| {
                done += chunk.len() as u64;
                progress(&label, done, bytes);
            });
        let uploaded = self.server.upload(sha256, bytes, reqwest::Body::wrap_stream(chunks)).await;
        uploaded.context("Ollama did not take a file, and running this again resumes")
    }

    async fn create(&self, name: &str, recipe: &Recipe) -> anyhow::Result<()> {
        Ok(self.server.create(name, recipe, &self.progress).await?)
    }

    fn on_draft(&self) -> Recipe {
        Recipe { from: Some(self.draft.clone()), ..Recipe::default() }
    }
}

/// No model refers to uploaded safetensors once they are converted, and the API cannot delete
/// them. Where troop may not either, the server does at a later start.
async fn remove_uploads(converted: &Path, sums: Vec<String>) {
    let uploads = sums.iter().map(|sha256| converted.with_file_name(format!("sha256-{sha256}")));
    for upload in uploads.filter(|upload| upload != converted) {
        let _ = tokio::fs::remove_file(upload).await;
    }
}
