//! What is measured. Memory and CPU cover the agent's whole process tree.

use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::agents::{Agent, Launch, Target};
use crate::install::Installed;
use crate::kit::model::MODEL;
use crate::kit::pty::{Terminal, key};
use crate::kit::{PATIENCE, Rig, Run, assert_has};
use crate::model::{Model, Reply};
use crate::usage::{Family, quantile};

const STEPS: usize = 300;
const IDLE: Duration = Duration::from_secs(5);
/// On no agent's first screen.
const MARK: &str = "¤";
const LAST_WORD: &str = "FINISHED";

pub struct Scenario {
    pub figures: &'static [&'static str],
    pub runs: usize,
    pub run: fn(&Subject) -> Vec<f64>,
}

pub const SCENARIOS: [Scenario; 8] = [
    Scenario {
        figures: &["One answer, start to exit, ms", "The first request, bytes"],
        runs: 9,
        run: one_answer,
    },
    Scenario { figures: &["Its peak memory (RSS), MiB"], runs: 3, run: peak_memory },
    Scenario {
        figures: &["A step with one `echo`, of 300, ms", "The last 25 steps over the first 25"],
        runs: 3,
        run: steps,
    },
    Scenario { figures: &["First frame, ms", "First echoed key, ms"], runs: 7, run: start },
    Scenario {
        figures: &[
            "Idle memory (PSS), MiB",
            "Idle wakeups a second",
            "Key echo, 99th percentile, ms",
        ],
        runs: 1,
        run: idle,
    },
    Scenario {
        figures: &["A 200 KB reply on screen, s", "Memory after it (RSS), MiB"],
        runs: 3,
        run: |it| long_reply(it, Duration::ZERO)[..2].into(),
    },
    Scenario {
        figures: &["CPU for that reply, streamed over 11 s, s"],
        runs: 1,
        run: |it| long_reply(it, Duration::from_millis(1))[2..].into(),
    },
    Scenario {
        figures: &["Installed, MiB"],
        runs: 1,
        run: |it| vec![it.installed.bytes as f64 / 1024.0 / 1024.0],
    },
];

/// An agent that has run once in its home, so that no set-up is measured.
pub struct Subject<'a> {
    installed: &'a Installed,
    rig: Rig,
    model: Model,
    launch: Launch,
}

impl<'a> Subject<'a> {
    pub fn new(agent: Agent, installed: &'a Installed) -> Self {
        let (mut rig, model) = (Rig::new().with_env("COLORTERM", "truecolor"), Model::start(agent));
        let (url, home, workspace) = (&model.server.url(), &rig.home, &rig.workspace);
        let target =
            Target { url, model: MODEL, window: 262_144, max_steps: 1000, home, workspace };
        let launch = agent.prepare(&target).unwrap();
        rig.env.extend(launch.env.iter().map(|(name, value)| ((*name).into(), value.into())));
        rig.write("README.md", "A project.\n");
        let commit =
            "git init -q && git add . && git -c user.name=a -c user.email=a@invalid commit -qm a";
        Run::of(rig.program("sh", &["-c", commit]).spawn().unwrap()).ok();
        let subject = Self { installed, rig, model, launch };
        one_answer(&subject);
        subject
    }

    fn ask(&self) -> Child {
        let mut command = self.rig.program(self.installed.program.to_str().unwrap(), &[]);
        command.args(&self.launch.headless).arg("go").spawn().unwrap()
    }

    /// Gives the times to the first frame and to the first echo, with the draft empty again.
    fn open(&self) -> (Window, [f64; 2]) {
        let arguments: Vec<_> = self.launch.interactive.iter().map(String::as_str).collect();
        let (program, started) = (self.installed.program.to_str().unwrap(), Instant::now());
        let terminal = Terminal::of_program(&self.rig, program, &arguments, (120, 40));
        assert!(shows(&terminal, PATIENCE, |text| !text.trim().is_empty() && !terminal.is_cooked()));
        let first_frame = milliseconds(started);
        // Some agents lose the keys that come early.
        let is_echoed = |_: &usize| {
            shows(terminal.send(MARK), Duration::from_millis(20), |it| it.contains(MARK))
        };
        let sent = (1..2_000).find(is_echoed).expect("no key was echoed");
        let first_echo = milliseconds(started);
        sleep(Duration::from_millis(300));
        for _ in 0..sent {
            terminal.send(key::BACKSPACE);
            sleep(Duration::from_millis(2));
        }
        terminal.wait_for_no(MARK);
        // An agent that keeps its draft must have kept the empty one before it is killed.
        sleep(Duration::from_millis(1200));
        (Window(terminal), [first_frame, first_echo])
    }
}

/// Ends the agent's daemons too.
struct Window(Terminal);

