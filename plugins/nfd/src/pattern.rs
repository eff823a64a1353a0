//! Regular expressions in Go's syntax, compiled on first use and charged before each search.

mod dialect;

use regex_lite::{Captures, Regex, RegexBuilder};

use crate::fuel::{self, MeteredCell, OutOfFuel};
use crate::text::{Excerpt, Text};
use dialect::{TranslateError, Translation};

const FUEL_TO_COMPILE: u64 = 10_000;
const FUEL_TO_TRANSLATE_BYTE: u64 = 400;
const FUEL_TO_PARSE_BYTE: u64 = 1_000;
const FUEL_TO_BUILD_STATE: u64 = 400;
/// Each state has room for the position of each group.
const FUEL_PER_STATE_AND_GROUP: u64 = 64;
const FUEL_TO_SCAN_BYTE: u64 = 20;
/// The cost for one live state to consume one byte.
const FUEL_PER_STEP: u64 = 190;
const FUEL_PER_STEP_AND_GROUP: u64 = 8;

/// More memory than regex-lite needs for any state, so that its size limit refuses only a pattern
/// whose size was underestimated.
const BYTES_PER_STATE: usize = 128;

/// The reason why a regular expression cannot be compiled or searched for.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error("the pattern \"{pattern}\" {cause}")]
    Translate { pattern: Excerpt, cause: TranslateError },
    #[error("the pattern \"{pattern}\" is invalid: {cause}")]
    Compile { pattern: Excerpt, cause: regex_lite::Error },
}

/// A regular expression in Go's syntax. It is compiled on first use, because nfd-master reports an
/// invalid one only when it evaluates it.
pub struct Pattern {
    source: Text,
    translation: MeteredCell<Result<Translation, TranslateError>>,
    regex: MeteredCell<Result<Regex, regex_lite::Error>>,
}

struct Compiled<'a> {
    regex: &'a Regex,
    required_text: &'a str,
    /// The most that a search can cost.
    fuel_per_byte: u64,
}

impl Pattern {
    pub fn new(source: Text) -> Self {
        Self { source, translation: MeteredCell::new(), regex: MeteredCell::new() }
    }

    pub fn check(&self) -> Result<(), PatternError> {
        self.compile().map(drop)
    }

    /// Whether the pattern is invalid in Go too, and not merely unsupported here.
    pub fn is_malformed(&self) -> bool {
        match self.check() {
            Err(
                PatternError::Translate { cause: TranslateError::Malformed(_), .. }
                | PatternError::Compile { .. },
            ) => !fuel::is_exhausted(),
            Err(PatternError::Translate { .. } | PatternError::OutOfFuel(_)) | Ok(()) => false,
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool, PatternError> {
        let Compiled { regex, required_text, fuel_per_byte } = self.compile()?;
        fuel::charge_each(text.len() + 1, FUEL_TO_SCAN_BYTE)?;
        if !text.contains(required_text) {
            return Ok(false);
        }
        fuel::charge_each(text.len() + 1, fuel_per_byte)?;
        Ok(regex.is_match(text))
    }

    /// The first `limit` matches that do not overlap.
    pub fn find<'t>(&self, text: &'t str, limit: usize) -> Result<Vec<Captures<'t>>, PatternError> {
        let Compiled { regex, fuel_per_byte, .. } = self.compile()?;
        let mut search = regex.captures_iter(text);
        let (mut found, mut unread) = (Vec::new(), text.len());
        while found.len() < limit {
            // Any search may read to the end, and is repeated if it finds an empty match twice.
            fuel::charge_each(unread + 2, 2 * fuel_per_byte)?;
            let Some(captures) = search.next() else { break };
            unread = text.len() - captures.get(0).map_or(0, |whole| whole.end());
            found.push(captures);
        }
        Ok(found)
    }

    fn translate(&self) -> Result<&Result<Translation, TranslateError>, OutOfFuel> {
        let cost = self.source.len().min(dialect::MAX_BYTES) as u64 * FUEL_TO_TRANSLATE_BYTE;
        self.translation.get(cost, || dialect::translate(&self.source))
    }

    fn compile(&self) -> Result<Compiled<'_>, PatternError> {
        let excerpt = || Excerpt::of(&self.source);
        let Translation { pattern, required_text, size, groups } = match self.translate()? {
            Ok(translation) => translation,
            Err(cause) => {
                return Err(PatternError::Translate { pattern: excerpt(), cause: *cause });
            }
        };
        let cost = FUEL_TO_COMPILE
            + pattern.len() as u64 * FUEL_TO_PARSE_BYTE
            + size.states * (FUEL_TO_BUILD_STATE + groups * FUEL_PER_STATE_AND_GROUP);
        let max_bytes = (size.states as usize + pattern.len()) * BYTES_PER_STATE;
        match self.regex.get(cost, || RegexBuilder::new(pattern).size_limit(max_bytes).build())? {
            Ok(regex) => Ok(Compiled {
                regex,
                required_text,
                fuel_per_byte: size.live * (FUEL_PER_STEP + groups * FUEL_PER_STEP_AND_GROUP),
            }),
            Err(cause) => Err(PatternError::Compile { pattern: excerpt(), cause: cause.clone() }),
        }
    }
}
