//! Kubernetes' `LabelSelector`, as an object and as kubectl's `-l` spells it.
//!
//! The host and the built-in policies share this crate, so that a selector means the same to both.
//!
//! Invariant: it builds for `wasm32-unknown-unknown`, and depends on no other crate of nodeward.
//! Invariant: the SDK does not depend on it, because the SDK is copied into authors' projects.

pub mod names;
mod object;
mod operator;
mod selector;
mod text;

#[cfg(test)]
mod tests;

pub use object::{MatchExpression, ObjectError};
pub use operator::Operator;
pub use selector::{LabelSelector, Labels};
pub use text::{ParseError, SyntaxError, Validation};
