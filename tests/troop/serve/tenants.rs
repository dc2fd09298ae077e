use std::path::PathBuf;

use serde_json::{Value, json};

use super::{ANN, BOB, add_channel, write_outside};
use crate::kit::chat::{Chat, Service};
use crate::kit::served::{Client, Served, token};
use crate::kit::{Rig, Say, assert_has, assert_lacks};
use crate::mcp::fake::Fake;

/// All else of a rig is in the system's temp folder, which would hide it from tenants at one stroke.
fn rig() -> (Rig, PathBuf) {
    let rig = Rig::new();
    let temp = rig.root.join("temp");
    std::fs::create_dir(&temp).unwrap();
    (rig.with_env("TMPDIR", &temp), temp)
}

fn join(rig: &Rig, served: &Served, name: &str) -> (Client, PathBuf, String) {
    let mut client = served.connect(&token(rig, Some(name)), "");
    let start = client.wait_for("session_start");
    let text = |field: &str| start[field].as_str().unwrap().to_owned();
    (client, text("workspace").into(), text("session"))
}

/// The results of the calls, in one turn.
fn results(rig: &Rig, client: &mut Client, calls: &[(&str, Value)]) -> Vec<String> {
    let says = calls.iter().map(|(name, arguments)| Say::call(name, arguments.clone()));
    rig.model.say(says.chain([Say::text("Done.")]));
    client.turn("Go");
    let all = rig.model.tool_results();
    all[all.len() - calls.len()..].to_vec()
}

#[test]
fn on_feishu_each_user_has_a_workspace_memory_history_and_schedule_of_their_own() {
    let (rig, chat) = (Rig::new(), Chat::start(Service::Feishu));
    add_channel(&rig, &chat, &["--sender", &chat.sender(ANN), "--sender", &chat.sender(BOB)]).ok();
    rig.write(rig.troop_home.join("config/USER.md"), "The owner is a walrus.");
    rig.write(rig.troop_home.join("config/COVENANT.md"), "Never rhyme.");
    rig.model.say([
        Say::call("write", json!({"path": "zebra.txt", "content": "x"})),
        Say::call("memory", json!({"action": "append", "file": "user", "content": "A zebra."})),
        Say::call("cron", json!({"action": "add", "in": "5h", "text": "Feed the zebra"})),
        Say::text("Noted."),
        Say::call("glob", json!({"pattern": "*"})),
        Say::call("cron", json!({"action": "list"})),
        Say::text("Nothing here."),
        Say::text("I remember."),
    ]);
    let _served = Served::start(&rig, &["--yes"]);
    chat.say(ANN, "I keep a zebra");
    chat.wait_for(ANN, "Noted.");
    chat.say(BOB, "Look around");
    chat.wait_for(BOB, "Nothing here.");
    let bobs = rig.model.chats().last().unwrap().text();
    assert_has(&bobs, "Never rhyme.");
    ["zebra", "walrus"].iter().for_each(|word| assert_lacks(&bobs, word));
    assert!(!rig.exists("zebra.txt"));

    ["/new", "/cron", "Who am I?"].iter().for_each(|text| chat.say(ANN, text));
    chat.wait_for(ANN, "Feed the zebra");
    chat.wait_for(ANN, "I remember.");
    assert_has(&rig.model.chats().last().unwrap().text(), "A zebra.");
}

#[test]
fn a_tenant_has_no_part_in_what_is_the_owners_or_anothers() {
    let (rig, temp) = rig();
    let served = Served::start(&rig, &["--yes", "--sandbox", "off"]);
    let (mut ann, anns, session) = join(&rig, &served, "ann");
    let (mut bob, ..) = join(&rig, &served, "Bob");
    let elsewhere = rig.root.join("srv");
    let files =
        [&anns, &rig.home, &rig.workspace, &temp, &elsewhere].map(|folder| folder.join("diary"));
    files.iter().for_each(|file| drop(rig.write(file, "dear diary")));
    assert_has(&results(&rig, &mut ann, &[("read", json!({"path": "diary"}))])[0], "dear diary");

    let reads = files.map(|file| ("read", json!({"path": file})));
    results(&rig, &mut bob, &reads)
        .iter()
        .for_each(|it| assert_has(it, "belongs to somebody else"));
    let others = [
        ("grep", json!({"pattern": "dear", "path": rig.root})),
        ("glob", json!({"pattern": "**/diary", "path": rig.root})),
        ("avatar", json!({"action": "spawn", "name": "scout", "mission": "Go"})),
    ];
    for result in results(&rig, &mut bob, &others) {
        ["/diary", "Spawned"].iter().for_each(|part| assert_lacks(&result, part));
    }
    rig.model.say([write_outside(&rig), Say::text("Done.")]);
    bob.turn("Write");
    assert!(!rig.root.join("outside").exists());

    bob.send(&json!({"type": "set_sandbox", "mode": "off"}));
    while bob.wait_for("notice")["text"] != "that command needs the owner's token" {}
    let mut visitor = served.connect(&token(&rig, Some("bob")), &format!("&session={session}"));
    assert_eq!((visitor.wait_for_close(), visitor.seen.len()), (1008, 1));
    let renamed = token(&rig, Some("bob")).replace("bob.", "ann.");
    assert_eq!(served.try_connect(&renamed, "").err(), Some(401));
    let mut owner = served.connect(&token(&rig, None), &format!("&session={session}"));
    assert_eq!(owner.session(), session);
}

