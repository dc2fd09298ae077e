//! A folder of `src/` imports only those below it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const LAYERS: [&str; 7] =
    ["frontend", "runtime", "capability", "agent", "provider", "platform", "protocol"];

/// Each source file's module path and its code, comments left out.
fn sources() -> Vec<(Vec<String>, String)> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root).flatten().map(ignore::DirEntry::into_path);
    let read = |file: PathBuf| {
        let stem = file.strip_prefix(&root).unwrap().with_extension("");
        let module =
            stem.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod");
        let text = std::fs::read_to_string(&file).unwrap();
        let code: Vec<_> =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (module.collect::<Vec<_>>(), code.join("\n"))
    };
    let is_rust = |file: &PathBuf| file.extension().is_some_and(|it| it == "rs");
    files.filter(is_rust).filter(|file| file.parent() != Some(Path::new(&root))).map(read).collect()
}

/// The absolute paths that code in `module` names through `crate::` or `super::`.
fn imports(module: &[String], code: &str) -> Vec<Vec<String>> {
    let own = code.split("#[cfg(test)]\nmod tests").next().unwrap();
    assert!(!own.contains("crate::{"), "{module:?}: write one `use` for each layer");
    let paths = own.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    let absolute = paths.filter_map(|path| {
        let parts: Vec<_> = path.split("::").map(String::from).collect();
        let ups = parts.iter().take_while(|part| *part == "super").count();
        match parts[0].as_str() {
            "crate" => Some(parts[1..].to_vec()),
            "super" => Some([&module[..module.len().saturating_sub(ups)], &parts[ups..]].concat()),
            _ => None,
        }
    });
    absolute.filter(|path| !path.is_empty()).collect()
}

fn depth(name: &str) -> usize {
    LAYERS
        .iter()
        .position(|layer| *layer == name)
        .unwrap_or_else(|| panic!("{name} is not a layer"))
}

#[test]
fn imports_point_down() {
    let mut crossings = 0;
    for (module, code) in sources() {
        for path in imports(&module, &code) {
            assert!(
                depth(&path[0]) >= depth(&module[0]),
                "{} imports {}",
                module.join("::"),
                path.join("::")
            );
            crossings += usize::from(path[0] != module[0]);
        }
    }
    assert!(crossings > 50, "the scan found only {crossings} imports");
}

#[test]
fn capabilities_form_no_cycle() {
    let sources = sources();
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (module, code) in
        sources.iter().filter(|(module, _)| module[0] == "capability" && module.len() > 1)
    {
        let others = imports(module, code)
            .into_iter()
            .filter(|path| path[0] == "capability" && path.len() > 1);
        uses.entry(module[1].clone())
            .or_default()
            .extend(others.map(|path| path[1].clone()).filter(|it| *it != module[1]));
    }
    assert!(uses["git"].contains("shell"), "the scan missed a known use");
    while let Some(leaf) = uses
        .iter()
        .find(|(_, used)| used.iter().all(|it| !uses.contains_key(it)))
        .map(|it| it.0.clone())
    {
        uses.remove(&leaf);
    }
    assert_eq!(uses, BTreeMap::new(), "these capabilities use each other in a circle");
}

#[test]
fn only_the_platform_knows_the_operating_system() {
    for (module, code) in sources().into_iter().filter(|(module, _)| module[0] != "platform") {
        let own = code.split("#[cfg(test)]\nmod tests").next().unwrap();
        for word in [
            "cfg(target_os",
            "cfg(unix",
            "cfg(windows",
            "cfg(not(unix",
            "rustix::",
            "libc::",
            "os::unix",
        ] {
            assert!(!own.contains(word), "{} has {word}", module.join("::"));
        }
    }
}
