//! Finding, copying and leaving sessions.

use super::{IDLE, open, turn};
use crate::kit::pty::key;
use crate::kit::{Rig, Say, assert_has, assert_lacks};

fn titles(rig: &Rig) -> Vec<String> {
    let sessions = rig.run(&["session", "list", "--json"]).ok().json();
    sessions.as_array().unwrap().iter().map(|it| it["title"].as_str().unwrap().into()).collect()
}

#[test]
fn the_picker_searches_previews_renames_deletes_and_opens() {
    let rig = Rig::new();
    rig.model.say([Say::text("It is **per invoice**."), Say::text("Nothing much.")]);
    for prompt in ["how is tax rounded?", "what is new?"] {
        rig.run(&["-p", prompt]).ok();
    }
    let terminal = open(&rig, &[]);
    terminal.send(key::ctrl('s')).wait_for("Nothing much.");
    terminal.send(key::ctrl('d')).wait_for("Delete this session");
    terminal.send("y").wait_for("Deleted: what is new?");
    terminal.send("invoi").wait_until("the text is found", |text| {
        text.contains("Search: invoi")
            && text.contains("Match: ")
            && text.contains("It is per invoice.")
    });
    terminal.send(key::ENTER).wait_for("✓ model");

    terminal.enter("/rename VAT").wait_for("Renamed to: VAT");
    terminal.enter("/export notes.md").wait_for("Wrote notes.md");
    assert_has(&rig.read("notes.md"), "# VAT");
    assert_has(&rig.read("notes.md"), "It is **per invoice**.");
    assert_eq!(titles(&rig), ["VAT"]);
}

#[test]
fn esc_twice_edits_an_earlier_message_in_a_fork() {
    let rig = Rig::new();
    rig.model.say(["One.", "Two.", "Three."].map(Say::text));
    let terminal = open(&rig, &[]);
    turn(&terminal, "first", "One.");
    turn(&terminal, "second", "Two.");
    terminal.send(key::ESC.repeat(2)).wait_for("Edit an earlier message  (2)");
    terminal.send(key::ENTER).wait_until("the fork is open", |text| {
        text.contains("To go back") && text.contains("One.") && text.contains("❯ second")
    });
    assert_lacks(&turn(&terminal, " thoughts", "Three."), "Two.");
    assert_has(&rig.model.chats()[2].text(), "second thoughts");
    assert_lacks(&rig.model.chats()[2].text(), "Two.");
    assert_has(&rig.run(&["session", "search", "Two"]).ok().stdout, "Two.");
    assert_eq!(titles(&rig).len(), 2);
}

#[test]
fn a_resumed_session_has_its_panes_as_they_were_left() {
    let rig = Rig::new();
    rig.model.say([Say::text("One.")]);
    let mut terminal = open(&rig, &[]);
    turn(&terminal, "first", "One.");
    terminal.enter("/layout").send(" ").wait_for_no("╭ Goal");
    terminal.send(key::ESC).enter("/trace").wait_for("reading the prompt");
    terminal.enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);

    let terminal = open(&rig, &["--continue"]);
    terminal.wait_for("reading the prompt");
    let screen = terminal.send(key::ESC).wait_for(IDLE);
    assert_has(&screen, "One.");
    assert_lacks(&screen, "╭ Goal");
}

#[test]
fn an_export_has_each_result_under_its_call_and_a_fork_is_told_from_its_original() {
    let rig = Rig::new();
    let read = |name: &str| {
        rig.write(name, format!("text of {name}\n"));
        serde_json::json!({"path": name})
    };
    rig.model.say([Say::call("read", read("a")).and_call("read", read("b")), Say::text("Both.")]);
    let terminal = open(&rig, &[]);
    turn(&terminal, &"a long title ".repeat(8), "Both.");
    terminal.enter("/export out.md").wait_for("Wrote out.md");
    let export = rig.read("out.md");
    assert!(
        ["` a `", "text of a", "` b `", "text of b"].map(|it| export.find(it).unwrap()).is_sorted()
    );

    terminal.enter("/fork").wait_for("To go back");
    terminal.enter("/sessions").wait_for("(fork)");
}
