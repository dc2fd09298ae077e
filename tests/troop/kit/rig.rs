//! The real binary in a throwaway home and workspace, with a scripted model.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::Model;
use super::model::MODEL;

pub const BINARY: &str = match option_env!("TESTED_BINARY") {
    Some(installed) => installed,
    None => env!("CARGO_BIN_EXE_troop"),
};
/// Arguments of `sh` that run troop within a gigabyte and 20 s of CPU. Its own come after them.
pub const CAPPED: [&str; 3] =
    ["-c", "ulimit -c 0 && ulimit -d 1000000 && ulimit -t 20 && exec \"$0\" \"$@\"", BINARY];

pub struct Rig {
    pub model: Model,
    /// Holds the three folders below. Anything else in it is outside the workspace.
    pub root: PathBuf,
    pub workspace: PathBuf,
    /// `HOME`.
    pub home: PathBuf,
    /// `TROOP_HOME`, with `config`, `data` and `cache` in it.
    pub troop_home: PathBuf,
    /// The whole environment of each run. A later entry wins.
    pub env: Vec<(String, OsString)>,
    /// What comes before troop's arguments.
    pub launch: Vec<&'static str>,
    _folder: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("troop-test-").tempdir().unwrap();
        let root = fs::canonicalize(folder.path()).unwrap();
        let [workspace, home, troop_home] =
            ["project", "home", "troop"].map(|name| root.join(name));
        fs::create_dir(&workspace).unwrap();
        fs::create_dir(&home).unwrap();
        let model = Model::start();
        let env = [
            ("PATH", std::env::var_os("PATH").unwrap_or_default()),
            ("HOME", home.clone().into()),
            ("LANG", "C.UTF-8".into()),
            ("TERM", "xterm-256color".into()),
            ("TROOP_HOME", troop_home.clone().into()),
            ("TROOP_MODEL", MODEL.into()),
            ("OLLAMA_HOST", model.server.url().into()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        Self {
            model,
            root,
            workspace,
            home,
            troop_home,
            env,
            launch: vec![BINARY],
            _folder: folder,
        }
    }

    /// Each troop gets a gigabyte and 20 s of CPU, where the system has such limits.
    pub fn capped() -> Self {
        let mut rig = Self::new();
        if cfg!(unix) {
            rig.launch = [&["sh"], &CAPPED[..]].concat();
        }
        rig
    }

    /// An empty `TROOP_MODEL` counts as none.
    pub fn with_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Writes a file and its folders. A relative path is in the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).symlink_metadata().is_ok()
    }

    pub fn configure(&self, toml: &str) {
        self.write(self.troop_home.join("config/config.toml"), toml);
    }

    /// Searches all of troop's own files.
    #[track_caller]
    pub fn assert_nowhere_on_disk(&self, text: &str) {
        let files = ignore::WalkBuilder::new(&self.troop_home).standard_filters(false).build();
        for file in files.flatten() {
            let bytes = fs::read(file.path()).unwrap_or_default();
            assert!(
                !String::from_utf8_lossy(&bytes).contains(text),
                "{} has it",
                file.path().display()
            );
        }
    }

    /// Any program, in the workspace and with the rig's environment.
    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.workspace).env_clear().envs(self.env.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(self.launch[0], &[&self.launch[1..], args].concat())
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(self.spawn(args))
    }

    pub fn run_with_stdin(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        // troop may refuse the input before it has read all of it.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Run::of(child)
    }

    pub fn run_capped(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let input = fs::File::open(self.write(self.root.join("input"), input)).unwrap();
        Run::of(self.program("sh", &CAPPED).args(args).stdin(input).spawn().unwrap())
    }

    /// `troop tool run`, with more options in `flags`.
    pub fn tool(&self, name: &str, arguments: &Value, flags: &[&str]) -> Run {
        self.run_with_stdin(&[&["tool", "run", name, "-"], flags].concat(), arguments.to_string())
    }
}

/// Avatars and detached goals outlive the run that started them, but must not outlive the test.
#[cfg(unix)]
impl Drop for Rig {
    fn drop(&mut self) {
        let sockets =
            fs::read_dir(self.troop_home.join("data/run")).into_iter().flatten().flatten();
        let hosts = sockets.flat_map(|it| std::os::unix::net::UnixStream::connect(it.path()));
        for mut host in hosts {
            let _ = host.set_read_timeout(Some(std::time::Duration::from_secs(2)));
            let _ = host.write_all(b"{\"replay\":false}\n{\"type\":\"quit\"}\n");
            let _ = std::io::copy(&mut host, &mut std::io::sink());
        }
    }
}

#[derive(Debug, Clone)]
pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The lines of `--output stream-json`.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