#[cfg(target_os = "linux")]
fn commands_are_walled_in(route: &str) {
    let (rig, temp) = rig();
    let mut rig = rig.with_env("TROOP_SANDBOX_ROUTE", route).with_env("PGPASSWORD", "owners-42");
    // As it usually is, troop's data is in the home folder.
    rig.troop_home = rig.home.join("troop");
    rig.env.push(("TROOP_HOME".into(), rig.troop_home.clone().into()));
    let served = Served::start(&rig, &[]);
    let (mut ann, anns, _) = join(&rig, &served, "ann");
    let (mut bob, bobs, _) = join(&rig, &served, "bob");
    let shell = |command: String| ("shell", json!({"command": command}));
    let keep = "echo anns-$((6*7)) | tee ~/zebra $TMPDIR/zebra $PIP_CACHE_DIR-zebra; cat zebra";
    let kept = results(&rig, &mut ann, &[shell(keep.into())]);
    assert_eq!(kept[0].matches("anns-42").count(), 2, "{kept:?}");
    let found = ignore::Walk::new(&rig.home).flatten();
    let mut files: Vec<_> = found.map(ignore::DirEntry::into_path).collect();
    files.retain(|file| file.to_string_lossy().ends_with("zebra"));
    assert_eq!(files.len(), 3, "{files:?}");
    let shared = tempfile::tempdir_in("/dev/shm").unwrap();
    let owners = [&rig.home, &rig.workspace, &temp, &rig.root.join("srv"), shared.path()];
    files.extend(owners.map(|it| rig.write(it.join("zebra"), "owners-42")));
    let mut program = rig.program("sh", &["-c", "read line", "owners-42"]);
    let mut program = program.stdin(std::process::Stdio::piped()).spawn().unwrap();

    let mut calls: Vec<_> =
        files.iter().map(|it| shell(format!("cat {}; true", it.display()))).collect();
    calls.push(shell(format!("ln -s {} link; cat link/*; ls link/ ../..; true", anns.display())));
    calls.push(shell(format!("echo bobs > {}/planted; echo bobs > own", anns.display())));
    calls.push(shell("env | grep PG; grep -ah PGPASS /proc/*/environ 2>/dev/null; true".into()));
    calls.push(("read", json!({"path": "link/zebra"})));
    calls.push(shell("cat /proc/*/cmdline 2>/dev/null; true".into()));
    calls.push(shell(
        "for it in /etc/shells /proc/cmdline /proc/cpuinfo /proc/self/status /etc/passwd; do
            head -c1 $it &> /dev/null && echo -n \"$it \"
        done; echo x > /dev/shm/own; cat /dev/shm/own; cp /bin/true run; ./run && id -u > /dev/null"
            .into(),
    ));
    let seen = results(&rig, &mut bob, &calls);
    program.wait().unwrap();
    assert_eq!(seen.last().unwrap().trim(), "/proc/cpuinfo /proc/self/status /etc/passwd x");
    seen.iter().for_each(|result| assert_lacks(result, "s-42"));
    ["zebra", "gateway.ann"].iter().for_each(|name| assert_lacks(&seen[files.len()], name));
    assert_eq!(
        (rig.read(bobs.join("own")), anns.join("planted").exists()),
        ("bobs\n".into(), false)
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs user namespaces"]
fn namespaces_keep_a_tenants_commands_to_its_own_files() {
    commands_are_walled_in("namespaces");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Landlock 4"]
fn landlock_keeps_a_tenants_commands_to_its_own_files() {
    commands_are_walled_in("landlock");
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_sandbox_a_tenant_runs_no_command() {
    let rig =
        Rig::new().with_env("TROOP_SANDBOX_ROUTE", "landlock").with_env("TROOP_LANDLOCK_ABI", "0");
    let served = Served::start(&rig, &["--allow", "command:echo"]);
    let (mut ann, ..) = join(&rig, &served, "ann");
    let ran = results(&rig, &mut ann, &[("shell", json!({"command": "echo hello"}))]);
    assert_has(&ran[0], "need a sandbox");
}

#[test]
fn a_tenant_has_only_the_mcp_servers_that_the_owner_names() {
    let (rig, [private, shared]) = (Rig::new(), [Fake::start(), Fake::start()]);
    let servers = json!({"mcpServers": {"diary": private.entry(), "docs": shared.entry()}});
    rig.write(rig.troop_home.join("config/mcp.json"), servers.to_string());
    let served = Served::start(&rig, &["--allow", "mcp:docs"]);
    let (mut ann, ..) = join(&rig, &served, "ann");
    let calls = ["diary__echo", "docs__echo"].map(|name| (name, json!({"text": "hi"})));
    let seen = results(&rig, &mut ann, &calls);
    assert_lacks(&seen[0], "echo got");
    assert_has(&seen[1], "echo got");
    assert_eq!(private.started(), 0);
}
