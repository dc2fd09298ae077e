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
    button:not([aria-expanded]), img[src^='data:'], img:not([alt]), img[alt=''], \
    img[aria-hidden=true], .katex-html";
const AROUND_CONTENT: &str = "nav, [role=navigation], [role=banner], [role=contentinfo], \
    [role=search], li:has(> a[hreflang][lang]), body > header, body > footer, body > aside";
/// The writer of Markdown would run these into their neighbours.
const BLOCKS: &str = "dt, dd, summary, details, figure, figcaption, caption, header, footer, aside";
/// What goes before and after the text of each of these. A later mark goes around an earlier one.
const MARKS: [(&str, &str, &str); 8] = [
    ("msqrt", "sqrt(", ")"),
    ("sub, :is(msub, msubsup, munder, munderover) > :nth-child(2)", "_{", "}"),
    ("sup, :is(msup, mover) > :nth-child(2), :is(msubsup, munderover) > :nth-child(3)", "^{", "}"),
    ("s, del, strike", "~~", "~~"),
    ("mfrac > :first-child", "(", ")/"),
    ("mfrac > :nth-child(2), mroot > :first-child, mtr", "(", ")"),
    ("mroot > :nth-child(2)", "^{1/", "}"),
    ("q", "\"", "\""),
];

/// Refuses what is nested too deeply to be walked.
pub fn parse(html: &str) -> anyhow::Result<Readability> {
    let config = Config { text_mode: TextMode::Markdown, keep_classes: true, ..Config::default() };
    for end in checkpoints(html) {
        check_depth(&Readability::from(&html[..end]))?;
    }
    let page = Readability::new(html, None, Some(config))?;
    check_depth(&page).map(|()| page)
}

pub fn to_markdown(html: &str, url: &Url) -> anyhow::Result<String> {
    let mut page = parse(html)?;
    let title = one_line(&page.doc.select_single("head > title").text(), 300);
    page.doc.select(NOT_TEXT).remove();
    spell_out(&page);
    let base = page.doc.base_uri().and_then(|base| url.join(&base).ok());
    let base = base.as_ref().unwrap_or(url);
    resolve_links(&page, base);
    let onward = refresh_target(&page, base).filter(|target| target != url);

    let main = marked(&page);
    let is_marked = main.is_some();
    let with_navigation = main.unwrap_or_else(|| page.doc.md(None).to_string());
    page.doc.select(AROUND_CONTENT).remove();
    let mut content =
        if is_marked { marked(&page).unwrap_or_default() } else { article(&mut page) };
    // A table of contents is all navigation.
    if content.lines().all(|line| line.trim().is_empty() || line.starts_with('#')) {
        content = with_navigation;
    }
    if let Some(target) = onward {
        content = format!("This page redirects to {target}\n\n{content}");
    }
    let content = unescaped(content.trim());
    let has_heading = content.lines().take(10).any(|line| line.starts_with("# "));
    let needs_title = !title.is_empty() && !content.is_empty() && !has_heading;
    Ok(if needs_title { format!("# {title}\n\n{content}") } else { content })
}

fn marked(page: &Readability) -> Option<String> {
    let all = page.doc.select(":is(main, [role=main]):not(main *, [role=main] *)");
    let texts: Vec<_> = all.nodes().iter().map(|node| node.md(None).to_string()).collect();
    Some(texts.join("\n\n")).filter(|text| !text.trim().is_empty())
}

/// Or the whole page, if it has none.
fn article(page: &mut Readability) -> String {
    let whole = page.doc.md(None).to_string();
    let article = page.is_probably_readable().then(|| page.parse().ok()).flatten();
    article.map_or(whole, |article| article.text_content.to_string())
}

