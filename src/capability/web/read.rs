//! The `web_read` tool.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::WebConfig;
use super::convert::{Format, convert};
use super::fetch::{Download, fetch};
use crate::agent::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use crate::platform::{blocking, lock};
use crate::protocol::Image;
use crate::protocol::text::{one_line, page, printable};

const KEPT_TEXTS: usize = 4;
/// The part of a result's budget that is kept for the lines around the text.
const NOTE_BYTES: usize = 300;
/// HTML names its encoding within this many bytes.
const HEAD_BYTES: usize = 1024;

pub struct WebRead {
    config: WebConfig,
    /// The latest texts that were too long for one result, newest first.
    kept: Mutex<VecDeque<Arc<Text>>>,
}

struct Text {
    asked: Url,
    found: Url,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    url: String,
    /// Where to go on, as the last result said
    offset: Option<usize>,
}

impl WebRead {
    pub fn new(config: WebConfig) -> Self {
        Self { config, kept: Mutex::default() }
    }

    async fn text_of(&self, download: Download) -> Result<String, ToolError> {
        let Download { url, content_type, body } = download;
        let (format, input) = if body.starts_with(b"%PDF-") {
            (Format::Pdf, body)
        } else {
            let (label, size) = (content_type.clone(), body.len());
            let text = blocking(move || decode(&label, &body)).await;
            let media_type = content_type.split(';').next().unwrap_or_default().trim();
            match media_type {
                "text/html" | "application/xhtml+xml" => (Format::Html, text.into_bytes()),
                "" if text.trim_start().starts_with('<') => (Format::Html, text.into_bytes()),
                _ if !text.contains('\0') => return Ok(text),
                _ => {
                    let kind = one_line(media_type, 80);
                    return Err(ToolError::failed(format!(
                        "{url} is a binary file ({kind}, {size} bytes). Use shell to download it."
                    )));
                }
            }
        };
        let converted = convert(format, &url, &input, self.config.time_limit());
        converted.await.map_err(|why| ToolError::failed(format!("Cannot read {url}: {why:#}.")))
    }
}

#[async_trait]
impl Tool for WebRead {
    type Args = Args;

    const NAME: &'static str = "web_read";
    const DESCRIPTION: &'static str = "Read a web page as Markdown, or a PDF, text or image.";
    const BRIEF: Option<&'static str> = Some("");

    fn title(&self, args: &Args) -> String {
        args.url.clone()
    }

    fn effect(&self, _: &Args) -> Effect {
        Effect::Reads
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (asked, offset) = (parse(&args.url)?, args.offset.unwrap_or(0));
        let room = cx.budget.saturating_sub(NOTE_BYTES).max(NOTE_BYTES);
        let kept = lock(&self.kept).iter().find(|text| text.asked == asked).cloned();
        if let Some(text) = kept.filter(|_| offset > 0) {
            return text.page(offset, room);
        }
        lock(&self.kept).retain(|text| text.asked != asked);

        let download = fetch(asked.clone(), &self.config, cx).await?;
        let found = download.url.clone();
        if let Some(image) = Image::of(&download.body) {
            let text = format!("{found} is an image ({}).", image.media_type);
            return Ok(ToolOutput { text, images: vec![image], ..ToolOutput::default() });
        }
        let (content, masker) = (self.text_of(download).await?, cx.clone());
        let content = blocking(move || {
            let mut content = printable(content.trim_end()).into_owned();
            masker.mask(&mut content);
            content
        });
        let text = Arc::new(Text { asked, found, content: content.await });
        if text.content.len() > room {
            let mut kept = lock(&self.kept);
            kept.push_front(text.clone());
            kept.truncate(KEPT_TEXTS);
        }
        text.page(offset, room)
    }
}

impl Text {
    fn page(&self, offset: usize, room: usize) -> Result<ToolOutput, ToolError> {
        let source = format!("From {}", one_line(self.found.as_str(), 200));
        Ok(ToolOutput::text(if self.content.is_empty() {
            format!("{source}: no text. The page may need JavaScript, which is not run.")
        } else {
            format!("{source}\n\n{}", page(&self.content, offset, room).map_err(ToolError::failed)?)
        }))
    }
}

fn parse(given: &str) -> Result<Url, ToolError> {
    let given = given.trim().trim_start_matches('<').trim_end_matches('>');
    let has_scheme =
        given.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '#', ':']));
    let url = if has_scheme {
        Url::parse(given)
    } else {
        // Servers on the user's own machine or network seldom have a certificate.
        let plain = Url::parse(&format!("http://{given}")).ok();
        let private = plain.filter(super::admit::names_private_address);
        private.map_or_else(|| Url::parse(&format!("https://{given}")), Ok)
    };
    let url = url.ok().filter(|_| !given.starts_with(['/', '.']));
    let mut url = url.ok_or_else(|| {
        ToolError::failed(format!(
            "`{}` is not a web address. Give one that starts with https://, or use web_search.",
            one_line(given, 100)
        ))
    })?;
    url.set_fragment(None);
    Ok(url)
}

/// In the encoding that the header names, or the page itself.
fn decode(content_type: &str, body: &[u8]) -> String {
    let head = String::from_utf8_lossy(&body[..body.len().min(HEAD_BYTES)]).to_lowercase();
    let declaration = head.strip_prefix("<?xml").and_then(|rest| rest.split("?>").next());
    let own = declaration.and_then(|it| label(it, "encoding="));
    let own = own.or_else(|| label(&head, "charset=").filter(|_| content_type.contains("html")));
    // A page whose own label can be read as ASCII is not in UTF-16, whatever that says.
    let own = own.map(Encoding::output_encoding);
    label(content_type, "charset=").or(own).unwrap_or(UTF_8).decode(body).0.into_owned()
}

fn label(text: &str, key: &str) -> Option<&'static Encoding> {
    let rest = text.split_once(key)?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(rest.split(['"', '\'', ';', ' ', '/', '>']).next()?.as_bytes())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_scheme_in_the_fragment_is_not_the_pages() {
        assert_eq!(parse("a.example#http://b").unwrap().as_str(), "https://a.example/");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn an_address_is_stable_and_a_text_keeps_its_letters(
            given in "(https?://|//|<|>|\\[::1\\]|[a1é]|[.:/?#@% ]|localhost){0,8}",
            start in "(<\\?xml |encoding=|charset=|[\"'>?;]|latin1|utf-16|gbk|none){0,8}",
        ) {
            if let Ok(url) = parse(&given) {
                prop_assert_eq!(parse(url.as_str()).ok(), Some(url));
            }
            prop_assert_eq!(decode("text/html", start.as_bytes()), start);
        }
    }
}
