//! Profiles, sealed keys and the fallback.

use std::fs;

use serde_json::json;

use crate::kit::server::dead_url;
use crate::kit::{Model, Rig, Say, assert_has, assert_lacks};

const KEY: &str = "sk-test-4f9a1c77e02b";

/// Adds a profile for the rig's own server.
fn add(rig: &Rig, name: &str, flags: &[&str]) {
    let url = rig.model.server.url();
    let args = ["provider", "add", name, "--kind", "ollama", "--url", &url, "--key-stdin"];
    rig.run_with_stdin(&[&args, flags].concat(), format!("{KEY}\r\n")).ok();
}

fn config(rig: &Rig) -> String {
    rig.read(rig.troop_home.join("config/config.toml"))
}

#[test]
fn secrets_reach_the_server_and_nothing_else() {
    let rig = Rig::new();
    add(&rig, "work", &["--header", "X-Team: Token blue-team-secret-7"]);
    rig.write("leak.txt", format!("token={KEY} team=blue-team-secret-7"));
    rig.model.say([Say::call("read", json!({"path": "leak.txt"})), Say::text("ok")]);
    let run = rig
        .run(&["-p", &format!("is {KEY} there?"), "--provider", "work", "--output", "stream-json"])
        .ok();
    let request = rig.model.chats().pop().unwrap();
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(request.headers["x-team"], "Token blue-team-secret-7");
    assert_eq!(rig.model.tool_results()[0].trim(), "token=[redacted] team=[redacted]");

    let shown = [
        &["provider", "show", "work"][..],
        &["provider", "show", "work", "--json"],
        &["provider", "list", "--json"],
    ];
    for secret in [KEY, "blue-team-secret-7"] {
        assert_lacks(&format!("{}{}{}", run.stdout, run.stderr, request.text()), secret);
        shown.iter().for_each(|args| assert_lacks(&rig.run(args).ok().stdout, secret));
        rig.assert_nowhere_on_disk(secret);
    }
}

#[cfg(unix)]
#[test]
fn the_master_key_is_the_users_alone() {
    use std::os::unix::fs::PermissionsExt;

    let rig = Rig::new();
    add(&rig, "work", &[]);
    let file = rig.troop_home.join("data/master.key");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert_has(&rig.run(&["provider", "test", "work"]).exits(1).stderr, "chmod 600");
}

#[test]
fn a_missing_or_wrong_master_key_is_an_error_and_overwrites_nothing() {
    let (rig, other) = (Rig::new(), Rig::new());
    add(&rig, "work", &[]);
    add(&other, "work", &[]);
    let (file, before) = (rig.troop_home.join("data/master.key"), config(&rig));
    let backup = rig.root.join("backup.key");
    fs::rename(&file, &backup).unwrap();
    let add_another = ["provider", "add", "groq", "--key-stdin"];
    for cause in ["is missing", "another master key"] {
        assert_has(&rig.run(&["-p", "x", "--provider", "work"]).exits(1).stderr, cause);
        assert_has(&rig.run_with_stdin(&add_another, KEY).exits(1).stderr, cause);
        assert_eq!((config(&rig), file.exists()), (before.clone(), cause != "is missing"));
        fs::copy(other.troop_home.join("data/master.key"), &file).unwrap();
    }
    fs::rename(&backup, &file).unwrap();
    rig.model.say([Say::text("OK")]);
    rig.run(&["provider", "test", "work", "--model", "scripted"]).ok();
}

#[test]
fn a_sealed_key_does_not_open_for_another_profile() {
    let rig = Rig::new();
    add(&rig, "work", &[]);
    rig.configure(&config(&rig).replace("providers.work", "providers.thief"));
    assert_has(&rig.run(&["-p", "x", "--provider", "thief"]).exits(1).stderr, "another profile");
    assert!(rig.model.server.requests().is_empty());
}

#[test]
fn a_key_typed_into_the_config_is_refused_and_not_echoed() {
    let rig = Rig::new();
    for text in
        [format!("key = \"{KEY}\""), format!("key = {KEY}"), format!("headers = \"A: {KEY}\"")]
    {
        rig.configure(&format!("[providers.x]\nurl = {:?}\n{text}\n", rig.model.server.url()));
        assert_lacks(&rig.run(&["-p", "x", "--provider", "x"]).exits(1).stderr, KEY);
    }
}