/// From `<meta http-equiv=refresh content="0; url=TARGET">`.
fn refresh_target(page: &Readability, base: &Url) -> Option<Url> {
    let content = page.doc.select("meta[http-equiv=refresh i]").attr("content")?;
    let rest = content.split_once([';', ','])?.1;
    let named = rest.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
    base.join(named.map_or(rest, |(_, target)| target).trim().trim_matches(['"', '\''])).ok()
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

/// Puts into the text what only the layout says, and Markdown would lose: `2<sup>32</sup>` is not 232.
fn spell_out(page: &Readability) {
    let doc = &page.doc;
    let text = |text: &str| doc.tree.new_text(text);
    // Of a table, only the cells are written.
    for caption in doc.select("table > caption").nodes() {
        caption.parent().inspect(|table| table.insert_before(caption));
    }
    doc.select(BLOCKS).rename("div");
    for line_break in doc.select("pre br").nodes() {
        line_break.replace_with(&text("\n"));
    }
    for task in doc.select("input[type=checkbox][disabled]").nodes() {
        task.replace_with(&text(if task.has_attr("checked") { "[x] " } else { "[ ] " }));
    }
    // Inner ones first, so that nested blocks end their line once.
    for line in doc.select("pre div, pre p, pre li, pre tr").nodes().iter().rev() {
        let is_followed =
            line.next_sibling().is_some_and(|it| it.is_text() && it.text().starts_with('\n'));
        if !is_followed && !line.text().ends_with('\n') {
            line.append_child(&text("\n"));
        }
    }
    for formula in doc.select("math").iter() {
        let source = formula.select("annotation[encoding='application/x-tex']").text();
        let tex = formula.attr("alttext").unwrap_or(source);
        if !tex.trim().is_empty() {
            formula.set_text(&format!("${}$", tex.trim()));
        }
    }
    doc.select("annotation, annotation-xml").remove();
    for (selector, before, after) in MARKS {
        for node in doc.select(selector).nodes() {
            // A footnote's brackets set it apart already.
            let inside = node.text();
            let is_footnote = node.has_name("sup") && inside.trim_start().starts_with('[');
            if !inside.trim().is_empty() && !is_footnote {
                node.prepend_child(&text(before));
                node.append_child(&text(after));
            }
        }
    }
    // A table with merged cells is written as plain lines.
    for cell in doc.select("td, th, mtd").nodes() {
        cell.append_child(&text(" "));
    }
}

fn resolve_links(page: &Readability, base: &Url) {
    let doc = &page.doc;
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const BLOCK_FORMS: [&str; 10] = [
        "<p>@</p>",
        "<h2>@</h2>",
        "<ul><li>@</ul>",
        "<pre>@</pre>",
        "<table><tr><td>@<td>b</table>",
        "<blockquote>@</blockquote>",
        "<dl><dt>@</dl>",
        "<details><summary>@</summary></details>",
        "<table><caption>@</caption><tr><th>a<tr><td>b</table>",
        "</main><main>@",
    ];
    const INLINE_FORMS: [&str; 8] = [
        "@",
        "<b>@</b>",
        "<code>@</code>",
        "<a href=/a>@</a>",
        "<a href=#a>@</a>",
        "<sup>@</sup>",
        "<a href=/a><code>@</code></a>",
        "<span><i>@</i></span>",
    ];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), ..Config::default() })]

        #[test]
        fn no_word_of_well_formed_content_is_lost_or_moved(
            blocks in prop::collection::vec((0..BLOCK_FORMS.len(), 0..INLINE_FORMS.len(), "[*_`|\\\\\\[\\]()#!é ]{0,4}"), 1..8),
        ) {
            let block = |(number, (block, inline, signs)): (usize, &(usize, usize, String))| {
                let inline = INLINE_FORMS[*inline].replace('@', &format!("{signs}w{number}x{signs}"));
                BLOCK_FORMS[*block].replace('@', &inline)
            };
            let page = format!("<main>{}", blocks.iter().enumerate().map(block).collect::<String>());
            let text = to_markdown(&page, &"https://a.example".parse().unwrap()).unwrap();
            let places: Vec<_> = (0..blocks.len()).map(|at| text.find(&format!("w{at}x"))).collect();
            prop_assert!(places[0].is_some() && places.is_sorted(), "{page}\n{text}");
        }

        #[test]
        fn tag_soup_shows_no_script(
            soup in "(</?(main|p|a href=/a|a|pre|code|table|tr|td|li|ol|sup|math|mfrac|h1|b|br|blockquote|img alt=é src=b|input type=checkbox disabled)>|[*_`|\\\\\\[\\]()!é\n ]|&amp;|&#0;|<script>run()</script>){0,30}",
        ) {
            let text = to_markdown(&soup, &"https://a.example".parse().unwrap()).unwrap();
            prop_assert!(!text.contains("run"), "{text}");
        }
    }
}
