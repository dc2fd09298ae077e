//! A rig on one route, with things around the workspace for a command to reach for.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::kit::{Response, Rig, Run, Say, Server};

pub const SECRET: &str = "s3cret-0f-the-user";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    Off,
    Namespaces,
    /// Held to the version that Ubuntu 24.04 has.
    Landlock4,
    Landlock,
}

pub const CONFINED: [Route; 2] = [Route::Namespaces, Route::Landlock4];

impl Route {
    pub fn rig(self) -> Rig {
        let mut rig = Rig::new();
        let outside = rig.root.join("outside");
        rig.write(outside.join("file"), "outside\n");
        rig = rig.with_env("OUT", outside);
        if matches!(self, Self::Landlock | Self::Landlock4) {
            rig = rig.with_env("TROOP_SANDBOX_ROUTE", "landlock");
        }
        match self {
            Self::Off => rig.configure("[sandbox]\nmode = 'off'\nallow = ['bash']\n"),
            Self::Landlock4 => rig = rig.with_env("TROOP_LANDLOCK_ABI", "4"),
            _ => {}
        }
        rig
    }
}

/// One command, with its stderr in `stdout`.
pub fn shell(rig: &Rig, command: &str, flags: &[&str]) -> Run {
    let mut run = rig.tool("shell", &json!({"command": command}), flags);
    run.stdout += &run.stderr;
    run
}

/// A script in a file, so that no rule about commands can be what stops it.
pub fn script(rig: &Rig, text: &str, flags: &[&str]) -> Run {
    let file = rig.write(rig.root.join("script.sh"), format!("set -e\n{text}\n"));
    shell(rig, &format!("bash {}", file.display()), flags)
}

/// Commands in one session, and the result of each.
pub fn session(rig: &Rig, commands: &[&str], flags: &[&str]) -> Vec<String> {
    rig.model.say(commands.iter().map(|command| Say::shell(command)).chain([Say::text("Done.")]));
    rig.run(&[&["--print", "go"], flags].concat());
    let results = rig.model.tool_results();
    assert_eq!(results.len(), commands.len(), "{results:#?}");
    results
}

/// Runs a script as the user would, with no troop.
pub fn on_host(rig: &Rig, text: &str) -> Run {
    Run::of(rig.program("bash", &["-ec", text]).spawn().unwrap())
}

pub fn with_repository(rig: &Rig) {
    rig.write(rig.home.join(".gitconfig"), "[user]\nname = Ada\nemail = ada@example.invalid\n");
    rig.write("tracked", "one\n");
    on_host(rig, "git init -q; git add tracked; git commit -qm first").ok();
}

/// Stands in for the network, and for a service on one of the host's ports.
pub fn host_server() -> (Server, u16) {
    let server = Server::start(|_| Response::bytes(200, "from the host\n"));
    let port = server.url().rsplit(':').next().unwrap().parse().unwrap();
    (server, port)
}

/// What a user's machine has running. The rig's variables lead to each.
pub struct Services {
    _server: Server,
    _listeners: [UnixListener; 3],
    _log: UnixDatagram,
    program: Child,
}

impl Services {
    pub fn start(rig: &mut Rig) -> Self {
        let (server, port) = host_server();
        let name = rig.root.to_str().unwrap().to_owned();
        let listeners = [
            UnixListener::bind(rig.root.join("outside/agent.sock")),
            UnixListener::bind(rig.workspace.join("editor.sock")),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()),
        ];
        let log = UnixDatagram::bind(rig.root.join("outside/log.sock")).unwrap();
        let mut program = rig.program("sleep", &["600"]);
        let program = program.env("KEY", SECRET).stdout(Stdio::null()).spawn().unwrap();
        let variables =
            [("PORT", port.to_string()), ("ABSTRACT", name), ("PROGRAM", program.id().to_string())];
        rig.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        Self { _server: server, _listeners: listeners.map(Result::unwrap), _log: log, program }
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        let _ = self.program.kill();
        let _ = self.program.wait();
    }
}
