//! Hash maps for what is looked up for every node or pod, where the standard hash is too
//! slow.

use foldhash::fast::RandomState;

/// A standard map with a faster hash function.
pub type HashMap<K, V> = std::collections::HashMap<K, V, RandomState>;
/// A standard set with a faster hash function.
pub type HashSet<T> = std::collections::HashSet<T, RandomState>;
