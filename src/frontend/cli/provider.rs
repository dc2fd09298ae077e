//! `troop provider`.

use std::io::{self, IsTerminal, Read};
use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::frontend::console;
use crate::protocol::{Arguments, KeySource, Secret};
use crate::provider::{Kind, Prices, Profile, Thinking, Tuning};
use crate::runtime::Settings;
use crate::runtime::profiles::{Change, Presence};

const MAX_KEY_BYTES: usize = 64 << 10;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Add a profile; one named after a preset needs only a key
    Add {
        name: String,
        /// Start from this preset [default: the one called NAME]
        #[arg(long)]
        preset: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// List the profiles
    List {
        /// The presets too
        #[arg(long)]
        all: bool,
        #[arg(long)]
        json: bool,
    },
    /// Print a profile's settings, never its secrets
    Show {
        name: String,
        #[arg(long)]
        json: bool,
    },
    /// Change a profile
    Edit {
        name: String,
        /// Remove a field, by its name in config.toml; may be repeated
        #[arg(long, value_name = "FIELD")]
        unset: Vec<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Make a profile the default
    Use { name: String },
    /// Ask a profile's model for one short reply
    Test { name: Option<String> },
    /// Remove a profile and its key
    Remove { name: String },
}

// `--model` and `--context` come from the options of any run.
#[derive(clap::Args)]
pub struct Fields {
    /// The wire format [default: the preset's, else openai]
    #[arg(long, ignore_case = true)]
    kind: Option<Kind>,
    /// The server's address, with or without /v1
    #[arg(long)]
    url: Option<String>,
    /// Read the key from stdin and store it sealed
    #[arg(long)]
    key_stdin: bool,
    /// Take the key from this variable at each run, and store none
    #[arg(long, value_name = "VARIABLE", conflicts_with = "key_stdin")]
    key_env: Option<String>,
    /// Send this header, stored sealed; may be repeated
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Give a request up after this many seconds of silence
    #[arg(long, value_name = "SECONDS")]
    request_timeout: Option<u64>,
    #[arg(long)]
    temperature: Option<f64>,
    #[arg(long, ignore_case = true)]
    thinking: Option<Thinking>,
    /// The most tokens in one reply
    #[arg(long, value_name = "TOKENS")]
    max_output: Option<u32>,
    /// US dollars for a million tokens
    #[arg(long, value_name = "IN,OUT[,CACHED]", value_parser = prices)]
    prices: Option<Prices>,
    /// A JSON object to merge into each request
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Arguments>(text))]
    options: Option<Arguments>,
    /// Take over when the chosen profile cannot be reached
    #[arg(long)]
    fallback: bool,
}

