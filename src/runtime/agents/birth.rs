//! What an avatar is started from.
//!
//! This holds its rights, so it lives in troop's data folder, and not in the network, where other
//! runtimes write.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::worktree::Worktree;
use crate::platform::dirs::{read_optional, workspace_key, write_private};
use crate::runtime::{Options, Settings};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Birth {
    pub version: u32,
    pub name: String,
    pub parent: String,
    pub mission: String,
    /// 1 for an avatar of the lead.
    pub depth: u32,
    pub session: String,
    pub worktree: Option<Worktree>,
    /// Their workspace is the lead's, also if there is a worktree.
    pub options: Options,
}

impl Birth {
    pub fn save(&self, settings: &Settings) -> anyhow::Result<()> {
        let file = file(settings, &self.name)?;
        write_private(&file, &serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write {}", file.display()))
    }

    pub fn load(settings: &Settings, name: &str) -> anyhow::Result<Self> {
        let file = file(settings, name)?;
        let text = read_optional(&file)?.with_context(|| {
            format!("{name} is not one of troop's avatars. `troop agent list` shows the agents")
        })?;
        let birth: Self = serde_json::from_str(&text)
            .with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(birth.version <= VERSION, "{name} was spawned by a newer troop. Upgrade troop");
        Ok(birth)
    }

    pub fn erase(&self, settings: &Settings) -> anyhow::Result<()> {
        Ok(fs::remove_file(file(settings, &self.name)?)?)
    }

    pub fn count(settings: &Settings) -> usize {
        let files = fs::read_dir(folder(settings)).into_iter().flatten().flatten();
        files.filter(|file| file.path().extension().is_some_and(|it| it == "json")).count()
    }
}

pub fn folder(settings: &Settings) -> PathBuf {
    settings.dirs.data.join("avatars").join(workspace_key(settings.network().root()))
}

fn file(settings: &Settings, name: &str) -> anyhow::Result<PathBuf> {
    settings.network().dir(name)?;
    Ok(folder(settings).join(format!("{name}.json")))
}

impl Settings {
    /// The settings that an avatar of this network runs with.
    pub(crate) fn of_avatar(&self, name: &str) -> anyhow::Result<Self> {
        let birth = Birth::load(self, name)?;
        let options = Options { home: self.options.home.clone(), ..birth.options.clone() };
        let mut settings = Self::load(options)?;
        if let Some(worktree) = &birth.worktree {
            settings.workspace = dunce::canonicalize(worktree.workspace()).with_context(|| {
                format!("the worktree of {name} is gone. Destroy {name}, and spawn it again")
            })?;
        }
        settings.birth = Some(Arc::new(birth));
        Ok(settings)
    }
}
