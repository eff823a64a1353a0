//! The planners, with policies that are closures. They are one program, so that it is linked once.

mod allocator;
mod cidr_incremental;
mod drain_deadlines;
mod drain_index;
mod drain_simulation;
mod drain_turns;
mod labels;
mod missing_ranges;
mod passes;
mod purity;
mod runs;
mod sdk_allocator;
mod sriov_digests;
mod sriov_rollout;
mod support;
