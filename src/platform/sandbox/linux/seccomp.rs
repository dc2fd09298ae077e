//! The system calls that neither mounts nor Landlock can limit: sockets, typing into a terminal,
//! the kernel's key store, and those that the deputy makes.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::OnceLock;

use libc::{
    AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_K,
    BPF_LD, BPF_RET, BPF_W, EACCES, ENETUNREACH, ENOSYS, EPERM, SOCK_SEQPACKET, SOCK_STREAM,
    sock_filter,
};

use super::keeper::on_own_thread;
use super::requests::Requests;
use super::veil::Veil;
use super::{calls, checked, landlock, system_v};
use crate::platform::sandbox::plan::Plan;
use crate::protocol::SandboxRoute;

/// All of these are little-endian and have a system call of its own for each socket function.
const ARCHITECTURE: Option<u32> = cfg_select! {
    target_arch = "x86_64" => Some(0xC000_003E),
    target_arch = "aarch64" => Some(0xC000_00B7),
    target_arch = "riscv64" => Some(0xC000_00F3),
    _ => None,
};
/// Marks the calls of x86's 32-bit mode, which have other numbers.
const X32: u32 = 0x4000_0000;
const TYPE_BITS: u32 = 0xf;

/// Offsets in `seccomp_data`.
const CALL: u32 = 0;
const CALLER_ARCHITECTURE: u32 = 4;
const fn argument(index: u32) -> u32 {
    16 + 8 * index
}

type Code = Vec<sock_filter>;

pub fn is_available() -> bool {
    // SAFETY: this only asks for the calling thread's mode.
    ARCHITECTURE.is_some() && unsafe { libc::prctl(libc::PR_GET_SECCOMP) } >= 0
}

/// Whether this system lets a keeper answer a command's calls.
pub fn can_ask() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let trial = || {
        rustix::thread::set_no_new_privs(true)?;
        listen(&allow()).map(drop)
    };
    *ANSWER.get_or_init(|| !is_tracing_forbidden() && on_own_thread(trial).is_ok())
}

/// Whether the deputy sees every opening of a file.
pub fn guards_files(plan: &Plan, veil: &Veil) -> bool {
    !veil.is_empty() || plan.wall.is_some()
}

/// Holds the calling thread to the filter. Some calls then wait for the keeper's answer.
pub fn enforce(plan: &Plan, veil: &Veil) -> io::Result<Option<Requests>> {
    let guards_files = guards_files(plan, veil);
    let asking = filter(plan, guards_files, true);
    let is_landlock = plan.route == SandboxRoute::Landlock;
    let installed = match is_landlock && is_tracing_forbidden() {
        true => Err(io::ErrorKind::PermissionDenied.into()),
        false => listen(&asking),
    };
    match installed {
        Ok(requests) => Ok(Some(Requests::new(requests))),
        // A process can have one listener, and a container's runtime may be it already.
        Err(_) if is_landlock && guards_files => Err(io::Error::other(
            "this system does not let troop answer a command's system calls, which it takes to \
             hide .env files and to wall in tenants. Allow user namespaces, or open the files \
             with --allow read:.",
        )),
        Err(_) if is_landlock => install(&filter(plan, false, false), 0).map(|_| None),
        Err(error) => Err(error),
    }
}

/// Then not even a parent may read the arguments of a call.
fn is_tracing_forbidden() -> bool {
    std::fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope[..] >= b"2"[..])
}

fn listen(code: &Code) -> io::Result<OwnedFd> {
    let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // From Linux 5.19 a signal cannot make a call start over once it is being answered.
    let steady = listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let requests = install(code, steady).or_else(|_| install(code, listen))?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(requests as i32) })
}

