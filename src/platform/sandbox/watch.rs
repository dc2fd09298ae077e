//! What the sandbox knows about the workspace from one command to the next.
//!
//! A change made while no command ran is the user's and is kept. One made while any ran may be the
//! command's and is put back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use super::Access;
use super::caches::Caches;
use super::env_files::{self, EnvFiles};
use super::git::{self, Repositories};
use super::plan::{self, Blank, Order, Plan};
use super::policy::{Policy, is_below, is_env_file, real};
use super::restore::{self, Content};
use super::sentry::{Post, Ward};
use super::survey::{GENERATED_SIGNS, Survey};
use crate::protocol::{Grant, SandboxMode, SandboxRoute};

pub struct Watch {
    policy: Arc<Policy>,
    route: SandboxRoute,
    survey: Survey,
    origin_survey: Survey,
    pub env_files: EnvFiles,
    caches: Option<Caches>,
    /// Found once, before any command could have forged it.
    outer_git_folder: Option<Option<PathBuf>>,
    /// Git folders that commands made. They stay free to change, as long as they name no program.
    made: BTreeSet<PathBuf>,
    exposure: Option<Exposure>,
    notes: Vec<String>,
    wards: Vec<Weak<Ward>>,
    /// How often one has been kept from a new secret, which changes the setup that it came from.
    additions: u64,
    /// Has one holder more than there are commands in the foreground.
    foreground: Weak<()>,
}

/// A stretch of time in which commands run.
#[derive(Default)]
struct Exposure {
    writable: Vec<PathBuf>,
    /// The user's git folders.
    known: BTreeSet<PathBuf>,
    /// Protected paths that the kernel cannot protect, as they were.
    baseline: BTreeMap<PathBuf, Content>,
    blanks: Vec<Blank>,
}

impl Watch {
    pub fn new(policy: Arc<Policy>, foreground: Weak<()>) -> Self {
        Self {
            policy,
            route: SandboxRoute::Unenforced,
            survey: Survey::default(),
            origin_survey: Survey::default(),
            env_files: EnvFiles::default(),
            caches: None,
            outer_git_folder: None,
            made: BTreeSet::new(),
            exposure: None,
            notes: Vec::new(),
            wards: Vec::new(),
            additions: 0,
            foreground,
        }
    }

    /// That of the latest command.
    pub fn route(&self) -> SandboxRoute {
        self.route
    }

    /// Whether a command has run since the last check, or still runs.
    pub fn is_exposed(&self) -> bool {
        self.exposure.is_some()
    }

    pub fn has_processes(&self) -> bool {
        self.wards.iter().any(|ward| ward.strong_count() > 0)
    }

    pub fn rest(&mut self) {
        self.survey.rest();
        self.origin_survey.rest();
    }

    /// Gives the command's plan, and its ward, to hold for as long as it runs.
    pub fn before_command(&mut self, order: &Order) -> io::Result<(Plan, Arc<Ward>)> {
        self.notes = self.after_command();
        let plan = self.plan(order)?;
        let ward = Arc::new(Ward::new(&plan, &order.grants));
        self.wards.retain(|ward| ward.strong_count() > 0);
        self.wards.push(Arc::downgrade(&ward));
        Ok((plan, ward))
    }

