//! `troop model pull hf:ORG/REPO`.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::mocks::{Ollama, hub, sha256, shown};
use crate::kit::server::{Gate, Part};
use crate::kit::{Request, Response, Rig, Run, Server, assert_has, wait_until};

const ID: &str = "acme/Coder";
const PULL: [&str; 3] = ["model", "pull", "hf:acme/Coder"];
static WEIGHTS: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..3_000_000_u32).map(|at| (at % 251) as u8).collect());

fn rig_for(ollama: &Ollama, hub: &Server) -> Rig {
    ollama.rig().with_env("HF_ENDPOINT", hub.url())
}

/// A repository of one GGUF file, with `fault` applied to each download of it.
fn faulty(mut fault: impl FnMut(&Request, Response) -> Response + Send + 'static) -> Server {
    hub(ID, &[("c-Q4_K_M.gguf", &WEIGHTS)], move |request, response| {
        if request.path.ends_with(".gguf") { fault(request, response) } else { response }
    })
}

fn cut(mut response: Response, bytes: usize, then: Part) -> Response {
    if let Part::Bytes(body) = &mut response.parts[0]
        && body.len() > bytes
    {
        body.truncate(bytes);
        response.parts.push(then);
    }
    response
}

fn ranges(hub: &Server) -> Vec<String> {
    let downloads = hub.requests().into_iter().filter(|it| it.path.ends_with(".gguf"));
    downloads.map(|it| it.headers.get("range").cloned().unwrap_or_default()).collect()
}

fn cached_bytes(rig: &Rig) -> u64 {
    let files =
        ignore::WalkBuilder::new(rig.troop_home.join("cache")).standard_filters(false).build();
    files
        .flatten()
        .filter_map(|it| it.metadata().ok().filter(fs::Metadata::is_file))
        .map(|it| it.len())
        .sum()
}

#[test]
fn one_gguf_build_is_imported_and_nothing_is_left_behind() {
    let ollama = Ollama::start();
    let files: [(&str, &[u8]); _] = [
        ("c-F16.gguf", b"large"),
        ("small/c Q2_K.Q2_K.gguf", b"tiny"),
        ("c-Q4_K_M.gguf", &WEIGHTS),
        ("template", b"own {{ .Messages }}"),
        ("params", b"{\"top_k\": 20}"),
    ];
    let hub = hub(ID, &files, |_, response| response);
    let rig = rig_for(&ollama, &hub);
    rig.run(&PULL).ok();
    assert_eq!(ollama.names(), ["hf.co/acme/Coder"]);
    assert_eq!(ollama.stock().blobs.keys().collect::<Vec<_>>(), [&sha256(&WEIGHTS)]);
    let last = ollama.bodies("/api/create").pop().unwrap();
    assert_eq!(
        json!([last["template"], last["parameters"]]),
        json!(["own {{ .Messages }}", {"top_k": 20}])
    );
    assert_eq!(cached_bytes(&rig), 0);
    rig.run(&["-p", "Hi", "--model", "hf:acme/Coder"]).ok();

    rig.run(&["model", "pull", "HF:acme/Coder:f16"]).ok();
    assert!(ollama.stock().blobs.contains_key(&sha256(b"large")));
    let run = rig.run(&["model", "pull", "hf:acme/Coder:Q5_0"]).exits(1);
    assert_has(&run.stderr, "Choose one of: F16, Q2_K, Q4_K_M");
}

#[test]
fn a_chat_format_is_supplied_where_the_server_found_none() {
    let (ollama, hub) = (Ollama::start(), faulty(|_, response| response));
    ollama.stock().fresh = shown(&["completion"]);
    let template = || {
        rig_for(&ollama, &hub).run(&PULL).ok();
        ollama.bodies("/api/create").pop().unwrap()["template"].take()
    };
    assert_eq!(template(), Value::Null);
    ollama.stock().fresh["template"] = "{{ .Prompt }}".into();
    let turn = "<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n";
    assert_eq!(
        template(),
        ["{{ range .Messages }}", turn, "{{ end }}<|im_start|>assistant\n"].concat()
    );
    assert_eq!(ranges(&hub).len(), 1, "a file that the server has was downloaded again");
}

