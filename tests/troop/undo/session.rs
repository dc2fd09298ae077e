//! Diffs, previews and rewinds, as the workbench asks for them.

use serde_json::json;
use troop::protocol::{
    Command, DiffSpan, EventKind, PastTurn, RestoreReport, RestoreTarget, RewindScope, UndoCommand,
    UndoEvent,
};

use super::{numbered, open_database, shell, write_call};
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks};

fn ask(live: &mut Live, command: UndoCommand) -> UndoEvent {
    live.send(Command::Undo(command));
    live.until(|event| match event {
        EventKind::Undo(UndoEvent::Checkpoint { .. }) => None,
        EventKind::Undo(answer) => Some(answer.clone()),
        _ => None,
    })
}

fn restore(live: &mut Live, target: RestoreTarget, preview: bool) -> Result<RestoreReport, String> {
    match ask(live, UndoCommand::Restore { target, preview }) {
        UndoEvent::Restore(report) => Ok(report),
        UndoEvent::UndoFailed { reason } => Err(reason),
        other => panic!("{other:?}"),
    }
}

fn turns(live: &mut Live) -> Vec<PastTurn> {
    let UndoEvent::Turns { turns } = ask(live, UndoCommand::ListTurns) else { panic!() };
    turns
}

/// Each file's name and hunks.
fn diff(live: &mut Live, span: DiffSpan) -> String {
    let UndoEvent::Diff { diffs, .. } = ask(live, UndoCommand::Diff { span }) else { panic!() };
    diffs.iter().map(|diff| format!("{}\n{}", diff.path, diff.hunks)).collect()
}

fn turn(rig: &Rig, live: &mut Live, prompt: &str, calls: impl IntoIterator<Item = Say>) {
    rig.model.say(calls.into_iter().chain([Say::text("Done.")]));
    live.turn(prompt);
}

/// Three turns, each of which writes a file with its prompt for a name.
fn three_turns(rig: &Rig) -> (Live, Vec<PastTurn>) {
    let mut live = Live::start(rig, |_| {});
    for name in ["one", "two", "three"] {
        turn(rig, &mut live, name, [write_call(name, "text\n")]);
    }
    let turns = turns(&mut live);
    (live, turns)
}

fn files(rig: &Rig) -> [bool; 3] {
    ["one", "two", "three"].map(|name| rig.exists(name))
}

/// What the user and troop have said to the model, as of a new turn.
fn told(rig: &Rig, live: &mut Live) -> Vec<String> {
    turn(rig, live, "next", []);
    let messages = rig.model.last_messages().into_iter();
    messages.filter(|(role, _)| role == "user").map(|(_, text)| text).collect()
}

#[test]
fn a_rewind_of_both_is_previewed_made_and_redone() {
    let rig = Rig::new();
    let (mut live, past) = three_turns(&rig);
    let listed: Vec<_> = past.iter().map(|turn| (turn.title.as_str(), turn.files)).collect();
    assert_eq!(listed, [("one", 1), ("two", 1), ("three", 1)]);
    let target = RestoreTarget::Rewind { turn: past[1].seq, scope: RewindScope::Both };

    let preview = restore(&mut live, target, true).unwrap();
    assert_eq!(preview.turns, ["two", "three"]);
    assert_has(&preview.diffs[0].hunks, "-text");
    assert_eq!((files(&rig), turns(&mut live).len()), ([true; 3], 3));

    let report = restore(&mut live, target, false).unwrap();
    assert_eq!((report.restored, report.prompt), (preview.restored, Some("two".into())));
    assert_eq!((files(&rig), turns(&mut live).len()), ([true, false, false], 1));

    assert!(restore(&mut live, RestoreTarget::Redo, false).unwrap().conversation);
    assert_eq!((files(&rig), turns(&mut live)), ([true; 3], past));

    restore(&mut live, target, false).unwrap();
    assert_eq!(told(&rig, &mut live), ["one", "next"]);
}

