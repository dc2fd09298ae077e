//! The live view that feeds the panes.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use troop::protocol::{
    AgentState, Command, EventKind, Letter, MailCommand, MailEvent, MailVolume, NetworkCommand,
    NetworkEvent,
};

use super::client::Client;
use super::{drop_off, inbox, network, send};
use crate::kit::{Live, Rig, assert_has};

fn mail_event<T>(live: &mut Live, mut pick: impl FnMut(MailEvent) -> Option<T>) -> T {
    live.until(|event| match event {
        EventKind::Mail(event) => pick(event.clone()),
        _ => None,
    })
}

fn watching(rig: &Rig) -> (Live, Vec<Arc<Letter>>) {
    let mut live = Live::start(rig, |_| {});
    live.send(Command::Network(NetworkCommand::WatchNetwork));
    let letters = mail_event(&mut live, |event| match event {
        MailEvent::MailLoaded { letters, .. } => Some(letters),
        _ => None,
    });
    (live, letters)
}

fn arrival(live: &mut Live) -> (Arc<Letter>, Vec<MailVolume>) {
    mail_event(live, |event| match event {
        MailEvent::MailChanged { mut arrived, volumes, .. } => Some((arrived.pop()?, volumes)),
        _ => None,
    })
}

#[test]
fn the_view_follows_mail_and_serves_the_human() {
    let rig = Rig::new();
    let root = network(&rig, &["ann"]);
    let old = send(&rig, &["--to", "ann", "Old (news"]);
    let (mut live, letters) = watching(&rig);
    assert_eq!((letters.len(), &letters[0].id), (1, &old));

    fs::create_dir(root.join("human/mailbox/inbox/k1")).unwrap();
    drop_off(&rig, "human", "k1", json!({"from": "ann", "subject": "Tax", "message": "Seven"}));
    let (asked, volumes) = arrival(&mut live);
    assert_eq!(volumes, [MailVolume { from: "ann".into(), to: "human".into(), count: 1 }]);

    live.send(Command::Mail(MailCommand::MarkMailRead {
        ids: vec![old.clone(), asked.id.clone()],
    }));
    let updated = mail_event(&mut live, |event| match event {
        MailEvent::MailChanged { updated, .. } => Some(updated),
        _ => None,
    });
    assert_eq!((updated.len(), &updated[0].id, updated[0].unread_by.len()), (1, &asked.id, 0));
    assert_eq!(inbox(&rig, "ann")[0]["unread_by"], json!(["ann"]));

    let reply = |to: &str| {
        let (to, cc, in_reply_to) = (vec![to.into()], Vec::new(), Some(asked.id.clone()));
        Command::Mail(MailCommand::SendMail {
            to,
            cc,
            subject: "Other".into(),
            body: "Why".into(),
            in_reply_to,
        })
    };
    live.send(reply("ann"));
    let (answer, volumes) = arrival(&mut live);
    assert_eq!((&answer.thread, volumes[0].count), (&asked.thread, 2));
    live.send(reply("nobody"));
    let reason = mail_event(&mut live, |event| match event {
        MailEvent::MailFailed { reason } => Some(reason),
        _ => None,
    });
    assert_has(&reason, "ann, human, lead");

    live.send(Command::Mail(MailCommand::SearchMail { query: "old (".into() }));
    let found = mail_event(&mut live, |event| match event {
        MailEvent::MailFound { ids, .. } => Some(ids),
        _ => None,
    });
    assert_eq!(found, [old]);
    rig.run(&["mail", "delete", "k1"]).ok();
    let removed = mail_event(&mut live, |event| match event {
        MailEvent::MailChanged { mut removed, volumes, .. } => {
            Some((removed.pop()?, volumes[0].count))
        }
        _ => None,
    });
    assert_eq!(removed, (asked.id.clone(), 0));
}

#[test]
fn the_view_sees_an_agent_come_get_mail_and_go() {
    let rig = Rig::new();
    let root = network(&rig, &[]);
    let (mut live, _) = watching(&rig);
    let becomes = |live: &mut Live, state: Option<AgentState>| {
        live.wait_for(|event| {
            matches!(event, EventKind::Network(NetworkEvent::Agents { agents })
                if agents.iter().find(|it| it.name == "guest").map(|it| it.state) == state)
        });
    };
    let mut guest = Client::node(&rig, &["--name", "guest"]);
    becomes(&mut live, Some(AgentState::Idle));
    guest
        .call("email", json!({"action": "send", "to": "guest", "body": "Only in its own mailbox"}));
    assert_eq!(arrival(&mut live).0.from, "guest");
    drop(guest.child.stdin.take());
    becomes(&mut live, Some(AgentState::Suspended));
    guest.child.wait().unwrap();
    fs::remove_dir_all(root.join("guest")).unwrap();
    becomes(&mut live, None);
}

#[test]
fn a_large_network_shows_its_newest_letters_and_then_all_of_them() {
    let rig = Rig::new();
    let inbox = network(&rig, &[]).join("lead/mailbox/inbox");
    for n in 0..2100 {
        let at = jiff::Timestamp::from_second(1_790_000_000 + n).unwrap();
        let letter =
            json!({"from": "ann", "to": "lead", "body": n.to_string(), "date": at.to_string()});
        rig.write(inbox.join(format!("{}.json", at.strftime("%Y%m%dT%H%M%S"))), letter.to_string());
    }
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::Network(NetworkCommand::WatchNetwork));
    for (is_whole, first) in [(false, 1850), (true, 0)] {
        let letters = mail_event(&mut live, |event| match event {
            MailEvent::MailLoading { letters } if !is_whole => Some(letters),
            MailEvent::MailLoaded { letters, .. } if is_whole => Some(letters),
            _ => None,
        });
        let bodies = letters.iter().map(|letter| letter.body.parse::<u32>().unwrap());
        assert!(bodies.eq(first..2100));
    }
}
