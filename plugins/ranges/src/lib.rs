//! The built-in `cidr` policy: the ranges that select a node, in node-ipam-controller's order.

mod group;
mod rank;
mod settings;
#[cfg(test)]
mod tests;

use nodeward_sdk::cidr::{Answer, Family, Policy, Request};
use nodeward_sdk::{Context, Result};

use group::Group;
use rank::Ranked;
use settings::Settings;

/// Only choices with room are offered, so the first few settle it.
const MAX_CHOICES: usize = 32;

const MAX_REFUSALS: usize = 4;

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
                FamilyPlan::new(candidate, family, length, group.as_ref())
            });
            let plans = match plans.collect::<std::result::Result<Vec<_>, String>>() {
                Ok(plans) => plans,
                Err(cause) => {
                    if refusals.len() < MAX_REFUSALS {
                        refusals.push(format!("{} {cause}", candidate.name));
                    }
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
            answer.wait(&refusals.join("; "));
        } else {
            refusals.iter().for_each(|refusal| answer.note(refusal));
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

impl FamilyPlan {
    /// Fails with why the range has no place for the block.
    fn new(
        candidate: &Ranked,
        family: Family,
        length: u8,
        group: Option<&Group>,
    ) -> std::result::Result<Self, String> {
        let whole = candidate.range.prefix(family).unwrap_or_default();
        if !candidate.range.has_room(&whole, length) {
            return Err(format!(
                "has no free /{length} in {whole} (add a ClusterCIDR, or delete a node)"
            ));
        }
        let places = group.map_or(Ok(None), |group| group.places(candidate, family, length))?;
        Ok(Self { family, length, places: places.unwrap_or_else(|| vec![whole]) })
    }
}
