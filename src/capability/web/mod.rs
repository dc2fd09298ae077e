//! Reading pages and searching the web.
//!
//! Each request of `web_read` goes only to addresses that `admit` has looked up and the user has
//! allowed, and what comes back is parsed in a process of its own (`convert`).

mod admit;
mod config;
mod convert;
mod fetch;
mod html;
mod pdf;
mod read;
mod search;

pub use admit::names_private_address;
pub use config::WebConfig;
pub use convert::run_as_converter;
pub use fetch::body;

use crate::agent::AnyTool;

/// `key` gives the value of a variable that holds a key.
pub fn tools(
    config: &WebConfig,
    key: impl FnOnce(&str) -> Option<String>,
) -> Vec<Box<dyn AnyTool>> {
    let key = config.search.and_then(search::Engine::key_variable).and_then(key);
    vec![
        Box::new(read::WebRead::new(config.clone())),
        Box::new(search::WebSearch { config: config.clone(), key }),
    ]
}
