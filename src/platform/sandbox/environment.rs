//! The variables that commands get: troop's own, less keys and anything that would wait for a person.

use std::sync::OnceLock;

use super::plan::Plan;
use crate::protocol::SandboxMode;

const NO_WAITING: [(&str, &str); 10] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_ASKPASS", ""),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

/// Without the network these would retry for a minute before the user is asked.
const NO_RETRYING: [(&str, &str); 3] =
    [("CARGO_NET_RETRY", "0"), ("npm_config_fetch_retries", "0"), ("PIP_RETRIES", "1")];

/// These lead to services that would act outside the sandbox.
const SOCKETS: &[&str] = &[
    "CONTAINER_HOST",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "DOCKER_HOST",
    "GPG_AGENT_INFO",
    "GPG_TTY",
    "I3SOCK",
    "KITTY_LISTEN_ON",
    "NVIM",
    "SSH_AGENT_PID",
    "SSH_AUTH_SOCK",
    "STY",
    "SWAYSOCK",
    "TMUX",
    "TMUX_PANE",
    "VSCODE_GIT_IPC_HANDLE",
    "VSCODE_IPC_HOOK_CLI",
    "WAYLAND_DISPLAY",
    "WEZTERM_UNIX_SOCKET",
    "WSL_INTEROP",
    "ZELLIJ",
];

const KEY_ENDINGS: [&str; 3] = ["API_KEY", "APIKEY", "_AUTH_TOKEN"];
const CREDENTIAL_ENDINGS: [&str; 4] = ["_TOKEN", "_SECRET", "_SECRET_KEY", "_SECRET_ACCESS_KEY"];

/// Any other variable of the owner's may hold a password.
const FOR_TENANTS: [&str; 5] = ["PATH", "PWD", "LANG", "TZ", "TERM"];

pub struct Environment {
    named_keys: Vec<String>,
    found: OnceLock<Found>,
}

#[derive(Default)]
struct Found {
    /// No command gets these.
    keys: Vec<String>,
    key_values: Vec<String>,
    /// Commands get these only while the sandbox is off.
    ways_out: Vec<String>,
}

impl Environment {
    pub fn without(named_keys: Vec<String>) -> Self {
        Self { named_keys, found: OnceLock::new() }
    }

    pub fn adjust(&self, plan: &mut Plan, mode: SandboxMode) {
        let found = self.found();
        plan.unset.extend_from_slice(&found.keys);
        let mut settings = Vec::from(NO_WAITING);
        if mode != SandboxMode::Off {
            plan.unset.extend_from_slice(&found.ways_out);
        }
        if plan.wall.is_some() {
            let names = std::env::vars_os().flat_map(|(name, _)| name.into_string());
            plan.unset
                .extend(names.filter(|it| !FOR_TENANTS.contains(&&**it) && !it.starts_with("LC_")));
        }
        if !plan.net {
            settings.extend(NO_RETRYING);
        }
        plan.variables.extend(settings.iter().map(|&(name, value)| (name.into(), value.into())));
    }

    pub fn key_values(&self) -> &[String] {
        &self.found().key_values
    }

    fn found(&self) -> &Found {
        self.found.get_or_init(|| {
            let mut found = Found::default();
            for (name, value) in std::env::vars_os() {
                let Ok(name) = name.into_string() else { continue };
                let upper = name.to_ascii_uppercase();
                let ends = |endings: &[&str]| endings.iter().any(|end| upper.ends_with(end));
                if ends(&KEY_ENDINGS) || self.named_keys.contains(&name) {
                    // Local servers take any word for a key, and masking a word would garble text.
                    found.key_values.extend(value.into_string().ok().filter(|it| it.len() >= 12));
                    found.keys.push(name);
                } else if ends(&CREDENTIAL_ENDINGS) || SOCKETS.contains(&name.as_str()) {
                    found.ways_out.push(name);
                }
            }
            found
        })
    }
}
