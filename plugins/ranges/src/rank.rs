//! The order in which ranges are tried.

use std::cell::OnceCell;
use std::cmp::{Ordering, Reverse};

use nodeward_sdk::cidr::{ClusterRange, Family};
use serde::Deserialize;

/// A range that selects the node, with the facts by which it is ordered. They are read once,
/// because each read is a call to the host.
pub struct RankedRange {
    pub range: ClusterRange,
    pub name: String,
    tier: Tier,
}

/// The first criterion of the order: ranges with a selector, then ClusterCIDRs without one, and
/// then the range from the controller's flags.
enum Tier {
    Selected(Selected),
    Fallback,
    Flags,
}

/// The criteria by which node-ipam-controller orders ranges that have a selector.
struct Selected {
    requirements: u32,
    /// The logarithm of the number of blocks, in the family that has fewest.
    block_bits: u8,
    /// This and `prefix` are of the range's first family, which is IPv4 if it has that.
    block_length: u8,
    prefix: String,
    selector_json: String,
    selector_text: OnceCell<String>,
}

/// The ranges that select the node, best first. Full ties keep the host's order, which is by name.
pub fn selecting(ranges: Vec<ClusterRange>) -> Vec<RankedRange> {
    let mut ranked: Vec<_> = ranges.into_iter().filter_map(RankedRange::new).collect();
    ranked.sort_by(|a, b| match (&a.tier, &b.tier) {
        (Tier::Selected(a), Tier::Selected(b)) => a.compare(b),
        (a, b) => a.position().cmp(&b.position()),
    });
    ranked
}

pub fn prefix_length(range: &ClusterRange, family: Family) -> Option<u8> {
    range.prefix(family)?.rsplit('/').next()?.parse().ok()
}

impl RankedRange {
    fn new(range: ClusterRange) -> Option<Self> {
        let requirements = range.selector_matches()?;
        let tier = match range.selector() {
            Some(json) => Tier::Selected(Selected::new(&range, requirements, json)?),
            None if range.is_default() => Tier::Flags,
            None => Tier::Fallback,
        };
        Some(Self { name: range.name(), range, tier })
    }

    pub fn requirements(&self) -> u32 {
        if let Tier::Selected(selected) = &self.tier { selected.requirements } else { 0 }
    }

    pub fn reason(&self) -> String {
        match &self.tier {
            Tier::Selected(Selected { requirements: 1, .. }) => {
                "its selector matches on 1 requirement".into()
            }
            Tier::Selected(Selected { requirements, .. }) => {
                format!("its selector matches on {requirements} requirements")
            }
            Tier::Fallback => "it has no selector".into(),
            Tier::Flags => "it is the default range".into(),
        }
    }
}

impl Tier {
    fn position(&self) -> u8 {
        match self {
            Self::Selected(_) => 0,
            Self::Fallback => 1,
            Self::Flags => 2,
        }
    }
}

impl Selected {
    fn new(range: &ClusterRange, requirements: u32, selector_json: String) -> Option<Self> {
        let block_bits = |family: &Family| {
            range.block_length(*family)?.checked_sub(prefix_length(range, *family)?)
        };
        let families = range.families();
        let first = *families.first()?;
        Some(Self {
            requirements,
            block_bits: families.iter().filter_map(block_bits).min()?,
            block_length: range.block_length(first)?,
            prefix: range.prefix(first)?,
            selector_json,
            selector_text: OnceCell::new(),
        })
    }

    fn compare(&self, other: &Self) -> Ordering {
        let numbers = |s: &Self| (Reverse(s.requirements), s.block_bits, Reverse(s.block_length));
        numbers(self)
            .cmp(&numbers(other))
            .then_with(|| self.selector_text().cmp(other.selector_text()))
            .then_with(|| self.prefix.cmp(&other.prefix))
    }

    /// Returns the selector in label-selector syntax, such as `a in (x,y),!b`, by which ties are
    /// broken.
    fn selector_text(&self) -> &str {
        self.selector_text.get_or_init(|| {
            let selector: Selector = serde_json::from_str(&self.selector_json).unwrap_or_default();
            let mut all: Vec<Requirement> = Vec::new();
            for term in selector.node_selector_terms {
                for requirement in term.match_expressions.into_iter().chain(term.match_fields) {
                    all.insert(
                        all.partition_point(|other| other.key <= requirement.key),
                        requirement,
                    );
                }
            }
            all.into_iter().map(Requirement::text).collect::<Vec<_>>().join(",")
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    node_selector_terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Requirement {
    fn text(mut self) -> String {
        self.values.sort();
        let (key, values) = (self.key, self.values.join(","));
        match self.operator.as_str() {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "DoesNotExist" => format!("!{key}"),
            "Gt" => format!("{key}>{values}"),
            "Lt" => format!("{key}<{values}"),
            _ => key,
        }
    }
}
