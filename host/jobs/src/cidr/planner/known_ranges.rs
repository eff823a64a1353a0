//! The ranges that the ledger remembers, so that one which is merely absent changes no decision.
//!
//! A CIDR cannot be taken back. So a ClusterCIDR that has gone is still shown to the policy, and a node
//! that would get its blocks from there waits. A service range that has gone stays reserved.

use nodeward_model::UnixTime;
use nodeward_model::prefix::Prefix;

use super::{COOL_DOWN, Ledger, Range, ServiceRange, View};

/// A ClusterCIDR as it was last seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownRange {
    pub range: Range,
    /// This is set while the ClusterCIDR is absent, invalid or being deleted.
    pub missing: Option<Missing>,
}

/// Since when a ClusterCIDR has been missing, and whether its hold expires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Missing {
    pub since: UnixTime,
    /// Whether only an approval ends the hold. That is so if nodes held blocks from the range, a
    /// node has waited for it, or its CRD went too. Any other range is forgotten after
    /// [`COOL_DOWN`].
    pub needs_approval: bool,
}

/// A service range as it was last seen. One that is missing is forgotten after [`COOL_DOWN`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownService {
    pub range: ServiceRange,
    pub missing_since: Option<UnixTime>,
}

impl Range {
    /// Whether it is `other` made again, or offers the same addresses to the same nodes.
    fn replaces(&self, other: &Self) -> bool {
        let has_addresses = other.families.iter().all(|blocks| self.contains(blocks.prefix));
        self.name == other.name || (self.selector == other.selector && has_addresses)
    }
}

impl Ledger {
    /// Notes the ranges of the view, and which of those that were known have gone.
    pub fn note_ranges(&mut self, view: &View, has_crd: bool, now: UnixTime) {
        let open = view.ranges.iter().filter(|range| !range.is_closed && !range.is_from_flags());
        let mut ranges: Vec<_> =
            open.clone().map(|range| KnownRange { range: range.clone(), missing: None }).collect();
        for KnownRange { range, missing } in std::mem::take(&mut self.ranges) {
            if open.clone().any(|present| present.replaces(&range)) {
                continue;
            }
            let mut missing = missing.unwrap_or_else(|| {
                let mut held = view.nodes.iter().flat_map(|node| node.prefixes());
                Missing { since: now, needs_approval: held.any(|cidr| range.contains(cidr)) }
            });
            missing.needs_approval |= !has_crd;
            if missing.needs_approval || now < missing.since + COOL_DOWN {
                ranges.push(KnownRange { range, missing: Some(missing) });
            }
        }
        self.ranges = ranges;

        let present = view.services.iter().cloned();
        let mut services: Vec<_> =
            present.map(|range| KnownService { range, missing_since: None }).collect();
        for KnownService { range, missing_since } in std::mem::take(&mut self.services) {
            let is_covered = view.services.iter().any(|other| other.prefix.contains(range.prefix));
            let since = missing_since.unwrap_or(now);
            if !is_covered && now < since + COOL_DOWN {
                services.push(KnownService { range, missing_since: Some(since) });
            }
        }
        self.services = services;
    }

    pub fn missing_ranges(&self) -> impl Iterator<Item = &KnownRange> {
        self.ranges.iter().filter(|known| known.missing.is_some())
    }

    /// Records that a node waits for this range, so that time alone does not end its hold.
    pub(super) fn require_approval(&mut self, range: &str) {
        let known = self.ranges.iter_mut().find(|known| *known.range.name == *range);
        if let Some(KnownRange { missing: Some(missing), .. }) = known {
            missing.needs_approval = true;
        }
    }

    pub(super) fn known_services(&self) -> impl Iterator<Item = Prefix> {
        self.services.iter().map(|known| known.range.prefix)
    }

    /// The times at which a missing range is forgotten by itself.
    pub(super) fn expiries(&self) -> impl Iterator<Item = UnixTime> {
        let ranges = self.ranges.iter().filter_map(|known| known.missing);
        let ranges = ranges.filter(|missing| !missing.needs_approval).map(|missing| missing.since);
        let services = self.services.iter().filter_map(|known| known.missing_since);
        ranges.chain(services).map(|since| since + COOL_DOWN)
    }
}
