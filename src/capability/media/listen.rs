//! The `listen` tool.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MediaConfig, Profiles};
use crate::agent::{Effect, Meter, Tool, ToolContext, ToolError, ToolOutput};
use crate::capability::files;
use crate::platform::lock;
use crate::platform::sandbox::Sandbox;
use crate::protocol::text::page;
use crate::provider::audio::{self, Audio, Heard};

/// The limit of OpenAI's endpoint and of Ollama's.
const MAX_BYTES: u64 = 25 << 20;

pub struct Listen {
    pub config: MediaConfig,
    pub profiles: Arc<dyn Profiles>,
    pub sandbox: Arc<Sandbox>,
    pub meter: Arc<Meter>,
    /// The latest text and the hash of its sound and question, so that its later pages cost nothing.
    pub kept: Mutex<Option<(blake3::Hash, String)>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// About the music or sound; leave out to get the spoken words
    question: Option<String>,
    /// Of the speech, such as en
    language: Option<String>,
    /// Where to go on, as the last result said
    offset: Option<usize>,
}

impl Listen {
    async fn transcribe(&self, sound: Audio, language: Option<&str>) -> anyhow::Result<Heard> {
        let Some(profile) = &self.config.transcription else {
            return self.ask(sound, &audio::order_to_transcribe(language)).await;
        };
        Ok(audio::transcribe(self.profiles.open(profile)?, sound, language).await?)
    }

    async fn ask(&self, sound: Audio, question: &str) -> anyhow::Result<Heard> {
        let Some(profile) = &self.config.audio else {
            anyhow::bail!(
                "No profile answers questions about sound; the user can name one as `audio` under \
                 [media]. Leave out `question` to get the spoken words."
            );
        };
        Ok(audio::ask(self.profiles.open(profile)?, sound, question).await?)
    }

    /// Counts its tokens too.
    fn text_of(&self, Heard { text, is_cut, usage }: Heard) -> String {
        self.meter.add(usage);
        text + if is_cut {
            "\n[Cut off at the model's limit. Split the file to get the rest.]"
        } else {
            ""
        }
    }
}

#[async_trait]
impl Tool for Listen {
    type Args = Args;

    const NAME: &'static str = "listen";
    const DESCRIPTION: &'static str = "Transcribe an audio file, or answer a question about it.";
    const BRIEF: Option<&'static str> = Some("to audio");

    fn title(&self, args: &Args) -> String {
        args.path.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let bytes = files::load(&self.sandbox, &args.path, MAX_BYTES, cx).await?;
        let [question, language] = [&args.question, &args.language]
            .map(|text| text.as_deref().map(str::trim).filter(|text| !text.is_empty()));
        let asked = question.unwrap_or_default().as_bytes();
        let hash = blake3::Hasher::new().update(&bytes).update(asked).finalize();
        let offset = args.offset.unwrap_or(0);
        let sound = Audio::of(bytes).ok_or_else(|| {
            ToolError::failed(format!(
                "{} is not WAV, MP3, FLAC, Ogg, AAC, AIFF, MP4 or WebM. Convert it with ffmpeg.",
                args.path
            ))
        })?;
        let kept = lock(&self.kept).clone().filter(|(known, _)| *known == hash && offset > 0);
        let mut text = match (kept, question) {
            (Some((_, text)), _) => Ok(text),
            (None, Some(question)) => self.ask(sound, question).await.map(|it| self.text_of(it)),
            (None, None) => self.transcribe(sound, language).await.map(|it| self.text_of(it)),
        }
        .map_err(ToolError::explain)?;
        cx.mask(&mut text);
        if text.is_empty() {
            return Ok(ToolOutput::text("No speech was heard."));
        }
        let shown = page(&text, offset, cx.budget).map_err(ToolError::failed);
        *lock(&self.kept) = Some((hash, text));
        shown.map(ToolOutput::text)
    }
}
