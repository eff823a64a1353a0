//! Finishes one rack before the next, and never takes a node out while another rack has one out.
//!
//! A node that is NotReady, or that someone else has cordoned, counts as out.

use nodeward_sdk::drain_order::{Answer, Member, Policy, Request};
use nodeward_sdk::{Context, Result};

/// The policy, which is also its own settings.
#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct RackByRack {
    rack_label: String,
}

impl Default for RackByRack {
    fn default() -> Self {
        Self { rack_label: "topology.kubernetes.io/rack".into() }
    }
}

nodeward_sdk::export!(drain_order, RackByRack);

impl Policy for RackByRack {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let rack_of = |m: &Member| m.node().label(&self.rack_label).unwrap_or("(none)".into());
        let is_down = |member: &Member| !member.is_ready() || member.is_cordoned();
        let (waiting, out) = (request.waiting(), request.unavailable());
        let last_of_unfinished_rack = last_released(request).filter(|last| {
            let rack = rack_of(last);
            waiting.iter().any(|member| rack_of(member) == rack)
        });
        // The current rack is that of the first of these nodes that exists.
        let first_node = (out.iter().find(|member| member.holds_slot()))
            .or_else(|| waiting.iter().find(|member| is_down(member)))
            .or(out.first())
            .or(last_of_unfinished_rack.as_ref())
            .or(waiting.first());
        let Some(current) = first_node.map(rack_of) else { return Ok(()) };
        let also_out = out.iter().map(rack_of).find(|rack| *rack != current);

        for member in &waiting {
            let wait = |reason: String| answer.wait(&member.name(), &reason, None);
            match &also_out {
                _ if rack_of(member) != current => wait(format!("rack {current} goes first")),
                // A node that is down makes nothing worse, and its repair may be what we wait for.
                Some(rack) if !is_down(member) => wait(format!("rack {rack} has a node out")),
                _ => answer.go(&member.name(), &format!("it is the turn of rack {current}")),
            }
        }
        Ok(())
    }
}

/// Returns the node that gave its slot back last. A policy remembers nothing between calls, so this
/// is how it knows which rack it was working on.
fn last_released(request: &Request) -> Option<Member> {
    let released = request.members().into_iter().filter_map(|m| Some((m.last_released()?, m)));
    released.max_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, member)| member)
}

#[cfg(test)]
mod tests;
