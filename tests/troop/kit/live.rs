//! A session in the test's own process, driven through the library's commands and events.

use tokio::runtime::Runtime;
use troop::protocol::{Answer, Command, EventKind, Outcome, Question};
use troop::runtime::{self, ApprovalMode, Options, Session, Settings};

use super::model::MODEL;
use super::{PATIENCE, Rig};

/// The agent runs only while the test waits for an event.
pub struct Live {
    /// Every event so far.
    pub seen: Vec<EventKind>,
    pub last_seq: u64,
    pub last_agent: String,
    session: Session,
    runtime: Runtime,
}

impl Live {
    /// Commands get the test's own environment, not the rig's.
    pub fn start(rig: &Rig, adjust: impl FnOnce(&mut Options)) -> Self {
        Self::open(rig, adjust, runtime::start)
    }

    pub fn visit(rig: &Rig, agent: &str) -> Self {
        Self::open(rig, |_| {}, |settings| runtime::visit(&settings, agent))
    }

    pub fn open(
        rig: &Rig,
        adjust: impl FnOnce(&mut Options),
        begin: impl FnOnce(Settings) -> Session,
    ) -> Self {
        let config = rig.troop_home.join("config/config.toml");
        let before = std::fs::read_to_string(&config).unwrap_or_default();
        if !before.contains("[providers.ollama]") {
            rig.configure(&format!(
                "{before}\n[providers.ollama]\nurl = {:?}\n",
                rig.model.server.url()
            ));
        }
        let mut options = Options {
            workspace: Some(rig.workspace.clone()),
            home: Some(rig.troop_home.clone()),
            provider: Some("ollama".into()),
            model: Some(MODEL.into()),
            approvals: ApprovalMode::Ask,
            ..Options::default()
        };
        adjust(&mut options);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let session = runtime.block_on(async { begin(Settings::load(options).unwrap()) });
        Self { seen: Vec::new(), last_seq: 0, last_agent: String::new(), session, runtime }
    }

    pub fn send(&self, command: Command) {
        self.session.commands.send(command);
    }

    /// Reads events until `pick` takes one.
    #[track_caller]
    pub fn until<T>(&mut self, mut pick: impl FnMut(&EventKind) -> Option<T>) -> T {
        loop {
            let next = async { tokio::time::timeout(PATIENCE, self.session.events.next()).await };
            let Ok(Some(event)) = self.runtime.block_on(next) else {
                panic!("the event did not come; there were:\n{:#?}", self.seen);
            };
            let picked = pick(&event.kind);
            (self.last_seq, self.last_agent) = (event.seq, event.agent.to_string());
            self.seen.push(event.kind);
            if let Some(picked) = picked {
                return picked;
            }
        }
    }

    /// Lets the agent run until something holds that no event tells of.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        super::wait_until(what, || {
            self.runtime
                .block_on(async { tokio::time::sleep(std::time::Duration::from_millis(5)).await });
            holds()
        });
    }

    #[track_caller]
    pub fn wait_for(&mut self, matches: impl Fn(&EventKind) -> bool) {
        self.until(|event| matches(event).then_some(()));
    }

    /// Fails if the agent asks for an approval first.
    #[track_caller]
    pub fn turn_end(&mut self) -> Outcome {
        self.until(|event| match event {
            EventKind::TurnEnd { outcome, .. } => Some(*outcome),
            EventKind::Approval { question, .. } => panic!("the agent asked: {question:?}"),
            _ => None,
        })
    }

    #[track_caller]
    pub fn turn(&mut self, prompt: &str) -> Outcome {
        self.send(Command::prompt(prompt));
        self.turn_end()
    }

    /// Waits for the next approval, answers it, and gives its question.
    #[track_caller]
    pub fn answer(&mut self, answer: Answer) -> Question {
        let (id, question) = self.until(|event| match event {
            EventKind::Approval { id, question, .. } => Some((*id, question.clone())),
            EventKind::TurnEnd { .. } => panic!("the turn ended without asking"),
            _ => None,
        });
        self.send(Command::Answer { id, answer });
        question
    }

    #[track_caller]
    pub fn quit(mut self) {
        self.send(Command::Quit);
        self.wait_for(|event| matches!(event, EventKind::SessionEnd { .. }));
    }
}
