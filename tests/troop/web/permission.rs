//! Hosts, private addresses and redirects.

use serde_json::json;
use troop::protocol::{Answer, Command, Outcome};
use troop::runtime::ApprovalMode;

use super::{port, read, redirecting, serving};
use crate::kit::{Live, Rig, Say, assert_has, assert_lacks};

#[test]
fn a_private_address_is_read_only_when_it_was_allowed_itself() {
    let (rig, site) = (Rig::new(), serving("text/plain", "inside"));
    let port = port(&site);
    for host in ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]", "app.localhost"] {
        let url = json!({"url": format!("http://{host}:{port}/")});
        let run = rig.tool("web_read", &url, &["--yes", "--allow=net", "--allow=host:127.0.0.1"]);
        assert_has(&run.exits(3).stderr, &format!("pass --allow address:127.0.0.1:{port}\n"));
    }
    assert_eq!(site.requests().len(), 0);
    let url = json!({"url": format!("localhost:{port}")});
    for grant in
        [&format!("port:{port}"), &format!("address:127.0.0.1:{port}"), "address:127.0.0.1"]
    {
        assert_has(&rig.tool("web_read", &url, &["--allow", grant]).ok().stdout, "inside");
    }
}

#[test]
fn a_new_host_needs_its_own_grant() {
    let (rig, site) = (Rig::new(), serving("text/plain", "inside"));
    let url = json!({"url": format!("http://docs.localhost:{}/", port(&site))});
    let allow = format!("--allow=port:{}", port(&site));
    let refused = rig.tool("web_read", &url, &[&allow, "--allow=host:other.localhost"]).exits(3);
    assert_has(&refused.stderr, "pass --allow host:docs.localhost or --yes");
    assert_eq!(site.requests().len(), 0);
    for flag in ["--allow=host:Docs.localhost", "--allow=net", "--yes"] {
        assert_has(&rig.tool("web_read", &url, &[&allow, flag]).ok().stdout, "inside");
    }
}

#[test]
fn each_redirect_is_judged_anew() {
    let (rig, inner) = (Rig::new(), serving("text/plain", "inside"));
    let outer = redirecting(inner.url() + "/moved");
    assert_has(&read(&rig, &outer, "/").exits(3).stderr, "127.0.0.1 is a private address");
    assert_eq!((outer.requests().len(), inner.requests().len()), (1, 0));

    let run = rig.tool("web_read", &json!({"url": outer.url()}), &["--allow=address:127.0.0.1"]);
    assert_eq!(run.ok().stdout, format!("From {}/moved\n\ninside\n", inner.url()));

    let file = rig.write("notes.txt", "on disk");
    let to_disk = redirecting(format!("file://{}", file.display()));
    assert_has(&read(&rig, &to_disk, "/").exits(1).stderr, "only http and https");
}

#[test]
fn the_user_is_asked_once_a_call_and_always_lasts() {
    let (rig, inner) = (Rig::new(), serving("text/html", "<p>inside"));
    let site = crate::kit::Server::start(|request| match &*request.path {
        "/old" => crate::kit::Response::bytes(301, "").header("location", "new"),
        _ => crate::kit::Response::bytes(200, "moved here"),
    });
    let url = format!("http://docs.localhost:{}/old", port(&site));
    let call =
        |url: &str| Say::call("use_tool", json!({"name": "web_read", "arguments": {"url": url}}));
    rig.model.say([call(&url), call(&inner.url()), Say::text("Done.")]);
    let mut live = Live::start(&rig, |options| options.approvals = ApprovalMode::Ask);
    live.send(Command::prompt("go"));
    assert_eq!(live.answer(Answer::Once).action, format!("web_read {url}"));
    assert_eq!(
        live.answer(Answer::Once).reason,
        "docs.localhost leads to the private address 127.0.0.1"
    );
    assert_eq!(live.answer(Answer::Always).reason, "127.0.0.1 is a private address");
    assert_eq!(live.turn_end(), Outcome::Done);
    live.quit();
    let told = rig.model.tool_results();
    assert_has(&told[0], "moved here");
    assert!(told[1].ends_with("\n\ninside"), "{told:?}");

    rig.tool("web_read", &json!({"url": inner.url()}), &[]).ok();
    rig.tool("web_read", &json!({"url": site.url()}), &[]).exits(3);
}

#[test]
fn only_a_proxy_in_the_config_is_used() {
    let (site, proxy) = (serving("text/plain", "direct"), serving("text/plain", "by proxy"));
    let rig = Rig::new().with_env("HTTP_PROXY", proxy.url());
    let url = json!({"url": format!("http://docs.localhost:{}/", port(&site))});
    let flags = ["--yes", "--allow=address:127.0.0.1"];
    assert_has(&rig.tool("web_read", &url, &flags).ok().stdout, "direct");
    rig.configure(&format!("[web]\nproxy = '{}'", proxy.url()));
    rig.tool("web_read", &url, &["--yes"]).exits(3);
    assert_has(&rig.tool("web_read", &url, &flags).ok().stdout, "by proxy");
    assert_has(&read(&rig, &site, "/").ok().stdout, "direct");
}

#[test]
fn an_address_that_cannot_be_read_is_explained() {
    let (rig, site) = (Rig::new(), serving("text/plain", "inside"));
    for (url, advice) in [
        ("how to boil an egg".into(), "use web_search"),
        ("/docs/intro".into(), "not a web address"),
        (site.url().replace("//", "//me:pw@"), "holds a login"),
        (format!("{}/{}", site.url(), "a".repeat(5000)), "longer than 4096 bytes"),
    ] {
        let url: String = url;
        let run = rig.tool("web_read", &json!({"url": url}), &[]).exits(1);
        assert_has(&run.stderr, advice);
        assert_lacks(&run.stderr, "inside");
    }
    assert_has(&rig.run(&["tool", "list", "--allow=address:printer"]).exits(2).stderr, "IP:PORT");
}
