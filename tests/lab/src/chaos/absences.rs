//! Objects that are deleted, as by a prune, and later restored, as from a backup.

use http::Method;
use serde_json::{Value, json};

use super::world::World;
use crate::paths::{
    CLUSTER_CIDRS, CONFIG_MAPS, FEATURES, LEASE, LEDGERS, POOLS, REQUESTS, REVISIONS, RULES, RUNS,
    SRIOV_POLICIES, STATES, STATUSES,
};
use crate::watcher::Loss;
use crate::{Api, paths, until};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// What one step deletes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// The rule whose label a workload selects on.
    Rule,
    NodeFeatures,
    /// The pool that protects a pod, or the one that selects every node.
    Pool(&'static str),
    Requests,
    Runs,
    SriovPolicies,
    PolicyConfigMaps,
    LastGoodRecords,
    ClusterCidrs,
    NodeStates,
    Revisions,
    HostStatus,
    Lease,
    /// Every ledger of this resource.
    Ledger(&'static str),
    /// The CRD of this collection, and so all its objects.
    Crd(&'static str),
}

/// What has been deleted, and is yet to be restored.
pub struct Absence {
    pub target: Target,
    /// A CRD comes before its objects.
    backup: Vec<Value>,
    /// The hold that chaos approves, if it appears before the objects are back.
    pub to_approve: Option<Loss>,
}

impl Target {
    /// The query that lists its objects.
    fn query(self) -> String {
        let named = |collection: &str, name: &str| {
            format!("{collection}?fieldSelector=metadata.name={name}")
        };
        match self {
            Self::Rule => named(RULES, "used"),
            Self::NodeFeatures => FEATURES.into(),
            Self::Pool(name) => named(POOLS, name),
            Self::Requests => REQUESTS.into(),
            Self::Runs => RUNS.into(),
            Self::SriovPolicies => SRIOV_POLICIES.into(),
            Self::PolicyConfigMaps => format!("{CONFIG_MAPS}?labelSelector=nodeward.io/hook"),
            Self::LastGoodRecords => format!("{CONFIG_MAPS}?labelSelector=nodeward.io/last-good"),
            Self::ClusterCidrs => CLUSTER_CIDRS.into(),
            Self::NodeStates => STATES.into(),
            Self::Revisions => REVISIONS.into(),
            Self::HostStatus => STATUSES.into(),
            Self::Lease => named(LEASE.trim_end_matches("/nodeward"), "nodeward"),
            Self::Ledger(resource) => LEDGERS.replace("addressledgers", resource),
            Self::Crd(collection) => collection.into(),
        }
    }

    /// Whether the two may be absent at once. Only a ledger shows a new leader that an input was
    /// ever there. Two absences in one collection would get in the way of each other's restore.
    pub fn may_overlap(self, other: Self) -> bool {
        let is_ledger = |target| matches!(target, Self::Ledger(_));
        let collection = |target: Self| target.query().split('?').next().map(String::from);
        is_ledger(self) == is_ledger(other) && collection(self) != collection(other)
    }
}

impl Absence {
    pub async fn begin(api: &Api, target: Target, to_approve: Option<Loss>) -> Self {
        let mut list = api.get(&target.query()).await;
        let mut backup: Vec<Value> =
            serde_json::from_value(list["items"].take()).unwrap_or_default();
        for object in &mut backup {
            object["apiVersion"] = list["apiVersion"].clone();
            object["kind"] =
                list["kind"].as_str().unwrap_or_default().trim_end_matches("List").into();
        }
        if let Target::Crd(collection) = target {
            let (group, resource) = (collection.split('/').nth(2), collection.rsplit('/').next());
            let crd =
                format!("{CRDS}/{}.{}", resource.unwrap_or_default(), group.unwrap_or_default());
            backup.insert(0, api.get(&crd).await);
            api.delete(&crd).await;
            until("the CRD is gone", async || api.get(&crd).await.is_null()).await;
        } else {
            for object in &backup {
                api.discard(&paths::of(object)).await;
            }
        }
        Self { target, backup, to_approve }
    }

    /// Each object gets a new UID, and has no status and no owner. One that has been made again meanwhile is left alone.
    pub async fn end(self, api: &Api) {
        for mut object in self.backup {
            let old = object["metadata"].take();
            let kept = ["name", "namespace", "labels", "annotations"];
            object["metadata"] =
                kept.into_iter().map(|field| (field, old[field].clone())).collect();
            object.as_object_mut().expect("it is an object").remove("status");
            if object["kind"] == "CustomResourceDefinition" {
                object["metadata"] =
                    json!({"name": old["name"], "annotations": old["annotations"]});
                api.apply(object).await;
                continue;
            }
            let collection = paths::collection(&object);
            match api.send(Method::POST, &collection, "application/json", &object).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                reply => _ = reply.unwrap_or_else(|error| panic!("restoring {object}: {error}")),
            }
        }
    }
}

impl World<'_> {
    /// Applies an object, unless its CRD has been deleted.
    pub async fn apply(&self, object: impl Into<Value>) {
        let object = object.into();
        let collection = paths::collection(&object);
        let resource = collection.rsplit('/').next().unwrap_or_default();
        let is_its_crd = |target| matches!(target, Target::Crd(it) if it.ends_with(resource));
        if !self.absences().any(|absence| is_its_crd(absence.target)) {
            self.lab.api.apply(object).await;
        }
    }

    /// Approves the holds that chaos has set out to approve, as they appear.
    pub async fn approve_holds(&mut self) {
        let (lab, wanted) = (self.lab, self.absences().any(|it| it.to_approve.is_some()));
        let status = if wanted { lab.api.get(paths::STATUS).await } else { return };
        for absence in self.lasting.iter_mut().filter_map(|fault| fault.absence_mut()) {
            let Some(loss) = absence.to_approve else { continue };
            let Some(digest) = digest_of(loss, &status["status"]) else { continue };
            absence.to_approve = None;
            let is_still_absent = lab.api.list(&absence.target.query()).await.is_empty();
            let has_approvals =
                status["spec"]["approvals"].as_object().is_some_and(|it| !it.is_empty());
            if is_still_absent && !has_approvals {
                let gate = lab.nodeward(["status", "--wait", "--timeout=1s"]);
                assert_ne!(gate.code, Some(0), "honest: `status --wait` passed during a hold");
            }
            lab.audit(|audit| audit.approve(loss, World::all_node_names()));
            // It fails if the hold has changed since, and then nothing is approved.
            let approved = lab.nodeward(["approve", digest]).code == Some(0);
            self.history.note(format!("the hold on {loss:?} is approved: {approved}"));
        }
    }
}

fn digest_of(loss: Loss, status: &Value) -> Option<&str> {
    let (section, reason) = match loss {
        Loss::Label => ("labels", Some("Brake")),
        Loss::Vfs => ("sriov", None),
        Loss::Range => ("cidr", None),
    };
    // Another hold on labels would take the keys that must be kept.
    let is_meant =
        |hold: &&Value| reason.is_none_or(|it| hold["reason"] == it && hold["keyCount"] == 1);
    status[section]["holds"].as_array()?.iter().find(is_meant)?["digest"].as_str()
}
