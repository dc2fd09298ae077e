//! Tests of the workbench without a terminal.
