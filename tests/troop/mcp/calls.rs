//! Finding tools, calling them, and their results.

use serde_json::{Value, json};
use troop::protocol::{Answer, Command, EventKind, Grant, Outcome};

use super::fake::{Fake, tool};
use super::{call, configure, results, rig, show};
use crate::kit::model::VISION_MODEL;
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks};

#[test]
fn five_hundred_tools_add_under_500_bytes_and_one_is_found_among_them() {
    let first_request = |rig: &Rig| {
        rig.model.say([Say::text("Hello.")]);
        rig.run(&["-p", "hi"]).ok();
        rig.model.chats()[0].body.len()
    };
    let rig = Rig::new();
    let tools = |_| (0..50).map(|at| tool(&format!("get_record_{at}"), "Get a record", true));
    let fakes: Vec<_> = (0..10).map(|at| Fake::with(tools(at).collect())).collect();
    fakes[7].tools.lock().unwrap()[49] = tool("listInvoices", "Bills of a customer", true);
    let entries = fakes.iter().enumerate().map(|(at, it)| (format!("service-{at}"), it.entry()));
    configure(&rig, entries.collect());
    let added = first_request(&rig) - first_request(&Rig::new());
    assert!((50..500).contains(&added), "{added} bytes");
    assert!(fakes.iter().all(|fake| fake.started() == 0));

    let calls = [
        call("mcp", json!({"query": "get the customer's invoice"})),
        call("mcp", json!({"query": "service-7__listInvoices"})),
        call("service-7__listInvoices", json!({"text": "Ann"})),
        call("mcp", json!({"server": "service-2"})),
        call("mcp", json!({})),
    ];
    let (run, results) = results(&rig, &[], calls);
    run.ok();
    assert!(results[0].starts_with("service-7__listInvoices{text?: string"), "{}", results[0]);
    assert!(results[0].len() < 1_000);
    assert_has(&results[1], "Schema: {\"type\":\"object\"");
    assert_eq!(results[2], "listInvoices got {\"text\":\"Ann\"}");
    assert_has(&results[3], "Be gentle.");
    assert_has(&results[3], "service-2__get_record_49");
    assert_has(&results[4], "service-9__get_record_0");
}

#[test]
fn a_call_is_mended_or_answered_with_the_schema_and_a_wrong_name_with_the_like() {
    let (rig, fake) = rig();
    let calls = [
        Say::call("fake__echo", json!({"Text": "a", "count": "3"})),
        Say::text("<tool_call>{\"name\": \"mcp__fake__echo\", \"arguments\": {}}</tool_call>"),
        call("fake__echo", json!({"count": "many"})),
        call("fake__echo", json!({"colour": "red"})),
        call("fake__echoes", json!({})),
        call("fake__fail", json!({})),
    ];
    let (_, results) = results(&rig, &[], calls);
    assert_eq!(results[..2], ["echo got {\"text\":\"a\",\"count\":3}", "echo got {}"]);
    assert_has(&results[2], "is not of type \"integer\".\nfake__echo: For tests\nSchema:");
    assert_has(&results[3], "there is no argument `colour`");
    assert_has(&results[4], "fake has no tool `echoes`.\nfake__echo{");
    assert_has(&results[5], "No such thing.");
    assert_eq!(fake.heard("tools/call").len(), 3);
    rig.model.assert_each_request_extends_the_last();
    rig.tool("fake__fail", &json!({}), &[]).exits(1);
}

#[test]
fn a_tool_that_is_not_read_only_needs_a_grant() {
    let (rig, fake) = rig();
    let change = |flags: &[&str]| rig.tool("fake__change", &json!({}), flags);
    assert_has(&change(&[]).exits(3).stderr, "--allow mcp:fake__change");
    for other in ["mcp:fak", "mcp:fake__echo", "net"] {
        change(&["--allow", other]).exits(3);
    }
    assert_eq!(fake.heard("tools/call").len(), 0);
    for grant in ["mcp:fake", "mcp:Fake", "mcp:fake__change"] {
        change(&["--allow", grant]).ok();
    }

    let twice = [json!({"text": "one"}), json!({"text": "two"})].map(|it| call("fake__change", it));
    rig.model.say(twice.into_iter().chain([Say::text("Done.")]));
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("go"));
    let question = live.answer(Answer::Session);
    assert_eq!(question.action, "fake__change {\"text\":\"one\"}");
    assert_eq!(question.grants, [Grant::Mcp("fake__change".into())]);
    assert_eq!(live.turn_end(), Outcome::Done);
}

