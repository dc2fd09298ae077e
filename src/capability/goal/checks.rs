//! One run of a goal's checks, in the sandbox.

use std::time::{Duration, Instant};

use super::output;
use crate::agent::{ToolContext, ToolError};
use crate::capability::shell::{Checked, Shell};
use crate::platform::blocking;
use crate::protocol::text::printable;
use crate::protocol::{CheckRun, TestCount};

const FAILURE_BYTES: usize = 4_000;
const SUCCESS_BYTES: usize = 400;

/// Runs the commands up to the first that fails, each for `limit` at most.
pub async fn run(
    shell: &Shell,
    commands: &[String],
    limit: Duration,
    cx: &ToolContext,
) -> Result<CheckRun, ToolError> {
    let (mut run, started) = (CheckRun::default(), Instant::now());
    for command in commands {
        cx.progress(format!("$ {}\n", printable(command)));
        let Checked { passed, output } = shell.check(command, limit, cx).await?;
        let bytes = if passed { SUCCESS_BYTES } else { FAILURE_BYTES };
        let read = move || {
            (output::tests(&output), output::errors(&output), output::excerpt(&output, bytes))
        };
        let (tests, errors, excerpt) = blocking(read).await;
        run.tests = run.tests.into_iter().chain(tests).reduce(TestCount::plus);
        run.output = excerpt;
        if !passed {
            (run.failed, run.errors) = (Some(command.clone()), errors);
            break;
        }
        run.passed += 1;
    }
    Ok(CheckRun { elapsed_ms: started.elapsed().as_millis() as u64, ..run })
}