fn install(code: &Code, flags: libc::c_ulong) -> io::Result<i64> {
    let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
    // SAFETY: `program` describes `code`, which the call only reads.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}

fn filter(plan: &Plan, guards_files: bool, can_ask: bool) -> Code {
    let keeper = rustix::process::getpid().as_raw_nonzero().get();
    let denied = |index, values: &[i32], others: Code| {
        let checks = values.iter().flat_map(|value| on_argument(index, *value, fail(EPERM)));
        checks.chain(others).collect()
    };
    let guards_signals =
        plan.route == SandboxRoute::Landlock && can_ask && landlock::abi() < landlock::SIGNALS_ABI;
    let mut controls = vec![libc::TIOCSTI as i32, libc::TIOCLINUX as i32];
    if plan.route == SandboxRoute::Landlock {
        // `chattr` needs only a file that is open for reading.
        const FS_IOC_FSSETXATTR: i32 = 0x401c_5820;
        controls.extend([libc::FS_IOC_SETFLAGS as i32, FS_IOC_FSSETXATTR]);
    }
    let mut calls = vec![
        on_call(libc::SYS_ioctl, denied(1, &controls, allow())),
        on_call(
            libc::SYS_kill,
            denied(0, &[-1, keeper, -keeper], if guards_signals { ask() } else { allow() }),
        ),
        on_call(libc::SYS_socket, sockets(plan)),
        on_call(libc::SYS_socketpair, connected_only()),
    ];
    if guards_signals {
        calls.push(on_call(libc::SYS_rt_sigqueueinfo, ask()));
        calls.push(on_call(libc::SYS_pidfd_send_signal, fail(ENOSYS)));
    }
    // An io_uring makes socket calls that no filter sees.
    for call in
        [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key]
    {
        calls.push(on_call(call, fail(ENOSYS)));
    }
    if plan.route == SandboxRoute::Namespaces {
        calls.extend([libc::SYS_connect, libc::SYS_listen].map(|call| on_call(call, ask())));
    } else if can_ask {
        calls.push(for_deputy(plan, guards_files));
    } else {
        calls.extend(system_v_calls().map(|call| on_call(call, fail(ENOSYS))));
        calls.extend((!plan.net).then(|| on_call(libc::SYS_connect, fail(ENETUNREACH))));
    }
    if plan.route == SandboxRoute::Landlock {
        // These queues are everybody's, and no rule sees them.
        calls.extend([libc::SYS_mq_open, libc::SYS_mq_unlink].map(|it| on_call(it, fail(ENOSYS))));
    }
    if plan.route == SandboxRoute::Landlock && !plan.net {
        // Landlock's port rules see neither a listener without `bind` nor a send that connects.
        calls.push(on_call(libc::SYS_listen, fail(ENETUNREACH)));
        let fast_open = libc::MSG_FASTOPEN as u32;
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            let refusal = when(argument(flags), fast_open, fast_open, fail(ENETUNREACH));
            calls.push(on_call(call, [refusal, allow()].concat()));
        }
    }
    let native = step(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE.unwrap_or(0));
    let skip_if_native =
        vec![step(BPF_LD | BPF_W | BPF_ABS, CALLER_ARCHITECTURE), sock_filter { jt: 1, ..native }];
    let others = when(CALL, X32, X32, fail(ENOSYS));
    let load_call = vec![step(BPF_LD | BPF_W | BPF_ABS, CALL)];
    [skip_if_native, fail(ENOSYS), others, load_call, calls.concat(), allow()].concat()
}

fn for_deputy(plan: &Plan, guards_files: bool) -> Code {
    let mut asked: Vec<_> = calls::ATTRIBUTES.iter().map(|(call, _)| *call).collect();
    let mut missing = Vec::from(calls::DETOURS);
    // The deputy could not read the calls of a process that this had worked for.
    let stay_readable = on_argument(0, libc::PR_SET_DUMPABLE, fail(0));
    let mut code = on_call(libc::SYS_prctl, [stay_readable, allow()].concat());
    if !plan.net && !plan.ports.is_empty() {
        asked.push(libc::SYS_connect);
    }
    asked.extend(system_v_calls());
    if guards_files {
        asked.extend(calls::NAMES.iter().map(|(call, _)| *call));
        missing.push(libc::SYS_openat2);
    } else {
        asked.extend(calls::FOR_SHARED_MEMORY);
    }
    // With either of these, no file's content comes within reach.
    let harmless = (libc::O_PATH | libc::O_DIRECTORY).cast_unsigned();
    let watched: &[(u32, i32)] = match guards_files {
        true => &[(harmless, 0)],
        // How a terminal or shared memory is opened, and little else.
        false => &[
            (harmless | libc::O_ACCMODE as u32, libc::O_RDWR),
            (!((libc::O_NONBLOCK | libc::O_LARGEFILE) as u32), libc::O_NOFOLLOW | libc::O_CLOEXEC),
        ],
    };
    for (call, flags) in calls::OPENS {
        let body = flags.map(|at| {
            let check = |&(mask, value)| when(argument(at), mask, i32::cast_unsigned(value), ask());
            watched.iter().flat_map(check).chain(allow()).collect()
        });
        code.extend(
            body.or(guards_files.then(ask)).map(|it| on_call(*call, it)).unwrap_or_default(),
        );
    }
    asked.into_iter().for_each(|call| code.extend(on_call(call, ask())));
    missing.into_iter().for_each(|call| code.extend(on_call(call, fail(ENOSYS))));
    code
}

