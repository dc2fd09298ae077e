//! Events for the tests, written as an agent would send them.

use serde_json::{Value, json};

use crate::protocol::EventKind;

pub const ANSWER: &str = "## What was wrong

Each line is **rounded before tax** in `total()`, so three items drift by a *cent*. See [the guide](https://example.org/vat).

1. Sum the exact prices
2. Round once:
   ```rust
   let total = (sum * (1.0 + rate) * 100.0).round() as u64; // cents
   ```
3. Cover Vec<Rate>
   - [x] food

| Case | Before | After |
|---|--:|--:|
| three items | 10.01 | 10.00 |
| 환불 | -3.34 | -3.33 |

> Rounding is per invoice.";

pub fn event(json: Value) -> EventKind {
    serde_json::from_value(json).unwrap()
}

pub fn opening() -> [EventKind; 3] {
    [
        json!({"type": "session_start", "session": "s1", "workspace": "shop", "resumed": false}),
        json!({"type": "sandbox", "mode": "workspace", "route": "landlock", "gaps": ["Loopback is shared."]}),
        json!({"type": "model", "provider": "ollama", "name": "qwen3:8b", "window": 32768,
            "native_tools": true, "vision": false, "thinking": true, "small": false, "local": true}),
    ]
    .map(event)
}

pub fn start(prompt: &str) -> [EventKind; 3] {
    let user = EventKind::User { text: prompt.into(), images: Vec::new() };
    [EventKind::TurnStart, user, EventKind::StepStart { step: 1 }]
}

pub fn text(text: &str) -> EventKind {
    EventKind::Text { text: text.into() }
}

pub fn reply(thinking: &str, text: &str) -> EventKind {
    event(json!({
        "type": "reply", "stop": "done",
        "blocks": [{"type": "thinking", "text": thinking}, {"type": "text", "text": text}],
        "usage": {"input_tokens": 9100, "output_tokens": 82, "cached_tokens": 8800, "cost": 0.012},
        "timing": {"load_ms": 0, "read_ms": 300, "write_ms": 2000, "total_ms": 2300},
    }))
}

pub fn call(name: &str, title: &str) -> EventKind {
    event(json!({"type": "tool_call", "id": name, "name": name, "title": title, "arguments": {}}))
}

pub fn result(name: &str, status: &str, text: &str, diffs: Value) -> EventKind {
    event(json!({"type": "tool_result", "id": name, "name": name, "status": status, "text": text,
        "diffs": diffs, "elapsed_ms": 90}))
}

pub fn end(outcome: &str) -> EventKind {
    event(json!({"type": "turn_end", "outcome": outcome}))
}

pub fn molt() -> EventKind {
    event(
        json!({"type": "molt", "cause": "user", "handover": "Totals are fixed.", "mechanical": false,
        "request": [], "tokens_before": 9182, "usage": {"input_tokens": 9182, "output_tokens": 9, "cached_tokens": 0, "cost": 0.5}}),
    )
}

pub fn diffs() -> Value {
    let hunks = "@@ -40,2 +40,2 @@\n for line in lines {\n-\tsum += round(line.price);\n+\tsum += line.price;\n";
    json!([{"path": "src/total.rs", "hunks": hunks, "added": 1, "removed": 1}])
}

/// A turn up to the middle of a command.
pub fn work() -> Vec<EventKind> {
    let output: String = (1..=9).map(|n| format!("test case_{n} ... ok\n")).collect();
    let steps = [
        reply("The totals differ.\n\nRounding, most likely.", "I will look at the totals."),
        call("read", "src/total.rs"),
        result("read", "ok", "one\ntwo\n", json!([])),
        call("grep", "round("),
        result("grep", "failed", "unclosed group", json!([])),
        call("edit", "src/total.rs"),
        result("edit", "ok", "Edited.", diffs()),
        call("shell", "cargo test"),
        EventKind::ToolOutput { id: "shell".into(), text: output },
        EventKind::Queued { text: "also check refunds".into() },
    ];
    start("make the checkout tests pass").into_iter().chain(steps).collect()
}

pub fn approval(action: &str, diffs: Value) -> EventKind {
    let question = json!({"action": action, "reason": "it needs the network", "grants": ["net"], "diffs": diffs});
    event(json!({"type": "approval", "id": 7, "call": "shell", "question": question}))
}

/// A slash command, and the event that answers it.
pub fn dialogs() -> [(&'static str, EventKind); 9] {
    let files = json!([{"path": "src/total.rs", "kind": "changed"}, {"path": "notes.md", "kind": "deleted"}]);
    let left_out = json!([{"path": "data.bin", "reason": "larger than 32 MiB", "changed": true}]);
    let profile = |name: &str, key: &str| {
        json!({"name": name, "kind": "openai", "url": "https://example.org/v1", "model": null,
            "key": {"source": key}, "added": true, "default": false, "fallback": false})
    };
    [
        ("permissions", json!({"type": "grants", "grants": [
            {"grant": "net", "always": true}, {"grant": "write:/srv/out", "always": false}]})),
        ("diff", json!({"type": "diff", "span": "last_turn", "files": files, "diffs": diffs(), "left_out": []})),
        ("undo", json!({"type": "restore", "target": {"action": "undo"}, "preview": true,
            "turns": ["make the checkout tests pass"], "restored": files, "kept": ["src/total.rs"],
            "conflicts": [{"path": "README.md", "reason": "the same lines were edited since"}],
            "left_out": left_out, "diffs": diffs(), "conversation": false})),
        ("rewind", json!({"type": "turns", "turns": [
            {"seq": 1, "at": -600_000, "title": "explain the totals", "files": 0},
            {"seq": 9, "at": -5000, "title": "make the checkout tests pass", "files": 2}]})),
        ("context", json!({"type": "context", "window": 8192, "molts_at": 6500, "parts": [
            {"name": "system prompt", "tokens": 300}, {"name": "tool results", "tokens": 4100}]})),
        ("memory", json!({"type": "memory", "files": [
            {"name": "covenant", "about": "Your standing rules", "path": "covenant.md", "text": "Never push.\n한국어로 답해."},
            {"name": "pad", "about": "Working notes", "path": "pad.md", "text": ""}]})),
        ("cron", json!({"type": "jobs", "jobs": [{"id": "j1", "text": "check the build", "schedule": "every 1h",
            "next": 0, "next_local": "2027-01-02 10:00", "time_zone": "UTC", "chat": null}]})),
        ("model", json!({"type": "models", "provider": "ollama", "models": ["gemma3:4b", "qwen3:8b"]})),
        ("provider", json!({"type": "profiles", "profiles": [profile("ollama", "none"), profile("groq", "missing")]})),
    ]
    .map(|(command, answer)| (command, event(answer)))
}
