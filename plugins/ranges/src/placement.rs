//! Where in one range a node's block of one family may go.

use nodeward_sdk::cidr::Family;

use crate::group::Group;
use crate::no_room::NoRoom;
use crate::rank::RankedRange;

/// The length of a node's block in one family of a range, and the prefixes that have room for it.
pub struct Placement {
    pub family: Family,
    pub length: u8,
    /// The prefixes in which the block may go, best first. There is at least one.
    pub prefixes: Vec<String>,
}

impl Placement {
    /// Finds room for a block of this length, inside the prefixes of the node's group if it has
    /// one.
    pub fn find(
        candidate: &RankedRange,
        family: Family,
        length: u8,
        group: Option<&Group>,
    ) -> Result<Self, NoRoom> {
        let whole = candidate.range.prefix(family).unwrap_or_default();
        if !candidate.range.has_room(&whole, length) {
            return Err(NoRoom::RangeFull { length, prefix: whole });
        }
        let prefixes = if let Some(group) = group
            && let Some(prefixes) = group.allowed_prefixes(candidate, family, length)?
        {
            prefixes
        } else {
            vec![whole]
        };
        Ok(Self { family, length, prefixes })
    }
}
