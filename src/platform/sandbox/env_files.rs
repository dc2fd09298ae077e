//! Keeps `.env` files from commands without breaking the programs that load them, or git.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::git::{self, Repositories};
use super::plan::{Plan, Stamp};
use crate::platform::fs::open;
use crate::protocol::Grant;
use crate::protocol::text::spellings;

/// A comment to every `.env` loader.
pub const COVER: &str = "# troop's sandbox hides this file. The read tool asks the user for it.\n";

const SECRET_WORDS: [&str; 9] =
    ["KEY", "SECRET", "TOKEN", "PASS", "PWD", "CREDENTIAL", "PRIVATE", "SALT", "DSN"];

#[derive(Default)]
pub struct EnvFiles(BTreeMap<PathBuf, EnvFile>);

#[derive(Default)]
struct EnvFile {
    stamp: Option<Stamp>,
    /// Old values stay: a command may have moved the file, not emptied it.
    secrets: BTreeSet<String>,
    index_stamp: Option<Stamp>,
    tracking: Tracking,
}

#[derive(Default, Clone, Copy)]
enum Tracking {
    #[default]
    Untracked,
    /// Git has this very content, and would show it to anyone who asks.
    Committed,
    Edited,
}

impl EnvFiles {
    /// Notes the file's secrets, and adds it to the plan unless a grant opens it.
    pub fn conceal(&mut self, path: &Path, is_open: bool, around: &Repositories, plan: &mut Plan) {
        let holders = around.trees.iter().filter(|(tree, _)| path.starts_with(tree));
        let repository = holders.max_by_key(|(tree, _)| tree);
        let file = self.learn(path);
        if is_open || !path.is_file() {
            return;
        }
        if let Some((tree, folder)) = repository {
            let name = path.strip_prefix(tree).unwrap_or(path).to_string_lossy();
            let index = folder.join("index");
            if file.index_stamp != Stamp::of(&index) {
                file.index_stamp = Stamp::of(&index);
                file.tracking = tracking(&index, &name, path).unwrap_or_default();
            }
            match file.tracking {
                Tracking::Committed => return,
                // With a cover, `git commit -a` would commit the cover.
                Tracking::Edited => return plan.hidden.push(path.into()),
                Tracking::Untracked => exclude(&git::common_folder(folder), &name, plan),
            }
        }
        plan.covers.push((path.into(), COVER.into()));
    }

    fn learn(&mut self, path: &Path) -> &mut EnvFile {
        let file = self.0.entry(path.into()).or_default();
        let stamp = Stamp::of(path);
        if file.stamp != stamp {
            (file.stamp, file.index_stamp, file.tracking) = (stamp, None, Tracking::Untracked);
            file.secrets.extend(git::read(path).lines().flat_map(secrets_in).flat_map(spellings));
        }
        file
    }

    pub fn secrets(&self, grants: &[Grant]) -> Vec<String> {
        let closed = self.0.iter().filter(|(path, _)| !is_granted(grants, path));
        closed.flat_map(|(_, file)| file.secrets.iter().cloned()).collect()
    }
}

pub fn is_granted(grants: &[Grant], file: &Path) -> bool {
    grants.iter().any(|grant| match grant {
        Grant::Read(path) => file.starts_with(path),
        Grant::Write(path) => file == path,
        _ => false,
    })
}

/// Keeps `git add -A` from adding the cover.
fn exclude(git_folder: &Path, name: &str, plan: &mut Plan) {
    let file = git_folder.join("info/exclude");
    let line = format!("\n/{}\n", name.replace('[', "\\["));
    match plan.covers.iter_mut().find(|(path, _)| *path == file) {
        Some((_, text)) => *text += &line,
        // Commands get to read this text, so it must not come through a link that one has planted.
        None => {
            let text = open(&file).and_then(io::read_to_string);
            plan.covers.extend(text.map(|text| (file, text + &line)));
        }
    }
}

fn tracking(index: &Path, name: &str, file: &Path) -> Option<Tracking> {
    let index = index.is_file().then(|| fs::read(index).ok())??;
    let known = super::index::modified(&index, name.as_bytes())?;
    let time =
        file.metadata().ok()?.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    let modified = [time.as_secs() as u32, time.subsec_nanos()].map(u32::to_be_bytes);
    Some(if known == modified.as_flattened() { Tracking::Committed } else { Tracking::Edited })
}

/// The parts of a line that are worth masking. Masking `true` or `localhost` would garble output.
fn secrets_in(line: &str) -> Vec<&str> {
    let (name, value) = line.split_once('=').filter(|it| it.1.len() > 1).unwrap_or(("", line));
    let value = value.trim();
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].split(quote).next(),
        _ => value.split(" #").next().map(str::trim),
    };
    let value = value.unwrap_or_default();
    if let Some((_, address)) = value.split_once("://")
        && let Some((login, _)) = address.rsplit_once('@')
    {
        let password = login.split_once(':').map_or(login, |(_, password)| password);
        return [value, password]
            .into_iter()
            .filter(|it| is_random(it, 6) || *it == value)
            .collect();
    }
    let name = name.to_ascii_uppercase();
    let is_named = SECRET_WORDS.iter().any(|word| name.contains(word)) && value.len() >= 6;
    let is_address = value.contains("://") && value.len() < 40;
    let is_secret = is_named || is_random(value, 12) && !is_address;
    Vec::from_iter(is_secret.then_some(value))
}

fn is_random(text: &str, shortest: usize) -> bool {
    text.len() >= shortest
        && !text.contains(' ')
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && text.contains(|c: char| c.is_ascii_digit() || c == '-' || c == '_')
}

#[cfg(test)]
mod tests {
    use super::secrets_in;

    #[test]
    fn secrets_are_masked_and_plain_settings_are_not() {
        let cases: [(&str, &[&str]); 9] = [
            ("API_KEY=hunter", &["hunter"]),
            ("export db_password = \"two words\" # note", &["two words"]),
            ("# OLD_TOKEN=abcdefgh", &["abcdefgh"]),
            ("STRIPE=sk_live_51abcdef\r", &["sk_live_51abcdef"]),
            ("DB=postgres://app:s3cr3t@db/app", &["postgres://app:s3cr3t@db/app", "s3cr3t"]),
            ("NODE_ENV=development", &[]),
            ("BASE=http://localhost:3000", &[]),
            ("USE_TOKEN=true", &[]),
            ("", &[]),
        ];
        for (line, secrets) in cases {
            assert_eq!(secrets_in(line), secrets, "{line}");
        }
    }
}
