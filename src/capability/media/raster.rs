//! Decoding, scaling and encoding images.
//!
//! Every image becomes 8-bit RGB at once, so the library's code for other kinds is not linked.

use std::io::Cursor;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::imageops::{self, FilterType};
use image::metadata::Orientation;
use image::{ColorType, ExtendedColorType, ImageDecoder, ImageEncoder, ImageReader, Rgb, RgbImage};

use crate::platform::contained;
use crate::protocol::Image;

const MAX_MEGAPIXELS: u64 = 64;
/// Each request sends every image of the history again.
const MAX_PNG_BYTES: usize = 1 << 20;
const JPEG_QUALITY: u8 = 85;
const DAMAGED: &str = "it is damaged or incomplete";

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub side: u32,
    pub pixels: u64,
}

pub struct Fitted {
    pub image: Image,
    /// Width and height, before and after.
    pub sizes: [(u32, u32); 2],
}

pub struct Raster {
    pixels: RgbImage,
    orientation: Orientation,
    is_photo: bool,
    /// The file is a small PNG that every server reads as it is meant.
    is_portable: bool,
}

/// A PNG or a JPEG within the bounds. A server refuses a broken image, and then every later
/// request that has it in its history, so each is decoded whole.
pub fn fit(image: &Image, bounds: Bounds) -> anyhow::Result<Fitted> {
    let raster = Raster::decode(image)?;
    let sizes = [raster.size(), within(raster.size(), bounds)];
    let image = if raster.is_portable && sizes[0] == sizes[1] {
        Image { media_type: "image/png".into(), base64: image.base64.clone() }
    } else {
        let pixels = raster.scaled(sizes[1]);
        let png = (!raster.is_photo).then(|| png(&pixels)).transpose()?;
        let bytes = png.filter(|it| it.len() <= MAX_PNG_BYTES).map_or_else(|| jpeg(&pixels), Ok)?;
        Image::of(&bytes).context(DAMAGED)?
    };
    Ok(Fitted { image, sizes })
}

/// The largest size of the same shape that is no larger than the image or the bounds.
pub fn within((width, height): (u32, u32), bounds: Bounds) -> (u32, u32) {
    let (wide, high) = (f64::from(width), f64::from(height));
    let by_area = (bounds.pixels as f64 / (wide * high)).sqrt();
    let scale = (f64::from(bounds.side) / wide.max(high)).min(by_area).min(1.0);
    let [width, height] = [wide, high].map(|side| ((side * scale).round() as u32).max(1));
    (width, height)
}

pub fn png(pixels: &RgbImage) -> anyhow::Result<Vec<u8>> {
    let (mut bytes, (width, height)) = (Vec::new(), pixels.dimensions());
    PngEncoder::new(&mut bytes).write_image(pixels, width, height, ExtendedColorType::Rgb8)?;
    Ok(bytes)
}

fn jpeg(pixels: &RgbImage) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(pixels)?;
    Ok(bytes)
}

impl Raster {
    /// The error completes "The image is left out: ".
    pub fn decode(image: &Image) -> anyhow::Result<Self> {
        let most = Image::MAX_BYTES;
        ensure!(image.base64.len() as u64 / 4 * 3 <= most + 2, "it is over {} MiB", most >> 20);
        let bytes = BASE64.decode(&image.base64).ok().context("it is not valid base64")?;
        contained(move || Self::read(&bytes)).context(DAMAGED)?
    }

