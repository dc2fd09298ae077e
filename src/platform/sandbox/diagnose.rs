//! Tells from a failed command's output whether the sandbox stopped it, and what would let it pass.
//!
//! A sign in the text is never enough for a path or a port: the policy must really refuse it.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use super::env_files::{self, COVER};
use super::plan::Order;
use super::policy::Policy;
use super::{Access, Blocked};
use crate::protocol::{Grant, SandboxMode, SandboxRoute};

const READ_ONLY: [&str; 4] = ["read-only file system", "erofs", "resource busy", "ebusy"];
const DENIED: [&str; 3] = ["permission denied", "eacces", "operation not permitted"];
const NO_NETWORK: [&str; 14] = [
    "network is unreachable",
    "network unreachable",
    "enetunreach",
    "could not resolve host",
    "could not resolve proxy",
    "couldn't resolve host",
    "unable to resolve host",
    "temporary failure in name resolution",
    "temporary failure resolving",
    "nodename nor servname",
    "eai_again",
    "getaddrinfo enotfound",
    "dial tcp: lookup",
    "unknownhostexception",
];
const NO_ANSWER: [&str; 8] = [
    "connect: permission denied",
    "connect eacces",
    "connection refused",
    "econnrefused",
    "failed to connect",
    "couldn't connect",
    "cannot connect",
    "error connecting",
];
/// Failures that only the right to change the folder would mend.
const ON_FOLDER: [&str; 7] = ["remove", "unlink", "move", "rename", "temporary", "link", "busy"];
/// How far above its cause a tool may name the path.
const LINES_OF_CONTEXT: usize = 4;
const MOST_SIGNS: usize = 20;

pub fn diagnose(policy: &Policy, order: &Order, output: &str) -> Option<Blocked> {
    if order.route == SandboxRoute::Unenforced {
        return None;
    }
    let case = Case { policy, order };
    let lines: Vec<_> = output.lines().collect();
    let is_sign = |at: &usize| has(lines[*at], &READ_ONLY) || has(lines[*at], &DENIED);
    let mut signs = (0..lines.len()).filter(is_sign).take(MOST_SIGNS);
    let file = signs.find_map(|at| {
        let context = lines[at.saturating_sub(LINES_OF_CONTEXT)..=at].iter().rev();
        // A Python traceback names the code that failed, not what it failed on.
        let mut context = context.filter(|line| !line.trim_start().starts_with("File \""));
        let line = context.find(|line| paths_in(line).next().is_some()).unwrap_or(&lines[at]);
        paths_in(line).find_map(|path| case.file(path, lines[at]))
    });
    file.or_else(|| case.service(&lines))
        .or_else(|| case.network(output))
        .or_else(|| case.env(output))
}

struct Case<'a> {
    policy: &'a Policy,
    order: &'a Order,
}

impl Case<'_> {
    fn locate(&self, path: &str) -> PathBuf {
        let mut words = words(&self.order.script).skip_while(|word| *word != "cd");
        let folder = self.policy.resolve(words.nth(1).unwrap_or(".").as_ref());
        self.policy.resolve(&if path.starts_with('~') { path.into() } else { folder.join(path) })
    }

    fn file(&self, named: &str, sign: &str) -> Option<Blocked> {
        let path = self.locate(named);
        let shown =
            path.strip_prefix(&self.policy.workspace).unwrap_or(&path).display().to_string();
        match self.policy.read_access(&path) {
            Access::Denied(why) => return blocked(format!("{shown} is hidden: {why}"), None),
            Access::Ask(why)
                if has(sign, &READ_ONLY) && self.order.mode == SandboxMode::Workspace =>
            {
                return blocked(
                    format!("{shown} cannot be written: {why}"),
                    Some(Grant::Write(path)),
                );
            }
            Access::Ask(_) => return self.env_file(path),
            Access::Allowed if is_socket(&path) || is_made_up(&path) => return None,
            Access::Allowed => {}
        }
        let existing = path.ancestors().find(|it| it.exists())?;
        let refuses_by_denying = self.order.route != SandboxRoute::Namespaces;
        if !(has(sign, &READ_ONLY) || refuses_by_denying && user_may_write(existing)) {
            return None;
        }
        let why = match self.policy.write_access(&path, self.order.mode) {
            Access::Denied(why) => {
                return blocked(format!("{shown} cannot be changed: {why}"), None);
            }
            Access::Ask(why) => why,
            Access::Allowed if has(sign, &["busy"]) && path.is_dir() => {
                return blocked(format!("{shown} holds a protected or hidden file"), None);
            }
            Access::Allowed => return None,
        };
        // A tool that makes a tree of folders needs the first one that is missing.
        let first_missing = path.ancestors().take_while(|it| !it.exists()).last();
        let script = &self.order.script;
        let is_plain_mkdir = script.contains("mkdir ") && !script.contains("mkdir -p");
        let narrowest = first_missing.unwrap_or(&path);
        let verbs = sign.replace(named, "");
        let needs_folder = has(&verbs, &ON_FOLDER) || is_plain_mkdir || self.may_write(narrowest);
        let needed = if needs_folder { narrowest.parent()? } else { narrowest };
        let grant = Some(Grant::Write(needed.into())).filter(|_| !self.may_write(needed));
        blocked(format!("{shown} cannot be written: {why}"), grant)
    }

    fn may_write(&self, path: &Path) -> bool {
        let needed = Grant::Write(path.into());
        self.order.mode == SandboxMode::Workspace
            && self.order.grants.iter().any(|held| held.covers(&needed))
    }

    fn env_file(&self, path: PathBuf) -> Option<Blocked> {
        let is_hidden = path.is_file() && !env_files::is_granted(&self.order.grants, &path);
        let shown = path.strip_prefix(&self.policy.workspace).ok().filter(|_| is_hidden)?.display();
        blocked(
            format!("{shown} is hidden: .env files often hold secrets"),
            Some(Grant::Read(path.clone())),
        )
    }

    /// A command that names a covered file, or shows its cover.
    fn env(&self, output: &str) -> Option<Blocked> {
        let shown = output.contains(COVER.trim()).then_some(".env");
        let named = words(&self.order.script).filter(|word| word.contains(".env")).chain(shown);
        let mut paths = named.take(MOST_SIGNS).map(|name| self.locate(name));
        let path = paths.find(|path| matches!(self.policy.read_access(path), Access::Ask(_)))?;
        self.env_file(path)
    }

    fn service(&self, lines: &[&str]) -> Option<Blocked> {
        let failures = lines.iter().filter(|line| has(line, &NO_ANSWER) || has(line, &DENIED));
        let mut texts = failures.take(MOST_SIGNS).peekable();
        texts.peek()?;
        let named = texts.copied().chain([self.order.script.as_str()]).flat_map(words);
        let mut paths = named.filter(|word| word.contains('/')).map(|word| self.locate(word));
        let socket = paths.find(|path| is_socket(path))?;
        blocked(format!("{} leads to a service outside the sandbox", socket.display()), None)
    }

    fn network(&self, output: &str) -> Option<Blocked> {
        let Order { grants, script, route, .. } = self.order;
        // Under `-s` and `-q`, these fail without a word.
        let is_silent =
            output.trim().is_empty() && words(script).any(|word| ["curl", "wget"].contains(&word));
        let (is_cut_off, is_unanswered) = (has(output, &NO_NETWORK), has(output, &NO_ANSWER));
        if grants.contains(&Grant::Net) || !(is_cut_off || is_unanswered || is_silent) {
            return None;
        }
        let mut ports = loopback_ports(output).chain(loopback_ports(script)).take(MOST_SIGNS);
        let port = ports.find(|port| !grants.contains(&Grant::Port(*port)) && is_served(*port));
        let names_outside = script.split("://").skip(1).any(|address| !is_loopback(address));
        let has_no_loopback = *route != SandboxRoute::Namespaces;
        match port {
            Some(port) if !is_proxy(port) => blocked(
                format!("port {port} belongs to a program outside the sandbox"),
                Some(Grant::Port(port)),
            ),
            None if !(is_cut_off || names_outside || has_no_loopback && is_unanswered) => None,
            _ => blocked("commands have no network".into(), Some(Grant::Net)),
        }
    }
}

