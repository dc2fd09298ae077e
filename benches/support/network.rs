//! A large network.

use std::path::Path;

use serde_json::json;

use crate::kit::Rig;

/// Writes the network as LingTai would. Each agent mails about 25 others.
pub fn fill(rig: &Rig, network: &Path, agents: usize, letters: usize) {
    let name = |n: usize| format!("a{:02}", n % agents);
    for n in 0..agents {
        let manifest =
            json!({"agent_name": name(n), "address": name(n), "admin": {}, "state": "suspended"});
        rig.write(network.join(name(n)).join(".agent.json"), manifest.to_string());
    }
    for n in 0..letters {
        let (thread, is_answer) = (n / 5, n % 2 == 1);
        let pair = [name(thread), name(thread + 1 + thread / agents)];
        let [from, to] = if is_answer { [&pair[1], &pair[0]] } else { [&pair[0], &pair[1]] };
        let at = jiff::Timestamp::from_second(1_790_000_000 + n as i64).unwrap();
        let id = format!("{}-{n:04x}", at.strftime("%Y%m%dT%H%M%S"));
        let subject = format!("{}Part {thread}", if n % 5 == 0 { "" } else { "Re: " });
        let word = if n == letters / 2 { "needle" } else { "hay" };
        let body =
            format!("Letter {n} is about {word}.\n\n{}", "- a line of the **report**\n".repeat(20));
        let letter = json!({"_mailbox_id": id, "from": from, "to": [to], "subject": subject,
            "message": body, "type": "normal", "received_at": at.to_string()});
        let folder = network.join(to).join("mailbox/inbox").join(&id);
        rig.write(folder.join("message.json"), letter.to_string());
    }
}
