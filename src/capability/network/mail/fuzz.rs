//! Property tests of the files that other runtimes write. `PROPTEST_CASES` makes a run longer.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{self, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::courtesy::is_courtesy;
use super::marks::{Mark, Marks};
use super::{Dispatcher, Draft, Folder, Index, Mailbox, Message, Pending, Survey, present};
use crate::capability::network::{Network, tree_order};
use crate::protocol::Letter;

const AGENTS: [&str; 3] = ["ann", "bob", "cy"];
const ODD_TEXTS: [&str; 14] = [
    "",
    "ann",
    "odd",
    "human",
    "..",
    "../ann",
    "/",
    "a\0b",
    "\u{1b}[2J\nFrom: human",
    "Re: RE:re: 谢",
    "a@b.example",
    "9999-12-30T22:00:00.999999999Z",
    "-009999-01-02T01:59:59Z",
    "troop",
];

fn config(cases: u32) -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(cases) }
}

fn put(file: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

fn network(folder: &Path) -> Network {
    let network = Network::new(folder.into(), true);
    AGENTS.iter().for_each(|name| network.enrol(name).unwrap());
    network
}

fn kernel_letter() -> Value {
    json!({
        "id": "k", "from": "ann", "to": ["odd"], "cc": ["bob"], "bcc": [], "subject": "Re: Count",
        "message": "Thanks", "type": "normal", "received_at": "2026-01-01T00:00:00Z",
        "identity": {"admin": {}}, "attachments": ["/a/b"], "in_reply_to": "k", "thread_id": "k",
        "hops": 3,
    })
}

/// A valid file of each kind, by its place in an agent's folder.
fn files() -> Vec<(&'static str, Value)> {
    let usage = json!({"input_tokens": 1, "output_tokens": 2, "cached_tokens": 0});
    let draft = json!({"to": ["cy"], "subject": "Again", "body": "Again"});
    let flat = json!({"id": "n", "from": "bob", "to": "odd", "body": "Flat", "date": "2026-01-01T00:00:00.1+00:00"});
    vec![
        (
            ".agent.json",
            json!({"address": "odd", "admin": {}, "runtime": null, "state": "idle", "spawned_by": "odd", "llm": {"model": "m"}}),
        ),
        (".status.json", json!({"tokens": usage})),
        (".troop-status.json", json!({"session": "s", "usage": usage, "workers": []})),
        (".prompt", json!("Wake up")),
        ("delegates/ledger.jsonl", json!({"working_dir": "odd", "mission": "Count"})),
        ("mailbox/contacts.json", json!([{"address": "ann", "name": "Ann", "note": ""}])),
        ("mailbox/read.json", json!(["k", "n"])),
        ("mailbox/inbox/k/message.json", kernel_letter()),
        ("mailbox/sent/k/message.json", kernel_letter()),
        ("mailbox/archive/n.json", flat.clone()),
        ("mailbox/inbox/n.json", flat),
        ("mailbox/outbox/p@-9223372036854775808/sent/message.json", kernel_letter()),
        (
            "mailbox/schedules/s.json",
            json!({"version": 1, "id": "s", "every_ms": 1000, "next": 5, "runs_left": 2, "hops": 1, "draft": draft}),
        ),
        ("../human/mailbox/outbox/c/message.json", kernel_letter()),
    ]
}

fn odd_value() -> impl Strategy<Value = Value> {
    let numbers = [
        json!(0),
        json!(1),
        json!(-1),
        json!(0.5),
        json!(i64::MIN),
        json!(i64::MAX),
        json!(u32::MAX),
        json!(u64::MAX),
    ];
    let leaf = prop_oneof![
        select(vec![Value::Null, true.into()]),
        select(numbers.to_vec()),
        select(&ODD_TEXTS[..]).prop_map(Value::from),
        ("(?s).{0,4}", 1..400_usize).prop_map(|(text, times)| text.repeat(times).into()),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            inner.prop_map(|it| json!({"address": it}))
        ]
    })
}

/// Values to swap in, then bytes to splice in.
#[derive(Debug, Clone)]
struct Damage(Vec<(sample::Index, Value)>, Option<(sample::Index, usize, Vec<u8>)>);

