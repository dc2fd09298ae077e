//! The skills that ship in the binary.

use super::skill::{Place, Skill};

/// Each text, with the words that a prompt must open with to select it.
const ALL: [(&str, &[&str]); 4] = [
    (
        include_str!("../../../assets/skills/commit/SKILL.md"),
        &["commit changes", "commit everything", "commit it", "commit work", "make commit"],
    ),
    (
        include_str!("../../../assets/skills/debug-test/SKILL.md"),
        &["debug failing test", "debug failing tests", "debug test failure", "debug flaky test"],
    ),
    (
        include_str!("../../../assets/skills/review/SKILL.md"),
        &["review changes", "review diff", "review branch", "review last commit"],
    ),
    (
        include_str!("../../../assets/skills/write-skill/SKILL.md"),
        &["write skill", "create skill", "save as skill", "turn into skill"],
    ),
];

/// Offered only with the MCP server of its name.
#[rustfmt::skip]
const MINIMAX: (&str, &[&str]) = (
    include_str!("../../../assets/skills/minimax/SKILL.md"),
    &[
        "draw", "paint", "make picture", "make an image", "generate an image", "speak", "say aloud",
        "read aloud", "compose song", "compose music", "make song", "make video", "generate video",
    ],
);

pub fn skills(has_server: impl Fn(&str) -> bool) -> impl Iterator<Item = Skill> {
    ALL.into_iter()
        .chain(has_server("minimax").then_some(MINIMAX))
        .filter_map(|(text, openings)| Skill::new(text, "", Place::BuiltIn { text, openings }).ok())
}
