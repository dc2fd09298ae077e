//! What holds from one command of a session to the next.

use std::fs;
use std::io::Read;
use std::net::{TcpListener, TcpStream};

use serde_json::json;
use troop::protocol::{Command, EventKind, SandboxMode, SandboxRoute};

use super::world::{CONFINED, Route, SECRET, on_host, session, shell, with_repository};
use crate::kit::server::Gate;
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks, wait_until};

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_temp_file_lasts_for_the_session() {
    for route in CONFINED {
        let rig = route.rig();
        let commands = ["echo kept > $TMPDIR/x; echo -n $TMPDIR > place", "cat $TMPDIR/x"];
        assert_has(&session(&rig, &commands, &[])[1], "kept");
        assert!(!rig.exists(rig.read("place")));
    }
    let commands = ["echo kept > /tmp/troop-test-private", "cat /tmp/troop-test-private"];
    assert_has(&session(&Route::Namespaces.rig(), &commands, &[])[1], "kept");
}

/// Runs the commands in one session, and `meanwhile` while no command runs, before the last.
pub fn with_pause(rig: &Rig, commands: &[&str], meanwhile: impl FnOnce()) -> Vec<String> {
    let (gate, (last, first)) = (Gate::default(), commands.split_last().unwrap());
    let last = Say::nothing().and_wait(&gate).and_call("shell", json!({"command": last}));
    rig.model.say(first.iter().map(|it| Say::shell(it)).chain([last, Say::text("Done.")]));
    let mut troop = rig.spawn(&["--print", "go"]);
    wait_until("the commands have run", || rig.model.chats().len() == commands.len());
    meanwhile();
    gate.open();
    troop.wait().unwrap();
    rig.model.tool_results()
}

