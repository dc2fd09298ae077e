//! The requests that open, list and close sessions. The others go to their session's thread.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{self as acp, SessionId};
use agent_client_protocol::{Error, UntypedMessage};
use serde::de::DeserializeOwned;
use serde_json::{Value, json, to_value};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::thread::{Request, Thread};
use super::{Editor, Incoming, answer, failure, input, invalid, stdio};
use crate::capability::network::LEAD;
use crate::protocol::text::one_line;
use crate::runtime::{ApprovalMode, Options, Resume, Settings};

const PAGE: usize = 100;

pub struct Sessions {
    options: Options,
    editor: Editor,
    /// How many messages the editor has taken.
    written: watch::Receiver<usize>,
    shows_notices: bool,
    threads: TaskTracker,
    /// Dropping the sender ends the session.
    open: HashMap<SessionId, (mpsc::UnboundedSender<Request>, JoinHandle<()>)>,
}

enum Opening {
    New,
    /// The editor wants the conversation so far.
    Load(SessionId),
    Resume(SessionId),
}

/// What is left to do with a request's responder.
enum Next {
    Answer(Value),
    /// Answer, and only then let the session send updates.
    Run(Box<Thread>, Value),
    Pass(SessionId, Box<dyn FnOnce(Responder) -> Request + Send>),
}

impl Sessions {
    pub fn new(
        mut options: Options,
        editor: Editor,
        written: watch::Receiver<usize>,
        threads: TaskTracker,
    ) -> Self {
        if options.approvals == ApprovalMode::Refuse {
            options.approvals = ApprovalMode::Ask;
        }
        Self { options, editor, written, shows_notices: false, threads, open: HashMap::new() }
    }

    pub async fn take(&mut self, message: Incoming) {
        match message {
            Incoming::Request(request, responder) => match self.serve(request).await {
                Ok(Next::Answer(result)) => answer(*responder, Ok(result)),
                Ok(Next::Run(thread, result)) => {
                    answer(*responder, Ok(result));
                    let (id, (sender, requests)) = (thread.id.clone(), mpsc::unbounded_channel());
                    self.open.insert(id, (sender, self.threads.spawn(thread.run(requests))));
                }
                Ok(Next::Pass(id, request)) => match self.thread(&id) {
                    Ok(thread) => drop(thread.send(request(*responder))),
                    Err(error) => drop(responder.respond_with_error(error)),
                },
                Err(error) => drop(responder.respond_with_error(error)),
            },
            Incoming::Cancel(cancel) => {
                if let Ok(thread) = self.thread(&cancel.session_id) {
                    let _ = thread.send(Request::Cancel);
                }
            }
        }
    }

    async fn serve(&mut self, request: UntypedMessage) -> Result<Next, Error> {
        let (method, params) = request.into_parts();
        Ok(match &*method {
            "initialize" => {
                self.shows_notices = params["clientCapabilities"]["session"]["notices"].is_object();
                Next::Answer(to_value(introduction())?)
            }
            "session/new" => {
                let it: acp::NewSessionRequest = read(params)?;
                self.open(Opening::New, it.cwd, it.mcp_servers).await?
            }
            // The two requests have the same fields.
            "session/load" | "session/resume" => {
                let it: acp::ResumeSessionRequest = read(params)?;
                let opening =
                    if method == "session/load" { Opening::Load } else { Opening::Resume };
                self.open(opening(it.session_id), it.cwd, it.mcp_servers).await?
            }
            "session/list" => {
                let request = read::<Option<_>>(params)?.unwrap_or_default();
                Next::Answer(to_value(self.list(request).await?)?)
            }
            "session/close" => {
                let it: acp::CloseSessionRequest = read(params)?;
                let known = self.thread(&it.session_id).map(drop);
                self.close(&it.session_id).await;
                known.map(|()| Next::Answer(json!({})))?
            }
            "session/prompt" => {
                let it: acp::PromptRequest = read(params)?;
                Next::Pass(it.session_id, Box::new(|to| Request::Prompt(it.prompt, to)))
            }
            "session/set_mode" => {
                let it: acp::SetSessionModeRequest = read(params)?;
                let mode = it.mode_id.to_string();
                Next::Pass(it.session_id, Box::new(|to| Request::SetMode(mode, to)))
            }
            "session/set_config_option" => {
                let it: acp::SetSessionConfigOptionRequest = read(params)?;
                let value = it.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                let option = it.config_id.to_string();
                Next::Pass(it.session_id, Box::new(|to| Request::SetOption(option, value, to)))
            }
            stdio::TOO_LONG => return Err(stdio::too_long()),
            _ => return Err(Error::method_not_found()),
        })
    }