#[test]
fn sharded_safetensors_are_quantised_and_the_tokenizer_is_corrected() {
    let tokenizer = json!({"pre_tokenizer": {"type": "ByteLevel"}}).to_string();
    let files: [(&str, &[u8]); _] = [
        ("README.md", b"unused"),
        ("added_tokens.json", b""),
        ("config.json", b"{}"),
        ("model-00001-of-00002.safetensors", b"first"),
        ("model-00002-of-00002.safetensors", b"second"),
        ("tokenizer.json", tokenizer.as_bytes()),
    ];
    let (ollama, hub) = (Ollama::start(), hub(ID, &files, |_, response| response));
    let rig = rig_for(&ollama, &hub);
    let key = b"\x12\0\0\0\0\0\0\0tokenizer.ggml.pre\x08\0\0\0".as_slice();
    let start = |entries| {
        [b"GGUF\x03\0\0\0\0\0\0\0\0\0\0\0".as_slice(), &[entries, 0, 0, 0, 0, 0, 0, 0], key]
            .concat()
    };
    let converted = [&start(1)[..], b"\x07\0\0\0\0\0\0\0default", &WEIGHTS].concat();
    let blob = rig.write("../blobs/sha256-converted", &converted);
    let upload = rig.write(format!("../blobs/sha256-{}", sha256(b"first")), "first");
    ollama.stock().fresh["modelfile"] = format!("# FROM x\nFROM {}\n", blob.display()).into();
    ollama.stock().fresh["model_info"]["tokenizer.ggml.pre"] = "default".into();

    rig.run(&PULL).ok();
    let steps = ollama.bodies("/api/create");
    assert_eq!(steps[0]["files"].as_object().unwrap().len(), 5);
    assert_eq!(steps[1]["quantize"], "q8_0");
    let digest = steps[2]["files"]["model.gguf"].as_str().unwrap().replace("sha256:", "");
    let corrected = ollama.stock().blobs[&digest].clone();
    assert!(corrected.starts_with(&[&start(2)[..], b"\x05\0\0\0\0\0\0\0gpt-2"].concat()));
    assert!(corrected.ends_with(&WEIGHTS));
    assert_eq!((corrected.len() - converted.len()) % 64, 0, "the tensors lost their alignment");
    assert!(blob.exists() && !upload.exists());

    fs::remove_file(blob).unwrap();
    assert_has(&rig.run(&PULL).ok().stderr, "mislabels this model's tokenizer");
}

#[test]
fn a_dropped_download_resumes() {
    let (ollama, hub) =
        (Ollama::start(), faulty(|_, response| cut(response, 1_200_000, Part::HangUp)));
    rig_for(&ollama, &hub).run(&PULL).ok();
    assert_eq!(ranges(&hub), ["", "bytes=1200000-", "bytes=2400000-"]);
}

#[test]
fn a_mirror_that_ignores_ranges_is_read_from_the_start() {
    let hub = faulty(|request, response| match request.headers.get("range") {
        None => cut(response, 1000, Part::HangUp),
        Some(_) => Response::bytes(200, WEIGHTS.clone()),
    });
    let ollama = Ollama::start();
    rig_for(&ollama, &hub).run(&PULL).ok();
    assert!(ollama.stock().blobs.contains_key(&sha256(&WEIGHTS)));
}

#[test]
fn a_killed_download_is_resumed_by_the_next_run_and_by_none_before() {
    let hub = faulty(|_, response| cut(response, 2_500_000, Part::Wait(Gate::default())));
    let ollama = Ollama::start();
    let rig = rig_for(&ollama, &hub);
    let mut first = rig.spawn(&PULL);
    wait_until("a part is on disk", || cached_bytes(&rig) > 500_000);
    assert_has(&rig.run(&PULL).exits(1).stderr, "already getting acme/Coder");
    first.kill().unwrap();
    Run::of(first);
    let kept = cached_bytes(&rig);
    rig.run(&PULL).ok();
    assert_eq!(ranges(&hub), [String::new(), format!("bytes={kept}-")]);
}

