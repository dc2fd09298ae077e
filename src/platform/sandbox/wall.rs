//! What a tenant may read: its own folder, and what programs need in order to run.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::policy::{is_below, real};

/// A `*` ends the start of a name. None of these in `/etc` is a place for passwords.
const SYSTEM: &str = "/usr /bin /sbin /lib* /opt /nix /gnu /snap /run/current-system \
    /etc/alternatives /etc/ld.so* /etc/ld-musl* /etc/passwd /etc/group /etc/nsswitch.conf \
    /etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols \
    /etc/localtime /etc/timezone /etc/locale.alias /etc/os-release /etc/debian_version \
    /etc/mime.types /etc/magic /etc/terminfo /etc/fonts /etc/gitconfig /etc/ca-certificates \
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs \
    /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /etc/crypto-policies /etc/python* /etc/perl \
    /etc/java* /etc/R /etc/texmf /etc/ImageMagick* /etc/matplotlibrc \
    /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage \
    /System/Library /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer \
    /Library/Frameworks /Applications/Xcode.app /var/db/dyld /var/db/timezone /var/select";

/// What its commands see of `/proc`, beside their own processes.
#[cfg(target_os = "linux")]
pub const PROC_ENTRIES: [&str; 9] =
    ["cgroups", "cpuinfo", "filesystems", "loadavg", "meminfo", "stat", "sys", "uptime", "version"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wall {
    /// The tenant's folder.
    pub inner: PathBuf,
    /// The widest hidden folder that holds it, which may lie in an open one.
    pub outer: PathBuf,
    /// The system's files and folders. None lies below another.
    pub open: Vec<PathBuf>,
    /// The usual names of those that are elsewhere, such as `/bin`, and where each leads.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Wall {
    pub fn around(inner: &Path, hidden: &[PathBuf]) -> Self {
        // No command would run without the root.
        let mut hidden = hidden.to_vec();
        hidden.retain(|path| path.parent().is_some());
        let holders = hidden.iter().filter(|path| inner.starts_with(path));
        let outer = holders.min().map_or(inner, |path| path).into();
        let (mut open, mut links) = (Vec::<PathBuf>::new(), Vec::new());
        for name in SYSTEM.split(' ').flat_map(named) {
            let path = real(&name);
            if !path.exists() || is_below(&path, &hidden) {
                continue;
            }
            if !is_below(&path, &open) {
                open.retain(|other| !other.starts_with(&path));
                open.push(path.clone());
            }
            links.extend((name != path).then_some((name, path)));
        }
        Self { inner: inner.into(), outer, open, links }
    }

    pub fn hides(&self, path: &Path) -> bool {
        !path.starts_with(&self.inner)
            && (path.starts_with(&self.outer) || !is_below(path, &self.open))
    }
}

fn named(pattern: &str) -> Vec<PathBuf> {
    let Some((folder, start)) = pattern.strip_suffix('*').and_then(|it| it.rsplit_once('/')) else {
        return vec![pattern.into()];
    };
    // `/lib*` is not meant to take in `/library`.
    let fits = |name: &str| {
        name.strip_prefix(start).is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
    };
    let entries = std::fs::read_dir(format!("{folder}/")).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().to_str().is_some_and(fits)).map(|it| it.path()).collect()
}
