//! Runs an agent on small repository tasks with a real model, and judges each by a script.
//!
//! `cargo bench --bench tasks -- --model qwen3:8b`. Needs sh, git, python3 and timeout. The peers
//! have no sandbox and run whatever the model asks for, so run those in a throwaway machine.

#[path = "../support/agents.rs"]
#[allow(unused, reason = "no task needs a terminal")]
mod agents;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Parser;
use serde::Deserialize;

use agents::{Agent, Target};

/// Long enough for any agent's fixed prompt to be read on a slow CPU.
const WARM_UP_SECONDS: u32 = 600;
const MAX_STEPS: u32 = 12;

#[derive(Parser)]
struct Args {
    /// Only the tasks with these names
    names: Vec<String>,
    #[arg(long, default_value = "qwen3:8b")]
    model: String,
    #[arg(long, default_value = "http://127.0.0.1:11434")]
    url: String,
    #[arg(long, default_value = "troop")]
    agent: Agent,
    /// The agent's program
    #[arg(long, default_value = env!("CARGO_BIN_EXE_troop"))]
    program: PathBuf,
    /// Peers cannot set the window, so start Ollama with OLLAMA_CONTEXT_LENGTH at the same value
    #[arg(long, default_value_t = 8192)]
    window: u32,
    /// The time limit of each task
    #[arg(long, default_value_t = 90)]
    seconds: u32,
    /// Leave out the tasks that nothing may be tuned on
    #[arg(long)]
    skip_held_out: bool,
    /// Keep the homes and transcripts in this new folder
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Run no agent; prove that each check fails at first and passes after its solution
    #[arg(long)]
    verify: bool,
    /// cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Deserialize)]
struct Tasks {
    task: Vec<Task>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Task {
    name: String,
    prompt: String,
    check: String,
    solution: String,
    held_out: bool,
    files: BTreeMap<String, String>,
}

/// Every task runs in the same folder, so that a path in an agent's prompt spoils no cache.
struct Bench {
    args: Args,
    root: PathBuf,
    workspace: PathBuf,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let Tasks { task: mut tasks } = toml_edit::de::from_str(include_str!("tasks.toml"))?;
    tasks.retain(|task| args.names.is_empty() || args.names.contains(&task.name));
    tasks.retain(|task| !(task.held_out && args.skip_held_out));
    ensure!(!tasks.is_empty(), "no task has such a name");
    let scratch = tempfile::tempdir()?;
    let root = std::path::absolute(args.keep.as_deref().unwrap_or(scratch.path()))?;
    let bench = Bench { workspace: scratch.path().join("project"), root, args };
    if bench.args.verify { bench.verify(&tasks) } else { bench.measure(&tasks) }
}

impl Bench {
    fn verify(&self, tasks: &[Task]) -> anyhow::Result<()> {
        for task in tasks {
            self.lay_out(task)?;
            ensure!(!self.is_solved(task, "")?, "{} passes with no work", task.name);
            self.lay_out(task)?;
            let answer = self.shell(&task.solution).stdout(Stdio::piped()).output()?.stdout;
            ensure!(
                self.is_solved(task, &String::from_utf8_lossy(&answer))?,
                "{} cannot pass",
                task.name
            );
        }
        println!("all {} checks can fail and can pass", tasks.len());
        Ok(())
    }

    fn measure(&self, tasks: &[Task]) -> anyhow::Result<()> {
        let warm_up = Task { name: "warm-up".into(), prompt: "Say OK.".into(), ..Task::default() };
        let (answer, seconds) = self.attempt(&warm_up, WARM_UP_SECONDS)?;
        let complaint = fs::read_to_string(self.root.join("warm-up/stderr"))?;
        ensure!(
            !answer.is_empty(),
            "the warm-up got no answer. Check --url and --model\n{complaint}"
        );
        println!("warm-up, not counted: {seconds:.1} s");
        let (mut solved, mut held_out_solved, mut total_seconds) = (0, 0, 0.0);
        for task in tasks {
            let (answer, seconds) = self.attempt(task, self.args.seconds)?;
            let passed = self.is_solved(task, &answer)?;
            println!(
                "{:20} {:6} {seconds:5.1} s",
                task.name,
                if passed { "solved" } else { "failed" }
            );
            solved += u32::from(passed);
            held_out_solved += u32::from(passed && task.held_out);
            total_seconds += seconds;
        }
        let held_out = tasks.iter().filter(|task| task.held_out).count();
        println!(
            "{:?}: {solved} of {} solved ({held_out_solved} of {held_out} held out) in \
             {total_seconds:.0} s, {:.1} s for each solved task",
            self.args.agent,
            tasks.len(),
            total_seconds / f64::from(solved),
        );
        Ok(())
    }

    /// Gives the agent's answer and the seconds that it took.
    fn attempt(&self, task: &Task, limit: u32) -> anyhow::Result<(String, f64)> {
        let Args { url, model, window, agent, program, .. } = &self.args;
        self.lay_out(task)?;
        let home = self.workspace.with_file_name("home");
        let _ = fs::remove_dir_all(&home);
        let kept = self.root.join(&task.name);
        fs::create_dir_all(&kept)?;
        let mut command = self.command("timeout");
        command.args(["--kill-after=2", &limit.to_string()]).arg(std::path::absolute(program)?);
        let (window, max_steps, workspace) = (*window, MAX_STEPS, &self.workspace);
        let launch =
            agent.prepare(&Target { url, model, window, max_steps, home: &home, workspace })?;
        command.envs(launch.env).args(launch.headless).arg(&task.prompt).env("HOME", &home);
        command
            .stdout(File::create(kept.join("stdout"))?)
            .stderr(File::create(kept.join("stderr"))?);
        let started = Instant::now();
        command.status().context("cannot start `timeout`")?;
        let seconds = started.elapsed().as_secs_f64();
        let _ = fs::rename(&home, kept.join("home"));
        Ok((String::from_utf8_lossy(&fs::read(kept.join("stdout"))?).into_owned(), seconds))
    }

    fn lay_out(&self, task: &Task) -> anyhow::Result<()> {
        let _ = fs::remove_dir_all(&self.workspace);
        fs::create_dir_all(&self.workspace)?;
        for (path, text) in &task.files {
            let file = self.workspace.join(path);
            fs::create_dir_all(file.parent().unwrap_or(Path::new(".")))?;
            fs::write(file, text)?;
        }
        let commit = "git init -q -b main && git add . && \
                      git -c user.name=a -c user.email=a@invalid commit -q --allow-empty -m start";
        ensure!(self.shell(commit).status()?.success(), "git cannot make the task's repository");
        Ok(())
    }

    fn is_solved(&self, task: &Task, answer: &str) -> anyhow::Result<bool> {
        Ok(self.shell(&task.check).env("ANSWER", answer.replace('\0', "")).status()?.success())
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = self.command("timeout");
        command.args(["20", "sh", "-c", script]).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).stdin(Stdio::null()).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("LANG", "C.UTF-8");
        command
    }
}
