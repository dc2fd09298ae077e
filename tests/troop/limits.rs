//! Input just past each limit is refused with that limit, within a gigabyte and 20 s of CPU.

mod email;
mod network;
mod outside;
mod serve;
mod sessions;
mod shell;
mod tools;
mod workspace;

use std::fs::File;

use serde_json::{Value, json};

use crate::kit::Rig;

const MIB: usize = 1 << 20;

fn past(limit: usize) -> String {
    "x".repeat(limit + 1)
}

fn words(line: &str, last: &str) -> (Vec<String>, String) {
    (line.split(' ').chain([last]).map(String::from).collect(), String::new())
}

fn tool(name: &str, arguments: Value) -> (Vec<String>, String) {
    (words(&format!("tool run {name} -"), "--yes").0, arguments.to_string())
}

fn patch(body: String) -> (Vec<String>, String) {
    tool("apply_patch", json!({"patch": format!("*** Begin Patch\n{body}*** End Patch\n")}))
}

#[test]
fn each_is_refused_and_named() {
    let rig = Rig::new();
    rig.write("a", "a\n");
    for (name, start, bytes) in
        [("big", "text\n", 32 * MIB), ("big.png", "GIF89a", 32 * MIB), ("parcel", "", 16 * MIB)]
    {
        let file = File::options().write(true).open(rig.write(name, start)).unwrap();
        file.set_len(bytes as u64 + 1).unwrap();
    }
    let letter = |field: &str, value: Value| {
        let mut letter = json!({"action": "send", "to": "human", "subject": "a", "body": "b"});
        letter[field] = value;
        tool("mail", letter)
    };
    let cases = [
        ((words("-p", "hello").0, past(16 * MIB)), "16 MiB"),
        (tool("shell", json!({"command": past(120_000)})), "120"),
        (tool("edit", json!({"path": "big", "old_string": "text", "new_string": "b"})), "32 M"),
        (tool("read", json!({"path": "big.png"})), "32 M"),
        (tool("read", json!({"path": past(4096)})), "long"),
        (tool("grep", json!({"pattern": past(10_000)})), "10000"),
        (tool("glob", json!({"pattern": past(1_000)})), "too long"),
        (patch(format!("*** Add File: b\n+{}\n", past(8 * MIB))), "8 M"),
        (patch((0..201).map(|n| format!("*** Add File: f{n}\n+a\n")).collect()), "200"),
        (patch(format!("*** Update File: a\n{}", "@@\n-a\n+b\n".repeat(2001))), "2000"),
        (tool("knowledge", json!({"action": "submit", "content": past(256 << 10)})), "256"),
        (
            tool(
                "plan",
                json!({"action": "set", "items": (0..101).map(|n| format!("Part {n}")).collect::<Vec<_>>()}),
            ),
            "100",
        ),
        (letter("body", past(50_000).into()), "50000"),
        (letter("attachments", json!(vec!["a"; 21])), "20"),
        (letter("attachments", json!(["parcel"])), "16 M"),
        (words("agent spawn a --mission", &past(50_000)), "50000"),
        (words("goal run", &past(64 << 10)), "64"),
        (words(&format!("goal run{}", " --check true".repeat(17)), "a"), "16"),
        (words("cron add --in 1h", &past(10_000)), "10000"),
        (words("-p hello --context", "999"), "1000"),
        (words("provider add local --url http://127.0.0.1:1 --temperature", "2.1"), "0 to 2"),
    ];
    let mut faults = Vec::new();
    for ((arguments, input), limit) in cases {
        let run = rig.run_capped(&Vec::from_iter(arguments.iter().map(String::as_str)), input);
        if run.status != Some(1) || !run.stderr.replace(',', "").contains(limit) {
            faults.push(format!(
                "{:.60} ({limit}): {:?} {:.300}",
                arguments.join(" "),
                run.status,
                run.stderr
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
