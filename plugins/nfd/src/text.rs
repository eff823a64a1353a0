//! Shared strings, and how they appear in messages.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The template engine's string type, so that text passes to it without a copy.
pub type Text = Arc<str>;

pub type TextMap = BTreeMap<Text, Text>;

const MAX_EXCERPT_BYTES: usize = 128;

const MAX_LISTED: usize = 8;

pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Enough of a name or a value to recognise it by.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    clip(text, MAX_EXCERPT_BYTES)
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", excerpt(text))
}

/// The first few items, and a count of the rest.
pub fn listed<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    let mut shown: Vec<_> = items.iter().take(MAX_LISTED).map(show).collect();
    if items.len() > MAX_LISTED {
        shown.push(format!("and {} more", items.len() - MAX_LISTED));
    }
    shown.join(separator)
}

/// Says which part of a rule a cause is about.
pub fn about(name: &str) -> impl FnOnce(String) -> String {
    move |cause| format!("{}: {cause}", excerpt(name))
}
