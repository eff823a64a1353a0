//! Rollouts on the pure planner, with agents that do what a test tells them to.

mod cluster;
mod halts;
mod index;
mod removals;
