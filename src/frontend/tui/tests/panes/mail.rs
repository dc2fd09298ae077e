use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::samples::{arrived, letter, letters, loaded, mail, much_mail, troop, unread};
use super::{Bench, lacks, shows};
use crate::frontend::tui::tests::{check, look};
use crate::frontend::tui::text::highlight::Painter;
use crate::protocol::{Command, EventKind, Letter, MailCommand, MailEvent};

const SEND: KeyEvent = KeyEvent::new(KeyCode::Char('s'), KeyModifiers::CONTROL);

fn zoomed() -> Bench {
    let mut bench = Bench::new();
    bench.hear([troop(), mail()]).keys("/mail\n").draw().sent();
    bench
}

#[track_caller]
fn sends<const N: usize>(bench: &mut Bench, commands: [MailCommand; N]) {
    let mut sent = bench.draw().sent();
    sent.retain(|command| matches!(command, Command::Mail(_)));
    assert_eq!(sent, commands.map(Command::Mail));
}

fn to_send(to: &str, cc: &[&str], subject: &str, body: &str, answers: Option<&str>) -> MailCommand {
    MailCommand::SendMail {
        to: vec![to.into()],
        cc: cc.iter().map(|name| name.to_string()).collect(),
        subject: subject.into(),
        body: body.into(),
        in_reply_to: answers.map(String::from),
    }
}

#[test]
fn its_views() {
    let mut bench = zoomed();
    check("mail", bench.keys("G"));
    check("mail_reply", bench.keys("rThank you."));
    check("mail_compose", zoomed().keys("cs"));
    check("mail_empty", Bench::new().hear([loaded(Vec::new())]).keys("/mail\n"));
}

#[test]
fn only_the_humans_letters_are_marked_read_and_only_once_seen() {
    let mut bench = Bench::new();
    shows(bench.resize(120, 32).hear([troop(), mail()]), &["1 unread", "● tester › human"]);
    sends(&mut bench, []);
    sends(bench.keys("/mail\n"), [MailCommand::MarkMailRead { ids: vec!["5".into()] }]);
    shows(bench.keys("atester\nj"), &["Cover food and books", "not read by tester"]);
    lacks(&mut bench, "VAT rules");
    sends(&mut bench, []);
}

#[test]
fn the_selection_stays_on_its_thread_as_mail_arrives() {
    let mut bench = zoomed();
    bench
        .keys("G")
        .draw()
        .hear([arrived(unread(letter("6", "lead", "human", "News", "Just in.", 0)))]);
    shows(&mut bench, &["News", "round once"]);
    sends(bench.keys("rok").press(SEND), [to_send("scout", &[], "Re: VAT rules", "ok", Some("2"))]);
}

#[test]
fn a_letter_that_fails_or_is_put_aside_is_not_lost() {
    let mut bench = zoomed();
    shows(bench.keys("c").press(SEND), &["Name an agent"]);
    bench.keys("SC\n\nRates\none\n").paste("two\r\nthree").press(KeyCode::Esc);
    let letter = || [to_send("scout", &[], "Rates", "one\ntwo\nthree", None)];
    sends(bench.keys("c").press(SEND).press(SEND), letter());
    bench.hear([EventKind::Mail(MailEvent::MailFailed { reason: "the disk is full".into() })]);
    shows(&mut bench, &["✗ the disk is full", "three"]);
    sends(bench.press(SEND), letter());
    bench.hear([EventKind::Mail(MailEvent::MailSent { id: "7".into() })]);
    lacks(bench.keys("c"), "three");
}

#[test]
fn a_reply_to_all_keeps_the_others_in_copy() {
    let letter = to_send("tester", &["lead"], "Re: Ready to merge", "ok", Some("5"));
    sends(zoomed().keys("Rok").press(SEND), [letter]);
}

#[test]
fn a_search_ignores_answers_to_what_was_typed_before() {
    let found = |query: &str, id: &str| {
        [EventKind::Mail(MailEvent::MailFound { query: query.into(), ids: vec![id.into()] })]
    };
    let mut bench = zoomed();
    sends(bench.keys("finvoice"), [MailCommand::SearchMail { query: "invoice".into() }]);
    shows(bench.hear(found("invoice", "2")).hear(found("i", "3")), &["1 thread", "per invoice"]);
    shows(bench.keys("\n").press(KeyCode::Esc), &["4 threads"]);
}

#[test]
fn held_mail_shows_and_can_be_released() {
    let held = Letter {
        held_for: vec!["scout".into()],
        ..letter("6", "lead", "scout", "Thanks", "Again.", 0)
    };
    let mut bench = Bench::new();
    bench.hear([loaded(letters().into_iter().chain([held]).collect())]).keys("/mail\n");
    shows(&mut bench, &["1 held", "Did not wake scout"]);
    sends(bench.keys("w"), [MailCommand::ReleaseMail { ids: vec!["6".into()] }]);
}

#[test]
fn removed_letters_leave_the_list_and_the_counts() {
    let (arrived, updated, volumes) = Default::default();
    let change = MailEvent::MailChanged { arrived, updated, removed: vec!["5".into()], volumes };
    let mut bench = zoomed();
    shows(bench.hear([EventKind::Mail(change)]), &["3 threads", "4 letters"]);
    lacks(&mut bench, "Ready to merge");
}

#[test]
fn ten_thousand_letters_can_be_walked_and_old_ones_wake_nothing_for_long() {
    let mut bench = Bench::new();
    shows(bench.hear([much_mail()]).keys("/mail\n"), &["2000 threads", "Part 1999"]);
    shows(bench.keys("G"), &["Part 0"]);
    assert!(bench.app.next_tick().is_none_or(|wait| wait > Duration::from_secs(50)));
}

#[test]
fn the_newest_letters_show_with_no_count_and_keep_the_selection_once_all_are_read() {
    let newest = letters().into_iter().skip(2).map(Into::into).collect();
    let mut bench = Bench::new();
    bench.hear([EventKind::Mail(MailEvent::MailLoading { letters: newest })]);
    shows(bench.keys("/mail\nG"), &["reading", "not read by tester"]);
    lacks(&mut bench, "3 threads");
    shows(bench.hear([mail()]), &["4 threads", "not read by tester"]);
}

#[test]
fn code_in_a_letter_has_colours() {
    let code = letter("1", "lead", "scout", "Code", "Try:\n\n```python\na = 'Q'\n```", 1);
    let mut bench = Bench::new();
    bench.hear([loaded(vec![code])]).keys("/mail\n").colour(&mut Painter::new());
    let inks: Vec<_> = bench.buffer.content.iter().filter(|it| it.symbol() == "Q").collect();
    assert!(inks.iter().any(|cell| Some(cell.fg) == look().theme.string.fg));
}