#[test]
fn a_key_does_not_follow_its_profile_to_another_server() {
    let rig = Rig::new().with_env("GROQ_API_KEY", KEY);
    add(&rig, "work", &[]);
    let refusal = rig.run(&["provider", "edit", "work", "--url", &dead_url()]).exits(1);
    assert_has(&refusal.stderr, "for the old server");

    rig.run(&["provider", "add", "groq", "--url", &dead_url()]).ok();
    assert_eq!(rig.run(&["provider", "show", "groq", "--json"]).json()["key"]["source"], "none");
}

#[test]
fn no_change_takes_a_stored_key_or_header_to_another_server() {
    let (rig, elsewhere) = (Rig::new(), dead_url());
    add(&rig, "work", &["--header", "X-Team: blue"]);
    let edit = |flags: &[&str]| rig.run(&[&["provider", "edit", "work"], flags].concat());
    for (flags, cause) in [
        (&["--unset", "url", "--kind", "anthropic"][..], "key is for the old server"),
        (&["--url", &elsewhere, "--unset", "key"], "header x-team is for the old server"),
    ] {
        assert_has(&edit(flags).exits(1).stderr, cause);
    }
    edit(&["--url", &format!("{}/v1", rig.model.server.url())]).ok();
    edit(&["--url", &elsewhere, "--unset", "key", "--header", "X-Team: red"]).ok();
}

#[test]
fn a_profile_written_by_hand_goes_to_the_server_that_it_means() {
    let rig = Rig::new();
    rig.configure(
        "[providers.LMStudio]\nwindow = 8192\n[providers.Ollama]\nwindow = 8192\n\
         [providers.box]\nurl = 'http://127.0.0.1:11434/v1'\n[providers.mine]\nmodel = 'm'",
    );
    let shown = |name| rig.run(&["provider", "show", name, "--json"]).ok().json();
    assert_eq!(shown("lmstudio")["url"], "http://127.0.0.1:1234/v1");
    assert_eq!([&shown("ollama")["kind"], &shown("box")["kind"]], ["ollama"; 2]);
    // Were it sent anywhere, the proxy would keep it on this machine.
    let rig = rig.with_env("HTTPS_PROXY", dead_url());
    assert_has(&rig.run(&["-p", "x", "--provider", "mine"]).exits(1).stderr, "names no server");
}

#[test]
fn a_preset_needs_only_a_key_and_one_in_the_environment_is_only_offered() {
    let rig = Rig::new().with_env("OPENAI_API_KEY", KEY);
    assert_has(&rig.run(&["provider", "add", "groq"]).exits(1).stderr, "--key-stdin");
    rig.run_with_stdin(&["provider", "add", "Groq", "--key-stdin"], KEY).ok();
    assert_eq!(
        rig.run(&["provider", "show", "groq", "--json"]).json()["url"],
        "https://api.groq.com/openai/v1"
    );

    let all = rig.run(&["provider", "list", "--all", "--json"]).json();
    let all = all.as_array().unwrap();
    assert_eq!(
        (all.len(), &all[0]["name"], &all[0]["default"]),
        (16, &json!("ollama"), &json!(true))
    );
    let openai = all.iter().find(|it| it["name"] == "openai").unwrap();
    assert_eq!(
        (&openai["added"], &openai["key"]["name"]),
        (&json!(false), &json!("OPENAI_API_KEY"))
    );

    rig.model.say([Say::text("ok")]);
    rig.run(&["-p", "x"]).ok();
    assert!(
        rig.model
            .server
            .requests()
            .iter()
            .all(|request| !request.headers.contains_key("authorization"))
    );
}