impl Window {
    fn family(&self) -> Family {
        Family::of([self.0.pid()])
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let ids = self.family().0.into_iter().map(|id| id.to_string());
        let _ = std::process::Command::new("kill").arg("-9").args(ids).output();
    }
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

fn shows(terminal: &Terminal, patience: Duration, holds: impl Fn(&str) -> bool) -> bool {
    let started = Instant::now();
    while !holds(&terminal.text()) {
        if started.elapsed() > patience {
            return false;
        }
        sleep(Duration::from_micros(50));
    }
    true
}

fn one_answer(subject: &Subject) -> Vec<f64> {
    subject.model.say(vec![Reply::text(LAST_WORD)]);
    let started = Instant::now();
    let run = Run::of(subject.ask());
    let time = milliseconds(started);
    assert_has(&run.ok().stdout, LAST_WORD);
    vec![time, subject.model.last_step().body.len() as f64]
}

fn peak_memory(subject: &Subject) -> Vec<f64> {
    subject.model.say(vec![Reply::Text(vec![LAST_WORD.into()], Duration::from_millis(150))]);
    let (mut child, mut peak) = (subject.ask(), 0.0_f64);
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(Family::of([child.id()]).peak_rss_mib());
        sleep(Duration::from_millis(3));
    }
    Run::of(child).ok();
    vec![peak]
}

fn steps(subject: &Subject) -> Vec<f64> {
    let echoes = (0..STEPS).map(|step| Reply::Shell(format!("echo ran-$((1000 + {step}))")));
    subject.model.say(echoes.chain([Reply::text(LAST_WORD)]).collect());
    Run::of(subject.ask()).ok();
    assert_has(&subject.model.last_step().text(), &format!("ran-{}", 999 + STEPS));
    let arrivals = subject.model.arrivals();
    let times: Vec<_> =
        arrivals.windows(2).map(|it| (it[1] - it[0]).as_secs_f64() * 1000.0).collect();
    let median = |times: &[f64]| quantile(times.into(), 0.5);
    vec![median(&times), median(&times[STEPS - 25..]) / median(&times[..25])]
}

fn start(subject: &Subject) -> Vec<f64> {
    subject.open().1.into()
}

fn idle(subject: &Subject) -> Vec<f64> {
    let (window, _) = subject.open();
    sleep(IDLE);
    let family = window.family();
    let before = family.wakeups();
    sleep(IDLE);
    let (wakeups, memory) = ((family.wakeups() - before).max(0.0), family.pss_mib());
    let mut typed = String::from(MARK);
    window.0.send(MARK).wait_for(MARK);
    let echo = |letter: char| {
        sleep(Duration::from_millis(47));
        typed.push(letter);
        let sent = Instant::now();
        assert!(shows(window.0.send(letter.to_string()), PATIENCE, |text| {
            text.contains(&typed)
                || typed.len() > 40 && text.matches(letter).count() >= typed.matches(letter).count()
        }));
        milliseconds(sent)
    };
    // These are on no screen either, so they can be counted when the line wraps.
    let echoes = "àèìòù".chars().cycle().take(100).map(echo).collect();
    vec![memory, wakeups / IDLE.as_secs_f64(), quantile(echoes, 0.99)]
}

/// Gives the seconds until it shows, the memory after it, and the CPU seconds.
fn long_reply(subject: &Subject, pause: Duration) -> Vec<f64> {
    let section = |n: usize| {
        format!(
            "### Case {n}\n\nAn order of **{n} items** is priced by `total`, and then *rounded* once, \
             after the tax has been added to all of its lines together.\n\n1. add the lines\n\
             2. add the tax\n\n```rust\nfn case_{n}(lines: &[Line]) -> Cents {{\n    // No rounding yet.\n    \
             let sum: f64 = lines.iter().map(|line| line.price * {n}.0).sum();\n    round(sum, \"half up\")\n}}\n```\n\n"
        )
    };
    let text: Vec<_> = (0..).flat_map(|n| section(n).into_bytes()).take(200_000).collect();
    let mut text = String::from_utf8(text).unwrap();
    text.truncate(text.rfind("###").unwrap());
    let pieces = text.as_bytes().chunks(20).map(|piece| String::from_utf8_lossy(piece).into());
    subject.model.say(vec![Reply::Text(pieces.chain([format!("{LAST_WORD}\n")]).collect(), pause)]);

    let (window, _) = subject.open();
    window.0.send("go");
    sleep(Duration::from_secs(1));
    let before = window.family().cpu();
    assert!(shows(window.0.send(key::ENTER), 2 * PATIENCE, |text| text.contains(LAST_WORD)));
    let shown = subject.model.arrivals()[0].elapsed().as_secs_f64();
    sleep(Duration::from_secs(1));
    let family = window.family();
    vec![shown, family.rss_mib(), family.cpu().saturating_sub(before).as_secs_f64()]
}
