//! A plan as arguments for macOS's `sandbox-exec`. Paths travel as parameters, so that no file name
//! can become part of the profile.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use super::env_files::COVER;
use super::plan::Plan;
use super::policy::is_below;

/// Where two rules match, the later one holds. `kern.procargs` shows another process's variables,
/// and Java asks for the processor's grade with a write.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow file-read* user-preference-read)
(deny file-read-data (regex #"^/dev/(tty|r?disk)."))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow mach-lookup (global-name "com.apple.PowerManagement.control"
  "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper" "com.apple.logd"))
"#;

const NET: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"
  "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// The loader reads the root folder itself.
const WALLED: &str = r#"(deny file-read-data user-preference-read)
(allow file-read-data (subpath "/dev/fd")
  (literal "/" "/dev/null" "/dev/zero" "/dev/random" "/dev/urandom" "/dev/dtracehelper"))
"#;

pub fn arguments(plan: &Plan) -> Vec<OsString> {
    let (mut profile, mut arguments) = (String::from(BASE), Vec::new());
    profile.extend(plan.wall.as_ref().map(|_| WALLED));
    let mut rule = |verdict: &str, filter: &str, path: &Path| {
        let name = format!("P{}", arguments.len());
        profile += &format!("({verdict} ({filter} (param \"{name}\")))\n");
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        arguments.push(definition);
    };
    let covered = plan.covers.iter().filter(|(_, text)| text == COVER).map(|(path, _)| path);
    let hidden: Vec<_> = plan.hidden.iter().chain(covered).collect();
    if let Some(wall) = &plan.wall {
        wall.open.iter().for_each(|path| rule("allow file-read-data", "subpath", path));
        rule("deny file-read-data", "subpath", &wall.outer);
        rule("allow file-read-data", "subpath", &wall.inner);
    }
    plan.writable.iter().for_each(|path| rule("allow file-write*", "subpath", path));
    plan.protected.iter().for_each(|path| rule("deny file-write*", "subpath", path));
    hidden.iter().for_each(|path| rule("deny file-read-data file-write*", "subpath", path));
    // Rules go by name, so renaming a folder would free what it holds.
    let holders = plan.protected.iter().chain(hidden).flat_map(|path| path.ancestors().skip(1));
    let holders: BTreeSet<_> = holders.filter(|path| is_below(path, &plan.writable)).collect();
    holders.iter().for_each(|path| rule("deny file-write-unlink", "literal", path));
    for port in &plan.ports {
        profile += &format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n");
    }
    if plan.net {
        profile += NET;
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::SandboxRoute;

    #[test]
    fn denials_follow_what_they_narrow_and_paths_stay_out_of_the_profile() {
        let workspace = Path::new("/w/\"))(allow default)");
        let mut plan = Plan::closed(SandboxRoute::Seatbelt, workspace);
        plan.writable.push(workspace.into());
        plan.protected.push(workspace.join(".git/hooks"));
        plan.hidden.push("/h/.ssh".into());
        plan.ports.push(5432);

        let words = arguments(&plan);
        let [definitions @ .., _, profile, _] = &words[..] else { panic!("{words:?}") };
        assert_eq!(definitions[1], "-DP1=/w/\"))(allow default)/.git/hooks");
        assert_eq!(
            profile.to_str().unwrap().strip_prefix(BASE).unwrap(),
            "(allow file-write* (subpath (param \"P0\")))\n\
             (deny file-write* (subpath (param \"P1\")))\n\
             (deny file-read-data file-write* (subpath (param \"P2\")))\n\
             (deny file-write-unlink (literal (param \"P3\")))\n\
             (deny file-write-unlink (literal (param \"P4\")))\n\
             (allow network-outbound (remote ip \"localhost:5432\"))\n"
        );
        plan.net = true;
        assert!(arguments(&plan).iter().any(|word| word.to_str().unwrap().ends_with(NET)));
    }

    #[test]
    fn a_tenant_reads_only_what_is_opened_again() {
        let (inner, outer, open) =
            ("/opt/troop/ann".into(), "/opt/troop".into(), vec!["/opt".into()]);
        let mut plan = Plan::closed(SandboxRoute::Seatbelt, Path::new("/opt/troop/ann/workspace"));
        plan.wall = Some(super::super::wall::Wall { inner, outer, open, links: Vec::new() });

        let words = arguments(&plan);
        assert_eq!(words[..3], ["-DP0=/opt", "-DP1=/opt/troop", "-DP2=/opt/troop/ann"]);
        assert_eq!(
            words[4].to_str().unwrap().strip_prefix(&[BASE, WALLED].concat()).unwrap(),
            "(allow file-read-data (subpath (param \"P0\")))\n\
             (deny file-read-data (subpath (param \"P1\")))\n\
             (allow file-read-data (subpath (param \"P2\")))\n"
        );
    }
}
