//! Subcommands, tools, panes and servers on a small input and on ten times a heavy user's:
//! `cargo bench --bench scale`. Needs rg, 8 GB of disk and ten minutes, most of them to make the
//! inputs. With `KEEP` set to an absolute folder, the large ones are made there only once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../../tests/troop/acp/editor.rs"]
#[allow(unused, reason = "a benchmark needs little of it")]
mod editor;
mod inputs;
#[path = "../../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
#[path = "../support/network.rs"]
mod network;

use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use editor::Editor;
use kit::pty::Terminal;
use kit::rig::BINARY;
use kit::served::{Served, token};
use kit::{Rig, Run, Say};

const SMALL_SHARE: usize = 1_000;
const GREP_OVER_RG: f64 = 1.3;
const SEARCHES: [[&str; 2]; 2] = [
    [r#"tool run grep '{"pattern":"needle"}'"#, "rg needle ."],
    [r#"tool run grep '{"pattern":"needle","path":"../app.log"}'"#, "rg -n needle ../app.log"],
];

/// `SESSION` stands for the id of a session of 200 KB.
const COMMANDS: &[&str] = &[
    "--print hello",
    "--print hello --continue",
    "session list",
    "session search word77",
    "session search needle",
    "session show SESSION",
    "session export SESSION",
    "session rename SESSION Question",
    "goal list",
    "goal context 'find the needle'",
    "cron list",
    "skill list",
    "mcp list",
    "model list",
    "provider list",
    "channel list",
    "mail list --agent a00",
    "mail search needle",
    "mail send --to a00 hello",
    "mail pending",
    "agent list",
    "agent graph",
    r#"tool run glob '{"pattern":"**/f7.rs"}'"#,
    r#"tool run read '{"path":"."}'"#,
    r#"tool run read '{"path":"../app.log"}'"#,
    r#"tool run read '{"path":"../app.log","offset":10000}'"#,
    r#"tool run shell '{"command":"true"}'"#,
    r#"tool run shell '{"command":"cat ../app.log"}'"#,
    r#"tool run mail '{"action":"check"}'"#,
];

struct Bench {
    rig: Rig,
    flags: [String; 2],
    figures: Vec<(String, Duration)>,
}

fn main() -> ExitCode {
    let kept = std::env::var_os("KEEP").map(PathBuf::from);
    let [small, large] = [(SMALL_SHARE, None), (1, kept.as_deref())].map(|(share, folder)| {
        let rig = inputs::rig(share, folder);
        let flags = ["--network".into(), rig.root.join("network").to_str().unwrap().into()];
        Bench { rig, flags, figures: Vec::new() }.measure()
    });
    println!("| Figure | Small, ms | Large, ms |\n|---|--:|--:|");
    for ((name, small), (_, large)) in small.iter().zip(&large) {
        let [small, large] = [small, large].map(|time| time.as_secs_f64() * 1000.0);
        println!("| {name} | {small:.0} | {large:.0} |");
    }
    let mut searches = large.chunks(2).take(SEARCHES.len());
    let keeps_up = searches.all(|pair| pair[0].1.div_duration_f64(pair[1].1) <= GREP_OVER_RG);
    ExitCode::from(u8::from(!keeps_up))
}

impl Bench {
    fn measure(mut self) -> Vec<(String, Duration)> {
        self.rig.model.script(|request| match request.text() {
            text if text.contains("\"role\":\"tool\"") => Say::text("Done."),
            text if text.contains("Touch it") => Say::shell("date +%N >> d0/e0/f0.rs"),
            _ => Say::text("Hello."),
        });
        self.commands();
        self.workbench();
        self.servers();
        self.figures
    }

    fn flags(&self) -> [&str; 2] {
        self.flags.each_ref().map(String::as_str)
    }

    fn commands(&mut self) {
        let hits = self.rig.run(&["session", "search", "needle", "--json"]).ok().json();
        let session = hits[0]["id"].as_str().unwrap();
        for line in SEARCHES.iter().flatten().chain(COMMANDS) {
            self.median([&format!("`{line}`")], |it| [it.run(&line.replace("SESSION", session))]);
        }
        self.median(["`session fork`", "`session delete`"], |it| {
            let (copy, forking) = timed(|| it.rig.run(&["session", "fork", session]).ok().stdout);
            [forking, it.run(&format!("session delete {copy}"))]
        });
        let first = self.run("--print 'Touch it'");
        self.figures.push(("The first turn that changes a file".into(), first));
        self.median(["A later one", "`undo`", "`redo`"], |it| {
            ["--print 'Touch it'", "undo", "redo"].map(|line| it.run(line))
        });
    }

    fn workbench(&mut self) {
        let names = ["First frame", "Mail pane", "Agents pane", "`@` mention", "Session picker"];
        self.median(names, |it| {
            let started = Instant::now();
            let terminal = Terminal::of_program(&it.rig, BINARY, &it.flags(), (250, 70));
            terminal.wait_for("Conversation");
            let first_frame = started.elapsed();
            let time = |keys: &str, shown| timed(|| terminal.send(keys).wait_for(shown)).1;
            let mail = time("/mail\r", "threads");
            let agents = time("/agents\r", "spawned");
            let mention = time("@d0e1f27", "d0/e1/f27.rs");
            [first_frame, mail, agents, mention, time("\x15/sessions\r", "Touch it")]
        });
    }

    fn servers(&mut self) {
        self.median(["`serve`, to a client's first answer", "`acp`, the same"], |it| {
            let token = token(&it.rig, None);
            let ((served, _), serving) = timed(|| {
                let served = Served::start(&it.rig, &it.flags());
                let answer = served.connect(&token, "").turn("hello");
                (served, answer)
            });
            served.stop();
            let prompt = json!({"prompt": [{"type": "text", "text": "hello"}]});
            let (_, editing) =
                timed(|| Editor::in_session(&it.rig, &it.flags()).call("session/prompt", prompt));
            [serving, editing]
        });
    }

    /// The line is for troop, or for rg.
    fn run(&self, line: &str) -> Duration {
        let words = shlex::split(line).unwrap();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let mut command = match words[0] {
            "rg" => self.rig.program("rg", &words[1..]),
            _ => self.rig.command(&[&self.flags(), &words[..]].concat()),
        };
        timed(|| Run::of(command.stdout(Stdio::null()).spawn().unwrap()).ok()).1
    }

    fn median<const N: usize>(&mut self, names: [&str; N], run: impl Fn(&Self) -> [Duration; N]) {
        let runs = [run(self), run(self), run(self)];
        for (at, name) in names.into_iter().enumerate() {
            let mut times = runs.map(|times| times[at]);
            times.sort();
            eprintln!("{name}: {:.1?}", times[1]);
            self.figures.push((name.into(), times[1]));
        }
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}
