//! All that is known of one step, and where its time went.

use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::{Map, Value};

use super::timeline::{Figures, Kind, Step};
use crate::frontend::tui::text::figures::{duration, tokens};
use crate::frontend::tui::text::{Document, outline};
use crate::frontend::tui::theme::{Look, Theme};
use crate::frontend::tui::widgets::Pager;
use crate::protocol::{Timing, Usage};

const BAR_CELLS: i64 = 16;
const NO_HITS: &str = "The server reported no cache hit. Ollama never does: there, a short time \
    reading the prompt shows one.";
const HELD_BACK: &str = "A request waits while the server loads the model and reads the start of \
    the prompt, or serves another agent.";

pub fn of(steps: &[Step], at: usize, look: &Look) -> Pager {
    let (step, theme, mut pager) = (&steps[at], &look.theme, Pager::new());
    let time = step.end.map(|_| format!(" in {}", duration(step.length(look.now))));
    let state =
        Span::styled(format!("  {}{}", step.state(), time.unwrap_or_default()), theme.muted);
    pager.item(Span::default(), vec![Span::styled(step.name().to_owned(), theme.heading), state]);
    if !step.title.is_empty() {
        pager.text(&step.title, Style::new());
    }
    match &step.kind {
        Kind::Call(call) => {
            let arguments = Some(&call.arguments).filter(|it| !it.is_empty());
            let arguments = arguments.map(|it| outline(&Value::Object(it.clone())));
            for (name, text) in
                [("Arguments", arguments.as_deref()), ("Output", Some(&call.output))]
            {
                if let Some(text) = text.filter(|text| !text.is_empty()) {
                    heading(&mut pager, name, theme);
                    pager.document(Document::plain(text.trim_end()));
                }
            }
        }
        Kind::Request { .. } => {
            account(&mut pager, &steps[at..=at], step.length(look.now), look);
            pager.gap();
            pager.item(
                Span::styled("Enter ", theme.accent),
                vec!["shows the request as it was sent".into()],
            );
        }
        Kind::Turn { .. } => {
            let inside = steps[at + 1..].iter().take_while(|it| it.turn == at).count();
            let inside = &steps[at + 1..][..inside];
            account(&mut pager, inside, step.length(look.now), look);
            if let Some(slowest) = inside.iter().max_by_key(|it| it.length(look.now)) {
                heading(&mut pager, "Slowest step", theme);
                let time = duration(slowest.length(look.now));
                pager.text(format!("{time}  {} {}", slowest.name(), slowest.title), Style::new());
            }
        }
    }
    pager
}

fn heading(pager: &mut Pager, text: &str, theme: &Theme) {
    pager.gap();
    pager.text(text, theme.strong);
}

/// The time and the tokens of some steps that took `length` in all.
fn account(pager: &mut Pager, steps: &[Step], length: i64, look: &Look) {
    let (theme, mut usage, mut timing) = (&look.theme, Usage::default(), Timing::default());
    let (mut tools, mut held, mut new) = (0, 0, 0_u64);
    for step in steps {
        match step.kind {
            Kind::Request {
                figures: Some(Figures { usage: used, timing: took, new_tokens }),
                ..
            } => {
                usage += used;
                if took.total_ms > 0 {
                    held += step.length(look.now).saturating_sub_unsigned(took.total_ms).max(0);
                }
                new = new.saturating_add(new_tokens);
                timing.load_ms = timing.load_ms.saturating_add(took.load_ms);
                timing.read_ms = timing.read_ms.saturating_add(took.read_ms);
                timing.write_ms = timing.write_ms.saturating_add(took.write_ms);
            }
            Kind::Call(_) => tools += step.length(look.now),
            _ => {}
        }
    }
    let [load, read, write] =
        [timing.load_ms, timing.read_ms, timing.write_ms].map(|ms| ms.min(u32::MAX.into()) as i64);
    let shares = [
        ("waiting to be sent", held),
        ("loading the model", load),
        ("reading the prompt", read),
        ("generating", write),
        ("running tools", tools),
        ("the rest", length - held - load - read - write - tools),
    ];
    let longest = shares.iter().map(|(_, ms)| *ms).max().unwrap_or(0);
    if steps.iter().all(|step| step.end.is_none()) {
        return;
    }
    heading(pager, "Time", theme);
    for (what, ms) in shares.into_iter().filter(|(_, ms)| *ms > 0) {
        let style = if ms == longest { theme.selected } else { theme.muted };
        let bar = "━".repeat((ms * BAR_CELLS / longest).max(1) as usize);
        pager
            .exact(vec![format!("{what:22}{:>6} ", duration(ms)).into(), Span::styled(bar, style)]);
    }
    if held > 0 && held == longest {
        pager.text(HELD_BACK, theme.muted);
    }
    if usage.input_tokens == 0 {
        return;
    }
    heading(pager, "Tokens", theme);
    let rate = |count: u64, ms: i64| match ms {
        0 => String::new(),
        ms => format!("{:.0} a second", count as f64 * 1e3 / ms as f64),
    };
    let rest = |count: u64| usage.input_tokens.saturating_sub(count);
    let share = |count: u64| {
        format!("{:.0}% of the prompt", count as f64 * 1e2 / usage.input_tokens as f64)
    };
    let [old, new] = match usage.cached_tokens {
        0 => [("sent before", rest(new), share(rest(new))), ("new", new, String::new())],
        hits => [
            ("from the cache", hits, share(hits)),
            ("read anew", rest(hits), rate(rest(hits), read)),
        ],
    };
    let written = ("generated", usage.output_tokens, rate(usage.output_tokens, write));
    for (what, count, note) in [old, new, written] {
        pager.exact(vec![
            format!("{what:22}{:>6} ", tokens(count)).into(),
            Span::styled(note, theme.muted),
        ]);
    }
    if let Some(dollars) = usage.cost {
        pager.text(format!("{:21}${dollars:.4}", "cost"), Style::new());
    }
    if usage.cached_tokens == 0 {
        pager.text(NO_HITS, theme.muted);
    }
}

/// A request's body: byte for byte, or with its text laid out.
pub fn request(body: &str, is_exact: bool, theme: &Theme) -> Pager {
    let mut pager = Pager::new();
    let how = if is_exact { "byte for byte" } else { "laid out" };
    let about = Span::styled(format!("  {} bytes, {how}", body.len()), theme.muted);
    pager
        .item(Span::default(), vec![Span::styled("What the model was sent", theme.heading), about]);
    pager.gap();
    let laid_out =
        serde_json::from_str(body).ok().filter(|_| !is_exact).map(|mut fields: Map<_, _>| {
            // They are the same in every request, and would fill the first pages.
            let tools = fields.shift_remove_entry("tools");
            fields.extend(tools);
            outline(&fields.into())
        });
    pager.document(Document::plain(laid_out.as_deref().unwrap_or(body)));
    pager
}
