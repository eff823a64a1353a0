//! Compiles expressions, and evaluates them.

use std::sync::Arc;

use cel::common::value::Val;
use cel::{Context, Env, Program, Value};

use crate::check::{Uses, check};
use crate::error::{Cause, Failure, LoadError, MAX_SOURCE_BYTES, Mistake};
use crate::functions;
use crate::variables::Variable;

/// The functions and variables that one hook's expressions may use.
pub struct Compiler {
    env: Arc<Env>,
    variables: Vec<Variable>,
}

/// A compiled expression.
pub struct Expression {
    /// Where it is in the settings, such as `wait[0].when`.
    path: String,
    program: Program,
    pub uses: Uses,
}

impl Compiler {
    pub fn new(variables: Vec<Variable>) -> nodeward_sdk::Result<Self> {
        Ok(Self { env: functions::environment()?.into(), variables })
    }

    pub fn compile(&self, path: String, source: &str) -> Result<Expression, LoadError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(LoadError::TooLong(path));
        }
        let at = |(line, column), cause| LoadError::At { path: path.clone(), line, column, cause };
        let program = self.env.compile(source).map_err(|errors| {
            let first = errors.errors.into_iter().next();
            let ((line, column), message) = first.map(|it| (it.pos, it.msg)).unwrap_or_default();
            // The list of every token that could follow is long, and helps nobody.
            let message = message.split(" expecting {").next().unwrap_or_default().into();
            at((line.max(1) as usize, column.max(1) as usize), Mistake::Syntax(message))
        })?;
        let uses = check(&program, &self.env, &self.variables)
            .map_err(|(offset, mistake)| at(position(source, offset), mistake))?;
        Ok(Expression { path, program, uses })
    }

    /// Returns a context with no variables bound yet.
    pub fn context(&self) -> Context<'static, 'static> {
        Context::with_env(self.env.clone())
    }
}

impl Expression {
    /// Evaluates the expression, and converts its result with `read`.
    pub fn evaluate<T>(
        &self,
        context: &Context,
        read: impl Fn(&dyn Val) -> Result<T, Cause>,
    ) -> Result<T, Failure> {
        let result = Value::resolve_val(self.program.expression(), context).map_err(Cause::from);
        let result = result.and_then(|value| read(value.as_ref()));
        result.map_err(|cause| Failure { path: self.path.clone(), cause })
    }

    /// Returns the expression as it was written, on one line.
    pub fn source(&self) -> String {
        self.program.source_info().source.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Returns the line and the column of a byte offset. Both count from one.
fn position(source: &str, offset: usize) -> (usize, usize) {
    let before = &source[..source.floor_char_boundary(offset)];
    let last_line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, last_line.chars().count() + 1)
}
