//! `troop setup`: choosing a model, and installing and starting the server.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{fs, thread};

use serde_json::json;

use super::mocks::{Ollama, hub, lines, serve_file, sha256, shown};
use crate::kit::pty::{Terminal, key};
use crate::kit::server::dead_url;
use crate::kit::{Response, Rig, Run, Server, assert_has, assert_lacks, wait_until};

/// Notes how it was started, and lasts as long as the test's folder.
const FAKE_OLLAMA: &str = r#"#!/bin/sh
echo "$1 $OLLAMA_HOST" > "$HOME/starting" && /bin/mv "$HOME/starting" "$HOME/started"
while [ -e "$HOME" ]; do /bin/sleep 1; done
"#;

/// A machine with no programs, and no server at `OLLAMA_HOST` until one is started.
struct Machine {
    rig: Rig,
    ollama: Ollama,
}

impl Machine {
    fn new() -> Self {
        let ollama = Ollama::start();
        let rig = ollama.rig();
        let bin = rig.root.join("bin");
        Self { rig: rig.with_env("PATH", bin), ollama }
    }

    fn add_program(&self, name: &str, script: &str) -> PathBuf {
        let file = self.rig.write(self.rig.root.join("bin").join(name), script);
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        file
    }

    fn failed_setup(&mut self, flags: &[&str]) -> String {
        self.rig.env.push(("OLLAMA_HOST".into(), dead_url().into()));
        self.rig.run(&[&["setup"], flags].concat()).exits(1).stderr
    }

    /// Once the fake program has started, the mock answers at the address that it was given.
    fn setup(&mut self, flags: &[&str]) -> String {
        let address = dead_url().replace("http://", "");
        self.rig.env.push(("OLLAMA_HOST".into(), address.clone().into()));
        let mut setup = self.rig.spawn(&[&["setup"], flags].concat());
        let note = self.rig.home.join("started");
        wait_until("the server is started", || {
            note.exists() || setup.try_wait().unwrap().is_some()
        });
        forward(&address, self.ollama.server.url().replace("http://", ""));
        let run = Run::of(setup).ok();
        assert_eq!(self.rig.read(&note), format!("serve {address}\n"));
        fs::remove_file(note).unwrap();
        run.stderr
    }
}

fn forward(address: &str, target: String) {
    let listener = TcpListener::bind(address).unwrap();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(&target).unwrap();
            for (mut from, mut to) in
                [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
            {
                thread::spawn(move || {
                    io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both))
                });
            }
        }
    });
}

#[test]
fn a_server_with_a_model_needs_no_question() {
    let ollama = Ollama::start();
    ollama.install("mine", shown(&["completion"]));
    let ready = "Ready: mine, with a window of 16384 tokens and tools through the prompt.";
    assert_has(&ollama.rig().run(&["setup"]).ok().stderr, ready);
    assert!(ollama.bodies("/api/pull").is_empty());
}

#[test]
fn with_no_terminal_nothing_is_downloaded_without_yes() {
    let ollama = Ollama::start();
    assert_has(&ollama.rig().run(&["setup"]).exits(1).stderr, "troop setup --yes");
    assert!(ollama.names().is_empty());
}

#[test]
fn a_named_model_is_pulled_and_becomes_the_default() {
    let ollama = Ollama::start();
    ollama.install("another", shown(&["completion", "tools"]));
    let rig = ollama.rig();
    rig.run(&["setup", "--yes", "--model", "wanted:7b"]).ok();
    rig.run(&["-p", "Hi"]).ok();
    assert_eq!(ollama.bodies("/api/chat")[0]["model"], "wanted:7b");
}

#[test]
fn the_suggestion_can_be_accepted_replaced_declined_or_interrupted() {
    let ctrl_c = key::ctrl('c');
    for (keys, status, pulled) in
        [("\r", 0, 1), ("own:1b\r", 0, 1), ("N\r", 1, 0), ("\x04", 1, 0), (&ctrl_c, 130, 0)]
    {
        let ollama = Ollama::start();
        let rig = ollama.rig();
        let mut terminal = Terminal::open(&rig, &["setup"]);
        let question = terminal.wait_for("[Y/n/another name]");
        terminal.send(keys);
        assert_eq!((terminal.wait_for_exit(), ollama.names().len()), (status, pulled), "{keys:?}");
        for name in ollama.names() {
            assert!(
                name == keys.trim()
                    || (keys == "\r" && question.contains(&format!("Download {name}?")))
            );
        }
    }
}

