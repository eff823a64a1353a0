//! Shared strings, and how they appear in messages.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// A shared string. It is the template engine's string type, so that text passes to it without a
/// copy.
pub type Text = Arc<str>;

/// A sorted map of shared strings, such as a rule's labels.
pub type TextMap = BTreeMap<Text, Text>;

const MAX_EXCERPT_BYTES: usize = 128;

const MAX_LISTED: usize = 8;

pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Shortens a name or a value to what a reader needs to recognise it.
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

/// The [`excerpt`] of a name or a value, for an error to own. A rule controls such text, so an
/// error that kept all of it would cost fuel without bound.
#[derive(Clone, Debug)]
pub struct Excerpt(Text);

impl Excerpt {
    pub fn of(text: &str) -> Self {
        Self(excerpt(text).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
