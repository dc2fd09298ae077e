//! Where a mail server is, and how to log in to it.

use anyhow::Context;
use reqwest::Url;

use crate::provider::http::is_loopback;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub tls: Tls,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tls {
    AtOnce,
    /// STARTTLS, or no password is sent.
    Upgrade,
    /// Only a server on this machine may do without.
    IfOffered,
}

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Server {
    /// `scheme` is `imap` or `smtp`. With no scheme in `text`, the port tells how to encrypt.
    pub fn parse(
        text: &str,
        scheme: &str,
        [upgraded, encrypted]: [u16; 2],
    ) -> anyhow::Result<Self> {
        let text = text.trim().to_lowercase();
        let (given, place) = text.split_once("://").unwrap_or(("", &text));
        let parse = || {
            let url = Url::parse(&format!("{scheme}://{place}")).ok()?;
            let is_encrypted = match given.strip_prefix(scheme) {
                Some("s") => true,
                Some("") => false,
                None if given.is_empty() => url.port().is_none_or(|port| port == encrypted),
                _ => return None,
            };
            let tls = match (is_encrypted, is_loopback(&url)) {
                (true, _) => Tls::AtOnce,
                (false, true) => Tls::IfOffered,
                (false, false) => Tls::Upgrade,
            };
            let host =
                url.host_str().filter(|_| !place.contains('@'))?.trim_matches(['[', ']']).into();
            let port = url.port().unwrap_or(if is_encrypted { encrypted } else { upgraded });
            Some(Self { host, port, tls })
        };
        parse().with_context(|| {
            format!(
                "write the {scheme} server as {scheme}s://HOST, or as {scheme}://HOST for STARTTLS"
            )
        })
    }
}

impl Login {
    pub fn refusal(&self, protocol: &str) -> String {
        format!(
            "the {protocol} server refuses the login of {}. Check the password: many providers \
             want an app password",
            self.user
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_on_this_machine_may_go_unencrypted() {
        let parse = |text| Server::parse(text, "smtp", [587, 465]).ok().map(|it| (it.port, it.tls));
        assert_eq!(parse(" SMTPS://Mail.test/"), Some((465, Tls::AtOnce)));
        assert_eq!(parse("mail.test"), Some((465, Tls::AtOnce)));
        assert_eq!(parse("mail.test:587"), Some((587, Tls::Upgrade)));
        assert_eq!(parse("smtp://mail.test:25"), Some((25, Tls::Upgrade)));
        assert_eq!(parse("smtp://[::1]"), Some((587, Tls::IfOffered)));
        for wrong in ["", "https://mail.test", "smtps://ann:secret@mail.test"] {
            assert_eq!(parse(wrong), None);
        }
    }
}
