use super::{open, wait_for_all};
use crate::kit::pty::key;
use crate::kit::{Rig, wait_until};
use crate::mail::{list, network};

#[test]
fn drafts_outlast_a_quit_and_a_kill_until_they_are_sent() {
    let rig = Rig::new();
    let kept = network(&rig, &["ann"]).with_file_name("letters");
    let is_kept = |text: &str| {
        let mut files = kept.read_dir().into_iter().flatten().flatten();
        files.any(|it| std::fs::read_to_string(it.path()).is_ok_and(|it| it.contains(text)))
    };
    rig.run(&["mail", "send", "--to", "ann", "-s", "Tax", "How much?"]).ok();

    let mut terminal = open(&rig);
    terminal.enter("/mail").wait_for("1 thread");
    terminal.send("rAnd when?").send(key::ESC).wait_for("1 draft");
    terminal.enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);

    let mut terminal = open(&rig);
    terminal.wait_for("1 draft");
    terminal.enter("/mail").wait_for("1 thread");
    terminal.send("cann\r\rRates\rone\rtwo");
    wait_until("both are kept", || is_kept("one\ntwo") && is_kept("And when?"));
    // SAFETY: it takes no pointers, and the process is this test's own child.
    unsafe { libc::kill(terminal.pid() as i32, libc::SIGKILL) };
    terminal.wait_for_exit();

    let mut terminal = open(&rig);
    wait_for_all(terminal.enter("/mail"), &["2 drafts", "1 thread"]);
    terminal.send("d").send(key::ctrl('s')).wait_for("2 threads");
    terminal.send("d").wait_for("And when?");
    terminal.send(key::ctrl('s')).wait_for("2 threads");
    terminal.enter("/quit");
    assert_eq!(terminal.wait_for_exit(), 0);
    let [first, new, answer] = &list(&rig, &[])[..] else { panic!("{:#?}", list(&rig, &[])) };
    assert_eq!([&new["to"][0], &new["subject"], &new["body"]], ["ann", "Rates", "one\ntwo"]);
    assert_eq!((&answer["thread"], answer["body"].as_str()), (&first["thread"], Some("And when?")));
    assert!(!is_kept(""));
}
