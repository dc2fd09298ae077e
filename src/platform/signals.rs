//! Requests from the system to stop.

use std::io;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopSignal {
    Interrupt,
    Terminate,
    Hangup,
}

/// While this exists, the signals above no longer end the process by themselves.
pub struct StopSignals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 3],
    #[cfg(windows)]
    streams: (
        tokio::signal::windows::CtrlC,
        tokio::signal::windows::CtrlBreak,
        tokio::signal::windows::CtrlClose,
    ),
}

impl StopSignals {
    #[cfg(unix)]
    pub fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind as Kind, signal};
        let streams =
            [signal(Kind::interrupt())?, signal(Kind::terminate())?, signal(Kind::hangup())?];
        Ok(Self { streams })
    }

    #[cfg(windows)]
    pub fn listen() -> io::Result<Self> {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
        Ok(Self { streams: (ctrl_c()?, ctrl_break()?, ctrl_close()?) })
    }

    pub async fn next(&mut self) -> StopSignal {
        #[cfg(unix)]
        let [interrupt, terminate, hangup] = &mut self.streams;
        #[cfg(windows)]
        let (interrupt, terminate, hangup) = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => StopSignal::Interrupt,
            _ = terminate.recv() => StopSignal::Terminate,
            _ = hangup.recv() => StopSignal::Hangup,
        }
    }
}
