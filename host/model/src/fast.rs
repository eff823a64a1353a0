//! Hash maps for the indexes that a pass builds over all nodes, where the standard hash is too
//! slow.

use foldhash::fast::RandomState;

/// A standard map with a faster hash function.
pub type HashMap<K, V> = std::collections::HashMap<K, V, RandomState>;
/// A standard set with a faster hash function.
pub type HashSet<T> = std::collections::HashSet<T, RandomState>;
