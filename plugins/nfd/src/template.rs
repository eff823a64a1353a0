//! `labelsTemplate` and `varsTemplate`: Go templates that print `key=value` lines.

mod compile;
mod data;
mod functions;
mod gotmpl_error;
mod value;

use std::fmt;

use serde::Deserialize;

use crate::fuel::{self, MeteredCell, OutOfFuel};
use crate::text::{Excerpt, TextMap};
use compile::CompileError;
pub use data::{Data, Input};
#[cfg(test)]
pub use functions::names as function_names;
use gotmpl_error::{GotmplError, MAX_ITERATIONS};

const MAX_SOURCE_BYTES: usize = 16 << 10;
const MAX_OUTPUT_BYTES: usize = 256 << 10;

const FUEL_TO_COMPILE: u64 = 50_000;
const FUEL_TO_COMPILE_BYTE: u64 = 300;
const FUEL_TO_COMPILE_TOKEN: u64 = 2_500;
const FUEL_PER_RUN: u64 = 5_000;
const FUEL_PER_WRITE: u64 = 200;
/// The cost of printing a byte, and then of splitting it into lines and keys.
const FUEL_PER_OUTPUT_BYTE: u64 = 20;
const FUEL_PER_LINE: u64 = 300;
const FUEL_PER_PAIR: u64 = 2_000;

/// The reason why a template produced no keys.
#[derive(Debug, thiserror::Error)]
pub enum TemplateError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error("it is longer than the limit of {MAX_SOURCE_BYTES} bytes")]
    SourceTooLong,
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Execute(GotmplError),
    #[error("it prints more than the limit of {MAX_OUTPUT_BYTES} bytes")]
    OutputTooLong,
    #[error("the line \"{0}\" has no =")]
    NotAPair(Excerpt),
}

/// A Go template from a rule. It is compiled on first use, because nfd-master reports an invalid
/// one only when its rule matches.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Template {
    source: String,
    cost: u64,
    compiled: MeteredCell<Result<gotmpl::Template, CompileError>>,
}

impl From<String> for Template {
    fn from(source: String) -> Self {
        let bytes = &source.as_bytes()[..source.len().min(MAX_SOURCE_BYTES)];
        let starts_token =
            |pair: &&[u8]| !pair[0].is_ascii_alphanumeric() && !matches!(pair[1], b' ' | b'}');
        let tokens = bytes.windows(2).filter(starts_token).count();
        let cost = FUEL_TO_COMPILE
            + bytes.len() as u64 * FUEL_TO_COMPILE_BYTE
            + tokens as u64 * FUEL_TO_COMPILE_TOKEN;
        Self { source, cost, compiled: MeteredCell::new() }
    }
}

impl Template {
    pub fn is_empty(&self) -> bool {
        self.source.is_empty()
    }

    /// Returns any error that can be found without a node.
    pub fn check(&self) -> Result<(), TemplateError> {
        self.compile().map(drop)
    }

    /// Adds the pairs that the template prints to `pairs`.
    pub fn expand(&self, input: &Input, pairs: &mut TextMap) -> Result<(), TemplateError> {
        let template = self.compile()?;
        fuel::for_template(input.elements, || {
            fuel::charge(FUEL_PER_RUN)?;
            let mut output = Output::default();
            let result = template.execute_template_fmt(&mut output, compile::MAIN, &input.root);
            match (result, output.error) {
                (Ok(()), _) => read_pairs(&output.text, pairs),
                (Err(_), Some(cause)) => Err(cause),
                (Err(cause), None) => Err(TemplateError::Execute(cause.into())),
            }
        })
    }

    fn compile(&self) -> Result<&gotmpl::Template, TemplateError> {
        if self.source.len() > MAX_SOURCE_BYTES {
            return Err(TemplateError::SourceTooLong);
        }

        let compile = || Ok(compile::compile(&self.source)?.max_range_iters(MAX_ITERATIONS));
        self.compiled.get(self.cost, compile)?.as_ref().map_err(|cause| cause.clone().into())
    }
}

fn read_pairs(text: &str, pairs: &mut TextMap) -> Result<(), TemplateError> {
    for line in text.split('\n').map(str::trim) {
        fuel::charge(FUEL_PER_LINE)?;
        if line.is_empty() {
            continue;
        }
        fuel::charge(FUEL_PER_PAIR + line.len() as u64 * FUEL_PER_OUTPUT_BYTE)?;
        let pair = line.split_once('=');
        let (key, value) = pair.ok_or_else(|| TemplateError::NotAPair(Excerpt::of(line)))?;
        pairs.insert(key.into(), value.into());
    }
    Ok(())
}

/// The text that a template prints, limited in size and charged as it grows.
#[derive(Default)]
struct Output {
    text: String,
    /// The reason why a write failed, which `fmt::Error` cannot carry.
    error: Option<TemplateError>,
}

impl Output {
    fn push(&mut self, text: &str) -> Result<(), TemplateError> {
        if self.text.len() + text.len() > MAX_OUTPUT_BYTES {
            return Err(TemplateError::OutputTooLong);
        }
        fuel::charge(FUEL_PER_WRITE + text.len() as u64 * FUEL_PER_OUTPUT_BYTE)?;
        self.text.push_str(text);
        Ok(())
    }
}

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text).map_err(|cause| {
            self.error = Some(cause);
            fmt::Error
        })
    }
}
