//! The built-in `labels` policy: nfd-master's rule engine.
//!
//! A node gets what nfd-master would give it. Beyond that, a rule that fails keeps its keys, as
//! does a rule that may have depended on it.
//!
//! Invariant: only `policy` touches the host. The rest reads `Features` and returns a `Decision`.
//! Invariant: no rule can trap the call or void its answer. Work is paid for through `fuel`, and
//! output through `decision::KeyQuota`.

mod backrefs;
mod decision;
mod engine;
mod explain;
mod expression;
mod features;
mod fuel;
mod keys;
mod load;
mod merge;
mod node;
mod nullable;
mod pattern;
mod policy;
mod rule;
mod search;
mod template;
mod term;
mod text;
mod uncertainty;
mod version;

#[cfg(test)]
mod tests;

pub use policy::Nfd;