fn system_v_calls() -> impl Iterator<Item = libc::c_long> {
    system_v::KINDS.into_iter().flat_map(|(getter, _, users)| users.iter().copied().chain([getter]))
}

fn sockets(plan: &Plan) -> Code {
    let has_namespaces = plan.route == SandboxRoute::Namespaces;
    let internet = if has_namespaces || plan.net {
        allow()
    } else if !plan.ports.is_empty() && landlock::abi() >= landlock::PORTS_ABI {
        let tcp = [0, libc::IPPROTO_TCP].map(|protocol| on_argument(2, protocol, allow())).concat();
        [when(argument(1), TYPE_BITS, SOCK_STREAM as u32, tcp), fail(ENETUNREACH)].concat()
    } else {
        fail(ENETUNREACH)
    };
    // These two list interfaces and sockets.
    let queries =
        [libc::NETLINK_ROUTE, libc::NETLINK_SOCK_DIAG].map(|it| on_argument(2, it, allow()));
    [
        on_argument(0, AF_UNIX, if has_namespaces { connected_only() } else { fail(EACCES) }),
        on_argument(0, AF_INET, internet.clone()),
        on_argument(0, AF_INET6, internet),
        on_argument(0, AF_NETLINK, queries.concat()),
        fail(libc::EAFNOSUPPORT),
    ]
    .concat()
}

/// A datagram socket can send to any service without calling `connect`.
fn connected_only() -> Code {
    let kind = |kind: i32| when(argument(1), TYPE_BITS, kind as u32, allow());
    [kind(SOCK_STREAM), kind(SOCK_SEQPACKET), fail(EACCES)].concat()
}

/// The call's number is loaded once, since the kernel tries the filter on every number at each install.
fn on_call(call: libc::c_long, body: Code) -> Code {
    let has_verdict = body.last().is_some_and(|it| u32::from(it.code) == BPF_RET | BPF_K);
    debug_assert!(has_verdict, "the next check would see what this one has loaded");
    when(CALL, !0, call as u32, body).split_off(1)
}

fn on_argument(index: u32, value: i32, body: Code) -> Code {
    when(argument(index), !0, value.cast_unsigned(), body)
}

/// Runs `body` if the masked field has this value, and skips it otherwise.
fn when(field: u32, mask: u32, value: u32, body: Code) -> Code {
    let mut code = vec![step(BPF_LD | BPF_W | BPF_ABS, field)];
    code.extend((mask != !0).then(|| step(BPF_ALU | BPF_AND | BPF_K, mask)));
    debug_assert!(body.len() <= u8::MAX.into(), "a jump spans at most 255 steps");
    code.push(sock_filter { jf: body.len() as u8, ..step(BPF_JMP | BPF_JEQ | BPF_K, value) });
    [code, body].concat()
}

fn allow() -> Code {
    finish(libc::SECCOMP_RET_ALLOW)
}

fn ask() -> Code {
    finish(libc::SECCOMP_RET_USER_NOTIF)
}

fn fail(error: i32) -> Code {
    finish(libc::SECCOMP_RET_ERRNO | error.cast_unsigned())
}

fn finish(verdict: u32) -> Code {
    vec![step(BPF_RET | BPF_K, verdict)]
}

fn step(operation: u32, k: u32) -> sock_filter {
    sock_filter { code: operation as u16, jt: 0, jf: 0, k }
}