/// `model` is the flag alone: `TROOP_MODEL` must not end up in a profile.
pub async fn run(
    verb: Verb,
    model: Option<String>,
    settings: &Settings,
) -> anyhow::Result<ExitCode> {
    let window = settings.options.context;
    match verb {
        Verb::Add { name, preset, fields } => {
            let mut change = fields.into_change(model, window)?;
            change.set.preset = preset;
            if change.key.is_none() && change.set.key_env.is_none() {
                change.key = prompt_for_key(&name, &change.set, settings)?;
            }
            let name = settings.save_profile(&name, Presence::New, change)?;
            let key = settings.reload()?.summary(&name)?.key;
            console::err(format_args!(
                "Added {name} ({key}). Try it with `troop provider test {name}`; \
                 `troop provider use {name}` makes it the default."
            ));
        }
        Verb::Edit { name, unset, fields } => {
            let change = Change { unset, ..fields.into_change(model, window)? };
            if change.set == Profile::default()
                && change.key.is_none()
                && change.headers.is_empty()
                && change.unset.is_empty()
            {
                super::wrong_usage("name what to change, such as --model M or --key-stdin");
            }
            console::err(format_args!(
                "Changed {}.",
                settings.save_profile(&name, Presence::Existing, change)?
            ));
        }
        Verb::List { all, json } => list(settings, all, json)?,
        Verb::Show { name, json } => show(settings, &name, json)?,
        Verb::Use { name } => {
            console::err(format_args!("{} is now the default.", settings.use_profile(&name)?))
        }
        Verb::Test { name } => {
            let started = Instant::now();
            let model = settings.try_profile(name.as_deref(), model).await?;
            let seconds = started.elapsed().as_secs_f64();
            console::out(&format!(
                "{}: {} answered in {seconds:.1} s",
                model.provider, model.name
            ))?;
        }
        Verb::Remove { name } => {
            settings.remove_profile(&name)?;
            console::err(format_args!("Removed {name}."));
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Fields {
    fn into_change(
        self,
        model: Option<String>,
        window: Option<NonZeroU32>,
    ) -> anyhow::Result<Change> {
        let Self { kind, url, key_env, temperature, thinking, max_output, prices, options, .. } =
            self;
        let window = window.map(NonZeroU32::get);
        let tuning = Tuning {
            window,
            temperature,
            thinking,
            max_output,
            prices,
            options,
            ..Tuning::default()
        };
        let (timeout, fallback) = (self.request_timeout, self.fallback.then_some(true));
        let is_name = |name: &str| {
            name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        ensure!(
            key_env.as_deref().is_none_or(is_name),
            "--key-env takes a variable's name, in capitals, not its value"
        );
        let set =
            Profile { kind, url, model, key_env, timeout, fallback, tuning, ..Profile::default() };
        // Checked here and not by clap, which would print the value in its error.
        let header = |text: &String| {
            let (name, value) = text.split_once(':').context("--header takes 'NAME: VALUE'")?;
            Ok((name.to_owned(), Secret(value.into())))
        };
        let headers = self.header.iter().map(header).collect::<anyhow::Result<_>>()?;
        let key = self.key_stdin.then(|| read_key("Key: ")).transpose()?;
        Ok(Change { set, key, headers, unset: Vec::new() })
    }
}

pub(super) fn read_key(prompt: &str) -> anyhow::Result<Secret> {
    let key = if io::stdin().is_terminal() {
        rpassword::prompt_password(prompt)
    } else {
        io::read_to_string(io::stdin().take(MAX_KEY_BYTES as u64 + 1))
    };
    let key = key.context("cannot read the key")?;
    anyhow::ensure!(
        key.len() <= MAX_KEY_BYTES,
        "the key is longer than 64 KiB. Give the key alone"
    );
    Ok(Secret(key))
}

/// Asks on a terminal, unless the server is one that needs no key.
fn prompt_for_key(
    name: &str,
    given: &Profile,
    settings: &Settings,
) -> anyhow::Result<Option<Secret>> {
    let preset = settings.summary(given.preset.as_deref().unwrap_or(name)).ok();
    let prompt = match preset.filter(|_| given.url.is_none()).map(|preset| preset.key) {
        Some(KeySource::None | KeySource::Sealed) => return Ok(None),
        Some(KeySource::Variable { name }) => format!("Key (Enter to use ${name}): "),
        Some(KeySource::Missing) => {
            ensure!(
                io::stdin().is_terminal(),
                "{name} needs a key. Pipe it in with --key-stdin, or name its variable with --key-env"
            );
            "Key: ".into()
        }
        None if given.url.is_none() => return Ok(None),
        None => "Key (Enter for none): ".into(),
    };
    let key = io::stdin().is_terminal().then(|| read_key(&prompt)).transpose()?;
    Ok(key.filter(|key| !key.0.trim().is_empty()))
}

fn list(settings: &Settings, all: bool, json: bool) -> anyhow::Result<()> {
    let mut profiles = settings.profiles()?;
    profiles.retain(|profile| all || profile.added || profile.default);
    if json {
        return Ok(console::json(&profiles)?);
    }
    let rows = profiles.into_iter().map(|it| {
        let roles = [(it.default, "default"), (it.fallback, "fallback"), (!it.added, "preset")];
        let roles: Vec<_> =
            roles.into_iter().filter_map(|(holds, role)| holds.then_some(role)).collect();
        [
            it.name,
            it.kind,
            it.model.unwrap_or_default(),
            it.key.to_string(),
            roles.join(", "),
            it.url.unwrap_or_default(),
        ]
    });
    Ok(console::table(["NAME", "KIND", "MODEL", "KEY", "ROLE", "URL"], rows)?)
}

fn show(settings: &Settings, name: &str, json: bool) -> anyhow::Result<()> {
    let summary = settings.summary(name)?;
    let (_, mut profile) = settings.profile(name)?;
    let header_names = profile.headers.take().map(|headers| Value::from_iter(headers.into_keys()));
    let Value::Object(mut fields) = serde_json::to_value(&summary)? else { return Ok(()) };
    fields.extend(Profile { key: None, ..profile }.fields());
    fields.extend(header_names.map(|names| ("headers".to_owned(), names)));
    if json {
        return Ok(console::json(&fields)?);
    }
    fields.insert("key".into(), summary.key.to_string().into());
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    let rows =
        set.map(|(field, value)| [field, value.as_str().map_or(value.to_string(), String::from)]);
    Ok(console::table(["FIELD", "VALUE"], rows)?)
}

fn prices(text: &str) -> Result<Prices, &'static str> {
    let price = |part: &str| {
        part.trim().parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0)
    };
    match text.split(',').map(price).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[input, output]) => Ok(Prices { input, output, cached: None }),
        Some(&[input, output, cached]) => Ok(Prices { input, output, cached: Some(cached) }),
        _ => Err("expected two or three numbers, such as 3,15,0.3"),
    }
}
