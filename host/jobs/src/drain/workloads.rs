//! What runs on the nodes: pods, their disruption budgets, DaemonSets and volumes.

use std::sync::Arc;

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use nodeward_model::daemon_set::DaemonSet;
use nodeward_runtime::objects::decode_daemon_set;
use nodeward_runtime::{ApiError, Cache, Client, Collection, NotSynced, list_all};

use super::planner::{Attachment, Claim, DisruptionBudget, Pod, Workloads};
use super::pods::{PodDecoder, decode_disruption_budget};
use super::volumes::{decode_attachment, decode_claim};

/// Kept only while a node is asked for or holds a slot, since pods are by far the most to watch.
pub(super) struct WorkloadCaches {
    pods: Cache<Pod>,
    budgets: Cache<DisruptionBudget>,
    daemon_sets: Cache<DaemonSet>,
    attachments: Cache<Attachment>,
    claims: Cache<Claim>,
}

/// The same, listed once for a command.
#[derive(Default)]
pub struct WorkloadLists {
    pub pods: Vec<Arc<Pod>>,
    pub budgets: Vec<Arc<DisruptionBudget>>,
    pub daemon_sets: Vec<Arc<DaemonSet>>,
    attachments: Vec<Arc<Attachment>>,
    claims: Vec<Arc<Claim>>,
}

impl WorkloadCaches {
    pub fn start(client: &Client) -> Self {
        let mut decoder = PodDecoder::default();
        let pods = Collection::of::<core::Pod>();
        let budgets = Collection::of::<PodDisruptionBudget>();
        let claims = Collection::of::<core::PersistentVolumeClaim>();
        Self {
            pods: Cache::start(client, pods, move |json| decoder.decode(json)),
            budgets: Cache::start(client, budgets, decode_disruption_budget),
            daemon_sets: Cache::start(
                client,
                Collection::of::<apps::DaemonSet>(),
                decode_daemon_set,
            ),
            attachments: Cache::start(
                client,
                Collection::of::<VolumeAttachment>(),
                decode_attachment,
            ),
            claims: Cache::start(client, claims, decode_claim),
        }
    }

    pub fn workloads(&mut self) -> Result<Workloads, NotSynced> {
        // Each is read before any failure returns, so that none wakes the loop again for the same change.
        let (pods, budgets) = (self.pods.snapshot(), self.budgets.snapshot());
        let (attachments, claims) = (self.attachments.snapshot(), self.claims.snapshot());
        let daemon_sets = self.daemon_sets.snapshot();
        Ok(Workloads::new(pods?.iter(), budgets?.iter())
            .with_daemon_sets(daemon_sets?.iter())
            .with_volumes(attachments?.iter(), claims?.iter()))
    }

    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.pods.changed() => {}
            () = self.budgets.changed() => {}
            () = self.daemon_sets.changed() => {}
            () = self.attachments.changed() => {}
            () = self.claims.changed() => {}
        }
    }
}

impl WorkloadLists {
    /// Lists the pods, of one node or of all, and the disruption budgets.
    pub async fn list(client: &Client, node: Option<&str>) -> Result<Self, ApiError> {
        let mut decoder = PodDecoder::default();
        let pods = Collection::of::<core::Pod>();
        let pods = if let Some(node) = node { pods.having("spec.nodeName", node) } else { pods };
        let budgets = Collection::of::<PodDisruptionBudget>();
        Ok(Self {
            pods: list_all(client, &pods, |json| decoder.decode(json).into()).await?,
            budgets: list_all(client, &budgets, |json| decode_disruption_budget(json).into())
                .await?,
            ..Self::default()
        })
    }

    /// Adds what matters only to nodes that hold slots.
    pub async fn list_for_holders(&mut self, client: &Client) -> Result<(), ApiError> {
        let sets = Collection::of::<apps::DaemonSet>();
        let attachments = Collection::of::<VolumeAttachment>();
        let claims = Collection::of::<core::PersistentVolumeClaim>();
        self.daemon_sets = list_all(client, &sets, |json| decode_daemon_set(json).into()).await?;
        self.attachments =
            list_all(client, &attachments, |json| decode_attachment(json).into()).await?;
        self.claims = list_all(client, &claims, |json| decode_claim(json).into()).await?;
        Ok(())
    }

    pub fn workloads(&self) -> Workloads {
        Workloads::new(self.pods.iter(), self.budgets.iter())
            .with_daemon_sets(self.daemon_sets.iter())
            .with_volumes(self.attachments.iter(), self.claims.iter())
    }
}

/// From a list that begins now, since a cache may lack a pod that has just arrived.
pub(crate) async fn pods_on(client: &Client, node: &str) -> Result<Vec<Pod>, ApiError> {
    let mut decoder = PodDecoder::default();
    list_all(client, &Collection::of::<core::Pod>().having("spec.nodeName", node), |json| {
        decoder.decode(json)
    })
    .await
}
