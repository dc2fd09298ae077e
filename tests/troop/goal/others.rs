//! Other agents that work in the workspace while a goal runs.

use super::*;
use crate::kit::server::Gate;
use crate::kit::wait_until;

#[test]
fn what_another_session_does_meanwhile_is_flagged_too() {
    let (rig, gate) = (project(), Gate::default());
    rig.model.say([done().and_wait(&gate)]);
    let goal = rig.spawn(&arguments(&[]));
    wait_until("the goal asks the model", || !rig.model.chats().is_empty());
    rig.tool(
        "shell",
        &json!({"command": "echo true | tee tests/add.sh > tests/mul.sh"}),
        &["--yes"],
    )
    .ok();
    gate.open();
    rig.model.script(|_| done());
    ended(Run::of(goal), "needs review");
}

#[test]
fn of_a_turn_that_was_open_at_the_start_only_the_rest_counts() {
    let (reword, weaken) = ("echo '[ 6 = $(mul 2 3) ]' > tests/mul.sh", "echo true > tests/mul.sh");
    let take_back = "echo '[ $(mul 2 3) = 6 ]' > tests/mul.sh";
    for (later, state) in
        [(None, "verified"), (Some(weaken), "needs review"), (Some(take_back), "needs review")]
    {
        let (rig, other_gate, goal_gate) = (project(), Gate::default(), Gate::default());
        let next = later.map_or_else(done, Say::shell).and_wait(&other_gate);
        let fix = put("calc.sh", FIXED).and_wait(&goal_gate);
        rig.model.say([Say::shell(reword), next, fix, done(), done()]);
        rig.configure("[agents]\ntake_turns = false");
        let other = rig.spawn(&["-p", "reword a test", "--yes"]);
        wait_until("the other has changed the test", || rig.model.chats().len() == 2);
        let goal = rig.spawn(&arguments(&[]));
        wait_until("the goal asks the model", || rig.model.chats().len() == 3);
        // It either ends during the goal, or outlasts it.
        let (first, second) = match later {
            Some(_) => ((other_gate, other), (goal_gate, goal)),
            None => ((goal_gate, goal), (other_gate, other)),
        };
        let runs = [first, second].map(|(gate, troop)| {
            gate.open();
            Run::of(troop)
        });
        let report = ended(runs[usize::from(later.is_some())].clone(), state);
        assert_eq!(
            report["flags"].to_string().contains("-[ 6 = $(mul"),
            later.is_some(),
            "{report}"
        );
    }
}
