//! What a full-screen program needs from the terminal beyond drawing and keys.

/// Stops the job as Ctrl+Z does in a shell, and returns when it is continued. Where there is no
/// job control it returns at once.
pub fn suspend() {
    #[cfg(unix)]
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
}

/// Returns when the terminal has gone. No signal says so if the session's leader ignores it.
pub async fn closed() {
    #[cfg(unix)]
    {
        use tokio::io::{Interest, unix::AsyncFd};
        // SAFETY: this process never closes or replaces its standard input.
        let input =
            unsafe { AsyncFd::register_with_interest(std::io::stdin(), Interest::READABLE) };
        while let Ok(input) = &input
            && let Ok(mut readiness) = input.readable().await
        {
            if readiness.ready().is_read_closed() {
                return;
            }
            readiness.clear_ready();
        }
    }
    std::future::pending().await
}
