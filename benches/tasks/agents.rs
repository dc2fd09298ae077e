//! How each agent is started: on one Ollama model, with nothing to approve and nobody to call.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

pub const MAX_STEPS: &str = "12";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Troop,
    Pi,
    Zerostack,
}

pub struct Target<'a> {
    pub url: &'a str,
    pub model: &'a str,
    pub window: u32,
    pub home: &'a Path,
    pub workspace: &'a Path,
}

impl Agent {
    /// Writes the agent's config, and adds every argument but the prompt.
    pub fn prepare(self, command: &mut Command, target: &Target<'_>) -> std::io::Result<()> {
        let Target { url, model, window, home, workspace } = target;
        let write = |path: &str, text: String| {
            let file = home.join(path);
            fs::create_dir_all(file.parent().unwrap_or(home))?;
            fs::write(file, text)
        };
        command.args(["--model", model]);
        match self {
            Self::Troop => {
                command.env("TROOP_HOME", home.join("troop")).env("OLLAMA_HOST", url);
                command.args(["--max-steps", MAX_STEPS, "--context", &window.to_string()]);
            }
            Self::Pi => {
                let models = [json!({"id": model, "contextWindow": window})];
                let provider = json!({
                    "baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "none",
                    "compat": {"supportsDeveloperRole": false}, "models": models,
                });
                write(
                    ".pi/agent/models.json",
                    json!({"providers": {"local": provider}}).to_string(),
                )?;
                command
                    .env("PI_OFFLINE", "1")
                    .env("PI_TELEMETRY", "0")
                    .args(["--provider", "local"]);
            }
            Self::Zerostack => {
                let config = format!(
                    "enable-exa-mcp = false\ncontext_window = {window}\n\
                     [custom_providers.local]\nprovider_type = \"ollama\"\nbase_url = \"{url}\"\n"
                );
                write(".config/zerostack/config.toml", config)?;
                write(".local/share/zerostack/shown_welcome_msg", String::new())?;
                write(
                    ".local/share/zerostack/dirs_asked_architecture.txt",
                    format!("{}\n", workspace.display()),
                )?;
                command.args(["--provider", "local", "--yolo", "--max-agent-turns", MAX_STEPS]);
            }
        }
        command.arg("-p");
        Ok(())
    }
}
