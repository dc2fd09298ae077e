//! A server that wants a sign-in, and a browser for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use reqwest::Url;
use serde_json::json;

use super::fake::Fake;
use crate::kit::{Request, Response, Rig, Run, Server, assert_has};

/// A server and its sign-in service in one. It takes only the token in `valid`.
pub fn guarded(valid: &Arc<Mutex<String>>) -> Server {
    let (fake, valid) = (Fake::start(), valid.clone());
    Server::start(move |request: &Request| {
        let base = format!("http://{}", request.headers["host"]);
        let given = request.headers.get("authorization").cloned().unwrap_or_default();
        let token = valid.lock().unwrap().clone();
        let body = match &*request.path {
            "/mcp" if given == format!("Bearer {token}") => return fake.over_http(request),
            "/mcp" => {
                let challenge =
                    format!("Bearer scope=\"read\", resource_metadata=\"{base}/about\"");
                return Response::bytes(401, "").header("www-authenticate", challenge);
            }
            "/about" if token == "moved" => {
                json!({"resource": format!("{base}/mcp"), "authorization_servers": [format!("{base}/new")]})
            }
            "/.well-known/oauth-authorization-server/new" => json!({
                "issuer": format!("{base}/new"),
                "authorization_endpoint": format!("{base}/new/authorize"),
                "token_endpoint": format!("{base}/new/token"),
                "code_challenge_methods_supported": ["S256"],
            }),
            "/.well-known/oauth-authorization-server" if token == "no PKCE" => json!({
                "issuer": base,
                "authorization_endpoint": format!("{base}/authorize"),
                "token_endpoint": format!("{base}/token"),
            }),
            "/.well-known/oauth-authorization-server" if token == "in clear" => json!({
                "issuer": base,
                "authorization_endpoint": format!("{base}/authorize"),
                "token_endpoint": base.replace("127.0.0.1", "tokens.localhost"),
            }),
            "/about" => json!({"resource": format!("{base}/mcp"), "authorization_servers": [base]}),
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": base,
                "authorization_endpoint": format!("{base}/authorize"),
                "token_endpoint": format!("{base}/token"),
                "registration_endpoint": format!("{base}/register"),
                "code_challenge_methods_supported": ["S256"],
            }),
            "/register" => {
                json!({"client_id": "id", "client_secret": "secret", "redirect_uris": []})
            }
            // That is `id:secret`.
            "/token" if given == "Basic aWQ6c2VjcmV0" => {
                json!({"access_token": token, "token_type": "Bearer", "refresh_token": "to-refresh"})
            }
            _ => return Response::bytes(404, ""),
        };
        Response::json(200, &body)
    })
}

/// Plays the browser, which comes back with this query.
pub fn log_in(rig: &Rig, query: &str) -> Run {
    let mut troop = rig.spawn(&["mcp", "login", "web"]);
    let mut lines = BufReader::new(troop.stderr.take().unwrap()).lines().map(Result::unwrap);
    let page: Url = lines.find(|line| line.starts_with("http")).unwrap().parse().unwrap();
    let parameter = |name: &str| page.query_pairs().find(|it| it.0 == name).unwrap().1.into_owned();
    assert_eq!([parameter("scope"), parameter("code_challenge_method")], ["read", "S256"]);
    let back: Url = parameter("redirect_uri").parse().unwrap();
    let connect = || TcpStream::connect(("127.0.0.1", back.port().unwrap())).unwrap();
    let _idle = connect();
    for (state, status) in [("stale".into(), "404"), (parameter("state"), "200")] {
        let (mut browser, mut reply) = (connect(), String::new());
        write!(browser, "GET /callback?{query}&state={state} HTTP/1.1\r\n\r\n").unwrap();
        browser.read_to_string(&mut reply).unwrap();
        assert_has(&reply, status);
    }
    Run { stderr: lines.collect(), ..Run::of(troop) }
}
