//! Turns HTML and PDF into text, in a process of its own.
//!
//! A strange document can make a parser overflow its stack, fill the memory or run for hours. A
//! process can be limited and ended, which a thread cannot.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::Url;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{html, pdf};
use crate::platform::machine::find_program;
use crate::platform::{contained, early, limits};
use crate::protocol::text::one_line;

const MAX_MEMORY_BYTES: u64 = 2 << 30;
const MAX_TEXT_BYTES: usize = 32 << 20;

/// Whether this program answers to the flags of [`Format`].
static CAN_CONVERT: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum Format {
    Html,
    Pdf,
}

impl Format {
    fn flag(self) -> &'static str {
        match self {
            Self::Html => "--troop-convert-html",
            Self::Pdf => "--troop-convert-pdf",
        }
    }
}

/// HTML is given as UTF-8.
pub async fn convert(
    format: Format,
    url: &Url,
    input: &[u8],
    limit: Duration,
) -> anyhow::Result<String> {
    let own = CAN_CONVERT.load(Relaxed).then(early::own_program).flatten();
    let program = own
        .or_else(|| find_program("troop"))
        .context("HTML and PDF need the troop program. The user can put it on the PATH")?;
    let late = || anyhow!("it could not be turned into text in {limit:?}. Try another source");
    let work = in_process(program, format, url, input, limit);
    tokio::time::timeout(limit, work).await.map_err(|_| late())?
}

async fn in_process(
    program: PathBuf,
    format: Format,
    url: &Url,
    input: &[u8],
    limit: Duration,
) -> anyhow::Result<String> {
    let mut command = Command::new(&program);
    command.args([format.flag(), url.as_str()]);
    command.arg((limit.as_secs() + 1).to_string()).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
    if let Some(mut stdin) = child.stdin.take() {
        // It reads all of this before it writes, and its status tells of any failure.
        let _ = stdin.write_all(input).await;
    }
    let output = child.wait_with_output().await?;
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout)?),
        Some(1) => bail!(one_line(&String::from_utf8_lossy(&output.stderr), 300)),
        _ => bail!("it is damaged, or too complex to turn into text. Try another source"),
    }
}

/// Runs this process as the other end, if it was started as that.
pub fn run_as_converter() -> Option<ExitCode> {
    CAN_CONVERT.store(true, Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    let mut next = || arguments.next()?.into_string().ok();
    let flag = next()?;
    let format = [Format::Html, Format::Pdf].into_iter().find(|it| it.flag() == flag)?;
    Some(serve(format, next()?.parse().ok()?, next()?.parse().ok()?).unwrap_or(ExitCode::FAILURE))
}

early::before_main!(run_as_converter);

/// From stdin to stdout. `seconds` ends it even if its parent is gone.
fn serve(format: Format, url: Url, seconds: u64) -> io::Result<ExitCode> {
    limits::restrict_self(MAX_MEMORY_BYTES, seconds);
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    match to_text(format, url, input) {
        Ok(text) => {
            let mut out = io::stdout();
            out.write_all(text.as_bytes()).and_then(|()| out.flush()).map(|()| ExitCode::SUCCESS)
        }
        Err(error) => write!(io::stderr(), "{error:#}").map(|()| ExitCode::FAILURE),
    }
}

fn to_text(format: Format, url: Url, input: Vec<u8>) -> anyhow::Result<String> {
    let text = contained(move || match format {
        Format::Html => html::to_markdown(&String::from_utf8_lossy(&input), &url),
        Format::Pdf => pdf::to_text(&input),
    });
    let text = text.context("it is damaged. Try another source")??;
    anyhow::ensure!(text.len() <= MAX_TEXT_BYTES, "its text is over {} MiB", MAX_TEXT_BYTES >> 20);
    Ok(text)
}
