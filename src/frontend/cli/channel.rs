//! `troop channel`.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Serialize;

use super::provider::read_key;
use crate::frontend::console;
use crate::frontend::gateway::channel::{Account, Kind};
use crate::frontend::gateway::ledger::Ledger;
use crate::frontend::gateway::line::{Line, kind_named};
use crate::platform::accounts;
use crate::platform::dirs::Dirs;

const NAME_CHARS: usize = 32;
const TEST_TIME: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Add a channel, or change one. Its token or password is read from stdin, and stored sealed
    Add(Draft),
    /// List the channels
    List {
        #[arg(long)]
        json: bool,
    },
    /// Sign in to a channel's service once
    Test { name: String },
    /// Print a code that lets one more person in, within an hour
    Pair { name: String },
    /// Let a sender in, by the service's id or the mail address
    Allow { name: String, sender: String },
    /// Shut a sender out
    Deny { name: String, sender: String },
    /// Remove a channel and its secret
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Draft {
    /// telegram, discord, feishu or email
    kind: String,
    /// Needed for a second channel of one kind [default: the kind]
    #[arg(long)]
    name: Option<String>,
    /// The service's address
    #[arg(long)]
    url: Option<String>,
    /// A setting of this kind of channel; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Let this sender in with no pairing; may be repeated
    #[arg(long, value_name = "ID")]
    sender: Vec<String>,
    /// Give each sender a workspace, memory, history and schedule of their own [default for feishu]
    #[arg(long)]
    tenants: bool,
    /// Let all senders work in your workspace
    #[arg(long, conflicts_with = "tenants")]
    no_tenants: bool,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    kind: String,
    url: String,
    tenants: bool,
    allow: Vec<String>,
    settings: BTreeMap<String, String>,
}

