//! One node's configuration: a revision's policies, merged for each of its PFs as upstream does.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::fast::HashMap;
use nodeward_model::node::Node;
use nodeward_nodestate::planner::digest;
use nodeward_nodestate::{Configuration, Pf, PfSpec, VfGroup, VfRange};

use super::policy::LOWEST_PRIORITY;
use super::{Policy, Revision};

/// What one revision means for one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rendering {
    pub configuration: Configuration,
    /// A digest of the policies that apply, without their node selectors. A trial proves one such
    /// set.
    pub set: String,
    /// The names of the policies that apply.
    pub policies: Vec<String>,
    pub remarks: Vec<Remark>,
}

/// A warning about a policy, such as that another one overrides it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub policy: String,
    pub reason: &'static str,
    pub message: String,
}

/// A policy that selects a PF. Within one revision, a node's matches are all that its rendering
/// depends on.
#[derive(PartialEq, Eq, Hash)]
struct PfMatch<'a> {
    /// The PF's index in the node's report.
    pf: usize,
    pci_address: &'a str,
    pf_name: &'a str,
    /// The policy's index in the revision.
    policy: usize,
    range: VfRange,
}

/// Renders one revision for many nodes. Those with the same matches share the result.
pub(super) struct Renderer<'a> {
    revision: &'a Revision,
    cache: HashMap<Vec<PfMatch<'a>>, Arc<Rendering>>,
}

impl<'a> Renderer<'a> {
    pub fn new(revision: &'a Revision) -> Self {
        Self { revision, cache: HashMap::default() }
    }

    pub fn render(&mut self, node: &Node, pfs: &'a [Pf]) -> Arc<Rendering> {
        let entry = self.cache.entry(pf_matches(self.revision, node, pfs));
        entry.or_insert_with_key(|pf_matches| resolve(self.revision, pf_matches).into()).clone()
    }
}

pub fn render(revision: &Revision, node: &Node, pfs: &[Pf]) -> Rendering {
    resolve(revision, &pf_matches(revision, node, pfs))
}

/// Returns the node's matches, sorted by PF and then with the lowest precedence first.
fn pf_matches<'a>(revision: &Revision, node: &Node, pfs: &'a [Pf]) -> Vec<PfMatch<'a>> {
    let policies = revision.policies.iter().enumerate();
    let policies: Vec<_> = policies.filter(|(_, policy)| policy.selects(node)).collect();
    let on = |(pf, nic): (usize, &'a Pf)| {
        policies.iter().filter_map(move |&(index, policy)| {
            let range = policy.range_on(nic)?;
            let (pci_address, pf_name) = (&nic.pci_address, &nic.name);
            Some(PfMatch { pf, pci_address, pf_name, policy: index, range })
        })
    };
    pfs.iter().enumerate().flat_map(on).collect()
}

fn resolve(revision: &Revision, pf_matches: &[PfMatch]) -> Rendering {
    let indexes: BTreeSet<_> = pf_matches.iter().map(|pf_match| pf_match.policy).collect();
    let policies: Vec<_> = indexes.into_iter().map(|index| &revision.policies[index]).collect();
    let mut remarks = Vec::new();
    let by_pf = pf_matches.chunk_by(|a, b| a.pf == b.pf);
    let interfaces: Vec<_> =
        by_pf.filter_map(|pf_matches| merge(revision, pf_matches, &mut remarks)).collect();
    for (index, lower) in policies.iter().enumerate() {
        let clashes = |it: &&&Policy| {
            it.resource_name == lower.resource_name && it.exclude_topology != lower.exclude_topology
        };
        remarks.extend(policies[index..].iter().rfind(clashes).map(|higher| Remark {
            policy: lower.name.clone(),
            reason: "Conflict",
            message: format!(
                "policy {} has the same resourceName and another excludeTopology",
                higher.name
            ),
        }));
    }

    let without_node_selector = |policy: &&Policy| {
        let mut policy = Policy::clone(policy);
        policy.node_selector.clear();
        policy
    };
    Rendering {
        set: digest(&policies.iter().map(without_node_selector).collect::<Vec<_>>()),
        policies: policies.iter().map(|policy| policy.name.clone()).collect(),
        configuration: Configuration {
            revision: revision.name.clone(),
            digest: digest(&interfaces),
            interfaces,
        },
        remarks,
    }
}

