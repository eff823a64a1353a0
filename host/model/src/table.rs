//! Large maps of strings that are nearly the same on every node, such as a kernel's 3,000 options.
//!
//! A table is cut into chunks of about 64 entries, at keys that are chosen by their hash. So two
//! tables that differ in one entry share all chunks but one, wherever that entry is.

use std::sync::Arc;

use crate::text::Interner;

const AVERAGE_CHUNK_LEN: u32 = 64;

/// An immutable sorted map of strings, which shares memory with similar tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table(Box<[Arc<Chunk>]>);

/// One or more consecutive entries of a table, stored end to end in one string.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Chunk {
    text: Box<str>,
    /// The offset at which each key and each value begins, followed by the end of the text.
    bounds: Box<[u32]>,
}

/// Builds tables, and lets them share the chunks that they have in common.
#[derive(Debug, Default)]
pub struct TableInterner(Interner<Chunk>);

impl TableInterner {
    /// Builds a table. The keys must be distinct, and all the text together must be under 4 GiB.
    pub fn make<S: AsRef<str>>(&mut self, mut entries: Vec<(S, S)>) -> Table {
        entries.sort_by(|(a, _), (b, _)| a.as_ref().cmp(b.as_ref()));
        let chunks = entries.split_inclusive(|(key, _)| ends_a_chunk(key.as_ref()));
        Table(chunks.map(|entries| self.0.adopt(Chunk::new(entries))).collect())
    }
}

/// Whether a chunk ends after this key. That depends only on the key, so similar tables are cut at
/// the same places.
fn ends_a_chunk(key: &str) -> bool {
    let fnv = key
        .bytes()
        .fold(0x811c_9dc5, |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (fnv >> 8).is_multiple_of(AVERAGE_CHUNK_LEN)
}

impl Table {
    pub fn get(&self, key: &str) -> Option<&str> {
        let after = self.0.partition_point(|chunk| chunk.entry(0).0 <= key);
        let chunk = &self.0[after.checked_sub(1)?];
        let (mut low, mut high) = (0, chunk.len());
        while high - low > 1 {
            let middle = low.midpoint(high);
            if chunk.entry(middle).0 <= key { low = middle } else { high = middle }
        }
        let (found, value) = chunk.entry(low);
        (found == key).then_some(value)
    }

    /// Iterates over the entries in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|chunk| (0..chunk.len()).map(|index| chunk.entry(index)))
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|chunk| chunk.len()).sum()
    }
}

impl Chunk {
    fn new<S: AsRef<str>>(entries: &[(S, S)]) -> Self {
        let (mut text, mut bounds) = (String::new(), vec![0]);
        for part in entries.iter().flat_map(|(key, value)| [key, value]) {
            text.push_str(part.as_ref());
            bounds.push(text.len() as u32);
        }
        Self { text: text.into(), bounds: bounds.into() }
    }

    fn len(&self) -> usize {
        self.bounds.len() / 2
    }

    fn entry(&self, index: usize) -> (&str, &str) {
        let part = |n: usize| &self.text[self.bounds[n] as usize..self.bounds[n + 1] as usize];
        (part(2 * index), part(2 * index + 1))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_table_is_a_map(
            map in prop::collection::btree_map("[a-fé]{0,4}", "[a-f]{0,2}", 0..400),
            other in "[a-fé]{0,4}",
        ) {
            let table = TableInterner::default().make(map.iter().rev().collect());
            let copy: BTreeMap<_, _> = table.iter().map(|(k, v)| (k.into(), v.into())).collect();
            prop_assert_eq!((&copy, table.count()), (&map, map.len()));
            for key in map.keys().chain([&other]) {
                prop_assert_eq!(table.get(key), map.get(key).map(String::as_str));
            }
        }
    }

    #[test]
    fn one_more_entry_costs_one_or_two_chunks() {
        let mut entries: Vec<_> = (0..3000).map(|n| (format!("OPTION_{n}"), "y".into())).collect();
        let mut tables = TableInterner::default();
        let first = tables.make(entries.clone());
        entries.push(("OPTION_1500_TOO".into(), "m".into()));
        let second = tables.make(entries);

        let is_new = |chunk: &&Arc<Chunk>| !first.0.iter().any(|old| Arc::ptr_eq(old, chunk));
        assert!((1..=2).contains(&second.0.iter().filter(is_new).count()));
        assert!((20..100).contains(&second.0.len()), "{} chunks", second.0.len());
    }
}
