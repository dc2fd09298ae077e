//! Where MCP servers come from, changing the user's list of them, and the commands on them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value};

use super::trust::Trust;
use super::{Capability, LEAD, Settings};
use crate::agent::{Emitter, event_stream};
use crate::capability::mcp::file::{self, MAX_NAME_BYTES, SERVERS_KEY, plain_name};
use crate::capability::mcp::{Entry, Mcp, Place, Server, oauth, seal};
use crate::platform::dirs::{read_optional, write_private};
use crate::platform::sandbox::Sandbox;
use crate::platform::{blocking, config};
use crate::protocol::{EventKind, Level, McpCommand, McpEvent, McpSource, McpState};

const PRESETS: &str = include_str!("../../assets/mcp-presets.json");

type List = Map<String, Value>;

/// In the form of an `mcpServers` list.
pub fn presets() -> List {
    file::servers(Path::new("the presets"), PRESETS).unwrap_or_default()
}

fn stored_name(list: &List, name: &str) -> Option<String> {
    list.keys().find(|stored| plain_name(stored).eq_ignore_ascii_case(&plain_name(name))).cloned()
}

impl Settings {
    pub(crate) fn mcp_file(&self) -> PathBuf {
        self.dirs.config.join("mcp.json")
    }

    /// The user's, a trusted workspace's and the session's; a later one replaces its namesake.
    /// And what is wrong with the files that cannot be read.
    pub(crate) fn mcp_entries(&self) -> (Vec<Entry>, Vec<String>) {
        let mut lists = Vec::new();
        let own = read_optional(&self.mcp_file()).transpose();
        lists.extend(own.map(|text| {
            (McpSource::User, text.and_then(|text| file::servers(&self.mcp_file(), &text)))
        }));
        for (name, text) in self.offer.mcp.iter().filter(|_| self.trust == Trust::Trusted) {
            lists.push((McpSource::Workspace, file::servers(&self.origin().join(name), text)));
        }
        let (mut all, mut problems) = (Vec::new(), Vec::new());
        for (source, list) in lists {
            let list = list.inspect_err(|error| problems.push(format!("{error:#}")));
            let entries = list.into_iter().flatten();
            all.extend(entries.map(|(name, json)| Entry::of_json(&name, source, json)));
        }
        let given = self.options.mcp_servers.iter();
        all.extend(given.map(|(name, it)| Entry::new(name, McpSource::Session, Ok(it.clone()))));
        all.retain(|entry| self.may_use_mcp(&entry.name));
        all.reverse();
        all.sort_by_cached_key(|entry| entry.name.to_lowercase());
        all.dedup_by(|a, b| a.name.eq_ignore_ascii_case(&b.name));
        (all, problems)
    }

    pub(super) fn mcp(&self, sandbox: &Arc<Sandbox>, emitter: &Emitter) -> Arc<Mcp> {
        let (entries, problems) =
            if self.recipe.has(Capability::Mcp) { self.mcp_entries() } else { Default::default() };
        let keys = if entries.is_empty() { Vec::new() } else { self.key_variables() };
        let mut place = Place::new(sandbox, &self.dirs, keys, emitter);
        place.is_trusted = self.trust == Trust::Trusted;
        Mcp::new(entries, problems, place)
    }

    /// The servers with no session around them. A file that cannot be read is an error.
    pub(crate) fn mcp_alone(&self) -> anyhow::Result<Arc<Mcp>> {
        if let Some(problem) = self.mcp_entries().1.pop() {
            bail!(problem);
        }
        self.readable_mcp()
    }

    /// Lets these servers run the workspace's code as it is now.
    pub(super) fn approve_mcp(&self, is_meant: impl Fn(&Entry) -> bool) {
        for entry in self.mcp_entries().0.into_iter().filter(is_meant) {
            // One that cannot be opened yet asks when it starts.
            let _ = self.readable_mcp().and_then(|mcp| mcp.server(&entry.name)?.approve());
        }
    }

    fn readable_mcp(&self) -> anyhow::Result<Arc<Mcp>> {
        let sandbox = Sandbox::new(&self.workspace, &self.dirs, &self.config.sandbox, Vec::new())?;
        Ok(self.mcp(&sandbox.into(), &event_stream(LEAD).0))
    }