/// Merges the policies that select one PF. They come lowest precedence first, so a later one wins.
fn merge(revision: &Revision, pf_matches: &[PfMatch], remarks: &mut Vec<Remark>) -> Option<PfSpec> {
    let mut merged: Option<(PfSpec, u32)> = None;
    for &PfMatch { pci_address, pf_name, policy, range, .. } in pf_matches {
        let policy = &revision.policies[policy];
        let group = policy.group(range);
        let mut spec = PfSpec {
            pci_address: pci_address.into(),
            name: pf_name.into(),
            num_vfs: policy.num_vfs,
            mtu: policy.mtu,
            externally_managed: policy.externally_managed,
            vf_groups: vec![group.clone()],
        };
        if let Some((earlier, priority)) = merged {
            for lower_group in earlier.vf_groups {
                let mut remark = |reason, what: String| {
                    let message = format!("on {pf_name}, policy {} {what}", policy.name);
                    remarks.push(Remark {
                        policy: lower_group.policy_name.clone(),
                        reason,
                        message,
                    });
                };
                if let Some(why) = displaces(&group, &lower_group) {
                    let hint = match priority == LOWEST_PRIORITY && policy.priority() < priority {
                        true => {
                            "; an absent priority is 99 here, and 0 for the operator without its webhook"
                        }
                        false => "",
                    };
                    remark("Overridden", format!("wins, since {why}{hint}"));
                    continue;
                }
                if earlier.externally_managed != policy.externally_managed {
                    remark("Conflict", "has another externallyManaged, which wins".into());
                }
                spec.vf_groups.push(lower_group);
            }
            if spec.vf_groups.len() > 1 || priority == policy.priority() {
                (spec.num_vfs, spec.mtu) =
                    (spec.num_vfs.max(earlier.num_vfs), spec.mtu.max(earlier.mtu));
            }
        }
        merged = Some((spec, policy.priority()));
    }
    merged.map(|(spec, _)| spec)
}

/// Returns why the group of higher precedence replaces the other, if it does.
fn displaces(higher: &VfGroup, lower: &VfGroup) -> Option<String> {
    if higher.vf_range.overlaps(lower.vf_range) {
        Some(format!("its VFs {} overlap {}", higher.vf_range, lower.vf_range))
    } else {
        (higher.resource_name == lower.resource_name).then(|| "it has the same resourceName".into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nodes_share_a_rendering_only_if_it_is_the_same() {
        let policy = |name, tier, pf_names| {
            let spec = json!({
                "resourceName": name, "numVfs": 4,
                "nodeSelector": {"tier": tier}, "nicSelector": {"pfNames": pf_names},
            });
            Policy::read(name, &spec).unwrap()
        };
        let revision = Revision::new(vec![
            policy("a", "gold", ["up#0-1", "down#2-3"]),
            policy("b", "tin", ["up#0-1", "down#2-3"]),
        ]);
        let machine = |tier, address: &str, name: &str, alt_name: &str| {
            let node = Node { labels: [("tier", tier)].into_iter().collect(), ..Node::default() };
            let (pci_address, name, alt_names) =
                (address.into(), name.into(), vec![alt_name.into()]);
            (node, [Pf { pci_address, name, alt_names, ..Pf::default() }])
        };
        let machines = [
            machine("gold", "0000:01:00.0", "up", "enx01"),
            machine("gold", "0000:01:00.0", "up", "enx02"),
            machine("tin", "0000:01:00.0", "up", "enx03"),
            machine("gold", "0000:02:00.0", "up", "enx04"),
            machine("gold", "0000:01:00.0", "eth0", "up"),
            machine("gold", "0000:01:00.0", "eth0", "down"),
        ];

        let mut renderer = Renderer::new(&revision);
        let shared = machines.each_ref().map(|(node, pfs)| renderer.render(node, pfs));
        for ((node, pfs), shared) in machines.iter().zip(&shared) {
            assert_eq!(**shared, render(&revision, node, pfs));
        }
        assert!(Arc::ptr_eq(&shared[0], &shared[1]));
        assert_eq!(renderer.cache.len(), 5);
    }
}
