//! Sums about the model's context window.

/// Code takes about this many bytes a token and prose more, so a count by it errs on the safe side.
const BYTES_PER_TOKEN: u64 = 3;
/// Few texts pack more into a token, so a count by this rule is a lower bound.
const MOST_BYTES_PER_TOKEN: u64 = 6;

/// Shares of the room that the fixed part leaves, in percent.
const WARNING_AT: u64 = 60;
const MOLT_AT: u64 = 78;
/// What the request for a handover and a short reply need.
const HANDOVER_ROOM: u64 = 400;

/// About what the dearer servers count for a screenshot.
const IMAGE_TOKENS: usize = 1_500;
const MOST_IMAGES_CARRIED: usize = 16;

const SMALLEST_RESULT: usize = 1_000;

pub fn tokens_in(bytes: usize) -> u64 {
    bytes as u64 / BYTES_PER_TOKEN
}

/// The bytes that one tool result may have: about a fifth of the window.
pub fn output_budget(window: Option<u32>) -> usize {
    window.map_or(20_000, |tokens| (tokens as usize / 8 * 5).clamp(SMALLEST_RESULT, 50_000))
}

/// The bytes that a handover may have: about a tenth of the window.
pub fn handover_budget(window: Option<u32>) -> usize {
    window.map_or(8_000, |tokens| (tokens as usize / 3).clamp(600, 12_000))
}

/// The images that a molt carries over: about a quarter of the window.
pub fn images_carried(window: Option<u32>) -> usize {
    window.map_or(usize::MAX, |tokens| tokens as usize / 4 / IMAGE_TOKENS).min(MOST_IMAGES_CARRIED)
}

pub fn surely_overflows(window: Option<u32>, bytes: usize) -> bool {
    window.is_some_and(|window| bytes as u64 / MOST_BYTES_PER_TOKEN >= u64::from(window))
}

/// How full the window is, in tokens.
#[derive(Debug, Clone, Copy)]
pub struct Gauge {
    pub window: Option<u32>,
    /// What a molt cannot shed: the prefix and the user's request.
    pub fixed: u64,
    pub used: u64,
}

impl Gauge {
    pub fn molts_at(self) -> Option<u64> {
        self.mark(MOLT_AT)
    }

    pub fn needs_molt(self) -> bool {
        self.molts_at().is_some_and(|mark| self.used >= mark)
    }

    pub fn needs_warning(self) -> bool {
        self.mark(WARNING_AT).is_some_and(|mark| self.used >= mark)
    }

    pub fn has_room_for_handover(self) -> bool {
        self.window.is_none_or(|window| self.used.saturating_add(HANDOVER_ROOM) < u64::from(window))
    }

    /// The bytes for each of `calls` results, so that together they leave room for a handover.
    pub fn result_budget(self, calls: usize) -> usize {
        let usual = output_budget(self.window) * 2 / calls.max(2);
        let free = self.window.map(|window| {
            u64::from(window).saturating_sub(self.used.saturating_add(2 * HANDOVER_ROOM))
        });
        let share =
            free.map_or(usize::MAX, |tokens| (tokens * BYTES_PER_TOKEN) as usize / calls.max(1));
        usual.min(share).max(SMALLEST_RESULT)
    }

    fn mark(self, percent: u64) -> Option<u64> {
        let window = u64::from(self.window?);
        Some((self.fixed + window.saturating_sub(self.fixed) * percent / 100).min(window))
    }
}
