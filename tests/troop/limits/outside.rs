//! The limits of memory, skills, the web, media, MCP and editors.

use std::fs::{self, File};
use std::io::Write;

use serde_json::{Value, json};

use super::{MIB, past};
use crate::kit::model::VISION_MODEL;
use crate::kit::{Response, Rig, Say, Server, assert_has, assert_lacks, images};
use crate::mcp::fake::{Fake, PNG, tool};

/// All that it says, and it must end by itself.
fn capped(rig: &Rig, line: &str, input: impl AsRef<[u8]>) -> String {
    let run = rig.run_capped(&Vec::from_iter(line.split(' ')), input);
    assert!(matches!(run.status, Some(0 | 1)), "{line}: {:?} {:.300}", run.status, run.stderr);
    run.stdout + &run.stderr
}

fn grow(rig: &Rig, name: &str, bytes: usize) {
    File::options().write(true).open(rig.write(name, "")).unwrap().set_len(bytes as u64).unwrap();
}

#[test]
fn memory() {
    let rig = Rig::new();
    let run =
        |tool: &str, call: Value| capped(&rig, &format!("tool run {tool} -"), call.to_string());
    // With its line feed, the file is at the limit.
    for (bytes, told) in [(256 << 10, "256 KiB"), ((256 << 10) - 1, "Saved")] {
        let call = json!({"action": "replace", "file": "identity", "content": past(bytes - 1)});
        assert_has(&run("memory", call), told);
    }
    run("memory", json!({"action": "replace", "file": "nickname", "content": past(64)}));
    assert_eq!(run("memory", json!({"action": "read", "file": "nickname"})).trim().len(), 64);

    let workspace = fs::read_dir(rig.troop_home.join("data/workspaces")).unwrap().next().unwrap();
    rig.write(workspace.unwrap().path().join("network/lead/knowledge/long.md"), past(256 << 10));
    let told = "long.md: it is longer than 256 KiB";
    assert_has(&run("knowledge", json!({"action": "view"})), told);
    assert_has(&run("knowledge", json!({"action": "search", "query": "x"})), told);
    rig.model.say([Say::text("Hello.")]);
    assert_has(&capped(&rig, "-p hello", ""), told);
}

#[test]
fn skills() {
    let rig = Rig::new();
    let skill = |folder: &str, front: &str| {
        rig.write(format!("{folder}/SKILL.md"), format!("---\ndescription: d\n{front}\n---\nb"))
    };
    for (front, told) in [
        (past(MIB), "1 MiB"),
        (format!("a: {}", past(32 << 10)), "32 KiB"),
        (format!("a: {}{}", "[".repeat(32), "]".repeat(32)), "more than 32 deep"),
        (format!("a: &a b\nc: [{}]", "*a,".repeat(33)), "over 32 aliases"),
        (format!("name: {}", past(64)), "1 to 64"),
    ] {
        skill("one", &front);
        assert_has(&capped(&rig, "skill add one", ""), told);
    }
    skill(&format!("nested/{}last", "a/".repeat(63)), "");
    skill(&format!("nested/{}beyond", "a/".repeat(64)), "");
    let said = capped(&rig, "skill add nested", "");
    ["Added last", "beyond is left out: it is more than 64"]
        .iter()
        .for_each(|it| assert_has(&said, it));
    let long = format!("---\nname: {}\ndescription: {}\n---\nb", past(63), past(2048));
    rig.write(".troop/skills/long/SKILL.md", long);
    let said = capped(&rig, "skill show long", "");
    assert_has(&said, &format!("\n{}...\n", past(2044)));
    let write =
        json!({"action": "write", "name": "own", "description": past(1024), "content": "b"});
    capped(&rig, "tool run skill -", write.to_string());
    assert_has(&capped(&rig, "skill show own", ""), &format!("\n{}...\n", past(1020)));
    for (bytes, told) in [(MIB, "more bytes"), (MIB + 1, "1 MiB")] {
        rig.write(".troop/skills/long/data", past(bytes - 1));
        let load = json!({"action": "load", "name": "long", "file": "data"});
        assert_has(&capped(&rig, "tool run skill -", load.to_string()), told);
    }
    skill("large", "");
    grow(&rig, "large/data", 256 * MIB);
    assert_has(&capped(&rig, "skill add large", ""), "256 MiB");

    // Links are quicker to make than files, and one file takes only so many.
    for part in 0..20 {
        let first = rig.write(format!("many/{part}/0"), "");
        (1..10_000)
            .for_each(|at| fs::hard_link(&first, first.with_file_name(at.to_string())).unwrap());
    }
    assert_has(&capped(&rig, "skill add many", ""), "after 200000 files");
    skill("many/0", "");
    assert_has(&capped(&rig, "skill add many/0", ""), "more than 10000 files");
}