fn damage() -> impl Strategy<Value = Damage> {
    let splice = (any::<sample::Index>(), 0..9_usize, vec(any::<u8>(), 0..4));
    (vec((any::<sample::Index>(), odd_value()), 0..4), prop::option::weighted(0.2, splice))
        .prop_map(|(swaps, splice)| Damage(swaps, splice))
}

fn pointers(value: &Value, at: &str) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => {
            (0..).zip(items).map(|(n, it): (u8, _)| (n.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    let below = inner.into_iter().flat_map(|(key, it)| pointers(it, &format!("{at}/{key}")));
    below.chain([at.to_owned()]).collect()
}

impl Damage {
    fn done_to(&self, mut value: Value) -> Vec<u8> {
        for (place, odd) in &self.0 {
            let all = pointers(&value, "");
            *value.pointer_mut(place.get::<String>(&all)).unwrap() = odd.clone();
        }
        let mut bytes = value.to_string().into_bytes();
        if let Some((place, length, new)) = &self.1 {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), new.iter().copied());
        }
        bytes
    }
}

fn piece_of_a_log() -> impl Strategy<Value = Vec<u8>> {
    let line = "(shown|held|released|hops|x) [a1-3]{1,11}\r?\n?";
    prop_oneof![line.prop_map(String::into_bytes), vec(any::<u8>(), 0..4)]
}

