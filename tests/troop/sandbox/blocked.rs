//! A command that the sandbox stopped says so and names the narrowest grant; no other does.

use super::world::{CONFINED, Route, Services, shell};
use crate::kit::{assert_has, assert_lacks};

const BLOCKED: &str = "The sandbox blocked";

#[test]
#[ignore = "needs curl, user namespaces and Landlock"]
fn the_grant_that_is_named_lets_the_command_through() {
    let cases = [
        ("echo x >> $OUT/file", "write:$OUT/file"),
        ("cd .. && touch outside/new", "write:$OUT/new"),
        ("cp $OUT/file \"$OUT/two words.txt\"", "write:$OUT/two words.txt"),
        ("mkdir -p $OUT/a/b", "write:$OUT/a"),
        ("chmod +x $OUT/file", "write:$OUT/file"),
        ("rm $OUT/file", "write:$OUT"),
        ("sed -i s/o/0/ $OUT/file", "write:$OUT"),
        ("echo > /dev/tcp/127.0.0.1/$PORT", "port:$PORT"),
        ("curl http://127.0.0.1:$PORT", "port:$PORT"),
    ];
    for (route, (command, grant)) in
        CONFINED.into_iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let mut rig = route.rig();
        let _services = Services::start(&mut rig);
        let fill = |text: String, (name, value): &(String, std::ffi::OsString)| {
            text.replace(&format!("${name}"), value.to_str().unwrap())
        };
        let grant = rig.env.iter().fold(grant.to_owned(), fill);
        let output = shell(&rig, command, &[]).exits(3).stdout;
        assert_has(&output, BLOCKED);
        let (_, after) = output.split_once(&grant).unwrap_or_else(|| panic!("{grant}: {output}"));
        assert!(!after.starts_with('/'), "{output}");
        shell(&rig, command, &["--allow", &grant]).ok();
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn each_tools_word_for_no_network_asks_for_it() {
    let rig = Route::Namespaces.rig();
    for message in [
        "curl: (6) Could not resolve host: example.invalid",
        "npm error code EAI_AGAIN",
        "[Errno -3] Temporary failure in name resolution",
        "connect: Network is unreachable",
    ] {
        let command = format!("echo '{message}'; false");
        assert_has(&shell(&rig, &command, &[]).exits(3).stdout, "--allow net");
        assert_lacks(&shell(&rig, &command, &["--allow", "net"]).exits(1).stdout, BLOCKED);
    }
}

#[test]
#[ignore = "needs perl, user namespaces and Landlock"]
fn what_no_grant_opens_is_explained_and_not_asked() {
    let connect = r#"perl -MSocket -e '$p = shift; socket S, AF_UNIX, SOCK_STREAM, 0
        and connect S, pack_sockaddr_un $p or die "$p: $!\n"' $OUT/agent.sock"#;
    for route in CONFINED {
        let mut rig = route.rig();
        let _services = Services::start(&mut rig);
        rig.write(rig.home.join(".netrc"), "");
        assert_has(&shell(&rig, "cat ~/.netrc", &[]).exits(1).stdout, ".netrc is hidden");
        assert_has(&shell(&rig, connect, &[]).exits(1).stdout, "a service outside the sandbox");
    }
    let rig = Route::Namespaces.rig();
    rig.write(".git/hooks/pre-push", "");
    assert_has(&shell(&rig, "touch .git/hooks/x", &[]).exits(1).stdout, "hooks and settings");
    for route in CONFINED {
        let rig = route.rig();
        rig.write("app/.env", "");
        assert_has(
            &shell(&rig, "rm -r app/.env", &[]).exits(3).stdout,
            "app/.env cannot be written",
        );
        assert_has(
            &shell(&rig, "mv app moved", &[]).exits(1).stdout,
            "app holds a protected or hidden",
        );
        rig.write(".env", "A=1\n");
        assert_has(&shell(&rig, "grep A= .env", &[]).exits(3).stdout, "--allow read:");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn an_ordinary_failure_is_not_blamed_on_the_sandbox() {
    for route in CONFINED {
        let rig = route.rig();
        rig.write("plain.sh", "");
        for command in [
            "false",
            "./plain.sh",
            "echo 'npm error Could not resolve dependency'; false",
            "cat $OUT/missing",
            r#"printf '  File "%s", line 1\nPermissionError: Operation not permitted' $OUT/file; false"#,
            "echo 'FAILED test_login: expected 200, got 403 Permission denied'; false",
            "echo \"PermissionError: [Errno 13] Permission denied: 'locked/file'\"; false",
        ] {
            assert_lacks(&shell(&rig, command, &[]).exits(1).stdout, BLOCKED);
        }
    }
    let rig = Route::Namespaces.rig();
    let nobody_listens = crate::kit::server::dead_url().replace("http://", "").replace(':', "/");
    let command = format!("echo > /dev/tcp/{nobody_listens}");
    assert_lacks(&shell(&rig, &command, &[]).exits(1).stdout, BLOCKED);
}
