//! Lets a program that embeds troop be started again as one of troop's helpers.
//!
//! Such a program has its own `main`, so a helper's flag is answered before that starts. Only
//! glibc makes the arguments known so early.

use std::path::PathBuf;

/// Calls a `fn() -> Option<ExitCode>` before `main` where that can be done, and ends the process
/// if it gives a status.
macro_rules! before_main {
    ($answer:path) => {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[used]
        #[unsafe(link_section = ".init_array")]
        static BEFORE_MAIN: extern "C" fn() = {
            extern "C" fn start() {
                $crate::platform::early::call($answer);
            }
            start
        };
    };
}
pub(crate) use before_main;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn call(answer: fn() -> Option<std::process::ExitCode>) {
    // SAFETY: `dladdr` only fills in the structure, for which zeroes are valid.
    let file_of = |address| unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut found);
        found.dli_fbase
    };
    // SAFETY: this reads a number that the kernel passed at start.
    let program = unsafe { libc::getauxval(libc::AT_PHDR) };
    // In a shared library, starting the program again might not load this code.
    let is_in_program = file_of(program as _) == file_of(answer as _);
    if is_in_program && let Some(status) = answer() {
        std::process::exit((status != std::process::ExitCode::SUCCESS).into());
    }
}

/// The program that runs now. On Linux this still works after an upgrade has replaced its file.
pub fn own_program() -> Option<PathBuf> {
    let link = cfg!(target_os = "linux").then(|| PathBuf::from("/proc/self/exe"));
    link.into_iter().chain(std::env::current_exe()).find(|it| it.exists())
}
