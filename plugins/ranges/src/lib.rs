//! The built-in `cidr` policy: the ranges that select a node, in node-ipam-controller's order.

mod group;
mod no_room;
mod placement;
mod rank;
mod settings;
#[cfg(test)]
mod tests;

use nodeward_sdk::cidr::{Answer, Policy, Request};
use nodeward_sdk::{Context, Result};

use group::{Group, MAX_CHOICES};
use no_room::NoRoom;
use placement::Placement;
use settings::Settings;

/// The number of ranges without room that an answer names.
const MAX_SKIPPED_REPORTED: usize = 4;

/// The policy. It offers each range that selects the node and has room for it, best first.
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
        let sizing = match &self.0.size_by_pods {
            Some(size) => node.capacity("pods").map(|pods| (size, pods)),
            None => None,
        };

        let (mut offered, mut skipped) = (0, Vec::new());
        for candidate in &ranked {
            let range = &candidate.range;
            let placements = range.families().into_iter().map(|family| {
                let usual = range.block_length(family).unwrap_or_default();
                let length = match sizing {
                    Some((size, pods)) => size.length(family, usual, pods),
                    None => usual,
                };
                Placement::find(candidate, family, length, group.as_ref())
            });
            let placements = match placements.collect::<std::result::Result<Vec<_>, NoRoom>>() {
                Ok(placements) => placements,
                Err(cause) => {
                    if skipped.len() < MAX_SKIPPED_REPORTED {
                        skipped.push(format!("{} {cause}", candidate.name));
                    }
                    continue;
                }
            };

            let mut reason = candidate.reason();
            if let Some((_, pods)) = sizing {
                reason += &format!("; sized for {pods} pods");
            }
            if let Some(group) = &group {
                reason += &format!("; kept with {}", group.name);
            }
            let most =
                placements.iter().map(|placement| placement.prefixes.len()).max().unwrap_or(0);
            for n in 0..most.min(MAX_CHOICES - offered) {
                let choice = answer.prefer(&candidate.name, &reason);
                for Placement { family, length, prefixes } in &placements {
                    choice.set_block_length(*family, *length);
                    choice.stay_within(&prefixes[n.min(prefixes.len() - 1)]);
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
            answer.wait(&skipped.join("; "));
        } else {
            skipped.iter().for_each(|message| answer.note(message));
        }
        Ok(())
    }
}