#[test]
fn the_web() {
    let site = Server::start(|request| match &*request.path {
        "/large" => Response::bytes(200, past(32 * MIB)),
        "/packed" => {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(past(32 * MIB).as_bytes()).unwrap();
            Response::bytes(200, packer.finish().unwrap()).header("content-encoding", "gzip")
        }
        "/deep" => Response::bytes(200, "<div>".repeat(513)),
        // Each link is made whole.
        "/links" => {
            let base = format!("<base href=http://a.example/{}/><main>", past(MIB));
            Response::bytes(200, base + &"<p><a href=a>b</a>".repeat(32))
        }
        "/search?q=a&format=json" => Response::bytes(200, past(8 * MIB)),
        _ => Response::bytes(302, "").header("location", "/"),
    });
    let (rig, url) = (Rig::new(), site.url());
    rig.configure(&format!("[web]\nsearch = 'searxng'\nsearch_url = '{url}'"));
    let long = past(4095 - url.len());
    for (name, key, value, told) in [
        ("web_read", "url", format!("{url}/large"), "32 MiB"),
        ("web_read", "url", format!("{url}/links"), "text is over 32 MiB"),
        ("web_read", "url", format!("{url}/packed"), "32 MiB"),
        ("web_read", "url", format!("{url}/deep"), "512 deep"),
        ("web_read", "url", url.clone(), "10 redirects"),
        ("web_read", "url", format!("{url}/{long}"), "4096 bytes"),
        ("web_search", "query", past(400), "400 characters"),
        ("web_search", "query", "a ".repeat(51), "50 words"),
        ("web_search", "query", "a".into(), "8 MiB"),
    ] {
        let line = format!("tool run {name} - --allow=address:127.0.0.1");
        assert_has(&capped(&rig, &line, json!({key: value}).to_string()), told);
    }
}

#[test]
fn media() {
    let rig = Rig::new();
    rig.configure("[media]\naudio = 'ollama'");
    grow(&rig, "long.wav", 25 * MIB + 1);
    assert_has(&capped(&rig, "tool run listen -", r#"{"path": "long.wav"}"#), "25 MiB");
    // A GIF's size stands right after its signature.
    let mut wide = images::flag(2, 2, image::ImageFormat::Gif);
    wide.splice(6..10, [8193_u16, 8192].into_iter().flat_map(u16::to_le_bytes));
    rig.write("wide.gif", wide);
    rig.model.say([Say::text("Seen.")]);
    capped(&rig, &format!("-p @wide.gif -m {VISION_MODEL}"), "");
    assert_has(&rig.model.chats()[0].text(), "64 megapixels");
}

#[test]
fn mcp() {
    let (rig, fake) = (Rig::new(), Fake::start());
    let server = Server::start(move |request| {
        let message = request.json();
        let many = |count, item: fn(usize) -> Value| (0..count).map(item).collect::<Vec<_>>();
        let result = match (message["method"].as_str(), message["params"]["name"].as_str()) {
            (Some("tools/list"), _) => {
                json!({"tools": many(5001, |at| tool(&format!("t{at}"), "", true))})
            }
            (Some("prompts/list"), _) => {
                json!({"prompts": many(5001, |at| json!({"name": format!("p{at}")}))})
            }
            (Some("resources/list"), _) => {
                json!({"resources": many(5001, |at| json!({"uri": format!("r:{at}"), "name": "r"}))})
            }
            (_, Some("t0")) => json!({"content": [{"type": "text", "text": past(16 * MIB)}]}),
            (_, Some("t1")) => {
                json!({"content": many(41, |_| json!({"type": "image", "mimeType": "image/png", "data": PNG}))})
            }
            _ => return fake.over_http(request),
        };
        Response::json(200, &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    });
    rig.run(&["mcp", "add", "web", "--url", &server.url()]).ok();
    let said = capped(&rig, "tool run web__t0 -", "{}");
    for list in ["tools", "prompts", "resources"] {
        assert_has(&said, &format!("{list} after the first 5000"));
    }
    assert_has(&said, "than 16 MiB");
    let said = capped(&rig, "tool run web__t1 -", "{}");
    assert_eq!([" saved as ", " left out]"].map(|it| said.matches(it).count()), [32, 1]);
    rig.model.say([Say::text("Seen.")]);
    let mentions: String = (10..27).map(|at| format!("@web:memo://{at} ")).collect();
    let said = capped(&rig, "-p", mentions);
    assert_has(&said, "only 16 resources");
    assert_lacks(&said, "memo://26");
}

#[test]
fn mcp_over_stdio() {
    let (rig, entry) = (Rig::new(), Fake::start().entry());
    let list = json!({"mcpServers": {"fake": entry}});
    rig.write(rig.troop_home.join("config/mcp.json"), list.to_string());
    // Each line takes 11 bytes of JSON.
    let flood = json!({"count": 16 * MIB / 11 + 1}).to_string();
    assert_has(&capped(&rig, "tool run fake__flood -", flood), "than 16 MiB");
    assert_has(&capped(&rig, &format!("mcp add {} -- a", past(32)), ""), "up to 32");
    assert_has(&capped(&rig, &format!("mcp add {} -- a", past(31)), ""), "Added");
}

#[test]
fn editors() {
    assert_has(&capped(&Rig::new(), "acp", past(64 * MIB)), "64 MiB");
}
