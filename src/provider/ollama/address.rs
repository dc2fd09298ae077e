//! Reads `OLLAMA_HOST` by Ollama's own rules, so that both programs mean the same server.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::Url;

use crate::provider::ProviderError;

pub const PORT: u16 = 11434;

pub fn from_env() -> Result<Url, ProviderError> {
    parse(&std::env::var("OLLAMA_HOST").unwrap_or_default()).ok_or_else(|| {
        ProviderError::fatal(
            "OLLAMA_HOST is not an address. Unset it, or give it a form like 127.0.0.1:11434, \
             :8080 or https://host",
        )
    })
}

fn parse(value: &str) -> Option<Url> {
    let value = value.trim().trim_matches(['"', '\'']).trim();
    let (scheme, rest) = match value.split_once("://") {
        Some((scheme, rest)) => (Some(scheme.to_lowercase()), rest),
        None => ((value == "ollama.com").then(|| "https".into()), value),
    };
    let usual_port = match scheme.as_deref() {
        None => PORT,
        Some("http") => 80,
        Some("https") => 443,
        Some(_) => return None,
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port),
        _ => (authority, ""),
    };
    // The unspecified addresses are for listening; their server is reached on loopback.
    let host = match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => "127.0.0.1".into(),
        Ok(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => "[::1]".into(),
        Ok(IpAddr::V6(ip)) => format!("[{ip}]"),
        _ if host.is_empty() => "127.0.0.1".into(),
        // A port with no colon before it, which a URL would turn into some IPv4 address.
        _ if host.bytes().all(|byte| byte.is_ascii_digit()) => return None,
        _ => host.to_owned(),
    };
    let port: u16 = port.parse().unwrap_or(usual_port);
    format!("{}://{host}:{port}/{path}", scheme.as_deref().unwrap_or("http")).parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::provider::fuzz::config(256))]

        #[test]
        fn an_address_reads_back_as_itself(value in "(https?://)?[a-c0-2é:./\\[\\]]{0,12}") {
            if let Some(url) = parse(&value).filter(|url| url.host_str() != Some("0.0.0.0")) {
                prop_assert_eq!(parse(url.as_str()), Some(url));
            }
        }
    }

    #[test]
    fn every_form_means_what_it_means_to_ollama() {
        for (value, url) in [
            ("", "http://127.0.0.1:11434/"),
            (":8080", "http://127.0.0.1:8080/"),
            ("box", "http://box:11434/"),
            ("box:99999", "http://box:11434/"),
            ("http://box", "http://box/"),
            ("https://box/models", "https://box/models"),
            (" \" box:1 \"\r", "http://box:1/"),
            ("0.0.0.0", "http://127.0.0.1:11434/"),
            ("::", "http://[::1]:11434/"),
            ("[::]:7", "http://[::1]:7/"),
            ("[fe80::1]", "http://[fe80::1]:11434/"),
            ("ollama.com", "https://ollama.com/"),
        ] {
            assert_eq!(parse(value).unwrap().as_str(), url, "{value:?}");
        }
    }

    #[test]
    fn what_cannot_be_a_server_is_refused() {
        for value in ["8080", "ftp://box", "two words", "a:b:c"] {
            assert_eq!(parse(value), None, "{value:?}");
        }
    }
}