#[test]
fn without_the_library_each_fitting_repository_is_tried() {
    const LAST_RESORT: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
    let ollama = Ollama::start();
    ollama
        .stock()
        .pulls
        .push_back(lines([json!({"error": "pull model manifest: dial tcp: timeout"})]));
    let hub = hub(LAST_RESORT, &[("smol.gguf", b"weights")], |_, response| response);
    let run = ollama.rig().with_env("HF_ENDPOINT", hub.url()).run(&["setup", "--yes"]).ok();
    assert_has(&run.stderr, "library cannot be reached");
    assert_eq!(ollama.names(), [format!("hf.co/{LAST_RESORT}")]);
}

#[test]
fn a_server_that_dies_as_it_starts_is_quoted() {
    let mut machine = Machine::new();
    machine.add_program("ollama", "#!/bin/sh\necho 'Error: no room for keys' >&2; exit 1");
    assert_has(&machine.failed_setup(&[]), "stopped as it started: Error: no room for keys");
}

// On a Mac, the Ollama app of whoever runs the tests would be found.
#[test]
#[cfg(target_os = "linux")]
fn a_failed_installer_gives_way_to_the_next_and_its_ollama_is_found_again() {
    let mut machine = Machine::new();
    machine.add_program("brew", "#!/bin/sh\necho \"no $1 of $2\"; exit 1");
    machine.add_program("payload", FAKE_OLLAMA);
    let conda = "#!/bin/sh\necho \"$*\" > ~/asked; /bin/mkdir -p \"$7/bin\"; /bin/cp \"$PATH/payload\" \"$7/bin/ollama\"";
    machine.add_program("mamba", &format!("{conda}; exit 1"));
    assert_has(&machine.failed_setup(&["--yes"]), "Ollama was not installed");
    // What that try left behind is not started.
    machine.add_program("mamba", conda);
    assert_has(&machine.failed_setup(&[]), "troop setup --yes");

    assert_has(&machine.setup(&["--yes"]), "with Homebrew failed: no install of ollama");
    let asked = machine.rig.read("../home/asked");
    assert_has(&asked, "--channel conda-forge");
    assert_has(&asked, "cpu*");
    assert_lacks(&machine.setup(&[]), "Install");
}

#[test]
#[cfg(target_os = "linux")]
fn the_release_is_installed_only_if_it_matches_its_checksum() {
    let mut machine = Machine::new();
    let mut archive = tar::Builder::new(Vec::new());
    archive
        .append_path_with_name(machine.add_program("payload", FAKE_OLLAMA), "bin/ollama")
        .unwrap();
    let archive = archive.into_inner().unwrap();
    let mut archive = ruzstd::encoding::compress_to_vec(
        &archive[..],
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    // Releases declare a window of 128 MiB, which is more than some decoders take.
    archive[5] = (27 - 10) << 3;
    let sum = sha256(&archive);
    let sums =
        format!("{sum}  ./ollama-linux-amd64.tar.zst\n{sum}  ./ollama-linux-arm64.tar.zst\n");
    let site = Server::start(move |request| match request.path.split_at(5) {
        (_, "/sha256sum.txt") => Response::bytes(200, sums.clone()),
        ("/good", _) => serve_file(request, &archive),
        _ => serve_file(request, &archive[1..]),
    });

    machine.rig.env.push(("TROOP_OLLAMA_RELEASE".into(), (site.url() + "/torn").into()));
    assert_has(&machine.failed_setup(&["--yes"]), "does not match its checksum");
    assert!(!machine.rig.exists("../troop/data/ollama/release"));
    machine.rig.env.push(("TROOP_OLLAMA_RELEASE".into(), (site.url() + "/good/").into()));
    assert_has(&machine.setup(&["--yes"]), "ollama/release/bin/ollama");
}
