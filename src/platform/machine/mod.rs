//! What this machine has: memory and programs.
