//! The text of a PDF, with a mark before each of its pages.

use std::sync::Arc;

use anyhow::{Context, ensure};
use pdf_extract::{Document, Object, ObjectId, PlainTextOutput, output_doc_page};

use crate::platform::contained;

pub fn to_text(bytes: &[u8]) -> anyhow::Result<String> {
    let mut document = open(bytes)?;
    let (numbers, ids): (Vec<_>, Vec<_>) = document.get_pages().into_iter().unzip();
    let mut pages = Vec::new();
    for id in ids {
        // After a panic, its thread keeps the document.
        let Some(()) = Arc::get_mut(&mut document).and_then(|it| show_only(it, id)) else { break };
        pages.push(page(document.clone(), 1));
    }
    if pages.len() < numbers.len() {
        let whole = open(bytes)?;
        pages.extend(numbers[pages.len()..].iter().map(|number| page(whole.clone(), *number)));
    }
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

fn open(bytes: &[u8]) -> anyhow::Result<Arc<Document>> {
    let mut document =
        Document::load_mem(bytes).ok().context("the PDF is damaged. Try another source")?;
    // Many a PDF is encrypted only to forbid printing, and opens with no password.
    ensure!(!document.is_encrypted() || document.decrypt("").is_ok(), "the PDF needs a password");
    Ok(document.into())
}

/// The library lists all pages to find each one, which takes time by the square of their count.
fn show_only(document: &mut Document, page: ObjectId) -> Option<()> {
    let root = document.catalog().ok()?.get(b"Pages").ok()?.as_reference().ok()?;
    document.get_dictionary_mut(root).ok()?.set("Kids", vec![Object::Reference(page)]);
    Some(())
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
