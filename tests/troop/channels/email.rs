//! The email channel, against Dovecot and Exim.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use mail_parser::{Message, MessageParser};

use super::{add, echoing, images_seen, png, prompts};
use crate::kit::model::VISION_MODEL;
use crate::kit::postal::{PASSWORD, Postal};
use crate::kit::served::Served;
use crate::kit::{Rig, Say, assert_has, assert_lacks, wait_until};

/// As `bot`, which hears `sender`.
pub fn join(rig: &Rig, postal: &Postal, sender: &str) {
    add(rig, &postal.add_args("bot"), &postal.address(sender), PASSWORD).ok();
}

pub fn parse(mail: &str) -> Message<'_> {
    MessageParser::default().parse(mail).unwrap()
}

/// An answer as a mail program writes it.
pub fn answer(mail: &str, text: &str) -> String {
    let id = parse(mail).message_id().unwrap().to_owned();
    format!(
        "Subject: Re: it\r\nIn-Reply-To: <{id}>\r\n\r\n{text}\r\n\r\n\
         On 2 January, troop <bot@bot.test> wrote:\r\n> quoted-words\r\n"
    )
}

fn write(postal: &Postal, probe: &str) {
    let mail = format!("Subject: Hello\r\nMessage-ID: <{probe}@ann.test>\r\n\r\n{probe}\r\n");
    postal.submit("ann", "ann", "bot", mail);
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn mail_is_answered_once_in_its_thread_through_repeats_and_restarts() {
    let (rig, mut postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    write(&postal, "probe-1");
    let served = Served::start(&rig, &[]);
    let first = postal.wait_for("ann", "Heard probe-1.");
    let mail = parse(&first);
    assert_eq!(mail.subject(), Some("Re: Hello"));
    assert_eq!(mail.in_reply_to().as_text(), Some("probe-1@ann.test"));
    assert_has(&first, "Auto-Submitted: auto-replied");
    assert_has(&prompts(&rig), "Subject: Hello\n\nprobe-1");

    write(&postal, "probe-1");
    postal.submit("ann", "ann", "bot", "Auto-Submitted: auto-replied\r\n\r\nOn holiday\r\n");
    postal.submit("ann", "ann", "bot", answer(&first, "probe-2"));
    let second = postal.wait_for("ann", "Heard probe-2.");
    assert_has(parse(&second).header_raw("References").unwrap(), mail.message_id().unwrap());
    postal.restart_imap();
    write(&postal, "probe-3");
    postal.wait_for("ann", "Heard probe-3.");
    served.stop();
    write(&postal, "probe-4");
    let _served = Served::start(&rig, &[]);
    postal.wait_for("ann", "Heard probe-4.");

    let heard = prompts(&rig);
    assert_eq!(heard.matches("probe-").count(), 4, "{heard}");
    ["quoted-words", "wrote:", "holiday"].iter().for_each(|it| assert_lacks(&heard, it));
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn a_from_line_proves_nothing_but_an_answer_to_troops_own_mail_does() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    let _served = Served::start(&rig, &[]);
    let forged = "Authentication-Results: mx.test; dmarc=pass header.from=ann.test\r\n\
        Reply-To: eve@eve.test\r\nIn-Reply-To: <guessed@bot.test>\r\n\r\nprobe-forged\r\n";
    postal.submit("eve", "ann", "bot", forged);
    let challenge = postal.wait_for("ann", "Auto-Submitted");
    assert_has(&parse(&challenge).body_text(0).unwrap(), "Reply to this message");

    // The server vouches for this one no more than for the first.
    postal.submit("bob", "ann", "bot", answer(&challenge, "probe-real"));
    postal.wait_for("ann", "Heard probe-real.");
    assert_lacks(&prompts(&rig), "probe-forged");
    assert_eq!((rig.model.chats().len(), postal.inbox("eve").len()), (1, 0));

    postal.submit("eve", "ann", "bot", "Subject: Second\r\n\r\nprobe-forged\r\n");
    assert_has(&postal.wait_for("ann", "Re: Second"), "I cannot tell");
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn attachments_and_old_encodings_come_in_and_no_text_becomes_a_header() {
    let (rig, postal) = (Rig::new().with_env("TROOP_MODEL", VISION_MODEL), Postal::start());
    join(&rig, &postal, "ann");
    let text = "Bcc: eve@eve.test\n\n.\nRCPT TO:<eve@eve.test>\n完成";
    rig.model.say([Say::text(text)]);
    let _served = Served::start(&rig, &[]);
    let mail = format!(
        "Subject: =?utf-8?Q?Caf=C3=A9=0D=0ABcc:_eve@eve.test?=\r\nMIME-Version: 1.0\r\n\
         Content-Type: multipart/mixed; boundary=b\r\n\r\n\
         --b\r\nContent-Type: text/html; charset=gb2312\r\n\
         Content-Transfer-Encoding: quoted-printable\r\n\r\n<p>=C4=E3=BA=C3</p>\r\n\
         --b\r\nContent-Type: image/png; name=a.png\r\nContent-Transfer-Encoding: base64\r\n\r\n{}\r\n\
         --b\r\nContent-Disposition: attachment; filename=\"../sums.csv\"\r\n\r\n1,2\r\n--b--\r\n",
        BASE64.encode(png())
    );
    postal.submit("ann", "ann", "bot", mail);
    let raw = postal.wait_for("ann", "Auto-Submitted");
    let reply = parse(&raw);
    assert_eq!(reply.subject(), Some("Re: Café Bcc: eve@eve.test"));
    assert_eq!(reply.body_text(0).unwrap().replace('\r', "").trim(), text);
    assert!(reply.bcc().is_none() && postal.inbox("eve").is_empty());
    ["你好", "sums.csv"].iter().for_each(|it| assert_has(&prompts(&rig), it));
    assert_eq!(images_seen(&rig), 1);
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn both_kinds_of_tls_work_and_a_wrong_password_or_certificate_is_named() {
    let postal = Postal::encrypted();
    let [imap, smtp, imaps, smtps] = postal.ports;
    let upgraded = postal.add_args("bot");
    let encrypted = upgraded.iter().map(|arg| {
        let arg = arg.replace(&format!("://127.0.0.1:{imap}"), &format!("s://127.0.0.1:{imaps}"));
        arg.replace(&format!("://127.0.0.1:{smtp}"), &format!("s://127.0.0.1:{smtps}"))
    });
    for args in [&encrypted.collect(), &upgraded] {
        let test = |rig: Rig, password| {
            add(&rig, args, "ann@ann.test", password).ok();
            rig.run(&["channel", "test", "email"])
        };
        let trusting = || Rig::new().with_env("SSL_CERT_FILE", postal.authority());
        assert_has(&test(trusting(), PASSWORD).ok().stdout, "bot@bot.test");
        assert_has(&test(trusting(), "mistaken").exits(1).stderr, "app password");
        assert_has(&test(Rig::new(), PASSWORD).exits(1).stderr, "certificate");
    }
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn a_changed_setting_repeats_no_mail_and_another_threads_quote_is_kept() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    write(&postal, "probe-1");
    let served = Served::start(&rig, &[]);
    postal.wait_for("ann", "Heard probe-1.");
    served.stop();
    let change = ["channel", "add", "email", "--set", "user=bot@bot.test"];
    rig.run_with_stdin(&change, PASSWORD).ok();
    let forward = "Subject: WG: Plan\r\nIn-Reply-To: <1@bob.test>\r\n\r\nSum up\r\n-- \r\nAnn\r\n\
        -----Original Message-----\r\nprobe-2\r\n";
    postal.submit("ann", "ann", "bot", forward);
    let _served = Served::start(&rig, &[]);
    postal.wait_for("ann", "Heard probe-2.");
    assert_eq!(prompts(&rig).matches("probe-1").count(), 1);
}

fn nested(depth: usize) -> String {
    "Content-Type: message/rfc822\r\n\r\n".repeat(depth) + "\r\nThe heart\r\n"
}

/// The parser overflows its stack on this, and the encoding hides the parts from troop's count.
fn fatal_mail() -> String {
    let encoded = BASE64.encode(nested(50_000));
    let lines = Vec::from_iter(encoded.as_bytes().chunks(76).map(|it| str::from_utf8(it).unwrap()));
    let head = "Content-Type: message/rfc822\r\nContent-Transfer-Encoding: base64";
    format!("{head}\r\n\r\n{}\r\n", lines.join("\r\n"))
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn a_mail_that_crashes_troop_is_skipped_and_no_stranger_can_send_one() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    postal.submit("eve", "eve", "bot", fatal_mail());
    postal.submit("eve", "ann", "bot", fatal_mail());
    let mut served = Served::capped(&rig);
    served.wait_for_log("is not heard");
    postal.wait_for("ann", "Auto-Submitted");
    postal.submit("ann", "ann", "bot", fatal_mail());
    for _ in 0..3 {
        wait_until("it crashes", || served.has_ended());
        served = Served::capped(&rig);
    }
    served.wait_for_log("a message is skipped");
    write(&postal, "probe-1");
    postal.wait_for("ann", "Heard probe-1.");
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn the_agent_is_told_what_a_mail_past_a_limit_has_lost() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    let _served = Served::capped(&rig);
    let with = |count: usize, content: &str| {
        let part = format!("--b\r\nContent-Type: application/zip\r\n\r\n{content}\r\n");
        format!("Content-Type: multipart/mixed; boundary=b\r\n\r\n{}--b--\r\n", part.repeat(count))
    };
    let megabyte = format!("{}\r\n", "x".repeat(510)).repeat(2048);
    let cases = [
        (with(11, "x"), "Attachments left out: 1"),
        (with(200, "x"), "too many parts"),
        (nested(50_000), "too many parts"),
        (with(30, &megabyte), "attachments were too large"),
    ];
    for (number, (mail, note)) in cases.into_iter().enumerate() {
        postal.submit("ann", "ann", "bot", format!("Subject: probe-{number}\r\n{mail}"));
        postal.wait_for("ann", &format!("Heard probe-{number}."));
        assert_has(&rig.model.last_messages().pop().unwrap().1, note);
    }
}