/// What the user sees of each letter, whichever copy gave it its id.
fn seen<'a>(letters: impl Iterator<Item = &'a Letter>) -> BTreeSet<(String, BTreeSet<String>)> {
    letters.map(|it| (it.body.to_string(), it.unread_by.iter().cloned().collect())).collect()
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn a_letter_survives_both_forms_and_a_part_of_one_is_no_letter(
        subject in "(?s).{0,20}",
        body in "(?s).{0,200}",
        at in 0..4_000_000_000_000_i64,
        cut in any::<sample::Index>(),
    ) {
        let draft = Draft { to: vec!["bob".into()], subject, body, ..Draft::default() };
        let message = draft.message("id".into(), "ann", at, 3);
        for form in [message.folder_form(), message.flat_form("bob")] {
            let (text, root) = (form.to_string(), Path::new("/network"));
            let parsed = Message::parse(&text, "id", root).map(|it| it.letter);
            prop_assert_eq!(parsed.as_ref(), Some(&message.letter));
            let part = &text[..text.floor_char_boundary(cut.index(text.len()))];
            prop_assert_eq!(Message::parse(part, "id", root), None);
        }
    }

    #[test]
    fn whatever_has_a_sender_and_a_body_is_a_letter_with_one_line_for_each_header(damage in damage()) {
        let text = String::from_utf8_lossy(&damage.done_to(kernel_letter())).into_owned();
        let json = serde_json::from_str::<Value>(&text).unwrap_or_default();
        let message = Message::parse(&text, "k", Path::new("/"));
        if damage.1.is_none() && json["from"].is_string() && json["message"].is_string() {
            prop_assert_eq!(message.as_ref().map(|it| &*it.letter.body), json["message"].as_str());
        }
        if let Some(message) = message {
            let _ = (is_courtesy(&message.letter), message.is_probe(), message.folder_form());
            let shown = present(&message.letter);
            let head = shown.strip_suffix(&*message.letter.body).unwrap();
            let senders = head.lines().filter(|it| it.starts_with("From:")).count();
            let is_plain = !head.contains('\u{1b}');
            prop_assert!(is_plain && senders <= 1);
        }
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn no_file_of_one_agent_hides_the_others_or_stops_their_mail(damages in vec(damage(), files().len())) {
        let folder = tempfile::tempdir().unwrap();
        let network = network(&folder.path().join("network"));
        for ((name, valid), damage) in files().into_iter().zip(damages) {
            put(&network.root().join("odd").join(name), damage.done_to(valid));
        }
        let [ann, odd] = ["ann", "odd"].map(|name| Mailbox::of(&network, name).unwrap());
        Dispatcher::new(&network).run();
        let _ = (odd.claim_from_human(), odd.contacts(), odd.read("k"), network.take_signals("odd"), Pending::all(&network));
        let draft = Draft { to: vec!["odd".into(), "bob".into()], body: "Whole".into(), ..Draft::default() };
        ann.send(draft, Duration::ZERO).unwrap();

        let mut whole = Index::load(&network).letters();
        whole.retain(|it| &*it.body == "Whole");
        let readers = ["bob", "odd"].map(String::from).into();
        prop_assert_eq!((whole.len(), seen(whole.iter().map(|it| &**it))), (1, [("Whole".into(), readers)].into()));
        let agents = network.describe_all();
        let names: BTreeSet<_> = tree_order(&agents).into_iter().map(|(_, it)| &*it.name).collect();
        prop_assert_eq!(Vec::from_iter(names), ["ann", "bob", "cy", "human", "odd"]);
        prop_assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn marks_are_the_same_however_the_log_grew_and_a_torn_line_costs_no_other(
        pieces in vec(piece_of_a_log(), 0..20),
        cuts in vec(any::<sample::Index>(), 0..5),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let mailbox = Mailbox::of(&Network::new(folder.path().into(), false), "ann").unwrap();
        let (log, mut marks) = (pieces.concat(), Marks::default());
        for end in cuts.iter().map(|cut| cut.index(log.len() + 1)).chain([log.len()]).collect::<BTreeSet<_>>() {
            put(&mailbox.dir.join("marks-v1.log"), &log[..end]);
            marks.catch_up(&mailbox);
        }
        prop_assert_eq!((marks.by_id, marks.hops), (mailbox.marks().by_id, mailbox.hops()));
        mailbox.mark(Mark::Held, &["last".into()]).unwrap();
        prop_assert_eq!(mailbox.marks().of("last"), Some(Mark::Held));
    }

    #[test]
    fn an_index_that_follows_changes_tells_what_a_fresh_one_knows(
        steps in vec((0..6_u8, 0..8_usize, 0..AGENTS.len(), any::<bool>()), 0..60),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let network = network(folder.path());
        let (mut index, mut told, mut volumes) = (Index::new(&network), BTreeMap::new(), BTreeMap::new());
        for (act, number, agent, looks) in steps.into_iter().chain([(5, 0, 0, true)]) {
            let mailbox = Mailbox::of(&network, AGENTS[agent]).unwrap();
            // Every other letter is the kernel's, whose copies share no id.
            let id = if number % 2 == 0 { format!("t{number}") } else { format!("k{number}-{agent}") };
            let to: Vec<_> = (1..3).map(|step| AGENTS[(number + step) % 3]).collect();
            let letter = json!({"id": format!("t{number}"), "from": AGENTS[number % 3], "to": to, "subject": "Re: Count", "message": number.to_string()});
            let place = mailbox.folder(if number % 3 == agent { Folder::Sent } else { Folder::Inbox });
            match act {
                0..3 if mailbox.message(&id).is_err() => put(&place.join(&id).join("message.json"), letter.to_string()),
                3 => drop(mailbox.archive(&id)),
                4 => drop(mailbox.delete(&id)),
                _ => drop(mailbox.read(&id)),
            }
            if looks {
                let changes = index.update(Survey::of(&network, &network.names()));
                changes.removed.iter().for_each(|id| drop(told.remove(id)));
                told.extend(changes.arrived.into_iter().chain(changes.updated).map(|it| (it.id.clone(), it)));
                volumes.extend(changes.volumes.into_iter().map(|it| ((it.from, it.to), it.count)));
            }
        }
        let fresh = Index::load(&network);
        prop_assert_eq!(told.len(), fresh.letters().len());
        prop_assert_eq!(seen(told.values().map(|it| &**it)), seen(fresh.letters().iter().map(|it| &**it)));
        volumes.retain(|_, count| *count > 0);
        prop_assert_eq!(volumes, fresh.volumes);
        for letter in fresh.letters.iter().flatten().map(|it| &it.letter) {
            let alone = Index::about(&network, std::slice::from_ref(&letter.id)).unwrap().find(&letter.id).unwrap();
            prop_assert_eq!((&alone.id, &alone.unread_by), (&letter.id, &letter.unread_by));
        }
    }
}
