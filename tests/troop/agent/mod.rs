//! The kernel, the history and the command line.

mod approvals;
mod briefing;
mod calls;
mod carried;
mod faults;
mod guard;
mod history;
mod layers;
mod molt;
mod print;
mod profiles;
mod sessions;
mod shape;
mod side;
mod trust;
mod turn;
