//! Tests: workbench.
