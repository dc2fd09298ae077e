//! The main content of a page, as Markdown.
//!
//! A page that marks its content is believed, since scoring drops the code, tables and lists of
//! links that documentation consists of. Other pages are scored as a browser's reader view does it.

use anyhow::ensure;
use dom_smoothie::{Config, Readability, TextMode};
use pulldown_cmark::{Event, Parser, TagEnd};
use reqwest::Url;

use crate::protocol::text::one_line;

/// What browsers allow.
const MAX_DEPTH: usize = 512;

const NOT_TEXT: &str = "script, style, template, noscript, svg, canvas, iframe, object, select, \
    dialog, [hidden]:not([hidden=until-found]):not([role=tabpanel]):not([id^='S:']), \
    button:not([aria-expanded]), img[src^='data:'], img:not([alt]), img[alt='']";
const AROUND_CONTENT: &str = "nav, [role=navigation], [role=banner], [role=contentinfo], \
    [role=search], li:has(> a[hreflang][lang]), body > header, body > footer, body > aside";
/// The writer of Markdown would run these into their neighbours.
const BLOCKS: &str = "dt, dd, summary, details, figure, figcaption, caption, header, footer, aside";

pub fn to_markdown(html: &str, url: &Url) -> anyhow::Result<String> {
    let config = Config { text_mode: TextMode::Markdown, keep_classes: true, ..Config::default() };
    for end in checkpoints(html) {
        check_depth(&Readability::from(&html[..end]))?;
    }
    let mut page = Readability::new(html, None, Some(config))?;
    check_depth(&page)?;
    let title = one_line(&page.doc.select_single("head > title").text(), 300);
    tidy(&page, url);

    let marked = page.doc.select("main, [role=main]");
    let marked = marked.nodes().iter().map(|node| node.md(None).to_string());
    let content = match marked.max_by_key(String::len).filter(|text| !text.trim().is_empty()) {
        Some(text) => text,
        None => {
            let whole = page.doc.md(None).to_string();
            let article = page.is_probably_readable().then(|| page.parse().ok()).flatten();
            article.map_or(whole, |article| article.text_content.to_string())
        }
    };
    let content = unescaped(content.trim());
    let has_heading = content.lines().take(10).any(|line| line.starts_with("# "));
    let needs_title = !title.is_empty() && !content.is_empty() && !has_heading;
    Ok(if needs_title { format!("# {title}\n\n{content}") } else { content })
}

/// Parsing takes time by the square of the depth, so a page is tried up to each place where the
/// count of its unclosed tags has grown fourfold. Most pages have no such place.
fn checkpoints(html: &str) -> impl Iterator<Item = usize> {
    let (mut open, mut next) = (0_usize, 4 * MAX_DEPTH);
    html.match_indices('<').map(|(at, _)| at).filter(move |at| {
        open = if html[*at..].starts_with("</") { open.saturating_sub(1) } else { open + 1 };
        let is_due = open == next;
        next *= if is_due { 4 } else { 1 };
        is_due
    })
}

fn check_depth(page: &Readability) -> anyhow::Result<()> {
    let is_too_deep = page.doc.root().descendants_it().any(|node| {
        node.first_child().is_none() && node.ancestors_it(None).nth(MAX_DEPTH).is_some()
    });
    ensure!(!is_too_deep, "its elements nest more than {MAX_DEPTH} deep");
    Ok(())
}

/// A model copies `MAX\_SIZE` and an address with `&amp;` just as they are written, so only the
/// escapes that keep emphasis, code and table cells apart stay.
fn unescaped(markdown: &str) -> String {
    let (mut plain, mut done) = (String::with_capacity(markdown.len()), 0);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let gap = markdown.get(done..range.start).unwrap_or_default();
        match event {
            // The text of an escape starts after its backslash.
            Event::Text(text) if gap.ends_with('\\') && !text.starts_with(['*', '`', '|']) => {
                plain.extend([&gap[..gap.len() - 1], &markdown[range.clone()]]);
            }
            Event::Text(_) | Event::Code(_) => plain.extend([gap, &markdown[range.clone()]]),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                plain += &markdown[done..range.end].replace("&amp;", "&");
            }
            _ => continue,
        }
        done = range.end;
    }
    plain + &markdown[done..]
}

fn tidy(page: &Readability, url: &Url) {
    let doc = &page.doc;
    doc.select(NOT_TEXT).remove();
    doc.select(AROUND_CONTENT).remove();
    doc.select(BLOCKS).rename("div");
    for line_break in doc.select("pre br").nodes() {
        line_break.replace_with(&doc.tree.new_text("\n"));
    }
    // A table with merged cells is written as plain lines.
    for cell in doc.select("td, th").nodes() {
        cell.append_child(&doc.tree.new_text(" "));
    }

    let base = doc.base_uri().and_then(|base| url.join(&base).ok()).unwrap_or_else(|| url.clone());
    for (selector, attribute) in [("a", "href"), ("img", "src")] {
        for node in doc.select(selector).nodes() {
            node.remove_attrs(&["title", "srcset"]);
            let target = node.attr(attribute).filter(|it| !it.starts_with('#'));
            let target = target.and_then(|it| base.join(&it).ok());
            match target.filter(|it| matches!(it.scheme(), "http" | "https" | "mailto")) {
                Some(target) => node.set_attr(attribute, target.as_str()),
                // The sign that links to a heading.
                None if matches!(node.text().trim(), "#" | "¶" | "§") => {
                    node.remove_from_parent()
                }
                None => node.rename("span"),
            }
        }
    }
}
