//! Never takes out two members of one quorum, such as an etcd cluster, even if they are in different
//! pools. A node goes only while every other member of each of its quorums is up.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_sdk::drain_order::{Answer, Member, Policy, Request};
use nodeward_sdk::{Context, Result};

/// The policy, which is also its own settings.
#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct OneOfAQuorum {
    quorum_label: String,
    size: usize,
}

impl Default for OneOfAQuorum {
    fn default() -> Self {
        Self { quorum_label: "example.com/quorum".into(), size: 3 }
    }
}

nodeward_sdk::export!(drain_order, OneOfAQuorum);

/// One pod of a quorum.
struct Voter {
    node: String,
    is_up: bool,
}

impl Policy for OneOfAQuorum {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let quorums = self.quorums(request.members().into_iter().chain(request.other_nodes()));
        let mut going = BTreeSet::new();
        for member in request.waiting().iter().filter(|member| member.held_back().is_none()) {
            let name = member.name();
            let would_lose_two = |voters: &[Voter]| {
                let stays = |it: &&Voter| it.is_up && it.node != name && !going.contains(&it.node);
                voters.iter().any(|voter| voter.node == name)
                    && voters.iter().filter(stays).count() + 1 < voters.len().max(self.size)
            };
            match quorums.iter().find(|(_, voters)| would_lose_two(voters)) {
                Some((quorum, _)) => {
                    answer.wait(&name, &format!("quorum {quorum} would lack two members"), None)
                }
                None => {
                    answer.go(&name, "no quorum would lack two members");
                    going.insert(name);
                }
            }
        }
        Ok(())
    }
}

impl OneOfAQuorum {
    /// Returns the pods of each quorum, keyed by its namespace and name.
    fn quorums(&self, nodes: impl Iterator<Item = Member>) -> BTreeMap<String, Vec<Voter>> {
        let mut quorums = BTreeMap::<_, Vec<_>>::new();
        for node in nodes {
            let is_in_service = node.is_ready() && !node.holds_slot();
            for pod in node.pods().into_iter().chain(node.staying_pods()) {
                let Some(name) = pod.label(&self.quorum_label) else { continue };
                if !matches!(&*pod.phase(), "Succeeded" | "Failed") {
                    let voter = Voter { node: node.name(), is_up: is_in_service && pod.is_ready() };
                    quorums.entry(format!("{}/{name}", pod.namespace())).or_default().push(voter);
                }
            }
        }
        quorums
    }
}

#[cfg(test)]
mod tests;
