//! The reference servers, the conformance suite and MiniMax's server.
//!
//! `MCP_PROGRAMS` names the `node_modules/.bin` that has the first two, and a `node` of version 22
//! or later. MiniMax's server must be in `UV_CACHE_DIR`.

use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::{call, results, show};
use crate::kit::model::VISION_MODEL;
use crate::kit::rig::BINARY;
use crate::kit::server::dead_url;
use crate::kit::{Response, Rig, Run, Say, Server, assert_has, wait_until};

/// They test extensions that troop does not claim.
const NOT_APPLICABLE: [&str; 4] = [
    "elicitation-sep1034-client-defaults",
    "auth/client-credentials-basic",
    "auth/client-credentials-jwt",
    "auth/cross-app-access-complete-flow",
];

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}"))
}

fn program(name: &str) -> String {
    format!("{}/{name}", variable("MCP_PROGRAMS"))
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn use_everything(rig: &Rig) {
    let shown = show(rig, "all").ok().stdout;
    assert_has(&shown, "/all:args-prompt");
    assert_has(&shown, "@all:demo://resource/dynamic/text/{resourceId}");
    let calls = [
        call("mcp", json!({"query": "sum of two numbers"})),
        call("all__get-sum", json!({"a": 2, "b": "3"})),
        call("all__get-structured-content", json!({"location": "Chicago"})),
        call("all__trigger-long-running-operation", json!({"duration": 1, "steps": 2})),
        call("all__get-tiny-image", json!({})),
        Say::text("Done."),
    ];
    rig.model.say(calls);
    let prompt = "/all:args-prompt city=Oslo state=Viken @all:demo://resource/dynamic/text/7";
    let flags = ["--allow", "mcp:all", "--model", VISION_MODEL, "--output", "stream-json"];
    let run = rig.run(&[&["-p", prompt][..], &flags].concat()).ok();
    assert_has(&run.stdout, "1/2\\n");
    let (results, last) = (rig.model.tool_results(), rig.model.chats().pop().unwrap().text());
    assert!(results[0].starts_with("all__get-sum{a: number, b: number}"), "{}", results[0]);
    assert_has(&results[1], "is 5");
    assert_has(&results[2], "temperature");
    assert_has(&results[3], "completed");
    for part in ["weather in Oslo, Viken", "Resource 7:", "\"images\":[\"iVBOR"] {
        assert_has(&last, part);
    }
}

#[test]
#[ignore = "needs MCP_PROGRAMS"]
fn server_everything_over_stdio() {
    let rig = Rig::new();
    rig.run(&["mcp", "add", "all", "--", &program("mcp-server-everything"), "stdio"]).ok();
    use_everything(&rig);
}

#[test]
#[ignore = "needs MCP_PROGRAMS"]
fn server_everything_over_http() {
    let (rig, url) = (Rig::new(), dead_url());
    let mut command = rig.program(&program("mcp-server-everything"), &["streamableHttp"]);
    command.env("PORT", url.rsplit(':').next().unwrap()).stdout(Stdio::null());
    let _server = Running(command.spawn().unwrap());
    wait_until("it listens", || TcpStream::connect(&url["http://".len()..]).is_ok());
    rig.run(&["mcp", "add", "all", "--url", &format!("{url}/mcp")]).ok();
    use_everything(&rig);
}

#[test]
#[ignore = "needs MCP_PROGRAMS"]
fn server_filesystem_reads_unasked_and_its_writes_ask_and_can_be_undone() {
    let rig = Rig::new();
    let file = rig.write("notes.txt", "old");
    rig.run(&["mcp", "add", "files", "--", &program("mcp-server-filesystem"), "."]).ok();
    let calls = || {
        let write = json!({"path": file, "content": "new"});
        [call("files__read_text_file", json!({"path": file})), call("files__write_file", write)]
    };
    let (run, read) = results(&rig, &[], calls());
    run.exits(3);
    assert_eq!([&read[0], &rig.read(&file)], ["old", "old"]);
    results(&rig, &["--allow", "mcp:files"], calls()).0.ok();
    assert_eq!(rig.read(&file), "new");
    rig.run(&["undo"]).ok();
    assert_eq!(rig.read(&file), "old");
}

#[test]
#[ignore = "needs MCP_PROGRAMS and curl"]
fn the_client_scenarios_of_the_conformance_suite() {
    let suite = |args: &[&str]| {
        let rig = Rig::new().with_env("TROOP", BINARY);
        let mut node = rig.program(&program("node"), &[&program("conformance")]);
        Run::of(node.args(args).spawn().unwrap())
    };
    let listed = suite(&["list", "--client"]).ok().stdout;
    let names = listed.lines().filter_map(|it| it.trim().strip_prefix("- ")?.split(' ').next());
    let (skipped, scenarios): (Vec<_>, Vec<_>) = names.partition(|it| NOT_APPLICABLE.contains(it));
    assert_eq!((skipped.len(), scenarios.len()), (NOT_APPLICABLE.len(), 22), "{listed}");
    let client = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/troop/mcp/conformance.sh");
    let failed = scenarios.into_iter().filter_map(|name| {
        let run = suite(&["client", "--command", client, "--scenario", name]);
        (run.status != Some(0)).then(|| format!("== {name}\n{}{}", run.stdout, run.stderr))
    });
    let failed: String = failed.collect();
    assert!(failed.is_empty(), "{failed}");
}

fn minimax_api() -> Server {
    Server::start(|request| {
        let base = format!("http://{}", request.headers["host"]);
        let mut body = match request.path.split('?').next().unwrap() {
            "/image" | "/video" => return Response::bytes(200, &request.path[1..]),
            // The sounds are "speech" and "music", in hex.
            "/v1/t2a_v2" => json!({"data": {"audio": "737065656368"}}),
            "/v1/music_generation" => json!({"data": {"audio": "6d75736963"}}),
            "/v1/image_generation" => json!({"data": {"image_urls": [format!("{base}/image")]}}),
            "/v1/video_generation" => json!({"task_id": "7"}),
            "/v1/query/video_generation" => json!({"status": "Success", "file_id": "8"}),
            "/v1/files/retrieve" => json!({"file": {"download_url": format!("{base}/video")}}),
            _ => return Response::bytes(404, ""),
        };
        let is_known = request.headers["authorization"] == "Bearer a-minimax-key";
        body["base_resp"] = json!({"status_code": if is_known { 0 } else { 1004 }});
        Response::json(200, &body)
    })
}

#[test]
#[ignore = "needs uv, and minimax-mcp in UV_CACHE_DIR"]
fn the_calls_of_the_minimax_skill_leave_their_results_under_media() {
    let api = minimax_api();
    let rig = Rig::new().with_env("MINIMAX_API_HOST", api.url()).with_env("UV_OFFLINE", "1");
    let rig = rig.with_env("UV_CACHE_DIR", variable("UV_CACHE_DIR"));
    rig.run_with_stdin(&["mcp", "add", "minimax", "--env", "MINIMAX_API_KEY"], "a-minimax-key")
        .ok();
    let skill = rig.run(&["skill", "show", "minimax"]).ok().stdout;
    let rows = skill.lines().filter(|line| line.starts_with('|') && line.contains("minimax__"));
    let calls = rows.map(|row| {
        let cells: Vec<_> = row.split('`').collect();
        call(cells[1], serde_json::from_str::<Value>(cells[3]).unwrap())
    });
    let (run, results) = results(&rig, &["--allow", "mcp:minimax"], calls);
    run.ok();
    assert!(results.iter().all(|it| it.starts_with("Success")), "{results:?}");
    let files = std::fs::read_dir(rig.workspace.join("media")).unwrap();
    let mut made: Vec<_> = files.map(|file| rig.read(file.unwrap().path())).collect();
    made.sort();
    assert_eq!(made, ["image", "music", "speech", "video"]);
    rig.assert_nowhere_on_disk("a-minimax-key");
}
