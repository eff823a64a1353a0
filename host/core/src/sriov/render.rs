//! One node's configuration: a revision's policies, merged for each of its PFs as upstream does.

use nodeward_nodestate::{Configuration, Pf, PfSpec, VfGroup};

use super::{Policy, Revision, digest};
use crate::node::Node;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rendering {
    pub configuration: Configuration,
    /// Names the policies that apply, whichever nodes they select. Proof is by this.
    pub set: String,
    /// Their names.
    pub policies: Vec<String>,
    pub remarks: Vec<Remark>,
}

/// Something that a policy's author should hear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub policy: String,
    pub reason: &'static str,
    pub message: String,
}

pub fn render(revision: &Revision, node: &Node, pfs: &[Pf]) -> Rendering {
    let applies = |policy: &&Policy| {
        policy.selects(node) && pfs.iter().any(|pf| policy.group_on(pf).is_some())
    };
    let policies: Vec<_> = revision.policies.iter().filter(applies).collect();
    let mut remarks = Vec::new();
    let interfaces: Vec<_> =
        pfs.iter().filter_map(|pf| merge(&policies, pf, &mut remarks)).collect();
    for (place, weak) in policies.iter().enumerate() {
        let clashes = |it: &&&Policy| {
            it.resource_name == weak.resource_name && it.exclude_topology != weak.exclude_topology
        };
        remarks.extend(policies[place..].iter().rfind(clashes).map(|strong| Remark {
            policy: weak.name.clone(),
            reason: "Conflict",
            message: format!(
                "policy {} has the same resourceName and another excludeTopology",
                strong.name
            ),
        }));
    }

    let anywhere = |policy: &&Policy| {
        let mut policy = Policy::clone(policy);
        policy.node_selector.clear();
        policy
    };
    Rendering {
        set: digest(&policies.iter().map(anywhere).collect::<Vec<_>>()),
        policies: policies.iter().map(|policy| policy.name.clone()).collect(),
        configuration: Configuration {
            revision: revision.name.clone(),
            digest: digest(&interfaces),
            interfaces,
        },
        remarks,
    }
}

/// The policies come weakest first, and a later one wins.
fn merge(policies: &[&Policy], pf: &Pf, remarks: &mut Vec<Remark>) -> Option<PfSpec> {
    let mut merged: Option<(PfSpec, u32)> = None;
    for (policy, group) in policies.iter().filter_map(|it| Some((it, it.group_on(pf)?))) {
        let mut spec = PfSpec {
            pci_address: pf.pci_address.clone(),
            name: pf.name.clone(),
            num_vfs: policy.num_vfs,
            mtu: policy.mtu,
            externally_managed: policy.externally_managed,
            vf_groups: vec![group.clone()],
        };
        if let Some((earlier, priority)) = merged {
            for weaker in earlier.vf_groups {
                let mut remark = |reason, what: String| {
                    let message = format!("on {}, policy {} {what}", pf.name, policy.name);
                    remarks.push(Remark { policy: weaker.policy_name.clone(), reason, message });
                };
                if let Some(why) = displaces(&group, &weaker) {
                    remark("Overridden", format!("wins, since {why}"));
                    continue;
                }
                if earlier.externally_managed != policy.externally_managed {
                    remark("Conflict", "has another externallyManaged, which wins".into());
                }
                spec.vf_groups.push(weaker);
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

fn displaces(strong: &VfGroup, weak: &VfGroup) -> Option<String> {
    if strong.vf_range.overlaps(weak.vf_range) {
        Some(format!("its VFs {} overlap {}", strong.vf_range, weak.vf_range))
    } else {
        (strong.resource_name == weak.resource_name).then(|| "it has the same resourceName".into())
    }
}
