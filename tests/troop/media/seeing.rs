//! What a model is sent for an image.

use base64::prelude::*;
use image::{ImageBuffer, ImageFormat, Luma, RgbImage, Rgba};
use serde_json::json;
use troop::protocol::{Command, Image, Outcome};

use crate::kit::images::{BLUE, RED, flag, png};
use crate::kit::model::{MODEL, VISION_MODEL};
use crate::kit::{Live, Model, Request, Rig, Say, assert_has, assert_lacks};

fn images_in(request: &Request) -> Vec<Vec<u8>> {
    let body = request.json();
    let all = body["messages"].as_array().unwrap().iter().flat_map(|it| it["images"].as_array());
    all.flatten().map(|it| BASE64_STANDARD.decode(it.as_str().unwrap()).unwrap()).collect()
}

/// What a model that sees is told and shown when it reads this file.
fn shown(file: &[u8], flags: &[&str]) -> (String, Vec<Vec<u8>>) {
    let rig = Rig::new();
    rig.write("file", file);
    rig.model.say([Say::call("read", json!({"path": "file"})), Say::text("Done.")]);
    rig.run(&[&["-p", "go", "-m", VISION_MODEL], flags].concat()).ok();
    (rig.model.tool_results().remove(0), images_in(&rig.model.chats()[1]))
}

fn pixels(file: &[u8]) -> RgbImage {
    image::load_from_memory(file).unwrap().into_rgb8()
}

#[track_caller]
fn assert_near(pixel: image::Rgb<u8>, colour: [u8; 3]) {
    assert!(
        pixel.0.iter().zip(colour).all(|(a, b)| a.abs_diff(b) < 16),
        "{pixel:?} is not {colour:?}"
    );
}

#[test]
fn a_large_image_is_scaled_to_the_side_and_to_the_window() {
    let (told, images) = shown(&png(3136, 40), &[]);
    assert_has(&told, "scaled from 3136x40 to 1568x20");
    let sent = pixels(&images[0]);
    assert_eq!((sent.dimensions(), sent[(0, 0)].0, sent[(1567, 19)].0), ((1568, 20), RED, BLUE));

    // A fifth of 4,096 tokens is 640,000 pixels.
    assert_has(&shown(&png(900, 900), &["--context=4096"]).0, "to 800x800");
    assert_eq!(shown(&png(900, 900), &[]).1, [png(900, 900)]);
}

#[test]
fn every_format_arrives_as_png_or_jpeg() {
    use ImageFormat::{Gif, Jpeg, Png, WebP};

    for (given, expected) in [(Gif, Png), (WebP, Png), (Jpeg, Jpeg)] {
        let sent = shown(&flag(32, 32, given), &[]).1.remove(0);
        assert_eq!(image::guess_format(&sent).unwrap(), expected);
        assert_near(pixels(&sent)[(0, 0)], RED);
        assert_near(pixels(&sent)[(31, 31)], BLUE);
    }
    let mut deep = std::io::Cursor::new(Vec::new());
    ImageBuffer::from_pixel(1600, 1, Luma([0x8001_u16])).write_to(&mut deep, Png).unwrap();
    assert_eq!(pixels(&shown(deep.get_ref(), &[]).1[0])[(0, 0)].0, [0x80; 3]);
}

#[test]
fn a_photo_is_turned_upright_and_loses_its_metadata() {
    let corners =
        |x, y| image::Rgb([if x < 32 { 255 } else { 0 }, 0, if y < 16 { 255 } else { 0 }]);
    let mut file = std::io::Cursor::new(Vec::new());
    RgbImage::from_fn(64, 32, corners).write_to(&mut file, ImageFormat::Jpeg).unwrap();
    let file = file.into_inner();
    for turn in 1..=8 {
        let exif = [
            b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0",
            &[turn, 0, 0, 0, 0, 0, 0][..],
        ]
        .concat();
        let photo =
            [&file[..2], &[0xff, 0xe1, 0, exif.len() as u8 + 2], &exif, &file[2..]].concat();
        let sent = shown(&photo, &[]).1.remove(0);
        assert_lacks(&String::from_utf8_lossy(&sent), "Exif");
        let mut upright = image::load_from_memory(&file).unwrap();
        upright.apply_orientation(image::metadata::Orientation::from_exif(turn).unwrap());
        let (sent, upright) = (pixels(&sent), upright.into_rgb8());
        assert_eq!(sent.dimensions(), upright.dimensions());
        for corner in [(2, 2), (sent.width() - 3, 2)] {
            assert_near(sent[corner], upright[corner].0);
        }
    }
}

