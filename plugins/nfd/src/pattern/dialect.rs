//! Translates a Go pattern for regex-lite, and measures it before anything is compiled.

use std::ops::{Add, AddAssign};

pub const MAX_BYTES: usize = 4_096;
const MAX_STATES: u64 = 4_096;
const MAX_GROUPS: u64 = 64;

/// The largest repetition count that Go accepts.
const MAX_REPEAT: u64 = 1_000;

/// A pattern in regex-lite's syntax, with the measurements from which its fuel cost is estimated.
pub struct Translation {
    pub pattern: String,
    /// Text that every match contains. It rules out most names without a search.
    pub required_text: String,
    pub size: Size,
    pub groups: u64,
}

/// The reason why a pattern cannot be translated. Its message follows the pattern in a sentence.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum TranslateError {
    /// Go refuses the pattern too.
    #[error("is invalid: {0}")]
    Malformed(&'static str),
    /// Go may accept the pattern, but regex-lite lacks this syntax.
    #[error("has {0}, which is unsupported")]
    Unsupported(&'static str),
    /// Go may accept the pattern, but it would cost too much fuel.
    #[error("exceeds the limit of {limit} {unit}")]
    TooLarge { limit: u64, unit: &'static str },
}

/// Upper bounds on the size of a pattern's automaton, which determine the cost of compiling and
/// searching.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub states: u64,
    /// How many states can be live at one position of the text.
    pub live: u64,
}

impl Size {
    fn of(states: u64) -> Self {
        Self { states, live: states }
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { states: self.states + other.states, live: self.live + other.live }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

pub fn translate(source: &str) -> Result<Translation, TranslateError> {
    let exceeds = |limit, unit| TranslateError::TooLarge { limit, unit };
    if source.len() > MAX_BYTES {
        return Err(exceeds(MAX_BYTES as u64, "bytes"));
    }
    // The whole pattern is a group, followed by the state that accepts.
    let mut scanner = Scanner { rest: source, earlier: Size::of(3), ..Scanner::default() };
    while let Some(next) = scanner.next() {
        scanner.scan(next)?;
        if scanner.size().states > MAX_STATES {
            return Err(exceeds(MAX_STATES, "states"));
        }
        if scanner.groups > MAX_GROUPS {
            return Err(exceeds(MAX_GROUPS, "groups"));
        }
    }
    let required_text = leading_literal(source).into();
    Ok(Translation {
        required_text,
        size: scanner.size(),
        groups: scanner.groups,
        pattern: scanner.pattern,
    })
}

/// The state of one pass over a Go pattern, which writes the translation and adds up its size.
#[derive(Default)]
struct Scanner<'a> {
    rest: &'a str,
    pattern: String,
    groups: u64,
    /// What precedes each open group.
    enclosing: Vec<Size>,
    /// The innermost open group, up to its last atom.
    earlier: Size,
    /// What a repetition would apply to.
    last_atom: Size,
    /// The first character of the current run of literals.
    run_start: Option<char>,
}

impl Scanner<'_> {
    fn size(&self) -> Size {
        self.earlier + self.last_atom
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn copy_through(&mut self, end: &str) {
        let length = self.rest.find(end).map_or(self.rest.len(), |at| at + end.len());
        self.pattern.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
    }

    fn scan(&mut self, next: char) -> Result<(), TranslateError> {
        let run_start = self.run_start.take();
        if !matches!(next, '\\' | '{') {
            self.pattern.push(next);
        }
        match next {
            '\\' => {
                let states = self.escape()?;
                self.atom(Size::of(states));
            }
            '[' => self.class()?,
            '{' => self.braces()?,
            '(' => {
                self.groups += u64::from(!self.rest.starts_with("?:"));
                self.enclosing.push(self.size());
                (self.earlier, self.last_atom) = Default::default();
            }
            ')' => {
                self.last_atom = self.size() + Size::of(2);
                self.earlier =
                    self.enclosing.pop().ok_or(TranslateError::Malformed("a ) has no ("))?;
            }
            '*' | '+' | '?' => self.last_atom += Size::of(2),
            '|' | '.' | '^' | '$' => self.atom(Size::of(1)),
            literal => {
                // Two places in a run are only live at once where its first character recurs.
                let start = *self.run_start.insert(run_start.unwrap_or(literal));
                self.atom(Size { states: 1, live: start.eq_ignore_ascii_case(&literal).into() });
            }
        }
        Ok(())
    }

    fn atom(&mut self, size: Size) {
        self.earlier += std::mem::replace(&mut self.last_atom, size);
    }

    /// Translates an escape sequence, and returns how many states it takes.
    fn escape(&mut self) -> Result<u64, TranslateError> {
        match self.next().ok_or(TranslateError::Malformed("it ends in a backslash"))? {
            'p' | 'P' => return Err(TranslateError::Unsupported("a Unicode class")),
            '0' => return Err(TranslateError::Unsupported("an octal escape")),
            '1'..='7' if self.rest.starts_with(|next: char| next.is_digit(8)) => {
                return Err(TranslateError::Unsupported("an octal escape"));
            }
            'u' | 'U' => return Err(TranslateError::Malformed("unrecognized escape sequence")),
            'Q' => {
                let (literal, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.pattern.push_str(&regex_lite::escape(literal));
                self.rest = rest;
                return Ok(literal.len() as u64);
            }
            'x' if self.rest.starts_with('{') => {
                self.pattern.push_str(r"\x");
                self.copy_through("}");
            }
            // Go reads these as literals, but regex-lite as word boundaries.
            literal @ ('<' | '>') => self.pattern.push(literal),
            other => self.pattern.extend(['\\', other]),
        }
        Ok(1)
    }

    fn class(&mut self) -> Result<(), TranslateError> {
        let start = self.pattern.len();
        while let Some(next) = self.next() {
            match next {
                ']' if !matches!(&self.pattern[start..], "" | "^") => {
                    self.pattern.push(next);
                    // Its ranges are tried in turn.
                    self.atom(Size::of(1 + (self.pattern.len() - start) as u64 / 8));
                    return Ok(());
                }
                '\\' => drop(self.escape()?),
                '[' if self.rest.starts_with(':') && self.rest.contains(":]") => {
                    self.pattern.push(next);
                    self.copy_through(":]");
                }
                // Go reads these as literals, but regex-lite as set operations.
                '[' | '&' | '~' => self.pattern.extend(['\\', next]),
                _ => self.pattern.push(next),
            }
        }
        Err(TranslateError::Malformed("a [ has no ]"))
    }

    /// A counted repetition, or else a literal brace.
    fn braces(&mut self) -> Result<(), TranslateError> {
        let Some(count) = repeat_count(self.rest) else {
            self.pattern.push_str(r"\{");
            self.atom(Size::of(1));
            return Ok(());
        };
        if count > MAX_REPEAT {
            return Err(TranslateError::Malformed("it repeats more than 1000 times"));
        }
        self.pattern.push('{');
        self.copy_through("}");
        self.last_atom = Size::of((self.last_atom.states + 1) * count.max(1) + 1);
        Ok(())
    }
}

/// The last number of a leading `n}`, `n,}` or `n,m}`.
fn repeat_count(text: &str) -> Option<u64> {
    let end = text.find(|next: char| !next.is_ascii_digit() && next != ',')?;
    let counts = text[end..].starts_with('}').then_some(&text[..end])?;
    match counts.split_once(',') {
        None => counts.parse().ok(),
        Some((least, "")) => least.parse().ok(),
        Some((least, most)) => least.parse::<u64>().and(most.parse()).ok(),
    }
}

/// The plain text that a pattern without alternatives starts with.
fn leading_literal(pattern: &str) -> &str {
    if pattern.contains('|') {
        return "";
    }
    let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
    let length = pattern.bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'_').count();
    // A repetition may follow, which makes the last character optional.
    &pattern[..length.saturating_sub(1)]
}
