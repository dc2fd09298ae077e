//! Reading, changing and finding files.
//!
//! Every path is resolved and judged by the sandbox's policy first (`gate`), and from then on is
//! used only through `platform::fs`, which follows no link. Every change goes through `change`.

mod change;
mod cut;
mod diff;
mod document;
mod edit;
mod excerpt;
mod gate;
mod glob;
mod grep;
mod matching;
mod mentions;
mod patch;
mod pieces;
mod read;
mod recorder;
mod seen;
mod suggest;
mod walk;
mod write;

use std::sync::Arc;

use crate::agent::{AnyTool, Hook};
use crate::platform::sandbox::Sandbox;
pub use diff::file_diff;
pub use mentions::{mentions, without_punctuation};
pub use read::load;
pub use recorder::{Recorder, Version, Writing, Written};
pub use walk::Walk;

/// The largest file that the tools change, since a change holds it in memory.
const MAX_FILE_BYTES: u64 = 32 << 20;
/// Each line costs some memory too, however short it is.
const MAX_FILE_LINES: usize = 4_000_000;
/// The part of a result's budget that is kept for the sentences around its content.
const NOTE_BYTES: usize = 250;

/// What one agent's file tools share.
#[derive(Clone)]
struct Files {
    sandbox: Arc<Sandbox>,
    seen: Arc<seen::Seen>,
}

/// The tools, and the hook that attaches the files which a prompt mentions.
pub fn equip(
    sandbox: &Arc<Sandbox>,
    recorder: Arc<dyn Recorder>,
) -> (Vec<Box<dyn AnyTool>>, Arc<dyn Hook>) {
    let files = Files { sandbox: sandbox.clone(), seen: Arc::default() };
    let tools: Vec<Box<dyn AnyTool>> = vec![
        Box::new(read::Read(files.clone())),
        Box::new(write::Write(files.clone(), recorder.clone())),
        Box::new(edit::Edit(files.clone(), recorder.clone())),
        Box::new(grep::Grep(files.clone())),
        Box::new(glob::Glob(files.clone())),
        Box::new(patch::ApplyPatch(files.clone(), recorder)),
    ];
    (tools, Arc::new(files))
}

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};

    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