#[test]
fn the_verbs_keep_the_users_comments_and_settings() {
    let rig = Rig::new().with_env("TROOP_MODEL", "");
    rig.configure("# my notes\nmax_steps = 9 # nine\nmodel = \"small\"\n");
    add(&rig, "work", &["--model", "seeing", "--temperature", "0.5"]);
    assert_has(
        &rig.run(&["provider", "add", "work", "--url", "http://a"]).exits(1).stderr,
        "provider edit work",
    );
    rig.run(&[
        "provider",
        "edit",
        "work",
        "--context",
        "4096",
        "--unset",
        "temperature",
        "--prices",
        "2,10",
    ])
    .ok();
    rig.run(&["provider", "use", "work"]).ok();

    rig.model.script(|_| Say::text("ok").ending_with("eval_count", 30));
    let report = rig.run(&["-p", "x", "--output", "json"]).ok().json();
    assert_eq!(report["usage"]["cost"], 0.0005);
    let body = rig.model.chats().pop().unwrap().json();
    assert_eq!((&body["model"], &body["options"]["num_ctx"]), (&json!("seeing"), &json!(4096)));
    assert_ne!(body["options"]["temperature"], 0.5);
    assert_has(&rig.run(&["provider", "test"]).ok().stdout, "work: seeing answered");

    rig.run(&["provider", "remove", "work"]).ok();
    rig.run(&["-p", "x"]).ok();
    assert_eq!(rig.model.chats().pop().unwrap().json()["model"], "small");
    assert!(config(&rig).starts_with("# my notes\nmax_steps = 9 # nine\n"), "{}", config(&rig));
    assert_has(&rig.run(&["-p", "x", "--provider", "work"]).exits(1).stderr, "no profile work");
}

#[test]
fn bad_profiles_are_refused_with_the_cause() {
    let rig = Rig::new();
    for (args, cause) in [
        (&["mine"][..], "needs a url"),
        (&["a b", "--url", "http://a"], "letters, digits"),
        (&[&"a".repeat(65), "--url", "http://a"], "up to 64"),
        (&["mine", "--url", "localhost:8080"], "http://"),
        (&["mine", "--url", "http://me:pw@a"], "holds a login"),
        (&["mine", "--url", "http://a", "--header", "oops"], "NAME: VALUE"),
        (&["mine", "--url", "http://a", "--header", "X: a\nb"], "one line"),
        (&["mine", "--url", "http://a", "--key-env", KEY], "not its value"),
        (&["mine", "--url", "http://a", "--key-stdin"], "one word"),
    ] {
        let run = rig.run(&[&["provider", "add"], args].concat()).exits(1);
        assert_has(&run.stderr, cause);
        assert_lacks(&run.stderr, KEY);
    }
    assert_eq!(rig.run(&["provider", "list", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn only_a_marked_fallback_takes_over_and_only_while_it_is_needed() {
    let (first, mut rig) = (Model::start(), Rig::new().with_env("OLLAMA_HOST", dead_url()));
    add(&rig, "spare", &["--model", "seeing"]);
    rig.run(&["-p", "x"]).exits(1);
    assert!(rig.model.server.requests().is_empty());

    rig.run(&["provider", "edit", "spare", "--fallback"]).ok();
    rig.model.say([Say::text("From the spare.")]);
    let run = rig.run(&["-p", "x"]).ok();
    assert_eq!(run.stdout, "From the spare.\n");
    assert_has(&run.stderr, "its fallback spare (seeing) takes over");

    rig = rig.with_env("OLLAMA_HOST", first.server.url());
    first.say([Say::text("From the first.")]);
    assert_eq!(rig.run(&["-p", "y", "--continue"]).ok().stdout, "From the first.\n");
}

#[test]
fn a_profile_can_list_more_tools_directly() {
    let rig = Rig::new();
    rig.configure("[providers.ollama]\ntools = [\"apply_patch\"]");
    rig.model.say([Say::text("ok")]);
    rig.run(&["-p", "x"]).ok();
    let request = rig.model.chats()[0].text();
    assert_has(&request, "{\"name\":\"apply_patch\"");
    assert_eq!(request.matches("apply_patch").count(), 1);
}

#[test]
fn a_key_is_never_remembered_and_an_avatar_needs_a_profile_that_exists() {
    let (rig, key) = (Rig::new(), "sk-0123456789abcdef");
    rig.run_with_stdin(&["provider", "add", "groq", "--model", "m", "--key-stdin"], key).ok();
    let fact = serde_json::json!({"action": "submit", "content": format!("The key is {key}")});
    assert_has(&rig.tool("knowledge", &fact, &[]).exits(1).stderr, "holds a provider's key");
    rig.assert_nowhere_on_disk(key);
    let spawn = rig.run(&["agent", "spawn", "a", "--mission", "b", "--provider", "nope"]);
    assert_has(&spawn.exits(1).stderr, "there is no profile nope");
}
