//! The machine: folders, settings, storage, processes and the sandbox.
//!
//! All code that depends on the operating system lives here.

pub mod accounts;
pub mod config;
mod contain;
pub mod dirs;
pub mod early;
pub mod floor;
pub mod fs;
pub mod limits;
pub mod machine;
pub mod process;
pub mod sandbox;
pub mod secrets;
pub mod service;
pub mod signals;
pub mod socket;
pub mod store;
pub mod terminal;
pub mod watch;

use std::any::Any;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use contain::contained;

/// Locks a mutex whose data stays valid even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs work that waits on the disk or the CPU away from the thread that serves the user.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match on_pool(Box::new(|| Box::new(work()))).await.and_then(|value| value.downcast().ok()) {
        Some(value) => *value,
        // The runtime is shutting down and is about to drop this task.
        None => std::future::pending().await,
    }
}

type Anything = Box<dyn Any + Send>;

/// Not generic, as each type of task adds 5 KiB of tokio to the binary.
async fn on_pool(work: Box<dyn FnOnce() -> Anything + Send>) -> Option<Anything> {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        ended => ended.ok(),
    }
}

/// `count` random lower-case letters and digits, for names that must not collide.
pub fn random_id(count: usize) -> String {
    use std::hash::{BuildHasher, RandomState};

    let random = RandomState::new();
    (0..count).map(|at| id_char(random.hash_one(at))).collect()
}

fn id_char(number: u64) -> char {
    char::from(b"0123456789abcdefghjkmnpqrstvwxyz"[(number % 32) as usize])
}

/// Returns freed memory to the system. glibc by itself keeps what lies between blocks in use.
pub fn give_back_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only free blocks, under the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
