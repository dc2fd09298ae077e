//! Sums about the model's context window.

/// Few texts pack more into a token, so a count by this rule is a lower bound. A request is
/// refused only if it surely cannot fit; the server refuses the close cases itself.
const MOST_BYTES_PER_TOKEN: u64 = 6;

/// The bytes that one tool result may have: about a fifth of the window.
pub fn output_budget(window: Option<u32>) -> usize {
    window.map_or(20_000, |tokens| (tokens as usize / 8 * 5).clamp(1_000, 50_000))
}

pub fn surely_overflows(window: Option<u32>, tokens: u64, more_bytes: usize) -> bool {
    let least = tokens.saturating_add(more_bytes as u64 / MOST_BYTES_PER_TOKEN);
    window.is_some_and(|window| least >= u64::from(window))
}