pub async fn run(verb: Verb, dirs: &Dirs) -> anyhow::Result<ExitCode> {
    match verb {
        Verb::Add(draft) => add(draft, dirs).await?,
        Verb::List { json } => list(dirs, json)?,
        Verb::Test { name } => {
            let Line { name, channel, .. } = Line::open(find(dirs, &name)?, dirs)?;
            let checked = tokio::time::timeout(TEST_TIME, channel.check()).await;
            let checked = checked.context("the service does not answer. Check the address")?;
            let account = checked.with_context(|| name.clone())?;
            console::out(&format!("{name}: signed in as {account}"))?;
        }
        Verb::Pair { name } => {
            let name = find(dirs, &name)?.name;
            console::err("Send this code to the bot within an hour. It lets one person in.");
            console::out(&Ledger::open(dirs).await?.new_pairing(name).await?)?;
        }
        Verb::Allow { name, sender } => {
            ensure!(!sender.trim().is_empty(), "give the sender's id or address");
            accounts::set_allowed(dirs, &find(dirs, &name)?.name, &sender, true)?;
            console::err(format_args!("{sender} is heard on {name}."));
        }
        Verb::Deny { name, sender } => {
            ensure!(
                accounts::set_allowed(dirs, &find(dirs, &name)?.name, &sender, false)?,
                "{sender} is not on the list of {name}. `troop channel list` shows who is"
            );
            console::err(format_args!("{sender} is no longer heard on {name}."));
        }
        Verb::Remove { name } => {
            let name = find(dirs, &name)?.name;
            accounts::remove(dirs, &name)?;
            Ledger::open(dirs).await?.forget_channel(name.clone()).await?;
            console::err(format_args!("Removed {name}."));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn find(dirs: &Dirs, name: &str) -> anyhow::Result<Account> {
    let mut all = accounts::load(dirs)?.into_iter();
    all.find(|it| it.name.eq_ignore_ascii_case(name)).with_context(|| accounts::unknown(name))
}

async fn add(draft: Draft, dirs: &Dirs) -> anyhow::Result<()> {
    let kind = kind_named(&draft.kind)?;
    let name = draft.name.as_deref().unwrap_or(kind.name).to_ascii_lowercase();
    let before = accounts::load(dirs)?.into_iter().find(|it| it.name.eq_ignore_ascii_case(&name));
    let mut account =
        draft.laid_over(before.clone().unwrap_or(Account { name, ..Account::default() }), kind)?;
    account.secret =
        read_key(&format!("The {}: ", kind.secret))?.0.trim_start_matches('\u{feff}').trim().into();
    ensure!(!account.secret.is_empty(), "give the {} on stdin, or at the prompt", kind.secret);
    (kind.open)(&account, dirs)?;
    let ledger = Ledger::open(dirs).await?;
    accounts::save(dirs, &account)?;
    let is_another = |before: &Account| {
        let mut identity = kind.fields.iter().filter(|field| field.is_identity);
        identity.any(|field| before.setting(field.name) != account.setting(field.name))
    };
    if before.as_ref().is_some_and(is_another) {
        ledger.forget_channel(account.name.clone()).await?;
    }
    let done = if before.is_some() { "Replaced the secret of" } else { "Added" };
    let Account { name, allow, .. } = account;
    console::err(format_args!(
        "{done} {name}. Try it with `troop channel test {name}`, then start or restart `troop serve`."
    ));
    if allow.is_empty() {
        console::err("Nobody is heard yet. Send this code to the bot within an hour:");
        console::out(&ledger.new_pairing(name).await?)?;
    }
    Ok(())
}

impl Draft {
    /// What is not given stays as it is in `base`. The result has no secret yet.
    fn laid_over(self, mut base: Account, kind: &Kind) -> anyhow::Result<Account> {
        let name = base.name.clone();
        ensure!(
            base.kind.is_empty() || base.kind.eq_ignore_ascii_case(kind.name),
            "{name} is a channel of another kind. Give this one a --name"
        );
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            is_plain && (1..=NAME_CHARS).contains(&name.len()),
            "a channel's name is 1 to {NAME_CHARS} ASCII letters, digits, _ or -, such as home"
        );
        let url = self.url.as_deref().or(Some(&*base.url).filter(|it| !it.is_empty())).or(kind.url);
        let url = url.with_context(|| format!("{} needs its server's --url", kind.name))?;
        let url = url.trim().trim_end_matches('/').to_owned();
        let parsed = reqwest::Url::parse(&url).ok().filter(|it| it.has_host());
        let parsed = parsed.context("--url takes a whole address, with its scheme and ://")?;
        ensure!(
            parsed.password().is_none(),
            "leave the password out of --url, and give it on stdin"
        );

        let known = || -> String {
            kind.fields.iter().map(|it| format!("\n  --set {}=...  {}", it.name, it.help)).collect()
        };
        let mut settings = std::mem::take(&mut base.settings);
        for pair in &self.set {
            let (name, value) = pair.split_once('=').context("--set takes NAME=VALUE")?;
            let name = name.trim().replace('-', "_");
            let field =
                kind.fields.iter().find(|it| it.name.replace('-', "_").eq_ignore_ascii_case(&name));
            let field = field
                .with_context(|| format!("{} has no setting {name}.{}", kind.name, known()))?;
            settings.insert(field.name.to_owned(), value.trim().to_owned());
        }
        for field in kind.fields.iter().filter(|field| field.is_required) {
            ensure!(
                settings.contains_key(field.name),
                "{} needs {}.{}",
                kind.name,
                field.name,
                known()
            );
        }
        for sender in self.sender.iter().map(|it| it.trim()).filter(|it| !it.is_empty()) {
            if !base.allows(sender) {
                base.allow.push(sender.into());
            }
        }
        let had_tenants = base.tenants.unwrap_or(kind.has_tenants);
        Ok(Account {
            name,
            kind: kind.name.into(),
            url,
            secret: String::new(),
            tenants: Some(self.tenants || had_tenants && !self.no_tenants),
            allow: base.allow,
            settings,
        })
    }
}

fn list(dirs: &Dirs, json: bool) -> anyhow::Result<()> {
    let summary = |Account { name, kind, url, tenants, allow, settings, .. }| {
        let tenants = tenants.unwrap_or_else(|| kind_named(&kind).is_ok_and(|it| it.has_tenants));
        Summary { name, kind, url, tenants, allow, settings }
    };
    let all: Vec<_> = accounts::load(dirs)?.into_iter().map(summary).collect();
    if json {
        console::json(&all)?;
    } else if all.is_empty() {
        console::err("There are no channels. Add one with `troop channel add KIND`.");
    } else {
        let row = |it: Summary| {
            let heard = if it.allow.is_empty() { "nobody".into() } else { it.allow.join(", ") };
            [it.name, it.kind, if it.tenants { "yes" } else { "no" }.into(), heard]
        };
        console::table(["NAME", "KIND", "TENANTS", "HEARD"], all.into_iter().map(row))?;
    }
    Ok(())
}
