use serde_json::json;

use super::{ANN, add_channel, telegram};
use crate::kit::chat::{Chat, SECRET, Service};
use crate::kit::served::{Served, token};
use crate::kit::{Rig, Run, assert_has, assert_lacks, wait_until};

#[test]
fn a_channel_is_added_listed_tested_and_removed_with_its_secret_sealed() {
    let (rig, chat) = telegram();
    rig.assert_nowhere_on_disk(SECRET);
    let listed = rig.run(&["channel", "list", "--json"]).ok().json();
    let (allow, url) = ([chat.sender(ANN)], chat.url());
    let telegram = json!({
        "name": "telegram", "kind": "telegram", "url": url, "tenants": false, "allow": allow, "settings": {},
    });
    assert_eq!(listed, json!([telegram]));
    assert_has(&rig.run(&["channel", "test", "Telegram"]).ok().stdout, "signed in as @");
    let other = ["channel", "add", "discord", "--name", "telegram"];
    assert_has(&rig.run_with_stdin(&other, SECRET).exits(1).stderr, "another kind");

    rig.run_with_stdin(&["channel", "add", "telegram"], "1:revoked").ok();
    rig.run(&["channel", "test", "telegram"]).exits(1);
    assert_has(&add_channel(&rig, &chat, &[]).ok().stderr, "Replaced the secret");
    rig.run(&["channel", "test", "telegram"]).ok();
    assert_eq!(rig.run(&["channel", "list", "--json"]).ok().json(), listed);

    rig.run(&["channel", "remove", "telegram"]).ok();
    assert_eq!(rig.run(&["channel", "list", "--json"]).ok().json(), json!([]));
    assert_has(&rig.run(&["channel", "test", "telegram"]).exits(1).stderr, "no channel named");
}

#[test]
fn a_mistake_in_adding_is_named_and_stores_nothing() {
    let rig = Rig::new();
    for (args, secret, complaint) in [
        (&["irc"][..], SECRET, "The kinds are: telegram"),
        (&["telegram"], " \r\n", "give the bot token"),
        (&["telegram", "--name", "a:b"], SECRET, "letters, digits"),
        (&["telegram", "--url", "localhost:1"], SECRET, "whole address"),
        (&["feishu"], SECRET, "--set app_id="),
        (&["feishu", "--set", "app=1"], SECRET, "no setting app"),
        (&["email"], SECRET, "--url"),
    ] {
        let run = rig.run_with_stdin(&[&["channel", "add"], args].concat(), secret);
        assert_has(&run.exits(1).stderr, complaint);
    }
    assert!(!rig.troop_home.join("config/channels.toml").exists());
}

#[test]
fn a_wrong_token_shows_in_the_health_and_leaves_other_channels_working() {
    let (rig, chat) = telegram();
    let add = ["channel", "add", "telegram", "--name", "old", "--url", &chat.url()];
    rig.run_with_stdin(&add, "1:revoked").ok();
    assert_has(&rig.run(&["channel", "test", "old"]).exits(1).stderr, "bot token");
    let served = Served::start(&rig, &[]);
    let path = format!("/health?token={}", token(&rig, None));
    wait_until("both have tried", || {
        let (_, health) = served.get(&path, &[]);
        let state = |name: &str| health["channels"][name]["state"].clone();
        state("old") == "failed" && state("telegram") == "connected"
    });
    assert_eq!(served.get("/health", &[]).1, json!({"status": "degraded"}));
    assert_lacks(&served.log(), "revoked");
}

#[test]
fn a_secret_does_not_follow_an_edited_address() {
    let (rig, chat) = telegram();
    let (file, other) =
        (rig.troop_home.join("config/channels.toml"), Chat::start(Service::Telegram));
    rig.write(&file, rig.read(&file).replace(&chat.url(), &other.url()));
    assert_has(&rig.run(&["serve", "--listen", "127.0.0.1:0"]).exits(1).stderr, "add it again");
}

#[cfg(target_os = "linux")]
fn install(rig: &Rig) -> std::path::PathBuf {
    rig.write("a \"50%\" $b/file", "");
    let args = ["serve", "--install", "-C", "a \"50%\" $b", "--allow", "net", "--timeout", "90s"];
    assert_has(&rig.run(&args).ok().stdout, "systemctl --user enable --now troop");
    rig.home.join(".config/systemd/user/troop.service")
}

#[test]
#[cfg(target_os = "linux")]
fn the_service_gets_this_runs_options_and_no_key() {
    let rig = Rig::new().with_env("OPENAI_API_KEY", "sk-not-for-a-unit-file");
    let unit = rig.read(install(&rig));
    let folder = format!(r#""-C" "{}/a \"50%%\" $b" "--model=scripted""#, rig.workspace.display());
    assert_has(&unit, &format!(r#"{folder} "--timeout=90000ms" "--allow=net""#));
    assert_has(&unit, &format!("Environment=\"TROOP_HOME={}\"", rig.troop_home.display()));
    assert_lacks(&unit, "sk-not");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit() {
    let rig = Rig::new();
    let unit = install(&rig);
    let mut verify = rig.program("systemd-analyze", &["verify", unit.to_str().unwrap()]);
    assert_lacks(&Run::of(verify.spawn().unwrap()).ok().stderr, "troop.service");
}
