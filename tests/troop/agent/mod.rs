//! The kernel, the history and the command line.

mod print;
