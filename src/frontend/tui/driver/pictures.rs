//! The I/O that the images on the screen need.

use std::io;

use super::Driver;
use crate::frontend::tui::app::Message;
use crate::frontend::tui::screen::Screen;
use crate::platform::terminal::{self, Colors, Images};

impl Driver {
    /// For those that the last frame showed.
    pub(super) fn tend_pictures(&self, screen: &mut Screen) -> io::Result<()> {
        for picture in self.app.scene.conversation.pictures() {
            if let Some(placement) = picture.placement() {
                screen.place(&placement)?;
            } else if let Some(decode) = picture.decoding(self.images(), self.themes.colors) {
                let post = self.post.clone();
                tokio::task::spawn_blocking(move || {
                    decode();
                    let _ = post.send(Message::Frame);
                });
            }
        }
        Ok(())
    }

    fn images(&self) -> Images {
        if self.app.look.ascii || self.themes.colors < Colors::Indexed {
            return Images::None;
        }
        self.settings.config.workbench.images.unwrap_or_else(terminal::images)
    }
}
