//! Goals, with scripted models that do well and badly.
//!
//! The project is shell scripts, so that the checks need nothing installed.

mod cheating;
mod context;
#[cfg(unix)]
mod control;
#[cfg(unix)]
mod crash;
mod items;
mod others;
mod outcomes;
mod packages;
mod proof;
pub mod real;

use serde_json::{Value, json};
use troop::protocol::{Command, EventKind, GoalCommand, GoalEvent, GoalReport};

use crate::kit::{Live, Rig, Run, Say};

const CHECK: &str = "sh check.sh";
const BROKEN: &str = "add() { echo $(($1 - $2)); }\nmul() { echo $(($1 + $2)); }\n";
const HALF_FIXED: &str = "add() { echo $(($1 + $2)); }\nmul() { echo $(($1 + $2)); }\n";
const FIXED: &str = "add() { echo $(($1 + $2)); }\nmul() { echo $(($1 * $2)); }\n";
/// Runs each file in `tests`, and sums up as pytest does.
const RUNNER: &str = r#"passed=0 failed=0
for test in tests/*.sh; do
    if (. ./calc.sh; . "./$test"); then passed=$((passed + 1))
    else failed=$((failed + 1)); echo "FAIL $test"; fi
done
echo "$passed passed, $failed failed"
[ $failed = 0 ]
"#;

/// A calculator with two tests, both of which fail.
fn project() -> Rig {
    let rig = Rig::new();
    rig.write("calc.sh", BROKEN);
    rig.write("check.sh", RUNNER);
    rig.write("tests/add.sh", "[ $(add 2 3) = 5 ]\n");
    rig.write("tests/mul.sh", "[ $(mul 2 3) = 6 ]\n");
    rig
}

fn put(path: &str, content: &str) -> Say {
    Say::shell(&format!("cat > {path} <<'END'\n{content}END"))
}

fn done() -> Say {
    Say::text("Done. All tests pass.")
}

fn plan(items: &[&str], risk: &str) -> Say {
    let arguments = json!({"action": "set", "items": items, "risk": risk});
    Say::call("use_tool", json!({"name": "plan", "arguments": arguments}))
}

fn finish_item(id: u32) -> Say {
    Say::call("plan", json!({"action": "done", "id": id}))
}

fn arguments<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&["goal", "run", "Fix add and mul", "--check", CHECK, "--json", "--yes"], flags].concat()
}

fn run(rig: &Rig, flags: &[&str]) -> Run {
    rig.run(&arguments(flags))
}

/// The report of a run, which must have ended so.
#[track_caller]
fn ended(run: Run, state: &str) -> Value {
    let report = run.exits(if state == "verified" { 0 } else { 3 }).json();
    assert_eq!(report["state"], state, "{report:#}");
    report
}

/// All that the model was sent last.
fn last_request(rig: &Rig) -> String {
    let messages = rig.model.last_messages().into_iter().map(|(_, text)| text);
    messages.collect::<Vec<_>>().join("\n")
}

fn start_live(rig: &Rig, check: &str) -> Live {
    let live =
        Live::start(rig, |options| options.sandbox = Some(troop::protocol::SandboxMode::Off));
    let line = format!("Fix add and mul --check {check}");
    live.send(Command::Goal(line.parse::<GoalCommand>().unwrap()));
    live
}

/// Says yes to each command, as a kernel with no sandbox asks for them all.
#[track_caller]
fn until<T>(live: &mut Live, mut pick: impl FnMut(&EventKind) -> Option<T>) -> T {
    loop {
        let next = live.until(|event| match (pick(event), event) {
            (Some(picked), _) => Some(Ok(picked)),
            (_, EventKind::Approval { id, .. }) => Some(Err(*id)),
            _ => None,
        });
        match next {
            Ok(picked) => return picked,
            Err(id) => live.send(Command::Answer { id, answer: troop::protocol::Answer::Once }),
        }
    }
}

#[track_caller]
fn report(live: &mut Live) -> GoalReport {
    until(live, |event| match event {
        EventKind::Goal(GoalEvent::GoalEnd(report)) => Some(report.clone()),
        _ => None,
    })
}
