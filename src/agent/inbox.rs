//! What the user sent while the agent was busy. It is taken up before the next step.

use std::sync::{Arc, Mutex};

use crate::platform::lock;
use crate::protocol::Image;

#[derive(Clone, Default)]
pub struct Inbox(Arc<Mutex<Waiting>>);

#[derive(Default)]
struct Waiting {
    prompts: Vec<Prompt>,
    errands: Vec<Errand>,
}

pub(super) struct Prompt {
    pub text: String,
    pub images: Vec<Image>,
}

/// A request that needs the history but is no message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    Molt,
    ShowContext,
}

impl Inbox {
    pub fn push(&self, text: String, images: Vec<Image>) {
        if !text.trim().is_empty() || !images.is_empty() {
            lock(&self.0).prompts.push(Prompt { text, images });
        }
    }

    pub fn ask(&self, errand: Errand) {
        let errands = &mut lock(&self.0).errands;
        errands.extend((!errands.contains(&errand)).then_some(errand));
    }

    pub fn has_prompts(&self) -> bool {
        !lock(&self.0).prompts.is_empty()
    }

    pub fn has_errands(&self) -> bool {
        !lock(&self.0).errands.is_empty()
    }

    pub(super) fn first_prompt(&self) -> Option<String> {
        lock(&self.0).prompts.first().map(|prompt| prompt.text.clone())
    }

    pub(super) fn prompt_bytes(&self) -> usize {
        lock(&self.0).prompts.iter().map(|prompt| prompt.text.len()).sum()
    }

    pub(super) fn take_prompt(&self) -> Option<Prompt> {
        let prompts = &mut lock(&self.0).prompts;
        (!prompts.is_empty()).then(|| prompts.remove(0))
    }

    pub(super) fn take_errands(&self) -> Vec<Errand> {
        std::mem::take(&mut lock(&self.0).errands)
    }
}
