//! Builds a pool.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::FakeMember;

/// At first it is named `pool`, has one slot and no window, and the time is zero.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakePool {
    pub(crate) name: String,
    pub(crate) now: f64,
    pub(crate) utc_offsets: BTreeMap<String, i32>,
    pub(crate) window_end: Option<f64>,
    pub(crate) max_parallel: u32,
    pub(crate) max_unavailable: Option<u32>,
    pub(crate) topology_keys: Vec<String>,
    pub(crate) members: BTreeMap<String, Arc<FakeMember>>,
}

impl FakePool {
    pub fn new(members: impl IntoIterator<Item = FakeMember>) -> Self {
        let by_name = |member: FakeMember| (member.node.name.clone(), Arc::new(member));
        Self {
            name: "pool".into(),
            now: 0.0,
            utc_offsets: [("UTC".into(), 0)].into(),
            window_end: None,
            max_parallel: 1,
            max_unavailable: None,
            topology_keys: Vec::new(),
            members: members.into_iter().map(by_name).collect(),
        }
    }

    pub fn name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn now(self, now: f64) -> Self {
        Self { now, ..self }
    }

    /// Makes a time zone known. At first only `UTC` is.
    pub fn utc_offset(mut self, time_zone: &str, seconds: i32) -> Self {
        self.utc_offsets.insert(time_zone.into(), seconds);
        self
    }

    pub fn window_end(self, end: f64) -> Self {
        Self { window_end: Some(end), ..self }
    }

    pub fn max_parallel(self, max_parallel: u32) -> Self {
        Self { max_parallel, ..self }
    }

    /// By default, the larger of `max_parallel` and 10%.
    pub fn max_unavailable(self, max: u32) -> Self {
        Self { max_unavailable: Some(max), ..self }
    }

    /// Adds the next key.
    pub fn topology_key(mut self, key: &str) -> Self {
        self.topology_keys.push(key.into());
        self
    }
}
