//! One connection to a server, with its process if it has one.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use reqwest::{Url, redirect};
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{
    ClientLifecycleMode, NotificationContext, RunningServiceCancellationToken,
    serve_client_with_lifecycle,
};
use rmcp::transport::AuthClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, RoleClient};
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::fault::Fault;
use super::transport::{Http, Transport};
use super::values::Opened;
use super::{Server, oauth};
use crate::platform::blocking;
use crate::platform::process::{self, Process};
use crate::protocol::McpServer;
use crate::provider::http;

/// How long a server gets for each step of ending: its input closes, it is asked, it is killed.
const GRACE: Duration = Duration::from_millis(300);
const MAX_REDIRECTS: usize = 3;
/// Tries to take up a stream that broke. With no limit, a call to a dead server would hang.
const MAX_RESUMES: usize = 3;

pub type Peer = rmcp::Peer<RoleClient>;

#[derive(Clone, Copy)]
pub enum Greeting {
    /// Up to the protocol of 2025.
    Initialize,
    Discover,
}

#[derive(Default)]
pub struct Link {
    process: Option<(Process, JoinHandle<()>)>,
    service: Option<(RunningServiceCancellationToken, Shared<BoxFuture<'static, ()>>)>,
}

impl Link {
    pub async fn open(
        &mut self,
        server: &Arc<Server>,
        opened: &Opened,
        greeting: Greeting,
    ) -> Result<Peer, Fault> {
        let mode = match greeting {
            Greeting::Initialize => ClientLifecycleMode::Initialize,
            Greeting::Discover => ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            },
        };
        let transport = match &opened.server.url {
            Some(url) => remote(server, url, &opened.server).await,
            None => self.spawn(server, opened).await,
        };
        let (listener, transport) = (Listener(server.clone()), transport.map_err(Fault::unsent)?);
        let running = serve_client_with_lifecycle(listener, transport, mode).await?;
        let (peer, cancel) = (running.peer().clone(), running.cancellation_token());
        self.service = Some((cancel, running.waiting().map(drop).boxed().shared()));
        Ok(peer)
    }

    async fn spawn(
        &mut self,
        server: &Arc<Server>,
        Opened { server: entry, folder, .. }: &Opened,
    ) -> anyhow::Result<Transport> {
        ensure!(folder.is_dir(), "its folder {} does not exist", folder.display());
        let words = command_line(entry);
        let (program, args) = words.split_first().context("its `command` is empty")?;
        let mut command = Command::new(process::locate(program, folder));
        for name in &server.place.key_variables {
            command.env_remove(name);
        }
        command.args(args).envs(&entry.env).current_dir(folder);
        let (process, pipes) = blocking(move || process::serve(command))
            .await
            .with_context(|| format!("cannot run `{program}`. Install it, or give its path"))?;
        server.guard.set_process(Some(&process));
        let (server, mut stderr) = (server.clone(), pipes.stderr);
        let logging = tokio::spawn(async move {
            let mut bytes = Vec::with_capacity(8 << 10);
            while stderr.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
                server.log(&bytes);
                bytes.clear();
            }
        });
        self.process = Some((process, logging));
        Ok(Transport::Pipes(AsyncRwTransport::new(pipes.stdout, pipes.stdin).into()))
    }

    pub async fn ended(&mut self) {
        let Some((_, closed)) = &self.service else { return };
        // A child of the server may keep the pipe open. The last answer is still read.
        let exited = async {
            let _ = self.process.as_mut()?.0.wait().await;
            sleep(GRACE).await;
            Some(())
        };
        tokio::select! {
            () = closed.clone() => {}
            Some(()) = exited => {}
        }
    }

    pub fn has_process(&self) -> bool {
        self.process.is_some()
    }

    pub fn kill(&mut self) {
        self.process.iter_mut().for_each(|(process, _)| process.kill());
    }

    /// Gives the exit status of a process that ended by itself.
    pub async fn close(&mut self) -> Option<i32> {
        if let Some((cancel, closed)) = self.service.take() {
            cancel.cancel();
            let _ = timeout(GRACE, closed).await;
        }
        let (mut process, mut logging) = self.process.take()?;
        let status = timeout(GRACE, process.wait()).await.ok().and_then(Result::ok);
        process.terminate();
        let _ = timeout(GRACE, process.wait()).await;
        drop(process);
        let _ = timeout(GRACE, &mut logging).await;
        logging.abort();
        status
    }
}

/// The program and its arguments. Cursor takes a whole line as the `command`.
pub fn command_line(McpServer { command, args, .. }: &McpServer) -> Vec<String> {
    let is_line =
        |it: &&String| args.is_empty() && it.contains(' ') && !Path::new(it).is_absolute();
    let split = command.as_ref().filter(is_line).and_then(|line| shlex::split(line));
    split.unwrap_or_else(|| command.iter().chain(args).cloned().collect())
}

pub fn parse_address(url: &str) -> anyhow::Result<Url> {
    let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("the url must start with http:// or https:// and name a host")
}

async fn remote(server: &Server, url: &str, entry: &McpServer) -> anyhow::Result<Transport> {
    let url = parse_address(url)?;
    let mut headers = HashMap::new();
    // The transport sets `Accept` itself, and refuses another.
    for (name, value) in entry.headers.iter().filter(|it| !it.0.eq_ignore_ascii_case("accept")) {
        let (name, value) = http::parse_header(name, value)?;
        headers.insert(name, value);
    }
    // Servers send `/mcp` on to `/mcp/`, but the headers must not go to another host.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |to| {
        let may_follow = to.url().origin() == origin && to.previous().len() <= MAX_REDIRECTS;
        if may_follow { to.follow() } else { to.stop() }
    });
    let client = http::build(http::client_builder(&url)?.redirect(redirects))?;
    let manager = oauth::manager(&url, entry, &server.place).await?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    let mut resuming = ExponentialBackoff::default();
    resuming.max_times = Some(MAX_RESUMES);
    config.retry_config = Arc::new(resuming);
    let http = Http::with_client(AuthClient::new(client, manager), config.custom_headers(headers));
    Ok(Transport::Http(http.into()))
}

struct Listener(Arc<Server>);

type Heard = NotificationContext<RoleClient>;

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let troop = Implementation::new("troop", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), troop)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: Heard) {
        let _ = self.0.progress.send(progress);
    }

    #[expect(deprecated, reason = "servers of the 2025 protocol send them")]
    async fn on_logging_message(
        &self,
        message: rmcp::model::LoggingMessageNotificationParam,
        _: Heard,
    ) {
        let text = message.data.as_str().map_or_else(|| message.data.to_string(), String::from);
        self.0.log(format!("{:?}: {text}\n", message.level).as_bytes());
    }

    async fn on_tool_list_changed(&self, _: Heard) {
        self.0.list_again();
    }

    async fn on_prompt_list_changed(&self, _: Heard) {
        self.0.list_again();
    }

    async fn on_resource_list_changed(&self, _: Heard) {
        self.0.list_again();
    }
}
