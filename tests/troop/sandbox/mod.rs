//! The sandbox, against files, sockets and loopback servers that each test sets up.
#![cfg(target_os = "linux")]

mod blocked;
mod grants;
mod later;
mod processes;
mod real_work;
mod session;
mod shared_memory;
mod table;
mod world;
