//! Taking turns back.
