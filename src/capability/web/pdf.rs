//! The text of a PDF, with a mark before each of its pages.

use std::sync::Arc;

use anyhow::{Context, ensure};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};

use crate::platform::contained;

pub fn to_text(bytes: &[u8]) -> anyhow::Result<String> {
    let mut document =
        Document::load_mem(bytes).ok().context("the PDF is damaged. Try another source")?;
    // Many a PDF is encrypted only to forbid printing, and opens with no password.
    ensure!(!document.is_encrypted() || document.decrypt("").is_ok(), "the PDF needs a password");
    let numbers: Vec<_> = document.get_pages().into_keys().collect();
    let document = Arc::new(document);
    let pages: Vec<_> = numbers.iter().map(|number| page(document.clone(), *number)).collect();
    ensure!(
        pages.iter().flatten().any(|text| !text.is_empty()),
        "the PDF has no text that can be read. It may be a scan"
    );
    let marked = numbers.iter().zip(&pages).map(|(number, text)| {
        let text = text.as_deref().unwrap_or("[This page cannot be read.]");
        format!("[Page {number} of {}]\n{text}\n\n", pages.len())
    });
    Ok(marked.collect())
}

/// The library panics at a font or an operator that it does not know, which costs only that page.
fn page(document: Arc<Document>, number: u32) -> Option<String> {
    let text = contained(move || {
        let mut text = String::new();
        output_doc_page(&document, &mut PlainTextOutput::new(&mut text), number).ok()?;
        Some(text)
    })??;
    Some(
        LIGATURES
            .iter()
            .fold(text.trim().into(), |text, (glyph, plain)| text.replace(*glyph, plain)),
    )
}

const LIGATURES: [(char, &str); 5] = [
    ('\u{fb00}', "ff"),
    ('\u{fb01}', "fi"),
    ('\u{fb02}', "fl"),
    ('\u{fb03}', "ffi"),
    ('\u{fb04}', "ffl"),
];
