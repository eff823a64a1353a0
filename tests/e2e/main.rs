//! The real binary against a real API server. A test has a clean cluster to itself, and fails if a
//! guarantee is broken at any event, whatever else it asserts.

mod agent_in_guest;
mod agreement;
mod allocation;
mod authors;
mod bad_input;
mod chaos;
mod claims;
mod cluster_cidr;
mod commands;
mod compat;
mod crash_sweeps;
mod deploy;
mod drain;
mod faults;
mod files;
mod gate;
mod informers;
mod labels;
mod leadership;
mod ordinary_day;
mod policies;
mod ranges;
mod sriov;
mod status;
mod support;
mod terminal;
mod upstream;
mod watcher;
