//! Telling an image from other bytes.

use base64::Engine;

use super::Image;

impl Image {
    /// The largest file that is taken as an image.
    pub const MAX_BYTES: u64 = 32 << 20;

    /// The image in a PNG, JPEG, GIF or WebP file. The agent checks and scales it.
    pub fn of(file: &[u8]) -> Option<Self> {
        let media_type = Self::type_of(file)?.into();
        Some(Self { media_type, base64: base64::engine::general_purpose::STANDARD.encode(file) })
    }

    /// The media type of a file that starts with these bytes.
    pub fn type_of(head: &[u8]) -> Option<&'static str> {
        match head {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }
}
