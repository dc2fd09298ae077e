//! Wrappers that let a weak model use tools.

use super::{Endpoint, Provider};

/// Wraps a provider in what its model needs.
pub fn support(provider: Box<dyn Provider>, _endpoint: &Endpoint) -> Box<dyn Provider> {
    provider
}
