//! Chooses which of a repository's files make the model.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};

use super::repo::Entry;
use crate::protocol::order::Order;

/// Four bits with the better rounding is the usual balance of quality and size.
const PREFERRED: [&str; 8] =
    ["Q4_K_M", "Q4_K_S", "MXFP4", "IQ4_XS", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0"];
/// A small model loses most by rounding and saves least, so it keeps eight bits up to this size.
const SMALL_AT_EIGHT_BITS: u64 = 2_500_000_000;
/// The levels that Ollama can make, and the one that it converts to.
const MAKEABLE: [&str; 4] = ["q8_0", "q4_K_M", "q4_K_S", UNROUNDED];
const UNROUNDED: &str = "f16";
/// What Ollama's converter reads besides the weights.
const COMPANIONS: [&str; 7] = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
];

#[derive(Debug)]
pub struct Plan {
    pub files: Vec<Entry>,
    pub weights: Weights,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Weights {
    Gguf,
    Safetensors { quantize: Option<&'static str> },
}

pub fn choose(files: &[Entry], level: Option<&str>) -> anyhow::Result<Plan> {
    let builds = gguf_builds(files);
    let (gguf, safetensors) = (choose_gguf(&builds, level), choose_safetensors(files, level));
    if builds.is_empty() { safetensors } else { gguf.or_else(|error| safetensors.or(Err(error))) }
}

/// Each GGUF build by its level, with all of its parts.
fn gguf_builds(files: &[Entry]) -> BTreeMap<String, Vec<Entry>> {
    let mut by_stem = BTreeMap::<String, Vec<Entry>>::new();
    for file in files {
        let path = file.path.to_uppercase();
        let is_aid = ["MMPROJ", "IMATRIX"].iter().any(|aid| path.contains(aid));
        if let Some(stem) = path.strip_suffix(".GGUF").filter(|_| !is_aid) {
            by_stem.entry(without_part_number(stem).into()).or_default().push(file.clone());
        }
    }
    // Where two builds share a level, the shorter name is the plain one.
    let mut builds: Vec<_> = by_stem.into_iter().collect();
    builds.order_by_key(|(stem, _)| std::cmp::Reverse(stem.len()));
    builds.into_iter().map(|(stem, parts)| (level_of(&stem).into(), parts)).collect()
}

/// Drops the end of `NAME-00001-OF-00003`.
fn without_part_number(stem: &str) -> &str {
    match stem.rsplitn(4, '-').collect::<Vec<_>>()[..] {
        [count, "OF", _, name] if count.parse::<u32>().is_ok() => name,
        _ => stem,
    }
}

fn level_of(stem: &str) -> &str {
    let is_level = |word: &str| {
        let number = ["Q", "IQ", "TQ", "F", "BF", "FP", "MXFP"].map(|kind| word.strip_prefix(kind));
        number.iter().flatten().any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let level = stem.rsplit(['-', '.', '/']).find_map(|word| {
        let tails = word.match_indices('_').map(|(at, _)| &word[at + 1..]);
        std::iter::once(word).chain(tails).find(|tail| is_level(tail))
    });
    level.unwrap_or(stem)
}

fn choose_gguf(builds: &BTreeMap<String, Vec<Entry>>, level: Option<&str>) -> anyhow::Result<Plan> {
    let parts = match level {
        Some(level) => builds.get(level_of(&level.to_uppercase())),
        None => (builds.get("Q8_0").filter(|&parts| total_bytes(parts) <= SMALL_AT_EIGHT_BITS))
            .or_else(|| PREFERRED.iter().find_map(|level| builds.get(*level)))
            .or_else(|| builds.values().min_by_key(|&parts| total_bytes(parts))),
    };
    let parts = parts.with_context(|| {
        let levels = builds.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        format!("it has no {} build. Choose one of: {levels}", level.unwrap_or("GGUF"))
    })?;
    Ok(Plan { files: parts.clone(), weights: Weights::Gguf })
}

fn choose_safetensors(files: &[Entry], level: Option<&str>) -> anyhow::Result<Plan> {
    // Other files of this kind are adapters, or the same weights in another layout.
    let is_weights = |path: &str| {
        path.starts_with("model") && path.ends_with(".safetensors") && !path.contains('/')
    };
    let mut chosen: Vec<_> = files.iter().filter(|file| is_weights(&file.path)).cloned().collect();
    ensure!(
        !chosen.is_empty() && files.iter().any(|file| file.path == "config.json"),
        "it has neither GGUF files nor safetensors with a config.json. Look for a GGUF copy of it"
    );
    let usual = if total_bytes(&chosen) / 2 <= SMALL_AT_EIGHT_BITS { "q8_0" } else { "q4_K_M" };
    let wanted = level.unwrap_or(usual);
    let Some(level) = MAKEABLE.into_iter().find(|known| known.eq_ignore_ascii_case(wanted)) else {
        bail!(
            "Ollama cannot make {wanted} from safetensors. Choose one of: {}",
            MAKEABLE.join(", ")
        );
    };
    chosen.extend(files.iter().filter(|file| COMPANIONS.contains(&file.path.as_str())).cloned());
    let quantize = Some(level).filter(|&level| level != UNROUNDED);
    Ok(Plan { files: chosen, weights: Weights::Safetensors { quantize } })
}

pub fn total_bytes<'a>(files: impl IntoIterator<Item = &'a Entry>) -> u64 {
    files.into_iter().fold(0, |sum, file| sum.saturating_add(file.size))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(paths: &str, gigabytes: u64, level: Option<&str>) -> anyhow::Result<(String, Weights)> {
        let entry = |path| serde_json::json!({"path": path, "size": gigabytes * 1_000_000_000});
        let files = paths.split(' ').map(|path| serde_json::from_value(entry(path)).unwrap());
        let plan = choose(&files.collect::<Vec<_>>(), level)?;
        let paths: Vec<_> = plan.files.into_iter().map(|file| file.path).collect();
        Ok((paths.join(" "), plan.weights))
    }

    #[test]
    fn a_gguf_build_is_chosen_by_level() {
        let usual = "mmproj-Q4_K_M.gguf m-UD-Q4_K_M.gguf m-Q4_K_M.gguf m.q8_0.gguf m-BF16.gguf m-UD-Q2_K_XL.gguf";
        let parts = "Q6_K/m-Q6_K-00001-of-00002.gguf Q6_K/m-Q6_K-00002-of-00002.gguf";
        for (paths, gigabytes, level, chosen) in [
            (usual, 8, None, "m-Q4_K_M.gguf"),
            (usual, 1, None, "m.q8_0.gguf"),
            (usual, 8, Some("bf16"), "m-BF16.gguf"),
            (usual, 8, Some("UD-Q2_K_XL"), "m-UD-Q2_K_XL.gguf"),
            ("qwen3_f16.gguf qwen3_q4_0.gguf", 8, None, "qwen3_q4_0.gguf"),
            ("README.md model.gguf", 8, None, "model.gguf"),
            (parts, 8, None, parts),
        ] {
            assert_eq!(plan(paths, gigabytes, level).unwrap(), (chosen.into(), Weights::Gguf));
        }
        let error = plan(usual, 8, Some("F16")).unwrap_err().to_string();
        assert!(error.ends_with("BF16, Q2_K_XL, Q4_K_M, Q8_0"), "{error}");
    }

    #[test]
    fn safetensors_are_rounded_by_size() {
        let paths = "model.safetensors consolidated.safetensors onnx/model.safetensors config.json";
        for (gigabytes, level, quantize) in
            [(3, None, Some("q8_0")), (16, None, Some("q4_K_M")), (3, Some("F16"), None)]
        {
            let expected =
                ("model.safetensors config.json".into(), Weights::Safetensors { quantize });
            assert_eq!(plan(paths, gigabytes, level).unwrap(), expected);
        }
        assert!(plan(paths, 3, Some("Q2_K")).is_err());
        assert!(plan("adapter_model.safetensors config.json", 3, None).is_err());
    }
}
