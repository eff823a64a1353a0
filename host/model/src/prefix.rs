//! IP prefixes of both families, with addresses as plain numbers.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::str::FromStr;

use ipnet::IpNet;

use crate::text::Text;

/// An IP address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    /// The length of an address, in bits.
    pub fn width(self) -> u8 {
        match self {
            Self::V4 => 32,
            Self::V6 => 128,
        }
    }

    /// Returns a mask of the host bits of a prefix of this length.
    pub fn host_mask(self, length: u8) -> u128 {
        let host_bits = self.width().saturating_sub(length);
        u128::MAX.checked_shr(128 - u32::from(host_bits)).unwrap_or(0)
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V4 => "IPv4",
            Self::V6 => "IPv6",
        })
    }
}

/// A CIDR block. Two prefixes are either disjoint or nested, and a prefix sorts just before those
/// that it contains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prefix {
    family: Family,
    first: u128,
    length: u8,
}

/// Why a text is not a valid CIDR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PrefixError {
    #[error("{0:?} is not a CIDR such as 10.244.0.0/16 or fd00:10::/48")]
    Syntax(String),
    #[error("{text:?} is not written as the block that it stands for, {meant}")]
    NotCanonical { text: String, meant: Prefix },
}

impl Prefix {
    /// Returns the prefix of this length that contains an address, or `None` if the length is too
    /// large for the family.
    pub fn around(family: Family, address: u128, length: u8) -> Option<Self> {
        let first = address & !family.host_mask(length);
        (length <= family.width()).then_some(Self { family, first, length })
    }

    /// Reads a prefix as Kubernetes does: host bits are masked off, leading zeros are decimal, and
    /// an IPv4-mapped address is IPv4. The API server stores all of these.
    pub fn parse_lenient(text: &str) -> Result<Self, PrefixError> {
        let syntax = || PrefixError::Syntax(text.to_owned());
        let net: IpNet = without_leading_zeros(text).parse().map_err(|_| syntax())?;
        let length = net.prefix_len();
        match net {
            IpNet::V4(net) => Self::around(Family::V4, net.addr().to_bits().into(), length),
            IpNet::V6(net) => match net.addr().to_ipv4_mapped().filter(|_| length >= 96) {
                Some(mapped) => Self::around(Family::V4, mapped.to_bits().into(), length - 96),
                None => Self::around(Family::V6, net.addr().to_bits(), length),
            },
        }
        .ok_or_else(syntax)
    }

    pub fn family(self) -> Family {
        self.family
    }

    pub fn length(self) -> u8 {
        self.length
    }

    pub fn addresses(self) -> RangeInclusive<u128> {
        self.first..=self.first | self.family.host_mask(self.length)
    }

    pub fn contains(self, other: Self) -> bool {
        other.widened_to(self.length) == Some(self)
    }

    /// Returns the narrower prefix if the two overlap.
    pub fn intersection(self, other: Self) -> Option<Self> {
        let (wide, narrow) =
            if self.length <= other.length { (self, other) } else { (other, self) };
        wide.contains(narrow).then_some(narrow)
    }

    /// Returns the prefix of this length that contains this one, or `None` if this one is shorter.
    pub fn widened_to(self, length: u8) -> Option<Self> {
        Self::around(self.family, self.first, length).filter(|_| length <= self.length)
    }

    /// Returns the last address as a prefix of full length, which sorts last of all that this
    /// prefix contains.
    pub fn last(self) -> Self {
        Self { first: *self.addresses().end(), length: self.family.width(), ..self }
    }
}

fn without_leading_zeros(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for part in text.split_inclusive(['.', ':', '/']) {
        let digits = part.trim_end_matches(['.', ':', '/']).len();
        let zeros = part.len() - part.trim_start_matches('0').len();
        out.push_str(&part[zeros.min(digits.saturating_sub(1))..]);
    }
    out
}

/// Refuses what [`Prefix::parse_lenient`] would have to reinterpret.
impl FromStr for Prefix {
    type Err = PrefixError;

    fn from_str(text: &str) -> Result<Self, PrefixError> {
        let meant = Self::parse_lenient(text)?;
        let is_exact = match meant.family {
            Family::V4 => meant.to_string() == text,
            Family::V6 => text.parse::<IpNet>().is_ok_and(|net| net == net.trunc()),
        };
        if is_exact {
            Ok(meant)
        } else {
            Err(PrefixError::NotCanonical { text: text.into(), meant })
        }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.family {
            Family::V4 => write!(f, "{}/{}", Ipv4Addr::from_bits(self.first as u32), self.length),
            Family::V6 => write!(f, "{}/{}", Ipv6Addr::from_bits(self.first), self.length),
        }
    }
}

impl fmt::Debug for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One entry of a Node's `spec.podCIDRs`, whoever wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodCidr {
    /// The addresses that the entry takes up, or `None` if it cannot be parsed at all.
    pub prefix: Option<Prefix>,
    /// Why the entry is not a CIDR in canonical form, if it is not.
    pub format_error: Option<Text>,
}

impl PodCidr {
    pub fn read(text: &str) -> Self {
        match text.parse() {
            Ok(prefix) => Self { prefix: Some(prefix), format_error: None },
            Err(error) => Self {
                prefix: Prefix::parse_lenient(text).ok(),
                format_error: Some(error.to_string().into()),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_the_api_server_stores() {
        for (text, meant, is_odd) in [
            ("10.1.0.0/24", Some("10.1.0.0/24"), false),
            ("0.0.0.0/0", Some("0.0.0.0/0"), false),
            ("FD00:0:0:00a0::/64", Some("fd00:0:0:a0::/64"), false),
            ("100.1.2.2/24", Some("100.1.2.0/24"), true),
            ("010.001.0.0/024", Some("10.1.0.0/24"), true),
            ("fd00::1/64", Some("fd00::/64"), true),
            ("::ffff:10.1.0.0/120", Some("10.1.0.0/24"), true),
            ("10.1.0.0", None, true),
            ("10.1.0.0/33", None, true),
            ("0é/0", None, true),
            ("", None, true),
        ] {
            let cidr = PodCidr::read(text);
            assert_eq!(cidr.prefix.map(|prefix| prefix.to_string()).as_deref(), meant, "{text}");
            assert_eq!(cidr.format_error.is_some(), is_odd, "{text}");
        }
    }

    #[test]
    fn families_never_overlap() {
        let (v4, v6): (Prefix, Prefix) = ("0.0.0.0/0".parse().unwrap(), "::/0".parse().unwrap());
        assert_eq!(v4.intersection(v6), None);
        assert!(v6.contains(v6.last()) && !v6.contains(v4.last()));
    }
}
