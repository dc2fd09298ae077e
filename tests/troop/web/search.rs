//! Each engine, against a mock of its replies.

use serde_json::{Value, json};

use crate::kit::{Request, Response, Rig, Run, Server, assert_has, assert_lacks};

const KEY: &str = "search-key-0123456789";
const FOUND: &str = "1. Kiln & cone\n   https://kiln.example/a?b=1\n   Fire to <cone> 6.\n";

/// The run, and what the engine was sent.
fn search(engine: &str, reply: Response, query: &str) -> (Run, Request) {
    let server = Server::start(move |_| reply.clone());
    let rig = Rig::new().with_env("BRAVE_API_KEY", KEY).with_env("OLLAMA_API_KEY", KEY);
    rig.configure(&format!("[web]\nsearch = '{engine}'\nsearch_url = '{}'", server.url()));
    let run = rig.tool("web_search", &json!({"query": query, "count": 1}), &[]);
    (run, server.requests().pop().unwrap())
}

fn hits() -> Value {
    json!([
        {"title": "Kiln & cone", "url": "https://kiln.example/a?b=1", "content": "Fire to\n<cone> 6."},
        {"title": "Second", "url": "https://second.example", "content": null, "description": "Also"},
    ])
}

fn results_page() -> Response {
    let result = |class: &str, href: &str| {
        format!(
            r#"<div class="result results_links {class}"><div class="links_main result__body">
            <h2 class="result__title"><a class="result__a" href="{href}">Kiln &amp; cone</a></h2>
            <a class="result__snippet" href="{href}"><b>Fire</b> to &lt;cone&gt; 6.</a></div></div>"#
        )
    };
    let advert = result("result--ad", "https://advert.example");
    let found = result(
        "web-result",
        "//duckduckgo.com/l/?uddg=https%3A%2F%2Fkiln.example%2Fa%3Fb%3D1&amp;rut=f0",
    );
    Response::bytes(200, format!("<div id=links class=results>{advert}{found}</div>"))
}

#[test]
fn duckduckgo_is_the_default_and_asks_first() {
    let (rig, server) = (Rig::new(), Server::start(|_| results_page()));
    rig.configure(&format!("[web]\nsearch_url = '{}'", server.url()));
    let query = json!({"query": " css  !important & more"});
    assert_has(&rig.tool("web_search", &query, &[]).exits(3).stderr, "the query goes to 127.0.0.1");
    assert_eq!(server.requests().len(), 0);
    assert_eq!(rig.tool("web_search", &query, &["--allow=host:127.0.0.1"]).ok().stdout, FOUND);
    let sent = server.requests().pop().unwrap();
    assert_eq!([&*sent.method, &*sent.path], ["POST", "/html/"]);
    assert_eq!(sent.text(), "q=css+%22%21important%22+%26+more&b=");
}

#[test]
fn searxng_ollama_and_brave_give_the_same_list() {
    let reply =
        json!({"query": "a", "results": hits(), "unresponsive_engines": [["qwant", "timeout"]]});
    let (run, sent) = search("SearXNG", Response::json(200, &reply), "a&b :has");
    assert_eq!(run.ok().stdout, FOUND);
    assert_eq!(sent.path, "/search?q=a%26b+%22%3Ahas%22&format=json");
    assert_lacks(&format!("{sent:?}"), KEY);

    let (run, sent) = search("ollama", Response::json(200, &json!({"results": hits()})), "kiln");
    assert_eq!(run.ok().stdout, FOUND);
    assert_eq!(
        (&*sent.path, sent.json()),
        ("/api/web_search", json!({"query": "kiln", "max_results": 1}))
    );
    assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));

    let hit = json!({
        "type": "search_result", "title": "Kiln & cone", "url": "https://kiln.example/a?b=1",
        "description": "<strong>Fire</strong> to &lt;cone&gt; 6.",
    });
    let reply = json!({"type": "search", "query": {"original": "kiln"}, "web": {"type": "search", "results": [hit]}});
    let (run, sent) = search("brave", Response::json(200, &reply), "kiln");
    assert_eq!(run.ok().stdout, FOUND);
    assert_eq!(sent.path, "/res/v1/web/search?q=kiln&count=1&text_decorations=false");
    assert_eq!(sent.headers["x-subscription-token"], KEY);
}

#[test]
fn nothing_found_is_told_apart_from_a_failure() {
    let page = |status, html: &str| Response::bytes(status, html);
    let json = |status, body: Value| Response::json(status, &body);
    let bad_token =
        json!({"type": "ErrorResponse", "error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}});
    let all_failed = json!({"results": [], "unresponsive_engines": [["qwant", "timeout"]]});
    for (engine, reply, status, told) in [
        (
            "duckduckgo",
            page(200, "<div class='result web-result result--no-result'><span class=no-results>"),
            0,
            "No results",
        ),
        ("duckduckgo", page(202, "<form id=challenge-form>"), 1, "proof that a person"),
        ("duckduckgo", page(200, "<form id=challenge-form>"), 1, "proof that a person"),
        ("duckduckgo", page(200, "<p>Sign in to this network"), 1, "does not know"),
        ("duckduckgo", page(200, &"<div>".repeat(200_000)), 1, "does not know"),
        ("searxng", json(200, json!({"results": [], "unresponsive_engines": []})), 0, "No results"),
        ("searxng", json(200, all_failed), 1, "qwant: timeout"),
        ("searxng", page(403, "Forbidden"), 1, "add json to search.formats"),
        ("ollama", json(401, json!({"error": "unauthorized"})), 1, "correct OLLAMA_API_KEY"),
        ("ollama", json(400, json!({"error": format!("odd {KEY}")})), 1, "odd [redacted]"),
        ("ollama", page(302, "").header("location", "/elsewhere"), 1, "answered 302"),
        ("brave", json(200, json!({"type": "search", "query": {}})), 0, "No results"),
        ("brave", json(200, json!({"message": "hello"})), 1, "does not know"),
        ("brave", json(422, bad_token), 1, "correct BRAVE_API_KEY"),
        ("brave", json(429, json!({})), 1, "limiting requests"),
    ] {
        let run = search(engine, reply, "kiln").0.exits(status);
        assert_has(&(run.stdout + &run.stderr), told);
    }
}

#[test]
fn a_missing_setting_is_named() {
    let (rig, server) = (Rig::new(), Server::start(|_| results_page()));
    let at_mock = |engine: &str| format!("search = '{engine}'\nsearch_url = '{}'", server.url());
    for (config, query, told) in [
        (at_mock("brave"), "kiln", "must set BRAVE_API_KEY"),
        (at_mock("bing"), "kiln", "duckduckgo, searxng, ollama or brave"),
        (at_mock("duckduckgo"), " ", "1 to 400 characters"),
        ("search = 'searxng'".into(), "kiln", "must set `search_url`"),
    ] {
        rig.configure(&format!("[web]\n{config}"));
        assert_has(&rig.tool("web_search", &json!({"query": query}), &[]).exits(1).stderr, told);
    }
    assert_eq!(server.requests().len(), 0);
}
