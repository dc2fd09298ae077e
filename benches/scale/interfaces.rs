//! Times what stays running: the workbench, the servers and the library.

use std::time::Instant;

use serde_json::json;
use troop::runtime::Resume;

use crate::editor::Editor;
use crate::kit::pty::Terminal;
use crate::kit::rig::BINARY;
use crate::kit::served::{Served, token};
use crate::kit::{Live, wait_until};
use crate::node::Client;
use crate::{Bench, timed};

pub fn measure(bench: &mut Bench) {
    let long = bench.find("marathon");
    bench.repeat(|bench| {
        workbench(bench, &long);
        servers(bench, &long);
        node(bench);
        library(bench, &long);
    });
}

/// Each step is its name, the keys, and what then shows. The first one waits from the start.
fn journey(bench: &mut Bench, arguments: &[&str], steps: &[[&str; 3]]) {
    let (arguments, mut started) = ([&bench.flags(), arguments].concat(), Instant::now());
    let terminal = Terminal::of_program(&bench.rig, BINARY, &arguments, (250, 70));
    for [name, keys, shown] in steps {
        terminal.send(keys).wait_for(shown);
        bench.note(name, started.elapsed());
        started = Instant::now();
    }
}

fn workbench(bench: &mut Bench, long: &str) {
    let steps = [
        ["First frame", "", "Conversation"],
        ["Mail pane", "/mail\r", "threads"],
        ["Agents pane", "/agents\r", "spawned"],
        ["`@` mention", "@d0e1f27", "d0/e1/f27.rs"],
        ["Session picker", "\x15/sessions\r", "Say hello"],
    ];
    journey(bench, &[], &steps);
    let steps = [
        ["Opening the long session", "", "Hello."],
        ["Its Goal pane", "/goal\r", "Esc back"],
        ["Its whole Trace", "/trace\rg", "Slowest step"],
    ];
    journey(bench, &["--resume", long], &steps);

    let flags = bench.flags();
    let run = bench.rig.command(&[&flags[..], &["agent", "run", "lead"]].concat()).spawn();
    let (mut lead, asked) = (run.unwrap(), bench.rig.model.chats().len());
    let ((), time) = timed(|| {
        bench.rig.run(&[&flags[..], &["mail", "send", "--to", "lead", "hello"]].concat()).ok();
        wait_until("it asks the model", || bench.rig.model.chats().len() > asked);
    });
    bench.note("`agent run`, to its first request about a letter", time);
    journey(bench, &["agent", "attach", "lead"], &[["`agent attach`", "", "Hello."]]);
    lead.kill().unwrap();
    lead.wait().unwrap();
}

fn servers(bench: &mut Bench, long: &str) {
    let token = token(&bench.rig, None);
    let (served, starting) = timed(|| Served::start(&bench.rig, &bench.flags()));
    let (_, time) = timed(|| served.connect(&token, "").turn("hello"));
    bench.note("`serve`, to a client's first answer", starting + time);
    let (_, time) = timed(|| served.connect(&token, &format!("&session={long}")).session());
    bench.note("Its client catching up on the long session", time);
    served.stop();

    let (mut editor, starting) = timed(|| Editor::in_session(&bench.rig, &bench.flags()));
    let (_, time) = timed(|| editor.turn("hello"));
    bench.note("`acp`, to the first answer", starting + time);
    let (_, time) = timed(|| editor.call("session/list", json!({})));
    bench.note("Its list of sessions", time);
    let wanted = json!({"sessionId": long, "cwd": bench.rig.workspace, "mcpServers": []});
    let (_, time) = timed(|| editor.call("session/load", wanted));
    bench.note("Its loading the long session", time);
    editor.quit();
}

fn node(bench: &mut Bench) {
    // It takes over that agent's mailbox.
    std::fs::remove_file(bench.rig.root.join("network/a01/.agent.json")).unwrap();
    let flags = [&bench.flags()[..], &["--name", "a01"]].concat();
    let (mut client, time) = timed(|| Client::node(&bench.rig, &flags));
    bench.note("`node`, to its greeting", time);
    for (tool, action) in [
        ("email", "check"),
        ("email", "search"),
        ("codex", "view"),
        ("library", "info"),
        ("node_info", "get"),
        ("mapping", "get_memory"),
        ("avatar", "list"),
        ("covenant", "read"),
        ("system", "list_nodes"),
        ("contract", "validate"),
    ] {
        let (answer, time) =
            timed(|| client.call(tool, json!({"action": action, "query": "needle"})));
        bench.faults.extend(answer.get("error").map(|error| format!("node {tool}: {error}")));
        bench.note(&format!("Its tool {tool}: {action}"), time);
    }
}

fn library(bench: &mut Bench, long: &str) {
    for (name, resume) in [
        ("The library, to the first answer", Resume::No),
        ("The same in the long session", Resume::Id(long.into())),
    ] {
        let network = Some(bench.rig.root.join("network"));
        let (live, time) = timed(|| {
            let mut live =
                Live::start(&bench.rig, |it| (it.network, it.resume) = (network, resume));
            live.turn("hello");
            live
        });
        live.quit();
        bench.note(name, time);
    }
}
