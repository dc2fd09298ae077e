//! Reads a streamed reply to its end, in any wire format.

use super::draft::Draft;
use super::failure::Failure;
use super::sse::Events;
use crate::protocol::Reply;

/// Measuring takes a pass over the blocks, so it is done each time this much more has come.
const MEASURE_EVERY_BYTES: usize = 256 << 10;

/// A value holds what reading has to remember from event to event.
pub trait Reader: Send {
    fn read(&mut self, event: &[u8], draft: &mut Draft<'_>) -> Result<(), Failure>;

    fn finish(&mut self, _draft: &mut Draft<'_>) {}
}

/// With `may_just_close`, the end of the stream counts as the end of the reply.
pub async fn read(
    response: reqwest::Response,
    mut reader: Box<dyn Reader>,
    mut draft: Draft<'_>,
    may_just_close: bool,
) -> Result<Reply, Failure> {
    let (mut events, mut unmeasured) = (Events::new(response), 0);
    while !draft.is_over {
        // Only the token counts can be missing after a finish reason.
        let is_whole = draft.stop.is_some();
        let event = match events.next().await {
            Ok(Some(event)) if event == "[DONE]" => break,
            Ok(Some(event)) => event,
            _ if is_whole => break,
            Ok(None) if may_just_close => break,
            Ok(None) => return Err(Failure::Unfinished),
            Err(error) => return Err(error.into()),
        };
        match reader.read(&event, &mut draft) {
            Err(Failure::Unfinished | Failure::Unreadable) if is_whole => break,
            outcome => outcome?,
        }
        unmeasured += event.len();
        if unmeasured >= MEASURE_EVERY_BYTES {
            unmeasured = 0;
            draft.check_size()?;
        }
    }
    draft.check_size()?;
    events.release().await;
    reader.finish(&mut draft);
    Ok(draft.into_reply())
}
