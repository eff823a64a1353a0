//! Helpers for sharing strings in memory, and for decoding and printing text from outside.

use std::hash::Hash;
use std::sync::Arc;

use crate::fast::HashSet;

/// An immutable string that is cheap to clone.
pub type Text = Arc<str>;

/// Keeps one shared copy of each value, since the nodes of a cluster repeat the same few.
#[derive(Debug)]
pub struct Interner<T: ?Sized = str> {
    values: HashSet<Arc<T>>,
    /// The size at which values that nobody uses any more are next dropped.
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self { values: HashSet::default(), sweep_at: 0 }
    }
}

impl Interner {
    /// Returns the shared copy of a string.
    pub fn share(&mut self, string: &str) -> Text {
        self.values.get(string).cloned().unwrap_or_else(|| self.add(string.into()))
    }
}

impl<T: Eq + Hash> Interner<T> {
    /// Returns the shared copy of a value. The value becomes that copy if there is none yet.
    pub fn adopt(&mut self, value: T) -> Arc<T> {
        self.values.get(&value).cloned().unwrap_or_else(|| self.add(value.into()))
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    fn add(&mut self, value: Arc<T>) -> Arc<T> {
        // Sweeping when the set has doubled keeps the cost per value constant.
        if self.values.len() >= self.sweep_at {
            self.values.retain(|shared| Arc::strong_count(shared) > 1);
            self.sweep_at = (self.values.len() * 2).max(256);
        }
        self.values.insert(value.clone());
        value
    }
}

/// A map with more entries than this is searched, and not scanned.
const MAX_SCANNED: usize = 64;

/// A small immutable map of strings, such as an object's labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pairs(Box<[(Text, Text)]>);

impl Pairs {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.shared(key).map(|value| &**value)
    }

    /// Returns a key's value as a [`Text`], which is cheap to clone.
    pub fn shared(&self, key: &str) -> Option<&Text> {
        // A scan skips most keys by their length, without reading them.
        let index = match self.0.len() {
            ..=MAX_SCANNED => self.0.iter().position(|(other, _)| **other == *key),
            _ => self.0.binary_search_by(|(other, _)| (**other).cmp(key)).ok(),
        };
        Some(&self.0[index?].1)
    }

    /// Returns a copy that lacks the keys for which `is_left_out` is true.
    pub fn without(&self, is_left_out: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(key, _)| !is_left_out(key)).cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Iterates over the entries in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

impl<S: Into<Text>> FromIterator<(S, S)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Text, Text)> =
            pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        pairs.sort();
        Self(pairs.into())
    }
}

/// Makes outside text safe for a log line, an Event or a terminal: one line, with no control
/// characters, cut to about `max_bytes`.
pub fn printable(text: &str, max_bytes: usize) -> String {
    let mut out = String::new();
    for character in text.chars() {
        if out.len() >= max_bytes {
            out.push('…');
            break;
        }
        let rearranges_text =
            matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || rearranges_text {
            out.extend(character.escape_default());
        } else {
            out.push(character);
        }
    }
    out
}

/// Why a file's bytes are not text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it begins as UTF-16, but is not")]
    InvalidUtf16,
    #[error("line {line} is not UTF-8; save the file as UTF-8")]
    InvalidUtf8 { line: usize },
}

/// Reads a text file that was saved as UTF-8 or, as PowerShell does, as UTF-16.
pub fn decode(bytes: Vec<u8>) -> Result<String, DecodeError> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text =
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        text.ok().filter(|_| rest.is_empty()).ok_or(DecodeError::InvalidUtf16)
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = good.split(|&byte| byte == b'\n').count();
            DecodeError::InvalidUtf8 { line }
        })?,
    };
    // Files that were joined end to end have a byte order mark in the middle too.
    Ok(if text.contains('\u{feff}') { text.replace('\u{feff}', "") } else { text })
}

/// Converts each item to a string.
pub fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Joins items with commas.
pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    texts(items).join(", ")
}

/// Writes a count with its noun, as in "1 node" or "2 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_stays_one_short_line() {
        for (text, want) in [
            ("plain é", "plain é"),
            ("a\nlevel=error", "a\\nlevel=error"),
            ("\x1b[2J", "\\u{1b}[2J"),
            ("\u{202e}x", "\\u{202e}x"),
            ("ééééééééééééééé", "éééééééééé…"),
        ] {
            assert_eq!(printable(text, 20), want);
        }
    }

    #[test]
    fn strings_are_shared_while_used_and_then_freed() {
        let mut interner = Interner::default();
        let kept = interner.share("kept");
        for n in 0..100_000 {
            interner.share(&n.to_string());
        }
        assert!(Arc::ptr_eq(&kept, &interner.share("kept")));
        assert!(interner.values.len() <= 257);
    }
}
