//! Ollama: the chat client, getting models, setup and the doctor.

mod chat;
mod doctor;
mod import;
mod mocks;
mod pull;
mod real;
mod setup;
