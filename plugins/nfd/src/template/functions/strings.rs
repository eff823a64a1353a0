//! sprig's functions on strings. The string comes last, so that it can be piped in.

use gotmpl::Value::{self, Bool, Nil};

use super::error::{FunctionError, Result};
use super::function::{Args, Function, MANY, deep, list};
use super::printf;
use crate::template::data::map;
use crate::template::value::{charge_bytes, charge_items, texts, to_text};
use crate::text::Text;

pub const ALL: &[Function] = &[
    deep(&["trim"], 1..=1, |a| Ok(a.text(0)?.trim().into())),
    deep(&["trimAll", "trimall"], 2..=2, |a| trim_all(a.text(0)?, a.text(1)?)),
    deep(&["trimPrefix"], 2..=2, |a| {
        Ok(a.text(1)?.strip_prefix(a.text(0)?).unwrap_or(a.text(1)?).into())
    }),
    deep(&["trimSuffix"], 2..=2, |a| {
        Ok(a.text(1)?.strip_suffix(a.text(0)?).unwrap_or(a.text(1)?).into())
    }),
    deep(&["upper"], 1..=1, |a| map_chars(a.text(0)?, |it| Some(upper(it)))),
    deep(&["lower"], 1..=1, |a| map_chars(a.text(0)?, |it| it.to_lowercase().next())),
    deep(&["title"], 1..=1, |a| title(a.text(0)?)),
    deep(&["nospace"], 1..=1, |a| map_chars(a.text(0)?, |it| (!it.is_whitespace()).then_some(it))),
    deep(&["substr"], 3..=3, |a| substr(a.int(0)?, a.int(1)?, a.text(2)?)),
    deep(&["trunc"], 2..=2, |a| trunc(a.int(0)?, a.text(1)?)),
    deep(&["repeat"], 2..=2, |a| repeat(a.int(0)?, a.text(1)?).map(Value::from)),
    deep(&["replace"], 3..=3, |a| replace(a.text(0)?, a.text(1)?, a.text(2)?)),
    deep(&["contains"], 2..=2, |a| Ok(Bool(a.text(1)?.contains(a.text(0)?)))),
    deep(&["hasPrefix"], 2..=2, |a| Ok(Bool(a.text(1)?.starts_with(a.text(0)?)))),
    deep(&["hasSuffix"], 2..=2, |a| Ok(Bool(a.text(1)?.ends_with(a.text(0)?)))),
    deep(&["splitList"], 2..=2, |a| split(a.text(0)?, usize::MAX, a.text(1)?).map(list)),
    deep(&["split"], 2..=2, |a| numbered(split(a.text(0)?, usize::MAX, a.text(1)?)?)),
    deep(&["splitn"], 3..=3, |a| numbered(split(a.text(0)?, a.limit(1)?, a.text(2)?)?)),
    deep(&["join"], 2..=2, |a| join(a.text(0)?, &texts(&a[1]))),
    deep(&["cat"], 0..=MANY, |a| spaced(a, Ok)),
    deep(&["squote"], 0..=MANY, |a| spaced(a, |text| Ok(format!("'{text}'").into()))),
    deep(&["quote"], 0..=MANY, |a| {
        spaced(a, |text| Ok(to_text(&printf::printf("%q", &[text.into()])?)))
    }),
    deep(&["toString"], 1..=1, |a| Ok(to_text(&a[0]).into())),
    deep(&["toStrings"], 1..=1, |a| Ok(list(texts(&a[0])))),
];

fn trim_all(unwanted: &str, text: &str) -> Result<Value> {
    charge_bytes(text.len(), 3 + unwanted.len() / 4)?;
    Ok(text.trim_matches(|next| unwanted.contains(next)).into())
}

fn map_chars(text: &str, change: impl FnMut(char) -> Option<char>) -> Result<Value> {
    // Beyond ASCII, each character takes a search through Unicode's tables.
    charge_bytes(text.len(), if text.is_ascii() { 2 } else { 8 })?;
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
    charge_bytes(count, text.len())?;
    Ok(text.repeat(count))
}

fn replace(old: &str, new: &str, text: &str) -> Result<Value> {
    charge_bytes(text.len() + 1, 2)?;
    charge_bytes(text.matches(old).count(), new.len() + 4)?;
    Ok(text.replace(old, new).into())
}

/// At most `limit` parts. An empty separator splits between characters.
fn split<'a>(separator: &str, limit: usize, text: &'a str) -> Result<Vec<&'a str>> {
    charge_bytes(text.len() + 1, 2)?;
    charge_items(text.matches(separator).count().min(limit))?;
    if !separator.is_empty() {
        return Ok(text.splitn(limit, separator).collect());
    }
    let starts: Vec<_> = text.char_indices().map(|(start, _)| start).take(limit).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    Ok(starts.iter().zip(ends).map(|(&start, end)| &text[start..end]).collect())
}

/// A map with the keys `_0`, `_1` and so on.
fn numbered(parts: Vec<&str>) -> Result<Value> {
    charge_items(6 * parts.len())?;
    Ok(map(parts.into_iter().enumerate().map(|(place, part)| (format!("_{place}"), part))))
}

fn join(separator: &str, texts: &[Text]) -> Result<Value> {
    charge_bytes(texts.len(), separator.len())?;
    Ok(texts.join(separator).into())
}

fn spaced(a: Args, format: fn(Text) -> Result<Text>) -> Result<Value> {
    let texts = a.iter().filter(|value| **value != Nil).map(to_text).map(format);
    Ok(texts.collect::<Result<Vec<_>>>()?.join(" ").into())
}
