//! Large maps of strings that are nearly the same on every node, such as a kernel's 3,000 options.
//!
//! A table is cut into runs of about 64 entries, at keys that are chosen by their hash. So two
//! tables that differ in one entry share all runs but one, wherever that entry is.

use std::sync::Arc;

use crate::text::Interner;

const AVERAGE_RUN: u32 = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table(Box<[Arc<Run>]>);

/// Sorted entries, end to end in one string. Never empty.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Run {
    text: Box<str>,
    /// Where each key and each value begins, and where the last ends.
    bounds: Box<[u32]>,
}

/// Makes tables that share their runs.
#[derive(Debug, Default)]
pub struct Tables(Interner<Run>);

impl Tables {
    /// The keys must differ, and all the text must be under 4 GiB.
    pub fn make<S: AsRef<str>>(&mut self, mut entries: Vec<(S, S)>) -> Table {
        entries.sort_by(|(a, _), (b, _)| a.as_ref().cmp(b.as_ref()));
        let runs = entries.split_inclusive(|(key, _)| ends_a_run(key.as_ref()));
        Table(runs.map(|entries| self.0.adopt(Run::new(entries))).collect())
    }
}

fn ends_a_run(key: &str) -> bool {
    let fnv = key
        .bytes()
        .fold(0x811c_9dc5, |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (fnv >> 8).is_multiple_of(AVERAGE_RUN)
}

impl Table {
    pub fn get(&self, key: &str) -> Option<&str> {
        let after = self.0.partition_point(|run| run.entry(0).0 <= key);
        let run = &self.0[after.checked_sub(1)?];
        let (mut low, mut high) = (0, run.len());
        while high - low > 1 {
            let middle = low.midpoint(high);
            if run.entry(middle).0 <= key { low = middle } else { high = middle }
        }
        let (found, value) = run.entry(low);
        (found == key).then_some(value)
    }

    /// In the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|run| (0..run.len()).map(|index| run.entry(index)))
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|run| run.len()).sum()
    }
}

impl Run {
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
            let table = Tables::default().make(map.iter().rev().collect());
            let copy: BTreeMap<_, _> = table.iter().map(|(k, v)| (k.into(), v.into())).collect();
            prop_assert_eq!((&copy, table.count()), (&map, map.len()));
            for key in map.keys().chain([&other]) {
                prop_assert_eq!(table.get(key), map.get(key).map(String::as_str));
            }
        }
    }

    #[test]
    fn one_more_entry_costs_one_or_two_runs() {
        let mut entries: Vec<_> = (0..3000).map(|n| (format!("OPTION_{n}"), "y".into())).collect();
        let mut tables = Tables::default();
        let first = tables.make(entries.clone());
        entries.push(("OPTION_1500_TOO".into(), "m".into()));
        let second = tables.make(entries);

        let is_new = |run: &&Arc<Run>| !first.0.iter().any(|old| Arc::ptr_eq(old, run));
        assert!((1..=2).contains(&second.0.iter().filter(is_new).count()));
        assert!((20..100).contains(&second.0.len()), "{} runs", second.0.len());
    }
}
