//! sprig's functions on regular expressions. The pattern comes first and the text second.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use gotmpl::Value::{self, Bool};
use regex_lite::Captures;

use super::error::Result;
use super::function::{Args, Function, deep, list};
use crate::fuel;
use crate::pattern::Pattern;
use crate::template::value::{charge_bytes, charge_items};
use crate::text::Text;

/// How many compiled patterns may outlast a call.
const MAX_KEPT_PATTERNS: usize = 64;

const FUEL_PER_LOOK_UP: u64 = 5_000;

pub const ALL: &[Function] = &[
    deep(&["regexMatch"], 2..=2, |a| {
        // This is the only function that returns false for an invalid pattern.
        let (pattern, text) = (pattern(a)?, a.text(1)?);
        Ok(Bool(!pattern.is_malformed() && pattern.is_match(text)?))
    }),
    deep(&["mustRegexMatch"], 2..=2, |a| Ok(Bool(pattern(a)?.is_match(a.text(1)?)?))),
    deep(&["regexFind", "mustRegexFind"], 2..=2, |a| {
        Ok(find(a, 1)?.first().map_or("", |found| &found[0]).into())
    }),
    deep(&["regexFindAll", "mustRegexFindAll"], 3..=3, |a| {
        Ok(list(find(a, a.limit(2)?)?.iter().map(|found| &found[0])))
    }),
    deep(&["regexReplaceAll", "mustRegexReplaceAll"], 3..=3, |a| {
        replace(a, |found, replacement, out| {
            charge_items(replacement.matches('$').count())?;
            charge_bytes(replacement.matches('$').count(), found[0].len() + replacement.len())?;
            found.expand(replacement, out);
            Ok(())
        })
    }),
    deep(&["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"], 3..=3, |a| {
        replace(a, |_, replacement, out| {
            out.push_str(replacement);
            Ok(())
        })
    }),
    deep(&["regexSplit", "mustRegexSplit"], 3..=3, split),
    deep(&["regexQuoteMeta"], 1..=1, |a| quote_meta(a.text(0)?)),
];

/// The first argument, compiled once however often a loop uses it.
fn pattern(a: Args) -> Result<Rc<Pattern>> {
    thread_local! {
        static LAST_CALL: Cell<u64> = const { Cell::new(0) };
        static KEPT: RefCell<BTreeMap<Text, Rc<Pattern>>> = const { RefCell::new(BTreeMap::new()) };
    }
    let source = Text::from(a.text(0)?);
    fuel::charge(FUEL_PER_LOOK_UP)?;
    Ok(KEPT.with_borrow_mut(|kept| {
        // Only between calls, or what one call is charged would depend on those before it.
        if LAST_CALL.replace(fuel::call()) != fuel::call() && kept.len() > MAX_KEPT_PATTERNS {
            kept.clear();
        }
        kept.entry(source).or_insert_with_key(|source| Pattern::new(source.clone()).into()).clone()
    }))
}

fn find(a: Args<'_>, limit: usize) -> Result<Vec<Captures<'_>>> {
    Ok(pattern(a)?.find(a.text(1)?, limit)?)
}

fn span(found: &Captures) -> Range<usize> {
    found.get(0).map_or(0..0, |whole| whole.range())
}

fn replace(a: Args, write: fn(&Captures, &str, &mut String) -> Result<()>) -> Result<Value> {
    let (text, replacement) = (a.text(1)?, a.text(2)?);
    let matches = find(a, usize::MAX)?;
    charge_bytes(matches.len(), replacement.len())?;
    let (mut replaced, mut copied) = (String::new(), 0);
    for found in &matches {
        replaced.push_str(&text[copied..span(found).start]);
        write(found, replacement, &mut replaced)?;
        copied = span(found).end;
    }
    Ok((replaced + &text[copied..]).into())
}

/// As in Go, an empty match at either end of the text cuts nothing off.
fn split(a: Args) -> Result<Value> {
    let (text, limit) = (a.text(1)?, a.limit(2)?);
    let matches = find(a, limit)?;
    let (mut parts, mut start, mut last_cut) = (Vec::new(), 0, 0);
    for cut in matches.iter().map(span) {
        if parts.len() + 1 == limit {
            break;
        }
        if cut.end > 0 {
            parts.push(&text[start..cut.start]);
        }
        (start, last_cut) = (cut.end, cut.start);
    }
    let is_lone_empty_part = text.is_empty() && !a.text(0)?.is_empty();
    if limit > 0 && (last_cut < text.len() || is_lone_empty_part) {
        parts.push(&text[start..]);
    }
    Ok(list(parts))
}

fn quote_meta(text: &str) -> Result<Value> {
    charge_bytes(text.len(), 5)?;
    let mut quoted = String::new();
    for next in text.chars() {
        if r"\.+*?()|[]{}^$".contains(next) {
            quoted.push('\\');
        }
        quoted.push(next);
    }
    Ok(quoted.into())
}
