//! sprig's functions on strings. The string comes last, so that it can be piped in.

use gotmpl::Value::{self, Bool, Nil};

use super::error::{FunctionError, Result};
use super::function::{Args, Function, MANY, list, reads};
use super::printf;
use crate::template::data::map;
use crate::template::value::{pay_for_bytes, pay_for_items, texts, to_text};
use crate::text::Text;

pub const ALL: &[Function] = &[
    reads(&["trim"], 1..=1, |a| Ok(a.text(0)?.trim().into())),
    reads(&["trimAll", "trimall"], 2..=2, |a| trim_all(a.text(0)?, a.text(1)?)),
    reads(&["trimPrefix"], 2..=2, |a| {
        Ok(a.text(1)?.strip_prefix(a.text(0)?).unwrap_or(a.text(1)?).into())
    }),
    reads(&["trimSuffix"], 2..=2, |a| {
        Ok(a.text(1)?.strip_suffix(a.text(0)?).unwrap_or(a.text(1)?).into())
    }),
    reads(&["upper"], 1..=1, |a| map_chars(a.text(0)?, |it| Some(upper(it)))),
    reads(&["lower"], 1..=1, |a| map_chars(a.text(0)?, |it| it.to_lowercase().next())),
    reads(&["title"], 1..=1, |a| title(a.text(0)?)),
    reads(&["nospace"], 1..=1, |a| map_chars(a.text(0)?, |it| (!it.is_whitespace()).then_some(it))),
    reads(&["substr"], 3..=3, |a| substr(a.int(0)?, a.int(1)?, a.text(2)?)),
    reads(&["trunc"], 2..=2, |a| trunc(a.int(0)?, a.text(1)?)),
    reads(&["repeat"], 2..=2, |a| repeat(a.int(0)?, a.text(1)?).map(Value::from)),
    reads(&["replace"], 3..=3, |a| replace(a.text(0)?, a.text(1)?, a.text(2)?)),
    reads(&["contains"], 2..=2, |a| Ok(Bool(a.text(1)?.contains(a.text(0)?)))),
    reads(&["hasPrefix"], 2..=2, |a| Ok(Bool(a.text(1)?.starts_with(a.text(0)?)))),
    reads(&["hasSuffix"], 2..=2, |a| Ok(Bool(a.text(1)?.ends_with(a.text(0)?)))),
    reads(&["splitList"], 2..=2, |a| split(a.text(0)?, usize::MAX, a.text(1)?).map(list)),
    reads(&["split"], 2..=2, |a| numbered(split(a.text(0)?, usize::MAX, a.text(1)?)?)),
    reads(&["splitn"], 3..=3, |a| numbered(split(a.text(0)?, a.limit(1)?, a.text(2)?)?)),
    reads(&["join"], 2..=2, |a| join(a.text(0)?, &texts(&a[1]))),
    reads(&["cat"], 0..=MANY, |a| spaced(a, Ok)),
    reads(&["squote"], 0..=MANY, |a| spaced(a, |text| Ok(format!("'{text}'").into()))),
    reads(&["quote"], 0..=MANY, |a| {
        spaced(a, |text| Ok(to_text(&printf::printf("%q", &[text.into()])?)))
    }),
    reads(&["toString"], 1..=1, |a| Ok(to_text(&a[0]).into())),
    reads(&["toStrings"], 1..=1, |a| Ok(list(texts(&a[0])))),
];

fn trim_all(unwanted: &str, text: &str) -> Result<Value> {
    pay_for_bytes(text.len(), 3 + unwanted.len() / 4)?;
    Ok(text.trim_matches(|next| unwanted.contains(next)).into())
}

fn map_chars(text: &str, change: impl FnMut(char) -> Option<char>) -> Result<Value> {
    // Beyond ASCII, each character takes a search through Unicode's tables.
    pay_for_bytes(text.len(), if text.is_ascii() { 2 } else { 8 })?;
    Ok(text.chars().filter_map(change).collect::<String>().into())
}

/// Go never turns one letter into two.
fn upper(letter: char) -> char {
    let mut upper = letter.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(letter) } else { letter }
}

fn title(text: &str) -> Result<Value> {
    let mut starts_word = true;
    map_chars(text, |next| {
        let titled = if starts_word { upper(next) } else { next };
        let is_ascii_separator = next.is_ascii() && !next.is_ascii_alphanumeric() && next != '_';
        starts_word = is_ascii_separator || next.is_whitespace();
        Some(titled)
    })
}

fn substr(start: i64, end: i64, text: &str) -> Result<Value> {
    let length = text.len() as i64;
    match (start, end) {
        (..0, _) => bytes(text, 0, end),
        (_, ..0) => bytes(text, start, length),
        _ => bytes(text, start, end.min(length)),
    }
}

/// A negative count keeps the end.
fn trunc(count: i64, text: &str) -> Result<Value> {
    let length = text.len() as i64;
    match count {
        ..0 => bytes(text, (length + count).max(0), length),
        _ => bytes(text, 0, count.min(length)),
    }
}

fn bytes(text: &str, start: i64, end: i64) -> Result<Value> {
    let part = super::lists::part(text.as_bytes(), start, end)?;
    Ok(String::from_utf8_lossy(part).as_ref().into())
}

fn repeat(count: i64, text: &str) -> Result<String> {
    if count < 0 {
        return Err(FunctionError::NegativeCount);
    }
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    pay_for_bytes(count, text.len())?;
    Ok(text.repeat(count))
}

fn replace(old: &str, new: &str, text: &str) -> Result<Value> {
    pay_for_bytes(text.len() + 1, 2)?;
    pay_for_bytes(text.matches(old).count(), new.len() + 4)?;
    Ok(text.replace(old, new).into())
}

/// At most `limit` parts. An empty separator splits between characters.
fn split<'a>(separator: &str, limit: usize, text: &'a str) -> Result<Vec<&'a str>> {
    pay_for_bytes(text.len() + 1, 2)?;
    pay_for_items(text.matches(separator).count().min(limit))?;
    if !separator.is_empty() {
        return Ok(text.splitn(limit, separator).collect());
    }
    let starts: Vec<_> = text.char_indices().map(|(start, _)| start).take(limit).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    Ok(starts.iter().zip(ends).map(|(&start, end)| &text[start..end]).collect())
}

/// A map with the keys `_0`, `_1` and so on.
fn numbered(parts: Vec<&str>) -> Result<Value> {
    pay_for_items(6 * parts.len())?;
    Ok(map(parts.into_iter().enumerate().map(|(place, part)| (format!("_{place}"), part))))
}

fn join(separator: &str, texts: &[Text]) -> Result<Value> {
    pay_for_bytes(texts.len(), separator.len())?;
    Ok(texts.join(separator).into())
}

fn spaced(a: Args, dress: fn(Text) -> Result<Text>) -> Result<Value> {
    let texts = a.iter().filter(|value| **value != Nil).map(to_text).map(dress);
    Ok(texts.collect::<Result<Vec<_>>>()?.join(" ").into())
}
