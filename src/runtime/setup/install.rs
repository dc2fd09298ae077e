//! Installing Ollama with what the machine has. No route needs root.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, bail, ensure};

use super::download::Folder;
use super::launch::{UNFINISHED, find, last_words, logged, own_folder};
use super::{Guide, release};
use crate::platform::dirs::{Dirs, write_private};
use crate::platform::{blocking, machine};

const CONDA_CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

enum Route {
    Homebrew(PathBuf),
    Winget(PathBuf),
    Conda { client: PathBuf, package: &'static str },
    Release(&'static str),
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Homebrew(_) => "with Homebrew",
            Self::Winget(_) => "with winget",
            Self::Conda { .. } => "from conda-forge",
            Self::Release(_) => "from its own release",
        })
    }
}

/// Offers each route in turn until one works, and gives the program.
pub async fn install(dirs: &Dirs, guide: &dyn Guide) -> anyhow::Result<PathBuf> {
    guide.tell("Ollama, which runs the models, is not installed.");
    for route in blocking(routes).await {
        if !guide.confirm(&format!("Install Ollama {route}?")).await? {
            continue;
        }
        let installed = follow(&route, dirs, guide).await.and_then(|()| {
            let beside = |brew: &Path| machine::program_in(brew.parent()?, "ollama");
            let brewed = if let Route::Homebrew(brew) = &route { beside(brew) } else { None };
            brewed.or_else(|| find(dirs)).context("it left no `ollama` program to be found")
        });
        match installed {
            Ok(program) => return Ok(program),
            Err(error) => guide.tell(&format!("Installing {route} failed: {error:#}.")),
        }
    }
    bail!(
        "Ollama was not installed. Get it from https://ollama.com/download and run `troop setup` \
         again, or use another server with `troop provider add`"
    )
}

fn routes() -> Vec<Route> {
    let has_cuda = machine::graphics_memory().is_some();
    // The CUDA build is gigabytes larger. A Mac has one build only, under either name.
    let package = if has_cuda || std::env::consts::OS == "macos" {
        "ollama >=0.12.4"
    } else {
        "ollama >=0.12.4 cpu*"
    };
    let conda = CONDA_CLIENTS.into_iter().find_map(machine::find_program);
    let routes = [
        // Homebrew's build would leave an NVIDIA card idle.
        machine::find_program("brew").filter(|_| !has_cuda).map(Route::Homebrew),
        machine::find_program("winget").map(Route::Winget),
        conda.map(|client| Route::Conda { client, package }),
        release::archive_name().map(Route::Release),
    ];
    routes.into_iter().flatten().collect()
}

async fn follow(route: &Route, dirs: &Dirs, guide: &dyn Guide) -> anyhow::Result<()> {
    let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
    let downloads = Folder::claim(dirs, "ollama")?;
    let folder = own_folder(dirs);
    let unfinished = folder.join(UNFINISHED);
    let leftovers = ["conda", "release"].map(|name| folder.join(name));
    write_private(&unfinished, b"")
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    blocking(|| leftovers.into_iter().for_each(|it| drop(fs::remove_dir_all(it)))).await;
    guide.progress()("installing Ollama", 0, 0);
    match route {
        Route::Homebrew(brew) => run(brew, words("install ollama"), dirs).await?,
        Route::Winget(winget) => {
            let line = "install --exact --id Ollama.Ollama --source winget --silent \
                        --accept-package-agreements --accept-source-agreements";
            run(winget, words(line), dirs).await?;
        }
        Route::Conda { client, package } => {
            let mut arguments = words("create --yes --override-channels --channel conda-forge");
            arguments.extend(["--prefix".into(), folder.join("conda").into(), package.into()]);
            run(client, arguments, dirs).await?;
        }
        Route::Release(archive) => release::install(archive, &downloads, dirs, guide).await?,
    }
    downloads.remove().await;
    Ok(fs::remove_file(unfinished)?)
}

pub async fn run(program: &Path, arguments: Vec<OsString>, dirs: &Dirs) -> anyhow::Result<()> {
    let log = own_folder(dirs).join("install.log");
    let mut command = tokio::process::Command::from(logged(program, &log)?);
    let status = command.args(arguments).kill_on_drop(true).status().await;
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(status.success(), last_words(&log));
    Ok(())
}
