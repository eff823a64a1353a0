//! The counts of pods that both kinds of NodeMaintenance show.

use std::sync::Arc;

use crate::drain::planner::{Phase, Pod};
use crate::drain::stage::{Holder, Stage};

/// How many pods a status lists.
pub(super) const MAX_PODS: usize = 100;

#[derive(Default)]
pub(super) struct PodCounts<'a> {
    /// The node's pods when evictions began.
    pub total: i64,
    /// Those of them that were to be evicted.
    pub to_evict: i64,
    pub percent_done: i64,
    /// The first few that have yet to leave.
    pub left: Vec<&'a Arc<Pod>>,
}

impl<'a> PodCounts<'a> {
    /// Returns None until evictions begin. `stored` has the object's `total` and `to_evict`, which stay
    /// as they were first written.
    pub fn of(stage: &Stage<'a>, stored: Option<(i64, i64)>) -> Option<Self> {
        let (Holder { slot, progress, .. }, is_drained) = match stage {
            Stage::Drained(holder) => (holder, true),
            Stage::Draining(holder) if holder.slot.phase == Phase::Evicting => (holder, false),
            _ => return None,
        };
        let left = if is_drained { &[][..] } else { &progress.pods };
        let counted =
            if is_drained { Some(&slot.trip.evicted) } else { slot.trip.evicting.as_ref() };
        let to_evict =
            stored.map_or(counted.map_or(0, |it| it.count as i64), |(_, to_evict)| to_evict);
        let to_evict = to_evict.max(left.len() as i64);
        let gone = to_evict - left.len() as i64;
        Some(Self {
            total: stored.map_or(progress.pod_count as i64 + gone, |(total, _)| total),
            to_evict,
            percent_done: if is_drained { 100 } else { gone.saturating_mul(100) / to_evict.max(1) },
            left: left.iter().take(MAX_PODS).map(|(pod, _)| pod).collect(),
        })
    }
}
