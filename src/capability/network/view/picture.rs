//! What the view knows, and the work on disk that keeps it true.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use crate::agent::Emitter;
use crate::capability::network::mail::{
    Changes, Draft, Folder, Index, MailConfig, Mailbox, Query, Survey, complaint, sort_oldest_first,
};
use crate::capability::network::{HUMAN, Network};
use crate::platform::watch::Watch;
use crate::protocol::{
    AgentInfo, AgentState, EventKind, Level, MailCommand, MailEvent, NetworkEvent, Runtime,
};

/// How often to look at what no file event reports.
const POLL: Duration = Duration::from_secs(2);
/// How many letters show first, on a network with many times more.
const FIRST_LETTERS: usize = 250;

pub enum Job {
    Open,
    Changed(Vec<PathBuf>),
    Alarm,
    Resend,
    Command(MailCommand),
}

pub struct Picture {
    network: Network,
    emitter: Emitter,
    max_hops: u32,
    /// `None` if the system has no watches left, and everything is polled.
    watch: Option<Watch>,
    agents: BTreeMap<String, AgentInfo>,
    index: Index,
    next_poll: Option<Instant>,
    /// The agents with a letter that is still being written, and when to look again.
    unfinished: BTreeMap<String, Instant>,
    /// The agents whose held mail the user has been told of.
    reported: BTreeSet<String>,
    /// The unreadable files that the user has been told of.
    faults: BTreeSet<String>,
}

impl Picture {
    pub fn new(network: &Network, config: &MailConfig, emitter: &Emitter) -> Self {
        Self {
            network: network.clone(),
            emitter: emitter.clone(),
            max_hops: config.max_hops(),
            watch: None,
            agents: BTreeMap::new(),
            index: Index::new(network),
            next_poll: None,
            unfinished: BTreeMap::new(),
            reported: BTreeSet::new(),
            faults: BTreeSet::new(),
        }
    }

    /// Safe to cancel.
    pub async fn changed(&mut self) -> Vec<PathBuf> {
        match &mut self.watch {
            Some(watch) => watch.next().await,
            None => std::future::pending().await,
        }
    }

    pub fn alarm(&self) -> Option<Instant> {
        self.unfinished.values().copied().chain(self.next_poll).min()
    }

    pub fn work(&mut self, job: Job) {
        match job {
            Job::Open => self.open(),
            Job::Changed(paths) => self.follow(&paths),
            Job::Alarm => self.look_again(),
            Job::Resend => {
                self.send_agents();
                self.send_mail();
            }
            Job::Command(command) => {
                if let Err(error) = self.obey(command) {
                    self.send(MailEvent::MailFailed { reason: format!("{error:#}") });
                }
            }
        }
        let needs_poll = self.watch.is_none() || self.agents.values().any(can_die_unseen);
        self.next_poll =
            needs_poll.then(|| self.next_poll.unwrap_or_else(|| Instant::now() + POLL));
    }

    fn open(&mut self) {
        if let Err(error) = self.network.enrol(HUMAN) {
            self.emitter.notice(Level::Warning, format!("{error:#}"));
        }
        self.watch = Watch::new().inspect_err(|error| self.warn_of_polling(error)).ok();
        self.watch_folders(vec![self.network.root().into()]);
        let names = self.all_names();
        self.watch_agents(&names);
        self.describe(&names);
        self.send_agents();
        let survey = Survey::of(&self.network, &names);
        if survey.count() > 8 * FIRST_LETTERS {
            let letters = Index::of(&self.network, survey.newest(FIRST_LETTERS)).letters();
            self.send(MailEvent::MailLoading { letters });
        }
        self.update_index(&names, survey);
        self.send_mail();
    }