fn blocked(reason: String, grant: Option<Grant>) -> Option<Blocked> {
    Some(Blocked { reason, grant })
}

fn has(text: &str, signs: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    signs.iter().any(|sign| text.contains(sign))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`‘’:;,()<>=&|".contains(c))
        .filter(|it| !it.is_empty())
}

/// The paths that an error message may name, the likeliest first.
fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
    let mut paths: Vec<_> = quoted.filter(|text| !text.contains(": ")).collect();
    paths.reverse();
    // In `program: line 1: path: cause`, the first part is not the path.
    let mut parts = line.split(": ").skip(1).collect::<Vec<_>>();
    parts.pop();
    paths.extend(parts.pop().filter(|part| part.starts_with('/') || !part.contains(' ')));
    let rest = line.split_once(": ").map_or(line, |(_, rest)| rest);
    paths.extend(words(rest).filter(|word| word.contains('/')));
    paths.into_iter().filter(|path| !path.is_empty() && *path != "EACCES" && *path != "EROFS")
}

const LOOPBACK: [&str; 5] = ["127.0.0.1", "localhost", "0.0.0.0", "[::1]", "::1"];

fn is_loopback(address: &str) -> bool {
    LOOPBACK.iter().any(|host| address.starts_with(host))
}

/// Reads `localhost:80`, `localhost port 80`, `("localhost", 80)` and the like.
fn loopback_ports(text: &str) -> impl Iterator<Item = u16> {
    LOOPBACK.iter().flat_map(|host| text.split(host).skip(1)).filter_map(|rest| {
        let rest = rest.trim_start_matches(|c| ":/ ,'\")=portPORT".contains(c));
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

/// Found by trying to take the port, since connecting would disturb its owner.
fn is_served(port: u16) -> bool {
    let is_taken = |kind| matches!(kind, ErrorKind::AddrInUse | ErrorKind::PermissionDenied);
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|error| is_taken(error.kind()))
}

fn is_proxy(port: u16) -> bool {
    let proxies = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"].map(std::env::var);
    proxies.iter().flatten().any(|proxy| loopback_ports(proxy).any(|it| it == port))
}

/// No grant helps with what only the kernel, or bash, makes appear.
fn is_made_up(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|folder| path.starts_with(folder))
        && !path.starts_with("/dev/shm")
}

fn is_socket(path: &Path) -> bool {
    cfg_select! {
        unix => {
            use std::os::unix::fs::FileTypeExt;
            path.metadata().is_ok_and(|found| found.file_type().is_socket())
        }
        _ => path.extension().is_some_and(|extension| extension == "sock"),
    }
}

/// If not, the command would have failed without a sandbox too.
fn user_may_write(path: &Path) -> bool {
    cfg_select! {
        unix => rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok(),
        _ => path.metadata().is_ok_and(|found| !found.permissions().readonly()),
    }
}
