//! Which addresses a request may go to. The decision does no I/O of its own.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use async_trait::async_trait;
use reqwest::Url;

use crate::agent::ToolError;
use crate::protocol::Grant;

/// What the decision needs from outside.
#[async_trait]
pub trait Outside: Send {
    /// Whether the user has allowed this already.
    async fn holds(&self, grant: &Grant) -> bool;

    async fn ask(&mut self, url: &Url, reason: String, grant: Grant) -> Result<(), ToolError>;

    async fn look_up(&mut self, name: &str) -> io::Result<Vec<IpAddr>>;
}

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// The addresses that may be connected to for `url`. Behind a proxy there may be none, since
/// outside names are then often known to the proxy alone.
pub async fn admit(
    url: &Url,
    has_proxy: bool,
    outside: &mut dyn Outside,
) -> Result<Vec<SocketAddr>, ToolError> {
    let (host, port) = (host_of(url), url.port_or_known_default().unwrap_or_default());
    // Before the lookup, which would already tell the name's owner whatever the name holds.
    if !names_private_address(url) {
        outside.ask(url, format!("{host} is a new web host"), Grant::host(host)).await?;
    }
    let found = match host.parse() {
        Ok(ip) => vec![ip],
        Err(_) if host.rsplit('.').next() == Some("localhost") => LOOPBACK.into(),
        Err(_) => match outside.look_up(host).await {
            Ok(found) => found,
            Err(_) if has_proxy => Vec::new(),
            Err(error) => {
                return Err(ToolError::failed(format!(
                    "Cannot find {host}: {error}. Check its spelling. If this network needs a \
                     proxy, the user can set `proxy` under [web]."
                )));
            }
        },
    };
    let mut admitted = Vec::new();
    for &ip in &found {
        if !is_private(ip) || outside.holds(&Grant::address(ip, Some(port))).await {
            admitted.push(ip);
        }
    }
    if let Some(&ip) = found.first().filter(|_| admitted.is_empty()) {
        let grant = Grant::address(ip, Some(port));
        let reason = match host.parse::<IpAddr>() {
            Ok(_) => format!("{host} is a private address"),
            Err(_) => format!("{host} leads to the private address {ip}"),
        };
        outside.ask(url, reason, grant.clone()).await?;
        admitted.extend(found.iter().filter(|ip| grant.covers(&Grant::address(**ip, Some(port)))));
    }
    Ok(admitted.into_iter().map(|ip| SocketAddr::new(ip, port)).collect())
}

/// The parser has already put every spelling of an address, such as `0x7f.1`, in its usual form.
pub fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.')
}

/// Whether it is plain without a lookup that `url` stays on this machine or its own network.
pub fn names_private_address(url: &Url) -> bool {
    let host = host_of(url);
    host == "localhost" || host.parse().is_ok_and(is_private)
}

/// Everything but the addresses of hosts on the public internet.
fn is_private(ip: IpAddr) -> bool {
    match ip {
        // 198.18.0.0/15 is left out: tunnelling proxies answer every public name with one of those.
        IpAddr::V4(ip) => matches!(
            ip.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..128, ..]
                | [169, 254, ..]
                | [172, 16..32, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                // Azure's channel between a machine and its host.
                | [168, 63, 129, 16]
        ),
        IpAddr::V6(ip) => match ip.segments() {
            // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => {
                is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            // Teredo, which hides one.
            [0x2001, 0, ..] => true,
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// A user who has given these grants and refuses the rest, and a name server with one answer.
    struct Scripted {
        grants: Vec<Grant>,
        answer: Vec<IpAddr>,
        lookups: usize,
    }

    #[async_trait]
    impl Outside for Scripted {
        async fn holds(&self, grant: &Grant) -> bool {
            self.grants.iter().any(|held| held.covers(grant))
        }

        async fn ask(&mut self, _: &Url, _: String, grant: Grant) -> Result<(), ToolError> {
            if self.holds(&grant).await { Ok(()) } else { Err(ToolError::refused(grant)) }
        }

        async fn look_up(&mut self, _: &str) -> io::Result<Vec<IpAddr>> {
            self.lookups += 1;
            Ok(self.answer.clone())
        }
    }

    /// The addresses or the missing grant, and the number of lookups.
    fn decide(url: &str, grants: &str, answer: &str) -> (String, usize) {
        let mut outside = Scripted {
            grants: grants.split_whitespace().map(|it| it.parse().unwrap()).collect(),
            answer: answer.split_whitespace().map(|it| it.parse().unwrap()).collect(),
            lookups: 0,
        };
        let verdict = admit(&url.parse().unwrap(), false, &mut outside).now_or_never().unwrap();
        let verdict = match verdict {
            Ok(all) => all.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
            Err(refusal) => format!("needs {refusal}"),
        };
        (verdict, outside.lookups)
    }

    #[test]
    fn ranges_end_where_they_should() {
        let private = "0.0.0.0 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 \
            169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.192 192.168.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 \
            2002:a00:1:: 2001::1 fc00::1 fdff::1 fe80::1 fec0::1 ff02::1";
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 128.0.0.0 169.253.255.255 \
            169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.18.0.1 \
            223.255.255.255 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2002:cb00:7107:: 2001:db8::1";
        for (addresses, expected) in [(private, true), (public, false)] {
            for ip in addresses.split_whitespace() {
                assert_eq!(is_private(ip.parse().unwrap()), expected, "{ip}");
            }
        }
    }

    #[test]
    fn a_name_is_not_looked_up_until_its_host_is_allowed() {
        let url = "https://WWW.Docs.example./a";
        assert_eq!(decide(url, "", "203.0.113.7"), ("needs host:docs.example".into(), 0));
        assert_eq!(decide(url, "host:example", "").0, "needs host:docs.example");
        assert_eq!(decide(url, "host:docs.example", "203.0.113.7"), ("203.0.113.7:443".into(), 1));
    }

    #[test]
    fn only_a_grant_of_the_address_admits_a_private_one() {
        for (url, grants, answer, expected) in [
            ("http://a.example", "net", "10.0.0.5", "needs address:10.0.0.5:80"),
            ("http://a.example", "net", "10.0.0.5 203.0.113.7", "203.0.113.7:80"),
            ("http://a.example", "net address:10.0.0.5", "10.0.0.6 10.0.0.5", "10.0.0.5:80"),
            ("http://a.example", "net", "::ffff:10.0.0.5", "needs address:10.0.0.5:80"),
            ("http://10.0.0.5:81", "address:10.0.0.5:80", "", "needs address:10.0.0.5:81"),
            ("http://10.0.0.5:81", "port:81 host:10.0.0.5", "", "needs address:10.0.0.5:81"),
            ("http://[fe80::1]", "net", "", "needs address:[fe80::1]:80"),
            ("http://0x7f.1", "net", "", "needs address:127.0.0.1:80"),
            ("http://2130706433", "net", "", "needs address:127.0.0.1:80"),
            ("http://localhost:3000", "port:3000", "", "127.0.0.1:3000 [::1]:3000"),
            ("http://localhost:3000", "address:127.0.0.1", "", "127.0.0.1:3000 [::1]:3000"),
        ] {
            assert_eq!(decide(url, grants, answer).0, expected, "{url} with {grants}");
        }
    }
}
