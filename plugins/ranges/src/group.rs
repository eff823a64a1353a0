//! `groupBy`: the nodes that share a label's value stay inside one prefix.

use nodeward_sdk::Node;
use nodeward_sdk::cidr::{ClusterRange, Family};

use crate::MAX_CHOICES;
use crate::rank::{Ranked, prefix_length};
use crate::settings::GroupBy;

/// The nodes that share one value of the label, or all that lack it.
pub struct Group<'a> {
    by: &'a GroupBy,
    value: Option<String>,
    pub name: String,
    /// If it must stay where it is: the most requirements among the ranges that it is in.
    settled_at: Option<u32>,
}

impl<'a> Group<'a> {
    pub fn of(node: &Node, by: &'a GroupBy, ranges: &[Ranked]) -> Self {
        let value = node.label(&by.label);
        let name = match &value {
            Some(value) => format!("{}={value}", by.label),
            None => format!("the nodes without {}", by.label),
        };
        let mut group = Self { by, value, name, settled_at: None };
        if group.value.is_some() && !by.overflow {
            let holding = ranges.iter().filter(|candidate| group.is_in(&candidate.range));
            group.settled_at = holding.map(Ranked::requirements).max();
        }
        group
    }

    /// The prefixes in which a block may go, or why there are none. None if it may go anywhere.
    pub fn places(
        &self,
        candidate: &Ranked,
        family: Family,
        length: u8,
    ) -> Result<Option<Vec<String>>, String> {
        let (range, name) = (&candidate.range, &self.name);
        let Some(wide) = self.width(range, family) else { return Ok(None) };
        if wide > length {
            return Err(format!("cannot fit a /{length} in the /{wide} of a group (see groupBy)"));
        }

        let held = self.prefixes(range, family);
        let with_room = held.iter().filter(|prefix| range.has_room(prefix, length));
        let with_room: Vec<_> = with_room.take(MAX_CHOICES).cloned().collect();
        if !with_room.is_empty() {
            return Ok(Some(with_room));
        }

        // A selector that singles the node out beats keeping it with the rest of its group. And a
        // group that the range holds in one family may start in the other.
        let may_open = self.settled_at < Some(candidate.requirements())
            || (held.is_empty() && self.is_in(range));
        if !may_open {
            return Err(format!("has no room in the /{wide} of {name} (see groupBy.overflow)"));
        }
        match range.first_empty(family, wide) {
            Some(empty) => Ok(Some(vec![empty])),
            None => Err(format!("has no empty /{wide} for {name} (add a ClusterCIDR)")),
        }
    }

    fn is_in(&self, range: &ClusterRange) -> bool {
        range.families().into_iter().any(|family| !self.prefixes(range, family).is_empty())
    }

    fn prefixes(&self, range: &ClusterRange, family: Family) -> Vec<String> {
        let held =
            |wide| range.prefixes_held_by(family, wide, &self.by.label, self.value.as_deref());
        self.width(range, family).map(held).unwrap_or_default()
    }

    /// None if the family is not grouped, or if the whole range is inside one such prefix already.
    fn width(&self, range: &ClusterRange, family: Family) -> Option<u8> {
        self.by.prefix_length(family).filter(|wide| prefix_length(range, family) <= Some(*wide))
    }
}
