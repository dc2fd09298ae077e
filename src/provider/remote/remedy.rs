//! The changes that can make a server accept a request which it has refused.

use super::failure::Refusal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// Swap `max_tokens` and `max_completion_tokens`.
    OtherLimitField,
    /// Leave out a field that only saves money or adds detail.
    Without(&'static str),
    /// Leave out the signed reasoning of the messages so far.
    NoOldSeals,
    /// Leave out the images of the messages so far.
    NoOldImages,
    /// DeepSeek wants the field even on messages that another model wrote.
    AlwaysReasoning,
    /// Mistral's rules for ids and the order of roles.
    StrictHistory,
    /// Ask for thinking as the vendor's other generation of models takes it.
    OtherThinkingForm,
    /// The caller checks the answer itself.
    NoFormat,
}

const UNSUPPORTED: &[&str] = &[
    "unsupported",
    "not supported",
    "unknown",
    "unrecognized",
    "extra_forbidden",
    "not permitted",
];

const OPTIONAL_FIELDS: [&str; 7] = [
    "stream_options",
    "prompt_cache_key",
    "cache_control",
    "extra_content",
    "include",
    "summary",
    "reasoning",
];

/// Most likely first.
pub fn suggested_by(refusal: &Refusal) -> Vec<Remedy> {
    if !refusal.is_about_form() {
        return Vec::new();
    }
    let says = |phrases: &[&str]| refusal.mentions(phrases);
    let old_seals = ["signature", "encrypted", "redacted_thinking", "required following item"];
    let specific = [
        (
            Remedy::OtherLimitField,
            says(&["max_tokens", "max_completion_tokens"]) && says(UNSUPPORTED),
        ),
        (Remedy::AlwaysReasoning, says(&["reasoning_content"]) && !says(UNSUPPORTED)),
        (Remedy::NoOldSeals, says(&old_seals)),
        (Remedy::StrictHistory, says(&["tool call id", "after role 'tool'"])),
        (Remedy::OtherThinkingForm, says(&["thinking", "effort", "budget"])),
        (Remedy::NoOldImages, says(&["image", "multimodal"])),
    ];
    let optional = OPTIONAL_FIELDS.map(|field| (Remedy::Without(field), says(&[field])));
    let all = specific.into_iter().chain(optional).chain([(Remedy::NoFormat, true)]);
    all.filter_map(|(remedy, applies)| applies.then_some(remedy)).collect()
}