    /// Brings the running commands up to date. `None` if none needs that.
    pub fn guard_wards(&mut self) -> Option<Post> {
        let (policy, has_only_jobs) = (&*self.policy.clone(), self.foreground.strong_count() == 1);
        let mut wards: Vec<_> = self.wards.iter().filter_map(Weak::upgrade).collect();
        wards.retain(|ward| ward.line.get().is_some());
        // The other routes go by names, so they need to hear only of new ones.
        wards.retain(|ward| ward.route == SandboxRoute::Namespaces || has_only_jobs);
        if wards.is_empty() {
            return None;
        }
        let hidden = policy.places().hidden.iter().map(|(path, _)| path);
        let mut paths: Vec<_> = hidden.clone().cloned().collect();
        wards.iter().for_each(|ward| paths.append(&mut ward.paths()));
        // The watches come first, so that no change falls between them and the look.
        let alarm = self.survey.stay_alert(policy, &paths);
        if let Some(origin) = policy.origin() {
            let _ = self.origin_survey.refresh(policy, origin);
        }
        let repositories = self.repositories(&[]);
        // In the middle of a checkout, a committed file looks like an edited one.
        let waits_for_git = repositories.trees.iter().any(|(_, folder)| git::is_at_work(folder));
        let finds = [&self.survey.finds, &self.origin_survey.finds];
        for ward in wards {
            let mut plan = Plan::closed(ward.route, &policy.workspace);
            if has_only_jobs {
                for file in finds.iter().flat_map(|it| &it.env_files).filter(|_| !waits_for_git) {
                    let is_open = env_files::is_granted(&ward.grants, file);
                    self.env_files.conceal(file, is_open, &repositories, &mut plan);
                }
                plan.hidden.extend(hidden.clone().filter(|path| path.exists()).cloned());
            }
            let (new, is_guarded) = (ward.learn(&plan), ward.renew());
            self.additions += u64::from(new.is_some());
            if let Some((new, line)) = new.zip(ward.line.get()).filter(|_| !is_guarded) {
                line.end();
                let name = new.strip_prefix(&policy.workspace).unwrap_or(&new).display();
                self.notes.push(format!(
                    "The sandbox ended a job that could have read the new {name}. Start it again."
                ));
            }
        }
        let is_whole = self.survey.is_all_watched() && policy.origin().is_none() && !waits_for_git;
        let names = paths.iter().filter_map(|path| path.file_name().map(Into::into)).collect();
        Some(Post { alarm, is_whole, names: Arc::new(names) })
    }

    /// Whether a folder, a `.env` file or one of these has changed since this was last asked.
    pub fn has_news(&mut self, names: &BTreeSet<OsString>) -> bool {
        self.survey.has_news(&|name| is_env_file(name) || names.contains(name))
    }

    fn plan(&mut self, order: &Order) -> io::Result<Plan> {
        let policy = &*self.policy.clone();
        self.route = order.route;
        let mut plan = Plan::new(policy, order);
        if order.mode == SandboxMode::Off {
            self.exposure = None;
            return Ok(plan);
        }
        let mut searched = self.survey.refresh(policy, &policy.workspace);
        if let Some(origin) = policy.origin() {
            searched = searched.and(self.origin_survey.refresh(policy, origin));
        }
        // Where nothing is enforced, the finds only serve to mask secrets.
        if order.route != SandboxRoute::Unenforced {
            searched?;
        }
        let mut exposure = self.exposure.take().unwrap_or_default();
        if order.mode == SandboxMode::Workspace {
            self.open(order, &mut plan, &mut exposure);
        }
        let mut repositories = self.repositories(&plan.writable);
        let mut only_readable = Vec::new();
        for file in self.survey.finds.env_files.iter().chain(&self.origin_survey.finds.env_files) {
            let is_open = env_files::is_granted(&order.grants, file);
            if is_open && !order.grants.contains(&Grant::Write(file.to_path_buf())) {
                only_readable.push(file.to_path_buf());
            }
            self.env_files.conceal(file, is_open, &repositories, &mut plan);
        }
        if order.route == SandboxRoute::Unenforced {
            return Ok(plan);
        }

        // Hooks in such a repository can only be the user's by now, which makes it the user's.
        self.made.retain(|folder| folder.exists() && restore::hazards(policy, folder).is_empty());
        repositories.folders.retain(|folder| !self.made.contains(folder));
        repositories.trees.retain(|(_, folder)| !self.made.contains(folder));
        match repositories.protected(policy) {
            Ok(paths) => self.protect(paths, &order.grants, &mut plan, &mut exposure),
            Err(reason) => {
                self.exposure = Some(exposure);
                return Err(io::Error::other(reason));
            }
        }
        plan.protected.extend(only_readable.into_iter().filter(|it| is_below(it, &plan.writable)));
        exposure.known.extend(repositories.folders);
        exposure.writable.extend_from_slice(&plan.writable);
        exposure.writable.sort();
        exposure.writable.dedup();
        self.exposure = Some(exposure);

        plan.allow_writes(policy.places().temp.clone());
        plan.set("TMPDIR", &policy.places().temp);
        if plan.wall.is_some() {
            plan.set("HOME", &policy.workspace);
        }
        let caches = self.caches.take().map_or_else(|| Caches::prepare(policy, order.route), Ok)?;
        self.caches.insert(caches).provide(order, &mut plan);
        plan.share_temp(policy, &order.script);
        plan.settle();
        plan.identities.push(self.additions);
        Ok(plan)
    }

