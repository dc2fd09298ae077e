//! How each agent is started: on one model server, with nothing to approve and nobody to call.

use std::fs;
use std::path::Path;

use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Troop,
    Zerostack,
    Codex,
    Pi,
    Opencode,
}

pub struct Target<'a> {
    pub url: &'a str,
    pub model: &'a str,
    pub window: u32,
    pub max_steps: u32,
    pub home: &'a Path,
    pub workspace: &'a Path,
}

pub struct Launch {
    pub env: Vec<(&'static str, String)>,
    pub interactive: Vec<String>,
    /// The prompt follows these.
    pub headless: Vec<String>,
}

impl Agent {
    /// Writes the agent's config in its home.
    pub fn prepare(self, target: &Target<'_>) -> std::io::Result<Launch> {
        let Target { url, model, window, max_steps, home, workspace } = target;
        let write = |path: &str, text: String| {
            let file = home.join(path);
            fs::create_dir_all(file.parent().unwrap_or(home))?;
            fs::write(file, text)
        };
        let (workspace, v1) = (workspace.display(), format!("{url}/v1"));
        let on = |name| (name, "1".to_owned());
        let (env, arguments, headless) = match self {
            Self::Troop => {
                let own = home.join("troop").display().to_string();
                let env = vec![("TROOP_HOME", own), ("OLLAMA_HOST", (*url).into())];
                (env, format!("--model {model} --max-steps {max_steps} --context {window}"), "-p")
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
                    format!("{workspace}\n"),
                )?;
                let flags = format!("--provider local --yolo --max-agent-turns {max_steps}");
                (Vec::new(), format!("--model {model} {flags}"), "-p")
            }
            Self::Codex => {
                let config = json!({
                    "model": model, "model_provider": "local", "model_context_window": window,
                    "model_providers": {"local": {"name": "local", "base_url": v1, "wire_api": "responses"}},
                    "sandbox_mode": "workspace-write", "approval_policy": "never",
                    "projects": {workspace.to_string(): {"trust_level": "trusted"}},
                    "check_for_update_on_startup": false, "features": {"plugins": false, "apps": false},
                    "analytics": {"enabled": false}, "feedback": {"enabled": false},
                });
                let config = toml_edit::ser::to_string(&config).map_err(std::io::Error::other)?;
                write(".codex/config.toml", config)?;
                let daemon = json!({"updater": {"autoUpdateEnabled": false}});
                write(".codex/app-server-daemon/settings.json", daemon.to_string())?;
                (Vec::new(), String::new(), "exec")
            }
            Self::Pi => {
                let provider = json!({
                    "baseUrl": v1, "api": "openai-completions", "apiKey": "none",
                    "compat": {"supportsDeveloperRole": false},
                    "models": [{"id": model, "contextWindow": window}],
                });
                write(
                    ".pi/agent/models.json",
                    json!({"providers": {"local": provider}}).to_string(),
                )?;
                let env = vec![on("PI_OFFLINE"), ("PI_TELEMETRY", "0".into())];
                (env, format!("--model {model} --provider local"), "-p")
            }
            Self::Opencode => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": v1},
                    "models": {*model: {"limit": {"context": window, "output": window / 8}}},
                });
                let config = json!({
                    "provider": {"local": provider}, "enabled_providers": ["local"],
                    "model": format!("local/{model}"), "permission": "allow",
                    "autoupdate": false, "share": "disabled",
                });
                write(".config/opencode/opencode.json", config.to_string())?;
                let env = vec![
                    on("OPENCODE_DISABLE_AUTOUPDATE"),
                    on("OPENCODE_DISABLE_LSP_DOWNLOAD"),
                    on("OPENCODE_DISABLE_MODELS_FETCH"),
                    ("npm_config_offline", "true".into()),
                ];
                (env, String::new(), "run")
            }
        };
        let interactive: Vec<_> = arguments.split_whitespace().map(String::from).collect();
        let headless = interactive.iter().cloned().chain([headless.into()]).collect();
        Ok(Launch { env, interactive, headless })
    }
}
