//! The requests that open, list and close sessions. The others go to their session's thread.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol::Error;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{self as acp, ClientRequest, SessionId};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::thread::{Request, Thread};
use super::{Editor, Incoming, answer, failure, input, invalid};
use crate::capability::network::LEAD;
use crate::protocol::text::one_line;
use crate::runtime::{ApprovalMode, Options, Resume, Settings};

const PAGE: usize = 100;

pub struct Sessions {
    options: Options,
    editor: Editor,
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

impl Sessions {
    pub fn new(mut options: Options, editor: Editor, threads: TaskTracker) -> Self {
        if options.approvals == ApprovalMode::Refuse {
            options.approvals = ApprovalMode::Ask;
        }
        Self { options, editor, shows_notices: false, threads, open: HashMap::new() }
    }

    pub async fn take(&mut self, message: Incoming) {
        let (request, responder) = match message {
            Incoming::Request(request, responder) => (*request, *responder),
            Incoming::Cancel(cancel) => {
                if let Ok(thread) = self.thread(&cancel.session_id) {
                    let _ = thread.send(Request::Cancel);
                }
                return;
            }
        };
        match request {
            ClientRequest::InitializeRequest(hello) => {
                let abilities = hello.client_capabilities.session;
                self.shows_notices = abilities.is_some_and(|it| it.notices.is_some());
                answer(responder, Ok(introduction()));
            }
            ClientRequest::NewSessionRequest(it) => {
                self.open(Opening::New, it.cwd, it.mcp_servers, responder).await;
            }
            ClientRequest::LoadSessionRequest(it) => {
                self.open(Opening::Load(it.session_id), it.cwd, it.mcp_servers, responder).await;
            }
            ClientRequest::ResumeSessionRequest(it) => {
                self.open(Opening::Resume(it.session_id), it.cwd, it.mcp_servers, responder).await;
            }
            ClientRequest::ListSessionsRequest(it) => answer(responder, self.list(it).await),
            ClientRequest::CloseSessionRequest(it) => {
                let known = self.thread(&it.session_id).map(|_| acp::CloseSessionResponse::new());
                self.close(&it.session_id).await;
                answer(responder, known);
            }
            ClientRequest::PromptRequest(it) => {
                self.pass(&it.session_id, responder, |to| Request::Prompt(it.prompt, to));
            }
            ClientRequest::SetSessionModeRequest(it) => {
                self.pass(&it.session_id, responder, |to| {
                    Request::SetMode(it.mode_id.to_string(), to)
                });
            }
            ClientRequest::SetSessionConfigOptionRequest(it) => {
                let value = it.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                let option = it.config_id.to_string();
                self.pass(&it.session_id, responder, |to| Request::SetOption(option, value, to));
            }
            _ => drop(responder.respond_with_error(Error::method_not_found())),
        }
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

    fn pass(
        &self,
        id: &SessionId,
        responder: Responder,
        request: impl FnOnce(Responder) -> Request,
    ) {
        match self.thread(id) {
            Ok(thread) => drop(thread.send(request(responder))),
            Err(error) => drop(responder.respond_with_error(error)),
        }
    }

    async fn open(
        &mut self,
        opening: Opening,
        cwd: PathBuf,
        servers: Vec<acp::McpServer>,
        responder: Responder,
    ) {
        let thread = match self.start(&opening, cwd, servers).await {
            Ok(thread) => thread,
            Err(error) => return drop(responder.respond_with_error(error)),
        };
        let (id, modes, options) =
            (thread.id.clone(), thread.choices.modes(), thread.choices.options());
        match opening {
            Opening::New => {
                let opened = acp::NewSessionResponse::new(id.clone());
                answer(responder, Ok(opened.modes(modes).config_options(options)));
            }
            // The two answers have the same fields.
            Opening::Load(_) | Opening::Resume(_) => {
                answer(
                    responder,
                    Ok(acp::LoadSessionResponse::new().modes(modes).config_options(options)),
                );
            }
        }
        let (sender, requests) = mpsc::unbounded_channel();
        self.open.insert(id, (sender, self.threads.spawn(thread.run(requests))));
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
        let shows_past = matches!(opening, Opening::Load(_));
        Thread::open(settings, self.editor.clone(), self.shows_notices, shows_past).await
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
