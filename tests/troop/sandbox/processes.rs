//! A command's whole tree ends with it, and nothing in it waits for a person.

use std::fs::{self, File};

use serde_json::json;

use super::world::{CONFINED, Route, SECRET, session, shell};
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

const ROUTES: [Route; 3] = [Route::Off, Route::Namespaces, Route::Landlock4];

/// An orphan in a session of its own, which holds a lock for as long as it lives.
const ESCAPE: &str = "(setsid flock lock sh -c 'touch held; exec sleep 600' &> /dev/null &)
    until test -e held; do sleep 0.01; done";

fn is_held(rig: &Rig) -> bool {
    File::open(rig.workspace.join("lock")).unwrap().try_lock().is_err()
}

#[test]
#[ignore = "needs util-linux, user namespaces and Landlock"]
fn killing_a_job_ends_an_orphan_that_left_its_session() {
    for route in ROUTES {
        let rig = route.rig();
        let kill = Say::call("jobs", json!({"action": "kill", "id": 1}));
        let still_held = Say::shell("flock -n lock true || echo held");
        let released = Say::shell("flock -w 50 lock echo released");
        rig.model.say([Say::shell(ESCAPE), still_held, kill, released, Say::text("Done.")]);
        rig.run(&["--print", "go", "--yes"]).ok();
        let results = rig.model.tool_results();
        assert_has(&results[1], "held");
        assert_has(&results[3], "released");
    }
}

#[test]
#[ignore = "needs util-linux, user namespaces and Landlock"]
fn when_troop_is_killed_its_commands_and_temp_folder_go_too() {
    for route in ROUTES {
        let rig = route.rig();
        let temp = rig.root.join("temp");
        fs::create_dir(&temp).unwrap();
        let rig = rig.with_env("TMPDIR", &temp);
        rig.model.say([Say::shell(&format!("{ESCAPE}; sleep 600"))]);
        let mut troop = rig.spawn(&["--print", "go", "--yes"]);
        wait_until("the orphan runs", || rig.exists("held"));
        assert!(is_held(&rig));

        troop.kill().unwrap();
        troop.wait().unwrap();
        wait_until("the orphan has ended", || !is_held(&rig));
        wait_until("the temp folder is gone", || fs::read_dir(&temp).unwrap().next().is_none());
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_command_has_no_terminal_no_input_and_no_provider_key() {
    for route in ROUTES {
        let rig = route.rig().with_env("OPENAI_API_KEY", SECRET).with_env("EDITOR", "vi");
        let command = "cat; readlink /proc/self/fd/0; echo tty $(cut -d' ' -f7 /proc/self/stat)
            echo \"editor $EDITOR, key ${OPENAI_API_KEY-unset}\"; ls /proc/self/fd | xargs";
        let terminal = crate::kit::pty::Terminal::open(
            &rig,
            &["tool", "run", "shell", &json!({"command": command}).to_string(), "--yes"],
        );
        let screen = terminal.wait_for("0 1 2");
        assert_has(&screen, "/dev/null\ntty 0\neditor true, key unset\n0 1 2 3\n");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_script_arrives_whole_and_its_status_comes_back() {
    let rig = Route::Namespaces.rig();
    let text = "é \\n $x `y` \"z\"\t\r\n".repeat(5000);
    shell(&rig, &format!("cat > copy <<'END'\n{text}END"), &[]).ok();
    assert_eq!(rig.read("copy"), text);
    assert_has(&shell(&rig, "exit 42", &[]).stdout, "exit status 42");
    assert_has(&shell(&rig, "kill -TERM $$", &[]).stdout, "exit status 143");
    assert_has(&shell(&rig, "nonesuch", &[]).stdout, "bash: line 1: nonesuch: command not found");
    assert_lacks(&shell(&rig, "yes | head -1", &[]).ok().stdout, "Broken pipe");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn one_command_can_stop_what_another_left_running() {
    for route in CONFINED.into_iter().chain([Route::Landlock]) {
        let commands = ["sleep 600 & echo $! > pid", "kill $(cat pid) && echo stopped"];
        assert_has(&session(&route.rig(), &commands, &[])[1], "stopped");
    }
}

#[test]
fn a_temp_folder_that_outlived_its_session_goes_with_the_next_command() {
    let rig = Rig::new();
    let temp = rig.root.join("temp");
    fs::create_dir(&temp).unwrap();
    let rig = rig.with_env("TMPDIR", &temp);
    let folders = || fs::read_dir(&temp).unwrap().count();
    // This makes the folder but starts no helper, which is how an idle avatar rests.
    rig.model.say([
        Say::call("read", json!({"path": "/tmp/troop-no-such-file"})),
        Say::nothing().and_stall(),
    ]);
    let mut troop = rig.spawn(&["--print", "go"]);
    wait_until("the call has run", || rig.model.chats().len() == 2);
    shell(&rig, "true", &["--yes"]).ok();
    wait_until("only the folder of the session that runs is left", || folders() == 1);

    troop.kill().unwrap();
    troop.wait().unwrap();
    assert_eq!(folders(), 1);
    shell(&rig, "true", &["--yes"]).ok();
    wait_until("no folder is left", || folders() == 0);
}

#[test]
#[ignore = "needs procps, user namespaces and Landlock"]
fn commands_that_share_keepers_get_nothing_of_each_other() {
    for route in CONFINED {
        let rig = route.rig();
        let mut commands = Vec::new();
        for round in 0..8 {
            commands.push(format!("cd /; umask 77; export LEFT=1; ulimit -n 9; exit {round}"));
            commands.push(format!("echo {round} $LEFT $(umask) $(ulimit -n) ${{PWD##*/}}"));
        }
        commands.push("ps -o pid= --ppid $(ps -o ppid= $PPID) | wc -l".into());
        let results = session(&rig, &Vec::from_iter(commands.iter().map(String::as_str)), &[]);
        let first = results[1].strip_prefix('0').unwrap();
        assert!(first.trim().ends_with("project") && !first.contains("0077"), "{first}");
        for round in 1..8 {
            assert_has(&results[2 * round], &format!("status {round}"));
            assert_eq!(results[2 * round + 1], format!("{round}{first}"));
        }
        assert!(results[16].trim().parse::<u32>().unwrap() < 12, "{}", results[16]);
    }
}
