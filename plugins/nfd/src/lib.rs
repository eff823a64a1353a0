//! The built-in `labels` policy: nfd-master's rule engine.
//!
//! A node gets what nfd-master would give it. In addition, when a rule fails, the node keeps the
//! keys that the rule set earlier, and so it does for any rule that may have depended on the failed
//! one. Such keys are called held: the answer is marked partial for them.
//!
//! Invariant: only `policy` calls the host. The rest reads `Features` and returns a `Decision`.
//! Invariant: no rule can trap the call or make the host refuse its answer. Work is limited through
//! `fuel`, and output through `decision::KeyQuota`.

mod backrefs;
pub mod custom;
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

pub use features::{Features, Kinds, Pairs};
pub use policy::Nfd;
