//! Which parts of an entry are secrets. Not every value is masked, since one such as a path would
//! garble what the server says.

use reqwest::Url;

use crate::platform::secrets::is_sealed;
use crate::protocol::McpServer;
use crate::protocol::text::MASK;

/// How a word in a secret's name ends.
const SECRET_NAMES: &str = "KEY TOKEN SECRET PASS PASSWORD AUTH AUTHORIZATION COOKIE CREDENTIALS";
/// So many letters and digits in a row are taken for a key, whatever their name.
const KEY_RUN: usize = 20;
/// After an option such as `--auth`, a shorter word is a choice and not a key.
const SHORTEST_ARGUMENT: usize = 12;
const UUID_BYTES: usize = 36;

pub fn in_value(name: &str, value: &str) -> Vec<String> {
    let Some(url) = address(value) else { return Vec::from_iter(in_plain(name, value)) };
    let in_query = url.query_pairs().filter_map(|(name, value)| in_plain(&name, &value));
    let is_uuid =
        |it: &str| it.len() == UUID_BYTES && it.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    let parts = url.path().split('/').chain([url.username()]);
    let parts = parts.filter(|it| is_key_like(it) || is_uuid(it));
    in_query.chain(parts.chain(url.password()).map(String::from)).collect()
}

/// Those of each argument, as in `--token KEY`, `--token=KEY` and `Authorization: Bearer KEY`.
pub fn in_arguments(arguments: &[String]) -> Vec<Vec<String>> {
    let before = [""].into_iter().chain(arguments.iter().map(String::as_str));
    let secrets = |(before, word): (&str, &String)| {
        let is_name = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let pair =
            word.split_once(['=', ':']).filter(|it| is_name(it.0) && address(word).is_none());
        let is_value = before.starts_with('-') && is_name(before) && !word.starts_with('-');
        let (name, value) = pair.unwrap_or((if is_value { before } else { "" }, word));
        let mut found = in_value(name, value.trim());
        found.retain(|it| it.len() >= SHORTEST_ARGUMENT || address(value).is_some());
        found
    };
    before.zip(arguments).map(secrets).collect()
}

fn in_plain(name: &str, value: &str) -> Option<String> {
    let name = name.to_uppercase();
    let mut words = name.split(['_', '-']);
    let is_named = words.any(|word| SECRET_NAMES.split(' ').any(|end| word.ends_with(end)));
    // In `Bearer TOKEN` the secret is the last word.
    let last_word = value.rsplit(' ').next().filter(|_| name.ends_with("AUTHORIZATION"));
    let is_secret = is_named && !std::path::Path::new(value).exists() || is_key_like(value);
    is_secret.then(|| last_word.unwrap_or(value).to_owned()).filter(|it| !it.is_empty())
}

fn address(value: &str) -> Option<Url> {
    Url::parse(value).ok().filter(Url::has_host)
}

fn is_key_like(value: &str) -> bool {
    let is_key = |run: &str| run.len() >= KEY_RUN && run.contains(|c: char| c.is_ascii_digit());
    !value.contains([' ', '/', '\\'])
        && value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_key)
}

/// The command or the address, as it may be shown.
pub fn target(server: &McpServer) -> String {
    let words = server.url.iter().chain(&server.command).chain(&server.args);
    let words: Vec<_> = words.cloned().collect();
    let masked = |(word, secrets): (&String, Vec<String>)| {
        let shown = match address(word) {
            _ if is_sealed(word) => return "(sealed)".into(),
            Some(mut url) => {
                url.set_query(None);
                let _ = url.set_password(None);
                url.to_string()
            }
            None => word.clone(),
        };
        // A short password may be a word of the address too, from which it is gone already.
        let is_left = |it: &&String| it.len() >= SHORTEST_ARGUMENT || address(word).is_none();
        secrets.iter().filter(is_left).fold(shown, |shown, it| shown.replace(it, MASK))
    };
    words.iter().zip(in_arguments(&words)).map(masked).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn a_key_is_found_and_never_shown(
            key in "[a-zA-Z]{10}[0-9][a-zA-Z0-9]{9,20}",
            form in prop::sample::select(&[
                "KEY", "--token|KEY", "--x=KEY", "--header|Authorization: Bearer KEY", "API_KEY=KEY",
                "https://KEY@h/", "db://u:KEY@h/d", "https://h/s/KEY/mcp", "--url=https://h/?a=KEY",
            ][..]),
            noise in prop::collection::vec("(-|--|=|:|//|@|\\?|key|auth|h|é| |%){0,8}", 0..4),
        ) {
            let mut args = noise;
            args.extend(form.split('|').map(|word| word.replace("KEY", &key)));
            prop_assert!(in_arguments(&args).concat().contains(&key), "{args:?}");
            let shown = target(&McpServer { args, ..McpServer::default() });
            prop_assert!(!shown.contains(&key), "{shown}");
        }
    }
}
