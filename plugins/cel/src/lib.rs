//! The built-in policy that answers any hook from CEL expressions in its settings.
//!
//! Names are checked when the policy loads. An expression that then fails on one node leaves the
//! answer for that node partial, and does not affect the other nodes.

mod check;
mod cidr;
mod drain_order;
mod error;
mod expression;
mod functions;
mod labels;
mod lazy_map;
mod node_health;
mod results;
mod rules;
#[cfg(test)]
mod tests;
mod variables;

nodeward_sdk::export!(cidr, cidr::RangeRule);
nodeward_sdk::export!(drain_order, drain_order::DrainRules);
nodeward_sdk::export!(labels, labels::LabelRules);
nodeward_sdk::export!(node_health, node_health::HealthRules);
