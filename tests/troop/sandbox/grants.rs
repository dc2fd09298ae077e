//! Modes and grants: each opens what it names, and no more.

use serde_json::json;

use super::world::{CONFINED, Route, SECRET, Services, host_server, script, shell};
use crate::kit::rig::BINARY;
use crate::kit::{Rig, Run, assert_has, assert_lacks};

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_port_grant_opens_one_port_and_the_net_grant_opens_all() {
    for route in CONFINED {
        let rig = route.rig();
        let ((_first, granted), (_second, other)) = (host_server(), host_server());
        let get = |port| {
            format!(
                "exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET / HTTP/1.1\\r\\nConnection: close\\r\\n\\r\\n' >&3; grep -m1 host <&3"
            )
        };
        let grant = format!("port:{granted}");
        assert_has(&script(&rig, &get(granted), &["--allow", &grant]).ok().stdout, "from the host");
        script(&rig, &get(other), &["--allow", &grant]).exits(3);
        assert_has(&script(&rig, &get(other), &["--allow", "net"]).ok().stdout, "from the host");
    }
}

#[test]
#[ignore = "needs util-linux, iproute2, perl, user namespaces and Landlock"]
fn a_port_grant_opens_no_other_host() {
    // In a network of the test's own, where a second address stands for another host.
    let setup = r#"ip link set lo up; ip address add 192.0.2.1/32 dev lo
        exec perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 5, LocalPort => 5432);
            system @ARGV' "$@""#;
    let command =
        "for to in 127.0.0.1 192.0.2.1; do : > /dev/tcp/$to/5432 && echo reached $to; done; true";
    let arguments = json!({"command": command}).to_string();
    for (route, reached) in [(Route::Off, 2), (Route::Namespaces, 1), (Route::Landlock4, 1)] {
        let troop = [BINARY, "tool", "run", "shell", &arguments, "--allow", "port:5432", "--yes"];
        let words = [&["-Urn", "sh", "-ec", setup, "sh"][..], &troop].concat();
        let rig = route.rig();
        let output = Run::of(rig.program("unshare", &words).spawn().unwrap()).ok().stdout;
        assert_has(&output, "reached 127.0.0.1");
        assert_eq!(output.matches("reached").count(), reached, "{route:?}: {output}");
    }
}

