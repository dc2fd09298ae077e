//! Any sequence of file operations, then undo, gives the starting tree; redo gives the other.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::kit::{Rig, Run};

/// As arguments of `printf`. Few, so that operations often meet. Only Linux allows any bytes.
const NAMES: [&str; 5] =
    ["a", "a.b", "b", "s p\\nace", if cfg!(target_os = "linux") { "\\377\\376" } else { "é" }];
const CONTENTS: [&str; 6] = ["", "one\\n", "two\\n", "crlf\\r\\n", "\\000\\377", "no end"];
/// Each leaves the owner able to read, so that the result can be compared.
const MODES: [&str; 6] = ["u+x", "a-w", "go-rwx", "go+rx", "u+w", "g+s"];

#[derive(Debug, PartialEq)]
pub enum Item {
    Folder { mode: u32 },
    File { mode: u32, content: Vec<u8> },
    Link { target: Vec<u8> },
}

pub fn snapshot(root: &Path) -> BTreeMap<PathBuf, Item> {
    let mut items = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap() {
        let path = entry.unwrap().path();
        let facts = path.symlink_metadata().unwrap();
        let mode = facts.mode() & 0o7777;
        let item = if facts.is_symlink() {
            Item::Link { target: path.read_link().unwrap().into_os_string().into_vec() }
        } else if facts.is_dir() {
            items.append(&mut snapshot(&path));
            Item::Folder { mode }
        } else {
            Item::File { mode, content: fs::read(&path).unwrap() }
        };
        items.insert(path, item);
    }
    items
}

fn path() -> impl Strategy<Value = String> {
    let names = prop::collection::vec(select(&NAMES[..]), 1..=3);
    names.prop_map(|names| format!("\"$(printf '{}')\"", names.join("/")))
}

/// A line of shell, which may fail. Links only lead down, so nothing leaves the workspace.
fn operation() -> impl Strategy<Value = String> {
    let parts = (0..12, path(), path(), select(&CONTENTS[..]), select(&MODES[..]));
    parts.prop_map(|(kind, path, other, content, mode)| {
        let (write, parents) =
            (format!("printf '{content}'"), format!("mkdir -p \"$(dirname {path})\""));
        match kind {
            0 | 1 => format!("{parents}; {write} > {path}"),
            2 => format!("{write} >> {path}"),
            3 => format!("mkdir -p {path}"),
            4 => format!("rm -rf {path}"),
            5 => format!("mv -f {path} {other}"),
            6 => format!("{parents}; ln -sfn {other} {path}"),
            7 => format!("chmod {mode} {path}"),
            8 => format!("chmod -R {mode} {path}"),
            9 => format!("rm -rf {path}; {write} > {path}"),
            10 => format!("rm -f {path}; mkdir {path}; {write} > {path}/a"),
            _ => format!("cp -RP {path} {other}"),
        }
    })
}

fn script() -> impl Strategy<Value = String> {
    prop::collection::vec(operation(), 1..16).prop_map(|lines| lines.join("\n") + "\ntrue")
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 200,
        cases: std::env::var("PROPTEST_CASES").map_or(16, |cases| cases.parse().unwrap()),
        ..Config::default()
    })]

    #[test]
    fn undo_and_redo_give_each_tree_back(start in script(), turns in [script(), script()]) {
        let rig = Rig::new();
        let sh = |script: &str| Run::of(rig.program("sh", &["-c", script]).spawn().unwrap()).ok();
        sh(&start);
        let mut trees = vec![snapshot(&rig.workspace)];
        for script in turns {
            rig.tool("shell", &json!({"command": script}), &["--sandbox", "off", "--yes"]).ok();
            trees.push(snapshot(&rig.workspace));
        }
        trees.dedup();
        for tree in trees.iter().rev().skip(1) {
            rig.run(&["undo"]).ok();
            prop_assert_eq!(&snapshot(&rig.workspace), tree);
        }
        for tree in &trees[1..] {
            rig.run(&["redo"]).ok();
            prop_assert_eq!(&snapshot(&rig.workspace), tree);
        }
        // Or the folder could not be removed.
        sh("chmod -R u+w .");
    }
}
