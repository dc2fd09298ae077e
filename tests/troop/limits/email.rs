//! The limits of the email channel. No mail, however it is built, ends the service.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::MIB;
use crate::channels::echoing;
use crate::channels::email::join;
use crate::kit::postal::Postal;
use crate::kit::served::Served;
use crate::kit::{assert_has, assert_lacks, wait_until};

fn with_parts(count: usize, head: &str, content: &str) -> String {
    let part = format!("--b\r\nContent-Type: application/zip\r\n{head}\r\n{content}\r\n");
    format!("Content-Type: multipart/mixed; boundary=b\r\n\r\n{}--b--\r\n", part.repeat(count))
}

fn nested_parts(depth: usize) -> String {
    let open = |at| format!("Content-Type: multipart/mixed; boundary={at}\r\n\r\n--{at}\r\n");
    (0..depth).map(open).collect::<String>() + "\r\nThe heart\r\n"
}

fn nested_mail() -> String {
    "Content-Type: message/rfc822\r\n\r\n".repeat(50_000) + "\r\nThe heart\r\n"
}

fn encoded(mail: &str) -> String {
    let encoded = BASE64.encode(mail);
    let lines = Vec::from_iter(encoded.as_bytes().chunks(76).map(|it| str::from_utf8(it).unwrap()));
    let head = "Content-Type: message/rfc822\r\nContent-Transfer-Encoding: base64";
    format!("{head}\r\n\r\n{}\r\n", lines.join("\r\n"))
}

/// So many bytes in lines, the last of which has no end.
fn lines(bytes: usize, end: &str) -> String {
    format!("{}{end}", "x".repeat(512 - end.len())).repeat(bytes / 512) + &"x".repeat(bytes % 512)
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn the_agent_gets_what_fits_of_any_mail_and_is_told_of_the_rest() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    let _served = Served::capped(&rig);
    let named = |bytes: usize| {
        let start = "Content-Disposition: attachment; filename=sums.csv; a=";
        with_parts(1, &format!("{start}{}\r\n", "x".repeat(bytes - start.len() - 2)), "x")
    };
    let unended_words = format!("Comments: {}\r\n", "=?aa?q?x".repeat(30_000));
    let many_headers = "A: b\r\n".repeat((256 << 10) / 6);
    let html = |bytes: usize| {
        let page = format!("The heart<!--{}-->", lines(bytes - 16, "\r\n"));
        with_parts(1, "", &page).replace("application/zip", "text/html")
    };
    let cases = [
        (html(4 * MIB + 1), "Attached", "The heart"),
        (with_parts(11, "", "x"), "left out: 1]", "too many"),
        (with_parts(199, "", "x"), "left out: 189]", "too many"),
        (with_parts(200, "", "x"), "too many parts", "left out: 190"),
        (nested_parts(16), "The heart", "Attached"),
        (nested_parts(17), "Attached", "The heart"),
        (nested_parts(50_000), "Attached", "The heart"),
        (nested_mail(), "mail.eml", "The heart"),
        (encoded(&nested_mail()), "mail.eml", "The heart"),
        (named(4 << 10), "sums.csv", "too many"),
        (named((4 << 10) + 1), "-attachment]", "sums.csv"),
        (with_parts(1, &unended_words, "x"), "Attached", "too many"),
        (with_parts(1, &many_headers, "x"), "too many parts or headers", "Attached"),
        // The text's last line end counts too.
        (format!("\r\n{}", lines(MIB, "\n").replace('\n', "\r\n")) + "\r\n", "Attached", "xxx"),
        (with_parts(1, "", &lines(20 * MIB + 1, "\r\n")), "were too large", "Attached"),
        (with_parts(30, "", &lines(MIB, "\r\n")), "were too large", "Attached"),
    ];
    for (number, (mail, told, untold)) in cases.into_iter().enumerate() {
        postal.submit("ann", "ann", "bot", format!("Subject: probe-{number}\r\n{mail}"));
        postal.wait_for("ann", &format!("Heard probe-{number}."));
        let (_, prompt) = rig.model.last_messages().pop().unwrap();
        assert_has(&prompt, told);
        assert_lacks(&prompt, untold);
    }
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn an_address_is_asked_about_ten_unproven_mails_in_a_row() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    (0..11).for_each(|_| postal.submit("eve", "ann", "bot", "\r\nprobe-forged\r\n"));
    let served = Served::capped(&rig);
    wait_until("all are read", || served.log().matches("is turned away").count() == 11);
    postal.submit("ann", "ann", "bot", "\r\nprobe-1\r\n");
    postal.wait_for("ann", "Heard probe-1.");
    wait_until("ten questions have come", || postal.inbox("ann").len() >= 11);
    assert_eq!(postal.inbox("ann").len(), 11);
}
