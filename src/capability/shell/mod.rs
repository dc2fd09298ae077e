//! Running commands: the rules on which may run, their output, and background jobs.
//!
//! Every command goes through the sandbox, and no process outlives its [`Shell`].

mod check;
mod jobs;
mod output;
mod query;
mod rules;
mod run;
mod running;
mod tool;
pub mod validation;

use std::sync::{Arc, Mutex};

pub use check::Checked;
pub use output::{Kept, Spills};
pub use query::Query;

use crate::agent::AnyTool;
use crate::platform::lock;
use crate::platform::sandbox::{Blocked, Sandbox, SandboxConfig};

/// One session's commands and background jobs.
pub struct Shell {
    sandbox: Arc<Sandbox>,
    rules: Arc<rules::Rules>,
    jobs: jobs::Jobs,
    spills: output::Spills,
    /// The latest job that the sandbox stopped. Starting its command again asks for the grant.
    blocked_job: Mutex<Option<(String, Blocked)>>,
    company: Mutex<Option<Company>>,
}

/// Says whether other agents may be at work in the same repository.
type Company = Arc<dyn Fn() -> bool + Send + Sync>;

impl Shell {
    pub fn new(sandbox: &Arc<Sandbox>, config: &SandboxConfig) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            sandbox: sandbox.clone(),
            rules: Arc::new(rules::Rules::new(config)?),
            jobs: jobs::Jobs::default(),
            spills: output::Spills::new(sandbox),
            blocked_job: Mutex::default(),
            company: Mutex::default(),
        }))
    }

    pub fn set_company(&self, has_company: impl Fn() -> bool + Send + Sync + 'static) {
        *lock(&self.company) = Some(Arc::new(has_company));
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }
}

pub fn tools(shell: &Arc<Shell>) -> Vec<Box<dyn AnyTool>> {
    vec![
        Box::new(tool::ShellTool(shell.clone())),
        Box::new(jobs::JobsTool(shell.clone())),
        Box::new(validation::RunValidation(shell.clone())),
    ]
}
