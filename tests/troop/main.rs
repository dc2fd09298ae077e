//! Tests through the real binary. They form one program, which keeps linking short.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "how tests fail")]

mod kit;

mod acp;
mod agent;
mod avatars;
mod channels;
mod files;
mod goal;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod lingtai;
mod mail;
#[cfg(unix)]
mod mcp;
mod media;
mod memory;
mod ollama;
mod panes;
mod sandbox;
mod schedule;
mod serve;
mod shell;
mod skills;
#[cfg(target_os = "linux")]
mod stored;
mod undo;
mod web;
mod wire;
mod workbench;
