//! Calls a library that is known to panic at strange input.
//!
//! A release build does not unwind, which saves a quarter of its size, so a panic there cannot be
//! caught. The process ends only once the panic's hook returns, and for such a call it never does.

use std::cell::Cell;
use std::sync::{Once, mpsc};
use std::{panic, thread};

thread_local! {
    /// Wakes the caller, on a thread that [`contained`] started.
    static GIVE_UP: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

/// `None` if `work` panics. Its thread and its memory are then never freed.
pub fn contained<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    static HOOK: Once = Once::new();

    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let Some(give_up) = GIVE_UP.take() else { return usual(panic) };
            give_up();
            if cfg!(panic = "abort") {
                loop {
                    thread::park();
                }
            }
        }));
    });
    let (give, result) = mpsc::channel();
    let guarded: Box<dyn FnOnce() + Send> = Box::new(move || {
        let failed = give.clone();
        GIVE_UP.set(Some(Box::new(move || drop(failed.send(None)))));
        let _ = give.send(Some(work()));
    });
    thread::Builder::new().spawn(guarded).ok()?;
    result.recv().ok()?
}
