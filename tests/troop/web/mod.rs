//! The web tools. Every address here is that of a server which the test started on loopback; troop
//! itself takes names under `.localhost` to be loopback, so none is looked up.

mod pages;
mod permission;
mod search;

use serde_json::json;

use crate::kit::{Response, Rig, Run, Server};

fn port(server: &Server) -> String {
    server.url().rsplit(':').next().unwrap().into()
}

fn serving(content_type: &'static str, body: impl Into<Vec<u8>>) -> Server {
    let body = body.into();
    Server::start(move |_| Response::bytes(200, body.clone()).header("content-type", content_type))
}

fn redirecting(to: String) -> Server {
    Server::start(move |_| Response::bytes(302, "").header("location", &to))
}

/// With the server's port allowed.
fn read(rig: &Rig, server: &Server, path: &str) -> Run {
    let allow = format!("--allow=port:{}", port(server));
    rig.tool("web_read", &json!({"url": server.url() + path}), &[&allow])
}
