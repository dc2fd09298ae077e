//! Tests: ollama.
