//! Installing Ollama's own release into troop's data folder, checked against its published sums.

use std::fs::File;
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
    let place = own_folder(dirs).join("release");
    let failed = format!("cannot unpack {name} into {}", place.display());
    create_private(&place)?;
    if name.ends_with(".tar.zst") {
        return blocking(move || unpack_zstd(&archive, &place)).await.context(failed);
    }
    // The systems that get the other archives come with a tar that reads them.
    let tar = machine::find_program("tar").context("there is no `tar` to unpack it with")?;
    let arguments = vec!["-xf".into(), archive.into(), "-C".into(), place.into()];
    install::run(&tar, arguments, dirs).await.context(failed)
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
