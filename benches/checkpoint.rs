//! Times checkpoints of a large workspace beside `git status`, each from a fresh process.
//!
//! `cargo bench --bench checkpoint`. `FILES` sets the size, and `TROOP_BIN` another binary.
//! Fails if a turn that writes a file takes longer than `git status`, or one that runs a command,
//! with its two scans, over twice as long.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const ROUNDS: usize = 15;
const FILES_PER_FOLDER: usize = 10;

struct Bench {
    root: PathBuf,
    workspace: PathBuf,
}

impl Bench {
    /// Gives the milliseconds that it took.
    fn run(&self, program: &Path, args: &[&str]) -> Result<f64> {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.workspace).stdout(Stdio::null());
        command.env("HOME", self.root.join("home")).env("TROOP_HOME", self.root.join("troop"));
        let started = Instant::now();
        let status = command.status().with_context(|| format!("cannot run {program:?}"))?;
        ensure!(status.success(), "{program:?} {args:?} failed");
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    }

    fn git(&self, args: &str) -> Result<f64> {
        self.run("git".as_ref(), &args.split(' ').collect::<Vec<_>>())
    }

    fn troop(&self, args: &[&str]) -> Result<f64> {
        let binary = std::env::var_os("TROOP_BIN").unwrap_or(env!("CARGO_BIN_EXE_troop").into());
        self.run(binary.as_ref(), args)
    }

    fn write(&self, content: usize) -> Result<f64> {
        let call = format!(r#"{{"path":"part0/module0/file0.rs","content":"round {content}"}}"#);
        self.troop(&["tool", "run", "write", &call])
    }

    fn command(&self, round: usize) -> Result<f64> {
        let call = format!(r#"{{"command":"echo {round} >> part0/module0/file1.rs"}}"#);
        self.troop(&["tool", "run", "shell", &call, "--sandbox", "off", "--yes"])
    }

    fn fill(&self, files: usize) -> Result<()> {
        for file in 0..files {
            let module = file / FILES_PER_FOLDER;
            let folder = self.workspace.join(format!("part{}/module{module}", module / 50));
            fs::create_dir_all(&folder)?;
            let content = format!("pub fn number_{file}() {{}}\n").repeat(40);
            fs::write(folder.join(format!("file{file}.rs")), content)?;
        }
        fs::write(self.workspace.join(".gitignore"), "/target\n*.log\nnode_modules/\n")?;
        self.git("init -q")?;
        self.git("-c core.looseCompression=0 add -A")?;
        self.git("-c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm start")?;
        Ok(())
    }
}

fn main() -> Result<()> {
    let files = std::env::var("FILES").map_or(Ok(50_000), |files| files.parse())?;
    let folder = tempfile::tempdir()?;
    let bench = Bench { root: folder.path().into(), workspace: folder.path().join("project") };
    bench.fill(files)?;

    let first = bench.command(0)?;
    let mut rounds = Vec::new();
    for round in 1..=ROUNDS {
        rounds.push([
            bench.write(round)?,
            bench.command(round)?,
            bench.git("status")?,
            bench.troop(&["tool", "run", "read", r#"{"path":".gitignore"}"#])?,
            bench.troop(&["undo"])?,
        ]);
    }
    let [write, turn, status, read, undo] = std::array::from_fn(|column| {
        rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds[ROUNDS / 2][column]
    });
    println!("{files} files, medians of {ROUNDS} rounds");
    println!("git status                           {status:8.1} ms");
    println!("a turn that writes one file          {write:8.1} ms");
    println!("a turn that runs a command           {turn:8.1} ms  (process, and both its scans)");
    println!("a turn that only reads               {read:8.1} ms");
    println!("undo                                 {undo:8.1} ms");
    println!("the first command ever (one run)     {first:8.1} ms");
    println!("checkpointed turn over git status    {:8.2}", turn / status);
    ensure!(write <= status && turn <= 2.0 * status, "the checkpoint is over its target");
    Ok(())
}
