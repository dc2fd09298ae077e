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

/// troop's question about the mail with `probe` in it. The server vouches for no mail from here.
#[track_caller]
fn unproven(postal: &Postal, probe: &str, mail: String) -> String {
    postal.submit("eve", "ann", "bot", format!("Message-ID: <{probe}@ann.test>\r\n{mail}"));
    let question = postal.wait_for("ann", &format!("In-Reply-To: <{probe}@ann.test>"));
    let text = parse(&question).body_text(0).unwrap().into_owned();
    ["reply yes", probe].iter().for_each(|it| assert_has(&text, it));
    question
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn only_the_first_reply_to_troops_question_proves_a_sender_and_no_forwarded_mail_does() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    let _served = Served::start(&rig, &[]);
    let forged = "Authentication-Results: mx.test; dmarc=pass header.from=ann.test\r\n\
        Reply-To: eve@eve.test\r\nIn-Reply-To: <guessed@bot.test>\r\n\r\nprobe-forged1\r\n";
    let question = unproven(&postal, "probe-forged1", forged.into());
    postal.submit("bob", "ann", "bot", answer(&question, "probe-real"));
    let reply = postal.wait_for("ann", "Heard probe-real.");

    // A forward of that reply shows its id, and the question's.
    unproven(&postal, "probe-forged2", answer(&reply, "probe-forged2"));
    unproven(&postal, "probe-forged3", answer(&question, "probe-forged3"));

    let held = "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nprobe-held\r\n\
        --b\r\nContent-Type: text/csv; name=sums.csv\r\n\r\n1,2\r\n--b--\r\n";
    let question = unproven(&postal, "probe-held", held.into());
    postal.submit("bob", "ann", "bot", answer(&question, "Yes, and be brief."));
    postal.wait_for("ann", "Heard probe-held.");
    let heard = prompts(&rig);
    ["sums.csv", "be brief"].iter().for_each(|it| assert_has(&heard, it));
    assert_lacks(&heard, "probe-forged");
    assert_eq!((rig.model.chats().len(), postal.inbox("eve").len()), (2, 0));
}

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn an_answer_whose_receipt_was_lost_comes_again_with_a_mark_and_the_same_id() {
    let (rig, postal) = (echoing(), Postal::start());
    let args = [postal.add_args("bot"), vec!["--set".into(), postal.lossy_smtp()]].concat();
    add(&rig, &args, "ann@ann.test", PASSWORD).ok();
    write(&postal, "probe-1");
    let _served = Served::start(&rig, &[]);
    wait_until("both have come", || postal.inbox("ann").len() == 2);
    let mails = postal.inbox("ann");
    assert_eq!(parse(&mails[0]).message_id(), parse(&mails[1]).message_id());
    assert_eq!(mails.iter().filter(|it| it.contains("Possibly sent before")).count(), 1);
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

#[test]
#[ignore = "needs Dovecot, Exim and root"]
fn the_text_is_read_once_from_each_usual_layout() {
    let (rig, postal) = (echoing(), Postal::start());
    join(&rig, &postal, "ann");
    let _served = Served::start(&rig, &[]);
    let mail = "Content-Type: Multipart/Mixed;\r\n boundary=\"b\"\r\n\r\nprobe-preamble\r\n\
        --b \r\nContent-Type: multipart/alternative; boundary=b1\r\n\r\n\
        --b1\r\nContent-Transfer-Encoding: BASE64\r\n\r\ncHJvYmUt\r\nMQ==\r\n\
        --b1\r\nContent-Type: multipart/related; boundary=c\r\n\r\n\
        --c\r\nContent-Type: text/html\r\n\r\n<p>probe-html</p>\r\n\
        --c\r\nContent-Type: application/pdf; name=inline.pdf\r\n\r\nexact\r\n--c--\r\n--b1--\r\n\
        --b\r\nContent-Type: message/rfc822\r\n\r\nSubject: probe-inner\r\n\r\nx\r\n\
        --b--\r\nprobe-epilogue\r\n";
    postal.submit("ann", "ann", "bot", mail);
    postal.wait_for("ann", "Heard probe-1.");
    let heard = prompts(&rig);
    let files =
        heard.split("[Attached: ").skip(1).map(|it| rig.read(it.split(']').next().unwrap()));
    assert_eq!(Vec::from_iter(files), ["exact", "Subject: probe-inner\r\n\r\nx"]);
    assert_eq!(heard.matches("probe-").count(), 1, "{heard}");
}
