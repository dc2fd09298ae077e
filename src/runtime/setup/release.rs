//! Installing Ollama's own release into troop's data folder, checked against its published sums.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use anyhow::Context;

use super::download::{Checksum, Folder, Source};
use super::launch::own_folder;
use super::{Guide, install};
use crate::platform::dirs::{Dirs, create_private};
use crate::platform::{blocking, machine};

const LATEST: &str = "https://github.com/ollama/ollama/releases/latest/download";

pub fn archive_name() -> Option<&'static str> {
    Some(match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => "ollama-linux-amd64.tar.zst",
        ("linux", "aarch64") => "ollama-linux-arm64.tar.zst",
        ("macos", _) => "ollama-darwin.tgz",
        ("windows", "x86_64") => "ollama-windows-amd64.zip",
        ("windows", "aarch64") => "ollama-windows-arm64.zip",
        _ => return None,
    })
}

pub async fn install(
    name: &str,
    downloads: &Folder,
    dirs: &Dirs,
    guide: &dyn Guide,
) -> anyhow::Result<()> {
    let source = Source::new("TROOP_OLLAMA_RELEASE", LATEST, None)?;
    let sums = source.get(source.url(["sha256sum.txt"])).await?.text().await?;
    let checksum = sum_of(name, &sums).with_context(|| format!("the release has no {name}"))?;
    let progress = guide.progress();
    let (archive, _) =
        source.download(source.url([name]), None, &checksum, downloads, &progress).await?;

    progress("unpacking Ollama", 0, 0);
    // Under another name until it is whole, so that half an Ollama is never found and started.
    let [draft, place] = ["unpacking", "release"].map(|name| own_folder(dirs).join(name));
    let _ = fs::remove_dir_all(&draft);
    create_private(&draft)?;
    let unpacked = if name.ends_with(".tar.zst") {
        let draft = draft.clone();
        blocking(move || unpack_zstd(&archive, &draft)).await
    } else {
        // The systems that get these archives come with a tar that reads them.
        let tar = machine::find_program("tar").context("there is no `tar` to unpack it with")?;
        let arguments = vec!["-xf".into(), archive.into(), "-C".into(), draft.clone().into()];
        install::run(&tar, arguments, dirs).await
    };
    let _ = fs::remove_dir_all(if unpacked.is_ok() { &place } else { &draft });
    unpacked.with_context(|| format!("cannot unpack {name} into {}", draft.display()))?;
    Ok(fs::rename(draft, place)?)
}

fn sum_of(name: &str, sums: &str) -> Option<Checksum> {
    sums.lines().find_map(|line| {
        let (hex, file) = line.split_once(' ')?;
        Checksum::sha256(hex).filter(|_| file.trim().trim_start_matches(['*', '.', '/']) == name)
    })
}

fn unpack_zstd(archive: &Path, into: &Path) -> anyhow::Result<()> {
    let stream = ruzstd::decoding::StreamingDecoder::new(BufReader::new(File::open(archive)?))?;
    Ok(tar::Archive::new(stream).unpack(into)?)
}