#[test]
fn ink_on_a_clear_ground_stays_visible() {
    for (ink, paper) in [(0, 255), (255, 0)] {
        let drawing = ImageBuffer::from_fn(2, 1, |x, _| Rgba([ink, ink, ink, 255 * x as u8]));
        let mut file = std::io::Cursor::new(Vec::new());
        drawing.write_to(&mut file, ImageFormat::Png).unwrap();
        assert_eq!(*pixels(&shown(file.get_ref(), &[]).1[0]), [paper, paper, paper, ink, ink, ink]);
    }
}

#[test]
fn a_broken_or_huge_image_never_enters_the_history() {
    let (whole, photo) = (png(64, 64), flag(64, 64, ImageFormat::Jpeg));
    let mut huge = flag(1, 1, ImageFormat::Gif);
    huge[6..10].copy_from_slice(&[0x10, 0x27, 0x10, 0x27]);
    for (file, why) in [
        (&whole[..whole.len() / 2], "damaged or incomplete"),
        (&photo[..photo.len() - 20], "damaged or incomplete"),
        (&huge[..], "10000x10000 pixels, and the limit is 64 megapixels"),
    ] {
        let (told, images) = shown(file, &[]);
        assert_has(&told, why);
        assert_eq!(images.len(), 0);
    }
}

#[test]
fn mentions_and_a_frontends_images_take_the_same_way() {
    let rig = Rig::new();
    rig.configure("[media]\nimage_side = 50");
    rig.write("a.png", png(100, 20));
    rig.model.say([Say::text("Done.")]);
    let mut live = Live::start(&rig, |options| options.model = Some(VISION_MODEL.into()));
    let broken = Image { media_type: "image/png".into(), base64: "not base64".into() };
    let images = vec![Image::of(&png(20, 200)).unwrap(), broken];
    live.send(Command::Prompt { text: "See @a.png".into(), images });
    assert_eq!(live.turn_end(), Outcome::Done);
    let request = rig.model.chats().remove(0);
    let sizes: Vec<_> = images_in(&request).iter().map(|it| pixels(it).dimensions()).collect();
    assert_eq!(sizes, [(5, 50), (50, 10)]);
    assert_has(&request.text(), "Image 2 is left out: it is not valid base64");
}

#[test]
fn a_blind_model_gets_a_description_or_a_plain_message() {
    let (rig, eyes) = (Rig::new(), Model::start());
    rig.write("a.png", png(8, 8));
    let look = |model: &str| {
        let profile = format!("kind = 'ollama'\nurl = '{}'\nmodel = '{model}'", eyes.server.url());
        let named = if model.is_empty() { "" } else { "vision = 'eyes'" };
        rig.configure(&format!("[media]\n{named}\n[providers.eyes]\n{profile}"));
        rig.model.say([Say::call("read", json!({"path": "a.png"})), Say::text("Done.")]);
        let run = rig.run(&["-p", "See @a.png"]).ok();
        let request = rig.model.chats().pop().unwrap();
        assert_eq!(images_in(&request).len(), 0);
        assert_has(&request.text(), "cannot see images");
        (request.text(), run.stderr)
    };
    assert_eq!(look("").1.matches("`vision` under [media]").count(), 1);
    assert_has(&look(MODEL).1, "scripted cannot see either");
    assert_eq!(eyes.chats().len(), 0);

    eyes.say([Say::text("Red over blue."), Say::text("A flag.")]);
    assert_has(&look(VISION_MODEL).0, "Red over blue.");
    assert_has(&rig.model.tool_results()[0], "as another model sees it:]\nA flag.");
    assert_eq!(images_in(&eyes.chats()[0]), [png(8, 8)]);

    eyes.script(|_| Say::error(500, "out of memory"));
    assert_has(&look(VISION_MODEL).1, "the vision profile eyes did not describe an image");
}
