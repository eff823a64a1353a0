//! A set of addresses. Its cost follows the number of gaps, never the size of a range.

use nodeward_model::prefix::{Family, Prefix};
use rangemap::RangeInclusiveSet;

/// A set of IPv4 and IPv6 addresses, kept as runs of consecutive addresses.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct AddressSet {
    v4: RangeInclusiveSet<u128>,
    v6: RangeInclusiveSet<u128>,
}

impl AddressSet {
    fn of(&self, family: Family) -> &RangeInclusiveSet<u128> {
        match family {
            Family::V4 => &self.v4,
            Family::V6 => &self.v6,
        }
    }

    fn of_mut(&mut self, family: Family) -> &mut RangeInclusiveSet<u128> {
        match family {
            Family::V4 => &mut self.v4,
            Family::V6 => &mut self.v6,
        }
    }

    pub fn remove(&mut self, prefixes: impl IntoIterator<Item = Prefix>) {
        for prefix in prefixes {
            self.of_mut(prefix.family()).remove(prefix.addresses());
        }
    }

    /// The fewest prefixes that make up the set, in order.
    pub fn prefixes(&self) -> impl Iterator<Item = Prefix> {
        [Family::V4, Family::V6].into_iter().flat_map(move |family| {
            self.of(family).iter().flat_map(move |run| {
                let widest_from = move |first: u128| {
                    let mut all =
                        (0..=family.width()).filter_map(|n| Prefix::around(family, first, n));
                    all.find(|it| {
                        *it.addresses().start() == first && it.addresses().end() <= run.end()
                    })
                };
                std::iter::successors(widest_from(*run.start()), move |last| {
                    widest_from(last.addresses().end().checked_add(1)?)
                })
            })
        })
    }

    pub fn overlaps(&self, prefix: Prefix) -> bool {
        self.of(prefix.family()).overlaps(&prefix.addresses())
    }

    /// The lowest block of this length inside `window` that is outside the set.
    pub fn first_free(&self, window: Prefix, length: u8) -> Option<Prefix> {
        self.free_runs(window, length, |runs| runs.next().map(|(first, _)| first))
    }

    /// How many blocks of this length inside `window` are outside the set. Saturates.
    pub fn count_free(&self, window: Prefix, length: u8) -> u128 {
        self.free_runs(window, length, |runs| runs.fold(0, |sum, (_, n)| n.saturating_add(sum)))
    }

    /// Shows `read` each run of free blocks, as its first block and their number.
    fn free_runs<T>(
        &self,
        window: Prefix,
        length: u8,
        read: impl FnOnce(&mut dyn Iterator<Item = (Prefix, u128)>) -> T,
    ) -> T {
        let (family, addresses) = (window.family(), window.addresses());
        let mask = family.host_mask(length);
        read(&mut self.of(family).gaps(&addresses).filter_map(|gap| {
            let first = Prefix::around(family, gap.start().checked_add(mask)?, length)?;
            let beyond_first = gap.end().checked_sub(*first.addresses().end())?;
            let more = mask.checked_add(1).map_or(0, |size| beyond_first / size);
            Some((first, more.saturating_add(1)))
        }))
    }
}

impl Extend<Prefix> for AddressSet {
    fn extend<I: IntoIterator<Item = Prefix>>(&mut self, prefixes: I) {
        for prefix in prefixes {
            self.of_mut(prefix.family()).insert(prefix.addresses());
        }
    }
}
