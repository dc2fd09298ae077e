//! Commands that would wait for ever, and ending them.

use serde_json::json;
use troop::protocol::{Command, EventKind, Outcome, SandboxMode, ToolStatus};
use troop::runtime::ApprovalMode;

use super::{HOLD, Lifeline, Paused, shell};
use crate::kit::pty::Terminal;
use crate::kit::{Live, Rig, Run, Say, assert_has, assert_lacks, wait_until};

/// A child, a grandchild that ignores polite signals, and one in a process group of its own.
const FAMILY: &str = "sleep 600 & (trap '' TERM HUP INT; sleep 600 & wait) & \
    (set -m; sleep 600 &); printf started; : >started; sleep 600";

#[test]
fn stdin_is_at_its_end() {
    let rig = Rig::new();
    // troop's own stdin stays open and silent.
    let call = json!({"command": "cat; grep x; read -p 'Name: ' name; echo $?"}).to_string();
    let mut command = rig.command(&["tool", "run", "shell", &call, "--yes"]);
    let mut troop = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _open = troop.stdin.take();
    assert_eq!(Run::of(troop).ok().stdout, "1\n");
}

#[test]
#[ignore = "needs git"]
fn git_waits_for_no_editor_pager_or_password() {
    let rig =
        ["EDITOR", "VISUAL", "GIT_EDITOR", "PAGER", "GIT_PAGER", "GIT_ASKPASS", "SSH_ASKPASS"]
            .iter()
            .fold(Rig::new(), |rig, name| rig.with_env(name, "sleep 600;"));
    super::git::init(&rig);
    super::git::sh(
        &rig,
        "git checkout -qb side; echo side >a.txt; git commit -qam side
         git checkout -q main; echo main >a.txt; git commit -qam main",
    );
    assert_has(&shell(&rig, "git commit --allow-empty").exits(1).stderr, "message");
    shell(&rig, "git rebase side; echo both >a.txt; git add a.txt; git rebase --continue").ok();
    assert_has(&shell(&rig, "git --paginate log").ok().stdout, "side");
    let login = "printf 'protocol=https\\nhost=localhost\\n' | git credential fill";
    assert_has(&shell(&rig, login).exits(1).stderr, "Username");
}

#[test]
fn a_timeout_ends_the_whole_tree_and_says_how_to_run_longer() {
    let rig = Rig::new();
    let lifeline = Lifeline::new(&rig);
    let call = json!({"command": format!("{HOLD} {FAMILY}"), "timeout": 2});
    let _troop = Paused::after(&rig, [Say::call("shell", call)]);
    lifeline.assert_ends();
    let result = &rig.model.tool_results()[0];
    assert!(result.starts_with("started\n[timed out after 2 s."), "{result}");
    assert_has(result, "background: true");
}

#[test]
fn an_interrupt_ends_the_whole_tree_and_keeps_the_output() {
    // A flood must not keep the interrupt from being heard.
    for command in [FAMILY, "echo started; yes started"] {
        let rig = Rig::new();
        let lifeline = Lifeline::new(&rig);
        rig.model.say([Say::shell(&format!("{HOLD} {command}"))]);
        let mut live = Live::start(&rig, |options| {
            options.approvals = ApprovalMode::Accept;
            options.sandbox = Some(SandboxMode::Off);
        });
        live.send(Command::prompt("go"));
        live.wait_for(|event| matches!(event, EventKind::ToolOutput { .. }));
        live.send(Command::Interrupt);
        let result = live.until(|event| match event {
            EventKind::ToolResult { result, .. } => Some(result.clone()),
            _ => None,
        });
        assert_eq!(
            (result.status, live.turn_end()),
            (ToolStatus::Interrupted, Outcome::Interrupted)
        );
        if command == FAMILY {
            assert_eq!(result.text, "started\n[interrupted and killed]");
        }
        lifeline.assert_ends();
    }
}

#[test]
fn commands_end_when_troop_is_killed_outright() {
    for mode in ["workspace", "off"] {
        let rig = Rig::new();
        let lifeline = Lifeline::new(&rig);
        rig.model.say([Say::shell(&format!("{HOLD} {FAMILY}"))]);
        let troop = Paused(rig.spawn(&["-p", "go", "--yes", "--sandbox", mode]));
        wait_until("the command runs", || rig.exists("started"));
        drop(troop);
        lifeline.assert_ends();
    }
}

#[test]
fn a_command_cannot_reach_the_terminal() {
    let call = json!({"command": "echo painted >/dev/tty"}).to_string();
    for mode in ["workspace", "off"] {
        let rig = Rig::new();
        let troop =
            Terminal::open(&rig, &["tool", "run", "shell", &call, "--yes", "--sandbox", mode]);
        assert_lacks(&troop.wait_for("exit status"), "painted");
    }
}
