//! What comes while a command is already running.

use serde_json::json;

use super::session::with_pause;
use super::world::{CONFINED, Route, SECRET, on_host, session, shell, with_repository};
use crate::kit::server::Gate;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

/// Waits for the user's change, and then until `reach` no longer works.
fn trying(reach: &str) -> String {
    format!(
        "touch ready; until test -e go; do sleep 0.01; done
        while {reach}; do sleep 0.01; done; touch kept-out"
    )
}

/// The user makes a change beside a job, which must lose its reach.
fn beside_a_job(rig: &Rig, change: &str, reach: &str) {
    with_pause(rig, &[&format!("({}) &> /dev/null &", trying(reach)), "true"], || {
        on_host(rig, &format!("{change}; touch go")).ok();
        wait_until(&format!("`{reach}` fails"), || rig.exists("kept-out"));
    });
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn a_job_is_kept_from_a_secret_that_the_user_makes_or_replaces() {
    for route in CONFINED {
        for (before, change, file) in [
            ("true", "echo secret > new; mv new .env", ".env"),
            ("true", "mv .env .env~; echo secret > .env", ".env"),
            ("true", "echo secret > .env.local", ".env.local"),
            ("true", "mkdir -p a/b/c; echo secret > a/b/c/.env", "a/b/c/.env"),
            ("mkdir -p a/{1..200}", "echo secret > a/77/.env", "a/77/.env"),
            ("true", "mkdir -p ~/.config/gh; echo secret > ~/.config/gh/key", "~/.config/gh/key"),
            ("echo > ~/.netrc", "echo secret > ~/new; mv ~/new ~/.netrc", "~/.netrc"),
            ("echo > .env.a; git add .env.a; git commit -qm a", "echo secret > .env.a", ".env.a"),
        ] {
            let rig = route.rig();
            with_repository(&rig);
            on_host(&rig, &format!("echo A=1 > .env; mkdir ~/.config; {before}")).ok();
            beside_a_job(&rig, change, &format!("grep secret {file}"));
            on_host(&rig, &format!("grep secret {file}")).ok();
        }
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_job_that_loads_a_saved_env_file_gets_the_comment() {
    for (route, file) in CONFINED.into_iter().flat_map(|it| [(it, ".env"), (it, ".env.local")]) {
        let rig = route.rig();
        rig.write(".env", "A=1\n");
        let change = format!("echo A=2 > new; mv new {file}");
        beside_a_job(&rig, &change, &format!("! grep 'hides this file' {file}"));
    }
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn a_committed_env_file_is_open_to_new_commands_once_it_is_as_committed_again() {
    for route in CONFINED {
        let rig = route.rig();
        with_repository(&rig);
        on_host(&rig, "echo A=1 | tee .env .env.local; git add .env; git commit -qm env").ok();
        let job = format!("({}) &> /dev/null &", trying("cat .env"));
        let results = with_pause(&rig, &[&job, "cat .env"], || {
            on_host(&rig, "cp -p .env $OUT/old; echo B=2 >> .env; touch go").ok();
            wait_until("the job cannot read it", || rig.exists("kept-out"));
            on_host(&rig, "cp -p $OUT/old .env").ok();
        });
        assert_has(&results[1], "A=1");
    }
}

#[test]
#[ignore = "needs git and Landlock"]
fn a_job_outlasts_a_slow_checkout_of_a_committed_env_file() {
    let rig = Route::Landlock4.rig();
    with_repository(&rig);
    let branch = "git config filter.slow.smudge 'sleep 0.3; cat'; git checkout -qb other
        echo A=1 > .env; echo 'last filter=slow' > .gitattributes; echo x > last
        git add .; git commit -qm other; git checkout -q -";
    on_host(&rig, branch).ok();
    let results =
        with_pause(&rig, &["sleep 600 & echo $! > pid", "ps -o comm= $(cat pid)"], || {
            on_host(&rig, "git checkout -q other").ok();
        });
    assert_eq!(results[1].trim(), "sleep");
}

#[test]
#[ignore = "needs git and user namespaces"]
fn a_job_cannot_write_the_git_config_that_the_user_has_saved() {
    let rig = Route::Namespaces.rig();
    with_repository(&rig);
    beside_a_job(&rig, "git config alias.st status", "test -w .git/config");
    on_host(&rig, "git config alias.st").ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_command_in_the_foreground_is_kept_from_a_replaced_env_file() {
    let rig = Route::Namespaces.rig();
    rig.write(".env", "A=1\n");
    rig.model.say([Say::shell(&trying("grep -q secret .env")), Say::text("Done.")]);
    let mut troop = rig.spawn(&["--print", "go"]);
    wait_until("the command runs", || rig.exists("ready"));
    on_host(&rig, "echo secret > new; mv new .env; touch go").ok();
    wait_until("it cannot read the file", || rig.exists("kept-out"));
    troop.wait().unwrap();
}

#[test]
#[ignore = "needs util-linux and Landlock"]
fn a_job_that_landlock_cannot_keep_from_a_new_secret_is_ended() {
    let rig = Route::Landlock4.rig();
    let job = "flock lock sh -c 'touch held; exec sleep 600' # .env";
    let job = Say::call("shell", json!({"command": job, "background": true}));
    let gate = Gate::default();
    let read = Say::nothing().and_wait(&gate).and_call("jobs", json!({"action": "read"}));
    let make = Say::shell("until test -e held; do sleep 0.01; done; echo A=1 > .env");
    rig.model.say([job, make, read, Say::text("Done.")]);
    let mut troop = rig.spawn(&["--print", "go"]);
    wait_until("the file is made", || rig.exists(".env"));
    on_host(&rig, "flock -w 50 lock true").ok();
    gate.open();
    troop.wait().unwrap();
    let told = rig.model.tool_results().concat();
    assert_has(&told, "ended a job that could have read the new .env. Start it again.");
    assert!(!told.contains("blocked"), "{told}");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_command_keeps_the_env_file_that_it_makes_until_it_ends() {
    for route in CONFINED {
        let rig = route.rig();
        rig.write(".env.local", "");
        let make = "echo A=1 > .env; sleep 0.3; echo B=2 >> .env; grep -c = .env";
        let results = session(&rig, &["sleep 600 &", make, "cat .env"], &[]);
        assert_eq!(results[1].trim(), "2");
        assert_has(&results[2], "hides this file");
    }
}

#[test]
#[ignore = "needs perl, user namespaces and Landlock"]
fn the_users_terminals_cannot_be_opened() {
    let pty = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
    let name = pty.master.tty_name().unwrap();
    let attempts = format!(
        "perl -e 'sysopen F, $ARGV[0], $_ and print qq(opened ) for 0, 1, 2, 0x42, 0x102' {0}
        chmod u+r {0} && echo changed; script -qec 'tty; echo own > /dev/tty' /dev/null",
        name.display()
    );
    let free = shell(&Route::Off.rig(), &attempts, &["--yes"]).stdout;
    assert_has(&free, &format!("{}changed", "opened ".repeat(5)));
    for (route, file) in CONFINED.into_iter().flat_map(|it| [(it, ".env"), (it, "plain")]) {
        let rig = route.rig();
        rig.write(file, SECRET);
        let output = shell(&rig, &attempts, &[]).stdout;
        assert_has(&output, "own");
        ["opened", "changed\n"].iter().for_each(|sign| assert_lacks(&output, sign));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "needs perl and Landlock"]
fn where_no_call_can_be_answered_commands_ask_and_stay_confined() {
    // As some containers do, this takes the one listener that a process can have.
    const LISTEN: &str = "syscall 157, 38, 1, 0, 0, 0; $allow = pack 'SCCL', 6, 0, 0, 0x7fff0000;
        $fd = syscall 317, 1, 8, $program = pack 'Sx6P', 1, $allow; die $! if $fd < 0;
        syscall 72, $fd, 2, 0; exec @ARGV";
    let mut rig = Route::Landlock4.rig();
    rig.launch = vec!["perl", "-e", LISTEN, crate::kit::rig::BINARY];
    assert_has(&rig.run(&["doctor"]).stdout, "permissions and times");
    shell(&rig, "chmod 777 $OUT/file", &[]).exits(3);
    on_host(&rig, "! test -x $OUT/file").ok();
    shell(&rig, "mkdir inside ../outside/new", &["--allow", "command:mkdir"]);
    assert!(rig.exists("inside") && !rig.exists("../outside/new"));
}
