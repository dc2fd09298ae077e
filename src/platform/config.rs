//! Reading and changing TOML files that people also edit by hand.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, anyhow};
use serde::de::DeserializeOwned;
use toml_edit::DocumentMut;

use super::dirs::{create_private, read_optional, write_private};

/// A missing file gives the defaults.
pub fn load<T: DeserializeOwned + Default>(file: &Path) -> anyhow::Result<T> {
    read_optional(file)?.map_or_else(|| Ok(T::default()), |text| parse(file, &text))
}

/// The error never quotes the line, which could hold a secret.
pub fn parse<T: DeserializeOwned>(file: &Path, text: &str) -> anyhow::Result<T> {
    toml_edit::de::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        // serde quotes a string that stands where something else should.
        let mut message = error.message().trim_end().replace('\n', "; ");
        if let Some((start, end)) = message.find("string \"").zip(message.rfind('"')) {
            message.replace_range(start..=end, "text");
        }
        anyhow!(
            "{}, line {}: {message}. Correct the file, or move it away to use the defaults",
            file.display(),
            before.matches('\n').count() + 1,
        )
    })
}

/// Changes a file and keeps its comments. `change` sees the file as a `T` too, and no other troop
/// changes it meanwhile. Nothing is written unless the result is a `T` again.
pub fn edit<T: DeserializeOwned>(
    file: &Path,
    change: impl FnOnce(T, &mut DocumentMut) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let cannot_write = || format!("cannot write {}", file.display());
    let _turn = take_turn(file)?;
    let text = read_optional(file)?.unwrap_or_default();
    let current = parse(file, &text)?;
    let mut document: DocumentMut = text.parse()?;
    change(current, &mut document)?;
    let text = document.to_string();
    parse::<T>(file, &text)?;
    write_private(file, text.as_bytes()).with_context(cannot_write)
}

/// While the result exists, no other troop changes a file in this one's folder.
pub fn take_turn(file: &Path) -> anyhow::Result<File> {
    let lock = create_private(file.parent().unwrap_or(file))
        .and_then(|()| File::create(file.with_file_name(".lock")))
        .with_context(|| format!("cannot write {}", file.display()))?;
    lock.lock()?;
    Ok(lock)
}