    fn read(bytes: &[u8]) -> anyhow::Result<Self> {
        let media_type = Image::type_of(bytes).context("it is not a PNG, JPEG, GIF or WebP")?;
        let has = |mark: &[u8]| memchr::memmem::rfind(bytes, mark).is_some();
        let is_photo = media_type == "image/jpeg";
        // The decoder would paint the missing part grey.
        ensure!(!is_photo || has(&[0xff, 0xd9]), DAMAGED);
        let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
        let mut decoder = reader.into_decoder().ok().context(DAMAGED)?;
        let ((width, height), kind) = (decoder.dimensions(), decoder.color_type());
        let count = u64::from(width) * u64::from(height);
        ensure!(count > 0, DAMAGED);
        ensure!(
            count <= MAX_MEGAPIXELS << 20,
            "it has {width}x{height} pixels, and the limit is {MAX_MEGAPIXELS} megapixels"
        );
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut samples = vec![0; decoder.total_bytes() as usize];
        decoder.read_image(&mut samples).ok().context(DAMAGED)?;

        let has_holes = kind.has_alpha() && each_pixel(&samples, kind).any(|[.., it]| it == 0);
        let is_portable = media_type == "image/png"
            && bytes.len() <= MAX_PNG_BYTES
            && has(b"IEND")
            && orientation == Orientation::NoTransforms
            && !has_holes;
        let samples = if kind == ColorType::Rgb8 { samples } else { flattened(&samples, kind) };
        let pixels = RgbImage::from_raw(width, height, samples).context(DAMAGED)?;
        Ok(Self { pixels, orientation, is_photo, is_portable })
    }

    /// Width and height, the right way up.
    pub fn size(&self) -> (u32, u32) {
        self.turned(self.pixels.dimensions())
    }

    fn turned(&self, (width, height): (u32, u32)) -> (u32, u32) {
        if self.orientation.to_exif() >= 5 { (height, width) } else { (width, height) }
    }

    /// The right way up, which servers leave to their clients.
    pub fn scaled(&self, size: (u32, u32)) -> RgbImage {
        let stored = resized(&self.pixels, self.turned(size));
        let (right, bottom) = (stored.width() - 1, stored.height() - 1);
        RgbImage::from_fn(size.0, size.1, |x, y| -> Rgb<u8> {
            stored[match self.orientation {
                Orientation::NoTransforms => (x, y),
                Orientation::FlipHorizontal => (right - x, y),
                Orientation::Rotate180 => (right - x, bottom - y),
                Orientation::FlipVertical => (x, bottom - y),
                Orientation::Rotate90FlipH => (y, x),
                Orientation::Rotate90 => (y, bottom - x),
                Orientation::Rotate270FlipH => (right - y, bottom - x),
                Orientation::Rotate270 => (right - y, x),
            }]
        })
    }
}

/// The filter keeps small text sharp, but takes much memory. So averaging does most of a long way.
pub fn resized(pixels: &RgbImage, (width, height): (u32, u32)) -> RgbImage {
    let is_far = pixels.width() > 3 * width && pixels.height() > 3 * height;
    let nearer = is_far.then(|| imageops::thumbnail(pixels, 2 * width, 2 * height));
    imageops::resize(nearer.as_ref().unwrap_or(pixels), width, height, FilterType::CatmullRom)
}

/// Red, green, blue and opacity.
fn each_pixel(samples: &[u8], kind: ColorType) -> impl Iterator<Item = [u8; 4]> {
    let size = usize::from(kind.bytes_per_pixel());
    let channels = usize::from(kind.channel_count());
    samples.chunks_exact(size).map(move |pixel| {
        let at = |channel: usize| match size / channels {
            1 => pixel[channel],
            _ => (u16::from_ne_bytes([pixel[2 * channel], pixel[2 * channel + 1]]) >> 8) as u8,
        };
        let opacity = if kind.has_alpha() { at(channels - 1) } else { 255 };
        let [red, green, blue] = if channels < 3 { [at(0); 3] } else { [0, 1, 2].map(at) };
        [red, green, blue, opacity]
    })
}

/// Servers drop transparency, which leaves dark ink on black. It goes on white, or light ink on black.
fn flattened(samples: &[u8], kind: ColorType) -> Vec<u8> {
    let lightness = |[red, green, blue, opacity]: [u8; 4]| {
        (i64::from(red.min(green).min(blue)) - 200) * i64::from(opacity)
    };
    let paper = if each_pixel(samples, kind).map(lightness).sum::<i64>() > 0 { 0 } else { 255 };
    let blend = |[red, green, blue, opacity]: [u8; 4]| {
        let opacity = u32::from(opacity);
        [red, green, blue]
            .map(|ink| ((u32::from(ink) * opacity + paper * (255 - opacity)) / 255) as u8)
    };
    each_pixel(samples, kind).flat_map(blend).collect()
}
