//! `groupBy`: the nodes that share a label's value stay inside one prefix.

use nodeward_sdk::Node;
use nodeward_sdk::cidr::{ClusterRange, Family};

use crate::no_room::NoRoom;
use crate::rank::{RankedRange, prefix_length};
use crate::settings::GroupBy;

/// The number of choices that one answer offers. Only choices with room are offered, so the host
/// takes one of the first few.
pub const MAX_CHOICES: usize = 32;

/// The nodes that share one value of the `groupBy` label, or all nodes that lack the label. They
/// are kept inside common prefixes, so that one route can cover them.
pub struct Group<'a> {
    by: &'a GroupBy,
    value: Option<String>,
    pub name: String,
    /// Set if the group is pinned to the prefixes that it has, because it has some and may not
    /// overflow. The value is the most selector requirements among the ranges that it is in.
    pinned_requirements: Option<u32>,
}

impl<'a> Group<'a> {
    pub fn of(node: &Node, by: &'a GroupBy, ranges: &[RankedRange]) -> Self {
        let value = node.label(&by.label);
        let name = match &value {
            Some(value) => format!("{}={value}", by.label),
            None => format!("the nodes without {}", by.label),
        };
        let mut group = Self { by, value, name, pinned_requirements: None };
        if group.value.is_some() && !by.overflow {
            let holding = ranges.iter().filter(|candidate| group.is_in(&candidate.range));
            group.pinned_requirements = holding.map(RankedRange::requirements).max();
        }
        group
    }

    /// Returns the prefixes in which the node's block may go, or `None` if it may go anywhere in
    /// the range.
    pub fn allowed_prefixes(
        &self,
        candidate: &RankedRange,
        family: Family,
        length: u8,
    ) -> Result<Option<Vec<String>>, NoRoom> {
        let (range, name) = (&candidate.range, &self.name);
        let Some(group_length) = self.group_length(range, family) else { return Ok(None) };
        if group_length > length {
            return Err(NoRoom::BlockLargerThanGroup { length, group_length });
        }

        let held = self.held_prefixes(range, family);
        let with_room = held.iter().filter(|prefix| range.has_room(prefix, length));
        let with_room: Vec<_> = with_room.take(MAX_CHOICES).cloned().collect();
        if !with_room.is_empty() {
            return Ok(Some(with_room));
        }

        // A pinned group may start another prefix in two cases: this range's selector is more
        // specific than those of the ranges that it is in, or it is in this range already, but only
        // in the other family.
        let may_start_prefix = self.pinned_requirements < Some(candidate.requirements())
            || (held.is_empty() && self.is_in(range));
        if !may_start_prefix {
            return Err(NoRoom::GroupFull { group_length, group: name.clone() });
        }
        match range.first_empty(family, group_length) {
            Some(empty) => Ok(Some(vec![empty])),
            None => Err(NoRoom::NoEmptyPrefix { group_length, group: name.clone() }),
        }
    }

    fn is_in(&self, range: &ClusterRange) -> bool {
        range.families().into_iter().any(|family| !self.held_prefixes(range, family).is_empty())
    }

    fn held_prefixes(&self, range: &ClusterRange, family: Family) -> Vec<String> {
        match self.group_length(range, family) {
            Some(length) => {
                range.prefixes_held_by(family, length, &self.by.label, self.value.as_deref())
            }
            None => Vec::new(),
        }
    }

    /// Returns the length of a group's prefix. It is `None` if the family is not grouped, or if the
    /// whole range is inside one such prefix already.
    fn group_length(&self, range: &ClusterRange, family: Family) -> Option<u8> {
        self.by
            .prefix_length(family)
            .filter(|group_length| prefix_length(range, family) <= Some(*group_length))
    }
}
