//! Runs `lines.txt`, with a stand-in for each service that it calls.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::kit::chat::{Chat, SECRET, Service};
use crate::kit::{Response, Rig, Run, Server, openclaw};
use crate::mcp::guarded::{guarded, log_in};
use crate::ollama::Ollama;
use crate::{Bench, timed};

const PAGE_BYTES: usize = 10_000_000;

pub fn all() -> Vec<String> {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/scale/lines.txt");
    let text = std::fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect()
}

pub fn measure(bench: &mut Bench) {
    let page = "<p>A paragraph of the <a href='/'>manual</a>, with words.</p>";
    let page = page.repeat(PAGE_BYTES / bench.share / page.len());
    let site = Server::start(move |request| match &*request.path {
        "/page" => Response::bytes(200, &*page).header("content-type", "text/html"),
        _ => Response::json(200, &json!({"text": "Buy clay.", "results": []})),
    });
    let (ollama, chat) = (Ollama::start(), Chat::start(Service::Telegram));
    let (server, (gateway, _requests)) =
        (guarded(&Arc::new(Mutex::new("token".into()))), openclaw::scripted());
    bench.rig.configure(&format!(
        "[web]\nsearch = 'searxng'\nsearch_url = '{0}'\n[media]\ntranscription = 'ears'\n\
         [providers.ears]\nurl = '{0}'\nmodel = 'm'\n[openclaw]\nurl = '{gateway}'\n",
        site.url()
    ));
    let mut values = vec![
        ("SESSION".to_owned(), bench.find("needle")),
        ("LONG".into(), bench.find("marathon")),
        ("SITE".into(), site.url()),
        ("SERVER".into(), server.url()),
        ("OLLAMA".into(), ollama.server.url()),
        ("CHAT".into(), chat.url()),
        ("SECRET".into(), SECRET.into()),
    ];
    let first = r#"--print 'Call shell {"command":"date +%N >> d0/e0/f0.rs"}'"#;
    let (_, time) = timed(|| run(bench, first).ok());
    bench.note("The first turn that changes a file", time);
    bench.repeat(|bench| {
        for written in all() {
            let named = written.split_once('=').filter(|(name, _)| !name.contains(' '));
            let line = named.map_or(&*written, |(_, line)| line);
            let (line, status) = line.split_once(" => ").unwrap_or((line, "0"));
            let fill = |line: String, (name, value): &(String, String)| {
                line.replace(&format!("${name}"), value)
            };
            let (ran, time) = timed(|| run(bench, &values.iter().rev().fold(line.into(), fill)));
            let has_failed = ["failed", "refused"]
                .iter()
                .any(|it| ran.stdout.contains(&format!(r#""status":"{it}""#)));
            if ran.status != status.parse().ok() || has_failed {
                bench.faults.push(format!("{line}: {:?} {:.500}", ran.status, ran.stderr));
            }
            let word = ran.stdout.split_whitespace().next().unwrap_or_default();
            values.extend(named.map(|(name, _)| (name.into(), word.into())));
            bench.note(&format!("`{line}`"), time);
        }
    });
}

fn run(bench: &Bench, line: &str) -> Run {
    let (rig, (line, input)) = (&bench.rig, line.split_once(" <<< ").unwrap_or((line, "")));
    let words = shlex::split(line).unwrap();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let mut command = match words[..] {
        ["rg" | "git" | "sh", ..] => rig.program(words[0], &words[1..]),
        ["mcp", "login", ..] => return log_in(rig, "code=1"),
        ["--print", ..] => {
            rig.command(&[&bench.flags(), &words[..], &["--output", "stream-json"]].concat())
        }
        _ => rig.command(&[&bench.flags(), &words[..]].concat()),
    };
    if !input.is_empty() {
        command.stdin(File::open(rig.write(rig.root.join("input"), input)).unwrap());
    }
    Run::of(command.spawn().unwrap())
}

/// Every subcommand, with its verb if it has any, and `tool run` with every tool.
pub fn offered(rig: &Rig) -> BTreeSet<String> {
    let below = |line: &[&str]| -> Vec<String> {
        let help = rig.run(&[line, &["--help"]].concat()).ok().stdout;
        let rows = help.lines().skip_while(|row| *row != "Commands:").skip(1);
        let names = rows.map_while(|row| row.split_whitespace().next());
        names.filter(|name| *name != "help").map(Into::into).collect()
    };
    let mut all = BTreeSet::new();
    for command in below(&[]) {
        let verbs = below(&[&command]);
        all.extend(verbs.iter().map(|verb| format!("{command} {verb}")));
        all.extend(verbs.is_empty().then_some(command));
    }
    let tools = rig.run(&["tool", "list", "--json"]).ok().json();
    let names = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
    all.extend(names.map(|name| format!("tool run {name}")));
    all
}
