//! Taking turns back.

use std::sync::Arc;

use crate::agent::{Emitter, Journal};
use crate::capability::checkpoint::Checkpoints;
use crate::protocol::UndoCommand;

pub async fn serve(_: UndoCommand, _: &Arc<Checkpoints>, _: &mut Journal, _: &Emitter) {}