#[test]
fn a_rewind_of_the_conversation_leaves_the_files() {
    let rig = Rig::new();
    let (mut live, past) = three_turns(&rig);
    let target = RestoreTarget::Rewind { turn: past[0].seq, scope: RewindScope::Conversation };
    restore(&mut live, target, false).unwrap();
    assert_eq!((files(&rig), told(&rig, &mut live)), ([true; 3], vec!["next".into()]));
    assert_has(&restore(&mut live, RestoreTarget::Redo, false).unwrap_err(), "nothing to redo");
    assert_has(&restore(&mut live, target, false).unwrap_err(), "no such turn");
}

#[test]
fn a_rewind_of_the_files_is_told_to_the_model() {
    let rig = Rig::new();
    let (mut live, past) = three_turns(&rig);
    let target = RestoreTarget::Rewind { turn: past[1].seq, scope: RewindScope::Files };
    assert_eq!(restore(&mut live, target, false).unwrap().prompt, None);
    assert_eq!(files(&rig), [true, false, false]);
    assert_has(&told(&rig, &mut live)[3], "2 turns:\n- \"two\" and later turns: three, two\n");
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn a_rewind_past_what_was_pruned_is_refused() {
    let rig = Rig::new();
    let (mut live, past) = three_turns(&rig);
    open_database(&rig).execute("UPDATE records SET at = 0 WHERE title = 'one'", []).unwrap();
    shell(&rig, "touch brief; rm brief");
    let to = |at: usize| RestoreTarget::Rewind { turn: past[at].seq, scope: RewindScope::Both };
    assert_has(&restore(&mut live, to(0), false).unwrap_err(), "no longer reach back");
    assert_eq!((files(&rig), turns(&mut live).len()), ([true; 3], 3));
    restore(&mut live, to(1), false).unwrap();
}

#[test]
fn a_session_undoes_its_own_turns_or_else_those_from_before_it() {
    let rig = Rig::new();
    shell(&rig, "touch one");
    let mut live = Live::start(&rig, |_| {});
    assert_eq!(turns(&mut live), []);
    assert_eq!(restore(&mut live, RestoreTarget::Undo, true).unwrap().restored[0].path, "one");
    turn(&rig, &mut live, "two", [write_call("two", "")]);
    live.wait_for(|event| matches!(event, EventKind::Undo(UndoEvent::Checkpoint { .. })));
    shell(&rig, "touch three");
    restore(&mut live, RestoreTarget::Undo, false).unwrap();
    assert_eq!(files(&rig), [true, false, true]);
    assert_has(&restore(&mut live, RestoreTarget::Undo, false).unwrap_err(), "nothing to undo");
}

#[test]
fn diffs_show_the_agents_lines_and_no_secrets() {
    let rig = Rig::new();
    let mut live = Live::start(&rig, |_| {});
    rig.write("file", numbered(1..=30));
    let edit = |line: u32| {
        let old = format!("line {line}\n");
        let edit = json!({"path": "file", "old_string": old, "new_string": "agent\n"});
        [Say::call("read", json!({"path": "file"})), Say::call("edit", edit)]
    };
    turn(&rig, &mut live, "first", edit(2).into_iter().chain([write_call(".env", "KEY=hush\n")]));
    assert_lacks(&diff(&mut live, DiffSpan::LastTurn), "hush");
    rig.write("file", rig.read("file").replace("line 15", "user"));
    turn(&rig, &mut live, "second", edit(29));

    let changed = |diff: String| -> Vec<_> {
        diff.lines().filter(|line| !line.starts_with([' ', '@'])).map(String::from).collect()
    };
    assert_eq!(changed(diff(&mut live, DiffSpan::LastTurn)), ["file", "-line 29", "+agent"]);
    let session = [".env", "file", "-line 2", "+agent", "-line 29", "+agent"];
    assert_eq!(changed(diff(&mut live, DiffSpan::Session)), session);
}
