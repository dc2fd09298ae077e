//! Every shelf in order of precedence, and what is on them now.
//!
//! Each look goes to the disk, so nothing needs a restart. A file is parsed again only when its
//! size or modification time has changed.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use super::built_in;
use super::shelf::{Broken, Form, Origin, Reach, Shelf};
use super::skill::Skill;
use crate::platform::dirs::Dirs;
use crate::platform::sandbox::Sandbox;
use crate::platform::{fs, lock};

/// Below the workspace and below the home folder.
const USUAL_FOLDERS: [(&str, Form); 4] = [
    (".troop/skills", Form::Skill),
    (".agents/skills", Form::Skill),
    (".claude/skills", Form::Skill),
    (".claude/commands", Form::Command),
];

type Stamp = (u64, Option<SystemTime>);
/// By the shelf, the file and what its place calls it.
type Parsed = HashMap<(usize, PathBuf, String), (Stamp, Arc<Skill>)>;

pub struct Library {
    pub(super) sandbox: Arc<Sandbox>,
    /// Where `troop skill add` puts skills.
    pub(super) user_folder: PathBuf,
    /// Where the agent writes its own.
    pub(super) agent_folder: PathBuf,
    home: Option<PathBuf>,
    /// The names of the MCP servers.
    servers: Vec<String>,
    shelves: OnceLock<Vec<Arc<Shelf>>>,
    parsed: Mutex<Parsed>,
}

#[derive(Default)]
pub struct Catalog {
    skills: BTreeMap<String, Arc<Skill>>,
    pub broken: Vec<Broken>,
}

impl Library {
    /// Touches no file.
    pub fn new(
        agent_dir: PathBuf,
        sandbox: &Arc<Sandbox>,
        dirs: &Dirs,
        servers: Vec<String>,
    ) -> Self {
        Self {
            sandbox: sandbox.clone(),
            user_folder: dirs.config.join("skills"),
            agent_folder: agent_dir.join("skills"),
            home: dirs.home.clone(),
            servers,
            shelves: OnceLock::new(),
            parsed: Mutex::default(),
        }
    }

    /// Whether there are only the built-in skills, so that [`Self::catalog`] has nothing to wait for.
    pub(super) fn is_bare(&self) -> bool {
        !self.shelves().iter().any(|shelf| shelf.folder.is_dir())
    }

    pub fn catalog(&self) -> Catalog {
        let mut parsed = lock(&self.parsed);
        let mut earlier = std::mem::take(&mut *parsed);
        let mut catalog = Catalog::default();
        for (at, shelf) in self.shelves().iter().enumerate().filter(|(_, it)| it.folder.is_dir()) {
            for found in shelf.search() {
                let read = found.and_then(|found| {
                    let key = (at, found.file.clone(), found.title.clone());
                    let stamp = (found.facts.len(), found.facts.modified().ok());
                    let skill = match earlier.remove(&key) {
                        Some((known, skill)) if known == stamp => skill,
                        _ => Skill::read(&found, shelf)
                            .map_err(|error| Broken::new(&found.file, &error))?
                            .into(),
                    };
                    parsed.insert(key, (stamp, skill.clone()));
                    Ok(skill)
                });
                match read {
                    Ok(skill) => catalog.offer(skill),
                    Err(broken) if !catalog.broken.ends_with(std::slice::from_ref(&broken)) => {
                        catalog.broken.push(broken);
                    }
                    Err(_) => {}
                }
            }
        }
        self.with_built_ins(catalog)
    }

    pub(super) fn has_server(&self, name: &str) -> bool {
        self.servers.iter().any(|server| server.eq_ignore_ascii_case(name))
    }

    pub(super) fn with_built_ins(&self, mut catalog: Catalog) -> Catalog {
        built_in::skills(|name| self.has_server(name)).for_each(|it| catalog.offer(it.into()));
        catalog
    }

    fn shelves(&self) -> &[Arc<Shelf>] {
        self.shelves.get_or_init(|| {
            let shelf = |folder, form, origin, reach| {
                Arc::new(Shelf { folder, form, origin, reach, sandbox: self.sandbox.clone() })
            };
            let own = |folder: &PathBuf, origin| {
                let real = fs::resolve(folder).unwrap_or_else(|_| folder.clone());
                shelf(real, Form::Skill, origin, Reach::Own)
            };
            let workspace = self.sandbox.workspace();
            let repository = workspace.ancestors().find(|folder| folder.join(".git").exists());
            let root = repository.unwrap_or(workspace);
            let mut bases = vec![workspace, root];
            bases.dedup();
            bases.retain(|base| Some(*base) != self.home.as_deref());

            let mut shelves = Vec::new();
            for base in bases {
                shelves.extend(USUAL_FOLDERS.map(|(folder, form)| {
                    shelf(base.join(folder), form, Origin::Workspace, Reach::Within(root.into()))
                }));
            }
            shelves.push(own(&self.user_folder, Origin::User));
            if let Some(home) = &self.home {
                shelves.extend(USUAL_FOLDERS.map(|(folder, form)| {
                    shelf(home.join(folder), form, Origin::User, Reach::Readable)
                }));
            }
            // Last, so that the model can never replace what a person installed.
            shelves.push(own(&self.agent_folder, Origin::Agent));
            shelves
        })
    }
}

impl Catalog {
    /// The first skill of a name wins.
    fn offer(&mut self, skill: Arc<Skill>) {
        self.skills.entry(skill.name.clone()).or_insert(skill);
    }

    /// Sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills.values()
    }

    /// The skill of that name, or else the only one that has it as an alias.
    pub fn find(&self, name: &str) -> Option<&Arc<Skill>> {
        let name = super::document::name_from(name).ok()?;
        self.skills.get(&name).or_else(|| {
            let mut others = self.iter().filter(|skill| skill.alias().as_ref() == Some(&name));
            others.next().filter(|_| others.next().is_none())
        })
    }
}
