//! Makes images fit for the model that is about to get them.

use std::num::NonZeroU32;
use std::sync::{Arc, Once};

use anyhow::ensure;
use async_trait::async_trait;

use super::raster::{self, Bounds, Fitted};
use super::{MediaConfig, Profiles};
use crate::agent::{Caller, Emitter, Hook, Meter, ToolContext, ToolOutput};
use crate::platform::blocking;
use crate::protocol::text::{clip_middle, counted};
use crate::protocol::{Block, Image, Level, Message, Prefix, Role, Stop, text_of};
use crate::provider::{Request, Thinking};

const MAX_IMAGES: usize = 16;
/// Anthropic scales anything larger down to this, and local models lower still.
const USUAL_SIDE: u32 = 1568;
/// A token holds about 750 pixels or 3 bytes.
const PIXELS_PER_BYTE: u64 = 250;
/// With fewer, text on a screenshot cannot be read at all.
const LEAST_PIXELS: u64 = 512 * 512;

const DESCRIBE: &str = "Describe this image for someone who cannot see it. Say what kind of image \
    it is, what it shows and how that is laid out. Copy any text in it exactly.";
const DESCRIPTION_TOKENS: u32 = 1024;

pub struct Sight {
    pub config: MediaConfig,
    pub profiles: Arc<dyn Profiles>,
    pub meter: Arc<Meter>,
    pub emitter: Emitter,
    /// That the model is blind, and nothing describes images for it.
    pub warning: Once,
}

#[async_trait]
impl Hook for Sight {
    async fn fit_images(&self, output: &mut ToolOutput, cx: &ToolContext) {
        let mut images = std::mem::take(&mut output.images);
        let surplus = images.drain(images.len().min(MAX_IMAGES)..).count();
        let (count, is_blind) = (images.len(), cx.caller == Caller::Model { vision: false });
        let share = cx.budget / count.max(1);
        let bounds = Bounds {
            side: self.config.image_side.map_or(USUAL_SIDE, NonZeroU32::get),
            // A blind model's window is not spent on the pixels.
            pixels: if is_blind {
                u64::MAX
            } else {
                LEAST_PIXELS.max(share as u64 * PIXELS_PER_BYTE)
            },
        };
        let mut say = |line: String| output.text.extend(["\n", &line]);
        for (image, number) in images.into_iter().zip(1..) {
            let name = if count == 1 { "The image".into() } else { format!("Image {number}") };
            match blocking(move || raster::fit(&image, bounds)).await {
                Err(why) => say(format!("[{name} is left out: {why}.]")),
                Ok(Fitted { image, sizes: [from, to] }) => {
                    if is_blind && let Some(text) = self.description(&image, cx).await {
                        say(format!(
                            "[{name}, as another model sees it:]\n{}",
                            clip_middle(&text, share)
                        ));
                    } else if !is_blind && from != to {
                        let [from, to] = [from, to].map(|(wide, high)| format!("{wide}x{high}"));
                        say(format!("[{name} was scaled from {from} to {to}.]"));
                    }
                    output.images.push(image);
                }
            }
        }
        if surplus > 0 {
            let told = format!("{} left out: the limit is {MAX_IMAGES}", counted(surplus, "image"));
            say(format!("[{told}.]"));
            self.emitter.notice(Level::Warning, told);
        }
    }
}

impl Sight {
    /// Where there is none, the user is told why. The provider tells the model that it is blind.
    async fn description(&self, image: &Image, cx: &ToolContext) -> Option<String> {
        let Some(profile) = &self.config.vision else {
            let advice = "this model cannot see images. To have another describe them, name its \
                          profile as `vision` under [media]";
            self.warning.call_once(|| self.emitter.notice(Level::Warning, advice));
            return None;
        };
        let described = cx.cancel.run_until_cancelled(self.describe(profile, image)).await?;
        let complain = |error: &anyhow::Error| {
            let text = format!("the vision profile {profile} did not describe an image: {error:#}");
            self.emitter.notice(Level::Warning, text);
        };
        described.inspect_err(complain).ok()
    }

    async fn describe(&self, profile: &str, image: &Image) -> anyhow::Result<String> {
        let mut endpoint = self.profiles.open(profile)?;
        endpoint.tuning.max_output.get_or_insert(DESCRIPTION_TOKENS);
        endpoint.tuning.thinking.get_or_insert(Thinking::Off);
        let mut provider = self.profiles.connect(endpoint).await?;
        let model = provider.model();
        ensure!(
            model.vision,
            "{} cannot see either. Give the profile a model that can",
            model.name
        );
        let prefix = Prefix { system: "You describe images.".into(), ..Prefix::default() };
        let blocks = vec![Block::text(DESCRIBE), Block::Image(image.clone())];
        let messages = [Message { role: Role::User, blocks }];
        let request = Request { prefix: &prefix, messages: &messages, epoch: 0, format: None };
        let reply = provider.reply(request, &mut |_| {}).await?;
        self.meter.add(reply.usage);
        let text = text_of(&reply.blocks).trim().to_owned();
        ensure!(!text.is_empty(), "its reply was empty");
        Ok(text + if reply.stop == Stop::Length { "\n[The description is cut off.]" } else { "" })
    }
}