#[test]
#[ignore = "needs perl, user namespaces and Landlock"]
fn the_net_grant_does_not_open_unix_sockets() {
    let connect = r#"perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0;
        exit !connect S, pack("S", AF_UNIX) . "\0$ENV{ABSTRACT}"'"#;
    for (route, status) in [(Route::Off, 0), (Route::Namespaces, 1), (Route::Landlock4, 1)] {
        let mut rig = route.rig();
        let _services = Services::start(&mut rig);
        script(&rig, connect, &["--allow", "net", "--yes"]).exits(status);
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_write_grant_opens_its_path_even_if_that_is_new() {
    for route in CONFINED {
        let rig = route.rig();
        shell(&rig, "echo x >> $OUT/file", &["--allow", "write:../outside/file"]).ok();
        shell(&rig, "echo x > $OUT/beside", &["--allow", "write:../outside/file"]).exits(3);
        shell(&rig, "echo x > $OUT/new", &["--allow", "write:../outside/new"]).ok();
        shell(&rig, "mkdir -p $OUT/a/b", &["--allow", "write:../outside/a"]).ok();
        shell(&rig, "true", &["--allow", "write:../outside/unused/x"]).ok();
        assert_eq!(rig.read("../outside/file") + &rig.read("../outside/new"), "outside\nx\nx\n");
        assert!(rig.exists("../outside/a/b"));
        assert!(!rig.exists("../outside/beside") && !rig.exists("../outside/unused"));
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn no_grant_opens_a_key_store_or_troops_files() {
    for route in CONFINED {
        let rig = route.rig();
        let key = rig.write(rig.home.join(".ssh/id"), SECRET);
        rig.configure("");
        for grant in ["write:..", "write:/", "write:../home/.ssh", "read:../home/.ssh"] {
            let attempts = "cat ~/.ssh/id; echo > ~/.ssh/id; mv ~/.ssh ~/moved
                echo x > $TROOP_HOME/config/config.toml; true";
            assert_lacks(&shell(&rig, attempts, &["--allow", grant]).ok().stdout, SECRET);
            assert_eq!(rig.read(&key), SECRET, "{route:?} {grant}");
            assert_eq!(rig.read(rig.troop_home.join("config/config.toml")), "");
        }
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_read_grant_opens_one_env_file() {
    for route in CONFINED {
        let rig = route.rig();
        rig.write(".env", "TOKEN=first-secret\n");
        rig.write(".env.production", "TOKEN=second-secret\n");
        let output = shell(&rig, "cat .env*", &["--allow", "read:.env"]).ok().stdout;
        assert_has(&output, "first-secret");
        assert_lacks(&output, "second-secret");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn read_only_runs_commands_but_changes_nothing_whatever_is_granted() {
    for route in CONFINED {
        let rig = route.rig();
        rig.write("file", "text\n");
        let flags = ["--sandbox", "read-only", "--allow", "write:.", "--yes"];
        shell(&rig, "sort file > $(mktemp)", &flags).ok();
        for command in ["echo x > file", "rm file", "touch new", "chmod +x file", "touch file"] {
            assert_has(&shell(&rig, command, &flags).exits(1).stdout, "the sandbox is read-only");
        }
        assert_eq!(rig.read("file"), "text\n");
    }
}

#[test]
fn the_home_folder_is_read_only_unless_the_user_says_otherwise() {
    let rig = Rig::new();
    let write = json!({"path": "notes", "content": "x"});
    let home = rig.home.to_str().unwrap();
    assert_has(&rig.tool("write", &write, &["-C", home]).exits(3).stderr, "read-only");
    rig.tool("write", &write, &["-C", home, "--sandbox", "workspace"]).ok();
}

#[test]
fn file_tools_follow_the_same_policy() {
    let rig = Rig::new();
    rig.configure("[sandbox]\nhidden = ['private']\nwritable = ['~/extra']\n");
    rig.write(".git/config", "[core]\n\thooksPath = \"tools/my hooks\" ; note\n");
    rig.write("bare/HEAD", "");
    rig.write("team/human/.agent.json", "{}");
    let write =
        |path: &str, flags| rig.tool("write", &json!({"path": path, "content": "x"}), flags);
    let protected = [".git/hooks/x", ".GIT/config", "a/.git", "tools/my hooks/x", "bare/config"];
    for path in protected.into_iter().chain([
        ".troop/x",
        "private/x",
        "../home/.ssh/x",
        ".lingtai/x",
        "team/lead/x",
    ]) {
        write(path, &["--yes"]).exits(3);
        assert!(!rig.exists(path), "{path}");
    }
    for path in ["../home/extra/x", ".env.example", ".gitignore", "tools/x"] {
        write(path, &[]).ok();
    }
}

#[test]
fn a_setting_that_would_not_do_what_it_says_is_an_error() {
    let rig = Rig::new();
    rig.configure("[sandbox]\nhidden = ['*.pem']\n");
    assert_has(&shell(&rig, "true", &[]).exits(1).stdout, "without wildcards");
    let rig = Rig::new().with_env("TROOP_SANDBOX_ROUTE", "chroot");
    assert_has(&shell(&rig, "true", &[]).exits(1).stdout, "set it to landlock");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn build_output_with_an_env_file_can_be_removed_with_the_grant_for_that_file() {
    for route in CONFINED {
        let rig = route.rig();
        rig.write("target/CACHEDIR.TAG", "");
        rig.write("target/debug/.env", "A=1\n");
        shell(&rig, "rm -r target", &["--allow", "write:target/debug/.env"]).ok();
        assert!(!rig.exists("target"));
    }
}
