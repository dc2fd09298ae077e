//! The Goal, Mail and Agents panes.

mod agents;
mod goal;
mod mail;
pub mod samples;

use crossterm::event::KeyCode;

use self::samples::sample_events;
use super::{Bench, lacks, shows};
use crate::protocol::text::is_unprintable;

#[test]
fn the_compact_views() {
    let mut bench = Bench::new();
    bench.hear(samples::goal_at_work()).hear([samples::troop(), samples::mail()]);
    super::check("goal_compact", bench.press(KeyCode::Tab));
    super::check("mail_compact", bench.press(KeyCode::Tab).press(KeyCode::Tab));
    super::check("agents_compact", bench.press(KeyCode::Tab));
}

#[test]
fn every_view_draws_only_text_at_any_size() {
    let views = [
        ("/goal\n", "llllaxe"),
        ("/mail\n", "jk\n\nfx\na"),
        ("/mail\n", "rx"),
        ("/mail\n", "c\t"),
        ("/agents\n", "jlhk1Dnfa\nd"),
    ];
    let sizes = [(1, 1), (5, 3), (7, 7), (9, 9), (16, 12), (33, 8), (61, 14), (115, 9), (116, 30)];
    for (command, keys) in views {
        let mut bench = Bench::new();
        bench.hear(sample_events()).keys(command);
        for key in keys.chars() {
            for (columns, rows) in sizes {
                let screen = bench.resize(columns, rows).screen();
                assert_eq!(screen.chars().find(|c| is_unprintable(*c) || *c == '\t'), None);
                assert!(bench.caret.is_none_or(|caret| bench.buffer.area.contains(caret)));
            }
            match key {
                '\t' => bench.press(KeyCode::Tab),
                key => bench.keys(&key.to_string()),
            };
        }
    }
}
