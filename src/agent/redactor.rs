//! Masks the provider keys that troop knows, before a model, a screen or the history sees them.

use std::sync::LazyLock;

use crate::protocol::order::Order;
use crate::protocol::text::{MASK, spellings};

/// A shorter value is a placeholder such as `none`, and masking it would only garble text.
const MIN_SECRET_BYTES: usize = 12;

type Load = Box<dyn FnOnce() -> Vec<String> + Send>;

pub struct Redactor(LazyLock<Vec<String>, Load>);

impl Redactor {
    /// `load` runs when the first text is masked.
    pub fn new(load: impl FnOnce() -> Vec<String> + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| {
            let keys = load().into_iter().filter(|key| key.len() >= MIN_SECRET_BYTES);
            let mut secrets: Vec<_> = keys.flat_map(|key| spellings(&key)).collect();
            // One secret may hold another.
            secrets.order_by_key(|secret| std::cmp::Reverse(secret.len()));
            secrets
        })))
    }

    pub fn secrets(&self) -> &[String] {
        &self.0
    }

    pub fn mask(&self, text: &mut String) {
        for secret in self.secrets() {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
            }
        }
    }
}