#[test]
fn a_bad_name_or_schema_costs_only_its_own_tool() {
    let (rig, long) = (Rig::new(), "x".repeat(90));
    let mut tools: Vec<_> = ["a.b", "a_b", "a_b", "c d", &long].map(|it| tool(it, "", true)).into();
    let odd = json!({"type": "object", "properties": {"text": {"type": "wording"}}});
    tools.push(json!({"name": "odd", "inputSchema": odd}));
    tools.push(json!({"name": "broken", "inputSchema": "none"}));
    let fake = Fake::with(tools);
    configure(&rig, json!({"my server": fake.entry()}));
    let status = rig.run(&["mcp", "show", "my_server", "--json"]).ok().json();
    let names = status["tools"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
    let names: Vec<_> = names.collect();
    assert_eq!(names.len(), 5);
    let valid = regex::Regex::new("^[a-zA-Z0-9_-]{1,64}$").unwrap();
    for (name, own) in names.into_iter().zip(["a.b", "a_b", "c d", &long, "odd"]) {
        assert!(valid.is_match(name), "{name}");
        let run = rig.tool(name, &json!({"text": "t"}), &["--yes"]).ok();
        assert!(run.stdout.starts_with(&format!("{own} got")), "{}", run.stdout);
        assert_has(&run.stderr, "c d is called my_server__c_d");
        assert_has(&run.stderr, "broken is left out");
    }
}

#[test]
fn noise_and_megabytes_give_a_bounded_result() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let noise = "echo Welcome; echo '[1'; yes noise | head -c 6000000 >&2; echo last words >&2";
    configure(&rig, json!({"fake": fake.entry_after(noise)}));
    let shown = show(&rig, "fake").ok().stdout;
    assert!(shown.ends_with("noise\n  last words\n") && shown.len() < 5_000, "{shown}");

    let floods = [300_000, 1_800_000].map(|lines| call("fake__flood", json!({"count": lines})));
    let (_, results) =
        results(&rig, &[], floods.into_iter().chain([call("fake__echo", json!({}))]));
    assert!(results[0].len() < 25_000 && results[0].ends_with("end"));
    assert_has(&results[0], "read or grep all of the output in");
    assert_has(&results[1], "more than 16 MiB");
    assert_eq!(results[2], "echo got {}");
}

#[test]
fn an_image_reaches_the_model_and_a_sound_is_saved() {
    let (rig, _fake) = rig();
    let calls = [
        call("fake__media", json!({})),
        call("mcp", json!({"server": "fake", "uri": "memo://one"})),
    ];
    let (_, results) = results(&rig, &["--model", VISION_MODEL], calls);
    assert_has(&results[0], "[audio/wav, 4 bytes, saved as /");
    assert_has(&results[0], "to read it: mcp {\"server\":\"fake\",\"uri\":\"memo://one\"}");
    assert_lacks(&results[0], "iVBOR");
    assert_has(&rig.model.chats()[1].text(), "\"images\":[\"iVBOR");
    assert_eq!(results[1], "Buy milk.");
}

#[test]
fn progress_shows_and_an_interrupt_or_silence_cancels_the_call() {
    let (rig, fake) = rig();
    rig.model.say([call("fake__hang", json!({}))]);
    let mut live = Live::start(&rig, |_| {});
    live.send(Command::prompt("go"));
    live.wait_for(
        |it| matches!(it, EventKind::ToolOutput { text, .. } if text.ends_with("1/2 Half way\n")),
    );
    live.send(Command::Interrupt);
    assert_eq!(live.turn_end(), Outcome::Interrupted);
    let cancelled = || -> Vec<Value> { fake.heard("notifications/cancelled") };
    live.run_until("the server hears of it", || !cancelled().is_empty());
    assert_eq!(cancelled()[0]["params"]["requestId"], fake.heard("tools/call")[0]["id"]);

    let mut entry = fake.entry();
    entry["timeoutSeconds"] = 1.into();
    configure(&rig, json!({"fake": entry}));
    let said = rig.tool("fake__hang", &json!({}), &[]).exits(1).stderr;
    assert_has(&said, "silent for 1s. Its outcome is unknown");
}

#[test]
fn a_changed_list_is_fetched_in_either_protocol() {
    for is_modern in [false, true] {
        let (rig, fake) = rig();
        fake.is_modern.store(is_modern, std::sync::atomic::Ordering::SeqCst);
        let calls = ["fake__echo", "fake__grow", "fake__grown"].map(|name| call(name, json!({})));
        assert_eq!(results(&rig, &[], calls).1[2], "grown got {}");
        assert_eq!(fake.heard("subscriptions/listen").len(), usize::from(is_modern));
    }
}
