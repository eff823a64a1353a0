//! The reasons why a range that selects a node has no block for it.

/// The reason why a range has no block for a node. Its message follows the range's name in a
/// sentence, and says what the operator can do.
#[derive(Debug, thiserror::Error)]
pub enum NoRoom {
    #[error("has no free /{length} in {prefix} (add a ClusterCIDR, or delete a node)")]
    RangeFull { length: u8, prefix: String },
    #[error("cannot fit a /{length} in the /{group_length} of a group (see groupBy)")]
    BlockLargerThanGroup { length: u8, group_length: u8 },
    #[error("has no room in the /{group_length} of {group} (see groupBy.overflow)")]
    GroupFull { group_length: u8, group: String },
    #[error("has no empty /{group_length} for {group} (add a ClusterCIDR)")]
    NoEmptyPrefix { group_length: u8, group: String },
}
