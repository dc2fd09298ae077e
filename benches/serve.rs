//! What `troop serve` costs when idle, and whether it keeps 200 tenants apart, on Linux:
//! `cargo bench --bench serve`. The email channel needs Dovecot, Exim and root.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how benchmarks fail")]

#[path = "../tests/troop/kit/mod.rs"]
#[allow(unused, reason = "a benchmark needs little of the kit")]
mod kit;
#[path = "support/usage.rs"]
#[allow(unused, reason = "each benchmark needs a part")]
mod usage;

use std::process::ExitCode;
use std::sync::Barrier;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use kit::chat::{Chat, SECRET, Service};
use kit::postal::{PASSWORD, Postal};
use kit::served::{Served, token};
use kit::{Rig, Say, wait_until};
use usage::Family;

const MOST_MIB: f64 = 15e6 / 1_048_576.0;
const MOST_PERCENT: f64 = 0.1;
/// The threads that did the disk's work leave after ten seconds.
const SETTLING: Duration = Duration::from_secs(12);
const WATCHING: Duration = Duration::from_secs(60);
const CLIENTS: usize = 200;
const MESSAGES: usize = 5;

fn main() -> ExitCode {
    let (keeps_apart, is_light) = (crowd(), idle());
    if keeps_apart && is_light { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn idle() -> bool {
    let (rig, postal) = (Rig::new(), Postal::start());
    let chats = [Service::Telegram, Service::Discord, Service::Feishu].map(Chat::start);
    let add = |mut args: Vec<String>, sender: String, secret| {
        args.extend(["--sender".into(), sender]);
        let args: Vec<_> =
            ["channel", "add"].into_iter().chain(args.iter().map(|it| &**it)).collect();
        rig.run_with_stdin(&args, secret).ok();
    };
    chats.iter().for_each(|chat| add(chat.add_args(), chat.sender(1), SECRET));
    add(postal.add_args("bot"), postal.address("ann"), PASSWORD);
    rig.model.script(|_| Say::text("Hello."));
    let served = Served::start(&rig, &[]);
    wait_until("all four are connected", || served.get("/health", &[]).1["status"] == "ok");
    sleep(SETTLING);
    let family = Family::of([served.id()]);
    println!("four channels connected: RSS {:.1} MiB", family.rss_mib());

    chats.iter().for_each(|chat| chat.say(1, "Hi"));
    chats.iter().for_each(|chat| drop(chat.wait_for(1, "Hello.")));
    sleep(SETTLING);
    let (family, before) = (Family::of([served.id()]), family.cpu());
    sleep(WATCHING);
    let percent = family.cpu().saturating_sub(before).div_duration_f64(WATCHING) * 100.0;
    assert_eq!(served.get("/health", &[]).1["status"], "ok");
    println!("with three chats open: RSS {:.1} MiB (target {MOST_MIB:.1})", family.rss_mib());
    println!("CPU over {WATCHING:?}: {percent:.4}% of a core (target {MOST_PERCENT})");
    family.rss_mib() < MOST_MIB && percent < MOST_PERCENT
}

/// The model answers with every marked word in its request, so a word that is lost, repeated or
/// somebody else's shows in the answer.
fn crowd() -> bool {
    let rig = Rig::new();
    let marked = regex::Regex::new(r"ask-(\d+-\d+)").unwrap();
    rig.model.script(move |request| {
        let text = request.text();
        Say::text(
            &marked.captures_iter(&text).map(|it| format!("[{}]", &it[1])).collect::<String>(),
        )
    });
    let served = Served::start(&rig, &[]);
    let tokens: Vec<_> =
        (0..CLIENTS).map(|number| token(&rig, Some(&format!("t{number}")))).collect();
    let (all_are_in, began) = (Barrier::new(CLIENTS), Instant::now());
    let converse = |number: usize| {
        let mut client = served.connect(&tokens[number], "");
        all_are_in.wait();
        let (mut so_far, mut expected) = (String::new(), Vec::new());
        for message in 0..MESSAGES {
            client.turn(&format!("ask-{number}-{message}"));
            so_far += &format!("[{number}-{message}]");
            expected.push(so_far.clone());
        }
        (client.answers() == expected, client)
    };
    let clients: Vec<_> = scope(|scope| {
        let all: Vec<_> =
            (0..CLIENTS).map(|number| scope.spawn(move || converse(number))).collect();
        all.into_iter().map(|client| client.join().unwrap()).collect()
    });
    let right = clients.iter().filter(|(is_right, _)| *is_right).count();
    println!("{CLIENTS} tenants at once, {MESSAGES} messages each: {:.1?}", began.elapsed());
    println!("{right} of them got each answer once, with all of their history and no other's");
    let family = Family::of([served.id()]);
    println!("peak RSS {:.0} MiB, {} descriptors", family.peak_rss_mib(), family.descriptors());
    right == CLIENTS
}
