//! A user service that keeps a command running: a systemd unit, or a launchd agent.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::dirs::write_private;

const LABEL: &str = "troop.serve";

pub struct Service {
    /// The program, by its whole path, and its arguments.
    pub command: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
}

impl Service {
    /// Writes the service's file. Gives its path, and the commands that start it.
    pub fn install(&self) -> anyhow::Result<(PathBuf, String)> {
        let mut words = self.command.iter().chain(self.variables.iter().map(|(_, value)| value));
        ensure!(
            !words.any(|word| word.contains(char::is_control)),
            "a service's options and variables cannot hold line breaks or other control characters"
        );
        let user = directories::BaseDirs::new().context("there is no home folder. Set HOME")?;
        let (file, text, start) = if cfg!(target_os = "macos") {
            let file = user.home_dir().join(format!("Library/LaunchAgents/{LABEL}.plist"));
            let start =
                format!("launchctl bootstrap gui/$UID ~/Library/LaunchAgents/{LABEL}.plist");
            (file, self.for_launchd(&user.home_dir().join("Library/Logs/troop.log")), start)
        } else if cfg!(target_os = "linux") {
            let start = "systemctl --user daemon-reload\nsystemctl --user enable --now troop\n\
                         loginctl enable-linger";
            (user.config_dir().join("systemd/user/troop.service"), self.for_systemd(), start.into())
        } else {
            bail!("--install needs systemd or launchd. Have the system run `troop serve` at logon");
        };
        write_private(&file, text.as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok((file, start))
    }

    fn for_systemd(&self) -> String {
        let quote = |word: &str| {
            format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
        };
        let command: Vec<_> = self.command.iter().map(|word| quote(word)).collect();
        let setting = |(name, value): &(&str, String)| {
            format!("Environment={}\n", quote(&format!("{name}={value}")))
        };
        // The colon keeps systemd from replacing variables in the command.
        format!(
            "[Unit]\nDescription=troop's gateway and chat channels\n\n\
             [Service]\nExecStart=:{}\n{}Restart=on-failure\nRestartSec=5\nKillMode=mixed\n\n\
             [Install]\nWantedBy=default.target\n",
            command.join(" "),
            self.variables.iter().map(setting).collect::<String>(),
        )
    }

    fn for_launchd(&self, log: &Path) -> String {
        let string = |text: &str| {
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            format!("<string>{text}</string>")
        };
        let command: String = self.command.iter().map(|word| string(word)).collect();
        let setting =
            |(name, value): &(&str, String)| format!("<key>{name}</key>{}", string(value));
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
             <key>Label</key><string>{LABEL}</string>\n\
             <key>ProgramArguments</key><array>{command}</array>\n\
             <key>EnvironmentVariables</key><dict>{}</dict>\n\
             <key>RunAtLoad</key><true/>\n\
             <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n\
             <key>StandardErrorPath</key>{}\n\
             </dict></plist>\n",
            self.variables.iter().map(setting).collect::<String>(),
            string(&log.to_string_lossy()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_text_in_a_property_list() {
        let command = vec!["/bin/troop".into(), "</string>&".into()];
        let service = Service { command, variables: vec![("PATH", "/a<b".into())] };
        let list = service.for_launchd(Path::new("/log"));
        assert!(list.contains("<string>/bin/troop</string><string>&lt;/string&gt;&amp;</string>"));
        assert!(list.contains("<key>PATH</key><string>/a&lt;b</string>"));
    }
}
