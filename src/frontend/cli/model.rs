//! `troop model`.

use std::process::ExitCode;

use crate::frontend::{console, wizard};
use crate::runtime::Settings;
use crate::runtime::setup::models::{self, Listed};
use crate::runtime::setup::size;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// List the server's models
    List {
        #[arg(long)]
        json: bool,
    },
    /// Download a model into Ollama. Run it again to resume
    Pull {
        /// A name in Ollama's library, or hf:ORG/REPO[:QUANT] for Hugging Face
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        name: String,
    },
}

pub async fn run(verb: Verb, settings: &Settings) -> anyhow::Result<ExitCode> {
    match verb {
        Verb::List { json: true } => console::json(&models::list(settings).await?)?,
        Verb::List { json: false } => match models::list(settings).await? {
            none if none.is_empty() => console::err("No models yet. `troop setup` suggests one."),
            all => console::table(
                ["NAME", "WINDOW", "TOOLS", "SIZE", "NOTES"],
                all.into_iter().map(row),
            )?,
        },
        Verb::Pull { name } => {
            let name = wizard::pull(settings, &name).await?;
            console::err(format_args!("Installed. Use it with `troop --model {name}`."));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(model: Listed) -> [String; 5] {
    let tools = match (model.chat, model.tools) {
        (Some(true), Some(true)) => "native",
        (Some(true), _) => "prompted",
        _ => "-",
    };
    let notes = [
        (model.default, "default"),
        (model.local == Some(false), "not on this machine"),
        (model.chat == Some(false), "cannot chat"),
        (model.thinking == Some(true), "thinking"),
        (model.vision == Some(true), "vision"),
    ];
    let notes: Vec<_> =
        notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
    [
        model.name,
        model.window.map_or("-".into(), |tokens| tokens.to_string()),
        tools.into(),
        model.bytes.map_or("-".into(), size),
        notes.join(", "),
    ]
}
