//! The test kit: a throwaway home and workspace, a scripted model server, and a pty driver.

pub mod chat;
pub mod images;
pub mod live;
pub mod model;
pub mod openclaw;
pub mod postal;
pub mod pty;
pub mod rig;
pub mod served;
pub mod server;

use std::time::{Duration, Instant};

pub use live::Live;
pub use model::{Model, Say};
pub use rig::{Rig, Run};
pub use server::{Request, Response, Server};

/// Only a hang reaches this; no test depends on how fast anything is.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}