    fn edit_mcp(&self, change: impl FnOnce(&mut List) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let file = self.mcp_file();
        let _turn = config::take_turn(&file)?;
        let mut document = file::document(&file, &read_optional(&file)?.unwrap_or_default())?;
        document[SERVERS_KEY].as_object_mut().map(change).transpose()?;
        let text = serde_json::to_string_pretty(&document)? + "\n";
        write_private(&file, text.as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// Stores it with its secrets sealed.
    pub(crate) fn add_mcp(&self, name: &str, mut json: Value, replace: bool) -> anyhow::Result<()> {
        ensure!(
            plain_name(name) == name,
            "a server's name is up to {MAX_NAME_BYTES} letters, digits, hyphens and single underscores, such as {}",
            plain_name(name)
        );
        if let Err(problem) = Entry::of_json(name, McpSource::User, json.clone()).server {
            bail!("{name} is not added: {problem}");
        }
        self.edit_mcp(|list| {
            let earlier = stored_name(list, name).and_then(|stored| list.shift_remove(&stored));
            ensure!(replace || earlier.is_none(), "{name} exists. Add --force to replace it");
            file::tidy(&mut json);
            seal(&mut json, || self.vault())?;
            list.insert(name.into(), json);
            Ok(())
        })?;
        self.approve_mcp(|entry| entry.name == name && entry.source == McpSource::User);
        Ok(())
    }

    pub(crate) fn remove_mcp(&self, name: &str) -> anyhow::Result<()> {
        self.edit_mcp(|list| {
            list.shift_remove(&self.own_mcp_name(list, name)?);
            Ok(())
        })
    }

    pub(crate) fn disable_mcp(&self, name: &str, is_disabled: bool) -> anyhow::Result<()> {
        self.edit_mcp(|list| {
            let stored = self.own_mcp_name(list, name)?;
            let fields = list[&stored].as_object_mut().context("its entry is not an object")?;
            fields.insert("disabled".into(), is_disabled.into());
            Ok(())
        })
    }

    fn own_mcp_name(&self, list: &List, name: &str) -> anyhow::Result<String> {
        stored_name(list, name).with_context(|| {
            format!(
                "{} has no server {name}. See `troop mcp list`; a workspace's servers are changed in its .mcp.json",
                self.mcp_file().display()
            )
        })
    }

    pub(crate) async fn sign_in_mcp(
        &self,
        server: &Arc<Server>,
        show: impl FnOnce(&str),
        pasted: impl Future<Output = Option<String>>,
    ) -> anyhow::Result<()> {
        self.vault()?;
        let done = oauth::sign_in(server, show, pasted).await;
        done.with_context(|| format!("cannot sign in to {}", server.name))
    }
}

pub(super) fn serve(command: McpCommand, mcp: &Mcp, settings: &Settings, emitter: &Emitter) {
    let done = match command {
        McpCommand::ListMcp => {
            return emitter.emit(EventKind::Mcp(McpEvent::McpServers { servers: mcp.statuses() }));
        }
        McpCommand::RestartMcp { server } => mcp.server(&server).and_then(|server| {
            let (now, name) = (settings.reload()?, &server.name);
            ensure!(
                server.entry().source != McpSource::Workspace || now.trust == Trust::Trusted,
                "the workspace's settings have changed. Run `troop trust`, then restart {name}"
            );
            let (entries, problems) = now.mcp_entries();
            let entry = entries.into_iter().find(|entry| entry.name == *name);
            let why =
                || problems.first().cloned().unwrap_or(format!("no file lists {name} any more"));
            server.restart(Some(entry.with_context(why)?));
            Ok(())
        }),
        McpCommand::ApproveMcp { server } => mcp.server(&server).map(|server| {
            tokio::spawn(approve(server, emitter.clone()));
        }),
        McpCommand::DisableMcp { server } => {
            mcp.server(&server).map(|server| server.stop(McpState::Disabled, ""))
        }
        McpCommand::SignInMcp { server } => mcp.server(&server).map(|server| {
            tokio::spawn(sign_in(server, settings.clone(), emitter.clone()));
        }),
    };
    done.unwrap_or_else(|error| emitter.notice(Level::Error, format!("{error:#}")));
}

async fn approve(server: Arc<Server>, emitter: Emitter) {
    match blocking(move || server.approve().map(|_| server)).await {
        Ok(server) => server.restart(None),
        Err(error) => emitter.notice(Level::Error, format!("{error:#}")),
    }
}

async fn sign_in(server: Arc<Server>, settings: Settings, emitter: Emitter) {
    let name = &server.name;
    let show = |page: &str| emitter.notice(Level::Info, format!("Sign in to {name} at {page}"));
    match settings.sign_in_mcp(&server, show, std::future::ready(None)).await {
        Ok(()) => {
            emitter.notice(Level::Info, format!("Signed in to {name}"));
            server.restart(None);
        }
        Err(error) => emitter.notice(Level::Error, format!("{error:#}")),
    }
}
