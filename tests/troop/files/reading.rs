//! `read`.

use serde_json::json;

use super::{at, done, failed, numbered, session, utf16};
use crate::kit::model::VISION_MODEL;
use crate::kit::{Rig, Say, assert_has, assert_lacks};

#[test]
fn a_file_reads_as_its_plain_text_however_it_was_saved() {
    let rig = Rig::new();
    for saved in ["a\n\té\n".into(), "\u{feff}a\r\n\té\r\n".into(), utf16("a\r\n\té")] {
        rig.write("f", saved);
        assert_eq!(done(&rig, "read", at("f")), "a\n\té");
    }
    rig.write("f", "");
    assert_eq!(done(&rig, "read", at("f")), "(empty)");
}

#[test]
fn a_range_says_how_to_go_on() {
    let rig = Rig::new();
    rig.write("f", numbered(5));
    let range = |offset: u64, limit: u64| json!({"path": "f", "offset": offset, "limit": limit});
    assert_eq!(
        done(&rig, "read", range(2, 2)),
        "line 2\nline 3\n[Lines 2-3 of 5. For more, read with offset 4.]"
    );
    assert_eq!(done(&rig, "read", range(4, 2)), "line 4\nline 5");
    assert_eq!(done(&rig, "read", range(0, 0)), numbered(5).trim_end());
    assert_has(&failed(&rig, "read", range(6, 1)), "there are 5 lines");
    assert_has(&failed(&rig, "read", range(u64::MAX, u64::MAX)), "there are 5 lines");
}

#[test]
fn following_the_offsets_gives_the_whole_file_within_the_budget() {
    let rig = Rig::new();
    let text: String = (0..9000).map(|number| format!("{number} 한국어\n")).collect();
    rig.write("f", text.replace('\n', "\r\n"));
    let (mut pieces, mut offset) = (String::new(), 1);
    loop {
        let page = done(&rig, "read", json!({"path": "f", "offset": offset}));
        assert!(page.len() <= 20_000, "{} bytes", page.len());
        let Some((lines, note)) = page.split_once('[') else {
            return assert_eq!(pieces + &page + "\n", text);
        };
        pieces += lines;
        offset = note.rsplit(' ').next().unwrap().trim_end_matches(".]").parse().unwrap();
    }
}

#[test]
fn a_line_longer_than_the_budget_is_cut_and_can_be_passed() {
    let rig = Rig::new();
    rig.write("f", format!("{}\nlast\n", "한".repeat(200_000)));
    let page = done(&rig, "read", at("f"));
    assert!(page.len() <= 20_000 && page.starts_with("한한"));
    assert_has(&page, "[Line 1 of 2 is too long");
    assert_eq!(done(&rig, "read", json!({"path": "f", "offset": 2})), "last");
}

#[test]
fn a_folder_is_listed_in_order() {
    let rig = Rig::new();
    assert_eq!(done(&rig, "read", at(".")), "(empty folder)");
    for path in ["b.txt", "a/deep.txt", ".hidden"] {
        rig.write(path, "");
    }
    assert_eq!(done(&rig, "read", at(".")), ".hidden\na/\nb.txt");
}

#[test]
fn a_binary_file_is_refused() {
    let rig = Rig::new();
    rig.write("f", b"\x7fELF\0\0");
    assert_has(&failed(&rig, "read", at("f")), "f is a binary file of 6 bytes");
}

#[test]
fn an_image_goes_only_to_a_model_that_can_see() {
    let look = |rig: &Rig| {
        rig.write("shot", crate::kit::images::png(1, 1));
        rig.write("half.png", b"\x89PNG\r\n\x1a\n\0");
        let told = session(rig, [Say::call("read", at("shot")), Say::call("read", at("half.png"))]);
        (told, rig.model.chats().pop().unwrap().text())
    };
    let (told, request) = look(&Rig::new().with_env("TROOP_MODEL", VISION_MODEL));
    assert_has(&told[1], "incomplete");
    assert_eq!(request.matches("iVBORw0KGgo").count(), 1);
    let (told, request) = look(&Rig::new());
    assert_has(&told[0], "cannot see images");
    assert_lacks(&request, "iVBORw0KGgo");
}
