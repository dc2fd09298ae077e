//! Enforcement on Linux, by a helper: troop's own program, started again for the first command.
//!
//! The helper sets a plan up once, then gives each command to a keeper. The keeper starts a
//! confined shell, answers its paused calls, and ends its whole tree when troop's end of their
//! channel closes, which it does however troop dies.

mod calls;
mod changes;
mod client;
mod deputy;
mod helper;
mod keeper;
mod landlock;
mod line;
mod lookup;
mod mirror;
mod namespaces;
mod parcel;
mod requests;
mod seccomp;
mod signals;
mod sockets;
mod system_v;
mod terminals;
mod veil;
mod view;

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use tokio::sync::OnceCell;

pub use self::changes::{Alarm, Changes};
use self::client::Helper;
pub use self::line::Line;
use self::veil::Veil;
use super::plan::Plan;
use crate::platform::lock;
use crate::platform::process::{self, Output, Process};
use crate::protocol::SandboxRoute;

const HELPER_FLAG: &str = "--sandbox-helper";

/// Whether this program answers to the flag.
static CAN_BE_HELPER: AtomicBool = AtomicBool::new(false);

/// Runs this process as the sandbox's own helper, if it was started as one.
pub fn run_as_helper() -> Option<ExitCode> {
    CAN_BE_HELPER.store(true, Ordering::Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    (arguments.next()? == HELPER_FLAG).then(|| helper::run(arguments))
}

crate::platform::early::before_main!(run_as_helper);

pub struct Enforcer {
    skips_namespaces: bool,
    route: OnceCell<SandboxRoute>,
    /// One for each route in use: the sandbox can be turned off and on while jobs run.
    helpers: Mutex<Vec<Helper>>,
}

impl Enforcer {
    pub fn new() -> anyhow::Result<Self> {
        let forced = std::env::var("TROOP_SANDBOX_ROUTE").unwrap_or_default();
        let skips_namespaces = match forced.trim().to_ascii_lowercase().as_str() {
            "" | "namespaces" => false,
            "landlock" => true,
            _ => {
                anyhow::bail!("TROOP_SANDBOX_ROUTE is {forced:?}; set it to landlock, or unset it")
            }
        };
        Ok(Self { skips_namespaces, route: OnceCell::new(), helpers: Mutex::default() })
    }

    pub async fn route(&self) -> SandboxRoute {
        let probe = async || {
            if !CAN_BE_HELPER.load(Ordering::Relaxed) || !seccomp::is_available() {
                SandboxRoute::Unenforced
            } else if !self.skips_namespaces && client::namespaces_work().await {
                SandboxRoute::Namespaces
            } else if landlock::abi() >= landlock::OLDEST_ABI {
                SandboxRoute::Landlock
            } else {
                SandboxRoute::Unenforced
            }
        };
        *self.route.get_or_init(probe).await
    }

    /// Without a deputy, Landlock lets a command change the permissions and times of any file.
    pub fn is_tight(&self, route: SandboxRoute) -> bool {
        route != SandboxRoute::Landlock || seccomp::can_ask()
    }

    pub fn gaps(&self, route: SandboxRoute) -> Vec<&'static str> {
        match route {
            SandboxRoute::Namespaces if landlock::abi() < landlock::REFER_ABI => {
                vec!["A command can borrow the grants of another that runs at the same time."]
            }
            SandboxRoute::Namespaces => Vec::new(),
            SandboxRoute::Landlock => landlock::gaps(self.is_tight(route)),
            _ if CAN_BE_HELPER.load(Ordering::Relaxed) => vec![
                "This system allows neither user namespaces nor Landlock (Linux 6.2 or later), \
                 so commands ask before they run.",
            ],
            _ => vec!["troop cannot start its sandbox from within this program."],
        }
    }

    /// The helper removes the folder `session` if troop dies without doing so.
    pub async fn spawn(
        &self,
        session: &Path,
        mut plan: Plan,
        script: &str,
        line: &OnceLock<Line>,
    ) -> io::Result<(Process, Output)> {
        if !CAN_BE_HELPER.load(Ordering::Relaxed) {
            return process::start(plan.command(&process::shell(script)).into());
        }
        if plan.route == SandboxRoute::Landlock {
            landlock::note_identities(&mut plan);
        }
        let shell = {
            let mut helpers = lock(&self.helpers);
            helpers.retain(Helper::is_running);
            let found = helpers.iter().position(|helper| helper.route == plan.route);
            if found.is_none() {
                helpers.push(Helper::start(&plan, session)?);
            }
            let at = found.unwrap_or(helpers.len() - 1);
            helpers[at].take_shell(&plan)?
        };
        let route = plan.route;
        if route != SandboxRoute::Unenforced {
            let is_heeded =
                route == SandboxRoute::Namespaces || seccomp::guards_files(&plan, &Veil::of(&plan));
            let _ = line.set(Line { channel: shell.channel()?, is_heeded });
        }
        let started = shell.run(script).await?;
        lock(&self.helpers).iter_mut().filter(|it| it.route == route).for_each(Helper::restock);
        Ok(started)
    }

    pub fn rest(&self) {
        lock(&self.helpers).drain(..).for_each(Helper::dismiss);
    }

    /// Ends every command, and returns when they are gone.
    pub fn stop(&self) {
        lock(&self.helpers).drain(..).for_each(Helper::stop);
    }
}

/// The result of a raw system call.
fn checked(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// A field of `/proc/ID/stat`, counted from the one after the name, which may hold anything.
fn stat_field(stat: &[u8], index: usize) -> Option<&str> {
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split(' ').nth(index + 1)
}

/// A path that stands for an open file, whatever its own name is by now.
fn path_of(file: &impl std::os::fd::AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
