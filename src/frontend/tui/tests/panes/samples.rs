//! A goal, a troop and its mail, as a session would report them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::frontend::tui::tests::script::{diffs, event};
use crate::protocol::{
    AgentInfo, AgentState, EventKind, Letter, MailEvent, MailVolume, NetworkEvent, WorkerInfo,
};

const MINUTE: i64 = 60_000;
const HOSTILE: &str = "a\x1b]0;title\x07\u{202e}b\r\n\t한국어 👩‍👩‍👧\x1b[2J";

pub fn items(statuses: [&str; 3]) -> EventKind {
    let texts = ["Find why the totals differ", "Round once, after tax", "Cover mixed tax rates"];
    let items = texts.iter().zip(statuses).zip(1..);
    let items = items.map(|((text, status), id)| json!({"id": id, "text": text, "status": status}));
    event(json!({"type": "items", "items": items.collect::<Vec<_>>()}))
}

fn spend() -> Value {
    json!({"rounds": 3, "elapsed_ms": 252_000, "tokens": 91_000})
}

pub fn phase(phase: &str) -> EventKind {
    event(json!({"type": "goal_phase", "phase": phase, "spend": spend()}))
}

pub fn goal_at_work() -> Vec<EventKind> {
    let run = |round: u32, failed: u32| {
        json!({"type": "goal_checked", "round": round, "passed": 0, "failed": "cargo test",
            "tests": {"passed": 12 - failed, "failed": failed, "skipped": 0}, "elapsed_ms": 1900,
            "output": "test total::mixed_rates ... FAILED\n  left: 1001\n right: 1000"})
    };
    let steps = [
        json!({"type": "goal_start", "text": "make the checkout tests pass", "checks": ["cargo test"],
            "detected": true, "limits": {"rounds": 20, "seconds": 3600, "tokens": 400_000}}),
        json!({"type": "goal_context", "files": [
            {"path": "src/total.rs", "reason": "named in the failing output", "included": true},
            {"path": "src/tax.rs", "reason": "mentions tax", "included": false}]}),
        json!({"type": "goal_risk", "risk": "low"}),
        run(0, 5),
        run(1, 2),
        run(2, 1),
    ];
    steps
        .map(event)
        .into_iter()
        .chain([items(["done", "active", "pending"]), phase("working")])
        .collect()
}

pub fn flags(reason: &str) -> EventKind {
    event(json!({"type": "goal_flags", "flags": [{"reason": reason, "diff": diffs()[0]}]}))
}

pub fn goal_diff() -> EventKind {
    let files = json!([{"path": "src/total.rs", "kind": "changed"}]);
    event(json!({"type": "goal_diff", "files": files, "diffs": diffs()}))
}

pub fn goal_end(outcome: &str, reason: &str) -> EventKind {
    event(
        json!({"type": "goal_end", "outcome": outcome, "reason": reason, "files": [], "spend": spend()}),
    )
}

pub fn agent(name: &str, parent: &str, state: AgentState) -> AgentInfo {
    let parent = (!parent.is_empty()).then(|| parent.into());
    AgentInfo { name: name.into(), parent, state, ..AgentInfo::default() }
}

pub fn network(agents: impl IntoIterator<Item = AgentInfo>) -> EventKind {
    EventKind::Network(NetworkEvent::Agents { agents: agents.into_iter().collect() })
}

pub fn three_agents() -> [AgentInfo; 3] {
    let mut lead = agent("lead", "", AgentState::Active);
    (lead.status.tool, lead.status.usage.input_tokens) = (Some("shell cargo test".into()), 9100);
    (lead.status.model, lead.status.session) = (Some("qwen3:8b".into()), Some("s1".into()));
    let mut scout = agent("scout", "lead", AgentState::Idle);
    (scout.mission, scout.status.usage.input_tokens) = ("Look up how VAT is rounded".into(), 2400);
    scout.contacts = vec!["tester".into()];
    let mut tester = agent("tester", "lead", AgentState::Active);
    (tester.status.tool, tester.status.usage.input_tokens) = (Some("read src/tax.rs".into()), 1000);
    tester.worktree = Some("worktrees/tester".into());
    [lead, scout, tester]
}

pub fn troop() -> EventKind {
    network(three_agents())
}

pub fn worker(name: &str, task: &str) -> WorkerInfo {
    WorkerInfo { name: name.into(), task: task.into(), ..WorkerInfo::default() }
}

