//! A model repository on Hugging Face, pinned to one commit.

use anyhow::{Context, anyhow, ensure};
use reqwest::Url;
use reqwest::header::LINK;
use serde::Deserialize;
use serde_json::Value;

use crate::runtime::setup::download::{Checksum, FetchError, Source};

const HUB: &str = "https://huggingface.co";
/// A page has up to a thousand files.
const MAX_PAGES: usize = 50;
const OTHER_FORM: &str = "the hub's answer has another form than Hugging Face's. Check HF_ENDPOINT";

pub struct Repo {
    pub source: Source,
    id: String,
    about: About,
    has_token: bool,
}

#[derive(Default, Deserialize)]
struct About {
    sha: String,
    /// `false`, or the way in which access is granted.
    #[serde(default)]
    gated: Value,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    gguf: Value,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Entry {
    pub path: String,
    #[serde(default)]
    pub size: u64,
    #[serde(default)]
    oid: String,
    lfs: Option<Large>,
}

#[derive(Debug, Clone, Deserialize)]
struct Large {
    oid: String,
}

impl Entry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl Repo {
    pub async fn open(id: &str) -> anyhow::Result<Self> {
        let token = std::env::var("HF_TOKEN").ok().map(|token| token.trim().to_owned());
        let token = token.filter(|token| !token.is_empty());
        let has_token = token.is_some();
        let source = Source::new("HF_ENDPOINT", HUB, token)?;
        let mut repo = Self { source, id: id.into(), about: About::default(), has_token };
        repo.about = repo.get(repo.api([])).await?.json().await.ok().context(OTHER_FORM)?;
        Ok(repo)
    }

    pub async fn files(&self) -> anyhow::Result<Vec<Entry>> {
        let mut url = self.api(["tree", &self.about.sha]);
        url.set_query(Some("recursive=true"));
        let mut files = Vec::new();
        for _ in 0..MAX_PAGES {
            let response = self.get(url.clone()).await?;
            let links = response.headers().get(LINK).and_then(|links| links.to_str().ok());
            let next = links.and_then(next_link).and_then(|next| url.join(next).ok());
            files.extend(response.json::<Vec<Entry>>().await.ok().context(OTHER_FORM)?);
            match next {
                // Only the cursor is taken, as a mirror's links name the hub itself.
                Some(next) => url.set_query(next.query()),
                None => return Ok(files),
            }
        }
        Err(anyhow!("{} has too many files to be one model. Choose another repository", self.id))
    }

    pub fn url_of(&self, file: &Entry) -> Url {
        let commit = ["resolve", &self.about.sha];
        self.source.url(self.id.split('/').chain(commit).chain(file.path.split('/')))
    }

    pub fn checksum_of(&self, file: &Entry) -> anyhow::Result<Checksum> {
        let checksum = match &file.lfs {
            Some(large) => Checksum::sha256(&large.oid),
            None => Checksum::git_blob(&file.oid),
        };
        // The hub hides the sums of files that the caller may not have.
        ensure!(checksum.is_some() || !self.about.gated.is_string(), self.gated());
        checksum.with_context(|| {
            format!("the hub gives no checksum for {}. Check HF_ENDPOINT", file.path)
        })
    }

    /// Text that holds the model's own chat template.
    pub fn chat_template(&self) -> String {
        format!("{}{}", self.about.gguf, self.about.config)
    }

    /// Puts a refusal in terms of this repository.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let Some(FetchError::Refused { status, headers, .. }) = error.downcast_ref() else {
            return error;
        };
        let is_gated = self.about.gated.is_string()
            || headers.get("x-error-code").is_some_and(|code| code == "GatedRepo");
        let access = if self.has_token {
            "that HF_TOKEN may read it"
        } else {
            "set HF_TOKEN if it is private"
        };
        match status.as_u16() {
            401 | 403 if is_gated => anyhow!(self.gated()),
            // The hub does not tell a stranger whether a repository exists.
            401 | 403 | 404 => {
                anyhow!("cannot get {} ({error}). Check the name, and {access}", self.id)
            }
            _ => anyhow!("cannot get {} ({error}). Try again later, which resumes", self.id),
        }
    }

    fn gated(&self) -> String {
        let step = if self.has_token {
            "with the account that HF_TOKEN belongs to"
        } else {
            "and set HF_TOKEN to a token of that account"
        };
        format!("{id} is gated. Accept its terms at {HUB}/{id} {step}", id = self.id)
    }

    fn api<'a>(&'a self, rest: impl IntoIterator<Item = &'a str>) -> Url {
        self.source.url(["api", "models"].into_iter().chain(self.id.split('/')).chain(rest))
    }

    async fn get(&self, url: Url) -> anyhow::Result<reqwest::Response> {
        self.source.get(url).await.map_err(|error| self.explain(error.into()))
    }
}

fn next_link(links: &str) -> Option<&str> {
    let link = links.split(',').find(|link| link.contains("rel=\"next\""))?;
    Some(link.split_once('<')?.1.split_once('>')?.0)
}