#[test]
#[ignore = "needs perl and user namespaces"]
fn a_server_is_reached_by_the_next_command_and_from_the_host() {
    let rig = Route::Namespaces.rig();
    let serve = r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 5);
        open F, ">port"; print F $s->sockport; close F; print {$s->accept} "served\n" while 1' &
        until test -s port; do sleep 0.01; done"#;
    let fetch = "cat < /dev/tcp/127.0.0.1/$(cat port)";
    let address = || format!("127.0.0.1:{}", rig.read("port"));
    let results = with_pause(&rig, &[serve, fetch], || {
        let mut reply = String::new();
        TcpStream::connect(address()).unwrap().read_to_string(&mut reply).unwrap();
        assert_eq!(reply, "served\n");
    });
    assert_has(&results[1], "served");
    wait_until("the port is free again", || TcpListener::bind(address()).is_ok());
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn what_the_user_does_between_commands_is_kept_and_protected() {
    for route in CONFINED {
        let rig = route.rig();
        let last = "cat app/.env ~/.aws/key; git config core.pager x; cat ~/notes";
        let results = with_pause(&rig, &["true", "true ", "true  ", last], || {
            with_repository(&rig);
            on_host(&rig, "git config alias.st status; mkdir .troop").ok();
            rig.write("app/.env", format!("TOKEN={SECRET}"));
            rig.write(rig.home.join(".aws/key"), "aws-key");
            rig.write(rig.home.join("notes"), "new notes");
        });
        assert_lacks(&results[3], SECRET);
        assert_lacks(&results[3], "aws-key");
        assert_has(&results[3], "new notes");
        on_host(&rig, "git config alias.st; test -d .troop; ! git config core.pager").ok();
    }
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn what_appears_deep_in_a_large_workspace_is_protected_at_once() {
    for route in CONFINED {
        let rig = route.rig();
        on_host(&rig, "mkdir -p a/{1..300} z/{new,moved,again}/deep/er z/held $OUT/in/side").ok();
        let _held = fs::File::open(rig.workspace.join("z/held")).unwrap();
        let last = "cat z/*/*/.e* z/*/*/*/.e*; git -C z/new config core.pager x";
        let results = with_pause(&rig, &["true", "true ", "true  ", last], || {
            let changes = "cd z; git init -q new; mv moved $OUT; mv $OUT/in moved
                rm -r again held; mkdir -p {again,held}/deep/er
                echo secret | tee {new,again,held}/deep/er/.env moved/side/.env";
            on_host(&rig, changes).ok();
        });
        assert_eq!(results[3].matches("hides this file").count(), 4, "{}", results[3]);
        on_host(&rig, "test -z $(git -C z/new config core.pager)").ok();
    }
}

#[test]
#[ignore = "needs Landlock"]
fn with_landlock_a_job_cannot_read_an_env_file_that_the_user_replaces() {
    let rig = Route::Landlock4.rig();
    rig.write(".env", "A=1\n");
    let job = "(until test -e go; do sleep 0.01; done; cat .env > seen; touch done) &";
    with_pause(&rig, &[job, "true"], || {
        on_host(&rig, "echo A=2 > new; mv new .env; touch go").ok();
        wait_until("the job has read it", || rig.exists("done"));
    });
    assert_has(&rig.read("seen"), "hides this file");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_file_that_the_user_replaces_in_a_cache_is_seen() {
    let rig = Route::Namespaces.rig();
    rig.write(rig.home.join(".cache/old"), "before");
    let read = "cat ~/.cache/old ~/.cache/new";
    let results = with_pause(&rig, &[read, "true", read], || {
        on_host(&rig, "cd ~/.cache; rm old; echo replaced > old; echo added > new").ok();
    });
    assert_has(&results[2], "replaced\nadded");
}

#[test]
#[ignore = "needs git and Landlock"]
fn a_hook_that_a_job_plants_later_is_set_aside_when_the_session_ends() {
    let rig = Route::Landlock4.rig();
    with_repository(&rig);
    let job =
        "(until test -e go; do sleep 0.01; done; echo x > .git/hooks/pre-commit; sleep 600) &";
    let gate = Gate::default();
    rig.model.say([Say::shell(job), Say::text("Done.").and_wait(&gate)]);
    let mut troop = rig.spawn(&["--print", "go"]);
    wait_until("the command has run", || rig.model.chats().len() == 2);
    rig.write("go", "");
    wait_until("the hook is planted", || rig.exists(".git/hooks/pre-commit"));
    gate.open();
    troop.wait().unwrap();
    assert!(!rig.exists(".git/hooks/pre-commit"));
    on_host(&rig, "ls $TROOP_HOME/data/workspaces/*/set-aside/*/pre-commit").ok();
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn the_sandbox_puts_nothing_in_the_workspace() {
    for route in CONFINED {
        let rig = route.rig();
        with_repository(&rig);
        rig.write(".env", "TOKEN=committed-value\n");
        on_host(&rig, "git add .env; git commit -qm env; echo x > new").ok();
        let look = "git status --short --ignored; ls -A . .git";
        let before = on_host(&rig, look).ok().stdout;
        assert_eq!(shell(&rig, look, &[]).ok().stdout.trim(), before.trim());
        assert_eq!(on_host(&rig, look).ok().stdout, before);
    }
}

#[test]
#[ignore = "needs git and user namespaces"]
fn the_cover_of_an_env_file_is_never_committed() {
    let rig = Route::Namespaces.rig();
    with_repository(&rig);
    rig.write(".env", format!("TOKEN={SECRET}\n"));
    shell(&rig, "echo x > new; git add -A && git commit -qm all", &[]).ok();
    assert_eq!(on_host(&rig, "git ls-files").ok().stdout, "new\ntracked\n");

    on_host(&rig, "git add .env; git commit -qm env; echo MORE=1 >> .env").ok();
    assert_lacks(&shell(&rig, "base64 .env; git commit -qam again", &[]).stdout, "VE9LRU4");
    assert_lacks(&on_host(&rig, "git log -p").ok().stdout, "sandbox");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_program_that_embeds_troop_is_sandboxed_and_can_switch_modes() {
    let rig = Rig::new();
    let mut live = Live::start(&rig, |_| {});
    let modes = [SandboxMode::Workspace, SandboxMode::ReadOnly, SandboxMode::Workspace];
    for (round, mode) in modes.into_iter().enumerate() {
        live.send(Command::SetSandbox { mode });
        let route = live.until(|event| match event {
            EventKind::Sandbox(status) if status.mode == mode => Some(status.route),
            _ => None,
        });
        assert_eq!(route, SandboxRoute::Namespaces);
        let touch = |name| Say::shell(&format!("touch {name}{round}"));
        rig.model.say([touch("a"), touch("b"), Say::text("Done.")]);
        live.turn("go");
    }
    live.quit();
    let mut names: Vec<_> =
        fs::read_dir(&rig.workspace).unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["a0", "a2", "b0", "b2"]);
}

#[test]
#[ignore = "needs util-linux, user namespaces and Landlock"]
fn without_user_namespaces_landlock_takes_over() {
    let rig = Route::Namespaces.rig();
    // The limit holds only inside the namespace that `unshare` makes for this test.
    let limited = "echo 0 > /proc/sys/user/max_user_namespaces; exec \"$@\"";
    let arguments = json!({"command": "touch inside; touch $OUT/new"}).to_string();
    let troop = [crate::kit::rig::BINARY, "tool", "run", "shell", &arguments];
    let words = [&["-Ur", "sh", "-ec", limited, "sh"][..], &troop].concat();
    let run = crate::kit::Run::of(rig.program("unshare", &words).spawn().unwrap()).exits(3);
    assert_has(&run.stderr, "Permission denied");
    assert!(rig.exists("inside") && !rig.exists("../outside/new"));
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn links_that_one_command_plants_do_not_mislead_the_sandbox_for_the_next() {
    for route in CONFINED {
        let rig = route.rig();
        with_repository(&rig);
        rig.write(rig.home.join(".ssh/config"), SECRET);
        rig.write("granted/file", "");
        let plant = "rm -r granted; ln -s $OUT granted; ln -sf ~/.ssh/config .git/info/exclude
            touch .env; mkdir a; echo gitdir: ~/.ssh > a/.git";
        let results = session(
            &rig,
            &[plant, "cat .git/info/exclude; touch granted/new; echo ran"],
            &["--allow", "write:granted", "--allow", "write:../home"],
        );
        assert_has(&results[1], "ran");
        assert_lacks(&results[1], SECRET);
        assert!(!rig.exists("../outside/new"));
        assert_eq!(rig.read(rig.home.join(".ssh/config")), SECRET);
    }
}