#[test]
fn a_file_that_fails_its_checksum_never_reaches_the_server() {
    for spoiled in ["model.safetensors", "config.json"] {
        let files: [(&str, &[u8]); _] = [("config.json", b"{}"), ("model.safetensors", b"ok")];
        let hub = hub(ID, &files, move |request, response| {
            if request.path.ends_with(spoiled) { Response::bytes(200, "no") } else { response }
        });
        let ollama = Ollama::start();
        let rig = rig_for(&ollama, &hub);
        assert_has(
            &rig.run(&PULL).exits(1).stderr,
            &format!("{spoiled} does not match its checksum"),
        );
        assert!(!ollama.stock().blobs.contains_key(&sha256(b"no")) && ollama.names().is_empty());
        assert_eq!(cached_bytes(&rig), 0);
    }
}

#[test]
fn a_gated_repository_needs_the_token_which_goes_to_the_hub_alone() {
    let storage = Server::start(|_| Response::bytes(200, WEIGHTS.clone()));
    let location = storage.url();
    let hub = faulty(move |request, _| match request.headers.get("authorization") {
        Some(token) if token == "Bearer hf_token" => {
            Response::bytes(302, "").header("location", &location)
        }
        _ => Response::bytes(401, "").header("x-error-code", "GatedRepo"),
    });
    let ollama = Ollama::start();
    let rig = rig_for(&ollama, &hub);
    let refusal = rig.run(&PULL).exits(1).stderr;
    assert_has(&refusal, "acme/Coder is gated");
    assert_has(&refusal, "set HF_TOKEN");
    rig.with_env("HF_TOKEN", "hf_token\r\n").run(&PULL).ok();
    assert_eq!(storage.requests()[0].headers.get("authorization"), None);
}

#[test]
fn a_model_larger_than_the_disk_is_refused_before_the_download() {
    let hub = hub(ID, &[("c.gguf", b"")], |request, response| {
        let entry = json!({"path": "c.gguf", "size": 1_u64 << 60, "lfs": {"oid": sha256(b"")}});
        if request.path.contains("/tree/") {
            Response::json(200, &json!([entry]))
        } else {
            response
        }
    });
    assert_has(&rig_for(&Ollama::start(), &hub).run(&PULL).exits(1).stderr, "Free some space");
    assert!(ranges(&hub).is_empty());
}

#[test]
fn what_cannot_be_imported_says_why() {
    let (ollama, weights) = (Ollama::start(), faulty(|_, response| response));
    let error = |hub, name| rig_for(&ollama, hub).run(&["model", "pull", name]).exits(1).stderr;
    for name in ["hf:", "hf:Coder", "hf:../x", "hf:a/b/c", "hf:a/b:"] {
        assert_has(&error(&weights, name), "Write hf:ORG/REPO");
    }
    assert_has(&error(&weights, "hf:acme/Typo"), "Check the name");
    let pickled = hub(ID, &[("pytorch_model.bin", b"")], |_, response| response);
    assert_has(&error(&pickled, PULL[2]), "neither GGUF files nor safetensors");
    let parts = [("c-00001-of-00002.gguf", b"1".as_slice()), ("c-00002-of-00002.gguf", b"2")];
    let split = hub(ID, &parts, |_, response| response);
    assert_has(&error(&split, PULL[2]), "Ollama 0.24.0 cannot join");
    ollama.stock().create_error = Some("unsupported architecture");
    assert_has(&error(&weights, PULL[2]), "cannot import these files (unsupported architecture)");
    assert!(ollama.names().is_empty());
}

#[test]
fn a_repository_past_the_limits_is_refused() {
    let ollama = Ollama::start();
    let many = hub(ID, &[("model.safetensors", &b""[..]); 51], |_, response| response);
    let entry =
        |path, size| json!({"type": "file", "path": path, "size": size, "oid": "0".repeat(40)});
    let listing = json!([
        entry("tokenizer.json", (256 << 20) + 1),
        entry("config.json", 1),
        entry("model.safetensors", 1)
    ]);
    let large = hub(ID, &[("config.json", b"")], move |request, response| {
        if request.path.contains("/tree/") { Response::json(200, &listing) } else { response }
    });
    for (hub, told) in [(many, "too many files"), (large, "256 MiB")] {
        assert_has(&rig_for(&ollama, &hub).run_capped(&PULL, "").exits(1).stderr, told);
    }
}