    /// With the folders that are not agents yet, and the agents that are gone.
    fn all_names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.network.root()).into_iter().flatten().flatten();
        let found = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let names: BTreeSet<_> = found.chain(self.agents.keys().cloned()).collect();
        names.into_iter().collect()
    }

    /// By their depth.
    fn folders_of(&self, name: &str) -> [Vec<PathBuf>; 3] {
        let (Ok(dir), Ok(mailbox)) = (self.network.dir(name), Mailbox::of(&self.network, name))
        else {
            return Default::default();
        };
        [vec![dir], vec![mailbox.dir().into()], Folder::ALL.map(|it| mailbox.folder(it)).into()]
    }

    /// Outermost first, so that no folder can appear unseen between two depths.
    fn watch_agents(&mut self, names: &[String]) {
        let mut depths: [Vec<PathBuf>; 3] = Default::default();
        for name in names {
            depths.iter_mut().zip(self.folders_of(name)).for_each(|(all, own)| all.extend(own));
        }
        depths.into_iter().for_each(|folders| self.watch_folders(folders));
    }

    fn watch_folders(&mut self, folders: Vec<PathBuf>) {
        if let Some(Err(error)) = self.watch.as_mut().map(|watch| watch.add_all(folders)) {
            self.warn_of_polling(&error);
            self.watch = None;
        }
    }

    fn warn_of_polling(&self, error: &std::io::Error) {
        let text = format!("Cannot watch the network ({error}), so the panes look every 2 s.");
        self.emitter.notice(Level::Warning, text);
    }

    fn follow(&mut self, paths: &[PathBuf]) {
        let (mut reshaped, mut described, mut mailed) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for path in paths {
            let inner = path.strip_prefix(self.network.root()).unwrap_or(Path::new(""));
            let parts: Vec<_> = inner.iter().map(|part| part.to_string_lossy()).collect();
            let Some(name) = parts.first().map(|name| name.to_string()) else {
                reshaped.extend(self.all_names());
                continue;
            };
            if parts.len() <= 3 && self.folders_of(&name).iter().any(|level| level.contains(path)) {
                reshaped.insert(name);
                continue;
            }
            if parts.get(1).is_some_and(|part| part == "mailbox") {
                mailed.insert(name.clone());
            }
            if parts.len() <= 3 {
                described.insert(name);
            }
        }
        self.watch_agents(&Vec::from_iter(reshaped.iter().cloned()));
        let with_reshaped =
            |names: BTreeSet<String>| Vec::from_iter(names.union(&reshaped).cloned());
        self.update(&with_reshaped(described), &with_reshaped(mailed));
    }

    fn look_again(&mut self) {
        let now = Instant::now();
        let is_poll = self.next_poll.take_if(|time| *time <= now).is_some();
        if is_poll && self.watch.is_none() {
            let names = self.all_names();
            return self.update(&names, &names);
        }
        let silent = self.agents.values().filter(|agent| is_poll && can_die_unseen(agent));
        let silent: Vec<_> = silent.map(|agent| agent.name.clone()).collect();
        self.update(&silent, &Vec::from_iter(self.unfinished.keys().cloned()));
    }

    fn update(&mut self, described: &[String], mailed: &[String]) {
        if self.describe(described) {
            self.send_agents();
        }
        let survey = Survey::of(&self.network, mailed);
        let Changes { mut arrived, updated, removed, volumes, .. } =
            self.update_index(mailed, survey);
        sort_oldest_first(&mut arrived);
        for agent in arrived.iter().chain(&updated).flat_map(|letter| &letter.held_for) {
            if self.reported.insert(agent.clone()) {
                let text = format!(
                    "Mail to {agent} is held after {} hops with no human. Release it in the Mail pane.",
                    self.max_hops
                );
                self.emitter.notice(Level::Warning, text);
            }
        }
        if !(arrived.is_empty() && updated.is_empty() && removed.is_empty()) {
            self.send(MailEvent::MailChanged { arrived, updated, removed, volumes });
        }
    }

    /// Whether anything differs.
    fn describe(&mut self, names: &[String]) -> bool {
        let (mut differs, mut describe) = (false, self.network.describer());
        for name in names {
            let now = self.network.has(name).then(|| describe(name));
            differs |= self.agents.remove(name) != now;
            self.agents.extend(now.map(|info| (name.clone(), info)));
        }
        differs
    }

    fn update_index(&mut self, names: &[String], survey: Survey) -> Changes {
        let mut changes = self.index.update(survey);
        self.unfinished.retain(|name, _| !names.contains(name));
        let mut faults = std::mem::take(&mut changes.abandoned);
        faults.retain(|fault| self.faults.insert(fault.clone()));
        complaint(&faults).into_iter().for_each(|text| self.emitter.notice(Level::Warning, text));
        let waits = changes.unfinished.drain();
        self.unfinished.extend(waits.map(|(name, wait)| (name, Instant::now() + wait)));
        changes
    }

    fn obey(&mut self, command: MailCommand) -> anyhow::Result<()> {
        let mut concerned = vec![HUMAN.to_owned()];
        match command {
            MailCommand::SendMail { to, cc, subject, body, in_reply_to } => {
                let mut draft = Draft { to, cc, subject, body, ..Draft::default() };
                if let Some(earlier) = in_reply_to.and_then(|id| self.index.find(&id).ok()) {
                    draft = draft.in_thread_of(&earlier);
                }
                let letter = Mailbox::of(&self.network, HUMAN)?.send(draft, Duration::ZERO)?;
                concerned.extend(letter.recipients().filter(|it| *it != HUMAN).map(String::from));
                // First, so that a frontend has the letter when it hears the id.
                self.update(&[], &concerned);
                self.send(MailEvent::MailSent { id: letter.id });
            }
            MailCommand::MarkMailRead { ids } => {
                self.index.mark_read(&ids)?;
                self.update(&[], &concerned);
            }
            MailCommand::ReleaseMail { ids } => {
                let agents = self.index.release(&ids)?;
                self.update(&[], &agents);
                self.reported.retain(|agent| !agents.contains(agent));
            }
            MailCommand::SearchMail { query } => {
                let (pattern, letters) = (Query::lenient(&query)?, self.index.letters());
                let found = letters.iter().filter(|letter| pattern.matches(letter));
                self.send(MailEvent::MailFound {
                    query,
                    ids: found.map(|it| it.id.clone()).collect(),
                });
            }
        }
        Ok(())
    }

    fn send_agents(&self) {
        let agents = self.agents.values().cloned().collect();
        self.emitter.emit(EventKind::Network(NetworkEvent::Agents { agents }));
    }

    fn send_mail(&self) {
        self.send(MailEvent::MailLoaded {
            letters: self.index.letters(),
            volumes: self.index.volumes(),
        });
    }

    fn send(&self, event: MailEvent) {
        self.emitter.emit(EventKind::Mail(event));
    }
}

/// Another runtime's agent just stops beating, which is no file event.
fn can_die_unseen(agent: &AgentInfo) -> bool {
    matches!(agent.runtime, Runtime::Lingtai | Runtime::Node)
        && agent.state != AgentState::Suspended
}