    fn thread(&self, id: &SessionId) -> Result<&mpsc::UnboundedSender<Request>, Error> {
        let thread = self.open.get(id).map(|(thread, _)| thread).filter(|it| !it.is_closed());
        thread.ok_or_else(|| {
            invalid(format!(
                "session {} is not open. Load it, or start a new one",
                one_line(&id.0, 40)
            ))
        })
    }

    async fn open(
        &mut self,
        opening: Opening,
        cwd: PathBuf,
        servers: Vec<acp::McpServer>,
    ) -> Result<Next, Error> {
        let thread = self.start(&opening, cwd, servers).await?;
        let (modes, options) = (thread.choices.modes(), thread.choices.options());
        // The three answers differ only in that a new session's has its id.
        let mut result =
            to_value(acp::LoadSessionResponse::new().modes(modes).config_options(options))?;
        if let Opening::New = opening {
            result["sessionId"] = thread.id.to_string().into();
        }
        Ok(Next::Run(thread.into(), result))
    }

    async fn start(
        &mut self,
        opening: &Opening,
        cwd: PathBuf,
        servers: Vec<acp::McpServer>,
    ) -> Result<Thread, Error> {
        if !cwd.is_absolute() || !cwd.is_dir() {
            return Err(invalid(format!(
                "cwd must be the whole path of a folder, and {} is not",
                cwd.display()
            )));
        }
        let mut options = Options {
            workspace: Some(cwd),
            mcp_servers: input::servers(servers)?,
            resume: Resume::No,
            replay: true,
            exclusive: true,
            ..self.options.clone()
        };
        if let Opening::Load(id) | Opening::Resume(id) = opening {
            self.close(id).await;
            options.resume = Resume::Id(id.to_string());
        }
        let settings = Settings::load(options).map_err(failure)?;
        let past = matches!(opening, Opening::Load(_)).then(|| self.written.clone());
        Thread::open(settings, self.editor.clone(), self.shows_notices, past).await
    }

    async fn close(&mut self, id: &SessionId) {
        if let Some((sender, thread)) = self.open.remove(id) {
            drop(sender);
            let _ = thread.await;
        }
    }

    async fn list(
        &self,
        request: acp::ListSessionsRequest,
    ) -> Result<acp::ListSessionsResponse, Error> {
        let skipped = request.cursor.map_or(Ok(0), |cursor| cursor.parse::<usize>());
        let skipped = skipped.map_err(|_| invalid("that is no cursor of troop's"))?;
        let workspace = request.cwd.map(|cwd| dunce::canonicalize(&cwd).unwrap_or(cwd));
        let store = Settings::load(self.options.clone()).map_err(failure)?.store;
        let stored = store.sessions(workspace.as_deref(), u32::MAX).await.map_err(failure)?;
        let mut own = stored.into_iter().filter(|it| it.agent == LEAD).skip(skipped);
        let page = own.by_ref().take(PAGE).map(|session| {
            let time = jiff::Timestamp::from_millisecond(session.updated_at).unwrap_or_default();
            let info = acp::SessionInfo::new(session.id, session.workspace);
            info.title(session.title).updated_at(time.to_string())
        });
        let page = acp::ListSessionsResponse::new(page.collect());
        Ok(page.next_cursor(own.next().map(|_| (skipped + PAGE).to_string())))
    }
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    serde_json::from_value(params).map_err(|error| {
        invalid(format!("the request has the wrong form: {}", one_line(&error.to_string(), 200)))
    })
}

/// A client that asks for another version decides for itself whether to go on with this one.
fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new());
    let abilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(abilities)
        .agent_info(acp::Implementation::new("troop", env!("CARGO_PKG_VERSION")))
}
