//! The built-in `cidr` policy: the ranges that select a node, in node-ipam-controller's order.

mod rank;
mod settings;

use nodeward_sdk::cidr::{Answer, ClusterRange, Family, Policy, Request};
use nodeward_sdk::{Context, Node, Result};

use settings::{GroupBy, Settings};

/// Only choices with room are offered, so the first few settle it.
const MAX_CHOICES: usize = 32;

struct Ranges(Settings);

nodeward_sdk::export!(cidr, Ranges);

impl Policy for Ranges {
    type Settings = Settings;

    fn load(settings: Settings, _: &Context) -> Result<Self> {
        settings.check()?;
        Ok(Self(settings))
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let node = request.node();
        let ranked = rank::selecting(request.ranges());
        let group = self.0.group_by.as_ref().map(|by| Group::of(&node, by, &ranked));
        let pods =
            self.0.size_by_pods.as_ref().and_then(|size| Some((size, node.capacity("pods")?)));

        let (mut offered, mut refusals) = (0, Vec::new());
        for candidate in &ranked {
            let range = &candidate.range;
            let plans = range.families().into_iter().map(|family| {
                let usual = range.block_length(family).unwrap_or_default();
                let length = pods.map_or(usual, |(size, pods)| size.length(family, usual, pods));
                Ok(FamilyPlan {
                    family,
                    length,
                    places: places(range, family, length, group.as_ref())?,
                })
            });
            let plans = match plans.collect::<std::result::Result<Vec<_>, String>>() {
                Ok(plans) => plans,
                Err(cause) => {
                    refusals.push(format!("{} {cause}", candidate.name));
                    continue;
                }
            };

            let mut reason = candidate.reason();
            reason.extend(pods.map(|(_, pods)| format!("; sized for {pods} pods")));
            reason.extend(group.as_ref().map(|group| format!("; kept with {}", group.name)));
            let most = plans.iter().map(|plan| plan.places.len()).max().unwrap_or(0);
            for n in 0..most.min(MAX_CHOICES - offered) {
                let choice = answer.prefer(&candidate.name, &reason);
                for FamilyPlan { family, length, places } in &plans {
                    choice.set_block_length(*family, *length);
                    choice.stay_within(&places[n.min(places.len() - 1)]);
                }
                offered += 1;
            }
            if offered == MAX_CHOICES {
                break;
            }
        }

        if ranked.is_empty() {
            answer.wait("no range selects this node: label it, or add a ClusterCIDR that does");
        } else if offered == 0 {
            refusals.truncate(4);
            answer.wait(&format!("{}; add a ClusterCIDR, or delete a node", refusals.join("; ")));
        }
        Ok(())
    }
}

struct FamilyPlan {
    family: Family,
    length: u8,
    /// Never empty.
    places: Vec<String>,
}

/// The nodes that share one value of the label, or all that lack it.
struct Group<'a> {
    by: &'a GroupBy,
    value: Option<String>,
    name: String,
    may_open_prefix: bool,
}

impl<'a> Group<'a> {
    fn of(node: &Node, by: &'a GroupBy, ranges: &[rank::Ranked]) -> Self {
        let value = node.label(&by.label);
        let name = match &value {
            Some(value) => format!("{}={value}", by.label),
            None => format!("the nodes without {}", by.label),
        };
        let mut group = Self { by, value, name, may_open_prefix: true };
        if group.value.is_some() && !by.overflow {
            let holds = |range: &ClusterRange| {
                range.families().into_iter().any(|family| !group.prefixes(range, family).is_empty())
            };
            group.may_open_prefix = !ranges.iter().any(|candidate| holds(&candidate.range));
        }
        group
    }

    fn prefixes(&self, range: &ClusterRange, family: Family) -> Vec<String> {
        let held =
            |length| range.prefixes_held_by(family, length, &self.by.label, self.value.as_deref());
        self.prefix_length(range, family).map(held).unwrap_or_default()
    }

    /// None if the family is not grouped, or if the whole range is inside one such prefix already.
    fn prefix_length(&self, range: &ClusterRange, family: Family) -> Option<u8> {
        self.by
            .prefix_length(family)
            .filter(|wide| rank::prefix_length(range, family) <= Some(*wide))
    }
}

/// The prefixes of one family in which the node's block may go, or why there are none.
fn places(
    range: &ClusterRange,
    family: Family,
    length: u8,
    group: Option<&Group>,
) -> std::result::Result<Vec<String>, String> {
    let whole = range.prefix(family).unwrap_or_default();
    if !range.has_room(&whole, length) {
        return Err(format!("has no free /{length} in {whole}"));
    }
    let Some((group, wide)) = group.and_then(|g| Some((g, g.prefix_length(range, family)?))) else {
        return Ok(vec![whole]);
    };
    if wide > length {
        return Err(format!("cannot fit a /{length} in the /{wide} of a group"));
    }

    let held = group.prefixes(range, family);
    let with_room = held.iter().filter(|prefix| range.has_room(prefix, length));
    let mut places: Vec<_> = with_room.take(MAX_CHOICES).cloned().collect();
    // A group that this range holds in one family may start in the other.
    let is_new_family = || {
        held.is_empty()
            && range.families().into_iter().any(|f| !group.prefixes(range, f).is_empty())
    };
    if places.is_empty() {
        if !group.may_open_prefix && !is_new_family() {
            return Err(format!(
                "has no room in the /{wide} of {} (see groupBy.overflow)",
                group.name
            ));
        }
        let empty = range.first_empty(family, wide);
        places.push(empty.ok_or_else(|| format!("has no empty /{wide} for {}", group.name))?);
    }
    Ok(places)
}
