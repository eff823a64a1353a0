//! Address arithmetic.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::values::Family;

/// An IP prefix such as `10.0.0.0/24`. Prefixes sort in address order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prefix {
    pub family: Family,
    first: u128,
    pub length: u8,
}

/// A prefix together with the length of the blocks that it is divided into.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    pub prefix: Prefix,
    pub length: u8,
}

/// Text that the host would not accept from a policy as a prefix.
#[derive(Debug)]
pub struct InvalidPrefix(String);

impl fmt::Display for InvalidPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a CIDR, or has host bits set", self.0)
    }
}

impl Prefix {
    /// Accepts only what the host accepts from a policy: no host bits, no IPv4-mapped address, no
    /// sign before the length, and for IPv4 no leading zeros.
    pub fn parse(text: &str) -> Result<Self, InvalidPrefix> {
        Self::parse_exact(text).ok_or_else(|| InvalidPrefix(text.into()))
    }

    fn parse_exact(text: &str) -> Option<Self> {
        let (address, digits) = text.split_once('/')?;
        if digits.len() > 3 || digits.starts_with('+') {
            return None;
        }
        let length: u8 = digits.parse().ok()?;
        let (family, first) = match address.parse().ok()? {
            IpAddr::V4(_) if digits != length.to_string() => return None,
            IpAddr::V4(address) => (Family::Ipv4, address.to_bits().into()),
            IpAddr::V6(address) if address.to_ipv4_mapped().is_some() => return None,
            IpAddr::V6(address) => (Family::Ipv6, address.to_bits()),
        };
        let prefix = Self { family, first, length };
        (length <= prefix.width() && first & prefix.host_mask() == 0).then_some(prefix)
    }

    pub fn contains(self, other: Self) -> bool {
        other.widened_to(self.length) == Some(self)
    }

    /// Returns the narrower prefix if one contains the other. Otherwise they do not overlap.
    pub fn intersection(self, other: Self) -> Option<Self> {
        if self.contains(other) { Some(other) } else { other.contains(self).then_some(self) }
    }

    /// Returns the prefix of this length that contains this one.
    pub fn widened_to(self, length: u8) -> Option<Self> {
        let wide = Self { length, ..self };
        (length <= self.length).then(|| Self { first: self.first & !wide.host_mask(), ..wide })
    }

    fn width(self) -> u8 {
        match self.family {
            Family::Ipv4 => 32,
            Family::Ipv6 => 128,
        }
    }

    fn host_mask(self) -> u128 {
        u128::MAX.unbounded_shr((128 - self.width() + self.length).into())
    }

    fn last(self) -> u128 {
        self.first | self.host_mask()
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.family {
            Family::Ipv4 => write!(f, "{}/{}", Ipv4Addr::from_bits(self.first as u32), self.length),
            Family::Ipv6 => write!(f, "{}/{}", Ipv6Addr::from_bits(self.first), self.length),
        }
    }
}

impl Blocks {
    /// Whether a block of this length can lie inside the prefix.
    pub fn fit(self) -> bool {
        (self.prefix.length..=self.prefix.width()).contains(&self.length)
    }

    /// Each run of blocks that overlap nothing in `taken`, as its first block and their number.
    /// `taken` is in address order.
    pub fn free_runs(self, taken: impl Iterator<Item = Prefix>) -> Vec<(Prefix, u128)> {
        if !self.fit() {
            return Vec::new();
        }
        let Self { prefix, length } = self;
        let host_bits = u32::from(prefix.width() - length);
        let number = |address: u128| address.unbounded_shr(host_bits);
        let block = |n: u128| Prefix { first: n.unbounded_shl(host_bits), length, ..prefix };

        let (mut runs, mut next, last) = (Vec::new(), number(prefix.first), number(prefix.last()));
        for used in taken.filter_map(|used| used.intersection(prefix)) {
            if number(used.first) > next {
                runs.push((block(next), number(used.first) - next));
            }
            if number(used.last()) == last {
                return runs;
            }
            next = next.max(number(used.last()) + 1);
        }
        runs.push((block(next), (last - next).saturating_add(1)));
        runs
    }
}