/// A lead, three avatars with eight avatars each, and 72 more.
pub fn hundred_agents() -> Vec<AgentInfo> {
    use AgentState::{Active, Asleep, Idle, Stuck, Suspended};
    let states = [Idle, Active, Idle, Asleep, Idle, Active, Suspended, Idle, Idle, Idle, Stuck];
    let avatar = |n: usize| {
        let parent =
            if (4..28).contains(&n) { format!("a{:02}", 1 + n % 3) } else { "lead".into() };
        agent(&format!("a{n:02}"), &parent, states[n % states.len()])
    };
    std::iter::once(agent("lead", "", Active)).chain((1..100).map(avatar)).collect()
}

pub fn letter(
    id: &str,
    from: &str,
    to: &str,
    subject: &str,
    body: &str,
    minutes_ago: i64,
) -> Letter {
    let [id, from, subject] = [id, from, subject].map(String::from);
    let (to, body, at) = (vec![to.into()], body.into(), -minutes_ago * MINUTE);
    let letter = Letter { id, from, to, subject, body, at, ..Letter::default() };
    Letter { thread: letter.topic().into(), ..letter }
}

pub fn unread(letter: Letter) -> Letter {
    Letter { unread_by: letter.to.clone(), ..letter }
}

fn volumes(letters: &[Letter]) -> Vec<MailVolume> {
    let mut counts = BTreeMap::new();
    for letter in letters {
        *counts.entry((letter.from.clone(), letter.to[0].clone())).or_default() += 1;
    }
    counts.into_iter().map(|((from, to), count)| MailVolume { from, to, count }).collect()
}

pub fn loaded(letters: Vec<Letter>) -> EventKind {
    let volumes = volumes(&letters);
    EventKind::Mail(MailEvent::MailLoaded {
        letters: letters.into_iter().map(Arc::new).collect(),
        volumes,
    })
}

pub fn arrived(letter: Letter) -> EventKind {
    let (volumes, arrived) = (volumes(std::slice::from_ref(&letter)), vec![Arc::new(letter)]);
    EventKind::Mail(MailEvent::MailChanged {
        arrived,
        updated: Vec::new(),
        removed: Vec::new(),
        volumes,
    })
}

pub fn letters() -> Vec<Letter> {
    let report =
        "Rounding is **per invoice**, not per line:\n\n- add up the exact prices\n- round once";
    let ready = unread(letter("5", "tester", "human", "Ready to merge", "All `12` tests pass.", 1));
    vec![
        letter("1", "lead", "scout", "VAT rules", "Look up how VAT is rounded.", 190),
        letter("2", "scout", "lead", "Re: VAT rules", report, 12),
        unread(letter("3", "lead", "tester", "Mixed rates", "Cover food and books together.", 9)),
        letter("4", "human", "lead", "", "Leave refunds for later.", 3),
        Letter { cc: vec!["lead".into()], attachments: vec!["report.txt".into()], ..ready },
    ]
}

pub fn mail() -> EventKind {
    loaded(letters())
}

/// 10,000 letters in 2,000 threads, among [`hundred_agents`].
pub fn much_mail() -> EventKind {
    let one = |n: i64| {
        let other = format!("a{:02}", 1 + n * n % 97);
        let peer = if n % 3 == 0 { format!("a{:02}", 1 + n % 7) } else { "lead".into() };
        let (from, to) = if n % 2 == 0 { (&other, &peer) } else { (&peer, &other) };
        letter(&n.to_string(), from, to, &format!("Part {}", n / 5), "Done.", 10_000 - n)
    };
    loaded((0..10_000).map(one).collect())
}

/// Some of everything, with text that a terminal must not obey and parents that form a circle.
pub fn sample_events() -> Vec<EventKind> {
    let mut odd = agent(HOSTILE, "circle", AgentState::Stuck);
    (odd.mission, odd.status.reason, odd.contacts) =
        (HOSTILE.into(), Some(HOSTILE.into()), vec![HOSTILE.into()]);
    odd.status.workers = vec![worker(HOSTILE, HOSTILE), worker("odd/w2", HOSTILE)];
    let agents =
        three_agents().into_iter().chain([odd, agent("circle", HOSTILE, AgentState::Idle)]);
    let letter = unread(letter("6", HOSTILE, "human", HOSTILE, HOSTILE, 0));
    let rest = [
        flags(HOSTILE),
        goal_diff(),
        goal_end("needs_review", HOSTILE),
        event(json!({"type": "items", "items": [{"id": 1, "text": HOSTILE, "status": "active"}]})),
        network(agents),
        mail(),
        arrived(Letter {
            held_for: vec![HOSTILE.into()],
            attachments: vec![HOSTILE.into()],
            ..letter
        }),
        event(json!({"type": "worktree", "name": "tester", "diffs": diffs()})),
    ];
    goal_at_work().into_iter().chain(rest).collect()
}
