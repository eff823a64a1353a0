//! What goes wrong through people and their tools, and on nodes that come back from maintenance.

use fastrand::Rng;
use serde_json::json;

use super::absences::{Absence, Target};
use super::faults::{Kind, Lasting};
use super::world::World;
use crate::manifests::drain_request;
use crate::paths::{CLUSTER_CIDRS, FEATURES, LEDGER, NODES, PODS, RULES, SRIOV_POLICIES};
use crate::watcher::{CNI, Loss};
use crate::{Api, Refusal, until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Delete(Target),
    /// The hold that follows is approved if it appears in time, and then the loss does happen.
    DeleteAndApprove(Target, Loss),
    StripManagedFields,
    /// An admission policy refuses the controller's writes to these resources.
    Refuse(&'static [&'static str]),
    /// The next node that comes back from a drain or a reboot is broken so.
    Break(Breakage),
}

/// How a node that is Ready can fail to work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breakage {
    NetworkUnavailable,
    DaemonSetPodNotReady,
}

/// A run meets each of these once, in an order that its seed chooses, before it meets any again.
pub const MISHAPS: [Mishap; 32] = [
    Mishap::Delete(Target::Rule),
    Mishap::Delete(Target::NodeFeatures),
    Mishap::Delete(Target::Pool("all")),
    Mishap::Delete(Target::Pool("careful")),
    Mishap::Delete(Target::Requests),
    Mishap::Delete(Target::Runs),
    Mishap::Delete(Target::SriovPolicies),
    Mishap::Delete(Target::PolicyConfigMaps),
    Mishap::Delete(Target::LastGoodRecords),
    Mishap::Delete(Target::ClusterCidrs),
    Mishap::Delete(Target::NodeStates),
    Mishap::Delete(Target::Revisions),
    Mishap::Delete(Target::HostStatus),
    Mishap::Delete(Target::Lease),
    Mishap::Delete(Target::Ledger("addressledgers")),
    Mishap::Delete(Target::Ledger("brakeledgers")),
    Mishap::Delete(Target::Ledger("drainledgers")),
    Mishap::Delete(Target::Ledger("rolloutledgers")),
    Mishap::Delete(Target::Ledger("runledgers")),
    Mishap::Delete(Target::Crd(CLUSTER_CIDRS)),
    Mishap::Delete(Target::Crd(FEATURES)),
    Mishap::Delete(Target::Crd(RULES)),
    Mishap::Delete(Target::Crd(SRIOV_POLICIES)),
    Mishap::DeleteAndApprove(Target::Rule, Loss::Label),
    Mishap::DeleteAndApprove(Target::SriovPolicies, Loss::Vfs),
    Mishap::DeleteAndApprove(Target::ClusterCidrs, Loss::Range),
    Mishap::StripManagedFields,
    Mishap::Refuse(&["nodes", "nodes/status", "pods/eviction", "pods/binding", "nodestates"]),
    Mishap::Refuse(&[
        "addressledgers",
        "brakeledgers",
        "drainledgers",
        "rolloutledgers",
        "runledgers",
        "nodehistories",
        "configmaps",
    ]),
    Mishap::Refuse(&[
        "hoststatuses/status",
        "maintenancepools/status",
        "drainrequests/status",
        "maintenanceruns/status",
    ]),
    Mishap::Break(Breakage::NetworkUnavailable),
    Mishap::Break(Breakage::DaemonSetPodNotReady),
];

impl World<'_> {
    /// Returns what it did.
    pub async fn suffer(&mut self, mishap: Mishap, random: &mut Rng) -> String {
        let (api, steps) = (&self.lab.api, random.u32(3..16));
        match mishap {
            Mishap::Delete(target) => self.delete(target, None, steps).await,
            Mishap::DeleteAndApprove(target, loss) => self.delete(target, Some(loss), 15).await,
            Mishap::StripManagedFields => {
                for name in self.lab.cidrs().await.keys() {
                    let stripped = json!({"metadata": {"managedFields": [{}]}});
                    api.patch(&format!("{NODES}/{name}"), stripped).await;
                }
                "every Node loses its managedFields".into()
            }
            Mishap::Refuse(resources) => {
                let name = format!("refusal-{}", random.u32(..));
                let reason = if random.bool() { "Forbidden" } else { "Invalid" };
                let refusal = Refusal::impose(api, &name, resources, reason).await;
                self.lasting.push(Lasting::new(Kind::Refusal(refusal), steps));
                format!("admission finds writes to {resources:?} {reason}, for {steps} steps")
            }
            Mishap::Break(breakage) => {
                self.breakages.push(breakage);
                if random.bool() {
                    self.hosts[0].set_sentinel();
                } else {
                    api.apply(drain_request("nic-1", "nic-1")).await;
                }
                format!("a node is asked for, and the next to come back will have {breakage:?}")
            }
        }
    }

    async fn delete(&mut self, target: Target, to_approve: Option<Loss>, steps: u32) -> String {
        let conflicts =
            |fault: &Lasting| fault.absence().is_some_and(|it| !it.target.may_overlap(target));
        self.end_faults(conflicts).await;
        // A ledger that went during a failover is made anew, and has yet to learn of the range.
        let knows_range = async |api: &Api| api.get(LEDGER).await.to_string().contains("workers");
        let is_range = matches!(target, Target::ClusterCidrs | Target::Crd(CLUSTER_CIDRS));
        if is_range && !knows_range(&self.lab.api).await {
            self.end_faults(|_| true).await;
            until("the ledger knows the range", async || knows_range(&self.lab.api).await).await;
        }
        let absence = Absence::begin(&self.lab.api, target, to_approve).await;
        self.lasting.push(Lasting::new(Kind::Absence(absence), steps));
        format!("{target:?} is deleted, for {steps} steps")
    }

    /// Breaks a node that is about to come back, if a mishap is waiting for one.
    pub async fn maybe_break(&mut self, node: &str) {
        // It has no pod of the DaemonSet, and its cordon is not nodeward's.
        if node == "theirs" {
            return;
        }
        let Some(breakage) = self.breakages.pop() else { return };
        breakage.set(&self.lab.api, node, true).await;
        self.lasting.push(Lasting::new(Kind::Broken(node.into(), breakage), 20));
        self.history.note(format!("{node} comes back with {breakage:?}"));
    }
}

impl Breakage {
    /// The node or its pod may have been deleted, and then there is nothing to do.
    pub async fn set(self, api: &Api, node: &str, is_broken: bool) {
        let status = |is_true| if is_true { "True" } else { "False" };
        match self {
            Self::NetworkUnavailable => {
                let path = format!("{NODES}/{node}");
                let _ = api.set_condition(&path, "NetworkUnavailable", status(is_broken)).await;
            }
            Self::DaemonSetPodNotReady => {
                let query =
                    format!("{PODS}?labelSelector=app={CNI}&fieldSelector=spec.nodeName={node}");
                for pod in api.list(&query).await {
                    let name = pod["metadata"]["name"].as_str().unwrap_or_default();
                    let path = format!("/api/v1/namespaces/default/pods/{name}");
                    let _ = api.set_condition(&path, "Ready", status(!is_broken)).await;
                }
            }
        }
    }
}