    /// Adds what the command may write.
    fn open(&mut self, order: &Order, plan: &mut Plan, exposure: &mut Exposure) {
        let policy = &*self.policy;
        let outer = self.outer_git_folder.get_or_insert_with(|| plan::outer_git_folder(policy));
        outer.iter().for_each(|folder| plan.allow_writes(folder.clone()));
        let usual = policy.places().writable.iter().cloned();
        let granted = order.grants.iter().filter_map(|grant| match grant {
            // A link that has taken the place of a granted path does not get the grant.
            Grant::Write(path) if real(path) == *path => Some(path.clone()),
            _ => None,
        });
        for path in usual.chain(granted) {
            if is_below(&path, &plan.writable) || policy.is_off_limits(&path) {
                continue;
            }
            if !path.exists() && order.route != SandboxRoute::Unenforced {
                exposure.blanks.extend(Blank::create(&path, &order.script));
            }
            plan.allow_writes(path);
        }
    }

    /// Adds what it may not write or read, and notes the state of what the kernel cannot hold.
    fn protect(
        &self,
        mut paths: Vec<PathBuf>,
        grants: &[Grant],
        plan: &mut Plan,
        exposure: &mut Exposure,
    ) {
        let policy = &*self.policy;
        let places = policy.places();
        paths.extend([policy.workspace.join(".troop"), policy.dirs.config.clone()]);
        // One of these would take the folders below it out of the next search.
        let closed =
            self.survey.finds.env_files.iter().filter(|it| !env_files::is_granted(grants, it));
        let above = closed.flat_map(|file| file.ancestors().skip(2));
        let above = above.filter(|it| it.parent().is_some_and(|it| policy.is_in_project(it)));
        for folder in BTreeSet::from_iter(above) {
            paths.extend(GENERATED_SIGNS.map(|name| folder.join(name)));
        }
        paths.retain(|path| is_below(path, &plan.writable));
        for path in &paths {
            let is_held =
                plan.route != SandboxRoute::Landlock && path.exists() && !path.is_symlink();
            if !is_held && !exposure.baseline.contains_key(path) {
                exposure.baseline.extend(Content::of(path).map(|content| (path.clone(), content)));
            }
        }
        paths.extend(places.own.iter().filter(|path| is_below(path, &plan.writable)).cloned());
        let networks = self.survey.finds.networks.iter();
        let is_within =
            |it: &&PathBuf| is_below(it, &plan.writable) && !policy.workspace.starts_with(it);
        plan.sealed =
            BTreeSet::from_iter(networks.filter(is_within)).into_iter().cloned().collect();
        paths.extend_from_slice(&plan.sealed);
        plan.protected = paths;
        plan.hidden.extend(places.hidden.iter().map(|(path, _)| path.clone()));
        for survey in [&self.survey, &self.origin_survey] {
            plan.hidden.extend_from_slice(&survey.finds.unlisted);
        }
    }

    fn repositories(&self, writable: &[PathBuf]) -> Repositories {
        let mut repositories = Repositories::around(&self.policy, &self.policy.workspace);
        writable.iter().for_each(|folder| repositories.add_tree(folder));
        self.survey.add_repositories(&mut repositories);
        repositories
    }

    pub fn after_command(&mut self) -> Vec<String> {
        let mut notes = std::mem::take(&mut self.notes);
        let Some(exposure) = self.exposure.take() else { return notes };
        // Looked at first, so that nothing can act between the check below and its own end.
        let goes_on = self.has_processes();
        let policy = &*self.policy.clone();

        let mut changed = Vec::new();
        exposure.baseline.iter().for_each(|(path, was)| was.differences(path, &mut changed));
        notes.extend(changed.iter().filter_map(|(path, was)| restore::put_back(policy, path, was)));

        if let Err(error) = self.survey.refresh(policy, &policy.workspace) {
            notes.push(format!("No more commands can run: {error}."));
        }
        for folder in self.repositories(&exposure.writable).folders {
            let could_be_made =
                is_below(&folder, &exposure.writable) || folder.starts_with(&policy.places().temp);
            // A `.git` file can name any folder, and a key store has a `config` too.
            let is_hidden = policy.read_access(&folder) != Access::Allowed;
            if could_be_made && !is_hidden && !exposure.known.contains(&folder) {
                for (path, plain) in restore::hazards(policy, &folder) {
                    notes.extend(restore::put_back(policy, &path, &plain));
                }
                self.made.insert(folder);
            }
        }
        self.exposure = goes_on.then_some(exposure);
        notes
    }
}
