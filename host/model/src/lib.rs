//! What every job decides with: Nodes, selectors, time, policies and the brake.
//!
//! Invariant: no I/O, clock, async, kube or wasmtime here. Time and policies arrive as arguments.

pub mod brake;
pub mod daemon_set;
pub mod evaluation;
pub mod fast;
pub mod label_selector;
pub mod list;
pub mod names;
pub mod node;
pub mod node_reads;
pub mod parallel;
pub mod policy;
pub mod prefix;
pub mod reads;
pub mod selector;
pub mod table;
pub mod text;

// The host and its policies share these parsers, so that they always agree.
pub use nodeward_sdk::{Version, quantity};

/// Seconds since the Unix epoch.
pub type UnixTime = i64;

/// Parses a duration such as `90s` or `1h30m`. One that is negative or lasts for centuries is refused.
pub fn parse_seconds(text: &str) -> Option<i64> {
    let seconds = text.parse::<jiff::SignedDuration>().ok()?.as_secs();
    (0..=i64::from(u32::MAX)).contains(&seconds).then_some(seconds)
}
