//! A `cidr` policy that calls every import, says what it read, and takes the first range.

#[path = "../../common.rs"]
mod common;

use nodeward_sdk::cidr::{Answer, ClusterRange, Family, Policy, Request};
use nodeward_sdk::{Context, NoSettings, Result};

use common::{fold, read_context, read_node};

struct Probe(String);

nodeward_sdk::export!(cidr, Probe);

impl Policy for Probe {
    type Settings = NoSettings;

    fn load(_: NoSettings, context: &Context) -> Result<Self> {
        Ok(Self(read_context(context).0))
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let (node, ranges) = (request.node(), request.ranges());
        let rack = node.label("rack");
        let held = request.held_by("rack", rack.as_deref().unwrap_or_default());
        answer.note(&self.0);
        answer.note(&read_node(&node));
        answer.note(&fold(&format!("its rack holds {} CIDRs", held.len()), held));
        if node.label("probe/warn").is_some() {
            answer.warn("the node asks for a warning");
        }
        answer.wait("the first range is full, or there is none");

        let Some(range) = ranges.first() else { return Ok(()) };
        let selector = (range.selector(), range.selector_matches());
        let readable = format!("it is the first of {}", ranges.len());
        let reason = fold(&readable, (range.label("tier"), range.is_default(), selector));
        let choice = answer.prefer(&range.name(), &reason);
        for family in range.families() {
            if let Some((prefix, length)) = range.prefix(family).zip(range.block_length(family)) {
                choice.stay_within(&prefix);
                choice.set_block_length(family, length);
                answer.note(&read_family(range, family, &prefix, length, rack.as_deref()));
            }
        }
        Ok(())
    }
}

fn read_family(
    range: &ClusterRange,
    family: Family,
    prefix: &str,
    length: u8,
    rack: Option<&str>,
) -> String {
    let (free, first) = (range.free_blocks(family), range.first_empty(family, length));
    let readable = format!("{prefix}: {free} free /{length}, first {}", first.unwrap_or_default());
    let held = range.prefixes_held_by(family, length, "rack", rack);
    fold(&readable, (family as u8, range.has_room(prefix, length), held))
}

#[cfg(test)]
mod tests {
    use nodeward_sdk::testing::cidr::*;

    #[test]
    fn it_takes_the_first_range_or_waits() -> Result<(), String> {
        let probe = load::<super::Probe>("{}")?;
        let request = FakeRequest::new("a").held("10.0.0.0/24", "b");
        assert_eq!(probe.decide(&request)?.why_wait, "the first range is full, or there is none");

        let range = FakeRange::new("main").blocks("10.0.0.0/16", 24).blocks("fd00::/48", 64);
        let decision = probe.decide(&request.range(range))?;
        assert_eq!(decision.cidrs, ["10.0.1.0/24", "fd00::/64"]);
        assert!(decision.notes[3].starts_with("10.0.0.0/16: 255 free /24, first 10.0.1.0/24 #"));
        Ok(())
    }
}
