//! An agent of a program's own making.

use serde_json::json;
use troop::protocol::{Command, EventKind, NetworkEvent, Outcome, Spawn};
use troop::tool::{Tool, ToolContext, ToolError, ToolOutput, async_trait};
use troop::{Builder, Capability};

use crate::kit::model::{MODEL, SMALL_MODEL};
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks};

const NAMES: [&str; 3] = ["shout", "read", "no good"];

#[derive(Clone)]
struct Shout<const NAMED: usize>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    words: String,
}

#[async_trait]
impl<const NAMED: usize> Tool for Shout<NAMED> {
    type Args = Args;

    const NAME: &str = NAMES[NAMED];
    const DESCRIPTION: &str = "Shouts.";

    async fn run(&self, args: Args, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::text(args.words.to_uppercase()))
    }
}

fn start(rig: &Rig, describe: impl FnOnce(Builder) -> Builder) -> Live {
    Live::open(rig, |_| {}, |settings| describe(Builder::new(settings)).start())
}

fn offered(request: &crate::kit::Request) -> Vec<String> {
    let tools = request.json()["tools"].as_array().cloned().unwrap_or_default();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
}

#[test]
fn tools_are_chosen_added_replaced_and_removed() {
    let rig = Rig::new();
    let calls = Say::call("shout", json!({"words": "new"}))
        .and_call("read", json!({"words": "replaced"}))
        .and_call("write", json!({"path": "a", "content": "a"}))
        .and_call("use_tool", json!({"name": "shell", "arguments": {"command": "touch a"}}));
    rig.model.say([calls, Say::text("Done.")]);
    let mut live = start(&rig, |builder| {
        let builder = builder.capabilities([Capability::Files]).remove_tool("write");
        builder
            .add_tool(Shout::<0>)
            .replace_tool(Shout::<1>)
            .section("Tone", "Quiet.")
            .section("Tone", "Loud.")
    });
    assert_eq!(live.turn("go"), Outcome::Done);
    assert_eq!(
        offered(&rig.model.chats()[0]),
        ["read", "edit", "grep", "glob", "shout", "use_tool"]
    );
    let results = rig.model.tool_results();
    assert_eq!(results[..2], ["NEW", "REPLACED"]);
    results[2..].iter().for_each(|result| assert_has(result, "There is no tool"));
    assert!(!rig.exists("a"));
    let system = &rig.model.last_messages()[0].1;
    assert_has(system, "Tone:\nLoud.");
    assert_lacks(system, "Quiet.");
    rig.model.assert_each_request_extends_the_last();
}

#[test]
fn with_no_capability_the_model_hears_of_no_tool() {
    let rig = Rig::new();
    rig.write("notes.txt", "private");
    rig.model.say([Say::text("Hello.")]);
    let mut live = Live::open(
        &rig,
        |options| options.model = Some(SMALL_MODEL.into()),
        |settings| Builder::new(settings).capabilities([]).start(),
    );
    assert_eq!(live.turn("see @notes.txt"), Outcome::Done);
    let request = &rig.model.chats()[0];
    assert_eq!(offered(request), [""; 0]);
    ["tool_calls", "use_tool", "private"].iter().for_each(|it| assert_lacks(&request.text(), it));
}

#[test]
fn a_slip_in_a_name_stops_the_start() {
    let rig = Rig::new();
    type Describe = fn(Builder) -> Builder;
    let cases: [(Describe, _); 4] = [
        (|it| it.remove_tool("shel"), "there is no tool `shel`"),
        (|it| it.replace_tool(Shout::<0>), "there is no tool `shout`"),
        (|it| it.add_tool(Shout::<1>), "Use replace_tool"),
        (|it| it.add_tool(Shout::<2>), "cannot be named `no good`"),
    ];
    for (describe, cause) in cases {
        let mut live = start(&rig, describe);
        live.wait_for(|event| matches!(event, EventKind::SessionEnd { .. }));
        assert_has(&format!("{:?}", live.seen[0]), cause);
    }
}

#[test]
fn no_other_agent_gets_back_what_was_removed() {
    let rig = Rig::new();
    let start_worker = Say::call("worker", json!({"action": "start", "tasks": ["look"]}));
    let mut first = Some(start_worker.and_call("avatar", json!({"action": "spawn"})));
    rig.model.script(move |_| first.take().unwrap_or(Say::text("Done.")));
    let mut live =
        start(&rig, |it| it.remove_tool("shell").remove_tool("mail").add_tool(Shout::<0>));
    assert_eq!(live.turn("go"), Outcome::Done);
    assert_has(&rig.model.tool_results()[1], "There is no tool `avatar`");
    let worker = rig.model.chats().into_iter().find(|it| it.text().contains("You are a worker"));
    let tools = offered(&worker.unwrap());
    assert!(tools.contains(&"shout".into()) && !tools.contains(&"shell".into()), "{tools:?}");

    live.send(Command::Spawn(Spawn {
        name: "scout".into(),
        mission: "look".into(),
        ..Spawn::default()
    }));
    let refusal = live.until(|event| match event {
        EventKind::Network(NetworkEvent::Acted { text, .. }) => Some(text.clone()),
        _ => None,
    });
    assert_has(&refusal, "cannot go on in another process");
}

#[test]
fn the_manual_shows_the_example_that_compiles() {
    assert_has(include_str!("../../docs/library.md"), include_str!("../../examples/stock.rs"));
}

#[tokio::test]
async fn asking_gives_each_turns_answer_or_why_there_is_none() {
    let rig = Rig::new();
    let outside = Say::call("write", json!({"path": rig.root.join("a"), "content": "a"}));
    let shout = Say::text("Wait.").and_call("shout", json!({"words": "a"}));
    rig.model.say([shout, Say::text("One."), outside, Say::text("No."), Say::text("Two.")]);
    rig.configure(&format!("[providers.ollama]\nurl = {:?}", rig.model.server.url()));
    let builder = |model: &str| {
        let options = troop::Options {
            workspace: Some(rig.workspace.clone()),
            home: Some(rig.troop_home.clone()),
            provider: Some("ollama".into()),
            model: Some(model.into()),
            approvals: troop::runtime::ApprovalMode::Ask,
            ..Default::default()
        };
        Builder::new(troop::Settings::load(options).unwrap())
    };
    let mut session = builder(MODEL).add_tool(Shout::<0>).start();
    assert_eq!(session.ask("first").await.unwrap(), "One.");
    let _ = session.ask("second").await;
    assert!(!rig.exists("../a"));
    assert_eq!(session.ask("third").await.unwrap(), "Two.");
    session.close().await.unwrap();
    assert_has(&rig.run(&["session", "list"]).ok().stdout, "first");

    for (builder, why) in [(builder("absent"), "absent"), (builder(MODEL).remove_tool("x"), "`x`")]
    {
        let mut session = builder.start();
        let answer = tokio::time::timeout(crate::kit::PATIENCE, session.ask("go")).await.unwrap();
        assert_has(&answer.unwrap_err().to_string(), why);
    }
}
